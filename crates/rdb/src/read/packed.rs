//! The packed forms that a file holds as one string: listpack, ziplist, zipmap and intset.

use super::input::Input;
use super::{Fault, Result, ensure};
use crate::format::back_length_size;

const END: u8 = 0xff;
/// A count field that is too small for the count.
const UNCOUNTED: usize = 0xffff;

#[derive(Clone, Copy)]
pub(super) enum Element<'a> {
    Bytes(&'a [u8]),
    Integer(i64),
}

impl<'a> Element<'a> {
    #[inline]
    pub(super) fn bytes(self, digits: &'a mut itoa::Buffer) -> &'a [u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Integer(value) => digits.format(value).as_bytes(),
        }
    }

    pub(super) fn integer(self) -> Result<i64> {
        match self {
            Self::Bytes(bytes) => {
                store::parse_integer(bytes).ok_or(Fault::Invalid("a number is text"))
            }
            Self::Integer(value) => Ok(value),
        }
    }
}

/// One of the functions below.
pub(super) type Unpack = for<'a> fn(&'a [u8]) -> Result<Vec<Element<'a>>>;

/// Reads all of `bytes`. Running out is damage here, and no reason to wait for more of the file.
fn whole<'a>(
    bytes: &'a [u8],
    read: impl FnOnce(&mut Input<'a>, &mut Vec<Element<'a>>) -> Result<bool>,
    damaged: &'static str,
) -> Result<Vec<Element<'a>>> {
    let (mut input, mut elements) = (Input::new(bytes), Vec::new());
    ensure(read(&mut input, &mut elements).unwrap_or(false) && input.is_empty(), damaged)?;
    Ok(elements)
}

pub(super) fn listpack<'a>(bytes: &'a [u8]) -> Result<Vec<Element<'a>>> {
    let read = |input: &mut Input<'a>, elements: &mut Vec<_>| {
        let (size, count) = (input.unsigned(4)?, input.unsigned(2)?);
        loop {
            let start = input.at;
            let Some(element) = listpack_element(input)? else { break };
            elements.push(element);
            let len = input.at - start;
            let back = input.take(back_length_size(len))?;
            if back.iter().fold(0, |len, byte| len << 7 | usize::from(byte & 127)) != len {
                return Ok(false);
            }
        }
        Ok(size == bytes.len() && (count == UNCOUNTED || count == elements.len()))
    };
    whole(bytes, read, "a listpack is damaged")
}

fn listpack_element<'a>(input: &mut Input<'a>) -> Result<Option<Element<'a>>> {
    let first = input.byte()?;
    let integer = |value| Ok(Some(Element::Integer(value)));
    let len = match first {
        0..0x80 => return integer(first.into()),
        0x80..0xc0 => usize::from(first & 0x3f),
        0xc0..0xe0 => {
            return integer((i16::from_be_bytes([first, input.byte()?]) << 3 >> 3).into());
        }
        0xe0..0xf0 => u16::from_be_bytes([first & 15, input.byte()?]).into(),
        0xf0 => input.unsigned(4)?,
        0xf1..=0xf4 => return integer(input.signed([2, 3, 4, 8][usize::from(first - 0xf1)])?),
        END => return Ok(None),
        _ => return Err(Fault::Invalid("an element has an unknown encoding")),
    };
    Ok(Some(Element::Bytes(input.take(len)?)))
}

pub(super) fn ziplist<'a>(bytes: &'a [u8]) -> Result<Vec<Element<'a>>> {
    let read = |input: &mut Input<'a>, elements: &mut Vec<_>| {
        let (size, tail, count) = (input.unsigned(4)?, input.unsigned(4)?, input.unsigned(2)?);
        let mut previous = input.at;
        loop {
            let start = input.at;
            let previous_len = match input.byte()? {
                END => break,
                254 => input.unsigned(4)?,
                len => len.into(),
            };
            if previous_len != start - previous {
                return Ok(false);
            }
            elements.push(ziplist_element(input)?);
            previous = start;
        }
        Ok(size == bytes.len()
            && tail == previous
            && (count == UNCOUNTED || count == elements.len()))
    };
    whole(bytes, read, "a ziplist is damaged")
}

fn ziplist_element<'a>(input: &mut Input<'a>) -> Result<Element<'a>> {
    let first = input.byte()?;
    let mut integer = |len| input.signed(len).map(Element::Integer);
    let len = match first {
        0xfe => return integer(1),
        0xc0 => return integer(2),
        0xf0 => return integer(3),
        0xd0 => return integer(4),
        0xe0 => return integer(8),
        0xf1..=0xfd => return Ok(Element::Integer((first - 0xf1).into())),
        0..0x40 => first.into(),
        0x40..0x80 => u16::from_be_bytes([first & 0x3f, input.byte()?]).into(),
        0x80 => u32::from_be_bytes(input.array()?) as usize,
        _ => return Err(Fault::Invalid("an element has an unknown encoding")),
    };
    input.take(len).map(Element::Bytes)
}

pub(super) fn zipmap<'a>(bytes: &'a [u8]) -> Result<Vec<Element<'a>>> {
    let read = |input: &mut Input<'a>, elements: &mut Vec<_>| {
        let pairs = usize::from(input.byte()?);
        loop {
            let len = match input.byte()? {
                END => return Ok(pairs >= 254 || pairs * 2 == elements.len()),
                254 => input.unsigned(4)?,
                len => len.into(),
            };
            let unused = if elements.len() % 2 == 1 { input.byte()? } else { 0 };
            elements.push(Element::Bytes(input.take(len)?));
            input.take(unused.into())?;
        }
    };
    whole(bytes, read, "a zipmap is damaged")
}

pub(super) fn intset<'a>(bytes: &'a [u8]) -> Result<Vec<Element<'a>>> {
    let read = |input: &mut Input<'a>, elements: &mut Vec<_>| {
        let (width @ (2 | 4 | 8), count) = (input.unsigned(4)?, input.unsigned(4)?) else {
            return Ok(false);
        };
        let integers = (0..count).map(|_| input.signed(width)).collect::<Result<Vec<_>>>()?;
        elements.extend(integers.iter().copied().map(Element::Integer));
        Ok(integers.is_sorted())
    };
    whole(bytes, read, "an intset is damaged or out of order")
}
