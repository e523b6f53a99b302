//! BITFIELD: integers of any width at any offset.

use std::ops::Range;

use engine::prelude::*;
use smallvec::SmallVec;
use store::parse_integer;

use super::{bytes_of, family, parse_offset};

pub(crate) static FAMILY: Family = family(&[
    Command::new("bitfield", -2, WRITE | DENY_OOM, bitfield)
        .key(RW | ACCESS | UPDATE | VARIABLE_FLAGS)
        .find_keys(find_key)
        .doc(
            "3.2.0",
            "key [GET (encoding offset:integer)|[OVERFLOW <WRAP|SAT|FAIL>] \
             <SET (encoding offset:integer value:integer)|\
             INCRBY (encoding offset:integer increment:integer)>]...",
            "Reads, writes and increments integers inside a string.",
        ),
    Command::new("bitfield_ro", -2, READONLY | FAST, bitfield_ro).key(RO | ACCESS).doc(
        "6.0.0",
        "key [GET (encoding offset:integer)]...",
        "Reads integers inside a string.",
    ),
]);

fn find_key(words: &[&[u8]], visit: &mut dyn FnMut(usize, u32)) {
    let mut rest = &words[2..];
    loop {
        rest = match rest {
            [] => return visit(1, RO | ACCESS),
            [name, _, _, rest @ ..] if name.eq_ignore_ascii_case(b"GET") => rest,
            [name, _, rest @ ..] if name.eq_ignore_ascii_case(b"OVERFLOW") => rest,
            _ => return visit(1, RW | ACCESS | UPDATE),
        };
    }
}

#[derive(Clone, Copy)]
enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

#[derive(Clone, Copy)]
struct Field {
    offset: usize,
    width: usize,
    signed: bool,
}

impl Field {
    fn parse(encoding: &[u8], offset: &[u8], max_len: usize) -> Result<Self> {
        let (signed, width) = match encoding.split_first().map(|(&s, n)| (s, parse_integer(n))) {
            Some((b'i', Some(width @ 1..=64))) => (true, width as usize),
            Some((b'u', Some(width @ 1..=63))) => (false, width as usize),
            _ => {
                return Err(Error::message(
                    "Invalid bitfield type. Use something like i16 u8. Note that u64 is not \
                     supported but i64 is.",
                ));
            }
        };
        let offset = match offset.strip_prefix(b"#") {
            Some(index) => parse_offset(index, width, max_len)?,
            None => parse_offset(offset, 1, max_len)?,
        };
        Ok(Self { offset, width, signed })
    }

    fn byte_range(self) -> Range<usize> {
        self.offset / 8..(self.offset + self.width).div_ceil(8)
    }

    /// The bytes that it touches as one number, and how many bits of that follow it.
    fn window(self, bytes: &[u8]) -> (i128, usize) {
        let byte = |index| bytes.get(index).copied().map_or(0, i128::from);
        let window = self.byte_range().fold(0, |window, index| window << 8 | byte(index));
        (window, self.byte_range().end * 8 - self.offset - self.width)
    }

    fn least(self) -> i128 {
        if self.signed { -1 << (self.width - 1) } else { 0 }
    }

    fn mask(self) -> i128 {
        (1 << self.width) - 1
    }

    fn wrap(self, value: i128) -> i64 {
        (((value - self.least()) & self.mask()) + self.least()) as i64
    }

    fn fit(self, value: i128, overflow: Overflow) -> Option<i64> {
        let nearest = value.clamp(self.least(), self.least() + self.mask());
        match overflow {
            Overflow::Wrap => Some(self.wrap(value)),
            Overflow::Saturate => Some(nearest as i64),
            Overflow::Fail => (nearest == value).then_some(nearest as i64),
        }
    }

    fn read(self, bytes: &[u8]) -> i64 {
        let (window, shift) = self.window(bytes);
        self.wrap(window >> shift)
    }

    fn write(self, bytes: &mut [u8], value: i64) {
        let (old, shift) = self.window(bytes);
        let new = old & !(self.mask() << shift) | (i128::from(value) & self.mask()) << shift;
        let (target, new) = (&mut bytes[self.byte_range()], new.to_be_bytes());
        target.copy_from_slice(&new[new.len() - target.len()..]);
    }
}

#[derive(Clone, Copy)]
enum Action {
    Get,
    Set(i64, Overflow),
    Increment(i64, Overflow),
}

struct Steps(SmallVec<[(Field, Action); 8]>);

impl Steps {
    fn parse(args: Args, max_len: usize) -> Result<Self> {
        let (mut options, mut steps, mut overflow) =
            (args.options(2), SmallVec::new(), Overflow::Wrap);
        while let Some(name) = options.keyword() {
            let action: fn(i64, Overflow) -> Action = match (name.bytes(), options.rest().len()) {
                (b"GET", 2..) => {
                    let field = Field::parse(options.value()?, options.value()?, max_len)?;
                    steps.push((field, Action::Get));
                    continue;
                }
                (b"OVERFLOW", 1..) => {
                    overflow = match Keyword::new(options.value()?).bytes() {
                        b"WRAP" => Overflow::Wrap,
                        b"SAT" => Overflow::Saturate,
                        b"FAIL" => Overflow::Fail,
                        _ => return Err(Error::message("Invalid OVERFLOW type specified")),
                    };
                    continue;
                }
                (b"SET", 3..) => Action::Set,
                (b"INCRBY", 3..) => Action::Increment,
                _ => return Err(Error::Syntax),
            };
            let field = Field::parse(options.value()?, options.value()?, max_len)?;
            steps.push((field, action(options.integer()?, overflow)));
        }
        Ok(Self(steps))
    }

    /// How long the string must be for the writes, if there are any.
    fn written_len(&self) -> Option<usize> {
        let writes = self.0.iter().filter(|(_, action)| !matches!(action, Action::Get));
        writes.map(|(field, _)| field.byte_range().end).max()
    }

    fn read(&self, ctx: &mut Context, key: Key) -> Result {
        let mut digits = itoa::Buffer::new();
        let bytes = bytes_of(ctx.step.read_text(key)?, &mut digits);
        ctx.reply.array(self.0.len());
        self.0.iter().for_each(|(field, _)| ctx.reply.integer(field.read(bytes)));
        Ok(())
    }

    fn write(&self, ctx: &mut Context, key: Key, written_len: usize) -> Result {
        let (mut guard, mut digits) = (ctx.step.key_mut(key)?, itoa::Buffer::new());
        let old_len = guard.text()?.map_or(0, Text::len);
        let (len, grows, mut wrote) = (old_len.max(written_len), written_len > old_len, false);
        ctx.reply.array(self.0.len());
        for &(field, action) in &self.0 {
            let old = field.read(bytes_of(guard.text()?, &mut digits));
            let new = match action {
                Action::Get => {
                    ctx.reply.integer(old);
                    continue;
                }
                // To an unsigned field, a negative value is a very large one.
                Action::Set(value, overflow) if !field.signed => {
                    field.fit(value.cast_unsigned().into(), overflow)
                }
                Action::Set(value, overflow) => field.fit(value.into(), overflow),
                Action::Increment(by, overflow) => {
                    field.fit(i128::from(old) + i128::from(by), overflow)
                }
            };
            let Some(new) = new else {
                ctx.reply.null();
                continue;
            };
            ctx.reply.integer(if matches!(action, Action::Set(..)) { old } else { new });
            if grows || new != old {
                field.write(guard.resize_text(len)?, new);
                wrote = true;
            }
        }
        if wrote {
            guard.notify(Event::string("setbit"));
        } else if grows {
            guard.resize_text(len)?;
        }
        Ok(())
    }
}

fn bitfield(ctx: &mut Context, args: Args) -> Result {
    let steps = Steps::parse(args, ctx.max_string_len())?;
    match steps.written_len() {
        Some(len) => steps.write(ctx, args.key(1), len),
        None => steps.read(ctx, args.key(1)),
    }
}

fn bitfield_ro(ctx: &mut Context, args: Args) -> Result {
    let steps = Steps::parse(args, ctx.max_string_len())?;
    match steps.written_len() {
        Some(_) => Err(Error::message("BITFIELD_RO only supports the GET subcommand")),
        None => steps.read(ctx, args.key(1)),
    }
}
