//! How one entry is written in a block.
//!
//! An entry is three numbers and some strings: its id's distance from the block's base id in
//! milliseconds, its sequence number (less the base's within the same millisecond), and its number
//! of fields, followed by names and values in turn. A count of 0 says that the names are the
//! block's, and only values follow. Numbers, and the lengths before strings, take seven bits to a
//! byte.

use super::StreamId;

/// One entry of a stream.
#[derive(Clone)]
pub struct StreamEntry<'a> {
    pub id: StreamId,
    pub fields: StreamFields<'a>,
}

/// The names and values of an entry, in the order in which they were added.
#[derive(Clone)]
pub struct StreamFields<'a> {
    remaining: usize,
    /// The block's names, unless the entry has its own.
    names: Option<&'a [u8]>,
    strings: &'a [u8],
}

impl<'a> Iterator for StreamFields<'a> {
    type Item = (&'a [u8], &'a [u8]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.remaining = self.remaining.checked_sub(1)?;
        let name = read_string(self.names.as_mut().unwrap_or(&mut self.strings));
        Some((name, read_string(&mut self.strings)))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for StreamFields<'_> {}

#[inline]
pub(super) fn decode<'a>(
    mut bytes: &'a [u8],
    base: StreamId,
    mut names: &'a [u8],
) -> StreamEntry<'a> {
    let id = read_id(&mut bytes, base);
    let (count, names) = match read_number(&mut bytes) {
        0 => (read_number(&mut names), Some(names)),
        count => (count, None),
    };
    StreamEntry { id, fields: StreamFields { remaining: count as usize, names, strings: bytes } }
}

#[inline]
pub(super) fn read_id(bytes: &mut &[u8], base: StreamId) -> StreamId {
    match (read_number(bytes), read_number(bytes)) {
        (0, seq) => StreamId::new(base.ms, base.seq + seq),
        (ms, seq) => StreamId::new(base.ms + ms, seq),
    }
}

/// Numbers and then strings, which can be measured before they are written.
pub(super) struct Record<const NUMBERS: usize, Strings> {
    numbers: [u64; NUMBERS],
    strings: Strings,
}

/// The names in `fields`, which holds names and values in turn, as a block keeps them.
pub(super) fn names_record(
    fields: &[impl AsRef<[u8]>],
) -> Record<1, impl Iterator<Item = &[u8]> + Clone> {
    let strings = fields.iter().step_by(2).map(AsRef::as_ref);
    Record { numbers: [fields.len() as u64 / 2], strings }
}

#[inline]
pub(super) fn entry_record(
    id: StreamId,
    base: StreamId,
    fields: &[impl AsRef<[u8]>],
    shares_names: bool,
) -> Record<3, impl Iterator<Item = &[u8]> + Clone> {
    let seq = if id.ms == base.ms { id.seq - base.seq } else { id.seq };
    let (count, first, step) = if shares_names { (0, 1, 2) } else { (fields.len() / 2, 0, 1) };
    let strings = fields[first..].iter().step_by(step).map(AsRef::as_ref);
    Record { numbers: [id.ms - base.ms, seq, count as u64], strings }
}

#[inline]
pub(super) fn has_names(fields: &[impl AsRef<[u8]>], mut names: &[u8]) -> bool {
    read_number(&mut names) == fields.len() as u64 / 2
        && fields.iter().step_by(2).all(|name| name.as_ref() == read_string(&mut names))
}

impl<'a, const NUMBERS: usize, Strings: Iterator<Item = &'a [u8]> + Clone>
    Record<NUMBERS, Strings>
{
    #[inline]
    pub(super) fn size(&self) -> usize {
        let strings = self.strings.clone().map(|s| number_size(s.len() as u64) + s.len());
        self.numbers.into_iter().map(number_size).chain(strings).sum()
    }

    #[inline]
    pub(super) fn write(self, target: &mut [u8]) {
        let mut at = self.numbers.into_iter().fold(0, |at, n| write_number(target, at, n));
        for string in self.strings {
            at = write_number(target, at, string.len() as u64);
            target[at..][..string.len()].copy_from_slice(string);
            at += string.len();
        }
    }
}

#[inline(always)]
fn number_size(number: u64) -> usize {
    (number | 1).ilog2() as usize / 7 + 1
}

/// Returns the offset after the number.
#[inline(always)]
fn write_number(target: &mut [u8], mut at: usize, mut number: u64) -> usize {
    while number >= 0x80 {
        target[at] = number as u8 | 0x80;
        (at, number) = (at + 1, number >> 7);
    }
    target[at] = number as u8;
    at + 1
}

#[inline(always)]
fn read_number(bytes: &mut &[u8]) -> u64 {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = bytes[0];
        *bytes = &bytes[1..];
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return number;
        }
        shift += 7;
    }
}

#[inline(always)]
fn read_string<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let len = read_number(bytes) as usize;
    let string;
    (string, *bytes) = bytes.split_at(len);
    string
}
