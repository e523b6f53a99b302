//! What the body of a library sees: little but `redis.register_function`.

use resp::Protocol;

use crate::api::{self, throw};
use crate::raw::{Kind, Lua};
use crate::{FLAGS, Function, Host, limits, seal};

/// The host of a library's body, which can reach only the log.
pub struct Loading<'a>(pub &'a mut dyn FnMut(u8, &[u8]));

impl Host for Loading<'_> {
    fn call(&mut self, _: &[&[u8]], _: Protocol) -> &[u8] {
        b"-ERR Commands can only be called from a script\r\n"
    }

    fn interrupt(&mut self) -> Option<&'static str> {
        None
    }

    fn set_repl(&mut self, _: bool, _: bool) {}

    fn log(&mut self, level: u8, message: &[u8]) {
        self.0(level, message);
    }

    fn may_run(&mut self, _: &[&[u8]]) -> Option<bool> {
        Some(false)
    }
}

pub fn push_globals(lua: Lua) {
    lua.push_table(0, 1);
    api::push_common(lua);
    lua.set_natives(&[("register_function", register_function)]);
    seal::forbid_missing_fields(lua);
    seal::seal(lua);
    lua.set_field(-2, "redis");
    seal::forbid_missing_fields(lua);
}

// Where the arguments are put, however they were given.
const NAME: i32 = 1;
const CALLBACK: i32 = 2;
const DESCRIPTION: i32 = 3;

fn register_function(lua: Lua) -> i32 {
    let context = lua.context();
    if context.load_deadline.get().is_none() {
        throw(lua, "ERR redis.register_function can only be called on FUNCTION LOAD command");
    }
    let has_flag = match lua.top() {
        1 => spread_named_arguments(lua),
        2 if lua.bytes(NAME).is_none() => {
            throw(lua, "ERR first argument to redis.register_function must be a string")
        }
        2 if lua.kind(CALLBACK) != Kind::Function => {
            throw(lua, "ERR second argument to redis.register_function must be a function")
        }
        2 => Default::default(),
        _ => throw(lua, "ERR wrong number of arguments to redis.register_function"),
    };
    let (name, description) = (new_name(lua), lua.bytes(DESCRIPTION));
    let text = context.registered_text.get() + name.len() + description.map_or(0, <[u8]>::len);
    if text > limits::LIBRARY_TEXT {
        throw(lua, "ERR The names and descriptions of the functions are larger than 16 MB");
    }
    context.registered_text.set(text);
    lua.push_copy(CALLBACK);
    let callback = lua.keep();
    let function = Function {
        name: name.to_owned(),
        description: description.map(<[u8]>::to_vec),
        flags: FLAGS
            .into_iter()
            .zip(has_flag)
            .filter_map(|(flag, on)| on.then_some(flag))
            .collect(),
        is_stateless: false,
    };
    context.registered.borrow_mut().push((function, callback));
    0
}

fn new_name(lua: Lua<'_>) -> &str {
    let name = str::from_utf8(lua.check_bytes(NAME)).unwrap_or_default();
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        throw(
            lua,
            "ERR Library names can only contain letters, numbers, or underscores(_) and must be \
             at least one character long",
        );
    }
    // FCALL ignores case.
    let has_name = |(function, _): &(Function, _)| function.name.eq_ignore_ascii_case(name);
    let is_taken = lua.context().registered.borrow().iter().any(has_name);
    if is_taken {
        throw(lua, "ERR Function already exists in the library");
    }
    name
}

fn spread_named_arguments(lua: Lua) -> [bool; FLAGS.len()] {
    const TABLE: i32 = 4;
    if lua.kind(1) != Kind::Table {
        throw(
            lua,
            "ERR calling redis.register_function with a single argument is only applicable to Lua \
             table (representing named arguments).",
        );
    }
    for _ in 1..TABLE {
        lua.push_nil();
        lua.insert(1);
    }
    let mut has_flag = Default::default();
    lua.push_nil();
    while lua.next(TABLE) {
        let Some(key) = lua.bytes(-2) else {
            throw(lua, "ERR named argument key given to redis.register_function is not a string")
        };
        let is = |name: &str| key.eq_ignore_ascii_case(name.as_bytes());
        let take = |place, is_valid: bool, error| {
            if is_valid { lua.replace(place) } else { throw(lua, error) }
        };
        if is("function_name") {
            let error =
                "ERR function_name argument given to redis.register_function must be a string";
            take(NAME, lua.bytes(-1).is_some(), error);
        } else if is("description") {
            let error =
                "ERR description argument given to redis.register_function must be a string";
            take(DESCRIPTION, lua.bytes(-1).is_some(), error);
        } else if is("callback") {
            let error = "ERR callback argument given to redis.register_function must be a function";
            take(CALLBACK, lua.kind(-1) == Kind::Function, error);
        } else if is("flags") {
            has_flag = pop_flags(lua);
        } else {
            throw(lua, "ERR unknown argument given to redis.register_function");
        }
    }
    if lua.kind(NAME) == Kind::Nil {
        throw(lua, "ERR redis.register_function must get a function name argument");
    }
    if lua.kind(CALLBACK) == Kind::Nil {
        throw(lua, "ERR redis.register_function must get a callback argument");
    }
    has_flag
}

fn pop_flags(lua: Lua) -> [bool; FLAGS.len()] {
    if lua.kind(-1) != Kind::Table {
        throw(
            lua,
            "ERR flags argument to redis.register_function must be a table representing function \
             flags",
        );
    }
    let mut has_flag = [false; FLAGS.len()];
    for position in 1.. {
        lua.push_item(-1, position);
        if lua.kind(-1) == Kind::Nil {
            break;
        }
        let given = lua.bytes(-1).unwrap_or_default();
        match FLAGS.iter().position(|flag| given.eq_ignore_ascii_case(flag.as_bytes())) {
            Some(flag) => has_flag[flag] = true,
            None => throw(lua, "ERR unknown flag given"),
        }
        lua.pop(1);
    }
    lua.pop(2);
    has_flag
}
