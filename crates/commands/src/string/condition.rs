//! The conditions of SET, MSETEX and DELEX.

use std::mem::discriminant;

use engine::prelude::*;

/// What must hold of a key for a command to go ahead.
#[derive(Clone, Copy, Default)]
pub(super) enum Condition<'a> {
    #[default]
    Always,
    Absent,
    Present,
    Equal(&'a [u8]),
    Unequal(&'a [u8]),
    DigestEqual(&'a [u8]),
    DigestUnequal(&'a [u8]),
}

impl<'a> Condition<'a> {
    /// Reads the condition if `keyword` is one, and says whether it was.
    #[inline]
    pub(super) fn read(&mut self, keyword: &Keyword, options: &mut Options<'a>) -> Result<bool> {
        let new = match keyword.bytes() {
            b"NX" => Self::Absent,
            b"XX" => Self::Present,
            b"IFEQ" => Self::Equal(options.value()?),
            b"IFNE" => Self::Unequal(options.value()?),
            b"IFDEQ" => Self::DigestEqual(options.value()?),
            b"IFDNE" => Self::DigestUnequal(options.value()?),
            _ => return Ok(false),
        };
        if !matches!(self, Self::Always) && discriminant(self) != discriminant(&new) {
            return Err(Error::Syntax);
        }
        *self = new;
        Ok(true)
    }

    pub(super) fn compares(self) -> bool {
        !matches!(self, Self::Always | Self::Absent | Self::Present)
    }

    #[inline]
    pub(super) fn holds(self, guard: &KeyMut) -> Result<bool> {
        match self {
            Self::Always => Ok(true),
            Self::Absent => Ok(!guard.exists()),
            Self::Present => Ok(guard.exists()),
            Self::Equal(value) => Ok(equals(guard.text()?, value)),
            Self::Unequal(value) => Ok(!equals(guard.text()?, value)),
            Self::DigestEqual(digest) => has_digest(guard.text()?, digest),
            Self::DigestUnequal(digest) => Ok(!has_digest(guard.text()?, digest)?),
        }
    }
}

fn equals(text: Option<Text>, value: &[u8]) -> bool {
    text.is_some_and(|text| text.bytes(&mut itoa::Buffer::new()) == value)
}

pub(super) fn digest_of(text: Text) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(text.bytes(&mut itoa::Buffer::new())))
}

fn has_digest(text: Option<Text>, digest: &[u8]) -> Result<bool> {
    match text {
        Some(_) if digest.len() != 16 => {
            Err(Error::message("must be exactly 16 hexadecimal characters"))
        }
        text => {
            Ok(text.is_some_and(|text| digest.eq_ignore_ascii_case(digest_of(text).as_bytes())))
        }
    }
}
