//! Lengths, strings and numbers.

use std::borrow::Cow;

use super::{Fault, Result};
use crate::lzf;

#[derive(Clone)]
pub(super) struct Input<'a> {
    bytes: &'a [u8],
    pub(super) at: usize,
    /// The data of unknown modules is passed over instead of refused.
    pub(super) passes_modules: bool,
}

/// A string as it is in the file.
#[derive(Clone, Copy)]
pub(super) enum Encoded<'a> {
    Plain(&'a [u8]),
    Integer(i64),
    Compressed { bytes: &'a [u8], len: usize },
}

impl<'a> Encoded<'a> {
    #[inline(always)]
    pub(super) fn decode(self) -> Result<Cow<'a, [u8]>> {
        Ok(match self {
            Self::Plain(bytes) => bytes.into(),
            Self::Integer(value) => itoa::Buffer::new().format(value).as_bytes().to_vec().into(),
            Self::Compressed { bytes, len } => lzf::decompress(bytes, len)
                .ok_or(Fault::Invalid("a compressed string is damaged"))?
                .into(),
        })
    }
}

impl<'a> Input<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0, passes_modules: false }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.at == self.bytes.len()
    }

    #[inline(always)]
    pub(super) fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        let end = self.at.saturating_add(len);
        let Some(taken) = self.bytes.get(self.at..end) else { return Err(Fault::Truncated(end)) };
        self.at = end;
        Ok(taken)
    }

    #[inline]
    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.take(N)?);
        Ok(array)
    }

    #[inline(always)]
    pub(super) fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    /// A little-endian signed integer of up to eight bytes.
    #[inline]
    pub(super) fn signed(&mut self, len: usize) -> Result<i64> {
        let mut bytes = [0; 8];
        bytes[8 - len..].copy_from_slice(self.take(len)?);
        Ok(i64::from_le_bytes(bytes) >> (64 - 8 * len))
    }

    pub(super) fn unsigned(&mut self, len: usize) -> Result<usize> {
        Ok(self.signed(len)? as usize & usize::MAX >> (64 - 8 * len))
    }

    #[inline(always)]
    pub(super) fn length(&mut self) -> Result<u64> {
        let first = self.byte()?;
        self.length_from(first)
    }

    #[inline(always)]
    fn length_from(&mut self, first: u8) -> Result<u64> {
        match first {
            0..0x40 => Ok(first.into()),
            0x40..0x80 => Ok(u16::from_be_bytes([first & 0x3f, self.byte()?]).into()),
            0x80 => Ok(u32::from_be_bytes(self.array()?).into()),
            0x81 => Ok(u64::from_be_bytes(self.array()?)),
            _ => Err(Fault::Invalid("a length has an unknown encoding")),
        }
    }

    #[inline(always)]
    pub(super) fn encoded(&mut self) -> Result<Encoded<'a>> {
        Ok(match self.byte()? {
            first @ 0xc0..=0xc2 => Encoded::Integer(self.signed(1 << (first & 3))?),
            0xc3 => {
                let (size, len) = (self.length()? as usize, self.length()? as usize);
                Encoded::Compressed { bytes: self.take(size)?, len }
            }
            first => {
                let len = self.length_from(first)? as usize;
                Encoded::Plain(self.take(len)?)
            }
        })
    }

    #[inline]
    pub(super) fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        self.encoded()?.decode()
    }

    /// A score as the oldest sorted sets have it.
    pub(super) fn text_score(&mut self) -> Result<f64> {
        match self.byte()? {
            253 => Ok(f64::NAN),
            254 => Ok(f64::INFINITY),
            255 => Ok(f64::NEG_INFINITY),
            len => score(self.take(len.into())?),
        }
    }

    /// Reads a count, and then calls `read` that often. Each call must take at least a byte,
    /// which is what bounds the work.
    #[inline]
    pub(super) fn repeat(&mut self, mut read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        (0..self.length()?).try_for_each(|_| read(self))
    }

    /// The name in a module's id: nine six-bit letters above ten bits of version.
    pub(super) fn module_name(&mut self) -> Result<String> {
        self.length().map(crate::format::module::name_in)
    }
}

pub(super) fn score(text: &[u8]) -> Result<f64> {
    let score = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    score.ok_or(Fault::Invalid("a score is not a number"))
}
