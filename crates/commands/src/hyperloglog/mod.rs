//! HyperLogLogs: strings in Redis's formats that estimate how many distinct elements they saw.

pub(super) mod count;
pub(super) mod debug;
mod dense;
mod registers;
mod sketch;
mod sparse;
#[cfg(test)]
mod tests;

use engine::prelude::*;

use self::sketch::{Sketch, Storage};

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "hyperloglog", category: acl::HYPERLOGLOG, commands }
}

/// A string as a HyperLogLog, if there is one. Only its header is checked.
#[inline]
fn sketch_of(text: Option<Text<'_>>) -> Result<Option<Sketch<'_>>> {
    text.map(|text| Sketch::open(stored_bytes(text))).transpose()
}

/// An integer has no header, so its digits do not matter.
#[inline]
fn stored_bytes(text: Text<'_>) -> &[u8] {
    match text {
        Text::Bytes(bytes) => bytes,
        Text::Integer(_) => &[],
    }
}

impl Storage for KeyMut<'_> {
    #[inline]
    fn bytes(&self) -> Result<&[u8]> {
        Ok(self.text()?.map(stored_bytes).unwrap_or_default())
    }

    #[inline]
    fn resized(&mut self, len: usize) -> Result<&mut [u8]> {
        self.resize_text(len)
    }
}
