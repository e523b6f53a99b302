//! A string value, and the forms in which an entry stores it.
#![allow(unsafe_code)]

use super::blob::Blob;
use super::layout::{MAX_INLINE, OBJECT_SIZE, Raw};
use super::object::Stored;
use crate::integer::parse_integer;

pub(super) const INTEGER: u8 = 0;
pub(super) const TEXT: u8 = 1;
/// Inline text that was changed in place, which Redis calls `raw` at any length.
pub(super) const EDITED: u8 = 2;

/// A string value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Text<'a> {
    Integer(i64),
    Bytes(&'a [u8]),
}

impl<'a> Text<'a> {
    /// The form in which `bytes` take the least room.
    #[inline]
    pub fn compact(bytes: &'a [u8]) -> Self {
        parse_integer(bytes).map_or(Self::Bytes(bytes), Self::Integer)
    }

    #[inline]
    pub fn bytes(self, digits: &'a mut itoa::Buffer) -> &'a [u8] {
        match self {
            Self::Integer(value) => digits.format(value).as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }

    #[inline]
    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Bytes(bytes) => parse_integer(bytes),
        }
    }

    pub fn len(self) -> usize {
        self.bytes(&mut itoa::Buffer::new()).len()
    }

    pub fn is_empty(self) -> bool {
        matches!(self, Self::Bytes([]))
    }

    /// The kind and the inline length with which it is stored.
    #[inline(always)]
    pub(super) fn storage(self) -> (u8, usize) {
        match self {
            Self::Integer(value) if i32::try_from(value).is_ok() => (INTEGER, size_of::<i32>()),
            Self::Integer(_) => (INTEGER, size_of::<i64>()),
            Self::Bytes(bytes) if bytes.len() <= MAX_INLINE => (TEXT, bytes.len()),
            Self::Bytes(_) => (Blob::KIND, OBJECT_SIZE),
        }
    }

    /// # Safety
    /// `raw` has the shape that [`Self::storage`] gives, and no value yet.
    #[inline(always)]
    pub(super) unsafe fn write(self, raw: Raw) {
        // SAFETY: the shape has room for each form, aligned in the case of a blob.
        unsafe {
            match self {
                Self::Integer(value) => match i32::try_from(value) {
                    Ok(short) => raw.value().cast::<i32>().write_unaligned(short),
                    Err(_) => raw.value().cast::<i64>().write_unaligned(value),
                },
                Self::Bytes(bytes) if bytes.len() <= MAX_INLINE => {
                    raw.value().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                }
                Self::Bytes(bytes) => raw.value().cast::<Blob>().write(Blob::new(bytes)),
            }
        }
    }
}
