//! Setting, counting and finding bits.

use std::ops::Range;

use engine::prelude::*;

use super::kernels::{count_ones, find_other};
use super::{bytes_of, family, parse_offset};
use crate::common::work::expect_work_on_bytes;

pub(crate) static FAMILY: Family = family(&[
    Command::new("getbit", 3, READONLY | FAST, getbit).key(RO | ACCESS).doc(
        "2.2.0",
        "key offset:integer",
        "Gives one bit of a string.",
    ),
    Command::new("setbit", 4, WRITE | DENY_OOM, setbit).key(RW | ACCESS | UPDATE).doc(
        "2.2.0",
        "key offset:integer value:integer",
        "Sets or clears one bit of a string, and gives the old bit.",
    ),
    Command::new("bitcount", -2, READONLY, bitcount).key(RO | ACCESS).doc(
        "2.6.0",
        "key [start:integer end:integer [BYTE|BIT]]",
        "Counts the bits that are set in a string, or in a part of it.",
    ),
    Command::new("bitpos", -3, READONLY, bitpos).key(RO | ACCESS).doc(
        "2.8.7",
        "key bit:integer [start:integer [end:integer [BYTE|BIT]]]",
        "Finds the first bit that is set, or clear.",
    ),
]);

#[inline(always)]
fn mask(offset: usize) -> u8 {
    0x80 >> (offset % 8)
}

#[inline(always)]
fn is_set(bytes: &[u8], offset: usize) -> bool {
    bytes.get(offset / 8).is_some_and(|byte| byte & mask(offset) != 0)
}

fn getbit(ctx: &mut Context, args: Args) -> Result {
    let (offset, mut digits) =
        (parse_offset(args[2], 1, ctx.max_string_len())?, itoa::Buffer::new());
    ctx.reply.flag(is_set(bytes_of(ctx.step.read_text(args.key(1))?, &mut digits), offset));
    Ok(())
}

fn setbit(ctx: &mut Context, args: Args) -> Result {
    let (offset, mut digits) =
        (parse_offset(args[2], 1, ctx.max_string_len())?, itoa::Buffer::new());
    let new = match args[3] {
        b"0" => false,
        b"1" => true,
        _ => return Err(Error::message("bit is not an integer or out of range")),
    };
    let mut guard = ctx.step.key_mut(args.key(1))?;
    let bytes = bytes_of(guard.text()?, &mut digits);
    let (old, len, index) = (is_set(bytes, offset), bytes.len(), offset / 8);
    if old != new || index >= len {
        expect_work_on_bytes(index.saturating_sub(len));
        guard.resize_text(len.max(index + 1))?[index] ^= if old == new { 0 } else { mask(offset) };
        guard.notify(Event::string("setbit"));
    }
    ctx.reply.flag(old);
    Ok(())
}

/// A part of a string. Both ends belong to it, and count from the back if they are negative.
struct Part {
    start: i64,
    end: i64,
    unit_bits: usize,
}

impl Part {
    const WHOLE: Self = Self { start: 0, end: -1, unit_bits: 8 };

    fn parse_unit(word: Option<&&[u8]>) -> Result<usize> {
        match word.map(|word| Keyword::new(word)).as_ref().map(Keyword::bytes) {
            None | Some(b"BYTE") => Ok(8),
            Some(b"BIT") => Ok(1),
            Some(_) => Err(Error::Syntax),
        }
    }

    /// Its offsets in a string of `len` bytes.
    fn bits(&self, len: usize) -> Range<usize> {
        let units = len * 8 / self.unit_bits;
        let index = |at: i64| if at < 0 { (at + units as i64).max(0) } else { at } as usize;
        let end = units.min(index(self.end) + 1);
        index(self.start).min(end) * self.unit_bits..end * self.unit_bits
    }
}

/// The offsets before a range's whole bytes, those bytes' indexes, and the offsets after them.
fn split_at_bytes(bits: Range<usize>) -> (Range<usize>, Range<usize>, Range<usize>) {
    let first = bits.start.next_multiple_of(8).min(bits.end);
    let last = (bits.end / 8 * 8).max(first);
    (bits.start..first, first / 8..last / 8, last..bits.end)
}

fn bitcount(ctx: &mut Context, args: Args) -> Result {
    let part = match args.len() {
        2 => Part::WHOLE,
        4 | 5 => Part {
            start: args.integer(2)?,
            end: args.integer(3)?,
            unit_bits: Part::parse_unit(args.get(4))?,
        },
        _ => return Err(Error::Syntax),
    };
    let mut digits = itoa::Buffer::new();
    let bytes = bytes_of(ctx.step.read_text(args.key(1))?, &mut digits);
    let backwards = part.start < 0 && part.start > part.end;
    let (head, whole, tail) = split_at_bytes(if backwards { 0..0 } else { part.bits(bytes.len()) });
    expect_work_on_bytes(whole.len());
    let at_edges = head.chain(tail).filter(|&offset| is_set(bytes, offset)).count();
    ctx.reply.count(at_edges + count_ones(&bytes[whole]));
    Ok(())
}

/// A search that ends near its start is no long work, however long the string is.
fn find_other_byte(bytes: &[u8], skipped: u8) -> Option<usize> {
    let (near, far) = bytes.split_at(bytes.len().min(64 << 10));
    find_other(near, skipped).or_else(|| {
        expect_work_on_bytes(far.len());
        find_other(far, skipped).map(|index| near.len() + index)
    })
}

fn find_bit(bytes: &[u8], bits: Range<usize>, wanted: bool) -> Option<usize> {
    let (head, whole, tail) = split_at_bytes(bits);
    let search = |mut bits: Range<usize>| bits.find(|&offset| is_set(bytes, offset) == wanted);
    search(head).or_else(|| {
        let found = find_other_byte(&bytes[whole.clone()], if wanted { 0 } else { u8::MAX });
        search(found.map_or(tail, |index| (whole.start + index) * 8..whole.end * 8))
    })
}

fn bitpos(ctx: &mut Context, args: Args) -> Result {
    let wanted = match args.integer(2)? {
        bit @ (0 | 1) => bit == 1,
        _ => return Err(Error::message("The bit argument must be 1 or 0.")),
    };
    if args.len() > 6 {
        return Err(Error::Syntax);
    }
    let optional = |index: usize| args.get(index).map(|word| integer(word)).transpose();
    let (start, unit_bits, end) = (optional(3)?, Part::parse_unit(args.get(5))?, optional(4)?);
    let part = Part { start: start.unwrap_or(0), end: end.unwrap_or(-1), unit_bits };
    let mut digits = itoa::Buffer::new();
    let found = match ctx.step.read_text(args.key(1))?.map(|text| text.bytes(&mut digits)) {
        None => (!wanted).then_some(0),
        Some(bytes) => {
            let bits = part.bits(bytes.len());
            // Unless the search has an end, the string counts as followed by clear bits.
            let beyond = (!wanted && end.is_none() && !bits.is_empty()).then_some(bits.end);
            find_bit(bytes, bits, wanted).or(beyond)
        }
    };
    ctx.reply.integer(found.map_or(-1, |offset| offset as i64));
    Ok(())
}
