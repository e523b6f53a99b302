//! `cmsgpack`: MessagePack, without its binary and extension types.

use super::{array_shape, big_endian, set_texts, sign_extend};
use crate::limits;
use crate::raw::{Buffer, Kind, Lua};
use crate::to_resp::truncate;

/// Tables below this depth are packed as nil, which is what ends a cycle.
const PACKED_DEPTH: usize = 16;

pub fn push(lua: Lua) {
    lua.push_table(0, 8);
    lua.set_natives(&[
        ("pack", pack),
        ("unpack", |lua| unpack(lua, 0, 0)),
        ("unpack_one", |lua| unpack(lua, 1, lua.integer_or(2, 0) as i32)),
        ("unpack_limit", |lua| {
            unpack(lua, lua.check_integer(2) as i32, lua.integer_or(3, 0) as i32)
        }),
    ]);
    set_texts(lua, &[("_NAME", "cmsgpack"), ("_VERSION", "lua-cmsgpack 0.4.0")]);
}

fn pack(lua: Lua) -> i32 {
    if lua.top() == 0 {
        lua.bad_argument(0, format_args!("MessagePack pack needs input."));
    }
    let packer = Packer { lua, packed: lua.start_buffer() };
    for argument in 1..=lua.top() {
        lua.push_copy(argument);
        packer.pop_value(0);
    }
    packer.packed.push();
    1
}

struct Packer<'a> {
    lua: Lua<'a>,
    packed: Buffer<'a>,
}

impl Packer<'_> {
    fn pop_value(&self, depth: usize) {
        let lua = self.lua;
        match lua.kind(-1) {
            Kind::Boolean => self.packed.put(&[0xc2 + u8::from(lua.is_true(-1))]),
            Kind::Number => self.number(lua.number(-1)),
            Kind::String => self.string(lua.check_bytes(-1)),
            Kind::Table if depth < PACKED_DEPTH => self.table(depth + 1),
            _ => self.packed.put(&[0xc0]),
        }
        lua.pop(1);
    }

    /// Writes a tag and the low `size` bytes of a value.
    fn tagged(&self, tag: u8, value: u64, size: usize) {
        self.packed.put(&[tag]);
        self.packed.put(&value.to_be_bytes()[8 - size..]);
    }

    fn number(&self, number: f64) {
        let (integer, single) = (truncate(number), number as f32);
        if integer as f64 == number {
            self.integer(integer);
        } else if f64::from(single) == number {
            self.tagged(0xca, single.to_bits().into(), 4);
        } else {
            self.tagged(0xcb, number.to_bits(), 8);
        }
    }

    fn integer(&self, integer: i64) {
        let (tag, size) = match integer {
            -0x20..0x80 => (integer as u8, 0),
            0x80..0x100 => (0xcc, 1),
            0x100..0x1_0000 => (0xcd, 2),
            0x1_0000..0x1_0000_0000 => (0xce, 4),
            0x1_0000_0000.. => (0xcf, 8),
            -0x80..-0x20 => (0xd0, 1),
            -0x8000..-0x80 => (0xd1, 2),
            -0x8000_0000..-0x8000 => (0xd2, 4),
            _ => (0xd3, 8),
        };
        self.tagged(tag, integer as u64, size);
    }

    fn string(&self, text: &[u8]) {
        let (tag, size) = match text.len() {
            len @ 0..0x20 => (0xa0 | len as u8, 0),
            0x20..0x100 => (0xd9, 1),
            0x100..0x1_0000 => (0xda, 2),
            _ => (0xdb, 4),
        };
        self.tagged(tag, text.len() as u64, size);
        self.packed.put(text);
    }

    fn table_header(&self, short_tag: u8, long_tag: u8, count: u64) {
        match count {
            0..0x10 => self.tagged(short_tag | count as u8, 0, 0),
            0x10..0x1_0000 => self.tagged(long_tag, count, 2),
            _ => self.tagged(long_tag + 1, count, 4),
        }
    }

    fn table(&self, depth: usize) {
        let lua = self.lua;
        if !lua.can_descend() {
            lua.raise(format_args!("stack overflow"));
        }
        if let Some((count, _)) = array_shape(lua).filter(|(count, last)| count == last) {
            self.table_header(0x90, 0xdc, count as u64);
            for position in 1..=count {
                lua.push_item(-1, position);
                self.pop_value(depth);
            }
            return;
        }
        let mut count = 0;
        lua.push_nil();
        while lua.next(-2) {
            lua.pop(1);
            count += 1;
        }
        self.table_header(0x80, 0xde, count);
        lua.push_nil();
        while lua.next(-2) {
            lua.push_copy(-2);
            self.pop_value(depth);
            self.pop_value(depth);
        }
    }
}

/// With neither a limit nor an offset, gives all values. Otherwise the next offset comes first,
/// or -1 at the end.
fn unpack(lua: Lua, limit: i32, offset: i32) -> i32 {
    let input = lua.check_bytes(1);
    let len = input.len();
    if limit < 0 || offset < 0 {
        // Redis shows the length as the limit.
        lua.raise(format_args!(
            "Invalid request to unpack with offset of {offset} and limit of {len}."
        ));
    }
    let Some(rest) = input.get(offset as usize..) else {
        lua.raise(format_args!("Start offset {offset} greater than input length {len}."))
    };
    lua.set_top(1);
    let (mut unpacker, takes_all) = (Unpacker { lua, rest }, limit == 0 && offset == 0);
    while !unpacker.rest.is_empty() && (takes_all || lua.top() <= limit) {
        unpacker.push_value(0);
    }
    if !takes_all {
        let left = unpacker.rest.len();
        lua.push_number(if left == 0 { -1.0 } else { (len - left) as f64 });
        lua.insert(2);
    }
    lua.top() - 1
}

struct Unpacker<'a> {
    lua: Lua<'a>,
    rest: &'a [u8],
}

impl<'a> Unpacker<'a> {
    fn take(&mut self, len: usize) -> &'a [u8] {
        let bytes = self.rest.split_off(..len);
        bytes.unwrap_or_else(|| self.lua.raise(format_args!("Missing bytes in input.")))
    }

    fn unsigned(&mut self, size: usize) -> u64 {
        big_endian(self.take(size).iter().copied())
    }

    fn push_value(&mut self, depth: usize) {
        let lua = self.lua;
        if depth > limits::NESTING || !lua.can_descend() {
            lua.raise(format_args!("stack overflow (too many values or levels to unpack)"));
        }
        let tag = self.take(1)[0];
        // The length in a short tag, or in the bytes after a long one.
        let len = match tag {
            0x80..=0x9f => u64::from(tag & 0xf),
            0xa0..=0xbf => u64::from(tag & 0x1f),
            0xd9..=0xdb => self.unsigned(1 << (tag - 0xd9)),
            0xdc..=0xdf => self.unsigned(2 << (tag & 1)),
            _ => 0,
        };
        match tag {
            ..=0x7f | 0xe0.. => lua.push_number((tag as i8).into()),
            0xc0 => lua.push_nil(),
            0xc2 | 0xc3 => lua.push_bool(tag == 0xc3),
            0xca => lua.push_number(f32::from_bits(self.unsigned(4) as u32).into()),
            0xcb => lua.push_number(f64::from_bits(self.unsigned(8))),
            0xcc..=0xcf => lua.push_number(self.unsigned(1 << (tag - 0xcc)) as f64),
            0xd0..=0xd3 => {
                let size = 1 << (tag - 0xd0);
                lua.push_number(sign_extend(self.unsigned(size), size) as f64);
            }
            0xa0..=0xbf | 0xd9..=0xdb => lua.push_bytes(self.take(len as usize)),
            0x90..=0x9f | 0xdc | 0xdd => {
                lua.push_table(0, 0);
                for position in 1..=len {
                    self.push_value(depth + 1);
                    lua.set_item(-2, position as i32);
                }
            }
            0x80..=0x8f | 0xde | 0xdf => {
                lua.push_table(0, 0);
                for _ in 0..len {
                    self.push_value(depth + 1);
                    self.push_value(depth + 1);
                    lua.set(-3);
                }
            }
            _ => lua.raise(format_args!("Bad data format in input.")),
        }
    }
}
