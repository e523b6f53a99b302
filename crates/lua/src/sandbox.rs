//! The globals that scripts see: Lua's libraries, less what is unsafe, and read-only.

use crate::guards::{self, guard};
use crate::raw::{Lua, Slot};
use crate::{api, codecs, deprecated, library, seal};

const STOCK_GLOBALS: &str = "_VERSION assert collectgarbage coroutine error gcinfo getmetatable \
    ipairs math rawequal rawget rawset select setmetatable string table tonumber tostring type \
    xpcall";

/// The tables that the proxy of the globals stands for, each at its own time.
#[derive(Clone, Copy)]
pub struct Globals {
    pub running: Slot,
    pub loading: Slot,
    /// `redis` is a global like the others, but has more in it for scripts than for functions.
    pub script_api: Slot,
    pub function_api: Slot,
    pub deprecated_api: Slot,
    /// The strings `KEYS` and `ARGV`, which every run of a script needs.
    pub argument_names: [Slot; 2],
}

pub fn build(lua: Lua) -> Globals {
    const STOCK: i32 = 1;
    const GLOBALS: i32 = 2;
    lua.open_stock_libraries();
    lua.push_globals();
    lua.push_table(0, 64);
    for name in STOCK_GLOBALS.split(' ') {
        lua.push_field(STOCK, name);
        lua.set_field(GLOBALS, name);
    }
    guards::replace_base_functions(lua);

    let library = |name: &str, build: &dyn Fn()| {
        build();
        seal::seal(lua);
        lua.set_field(GLOBALS, name);
    };
    for (name, guards) in guards::LIBRARIES {
        library(name, &|| {
            lua.push_field(STOCK, name);
            guard(lua, guards);
        });
    }
    for (name, push) in codecs::LIBRARIES {
        library(name, &|| push(lua));
    }
    library("os", &|| {
        lua.push_table(0, 1);
        lua.push_field(STOCK, "os");
        lua.push_field(-1, "clock");
        lua.set_field(-3, "clock");
        lua.pop(1);
    });

    lua.push_str("");
    lua.push_table(0, 1);
    lua.push_field(GLOBALS, "string");
    lua.set_field(-2, "__index");
    seal::show_as_metatable(lua);
    lua.pop(1);

    seal::forbid_missing_fields(lua);
    lua.push_copy(GLOBALS);
    seal::seal(lua);
    lua.push_table(0, 1);
    lua.set_natives(&[("__index", seal::missing_field)]);
    seal::show_as_metatable(lua);
    lua.push_copy(-1);
    lua.set_field(GLOBALS, "_G");
    lua.set_globals();

    let keep = |push: fn(Lua)| {
        push(lua);
        lua.keep()
    };
    let argument_names = ["KEYS", "ARGV"].map(|name| {
        lua.push_str(name);
        lua.keep()
    });
    Globals {
        argument_names,
        running: lua.keep(),
        loading: keep(library::push_globals),
        script_api: keep(api::push_for_scripts),
        function_api: keep(api::push_for_functions),
        deprecated_api: keep(|lua| deprecated::push(lua, STOCK)),
    }
}
