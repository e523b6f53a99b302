//! Values and tables on the stack of a Lua thread.

use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::{ptr, slice};

use mlua_sys::{self as ffi, lua_State};

use super::state::Shared;
use crate::context::Context;
use crate::limits;

/// A thread inside a protected call. Any method may raise. Access to tables is always raw.
#[derive(Clone, Copy)]
pub struct Lua<'a> {
    pub(super) thread: *mut lua_State,
    call: PhantomData<&'a Shared>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Also an argument that was not given.
    Nil,
    Boolean,
    /// A light userdata: `cjson.null`, or a mark of ours that scripts cannot reach.
    Pointer,
    Number,
    String,
    Table,
    Function,
    Other,
}

/// A value that is kept in the registry.
#[derive(Clone, Copy)]
pub struct Slot(i32);

/// The index of a value that a native function was given by `push_native`, counted from 1.
pub const fn upvalue(number: i32) -> i32 {
    // The first upvalue is the function's own address.
    ffi::lua_upvalueindex(number + 1)
}

/// Defines methods that are one call of the C API on this thread.
macro_rules! forward {
    ($($(#[$doc:meta])* fn $name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)?
        = $function:ident($($argument:expr),*) $(!= $no:literal)?;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(self, $($parameter: $type),*) $(-> $result)? {
            // SAFETY: the thread is live and protected, and indices follow the module's rules.
            unsafe { ffi::$function(self.thread, $($argument),*) $(!= $no)? }
        }
    )*};
}

impl<'a> Lua<'a> {
    /// # Safety
    /// `thread` belongs to a `State`, and is running a protected call that lasts for `'a`.
    pub(super) unsafe fn new(thread: *mut lua_State) -> Self {
        Self { thread, call: PhantomData }
    }

    #[inline]
    pub(super) fn shared(self) -> &'a Shared {
        let mut shared = ptr::null_mut();
        // SAFETY: the allocator's argument is the `Shared`, which outlives the state.
        unsafe {
            ffi::lua_getallocf(self.thread, &mut shared);
            &*shared.cast()
        }
    }

    #[inline]
    pub fn context(self) -> &'a Context {
        &self.shared().context
    }

    forward! {
        fn top() -> i32 = lua_gettop();
        fn set_top(index: i32) = lua_settop(index);
        fn pop(count: i32) = lua_pop(count);
        fn push_copy(index: i32) = lua_pushvalue(index);
        /// Moves the top value to `index`, and those from there upwards.
        fn insert(index: i32) = lua_insert(index);
        /// Pops a value and puts it in the place of the one at `index`.
        fn replace(index: i32) = lua_replace(index);
        fn remove(index: i32) = lua_remove(index);
        /// Makes room for more values, if the limit allows.
        fn reserve(count: i32) -> bool = lua_checkstack(count) != 0;

        fn push_nil() = lua_pushnil();
        fn push_bool(value: bool) = lua_pushboolean(value.into());
        fn push_number(value: f64) = lua_pushnumber(value);
        fn push_pointer(address: usize) =
            lua_pushlightuserdata(ptr::without_provenance_mut(address));
        fn push_table(items: i32, fields: i32) = lua_createtable(items, fields);
        fn push_globals() = lua_pushvalue(ffi::LUA_GLOBALSINDEX);
        fn push_slot(slot: Slot) = lua_rawgeti_(ffi::LUA_REGISTRYINDEX, slot.0);
        /// Pops the table that chunks compiled from now on have as their globals.
        fn set_globals() = lua_replace(ffi::LUA_GLOBALSINDEX);
        fn release(slot: Slot) = luaL_unref(ffi::LUA_REGISTRYINDEX, slot.0);

        fn is_true(index: i32) -> bool = lua_toboolean(index) != 0;
        /// Whether it is a number, or a string that reads as one.
        fn is_numeric(index: i32) -> bool = lua_isnumber(index) != 0;
        /// Zero for what is not numeric.
        fn number(index: i32) -> f64 = lua_tonumber(index);
        fn len(index: i32) -> usize = lua_objlen(index);

        fn check_any(argument: i32) = luaL_checkany(argument);
        fn check_table(argument: i32) = luaL_checktype(argument, ffi::LUA_TTABLE);
        fn check_function(argument: i32) = luaL_checktype(argument, ffi::LUA_TFUNCTION);
        fn check_number(argument: i32) -> f64 = luaL_checknumber(argument);
        fn check_integer(argument: i32) -> i64 = luaL_checkinteger(argument);
        fn integer_or(argument: i32, default: i64) -> i64 = luaL_optinteger(argument, default);

        /// Replaces the key on top with its value.
        fn get(table: i32) = lua_rawget_(table);
        /// Pops a value and, below it, its key.
        fn set(table: i32) = lua_rawset(table);
        fn push_item(table: i32, position: i32) = lua_rawgeti_(table, position);
        fn set_item(table: i32, position: i32) = lua_rawseti_(table, position);
        /// Pops a key, and pushes the next one and its value if there is one.
        fn next(table: i32) -> bool = lua_next(table) != 0;
        /// Pushes nothing if there is none.
        fn push_metatable(index: i32) -> bool = lua_getmetatable(index) != 0;
        fn concat(count: i32) = lua_concat(count);
        fn call(arguments: i32, results: i32) = lua_call(arguments, results);
    }

    #[inline]
    pub fn kind(self, index: i32) -> Kind {
        // SAFETY: any index may be asked for its type.
        match unsafe { ffi::lua_type(self.thread, index) } {
            ffi::LUA_TNONE | ffi::LUA_TNIL => Kind::Nil,
            ffi::LUA_TBOOLEAN => Kind::Boolean,
            ffi::LUA_TLIGHTUSERDATA => Kind::Pointer,
            ffi::LUA_TNUMBER => Kind::Number,
            ffi::LUA_TSTRING => Kind::String,
            ffi::LUA_TTABLE => Kind::Table,
            ffi::LUA_TFUNCTION => Kind::Function,
            _ => Kind::Other,
        }
    }

    pub fn type_name(self, index: i32) -> &'static str {
        // SAFETY: the names of types are static C strings.
        let name = unsafe { CStr::from_ptr(ffi::luaL_typename(self.thread, index)) };
        name.to_str().unwrap_or_default()
    }

    /// The identity of a table, function or pointer, and zero for a plain value.
    pub fn address(self, index: i32) -> usize {
        // SAFETY: any index may be asked, and the pointer is not followed.
        unsafe { ffi::lua_topointer(self.thread, index).addr() }
    }

    /// Whether a table surely has nothing but numbered items. Asking is quicker than any lookup.
    #[inline]
    pub fn is_list(self, table: i32) -> bool {
        unsafe extern "C" {
            fn russet_is_list(table: *const c_void) -> c_int;
        }
        // SAFETY: a table's identity is its address, which is what the function of `build.rs` takes.
        self.kind(table) == Kind::Table
            && unsafe { russet_is_list(ffi::lua_topointer(self.thread, table)) != 0 }
    }

    /// The bytes of a string. A number becomes a string where it is.
    #[inline]
    pub fn bytes(self, index: i32) -> Option<&'a [u8]> {
        let mut len = 0;
        // SAFETY: Lua gives null or `len` bytes, which stay while the string is on the stack.
        unsafe {
            let start = ffi::lua_tolstring(self.thread, index, &mut len);
            (!start.is_null()).then(|| slice::from_raw_parts(start.cast(), len))
        }
    }

    /// The bytes of a string, and nothing for a number.
    #[inline]
    pub fn string(self, index: i32) -> Option<&'a [u8]> {
        if self.kind(index) == Kind::String { self.bytes(index) } else { None }
    }

    pub fn check_bytes(self, argument: i32) -> &'a [u8] {
        let mut len = 0;
        // SAFETY: as in `bytes`, but Lua raises rather than give null.
        unsafe {
            let start = ffi::luaL_checklstring(self.thread, argument, &mut len);
            slice::from_raw_parts(start.cast(), len)
        }
    }

    #[inline]
    pub fn push_bytes(self, bytes: &[u8]) {
        // SAFETY: Lua copies the bytes. An empty slice gets an address that C may read.
        unsafe {
            let start = if bytes.is_empty() { c"".as_ptr() } else { bytes.as_ptr().cast() };
            ffi::lua_pushlstring_(self.thread, start, bytes.len());
        }
    }

    #[inline]
    pub fn push_str(self, text: &str) {
        self.push_bytes(text.as_bytes());
    }

    #[inline]
    pub fn push_field(self, table: i32, name: &str) -> Kind {
        self.push_str(name);
        self.get(after_push(table));
        self.kind(-1)
    }

    /// Pops a value into a field.
    #[inline]
    pub fn set_field(self, table: i32, name: &str) {
        self.push_str(name);
        self.insert(-2);
        self.set(after_push(table));
    }

    /// Pops a table and makes it the metatable of a value.
    pub fn set_metatable(self, index: i32) {
        // SAFETY: the indices follow the module's rules.
        unsafe { ffi::lua_setmetatable(self.thread, index) };
    }

    /// Pops a value into the registry.
    pub fn keep(self) -> Slot {
        // SAFETY: the registry is a table.
        Slot(unsafe { ffi::luaL_ref(self.thread, ffi::LUA_REGISTRYINDEX) })
    }

    /// Whether both Lua's stack and the thread's have room for one more level of recursion.
    pub fn can_descend(self) -> bool {
        let here = 0u8;
        let used = self.shared().stack_base.get().abs_diff((&raw const here).addr());
        used < limits::NATIVE_STACK && self.reserve(8)
    }
}

/// Where the value at `index` is once another has been pushed.
#[inline]
fn after_push(index: i32) -> i32 {
    if index < 0 && index > ffi::LUA_REGISTRYINDEX { index - 1 } else { index }
}
