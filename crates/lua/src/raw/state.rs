//! An owned Lua state, and the protected call that is the only way into it.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};
use std::{mem, slice};

use mlua_sys::{self as ffi, lua_State};

use super::heap::{self, Heap};
use super::{Lua, Native};
use crate::context::Context;
use crate::{Host, limits};

// The bottom of the main stack holds these two for good.
const ERROR_HANDLER: c_int = 1;
const ENTRY: c_int = 2;

const BUFFER_TO_KEEP: usize = 64 << 10;

pub struct Hooks {
    /// Turns whatever ended a protected call into a string.
    pub on_error: Native,
    /// Runs when a thread has used up its instructions.
    pub on_count: fn(Lua),
}

/// What every thread of a state can reach, as its allocator's argument.
pub(super) struct Shared {
    pub heap: Heap,
    pub context: Context,
    pub buffer: RefCell<Vec<u8>>,
    pub hooks: Hooks,
    pub words: UnsafeCell<Vec<&'static [u8]>>,
    pub host: Cell<Option<NonNull<dyn Host>>>,
    /// An address on the thread's stack, from when the protected call began.
    pub stack_base: Cell<usize>,
}

pub struct State {
    main: *mut lua_State,
    shared: NonNull<Shared>,
}

// SAFETY: the state owns all that it points to, Lua keeps nothing per OS thread, and `host` and
// `words` are used only during a call that holds `&mut self`.
unsafe impl Send for State {}

type Body<'a> = &'a mut dyn FnMut(Lua);

impl State {
    pub fn new(hooks: Hooks) -> Self {
        let shared = NonNull::from(Box::leak(Box::new(Shared {
            heap: Heap::default(),
            context: Context::default(),
            buffer: RefCell::default(),
            hooks,
            words: UnsafeCell::default(),
            host: Cell::new(None),
            stack_base: Cell::new(0),
        })));
        // SAFETY: `shared` is freed after the state. `lua_cpcall` protects what can raise, and
        // the two values that it leaves in the registry fit on a new stack.
        unsafe {
            let main = ffi::lua_newstate(heap::reallocate, shared.as_ptr().cast());
            let is_ready = !main.is_null() && ffi::lua_cpcall(main, prepare, ptr::null_mut()) == 0;
            assert!(is_ready, "no memory for a Lua state");
            ffi::lua_rawgeti_(main, ffi::LUA_REGISTRYINDEX, ERROR_HANDLER);
            ffi::lua_rawgeti_(main, ffi::LUA_REGISTRYINDEX, ENTRY);
            Self { main, shared }
        }
    }

    fn shared(&self) -> &Shared {
        // SAFETY: it lives until `drop`, and is never borrowed mutably.
        unsafe { self.shared.as_ref() }
    }

    pub fn context(&self) -> &Context {
        &self.shared().context
    }

    pub fn memory(&self) -> usize {
        self.shared().heap.used.get()
    }

    pub fn set_memory_limit(&mut self, bytes: usize) {
        assert!(bytes < isize::MAX as usize / 2, "no block may be too large for a layout");
        self.shared().heap.limit.set(bytes);
    }

    #[inline]
    pub fn return_free_memory(&self) {
        self.shared().heap.return_free_memory();
    }

    /// Whether the heap has met its limit since the last time that this was asked.
    pub fn take_refusal(&mut self) -> bool {
        self.shared().heap.has_refused.take()
    }

    /// Runs `body` on an empty stack, and catches the error that it may raise.
    pub fn protect(
        &mut self,
        host: Option<&mut dyn Host>,
        mut body: impl FnMut(Lua),
    ) -> Result<(), String> {
        let (main, shared) = (self.main, self.shared());
        let mut body: Body = &mut body;
        shared.stack_base.set((&raw const body).addr());
        // SAFETY: only the lifetime changes, and the pointer is cleared before this returns.
        shared.host.set(host.map(|host| unsafe { mem::transmute(NonNull::from(host)) }));
        // SAFETY: the pushes do not allocate, and `enter` gets the pointer that it expects.
        let status = unsafe {
            ffi::lua_pushvalue(main, ENTRY);
            ffi::lua_pushlightuserdata(main, (&raw mut body).cast());
            ffi::lua_pcall(main, 1, 0, ERROR_HANDLER)
        };
        shared.host.set(None);
        if shared.buffer.borrow().capacity() > BUFFER_TO_KEEP {
            shared.buffer.take();
        }
        if status == 0 { Ok(()) } else { Err(self.pop_error(status)) }
    }

    #[cold]
    fn pop_error(&mut self, status: c_int) -> String {
        // SAFETY: a failed call leaves one value. Reading a string allocates nothing in Lua, and
        // it is copied before it is popped.
        unsafe {
            let mut text = &b"unknown error"[..];
            if ffi::lua_type(self.main, -1) == ffi::LUA_TSTRING {
                let mut len = 0;
                let start = ffi::lua_tolstring(self.main, -1, &mut len);
                text = slice::from_raw_parts(start.cast(), len);
            }
            // Only errors of this status have been through the handler, which gives them a code.
            let code = if status == ffi::LUA_ERRRUN { "" } else { "ERR " };
            let error = format!("{code}{}", String::from_utf8_lossy(text));
            ffi::lua_settop(self.main, ENTRY);
            error
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: nothing uses either afterwards, and `shared` came from a box.
        unsafe {
            ffi::lua_close(self.main);
            self.return_free_memory();
            drop(Box::from_raw(self.shared.as_ptr()));
        }
    }
}

unsafe extern "C-unwind" fn prepare(thread: *mut lua_State) -> c_int {
    // SAFETY: this runs in a protected call on a state of ours, with room on its stack.
    unsafe {
        let lua = Lua::new(thread);
        lua.push_native(lua.shared().hooks.on_error, 0);
        ffi::lua_rawseti_(thread, ffi::LUA_REGISTRYINDEX, ERROR_HANDLER);
        ffi::lua_pushcfunction(thread, enter);
        ffi::lua_rawseti_(thread, ffi::LUA_REGISTRYINDEX, ENTRY);
        lua.set_hook_period(limits::INSTRUCTIONS_PER_HOOK);
    }
    0
}

unsafe extern "C-unwind" fn enter(thread: *mut lua_State) -> c_int {
    // SAFETY: only `protect` can reach this function, and it passes a live `Body`.
    unsafe {
        let body: *mut c_void = ffi::lua_touserdata(thread, 1);
        ffi::lua_settop(thread, 0);
        (*body.cast::<Body>())(Lua::new(thread));
    }
    0
}
