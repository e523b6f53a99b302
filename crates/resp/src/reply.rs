//! Replies, written once by a command and encoded for RESP2 or RESP3.

use std::mem;

use bytes::Bytes;

use crate::{Double, short_bulk};

/// Room for the length of a bulk string and its two line breaks.
const BULK_FRAMING: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2 = 2,
    Resp3 = 3,
}

/// A point in a [`Reply`], to put a header at or to go back to.
#[derive(Clone, Copy)]
pub struct Mark {
    bytes: usize,
    shared: usize,
}

/// Encoded replies that have not been sent yet.
pub struct Reply {
    bytes: Vec<u8>,
    /// Large values that are not copied, each with its offset in `bytes`.
    shared: Vec<(usize, Bytes)>,
    shared_len: usize,
    limit: usize,
    overflowed: bool,
    pub protocol: Protocol,
}

impl Default for Reply {
    fn default() -> Self {
        Self::new(Protocol::Resp2)
    }
}

impl Reply {
    /// The most bytes that one reply may copy.
    pub const MAX_BYTES: usize = 2 << 30;

    pub fn new(protocol: Protocol) -> Self {
        let (bytes, shared, limit) = (Vec::new(), Vec::new(), Self::MAX_BYTES);
        Self { bytes, shared, shared_len: 0, limit, overflowed: false, protocol }
    }

    /// A buffer for what must be written whole, whatever its size.
    pub fn unlimited() -> Self {
        Self { limit: usize::MAX, ..Self::default() }
    }

    #[inline]
    pub fn is_resp3(&self) -> bool {
        self.protocol == Protocol::Resp3
    }

    #[inline]
    pub fn ok(&mut self) {
        self.raw(b"+OK\r\n");
    }

    /// A simple string. It must not hold a line break.
    pub fn status(&mut self, text: &str) {
        self.line(b'+', text.as_bytes());
    }

    /// An error, starting with its code. Line breaks become spaces, as they would end it.
    pub fn error(&mut self, text: &str) {
        self.line(b'-', text.replace(['\r', '\n'], " ").as_bytes());
    }

    #[inline]
    pub fn integer(&mut self, value: i64) {
        match usize::try_from(value) {
            Ok(value) => self.header(b':', value),
            Err(_) => self.line(b':', itoa::Buffer::new().format(value).as_bytes()),
        }
    }

    /// A length or a number of things, as an integer.
    #[inline]
    pub fn count(&mut self, value: usize) {
        self.header(b':', value);
    }

    /// Yes or no, as the integer 1 or 0 in both protocols.
    #[inline]
    pub fn flag(&mut self, value: bool) {
        self.count(usize::from(value));
    }

    pub fn boolean(&mut self, value: bool) {
        match self.protocol {
            Protocol::Resp2 => self.flag(value),
            Protocol::Resp3 => self.raw(if value { b"#t\r\n" } else { b"#f\r\n" }),
        }
    }

    #[inline]
    pub fn bulk(&mut self, value: impl AsRef<[u8]>) {
        let value = value.as_ref();
        let (room, needed) = (self.bytes.capacity() - self.bytes.len(), value.len() + BULK_FRAMING);
        if value.len() <= short_bulk::LONGEST && room >= short_bulk::ROOM {
            short_bulk::append(&mut self.bytes, value);
        } else if room >= needed || self.grow(needed) {
            self.header(b'$', value.len());
            self.raw(value);
            self.raw(b"\r\n");
        }
    }

    /// A bulk string that is sent from where it is.
    pub fn bulk_shared(&mut self, value: Bytes) {
        self.header(b'$', value.len());
        self.shared_len += value.len();
        self.shared.push((self.bytes.len(), value));
        self.raw(b"\r\n");
    }

    pub fn bulk_integer(&mut self, value: impl itoa::Integer) {
        self.bulk(itoa::Buffer::new().format(value));
    }

    #[inline]
    pub fn bulk_or_null(&mut self, value: Option<impl AsRef<[u8]>>) {
        match value {
            Some(value) => self.bulk(value),
            None => self.null(),
        }
    }

    /// An array of bulk strings.
    pub fn bulks<I>(&mut self, values: I)
    where
        I: IntoIterator<Item: AsRef<[u8]>, IntoIter: ExactSizeIterator>,
    {
        let values = values.into_iter();
        self.array(values.len());
        values.for_each(|value| self.bulk(value));
    }

    pub fn double(&mut self, value: f64) {
        self.decimal(Double::new(value).as_ref());
    }

    /// A number that is already text: a double in RESP3, and a bulk string in RESP2.
    pub fn decimal(&mut self, text: &[u8]) {
        self.line_or_bulk(b',', text);
    }

    pub fn big_number(&mut self, digits: &[u8]) {
        self.line_or_bulk(b'(', digits);
    }

    /// Text that a client shows as it is.
    pub fn verbatim(&mut self, text: impl AsRef<[u8]>) {
        if !self.is_resp3() {
            return self.bulk(text);
        }
        self.header(b'=', text.as_ref().len() + 4);
        self.raw(b"txt:");
        self.raw(text.as_ref());
        self.raw(b"\r\n");
    }

    #[inline]
    pub fn null(&mut self) {
        if self.is_resp3() { self.raw(b"_\r\n") } else { self.raw(b"$-1\r\n") }
    }

    pub fn null_array(&mut self) {
        if self.is_resp3() { self.raw(b"_\r\n") } else { self.raw(b"*-1\r\n") }
    }

    #[inline]
    pub fn array(&mut self, len: usize) {
        self.header(b'*', len);
    }

    #[inline]
    pub fn map(&mut self, pairs: usize) {
        if self.is_resp3() { self.header(b'%', pairs) } else { self.array(pairs * 2) }
    }

    pub fn set(&mut self, len: usize) {
        self.header(if self.is_resp3() { b'~' } else { b'*' }, len);
    }

    pub fn push(&mut self, len: usize) {
        self.header(if self.is_resp3() { b'>' } else { b'*' }, len);
    }

    /// Pairs that describe the next reply. Only RESP3 has them.
    pub fn attributes(&mut self, pairs: usize) {
        self.header(b'|', pairs);
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { bytes: self.bytes.len(), shared: self.shared.len() }
    }

    /// Puts a header before the elements written since `mark`, for when their number is known
    /// only afterwards: `reply.insert(mark, |reply| reply.array(count))`.
    pub fn insert(&mut self, mark: Mark, header: impl FnOnce(&mut Self)) {
        let end = self.bytes.len();
        header(self);
        let size = self.bytes.len() - end;
        self.bytes[mark.bytes..].rotate_right(size);
        for (offset, _) in &mut self.shared[mark.shared..] {
            *offset += size;
        }
    }

    /// Drops what was written since `mark`.
    pub fn truncate(&mut self, mark: Mark) {
        self.bytes.truncate(mark.bytes);
        for (_, value) in self.shared.drain(mark.shared..) {
            self.shared_len -= value.len();
        }
        self.overflowed = false;
    }

    /// Lowers the most bytes that may be copied from [`Self::MAX_BYTES`].
    pub fn set_limit(&mut self, limit: Option<usize>) {
        self.limit = limit.unwrap_or(usize::MAX).min(Self::MAX_BYTES);
    }

    /// Makes room for bulk strings of these lengths, or else overflows and says so by `false`.
    pub fn reserve_bulks(&mut self, lengths: impl Iterator<Item = usize>) -> bool {
        self.grow(lengths.map(|len| len + BULK_FRAMING).sum())
    }

    /// Whether a bulk string was left out for passing the limit, which makes the reply unusable.
    /// A loop whose length the client chose should stop when it sees this, and a command that takes
    /// elements out must then leave them where they are.
    #[inline]
    pub fn overflowed(&self) -> bool {
        self.overflowed
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len() + self.shared_len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Moves all of `other` to the end.
    pub fn append(&mut self, other: &mut Self) {
        let base = self.bytes.len();
        self.shared.extend(other.shared.drain(..).map(|(offset, value)| (base + offset, value)));
        self.shared_len += mem::take(&mut other.shared_len);
        self.bytes.extend_from_slice(&mem::take(&mut other.bytes));
    }

    /// All the bytes, unless some are shared.
    #[inline]
    pub fn contiguous(&self) -> Option<&[u8]> {
        self.shared.is_empty().then_some(&self.bytes)
    }

    /// Empties the reply, handing out its pieces in order.
    pub fn drain(&mut self, mut take: impl FnMut(Bytes)) {
        let (bytes, mut start) = (Bytes::from(mem::take(&mut self.bytes)), 0);
        for (offset, value) in self.shared.drain(..) {
            take(bytes.slice(start..offset));
            take(value);
            start = offset;
        }
        take(bytes.slice(start..));
        self.shared_len = 0;
    }

    /// Puts an error in the place of each reply, for replies that must not be given after all.
    /// Pushes stay.
    pub fn replace_each_with_error(&mut self, error: &str) {
        let mut bytes = Vec::new();
        self.drain(|piece| bytes.extend_from_slice(&piece));
        let mut rest = &bytes[..];
        while let Some(frame) = frame_len(rest).and_then(|len| rest.split_off(..len)) {
            if frame[0] == b'>' { self.raw(frame) } else { self.error(error) }
        }
    }

    /// Forgets the contents, and keeps the buffer.
    #[inline]
    pub fn clear(&mut self) {
        self.truncate(Mark { bytes: 0, shared: 0 });
    }

    /// The buffer, to be exchanged for another while it is empty.
    #[inline]
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    /// Bytes that are already RESP.
    #[inline(always)]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    #[cold]
    fn grow(&mut self, needed: usize) -> bool {
        self.overflowed |= self.bytes.len() + needed > self.limit;
        if !self.overflowed {
            self.bytes.reserve(needed);
        }
        !self.overflowed
    }

    #[inline(always)]
    fn header(&mut self, kind: u8, number: usize) {
        let digit = |place: usize| b'0' + (number / place % 10) as u8;
        match number {
            0..10 => self.raw(&[kind, digit(1), b'\r', b'\n']),
            10..100 => self.raw(&[kind, digit(10), digit(1), b'\r', b'\n']),
            _ => self.long_header(kind, number),
        }
    }

    fn long_header(&mut self, kind: u8, number: usize) {
        self.line(kind, itoa::Buffer::new().format(number).as_bytes());
    }

    fn line(&mut self, kind: u8, text: &[u8]) {
        self.bytes.push(kind);
        self.raw(text);
        self.raw(b"\r\n");
    }

    fn line_or_bulk(&mut self, kind: u8, text: &[u8]) {
        if self.is_resp3() { self.line(kind, text) } else { self.bulk(text) }
    }
}

/// The size of the whole reply at the start of `bytes`, which we wrote ourselves.
fn frame_len(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut missing) = (0, 1);
    while missing > 0 {
        let line = &bytes[at..][..memchr::memchr(b'\r', bytes.get(at..)?)?];
        let number =
            str::from_utf8(&line[1..]).ok().and_then(|digits| digits.parse::<usize>().ok());
        (at, missing) = (at + line.len() + 2, missing - 1);
        match (line[0], number) {
            (b'$' | b'=', Some(len)) => at += len + 2,
            (b'*' | b'~' | b'>', Some(len)) => missing += len,
            (b'%', Some(pairs)) => missing += 2 * pairs,
            (b'|', Some(pairs)) => missing += 2 * pairs + 1,
            _ => {}
        }
    }
    Some(at)
}
