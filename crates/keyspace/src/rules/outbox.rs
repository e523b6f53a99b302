//! In a cluster: the entries that wait for streams on other shards, and the receipts for those that
//! this shard's streams have had.
//!
//! Both are data. They are logged, replicated and saved, but they are no keys. What concerns a stream
//! changes only under that stream's stripe, so its entries are numbered in the order of the logs.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use parking_lot::Mutex;
use rdb::{Decoder, Encoder};
use resp::Reply;
use store::{Entry, Key, References, SLOTS, Stream, StreamId, StreamLimits, Trim, TrimTo};

use super::first_record;
use crate::error::{Error, Result};

/// A snapshot has one of these aux fields for each stream that entries wait for.
pub(crate) const OUTBOX_FIELD: &str = "russet-xnotify-outbox";
/// And one of these for each stream that has receipts.
pub(crate) const RECEIPTS_FIELD: &str = "russet-xnotify-receipts";

/// How many streams have their receipts kept, and of how many histories each.
const MAX_RECEIPTS: usize = 4096;
const BATCH_ENTRIES: usize = 1024;
/// A batch ends with the entry that brings it to this size.
const BATCH_BYTES: usize = 1 << 20;
const BLOCKS: StreamLimits = StreamLimits { entries: 100, bytes: 4096 };

/// For each history, the highest number that a stream has had.
pub type Receipts = BTreeMap<u64, u64>;

/// An entry that waits. Its history and number name it for good.
pub struct Waiting {
    pub history: u64,
    pub number: u64,
    pub words: Vec<Vec<u8>>,
}

/// What a snapshot holds of an outbox.
#[derive(Default)]
pub(crate) struct Contents {
    /// By stream. An id is 0 and the entry's number, and the first field holds its history.
    queues: BTreeMap<Box<[u8]>, Stream>,
    receipts: BTreeMap<Box<[u8]>, Receipts>,
    entries: usize,
    bytes: usize,
    last_number: u64,
}

struct State {
    contents: Contents,
    /// Names this server's entries. It is drawn anew whenever the server may have lost some.
    history: u64,
    /// The slots whose streams take entries at once.
    local_slots: Vec<bool>,
}

pub struct Outbox {
    state: Mutex<State>,
    listener: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

fn new_history() -> u64 {
    getrandom::u64().expect("the system has randomness")
}

fn id_of(number: u64) -> StreamId {
    StreamId { ms: 0, seq: number }
}

impl Default for Outbox {
    fn default() -> Self {
        let (contents, local_slots) = Default::default();
        let state = State { contents, history: new_history(), local_slots };
        Self { state: Mutex::new(state), listener: OnceLock::new() }
    }
}

impl State {
    /// Whether a stream takes entries at once: it is here, and no earlier entry waits for it.
    fn is_bypassed(&self, stream: Key) -> bool {
        self.local_slots.get(usize::from(stream.hash.slot())) == Some(&true)
            && !self.contents.queues.contains_key(stream.name)
    }
}

impl Contents {
    /// Changes a stream's queue, which is dropped if it is left empty.
    fn change<T>(&mut self, stream: &[u8], change: impl FnOnce(&mut Stream) -> T) -> T {
        if !self.queues.contains_key(stream) {
            let queue = self.queues.entry(stream.into()).or_default();
            self.bytes += queue.heap_bytes();
        }
        let queue = self.queues.get_mut(stream).expect("it was just made");
        self.entries -= queue.len();
        self.bytes -= queue.heap_bytes();
        let result = change(queue);
        self.last_number = self.last_number.max(queue.entries().history().last_id.seq);
        if queue.is_empty() {
            self.queues.remove(stream);
        } else {
            self.entries += queue.len();
            self.bytes += queue.heap_bytes();
        }
        result
    }

    fn push(&mut self, stream: &[u8], history: u64, number: u64, words: &[&[u8]]) -> Result {
        let history = history.to_be_bytes();
        let fields = [&[b"history", &history[..]], words].concat();
        Ok(self.change(stream, |queue| queue.append(id_of(number), &fields, BLOCKS))?)
    }

    fn note_receipt(&mut self, stream: &[u8], history: u64, number: u64) {
        if self.receipts.len() == MAX_RECEIPTS && !self.receipts.contains_key(stream) {
            self.receipts.pop_first();
        }
        let receipts = self.receipts.entry(stream.into()).or_default();
        if receipts.len() == MAX_RECEIPTS && !receipts.contains_key(&history) {
            receipts.pop_first();
        }
        let highest = receipts.entry(history).or_default();
        *highest = number.max(*highest);
    }

    /// Each field is an array in RESP that starts with the stream's name. A queue follows as DUMP's
    /// payload, and receipts as the 16 big-endian bytes of each history and its number.
    pub(crate) fn write(self, encoder: &mut Encoder) {
        let mut write = |field, stream: &[u8], body: &[u8]| {
            let mut value = Reply::unlimited();
            value.bulks([stream, body]);
            encoder.aux(field, value.buffer());
        };
        for (stream, queue) in self.queues {
            let payload = Encoder::new(false).dump(&Entry::with_object(Key::new(&stream), queue));
            write(OUTBOX_FIELD, &stream, &payload);
        }
        for (stream, receipts) in self.receipts {
            let numbers = receipts.into_iter().flat_map(|(history, number)| [history, number]);
            write(RECEIPTS_FIELD, &stream, &numbers.flat_map(u64::to_be_bytes).collect::<Vec<_>>());
        }
    }

    /// Takes in one aux field of those that [`Self::write`] writes.
    pub(crate) fn load(&mut self, field: &[u8], value: &[u8], decoder: &mut Decoder) -> Result {
        let (words, _) = first_record(value, value.len())?;
        let [stream, body] = words[..] else { return Err(Error::Syntax) };
        if field == RECEIPTS_FIELD.as_bytes() {
            let (numbers, []) = body.as_chunks() else { return Err(Error::Syntax) };
            let (pairs, []) = numbers.as_chunks() else { return Err(Error::Syntax) };
            for [history, number] in pairs.iter().map(|pair| pair.map(u64::from_be_bytes)) {
                self.note_receipt(stream, history, number);
            }
            return Ok(());
        }
        let mut entry = decoder.restore(Key::new(stream), body).map_err(Error::of)?;
        let loaded = entry.get_mut::<Stream>().ok_or(Error::WrongType)?;
        let is_sound = |entry: store::StreamEntry| entry.id.ms == 0 && read(entry).is_some();
        if !loaded.entries().iter().all(is_sound) {
            return Err(Error::message("an entry lacks its history or its fields"));
        }
        self.change(stream, |queue| std::mem::swap(queue, loaded));
        Ok(())
    }
}

fn read(mut entry: store::StreamEntry) -> Option<Waiting> {
    let history = u64::from_be_bytes(entry.fields.next()?.1.try_into().ok()?);
    let words: Vec<_> =
        entry.fields.flat_map(|(name, value)| [name.into(), value.into()]).collect();
    (!words.is_empty()).then_some(Waiting { history, number: entry.id.seq, words })
}

impl Outbox {
    /// Sets what is called when an entry waits for a stream that had none. It runs under stripes.
    pub fn listen(&self, listener: impl Fn() + Send + Sync + 'static) {
        assert!(self.listener.set(Box::new(listener)).is_ok(), "an outbox has one listener");
    }

    /// How many entries wait, and their memory.
    pub fn size(&self) -> (usize, usize) {
        let state = self.state.lock();
        (state.contents.entries, state.contents.bytes)
    }

    pub(crate) fn with_bytes(&self, look: impl FnOnce(usize)) {
        look(self.state.lock().contents.bytes);
    }

    /// How many entries wait for one stream.
    pub fn backlog(&self, stream: &[u8]) -> usize {
        self.state.lock().contents.queues.get(stream).map_or(0, Stream::len)
    }

    pub fn streams(&self) -> Vec<Vec<u8>> {
        self.state.lock().contents.queues.keys().map(|stream| stream.to_vec()).collect()
    }

    /// The receipts of the streams that `picks` picks.
    pub fn receipts(&self, picks: impl Fn(&[u8]) -> bool) -> Vec<(Vec<u8>, Receipts)> {
        let state = self.state.lock();
        let picked = state.contents.receipts.iter().filter(|(stream, _)| picks(stream));
        picked.map(|(stream, receipts)| (stream.to_vec(), receipts.clone())).collect()
    }

    /// Every stripe must be held.
    pub fn set_local_slots(&self, is_local: impl Fn(u16) -> bool) {
        self.state.lock().local_slots = (0..SLOTS as u16).map(is_local).collect();
    }

    pub(crate) fn is_bypassed(&self, stream: Key) -> bool {
        self.state.lock().is_bypassed(stream)
    }

    /// Adds an entry and gives its history and number, unless the stream can take it at once.
    pub(crate) fn add(&self, stream: Key, words: &[&[u8]]) -> Result<Option<(u64, u64)>> {
        let mut state = self.state.lock();
        if state.is_bypassed(stream) {
            return Ok(None);
        }
        let is_first = !state.contents.queues.contains_key(stream.name);
        let (history, number) = (state.history, state.contents.last_number.saturating_add(1));
        state.contents.push(stream.name, history, number, words)?;
        drop(state);
        if let Some(listener) = self.listener.get().filter(|_| is_first) {
            listener();
        }
        Ok(Some((history, number)))
    }

    /// Adds an entry from a log.
    pub(crate) fn add_named(
        &self,
        stream: &[u8],
        history: u64,
        number: u64,
        words: &[&[u8]],
    ) -> Result {
        self.state.lock().contents.push(stream, history, number, words)
    }

    pub(crate) fn batch(&self, stream: &[u8]) -> Vec<Waiting> {
        let (state, mut bytes) = (self.state.lock(), 0);
        let Some(queue) = state.contents.queues.get(stream) else { return Vec::new() };
        let entries = queue.entries().iter().map(|it| read(it).expect("an entry has its history"));
        let fits = |entry: &Waiting| {
            let size: usize = entry.words.iter().map(Vec::len).sum();
            let before = bytes;
            bytes += size;
            before < BATCH_BYTES
        };
        entries.take(BATCH_ENTRIES).take_while(fits).collect()
    }

    pub(crate) fn trim(&self, stream: &[u8], number: u64) {
        let to = TrimTo::MinId(id_of(number.saturating_add(1)));
        let trim = Trim { to, approximate: false, limit: None, references: References::Keep };
        self.state.lock().contents.change(stream, |queue| queue.trim(trim));
    }

    pub(crate) fn has_receipt(&self, stream: &[u8], history: u64, number: u64) -> bool {
        let state = self.state.lock();
        state.contents.receipts.get(stream).and_then(|it| it.get(&history)) >= Some(&number)
    }

    pub(crate) fn note_receipt(&self, stream: &[u8], history: u64, number: u64) {
        self.state.lock().contents.note_receipt(stream, history, number);
    }

    /// For a snapshot. The copy shares its blocks.
    pub(crate) fn share(&self) -> Contents {
        let contents = &mut self.state.lock().contents;
        let streams: Vec<_> = contents.queues.keys().cloned().collect();
        let share = |stream: Box<[u8]>| {
            let copy = contents.change(&stream, Stream::share);
            (stream, copy)
        };
        let queues = streams.into_iter().map(share).collect();
        Contents { queues, receipts: contents.receipts.clone(), ..Contents::default() }
    }

    pub(crate) fn load(&self, field: &[u8], value: &[u8], decoder: &mut Decoder) -> Result {
        self.state.lock().contents.load(field, value, decoder)
    }

    pub(crate) fn replace(&self, contents: Contents) {
        self.state.lock().contents = contents;
        self.start_history();
    }

    /// A primary that takes over, or loads its data, may give numbers that have been given before.
    pub(crate) fn start_history(&self) {
        self.state.lock().history = new_history();
    }
}
