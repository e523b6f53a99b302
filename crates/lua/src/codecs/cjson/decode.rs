//! `cjson.decode`.

use super::Setting::*;
use super::{ARRAY_MARK, expect_one_argument};
use crate::raw::Lua;
use crate::seal;

/// Where the metatable for arrays is on the stack, if they get one.
const ARRAY_METATABLE: i32 = 2;

pub fn decode(lua: Lua) -> i32 {
    expect_one_argument(lua);
    let json = lua.check_bytes(1);
    if let [0, _, ..] | [_, 0, ..] = json {
        lua.raise(format_args!("JSON parser does not support UTF-16 or UTF-32"));
    }
    let mut decoder = Decoder {
        lua,
        json,
        at: 0,
        token_start: 0,
        max_depth: DecodeDepth.get(lua),
        is_lenient: DecodesInvalidNumbers.get(lua) == 1,
        marks_arrays: MarksArrays.get(lua) == 1,
    };
    if decoder.marks_arrays {
        push_array_metatable(lua);
    }
    let first = decoder.token();
    decoder.finish_value(first, 0);
    decoder.expect(Token::End, "the end");
    1
}

fn push_array_metatable(lua: Lua) {
    let push_marked = || {
        lua.push_table(0, 2);
        lua.push_bool(true);
        lua.set_field(-2, ARRAY_MARK);
    };
    push_marked();
    push_marked();
    seal::seal(lua);
    lua.set_field(-2, "__metatable");
}

/// Reading a string, number, boolean or null also pushes it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Token {
    Punctuation(u8),
    String,
    Number,
    Boolean,
    Null,
    End,
    Invalid(&'static str),
}

impl Token {
    fn name(self) -> &'static str {
        match self {
            Self::Punctuation(b'{') => "T_OBJ_BEGIN",
            Self::Punctuation(b'}') => "T_OBJ_END",
            Self::Punctuation(b'[') => "T_ARR_BEGIN",
            Self::Punctuation(b']') => "T_ARR_END",
            Self::Punctuation(b':') => "T_COLON",
            Self::Punctuation(_) => "T_COMMA",
            Self::String => "T_STRING",
            Self::Number => "T_NUMBER",
            Self::Boolean => "T_BOOLEAN",
            Self::Null => "T_NULL",
            Self::End => "T_END",
            Self::Invalid(reason) => reason,
        }
    }
}

struct Decoder<'a> {
    lua: Lua<'a>,
    json: &'a [u8],
    at: usize,
    /// What an error points at.
    token_start: usize,
    max_depth: i32,
    /// Whether hexadecimal, infinity and other numbers that JSON lacks are taken.
    is_lenient: bool,
    marks_arrays: bool,
}

impl Decoder<'_> {
    fn unexpected(&self, found: Token, expected: &str) -> ! {
        let (found, place) = (found.name(), self.token_start + 1);
        self.lua.raise(format_args!("Expected {expected} but found {found} at character {place}"))
    }

    fn expect(&mut self, expected: Token, name: &str) {
        let found = self.token();
        if found != expected {
            self.unexpected(found, name);
        }
    }

    fn finish_value(&mut self, first: Token, depth: i32) {
        match first {
            Token::String | Token::Number | Token::Boolean | Token::Null => {}
            Token::Punctuation(b'[') => self.array(depth + 1),
            Token::Punctuation(b'{') => self.object(depth + 1),
            _ => self.unexpected(first, "value"),
        }
    }

    /// Pushes a table, and gives the first token of its first member if it has one.
    fn open(&mut self, closer: u8, depth: i32) -> Option<Token> {
        if depth > self.max_depth || !self.lua.can_descend() {
            let place = self.at;
            self.lua.raise(format_args!(
                "Found too many nested data structures ({depth}) at character {place}"
            ));
        }
        self.lua.push_table(0, 0);
        Some(self.token()).filter(|&token| token != Token::Punctuation(closer))
    }

    fn next_member(&mut self, closer: u8, expected: &str) -> Option<Token> {
        match self.token() {
            Token::Punctuation(b',') => Some(self.token()),
            Token::Punctuation(found) if found == closer => None,
            found => self.unexpected(found, expected),
        }
    }

    fn array(&mut self, depth: i32) {
        let (mut member, mut position) = (self.open(b']', depth), 0);
        while let Some(first) = member {
            self.finish_value(first, depth);
            position += 1;
            self.lua.set_item(-2, position);
            member = self.next_member(b']', "comma or array end");
        }
        if self.marks_arrays {
            self.lua.push_copy(ARRAY_METATABLE);
            self.lua.set_metatable(-2);
        }
    }

    fn object(&mut self, depth: i32) {
        let mut member = self.open(b'}', depth);
        while let Some(key) = member {
            if key != Token::String {
                self.unexpected(key, "object key string");
            }
            self.expect(Token::Punctuation(b':'), "colon");
            let first = self.token();
            self.finish_value(first, depth);
            self.lua.set(-3);
            member = self.next_member(b'}', "comma or object end");
        }
    }

    fn token(&mut self) -> Token {
        while let Some(b' ' | b'\t' | b'\n' | b'\r') = self.json.get(self.at) {
            self.at += 1;
        }
        self.token_start = self.at;
        let rest = &self.json[self.at..];
        let (token, len) = match *rest {
            [] | [0, ..] => (Token::End, 0),
            [mark @ (b'{' | b'}' | b'[' | b']' | b':' | b','), ..] => (Token::Punctuation(mark), 1),
            [b'"', ..] => return self.string(),
            [b't', b'r', b'u', b'e', ..] | [b'f', b'a', b'l', b's', b'e', ..] => {
                let value = rest[0] == b't';
                self.lua.push_bool(value);
                (Token::Boolean, if value { 4 } else { 5 })
            }
            [b'n', b'u', b'l', b'l', ..] => {
                self.lua.push_pointer(0);
                (Token::Null, 4)
            }
            [first, ..] => match leading_number(rest) {
                Some((number, len)) if self.is_lenient || starts_as_json_number(rest) => {
                    self.lua.push_number(number);
                    (Token::Number, len)
                }
                _ if matches!(first, b'-' | b'0'..=b'9') => (Token::Invalid("invalid number"), 0),
                _ => (Token::Invalid("invalid token"), 0),
            },
        };
        self.at += len;
        token
    }

    fn string(&mut self) -> Token {
        let text = self.lua.start_buffer();
        self.at += 1;
        let fault = loop {
            let rest = &self.json[self.at..];
            let plain = memchr::memchr3(b'"', b'\\', 0, rest).unwrap_or(rest.len());
            text.put(&rest[..plain]);
            self.at += plain;
            let (character, len) = match rest[plain..] {
                [b'"', ..] => {
                    self.at += 1;
                    text.push();
                    return Token::String;
                }
                [b'\\', b'u', ..] => match unicode_escape(&rest[plain..]) {
                    Some(escape) => escape,
                    None => break "invalid unicode escape code",
                },
                [b'\\', b'b', ..] => ('\x08', 2),
                [b'\\', b'f', ..] => ('\x0c', 2),
                [b'\\', b't', ..] => ('\t', 2),
                [b'\\', b'n', ..] => ('\n', 2),
                [b'\\', b'r', ..] => ('\r', 2),
                [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => (byte.into(), 2),
                [b'\\', ..] => break "invalid escape code",
                _ => break "unexpected end of string",
            };
            text.put(character.encode_utf8(&mut [0; 4]).as_bytes());
            self.at += len;
        };
        self.token_start = self.at;
        Token::Invalid(fault)
    }
}

/// The character and the length of one `\uXXXX`, or of a surrogate pair.
fn unicode_escape(text: &[u8]) -> Option<(char, usize)> {
    let units = text.chunks_exact(6).map_while(|escape| {
        let add = |unit: u16, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16);
        escape.strip_prefix(b"\\u")?.iter().try_fold(0, add)
    });
    let character = char::decode_utf16(units).next()?.ok()?;
    Some((character, 6 * character.len_utf16()))
}

fn starts_as_json_number(text: &[u8]) -> bool {
    match text.strip_prefix(b"-").unwrap_or(text) {
        [b'0', b'x' | b'X' | b'0'..=b'9', ..] => false,
        digits => matches!(digits, [b'0'..=b'9' | b'.', ..]),
    }
}

/// The value and length of the number that starts `text`, much as `strtod` finds it.
fn leading_number(text: &[u8]) -> Option<(f64, usize)> {
    let skip = |from: usize, belongs: fn(&u8) -> bool| {
        from + text[from..].iter().take_while(|byte| belongs(byte)).count()
    };
    let skip_sign = |at: usize| at + usize::from(matches!(text.get(at), Some(b'+' | b'-')));
    let start = skip_sign(0);
    let end = match text[start..] {
        [b'.', ..] if start == 0 => return None,
        [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => {
            let end = skip(start + 2, u8::is_ascii_hexdigit);
            let digits =
                text[start + 2..end].iter().filter_map(|&digit| char::from(digit).to_digit(16));
            let value = digits.fold(0.0, |value, digit| value * 16.0 + f64::from(digit));
            return Some((if text[0] == b'-' { -value } else { value }, end));
        }
        [b'i' | b'I' | b'n' | b'N', ..] => skip(start, u8::is_ascii_alphabetic),
        _ => {
            let mut end = skip(start, u8::is_ascii_digit);
            if text.get(end) == Some(&b'.') {
                end = skip(end + 1, u8::is_ascii_digit);
            }
            let has_exponent = matches!(text.get(end), Some(b'e' | b'E'))
                && text.get(skip_sign(end + 1)).is_some_and(u8::is_ascii_digit);
            if has_exponent { skip(skip_sign(end + 1), u8::is_ascii_digit) } else { end }
        }
    };
    Some((str::from_utf8(&text[..end]).ok()?.parse().ok()?, end))
}
