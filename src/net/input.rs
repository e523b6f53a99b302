//! What a client has sent and the session has not run, and how much to read next.

use std::mem::take;
use std::ops::Range;

use bytes::BufMut;
use engine::{Session, Step};
use store::{Fitted, allocated};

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
    fitted_to: Option<Range<usize>>,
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

    /// Where the next read goes.
    #[inline(always)]
    pub fn room(&mut self, session: &Session) -> impl BufMut {
        let awaits_word = !self.bytes.is_empty() && self.fit(session);
        if !awaits_word && self.bytes.capacity() - self.bytes.len() < READ_SIZE / 2 {
            self.bytes.drain(..take(&mut self.consumed));
            self.bytes.reserve(READ_SIZE);
            self.fitted_to = None;
        }
        let most = if self.reads_heads && self.bytes.is_empty() { HEAD_SIZE } else { usize::MAX };
        (&mut self.bytes).limit(most)
    }

    /// Makes room for all of a large word that has begun to come, and says whether one has.
    #[inline(never)]
    fn fit(&mut self, session: &Session) -> bool {
        if let Some(word) = &self.fitted_to {
            return self.bytes.len() < word.end + 2;
        }
        // A request of many large words must grow by doubling, or it would be copied for each.
        let is_most = |word: &Range<usize>| word.len() >= Fitted::LEAST.max(8 * word.start);
        let Some(word) = session.awaited_word(self.pending()).filter(is_most) else { return false };
        let (needed, sent) = (word.end + Session::MARGIN, session.peer().activity.bytes_read.get());
        if self.pending().len() >= word.end || needed > ALWAYS_BELIEVED.max(4 * sent as usize) {
            return false;
        }
        if self.reads_heads || self.bytes.capacity() - self.consumed < needed {
            let mut fitted = Vec::with_capacity(allocated(needed));
            fitted.extend_from_slice(self.pending());
            (self.bytes, self.consumed, self.fitted_to) = (fitted, 0, Some(word));
        }
        true
    }

    /// Runs what it can, and returns how many bytes that was.
    #[inline(always)]
    pub fn run(&mut self, session: &mut Session) -> (usize, Step) {
        let (used, step) = match self.fitted_to.clone() {
            Some(word) => self.run_fitted(session, word),
            None => self.run_in_place(session),
        };
        if self.consumed == self.bytes.len() {
            self.bytes.clear();
            self.consumed = 0;
        }
        (used, step)
    }

    #[inline(always)]
    fn run_in_place(&mut self, session: &mut Session) -> (usize, Step) {
        let (used, step) = session.run(self.pending());
        if used >= HEAD_SIZE / 2 {
            self.reads_heads = session.has_stored_large(&self.bytes);
        }
        self.consumed += used;
        (used, step)
    }

    #[inline(never)]
    fn run_fitted(&mut self, session: &mut Session, word: Range<usize>) -> (usize, Step) {
        let (used, step) = match Fitted::new(take(&mut self.bytes), word) {
            Ok(fitted) => {
                let (used, step) = session.run_fitted(&fitted);
                if used > 0 {
                    self.reads_heads = session.has_stored_large(fitted.whole());
                }
                (self.bytes, self.consumed) = match fitted.reclaim() {
                    Ok(whole) => (whole, used),
                    Err(adopted) => (adopted.whole()[used..].to_vec(), 0),
                };
                (used, step)
            }
            Err(whole) => {
                self.bytes = whole;
                self.run_in_place(session)
            }
        };
        self.fitted_to.take_if(|_| used > 0);
        (used, step)
    }
}
