//! Calls between Lua and Rust: functions, errors, chunks, the hook and the host.

use std::ffi::{CStr, c_int};
use std::{fmt, mem};

use mlua_sys::{self as ffi, lua_Debug, lua_State};

use super::{Lua, upvalue};
use crate::{Host, limits};

/// A function that Lua can call. It returns how many values on top are its results.
pub type Native = fn(Lua) -> i32;

impl<'a> Lua<'a> {
    /// Pushes a function, which takes the top `upvalues` values with it.
    pub fn push_native(self, function: Native, upvalues: i32) {
        // SAFETY: `dispatch` finds the address where it expects it.
        unsafe {
            ffi::lua_pushlightuserdata(self.thread, function as *mut _);
            self.insert(-1 - upvalues);
            ffi::lua_pushcclosure(self.thread, dispatch, upvalues + 1);
        }
    }

    /// Adds functions to the table on top.
    pub fn set_natives(self, functions: &[(&str, Native)]) {
        for &(name, function) in functions {
            self.push_native(function, 0);
            self.set_field(-2, name);
        }
    }

    /// Runs the stock function that is the first upvalue in this very frame, so that its errors
    /// name the right function and line. It must have no upvalues of its own.
    pub fn run_stock(self) -> i32 {
        // SAFETY: a C function may run in any frame of a C function.
        unsafe { ffi::lua_tocfunction(self.thread, upvalue(1)).map_or(0, |run| run(self.thread)) }
    }

    /// Puts the base, coroutine, math, os, string and table libraries in the globals.
    pub fn open_stock_libraries(self) {
        use ffi::{luaopen_base, luaopen_math, luaopen_os, luaopen_string, luaopen_table};
        for open in [luaopen_base, luaopen_math, luaopen_os, luaopen_string, luaopen_table] {
            // SAFETY: these are Lua functions that need no argument.
            unsafe { ffi::lua_pushcfunction(self.thread, open) };
            self.call(0, 0);
        }
    }

    /// Calls a function, and leaves either all its results or its error.
    pub fn try_call(self, arguments: i32) -> bool {
        // SAFETY: the function and its arguments are on the stack.
        unsafe { ffi::lua_pcall(self.thread, arguments, ffi::LUA_MULTRET, 0) == 0 }
    }

    /// Compiles source text, and pushes either a function or an error message.
    pub fn load(self, source: &[u8], name: &[u8]) -> bool {
        if source.len() > limits::SOURCE {
            self.push_format(format_args!("source is larger than {} bytes", limits::SOURCE));
            return false;
        }
        // After a space, the first byte of bytecode is a syntax error like any other.
        let source = if source.starts_with(b"\x1b") { b" \x1b" } else { source };
        // The parser does not keep the name from being collected (CVE-2025-49844), so the very
        // string that it will intern stays on the stack.
        self.push_bytes(&name[..memchr::memchr(0, name).unwrap_or(name.len())]);
        // SAFETY: Lua ends its strings with a zero, and reads `source` only during the call.
        let status = unsafe {
            let name = ffi::lua_tostring(self.thread, -1);
            ffi::luaL_loadbuffer(self.thread, source.as_ptr().cast(), source.len(), name)
        };
        self.remove(-2);
        status == 0
    }

    /// Raises the value on top.
    pub fn throw(self) -> ! {
        // SAFETY: the call is protected, and no frame that is skipped owns anything.
        unsafe { ffi::lua_error(self.thread) }
    }

    /// Raises a message, after the place in the script that called the running function.
    #[cold]
    pub fn raise(self, message: fmt::Arguments) -> ! {
        // SAFETY: this pushes one string, whatever the level.
        unsafe { ffi::luaL_where(self.thread, 1) };
        self.push_format(message);
        self.concat(2);
        self.throw()
    }

    #[cold]
    pub fn bad_argument(self, argument: i32, reason: fmt::Arguments) -> ! {
        self.push_format(reason);
        // SAFETY: the reason is a string on the stack.
        unsafe { ffi::luaL_argerror(self.thread, argument, ffi::lua_tostring(self.thread, -1)) };
        unreachable!("luaL_argerror raises")
    }

    /// The source and line of the function `level` calls up, if that one is written in Lua.
    pub fn place(self, level: i32) -> Option<(&'a [u8], i32)> {
        // SAFETY: zeroes are a valid record, and the source lives while its function runs.
        unsafe {
            let mut frame: lua_Debug = mem::zeroed();
            let is_known = ffi::lua_getstack(self.thread, level, &mut frame) != 0
                && ffi::lua_getinfo(self.thread, c"Sl".as_ptr(), &mut frame) != 0
                && frame.currentline >= 0;
            is_known.then(|| (CStr::from_ptr(frame.source).to_bytes(), frame.currentline))
        }
    }

    /// Pushes a function's upvalue, counted from 1, and gives its name.
    pub fn push_upvalue(self, function: i32, number: i32) -> Option<&'a [u8]> {
        // SAFETY: Lua gives null, or a C string that lives as long as the function.
        unsafe {
            let name = ffi::lua_getupvalue(self.thread, function, number);
            (!name.is_null()).then(|| CStr::from_ptr(name).to_bytes())
        }
    }

    /// Sets how many instructions this thread, and those that it creates, run between hooks.
    pub fn set_hook_period(self, instructions: i32) {
        // SAFETY: a hook may be set at any time.
        unsafe { ffi::lua_sethook(self.thread, Some(hook), ffi::LUA_MASKCOUNT, instructions) };
    }

    /// Undoes what `collectgarbage` can set, and frees all garbage.
    pub fn reset_collector(self) {
        const STOCK_PERCENTAGE: c_int = 200;
        // SAFETY: the call is protected, and no value has a finalizer.
        unsafe {
            ffi::lua_gc(self.thread, ffi::LUA_GCSETPAUSE, STOCK_PERCENTAGE);
            ffi::lua_gc(self.thread, ffi::LUA_GCSETSTEPMUL, STOCK_PERCENTAGE);
            ffi::lua_gc(self.thread, ffi::LUA_GCCOLLECT, 0);
        }
    }

    /// Lends the host, if the call has one. `action` must not ask for it again.
    #[inline]
    pub fn with_host<T>(self, action: impl FnOnce(&mut dyn Host) -> T) -> Option<T> {
        // SAFETY: `protect` holds the only other reference, and does not use it.
        self.shared().host.get().map(|mut host| action(unsafe { host.as_mut() }))
    }

    /// As `with_host`, and lends the bytes of every value on the stack as well.
    #[inline]
    pub fn with_command<T>(self, action: impl FnOnce(&mut dyn Host, &[&[u8]]) -> T) -> Option<T> {
        // SAFETY: the list is used only here, by one call at a time, and is emptied before it is
        // read, so no word outlives its string.
        let words = unsafe { &mut *self.shared().words.get().cast::<Vec<&'a [u8]>>() };
        words.clear();
        for index in 1..=self.top() {
            words.push(self.bytes(index).unwrap_or_default());
        }
        self.with_host(|host| action(host, words))
    }
}

unsafe extern "C-unwind" fn dispatch(thread: *mut lua_State) -> c_int {
    // SAFETY: Lua runs only in protected calls, and `push_native` made this closure.
    unsafe {
        let address = ffi::lua_touserdata(thread, ffi::lua_upvalueindex(1));
        mem::transmute::<*mut _, Native>(address)(Lua::new(thread))
    }
}

/// `changes.h` calls this too, from within a library function and without a record.
unsafe extern "C-unwind" fn hook(thread: *mut lua_State, _: *mut lua_Debug) {
    // SAFETY: Lua runs only in protected calls.
    let lua = unsafe { Lua::new(thread) };
    (lua.shared().hooks.on_count)(lua);
}
