//! `getfenv`, `setfenv` and `newproxy`, less the two uses that would reach beyond a script.

use crate::guards::guard;
use crate::raw::{Kind, Lua, upvalue};
use crate::sandbox::Globals;

const NAMES: [&str; 3] = ["getfenv", "setfenv", "newproxy"];

/// Pushes a table of them, from the stock globals at a positive index.
pub fn push(lua: Lua, stock: i32) {
    lua.push_table(0, 3);
    for name in NAMES {
        lua.push_field(stock, name);
        lua.set_field(-2, name);
    }
    guard(lua, &[("setfenv", setfenv), ("newproxy", newproxy)]);
}

/// Puts them among the globals, or takes them out.
#[cold]
pub fn show(lua: Lua, globals: Globals, is_shown: bool) {
    lua.push_slot(globals.running);
    lua.push_slot(globals.deprecated_api);
    for name in NAMES {
        if is_shown {
            _ = lua.push_field(-1, name)
        } else {
            lua.push_nil()
        }
        lua.set_field(-3, name);
    }
    lua.pop(2);
}

/// Level 0 stands for the globals of every script that is compiled later.
fn setfenv(lua: Lua) -> i32 {
    if lua.is_numeric(1) && lua.number(1) == 0.0 {
        lua.raise(format_args!("'setfenv' cannot change environment of given object"));
    }
    lua.run_stock()
}

/// A finalizer would run with hooks off, and during other scripts. So `getmetatable` gives a
/// stand-in, which passes every field but `__gc` on to the real metatable.
fn newproxy(lua: Lua) -> i32 {
    const PROXY: i32 = 2;
    const METATABLE: i32 = 3;
    lua.set_top(1);
    lua.push_copy(upvalue(1));
    lua.push_copy(1);
    lua.call(1, 1);
    if lua.kind(1) == Kind::Boolean && lua.push_metatable(PROXY) {
        lua.push_table(0, 0);
        lua.push_table(0, 3);
        lua.push_copy(METATABLE);
        lua.set_field(-2, "__index");
        lua.push_copy(METATABLE);
        lua.push_native(set_metamethod, 1);
        lua.set_field(-2, "__newindex");
        lua.push_bool(false);
        lua.set_field(-2, "__metatable");
        lua.set_metatable(-2);
        lua.set_field(METATABLE, "__metatable");
    }
    lua.set_top(PROXY);
    1
}

fn set_metamethod(lua: Lua) -> i32 {
    match lua.string(2) {
        Some(b"__gc") => lua.raise(format_args!("a proxy cannot have a finalizer")),
        // Without this field, the real metatable would show.
        Some(b"__metatable") if lua.kind(3) == Kind::Nil => {}
        _ => lua.set(upvalue(1)),
    }
    0
}
