//! `struct`: values packed as in C, by a format string.

use super::{big_endian, sign_extend};
use crate::raw::Lua;
use crate::to_resp::truncate;

const WIDEST_INTEGER: usize = 32;

pub fn push(lua: Lua) {
    lua.push_table(0, 3);
    lua.set_natives(&[("pack", pack), ("unpack", unpack), ("size", size)]);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Signed,
    Unsigned,
    Float,
    Padding,
    /// With a size of zero, as long as the value, or as the number before it says.
    Chars,
    ZeroEnded,
}

/// The fields of the format in the first argument, each with its size.
struct Format<'a> {
    lua: Lua<'a>,
    rest: &'a [u8],
    is_big_endian: bool,
    alignment: usize,
}

impl<'a> Format<'a> {
    fn new(lua: Lua<'a>) -> Self {
        let rest = lua.check_bytes(1);
        Self { lua, rest, is_big_endian: cfg!(target_endian = "big"), alignment: 1 }
    }

    fn next_field(&mut self) -> Option<(Field, usize)> {
        loop {
            let &option = self.rest.split_off_first().filter(|&&option| option != 0)?;
            let integer = if option.is_ascii_lowercase() { Field::Signed } else { Field::Unsigned };
            match option {
                b'b' | b'B' => return Some((integer, 1)),
                b'h' | b'H' => return Some((integer, 2)),
                b'l' | b'L' | b'T' => return Some((integer, 8)),
                b'i' | b'I' => return Some((integer, self.integer_size())),
                b'f' => return Some((Field::Float, 4)),
                b'd' => return Some((Field::Float, 8)),
                b'x' => return Some((Field::Padding, 1)),
                b'c' => return Some((Field::Chars, self.number_or(1))),
                b's' => return Some((Field::ZeroEnded, 0)),
                b'<' | b'>' => self.is_big_endian = option == b'>',
                b'!' => self.read_alignment(),
                b' ' => {}
                _ => {
                    let option = char::from(option);
                    self.lua.bad_argument(1, format_args!("invalid format option '{option}'"))
                }
            }
        }
    }

    fn number_or(&mut self, default: usize) -> usize {
        let len = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, rest) = self.rest.split_at(len);
        self.rest = rest;
        match str::from_utf8(digits).unwrap_or_default().parse::<i32>() {
            Ok(number) => number as usize,
            Err(_) if digits.is_empty() => default,
            Err(_) => self.lua.raise(format_args!("integral size overflow")),
        }
    }

    fn integer_size(&mut self) -> usize {
        let size = self.number_or(4);
        if size > WIDEST_INTEGER {
            self.lua.raise(format_args!(
                "integral size {size} is larger than limit of {WIDEST_INTEGER}"
            ));
        }
        size
    }

    fn read_alignment(&mut self) {
        self.alignment = self.number_or(8);
        if !self.alignment.is_power_of_two() {
            self.lua.raise(format_args!("alignment {} is not a power of 2", self.alignment));
        }
    }

    /// The bytes to skip before a field that would start at `offset`.
    fn gap(&self, field: Field, size: usize, offset: usize) -> usize {
        if field == Field::Chars || size == 0 {
            return 0;
        }
        let unit = size.min(self.alignment);
        (unit - (offset & (unit - 1))) & (unit - 1)
    }

    fn read(&self, bytes: &[u8]) -> u64 {
        let bytes = bytes.iter().copied();
        if self.is_big_endian { big_endian(bytes) } else { big_endian(bytes.rev()) }
    }
}

fn pack(lua: Lua) -> i32 {
    let mut format = Format::new(lua);
    // Redis words a missing argument as nil.
    lua.push_nil();
    let (packed, mut argument) = (lua.start_buffer(), 1);
    while let Some((field, size)) = format.next_field() {
        packed.put(&[0; WIDEST_INTEGER][..format.gap(field, size, packed.len())]);
        argument += i32::from(field != Field::Padding);
        let bits = match field {
            Field::Padding => 0,
            Field::Float if size == 4 => (lua.check_number(argument) as f32).to_bits().into(),
            Field::Float => lua.check_number(argument).to_bits(),
            Field::Signed | Field::Unsigned => match lua.check_number(argument) {
                number @ 0.0.. => number as u64,
                number => truncate(number) as u64,
            },
            Field::Chars | Field::ZeroEnded => {
                let text = lua.check_bytes(argument);
                let Some(text) = text.get(..if size == 0 { text.len() } else { size }) else {
                    lua.bad_argument(argument + 1, format_args!("string too short"))
                };
                packed.put(text);
                packed.put(if field == Field::ZeroEnded { b"\0" } else { b"" });
                continue;
            }
        };
        let mut bytes = [0; WIDEST_INTEGER];
        bytes[..8].copy_from_slice(&bits.to_le_bytes());
        if format.is_big_endian {
            bytes[..size].reverse();
        }
        packed.put(&bytes[..size]);
    }
    packed.push();
    1
}

fn unpack(lua: Lua) -> i32 {
    let (mut format, data) = (Format::new(lua), lua.check_bytes(2));
    let Some(mut offset) = (lua.integer_or(3, 1) as usize).checked_sub(1) else {
        lua.bad_argument(3, format_args!("offset must be 1 or greater"))
    };
    let arguments = lua.top();
    let slice = |offset: usize, size: usize| {
        let bytes = data.get(offset..).and_then(|rest| rest.get(..size));
        bytes.unwrap_or_else(|| lua.bad_argument(2, format_args!("data string too short")))
    };
    while let Some((field, mut size)) = format.next_field() {
        offset = offset.saturating_add(format.gap(field, size, offset));
        let bytes = slice(offset, size);
        if !lua.reserve(4) {
            lua.raise(format_args!("stack overflow (too many results)"));
        }
        match field {
            Field::Signed => lua.push_number(sign_extend(format.read(bytes), size) as f64),
            Field::Unsigned => lua.push_number(format.read(bytes) as f64),
            Field::Float if size == 4 => {
                lua.push_number(f32::from_bits(format.read(bytes) as u32).into());
            }
            Field::Float => lua.push_number(f64::from_bits(format.read(bytes))),
            Field::Padding => {}
            Field::Chars if size > 0 => lua.push_bytes(bytes),
            Field::Chars => {
                if lua.top() == arguments || !lua.is_numeric(-1) {
                    lua.raise(format_args!("format 'c0' needs a previous size"));
                }
                size = truncate(lua.number(-1)) as usize;
                lua.pop(1);
                lua.push_bytes(slice(offset, size));
            }
            Field::ZeroEnded => {
                let Some(len) = memchr::memchr(0, &data[offset..]) else {
                    lua.raise(format_args!("unfinished string in data"))
                };
                lua.push_bytes(slice(offset, len));
                size = len + 1;
            }
        }
        offset += size;
    }
    lua.push_number(offset as f64 + 1.0);
    lua.top() - arguments
}

fn size(lua: Lua) -> i32 {
    let (mut format, mut total) = (Format::new(lua), 0);
    while let Some((field, size)) = format.next_field() {
        match (field, size) {
            (Field::ZeroEnded, _) => {
                lua.bad_argument(1, format_args!("option 's' has no fixed size"))
            }
            (Field::Chars, 0) => lua.bad_argument(1, format_args!("option 'c0' has no fixed size")),
            _ => total += format.gap(field, size, total) + size,
        }
    }
    lua.push_number(total as f64);
    1
}
