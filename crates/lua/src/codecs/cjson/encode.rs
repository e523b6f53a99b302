//! `cjson.encode`.

use std::io::Write;

use super::Setting::*;
use super::{ARRAY_MARK, expect_one_argument};
use crate::codecs::array_shape;
use crate::raw::{Buffer, Kind, Lua};

pub fn encode(lua: Lua) -> i32 {
    expect_one_argument(lua);
    let (json, precision, max_depth) =
        (lua.start_buffer(), Precision.get(lua), EncodeDepth.get(lua));
    Encoder { lua, json, precision, max_depth }.pop_value(0);
    json.push();
    1
}

struct Encoder<'a> {
    lua: Lua<'a>,
    json: Buffer<'a>,
    precision: i32,
    max_depth: i32,
}

impl Encoder<'_> {
    fn pop_value(&self, depth: i32) {
        let lua = self.lua;
        match lua.kind(-1) {
            Kind::Nil | Kind::Pointer => self.json.put(b"null"),
            Kind::Boolean => self.json.put(if lua.is_true(-1) { b"true" } else { b"false" }),
            Kind::Number => self.number(-1),
            Kind::String => self.string(lua.check_bytes(-1)),
            Kind::Table => self.table(depth + 1),
            Kind::Function | Kind::Other => self.refuse(-1, "type not supported"),
        }
        lua.pop(1);
    }

    fn refuse(&self, index: i32, reason: &str) -> ! {
        self.lua.raise(format_args!("Cannot serialise {}: {reason}", self.lua.type_name(index)))
    }

    fn number(&self, index: i32) {
        let number = self.lua.number(index);
        if number.is_finite() {
            return self.json.edit(|json| write_general(json, number, self.precision));
        }
        match EncodesInvalidNumbers.get(self.lua) {
            0 => self.refuse(index, "must not be NaN or Inf"),
            1 if number.is_nan() => self.json.put(b"nan"),
            1 => self.json.format(format_args!("{number}")),
            _ => self.json.put(b"null"),
        }
    }

    fn string(&self, mut text: &[u8]) {
        let json = self.json;
        let is_special = |byte: &u8| matches!(byte, ..b' ' | b'"' | b'\\' | b'/' | 0x7f);
        json.put(b"\"");
        while let Some(at) = text.iter().position(is_special) {
            json.put(&text[..at]);
            match text[at] {
                0x08 => json.put(b"\\b"),
                0x0c => json.put(b"\\f"),
                b'\t' => json.put(b"\\t"),
                b'\n' => json.put(b"\\n"),
                b'\r' => json.put(b"\\r"),
                byte @ (b'"' | b'\\' | b'/') => json.put(&[b'\\', byte]),
                byte => json.format(format_args!("\\u{byte:04x}")),
            }
            text = &text[at + 1..];
        }
        json.put(text);
        json.put(b"\"");
    }

    fn table(&self, depth: i32) {
        if depth > self.max_depth || !self.lua.can_descend() {
            self.lua.raise(format_args!("Cannot serialise, excessive nesting ({depth})"));
        }
        match self.array_len() {
            Some(len) => self.array(len, depth),
            None => self.object(depth),
        }
    }

    /// The length of the table on top, if it is to be an array.
    fn array_len(&self) -> Option<i32> {
        let lua = self.lua;
        if lua.push_metatable(-1) {
            lua.push_field(-1, ARRAY_MARK);
            let is_marked = lua.is_true(-1);
            lua.pop(2);
            if is_marked {
                return Some(lua.len(-1) as i32);
            }
        }
        let (count, last) = array_shape(lua).filter(|&(count, _)| count > 0)?;
        let is_sparse = last > count && last > SparseSafeLength.get(lua) && {
            let ratio = SparseRatio.get(lua);
            ratio > 0 && last > count.saturating_mul(ratio)
        };
        if is_sparse && ConvertsSparse.get(lua) == 0 {
            self.refuse(-1, "excessively sparse array");
        }
        (!is_sparse).then_some(last)
    }

    fn array(&self, len: i32, depth: i32) {
        self.json.put(b"[");
        for position in 1..=len {
            self.json.put(if position > 1 { b"," } else { b"" });
            self.lua.push_item(-1, position);
            self.pop_value(depth);
        }
        self.json.put(b"]");
    }

    fn object(&self, depth: i32) {
        let (lua, json, mut separator) = (self.lua, self.json, &b""[..]);
        json.put(b"{");
        lua.push_nil();
        while lua.next(-2) {
            json.put(std::mem::replace(&mut separator, b","));
            match lua.kind(-2) {
                Kind::String => self.string(lua.check_bytes(-2)),
                Kind::Number => {
                    json.put(b"\"");
                    self.number(-2);
                    json.put(b"\"");
                }
                _ => self.refuse(-2, "table key must be a number or string"),
            }
            json.put(b":");
            self.pop_value(depth);
        }
        json.put(b"}");
    }
}

/// Writes a finite number as C's `%.*g` does.
fn write_general(out: &mut Vec<u8>, number: f64, precision: i32) {
    const INFALLIBLE: &str = "a vector takes all bytes";
    let integer = number as i64;
    if integer != 0 && integer as f64 == number && number.abs() < 10f64.powi(precision) {
        return out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
    }
    // Rounding decides the exponent, and the exponent decides the layout.
    let start = out.len();
    write!(out, "{number:.*e}", precision as usize - 1).expect(INFALLIBLE);
    let text = str::from_utf8(&out[start..]).unwrap_or_default();
    let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
    let (mantissa_len, exponent) = (mantissa.len(), exponent.parse().unwrap_or(0));
    let is_plain = (-4..precision).contains(&exponent);
    if is_plain {
        out.truncate(start);
        write!(out, "{number:.*}", (precision - 1 - exponent) as usize).expect(INFALLIBLE);
    } else {
        out.truncate(start + mantissa_len);
    }
    if out[start..].contains(&b'.') {
        while out.pop_if(|byte| *byte == b'0').is_some() {}
        out.pop_if(|byte| *byte == b'.');
    }
    if !is_plain {
        write!(out, "e{exponent:+03}").expect(INFALLIBLE);
    }
}
