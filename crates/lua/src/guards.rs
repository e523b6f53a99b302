//! What takes the place of those stock functions that could crash the server, outlast a kill, or
//! reach behind a read-only table.

use crate::interrupt::poll;
use crate::raw::{Kind, Lua, Native, upvalue};
use crate::seal::{self, READ_ONLY};
use crate::{limits, random, to_resp};

/// The stock libraries that scripts get, each with the guards of its functions.
pub const LIBRARIES: [(&str, &[(&str, Native)]); 4] = [
    ("coroutine", &[("create", new_coroutine), ("wrap", new_coroutine)]),
    ("math", &[("random", random::random), ("randomseed", random::randomseed)]),
    ("table", &[("insert", insert)]),
    (
        "string",
        &[
            ("find", find),
            ("match", scan),
            ("gmatch", scan),
            ("gfind", scan),
            ("gsub", scan),
            ("rep", rep),
        ],
    ),
];

/// For the table of globals, which is on top.
pub fn replace_base_functions(lua: Lua) {
    lua.set_natives(&[
        ("load", load),
        ("loadstring", loadstring),
        ("next", next),
        ("pcall", pcall),
        ("unpack", unpack),
    ]);
    lua.push_field(-1, "next");
    lua.push_native(pairs, 1);
    lua.set_field(-2, "pairs");
    guard(
        lua,
        &[
            ("collectgarbage", collectgarbage),
            ("getmetatable", getmetatable),
            ("rawget", rawget),
            ("rawset", modify),
            ("setmetatable", modify),
            ("xpcall", xpcall),
        ],
    );
}

/// Replaces functions of the table on top with ones that can run the stock ones.
pub fn guard(lua: Lua, guards: &[(&str, Native)]) {
    for &(name, function) in guards {
        lua.push_field(-1, name);
        lua.push_native(function, 1);
        lua.set_field(-2, name);
    }
}

/// Each coroutine counts its own instructions, so many short ones would never meet the hook.
fn new_coroutine(lua: Lua) -> i32 {
    poll(lua);
    lua.run_stock()
}

fn modify(lua: Lua) -> i32 {
    if seal::is_proxy(lua, 1) {
        lua.push_str(READ_ONLY);
        lua.throw();
    }
    lua.run_stock()
}

fn insert(lua: Lua) -> i32 {
    if lua.top() == 3 && lua.kind(1) == Kind::Table && stock_int(lua, 2) < limits::LOWEST_POSITION {
        lua.bad_argument(2, format_args!("position out of bounds"));
    }
    modify(lua)
}

/// An argument as the stock functions read it, which wrap a number that is too large.
fn stock_int(lua: Lua, argument: i32) -> i32 {
    to_resp::truncate(lua.check_number(argument)) as i32
}

/// The stock function goes through with a count that gives nothing, or more than the heap holds.
fn rep(lua: Lua) -> i32 {
    let len = lua.check_bytes(1).len() * stock_int(lua, 2).max(0) as usize;
    if len == 0 {
        lua.push_str("");
        return 1;
    }
    if len > limits::MEMORY {
        lua.raise(format_args!("not enough memory"));
    }
    poll_if_long(lua, len);
    lua.run_stock()
}

fn poll_if_long(lua: Lua, len: usize) {
    if len >= limits::LONG_STRING {
        poll(lua);
    }
}

/// A library has no metatable in Redis, so that of its proxy does not show.
fn getmetatable(lua: Lua) -> i32 {
    lua.run_stock();
    if !lua.is_true(-1) && seal::is_proxy(lua, 1) {
        lua.push_nil();
    }
    1
}

fn rawget(lua: Lua) -> i32 {
    seal::unseal(lua, 1);
    lua.run_stock()
}

fn next(lua: Lua) -> i32 {
    lua.check_table(1);
    lua.set_top(2);
    seal::unseal(lua, 1);
    if lua.next(1) {
        return 2;
    }
    lua.push_nil();
    1
}

fn pairs(lua: Lua) -> i32 {
    lua.check_table(1);
    lua.push_copy(upvalue(1));
    lua.push_copy(1);
    lua.push_nil();
    3
}

fn collectgarbage(lua: Lua) -> i32 {
    if matches!(lua.string(1), Some(option) if !matches!(option, b"count" | b"collect" | b"step")) {
        lua.context().collector_was_tuned.set(true);
    }
    lua.run_stock()
}

/// The stock function overflows when it counts a wide range.
fn unpack(lua: Lua) -> i32 {
    lua.check_table(1);
    let first = lua.integer_or(2, 1) as i32;
    let last = lua.integer_or(3, lua.len(1) as i64) as i32;
    let count = i32::try_from((i64::from(last) - i64::from(first) + 1).max(0));
    let Some(count) = count.ok().filter(|&count| lua.reserve(count)) else {
        lua.raise(format_args!("too many results to unpack"))
    };
    (first..=last).for_each(|position| lua.push_item(1, position));
    count
}

/// Gives the text of an error table, as scripts written before those tables expect.
fn pcall(lua: Lua) -> i32 {
    lua.check_any(1);
    lua.push_bool(true);
    lua.insert(1);
    if lua.try_call(lua.top() - 2) {
        return lua.top();
    }
    if lua.kind(2) == Kind::Table && matches!(lua.push_field(2, "err"), Kind::String | Kind::Number)
    {
        lua.replace(2);
    }
    lua.set_top(2);
    lua.push_bool(false);
    lua.replace(1);
    2
}

/// A handler of the hook's error would run with hooks off, where nothing could stop it.
fn xpcall(lua: Lua) -> i32 {
    fn handle_unless_killed(lua: Lua) -> i32 {
        if lua.context().killed.get().is_none() {
            lua.push_copy(upvalue(1));
            lua.insert(1);
            lua.call(lua.top() - 1, 1);
        }
        1
    }
    if lua.kind(2) == Kind::Function {
        lua.set_top(2);
        lua.push_native(handle_unless_killed, 1);
    }
    lua.run_stock()
}

fn loadstring(lua: Lua) -> i32 {
    let source = lua.check_bytes(1);
    let name = if lua.kind(2) == Kind::Nil { source } else { lua.check_bytes(2) };
    loaded(lua, lua.load(source, name))
}

fn load(lua: Lua) -> i32 {
    fn read_pieces(lua: Lua) -> i32 {
        lua.push_table(0, 0);
        let (mut count, mut size) = (0, 0);
        while size <= limits::SOURCE {
            lua.push_copy(1);
            lua.call(0, 1);
            match lua.bytes(-1) {
                Some([]) => break,
                Some(piece) => (count, size) = (count + 1, size + piece.len()),
                None if lua.kind(-1) == Kind::Nil => break,
                None => lua.raise(format_args!("reader function must return a string")),
            }
            lua.set_item(2, count);
        }
        let source = lua.start_buffer();
        for position in 1..=count {
            lua.push_item(2, position);
            source.put(lua.check_bytes(-1));
            lua.pop(1);
        }
        source.push();
        1
    }
    let name = if lua.kind(2) == Kind::Nil { b"=(load)" } else { lua.check_bytes(2) };
    lua.check_function(1);
    lua.push_native(read_pieces, 0);
    lua.push_copy(1);
    loaded(lua, lua.try_call(1) && lua.load(lua.check_bytes(-1), name))
}

fn loaded(lua: Lua, is_function: bool) -> i32 {
    if is_function {
        return 1;
    }
    lua.push_nil();
    lua.insert(-2);
    2
}

fn find(lua: Lua) -> i32 {
    let is_plain = lua.is_true(4);
    if is_plain { lua.run_stock() } else { scan(lua) }
}

/// The stock matcher recurses without a limit, and `gsub` has a large frame.
fn scan(lua: Lua) -> i32 {
    let pattern = lua.string(2).unwrap_or_default();
    if pattern.len() > limits::PATTERN_BRANCHES
        && pattern.iter().filter(|byte| b"?*+-()".contains(byte)).count() > limits::PATTERN_BRANCHES
    {
        lua.raise(format_args!("pattern too complex"));
    }
    if !lua.can_descend() {
        lua.raise(format_args!("C stack overflow"));
    }
    poll_if_long(lua, lua.string(1).map_or(0, <[u8]>::len));
    lua.run_stock()
}
