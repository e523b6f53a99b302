//! Proves that a library's function keeps nothing from call to call, and sees nothing that another
//! keeps. Such a function does the same in every Lua state that has loaded its library.

use std::collections::HashSet;

use crate::limits;
use crate::raw::{Kind, Lua, Slot};

/// True only if each local of the library that the function can reach holds a plain value or
/// another such function, and has none of the names that are `assigned`.
pub fn is_stateless(lua: Lua, function: Slot, assigned: &HashSet<&[u8]>) -> bool {
    /// A table with the functions that have been reached: as a list, and as keys.
    const REACHED: i32 = 1;
    const CURRENT: i32 = 2;
    lua.set_top(0);
    lua.push_table(1, 0);
    lua.push_slot(function);
    lua.set_item(REACHED, 1);
    let mut count = 1;
    for position in 1..=limits::PROVED_FUNCTIONS {
        lua.set_top(REACHED);
        lua.push_item(REACHED, position);
        for name in (1..).map_while(|number| lua.push_upvalue(CURRENT, number)) {
            // What a C function keeps has no name.
            if name.is_empty() || assigned.contains(name) {
                return false;
            }
            match lua.kind(-1) {
                Kind::Nil | Kind::Boolean | Kind::Number | Kind::String => {}
                Kind::Function if was_marked(lua, REACHED) => {}
                Kind::Function => {
                    count += 1;
                    lua.set_item(REACHED, count);
                }
                _ => return false,
            }
            lua.set_top(CURRENT);
        }
        if position == count {
            return true;
        }
    }
    false
}

/// Makes the value on top a key of a table, and says whether it was one already.
fn was_marked(lua: Lua, table: i32) -> bool {
    lua.push_copy(-1);
    lua.get(table);
    let was_marked = lua.is_true(-1);
    lua.pop(1);
    lua.push_copy(-1);
    lua.push_bool(true);
    lua.set(table);
    was_marked
}
