//! Read-only tables. Stock Lua has none, so scripts see empty proxies of tables they cannot reach.

use crate::raw::{Kind, Lua};

pub const READ_ONLY: &str = "Attempt to modify a readonly table";

/// The first item of a proxy's metatable. Scripts can get no pointer but null.
const MARK: usize = 1;

/// Replaces the table on top with its proxy.
pub fn seal(lua: Lua) {
    lua.push_table(0, 0);
    lua.push_table(1, 3);
    lua.push_pointer(MARK);
    lua.set_item(-2, 1);
    lua.push_copy(-3);
    lua.set_field(-2, "__index");
    lua.set_natives(&[("__newindex", |lua| lua.raise(format_args!("{READ_ONLY}")))]);
    lua.push_bool(false);
    lua.set_field(-2, "__metatable");
    lua.set_metatable(-2);
    lua.replace(-2);
}

/// Pops a table, and makes its proxy what `getmetatable` gives for the value below it.
pub fn show_as_metatable(lua: Lua) {
    seal(lua);
    if lua.push_metatable(-2) {
        lua.insert(-2);
        lua.set_field(-2, "__metatable");
    }
    lua.pop(1);
}

/// Pops a table, and makes the proxy at a positive index stand for it.
pub fn redirect(lua: Lua, proxy: i32) {
    if lua.push_metatable(proxy) {
        lua.insert(-2);
        lua.set_field(-2, "__index");
    }
    lua.pop(1);
}

pub fn is_proxy(lua: Lua, index: i32) -> bool {
    if !lua.push_metatable(index) {
        return false;
    }
    lua.push_item(-1, 1);
    let is_marked = lua.kind(-1) == Kind::Pointer && lua.address(-1) == MARK;
    lua.pop(2);
    is_marked
}

/// If the value at a positive index is a proxy, puts the table that it stands for in its place.
pub fn unseal(lua: Lua, index: i32) {
    if is_proxy(lua, index) && lua.push_metatable(index) {
        lua.push_field(-1, "__index");
        lua.replace(index);
        lua.pop(1);
    }
}

/// Makes it an error to read a field that the table on top does not have.
pub fn forbid_missing_fields(lua: Lua) {
    lua.push_table(0, 1);
    lua.set_natives(&[("__index", missing_field)]);
    lua.set_metatable(-2);
}

pub fn missing_field(lua: Lua) -> i32 {
    let Some(name) = lua.bytes(2) else {
        lua.raise(format_args!(
            "Second argument to luaProtectedTableError must be a string or number"
        ))
    };
    let name = crate::api::readable(name);
    lua.raise(format_args!("Script attempted to access nonexistent global variable '{name}'"))
}
