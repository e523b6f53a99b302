//! The `redis` table.

use std::fmt;

use resp::{Double, Protocol};

use crate::raw::{Kind, Lua};
use crate::{from_resp, interrupt, seal};

const VERSION: [u32; 3] = [8, 8, 0];
const LOG_LEVELS: [&str; 4] = ["LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"];
const TO_AOF: u8 = 1;
const TO_REPLICAS: u8 = 2;

/// Pushes the part of the table that a loading library has too.
pub fn push_common(lua: Lua) {
    lua.push_table(0, 32);
    lua.set_natives(&[("log", log)]);
    for (level, name) in LOG_LEVELS.into_iter().enumerate() {
        lua.push_number(level as f64);
        lua.set_field(-2, name);
    }
    let [major, minor, patch] = VERSION;
    lua.push_format(format_args!("{major}.{minor}.{patch}"));
    lua.set_field(-2, "REDIS_VERSION");
    lua.push_number(f64::from(major << 16 | minor << 8 | patch));
    lua.set_field(-2, "REDIS_VERSION_NUM");
}

pub fn push_for_functions(lua: Lua) {
    push_for_runs(lua);
    seal::seal(lua);
}

pub fn push_for_scripts(lua: Lua) {
    push_for_runs(lua);
    // Effects are always what is replicated, and there is no debugger.
    lua.set_natives(&[
        ("replicate_commands", |lua| answer(lua, true)),
        ("breakpoint", |lua| answer(lua, false)),
        ("debug", |_| 0),
    ]);
    seal::seal(lua);
}

fn push_for_runs(lua: Lua) {
    push_common(lua);
    lua.set_natives(&[
        ("call", call),
        ("pcall", pcall),
        ("acl_check_cmd", acl_check_cmd),
        ("error_reply", error_reply),
        ("status_reply", status_reply),
        ("set_repl", set_repl),
        ("setresp", setresp),
        ("sha1hex", sha1hex),
    ]);
    for (name, targets) in [
        ("REPL_NONE", 0),
        ("REPL_AOF", TO_AOF),
        ("REPL_SLAVE", TO_REPLICAS),
        ("REPL_REPLICA", TO_REPLICAS),
        ("REPL_ALL", TO_AOF | TO_REPLICAS),
    ] {
        lua.push_number(targets.into());
        lua.set_field(-2, name);
    }
}

/// Shows bytes as text without allocating, with U+FFFD for what is not UTF-8.
pub fn readable(bytes: &[u8]) -> impl fmt::Display + Copy {
    #[derive(Clone, Copy)]
    struct Readable<'a>(&'a [u8]);
    impl fmt::Display for Readable<'_> {
        fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
            self.0.utf8_chunks().try_for_each(|chunk| {
                out.write_str(chunk.valid())?;
                out.write_str(if chunk.invalid().is_empty() { "" } else { "\u{FFFD}" })
            })
        }
    }
    Readable(bytes)
}

/// Raises an error table, whose text starts with its code.
#[cold]
pub fn throw(lua: Lua, error: &str) -> ! {
    from_resp::push_error(lua, error.as_bytes());
    lua.throw()
}

fn answer(lua: Lua, value: bool) -> i32 {
    lua.push_bool(value);
    1
}

fn call(lua: Lua) -> i32 {
    if !run_command(lua) {
        lua.throw();
    }
    1
}

fn pcall(lua: Lua) -> i32 {
    run_command(lua);
    1
}

/// Pushes the command's reply, and tells whether it is anything but an error.
fn run_command(lua: Lua) -> bool {
    interrupt::stop_if_killed(lua);
    if let Err(error) = spell_arguments(lua) {
        from_resp::push_error(lua, error.as_bytes());
        return false;
    }
    let protocol = lua.context().protocol.get();
    let succeeded = lua.with_command(|host, words| {
        let reply = host.call(words, protocol);
        from_resp::push_reply(lua, reply);
        !reply.starts_with(b"-")
    });
    succeeded.unwrap_or_else(|| throw(lua, "ERR Commands can only be called from a script"))
}

/// Turns the numbers among the arguments into strings. Lua's own way would lose digits.
fn spell_arguments(lua: Lua) -> Result<(), &'static str> {
    let count = lua.top();
    if count == 0 {
        return Err("ERR Please specify at least one argument for this redis lib call");
    }
    for argument in 1..=count {
        match lua.kind(argument) {
            Kind::String => {}
            Kind::Number => {
                push_spelling(lua, lua.number(argument));
                lua.replace(argument);
            }
            _ => return Err("ERR Lua redis lib command arguments must be strings or integers"),
        }
    }
    Ok(())
}

fn push_spelling(lua: Lua, number: f64) {
    let integer = number as i64;
    if integer as f64 == number && integer.unsigned_abs() <= 1 << 62 {
        lua.push_str(itoa::Buffer::new().format(integer));
    } else if number.is_nan() {
        lua.push_str(if number.is_sign_negative() { "-nan" } else { "nan" });
    } else {
        let buffer = lua.start_buffer();
        buffer.edit(|bytes| bytes.extend_from_slice(Double::new(number).as_ref()));
        buffer.push();
    }
}

fn acl_check_cmd(lua: Lua) -> i32 {
    if let Err(error) = spell_arguments(lua) {
        throw(lua, error);
    }
    match lua.with_command(|host, words| host.may_run(words)).flatten() {
        Some(is_allowed) => answer(lua, is_allowed),
        None => throw(lua, "ERR Invalid command passed to redis.acl_check_cmd()"),
    }
}

const NOT_ONE_STRING: &[u8] = b"ERR wrong number or type of arguments";

fn sole_string(lua: Lua<'_>) -> Option<&[u8]> {
    lua.string(1).filter(|_| lua.top() == 1)
}

fn error_reply(lua: Lua) -> i32 {
    let text = sole_string(lua).unwrap_or(NOT_ONE_STRING);
    from_resp::push_error(lua, text.strip_prefix(b"-").unwrap_or(text));
    1
}

fn status_reply(lua: Lua) -> i32 {
    match sole_string(lua) {
        Some(_) => from_resp::wrap(lua, "ok"),
        None => from_resp::push_error(lua, NOT_ONE_STRING),
    }
    1
}

fn log(lua: Lua) -> i32 {
    if lua.top() < 2 {
        throw(lua, "ERR redis.log() requires two arguments or more.");
    }
    if !lua.is_numeric(1) {
        throw(lua, "ERR First argument must be a number (log level).");
    }
    let level = lua.number(1) as i64;
    if !(0..LOG_LEVELS.len() as i64).contains(&level) {
        throw(lua, "ERR Invalid log level.");
    }
    let message = lua.start_buffer();
    for argument in 2..=lua.top() {
        if let Some(part) = lua.bytes(argument) {
            message.put(if argument > 2 { b" " } else { b"" });
            message.put(part);
        }
    }
    message.edit(|message| lua.with_host(|host| host.log(level as u8, message)));
    0
}

fn set_repl(lua: Lua) -> i32 {
    if lua.top() != 1 {
        throw(lua, "ERR redis.set_repl() requires one argument.");
    }
    let Ok(targets @ 0..=3) = u8::try_from(lua.number(1) as i64) else {
        throw(
            lua,
            "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.",
        )
    };
    lua.with_host(|host| host.set_repl(targets & TO_AOF != 0, targets & TO_REPLICAS != 0));
    0
}

fn setresp(lua: Lua) -> i32 {
    if lua.top() != 1 {
        throw(lua, "ERR redis.setresp() requires one argument.");
    }
    lua.context().protocol.set(match lua.number(1) as i64 {
        2 => Protocol::Resp2,
        3 => Protocol::Resp3,
        _ => throw(lua, "ERR RESP version must be 2 or 3."),
    });
    0
}

fn sha1hex(lua: Lua) -> i32 {
    if lua.top() != 1 {
        throw(lua, "ERR wrong number of arguments");
    }
    let digest = sha1_smol::Sha1::from(lua.bytes(1).unwrap_or_default()).digest();
    lua.push_format(format_args!("{digest}"));
    1
}
