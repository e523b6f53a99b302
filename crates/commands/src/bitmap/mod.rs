//! Strings as arrays of bits. Bit 0 is the highest of the first byte.

pub(super) mod bits;
pub(super) mod combine;
pub(super) mod field;
mod kernels;

use engine::prelude::*;
use store::parse_integer;

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "bitmap", category: acl::BITMAP, commands }
}

/// An offset in bits, from one in units of `width` bits. It lies within the longest string.
#[inline]
fn parse_offset(word: &[u8], width: usize, max_len: usize) -> Result<usize> {
    parse_integer(word)
        .and_then(|units| usize::try_from(units.checked_mul(width as i64)?).ok())
        .filter(|offset| offset / 8 < max_len)
        .ok_or(Error::message("bit offset is not an integer or out of range"))
}

/// A string's bytes. A missing key has none.
#[inline(always)]
fn bytes_of<'a>(text: Option<Text<'a>>, digits: &'a mut itoa::Buffer) -> &'a [u8] {
    text.map(|text| text.bytes(digits)).unwrap_or_default()
}
