//! The libraries that Redis adds to Lua's own.

mod bit;
mod cjson;
mod cmsgpack;
mod structs;

use crate::raw::{Kind, Lua};

type PushTable = fn(Lua);

pub const LIBRARIES: [(&str, PushTable); 4] = [
    ("bit", bit::push),
    ("cjson", cjson::push),
    ("cmsgpack", cmsgpack::push),
    ("struct", structs::push),
];

/// The number of entries and the largest key of the table on top, if all its keys are positions.
fn array_shape(lua: Lua) -> Option<(i32, i32)> {
    let (mut count, mut last) = (0, 0);
    lua.push_nil();
    while lua.next(-2) {
        lua.pop(1);
        let key = if lua.kind(-1) == Kind::Number { lua.number(-1) } else { 0.0 };
        if key < 1.0 || f64::from(key as i32) != key {
            lua.pop(1);
            return None;
        }
        (count, last) = (count + 1, last.max(key as i32));
    }
    Some((count, last))
}

/// Adds string fields to the table on top.
fn set_texts(lua: Lua, fields: &[(&str, &str)]) {
    for (name, text) in fields {
        lua.push_str(text);
        lua.set_field(-2, name);
    }
}

fn big_endian(bytes: impl IntoIterator<Item = u8>) -> u64 {
    bytes.into_iter().fold(0, |value, byte| value << 8 | u64::from(byte))
}

/// Reads the low `size` bytes as a signed number.
fn sign_extend(value: u64, size: usize) -> i64 {
    let unused = 64 - 8 * size.clamp(1, 8);
    ((value << unused) as i64) >> unused
}
