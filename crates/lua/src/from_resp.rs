//! A command's reply, as a Lua value.

use crate::api;
use crate::raw::Lua;

pub fn push_reply(lua: Lua, reply: &[u8]) {
    Reader { lua, rest: reply }.push_value();
}

/// Pushes `{err = text}`. A text of one word is taken to have no code.
pub fn push_error(lua: Lua, text: &[u8]) {
    let is_break = |byte: &u8| matches!(byte, b'\r' | b'\n');
    let end = text.iter().rposition(|byte| !is_break(byte)).map_or(0, |last| last + 1);
    lua.push_str(if text.contains(&b' ') { "" } else { "ERR " });
    lua.push_bytes(&text[..end]);
    lua.concat(2);
    wrap(lua, "err");
}

/// Replaces the value on top with a table that has it as its one field.
pub fn wrap(lua: Lua, field: &str) {
    lua.push_table(0, 1);
    lua.insert(-2);
    lua.set_field(-2, field);
}

struct Reader<'a> {
    lua: Lua<'a>,
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    fn push_value(&mut self) {
        let lua = self.lua;
        // Most replies to a script are 0 or 1.
        if let [b':', digit @ b'0'..=b'9', b'\r', b'\n', rest @ ..] = self.rest {
            self.rest = rest;
            return lua.push_number((digit - b'0').into());
        }
        let Some((&kind, line)) = self.line().split_first() else { self.malformed() };
        match kind {
            b'$' | b'*' if line == b"-1" => lua.push_bool(false),
            b'$' => lua.push_bytes(self.bulk(line)),
            b':' => lua.push_number(self.integer(line) as f64),
            b'_' => lua.push_nil(),
            b'#' => lua.push_bool(line == b"t"),
            b'+' | b'(' => {
                lua.push_bytes(line);
                wrap(lua, if kind == b'+' { "ok" } else { "big_number" });
            }
            b'-' => {
                push_error(lua, line);
                lua.push_bool(true);
                lua.set_field(-2, "ignore_error_stats_update");
            }
            b',' => {
                let number = str::from_utf8(line).ok().and_then(|text| text.parse().ok());
                lua.push_number(number.unwrap_or(f64::NAN));
                wrap(lua, "double");
            }
            b'=' => {
                let Some((head, text)) = self.bulk(line).split_at_checked(4) else {
                    self.malformed()
                };
                lua.push_bytes(text);
                wrap(lua, "string");
                lua.push_bytes(&head[..3]);
                lua.set_field(-2, "format");
                wrap(lua, "verbatim_string");
            }
            b'*' | b'>' => self.push_array(self.integer(line) as i32),
            b'%' => self.push_pairs(line, "map", Self::push_value),
            b'~' => self.push_pairs(line, "set", |reader| reader.lua.push_bool(true)),
            b'|' => {
                self.push_pairs(line, "attributes", Self::push_value);
                lua.pop(1);
                self.push_value();
            }
            _ => self.malformed(),
        }
    }

    fn push_array(&mut self, len: i32) {
        self.descend();
        self.lua.push_table(len, 0);
        for position in 1..=len {
            self.push_value();
            self.lua.set_item(-2, position);
        }
    }

    fn push_pairs(&mut self, count: &[u8], field: &str, push_second: fn(&mut Self)) {
        self.descend();
        // Not sized in advance, as the order of `pairs` depends on how a table grew.
        self.lua.push_table(0, 0);
        for _ in 0..self.integer(count) {
            self.push_value();
            push_second(self);
            self.lua.set(-3);
        }
        wrap(self.lua, field);
    }

    fn descend(&self) {
        if !self.lua.can_descend() {
            api::throw(self.lua, "ERR reached lua stack limit");
        }
    }

    fn line(&mut self) -> &'a [u8] {
        let len = self.rest.iter().position(|&byte| byte == b'\r');
        self.take(len.unwrap_or(self.rest.len()))
    }

    fn bulk(&mut self, len: &[u8]) -> &'a [u8] {
        self.take(self.integer(len) as usize)
    }

    /// Takes `len` bytes and the line break after them.
    fn take(&mut self, len: usize) -> &'a [u8] {
        let Some((taken, [_, _, rest @ ..])) = self.rest.split_at_checked(len) else {
            self.malformed()
        };
        self.rest = rest;
        taken
    }

    fn integer(&self, digits: &[u8]) -> i64 {
        let number = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
        number.unwrap_or_else(|| self.malformed())
    }

    fn malformed(&self) -> ! {
        api::throw(self.lua, "ERR The command's reply is not valid RESP")
    }
}
