//! A script's result, as a reply. Tables are read raw, so none of the script's code runs.

use resp::{Protocol, Reply};

use crate::raw::{Kind, Lua};
use crate::{api, limits};

/// Writes the value on top, unless it is an error table: then its text is returned.
pub fn write_result(lua: Lua, reply: &mut Reply) -> Result<(), String> {
    let value = lua.top();
    if lua.kind(value) == Kind::Table && !lua.is_list(value) {
        lua.push_field(value, "err");
        if let Some(error) = lua.string(-1) {
            return Err(String::from_utf8_lossy(error).into_owned());
        }
        lua.pop(1);
    }
    let size_limit = reply.len() + limits::MEMORY;
    Writer { lua, reply, size_limit }.pop_value(0);
    Ok(())
}

/// An error's text as it may go on one line.
pub fn one_line(error: &str) -> String {
    error.trim_end_matches(['\r', '\n']).replace(['\r', '\n'], " ")
}

struct Writer<'a> {
    lua: Lua<'a>,
    reply: &'a mut Reply,
    size_limit: usize,
}

impl<'a> Writer<'a> {
    fn pop_value(&mut self, depth: usize) {
        let (lua, value) = (self.lua, self.lua.top());
        // A small table that holds another many times over can stand for a reply of any size.
        if self.reply.len() > self.size_limit {
            api::throw(lua, "ERR The script's reply is too large");
        }
        match lua.kind(value) {
            Kind::String => self.reply.bulk(lua.bytes(value).unwrap_or_default()),
            Kind::Number => self.reply.integer(truncate(lua.number(value))),
            Kind::Boolean if lua.context().protocol.get() == Protocol::Resp3 => {
                self.reply.boolean(lua.is_true(value));
            }
            Kind::Boolean if lua.is_true(value) => self.reply.integer(1),
            Kind::Table if depth >= limits::NESTING || !lua.can_descend() => {
                self.reply.error("ERR reached lua stack limit");
            }
            Kind::Table => self.table(value, depth + 1),
            _ => self.reply.null(),
        }
        lua.set_top(value - 1);
    }

    fn table(&mut self, table: i32, depth: usize) {
        let lua = self.lua;
        if lua.is_list(table) {
            self.array(table, depth);
        } else if let Some(error) = self.text(table, "err") {
            self.reply.error(&one_line(&String::from_utf8_lossy(error)));
        } else if let Some(status) = self.text(table, "ok") {
            self.line(b"+", status);
        } else if self.has(table, "double", Kind::Number) {
            self.reply.double(lua.number(-1));
        } else if let Some(digits) = self.text(table, "big_number") {
            self.big_number(digits);
        } else if let Some((format, text)) = self.verbatim_parts(table) {
            self.verbatim(format, text);
        } else if self.has(table, "map", Kind::Table) {
            self.members(true, depth);
        } else if self.has(table, "set", Kind::Table) {
            self.members(false, depth);
        } else {
            self.array(table, depth);
        }
    }

    /// Leaves the field on the stack if it is of that kind.
    fn has(&self, table: i32, field: &str, kind: Kind) -> bool {
        let is_present = self.lua.push_field(table, field) == kind;
        if !is_present {
            self.lua.pop(1);
        }
        is_present
    }

    fn text(&self, table: i32, field: &str) -> Option<&'a [u8]> {
        if self.has(table, field, Kind::String) { self.lua.bytes(-1) } else { None }
    }

    fn verbatim_parts(&self, table: i32) -> Option<(&'a [u8], &'a [u8])> {
        let parts = self.has(table, "verbatim_string", Kind::Table).then(|| self.lua.top())?;
        Some((self.text(parts, "format")?, self.text(parts, "string")?))
    }

    fn array(&mut self, table: i32, depth: usize) {
        let lua = self.lua;
        let is_set = |&position: &i32| {
            lua.push_item(table, position);
            let kind = lua.kind(-1);
            lua.pop(1);
            kind != Kind::Nil
        };
        let len = (1..).take_while(is_set).count();
        self.reply.array(len);
        for position in 1..=len as i32 {
            lua.push_item(table, position);
            self.pop_value(depth);
        }
    }

    /// Writes the table on top as a map, or its keys as a set.
    fn members(&mut self, with_values: bool, depth: usize) {
        let (lua, table, mut count) = (self.lua, self.lua.top(), 0);
        let start = self.reply.mark();
        lua.push_nil();
        while lua.next(table) {
            lua.push_copy(-2);
            self.pop_value(depth);
            if with_values {
                self.pop_value(depth)
            } else {
                lua.pop(1)
            }
            count += 1;
        }
        let header = if with_values { Reply::map } else { Reply::set };
        self.reply.insert(start, |reply| header(reply, count));
    }

    fn big_number(&mut self, digits: &[u8]) {
        if self.reply.is_resp3() {
            return self.line(b"(", digits);
        }
        self.length(b"$", digits.len());
        self.line(b"", digits);
    }

    fn verbatim(&mut self, format: &[u8], text: &[u8]) {
        if !self.reply.is_resp3() {
            return self.reply.bulk(text);
        }
        let mut head = *b"   :";
        head[..3].iter_mut().zip(format).for_each(|(place, &byte)| *place = byte);
        self.length(b"=", head.len() + text.len());
        for part in [&head, text, b"\r\n"] {
            self.reply.raw(part);
        }
    }

    fn length(&mut self, kind: &[u8], len: usize) {
        self.line(kind, itoa::Buffer::new().format(len).as_bytes());
    }

    /// Line breaks in the text become spaces.
    fn line(&mut self, kind: &[u8], text: &[u8]) {
        self.reply.raw(kind);
        for (index, part) in text.split(|byte| matches!(byte, b'\r' | b'\n')).enumerate() {
            self.reply.raw(if index > 0 { b" " } else { b"" });
            self.reply.raw(part);
        }
        self.reply.raw(b"\r\n");
    }
}

/// A cast as Redis does it on x86-64, where all that does not fit becomes the smallest integer.
pub fn truncate(number: f64) -> i64 {
    if number < -(i64::MIN as f64) { number as i64 } else { i64::MIN }
}
