//! A value as the ordinary commands that make it.

mod stream;

use store::{Array, End, Entry, Value};

use crate::write::Encoder;

/// A command adds at most this many items, and takes no more once they have this many bytes.
const BATCH_ITEMS: usize = 128;
const BATCH_BYTES: usize = 64 * 1024;

/// Takes the words of a command.
pub type Emit<'a> = &'a mut dyn FnMut(&[&[u8]]);

/// Gives the commands that make an entry where its key does not exist. The deadlines come last.
///
/// They keep all that a primary would send its replicas. A module's value comes as RESTORE.
pub fn commands_for(entry: &Entry, emit: Emit) {
    let key = entry.key();
    match entry.value() {
        Value::String(text) => emit(&[b"SET", key, text.bytes(&mut itoa::Buffer::new())]),
        Value::List(list) => {
            let mut batch = Batch::new(b"RPUSH", key, emit);
            list.iter(End::Front).for_each(|element| batch.add(&[element]));
        }
        Value::Set(set) => {
            let mut batch = Batch::new(b"SADD", key, emit);
            set.iter().for_each(|member| batch.add(&[&member]));
        }
        Value::SortedSet(set) => {
            let mut batch = Batch::new(b"ZADD", key, emit);
            for (member, score) in set.iter() {
                batch.add(&[resp::Double::new(score).as_ref(), member]);
            }
        }
        Value::Hash(hash) => {
            let mut batch = Batch::new(b"HSET", key, emit);
            hash.iter().for_each(|field| batch.add(&[field.name, field.value]));
        }
        Value::Array(array) => array_commands(key, array, emit),
        Value::Stream(stream) if stream::is_regular(stream) => stream::commands(key, stream, emit),
        Value::Stream(_) | Value::Module(_) => {
            emit(&[b"RESTORE", key, b"0", &Encoder::new(true).dump(entry)]);
        }
    }
    member_deadline_commands(entry, emit);
    if let Some(deadline) = entry.deadline() {
        emit(&[b"PEXPIREAT", key, &decimal(deadline)]);
    }
}

fn decimal(number: impl ToString) -> Vec<u8> {
    number.to_string().into_bytes()
}

fn array_commands(key: &[u8], array: &Array, emit: Emit) {
    let mut batch = Batch::new(b"ARMSET", key, emit);
    for (index, value) in array.iter(0..=Array::MAX_INDEX, End::Front) {
        batch.add(&[itoa::Buffer::new().format(index).as_bytes(), value]);
    }
    drop(batch);
    if let Some(last) = array.last_inserted() {
        emit(&[b"ARSEEK", key, &decimal(last + 1)]);
    }
}

fn member_deadline_commands(entry: &Entry, emit: Emit) {
    let (command, noun): (&[u8], &[u8]) = match entry.value_type() {
        store::Type::Hash => (b"HPEXPIREAT", b"FIELDS"),
        store::Type::Set => (b"SPEXPIREAT", b"MEMBERS"),
        store::Type::SortedSet => (b"ZPEXPIREAT", b"MEMBERS"),
        _ => return,
    };
    if entry.object().is_some_and(|object| object.next_deadline().is_some()) {
        entry.for_each_member_deadline(|name, deadline| {
            if let Some(deadline) = deadline {
                emit(&[command, entry.key(), &decimal(deadline), noun, b"1", name]);
            }
        });
    }
}

/// The items for one command, which goes out when it is full or dropped.
struct Batch<'a> {
    head: [&'a [u8]; 2],
    /// The words of the items, one after another, and where each ends.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    emit: Emit<'a>,
}

impl<'a> Batch<'a> {
    fn new(command: &'a [u8], key: &'a [u8], emit: Emit<'a>) -> Self {
        Self { head: [command, key], bytes: Vec::new(), ends: Vec::new(), emit }
    }

    fn add(&mut self, item: &[&[u8]]) {
        for word in item {
            self.bytes.extend_from_slice(word);
            self.ends.push(self.bytes.len());
        }
        if self.ends.len() >= BATCH_ITEMS * item.len() || self.bytes.len() >= BATCH_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let starts = [&0].into_iter().chain(&self.ends);
        let items = starts.zip(&self.ends).map(|(&start, &end)| &self.bytes[start..end]);
        (self.emit)(&self.head.into_iter().chain(items).collect::<Vec<_>>());
        self.bytes.clear();
        self.ends.clear();
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        if !self.ends.is_empty() {
            self.flush();
        }
    }
}
