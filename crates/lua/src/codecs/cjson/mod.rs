//! `cjson`: the module table and its settings.

mod decode;
mod encode;

use super::set_texts;
use crate::api::readable;
use crate::raw::{Kind, Lua, Native, upvalue};

/// The field of a metatable that makes `encode` write its table as an array, even when empty.
const ARRAY_MARK: &str = "__is_cjson_array";

/// A position in the table of numbers that the functions of one module share as their upvalue.
#[derive(Clone, Copy)]
enum Setting {
    ConvertsSparse = 1,
    SparseRatio,
    SparseSafeLength,
    EncodeDepth,
    DecodeDepth,
    Precision,
    KeepsBuffer,
    /// An index into `CHOICES`.
    EncodesInvalidNumbers,
    DecodesInvalidNumbers,
    MarksArrays,
}

use Setting::*;

const DEFAULTS: [(Setting, i32); 10] = [
    (ConvertsSparse, 0),
    (SparseRatio, 2),
    (SparseSafeLength, 10),
    (EncodeDepth, 1000),
    (DecodeDepth, 1000),
    (Precision, 14),
    (KeepsBuffer, 1),
    (EncodesInvalidNumbers, 0),
    (DecodesInvalidNumbers, 1),
    (MarksArrays, 0),
];

const CHOICES: [&str; 3] = ["off", "on", "null"];
const SWITCH: &[&str] = CHOICES.split_at(2).0;

const FUNCTIONS: [(&str, Native); 11] = [
    ("encode", encode::encode),
    ("decode", decode::decode),
    ("encode_sparse_array", |lua| {
        expect_at_most(lua, 3);
        ConvertsSparse.choose(lua, SWITCH);
        SparseRatio.adjust(lua, 2, 0, i32::MAX);
        SparseSafeLength.adjust(lua, 3, 0, i32::MAX);
        3
    }),
    ("encode_max_depth", |lua| number_option(lua, EncodeDepth, i32::MAX)),
    ("decode_max_depth", |lua| number_option(lua, DecodeDepth, i32::MAX)),
    ("encode_number_precision", |lua| number_option(lua, Precision, 14)),
    ("encode_keep_buffer", |lua| choice_option(lua, KeepsBuffer, SWITCH)),
    ("encode_invalid_numbers", |lua| choice_option(lua, EncodesInvalidNumbers, &CHOICES)),
    ("decode_invalid_numbers", |lua| choice_option(lua, DecodesInvalidNumbers, SWITCH)),
    ("decode_array_with_array_mt", |lua| choice_option(lua, MarksArrays, SWITCH)),
    ("new", |lua| {
        push(lua);
        1
    }),
];

pub fn push(lua: Lua) {
    lua.push_table(0, 16);
    lua.push_table(DEFAULTS.len() as i32, 0);
    for (setting, value) in DEFAULTS {
        lua.push_number(value.into());
        lua.set_item(-2, setting as i32);
    }
    for (name, function) in FUNCTIONS {
        lua.push_copy(-1);
        lua.push_native(function, 1);
        lua.set_field(-3, name);
    }
    lua.pop(1);
    lua.push_pointer(0);
    lua.set_field(-2, "null");
    set_texts(lua, &[("_NAME", "cjson"), ("_VERSION", "2.1.0")]);
}

impl Setting {
    fn get(self, lua: Lua) -> i32 {
        lua.push_item(upvalue(1), self as i32);
        let value = lua.number(-1) as i32;
        lua.pop(1);
        value
    }

    fn set(self, lua: Lua, value: i32) {
        lua.push_number(value.into());
        lua.set_item(upvalue(1), self as i32);
    }

    /// Takes a new value from an argument unless that is nil, and pushes the value.
    fn adjust(self, lua: Lua, argument: i32, min: i32, max: i32) {
        let value = lua.integer_or(argument, self.get(lua).into()) as i32;
        if !(min..=max).contains(&value) {
            lua.bad_argument(1, format_args!("expected integer between {min} and {max}"));
        }
        self.set(lua, value);
        lua.push_number(value.into());
    }

    /// As `adjust`, for a first argument that is a boolean or one of `choices`.
    fn choose(self, lua: Lua, choices: &[&str]) {
        let value = match lua.kind(1) {
            Kind::Nil => self.get(lua) as usize,
            Kind::Boolean => lua.is_true(1).into(),
            _ => {
                let given = lua.check_bytes(1);
                choices.iter().position(|choice| choice.as_bytes() == given).unwrap_or_else(|| {
                    lua.bad_argument(1, format_args!("invalid option '{}'", readable(given)))
                })
            }
        };
        self.set(lua, value as i32);
        if value < SWITCH.len() { lua.push_bool(value == 1) } else { lua.push_str(CHOICES[value]) }
    }
}

fn expect_at_most(lua: Lua, arguments: i32) {
    if lua.top() > arguments {
        lua.bad_argument(arguments + 1, format_args!("found too many arguments"));
    }
    lua.set_top(arguments);
}

fn expect_one_argument(lua: Lua) {
    if lua.top() != 1 {
        lua.bad_argument(1, format_args!("expected 1 argument"));
    }
}

fn number_option(lua: Lua, setting: Setting, max: i32) -> i32 {
    expect_at_most(lua, 1);
    setting.adjust(lua, 1, 1, max);
    1
}

fn choice_option(lua: Lua, setting: Setting, choices: &[&str]) -> i32 {
    expect_at_most(lua, 1);
    setting.choose(lua, choices);
    1
}
