//! ACL LOG: the latest refusals.

use std::collections::VecDeque;

use keyspace::unix_time;
use parking_lot::Mutex;
use resp::Reply;

/// Of each of an entry's three texts.
const MAX_TEXT_BYTES: usize = 2048;
/// A refusal joins a like one among this many of the latest entries, if that is fresh.
const GROUPING_ENTRIES: usize = 10;
const GROUPING_MILLIS: u64 = 60_000;

#[derive(PartialEq, Eq)]
pub(crate) struct Refusal {
    reason: &'static str,
    context: &'static str,
    object: Box<[u8]>,
    username: Box<[u8]>,
}

impl Refusal {
    pub(crate) fn new(
        reason: &'static str,
        context: &'static str,
        object: &[u8],
        username: &[u8],
    ) -> Self {
        Self { reason, context, object: cut(object), username: cut(username) }
    }
}

struct Entry {
    refusal: Refusal,
    id: usize,
    count: usize,
    client: Box<[u8]>,
    /// In Unix milliseconds.
    created: u64,
    updated: u64,
}

#[derive(Default)]
struct Entries {
    latest_first: VecDeque<Entry>,
    next_id: usize,
}

#[derive(Default)]
pub struct Log(Mutex<Entries>);

fn cut(text: &[u8]) -> Box<[u8]> {
    text[..text.len().min(MAX_TEXT_BYTES)].into()
}

impl Log {
    pub(crate) fn add(&self, refusal: Refusal, client: &[u8], most: usize) {
        let client = cut(client);
        let Entries { latest_first, next_id } = &mut *self.0.lock();
        let now = unix_time().as_millis() as u64;
        let like = latest_first.iter().take(GROUPING_ENTRIES).position(|entry| {
            entry.refusal == refusal && now.abs_diff(entry.updated) <= GROUPING_MILLIS
        });
        let entry = match like.and_then(|index| latest_first.remove(index)) {
            Some(entry) => Entry { count: entry.count + 1, client, updated: now, ..entry },
            None => {
                *next_id += 1;
                Entry { refusal, id: *next_id - 1, count: 1, client, created: now, updated: now }
            }
        };
        latest_first.push_front(entry);
        latest_first.truncate(most);
    }

    pub fn clear(&self) {
        self.0.lock().latest_first.clear();
    }

    pub fn write(&self, most: usize, reply: &mut Reply) {
        let (entries, now) = (&self.0.lock().latest_first, unix_time().as_millis() as u64);
        reply.array(entries.len().min(most));
        for entry in entries.iter().take(most) {
            let Refusal { reason, context, object, username } = &entry.refusal;
            reply.map(10);
            reply.bulk("count");
            reply.count(entry.count);
            ["reason", reason, "context", context].iter().for_each(|word| reply.bulk(word));
            reply.bulk("object");
            reply.bulk(object);
            reply.bulk("username");
            reply.bulk(username);
            reply.bulk("age-seconds");
            reply.double(now.saturating_sub(entry.updated) as f64 / 1000.0);
            reply.bulk("client-info");
            reply.bulk(&entry.client);
            for (name, number) in [
                ("entry-id", entry.id),
                ("timestamp-created", entry.created as usize),
                ("timestamp-last-updated", entry.updated as usize),
            ] {
                reply.bulk(name);
                reply.count(number);
            }
        }
    }
}
