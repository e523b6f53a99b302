//! What a client has sent and the connection has not run, and how much to read next.

use std::mem::take;
use std::ops::Range;

use bytes::BufMut;
use engine::{Connection, Wait};
use keyspace::unix_time;
use store::{BigArgument, allocated};

use super::ring::CALL_SIZE;

const READ_SIZE: usize = 32 * 1024;
/// Enough of a request to learn the length of its value.
const HEAD_SIZE: usize = 2048;
/// An announced length is believed up to this, or up to four times what the client has ever sent.
const ALWAYS_BELIEVED: usize = 256 * 1024;

#[derive(Default)]
pub struct Input {
    bytes: Vec<u8>,
    /// How much of `bytes` has been run.
    consumed: usize,
    /// The large word that `bytes` was allocated for.
    big_argument: Option<Range<usize>>,
    /// The client stores large strings, so each is read into the buffer that it will stay in.
    reads_heads: bool,
}

impl Input {
    /// The buffer, to be exchanged for another while it is empty.
    #[inline]
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    #[inline]
    pub fn pending(&self) -> &[u8] {
        &self.bytes[self.consumed..]
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.bytes.len() == self.bytes.capacity()
    }

    /// Whether the next [`Self::room`] is sure to hold all that a call of the batch reads.
    #[inline]
    pub fn takes_whole_call(&self) -> bool {
        const { assert!(CALL_SIZE <= READ_SIZE / 2) };
        self.bytes.is_empty() && !self.reads_heads
    }

    /// Where the next read goes.
    #[inline(always)]
    pub fn room(&mut self, connection: &Connection) -> impl BufMut {
        let awaits_word = !self.bytes.is_empty() && self.fit(connection);
        if !awaits_word && self.bytes.capacity() - self.bytes.len() < READ_SIZE / 2 {
            self.bytes.drain(..take(&mut self.consumed));
            self.bytes.reserve(READ_SIZE);
            self.big_argument = None;
        }
        let most = if self.reads_heads && self.bytes.is_empty() { HEAD_SIZE } else { usize::MAX };
        (&mut self.bytes).limit(most)
    }

    /// Makes room for all of a large word that has begun to come, and says whether one has.
    #[inline(never)]
    fn fit(&mut self, connection: &Connection) -> bool {
        if let Some(word) = &self.big_argument {
            return self.bytes.len() < word.end + 2;
        }
        // A request of many large words must grow by doubling, or it would be copied for each.
        let is_most = |word: &Range<usize>| word.len() >= BigArgument::LEAST.max(8 * word.start);
        let Some(word) = connection.awaited_word(self.pending()).filter(is_most) else {
            return false;
        };
        let (needed, sent) = (
            word.end + keyspace::BIG_ARGUMENT_MARGIN,
            connection.handle().activity.bytes_read.get(),
        );
        if self.pending().len() >= word.end || needed > ALWAYS_BELIEVED.max(4 * sent as usize) {
            return false;
        }
        if self.reads_heads || self.bytes.capacity() - self.consumed < needed {
            let mut buffer = Vec::with_capacity(allocated(needed));
            buffer.extend_from_slice(self.pending());
            (self.bytes, self.consumed, self.big_argument) = (buffer, 0, Some(word));
        }
        true
    }

    /// Runs what it can, and returns how many bytes that was.
    #[inline(always)]
    pub fn run(&mut self, connection: &mut Connection) -> (usize, Wait) {
        let (used, wait) = match self.big_argument.clone() {
            Some(word) => self.run_big_argument(connection, word),
            None => self.run_in_place(connection),
        };
        if self.consumed == self.bytes.len() {
            self.bytes.clear();
            self.consumed = 0;
        }
        (used, wait)
    }

    #[inline(always)]
    fn run_in_place(&mut self, connection: &mut Connection) -> (usize, Wait) {
        let (used, wait) = connection.run(self.pending(), unix_time());
        if used >= HEAD_SIZE / 2 {
            self.reads_heads = connection.has_stored_big_argument(&self.bytes);
        }
        self.consumed += used;
        (used, wait)
    }

    #[inline(never)]
    fn run_big_argument(
        &mut self,
        connection: &mut Connection,
        word: Range<usize>,
    ) -> (usize, Wait) {
        let (used, wait) = match BigArgument::new(take(&mut self.bytes), word) {
            Ok(buffer) => {
                let (used, wait) = connection.run_big_argument(&buffer, unix_time());
                if used > 0 {
                    self.reads_heads = connection.has_stored_big_argument(buffer.whole());
                }
                (self.bytes, self.consumed) = match buffer.reclaim() {
                    Ok(whole) => (whole, used),
                    Err(adopted) => (adopted.whole()[used..].to_vec(), 0),
                };
                (used, wait)
            }
            Err(whole) => {
                self.bytes = whole;
                self.run_in_place(connection)
            }
        };
        self.big_argument.take_if(|_| used > 0);
        (used, wait)
    }
}
