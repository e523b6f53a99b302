//! Streams, whose entries go into listpacks.

use std::iter;

use store::{Consumer, Group, Producers, Stream, StreamEntry, StreamId};

use super::{Drain, Encoder};
use crate::format::{Version, back_length_size, kind, stream_flag};

/// Redis's defaults for a block.
const BLOCK_ENTRIES: usize = 100;
const BLOCK_BYTES: usize = 4096;
const EVERY_ID: std::ops::RangeInclusive<StreamId> = StreamId::MIN..=StreamId::MAX;

/// The oldest kind that holds all of it, and the version that brought that kind.
pub(super) fn layout(stream: &Stream) -> (u8, Version) {
    let groups = || stream.groups().map(|(_, group)| group);
    // A reader takes a consumer of the oldest kind to have been active when it was last seen.
    let has_own_activity = |it: &Consumer| it.active_at != Some(it.seen_at);
    if stream.producers().is_some() || groups().any(|group| group.unowned_count() > 0) {
        (kind::STREAM_WITH_RELEASED, Version::REDIS_8_8)
    } else if groups().flat_map(Group::consumers).any(has_own_activity) {
        (kind::STREAM_WITH_ACTIVITY, Version::REDIS_7_2)
    } else {
        (kind::STREAM_WITH_HISTORY, Version::REDIS_7_0)
    }
}

fn raw(id: StreamId) -> [u8; 16] {
    (u128::from(id.ms) << 64 | u128::from(id.seq)).to_be_bytes()
}

fn blocks(stream: &Stream) -> impl Iterator<Item = Vec<StreamEntry<'_>>> {
    let mut entries = stream.entries().iter().peekable();
    iter::from_fn(move || {
        let mut bytes = 0;
        let fitting = iter::from_fn(|| {
            entries.next_if(|entry| {
                let is_first = bytes == 0;
                bytes += entry
                    .fields
                    .clone()
                    .map(|(name, value)| name.len() + value.len() + 4)
                    .sum::<usize>();
                is_first || bytes <= BLOCK_BYTES
            })
        });
        Some(fitting.take(BLOCK_ENTRIES).collect::<Vec<_>>()).filter(|block| !block.is_empty())
    })
}

impl Encoder {
    pub(super) fn stream(&mut self, stream: &Stream, drain: Drain) {
        self.each(blocks(stream).count(), blocks(stream), drain, |this, block| {
            this.string(&raw(block[0].id));
            this.string(&pack(&block));
        });
        let (history, (kind, _)) = (stream.entries().history(), layout(stream));
        let is_latest = kind == kind::STREAM_WITH_RELEASED;
        self.length(stream.len() as u64);
        for id in [history.last_id, stream.entries().first_id(), history.max_deleted_id] {
            self.lengths([id.ms, id.seq]);
        }
        self.lengths([history.entries_added, stream.groups().len() as u64]);
        for (name, group) in stream.groups() {
            self.string(name);
            self.group(group, kind, drain);
            if is_latest {
                let ids = group.delivered_by(0).take(group.unowned_count());
                self.each(group.unowned_count(), ids, drain, |this, id| this.bytes.extend(raw(id)));
            }
        }
        if is_latest {
            self.producers(stream.producers().unwrap_or(&Producers::default()), drain);
        }
    }

    fn producers(&mut self, producers: &Producers, drain: Drain) {
        self.lengths([producers.limits().seconds, producers.limits().max_size as u64]);
        self.length(producers.iter().len() as u64);
        for (name, records) in producers.iter() {
            self.string(name);
            self.each(records.len(), records, drain, |this, (id, entry)| {
                this.string(id);
                this.lengths([entry.ms, entry.seq]);
            });
        }
        self.lengths([producers.added, producers.duplicates]);
    }

    fn group(&mut self, group: &Group, kind: u8, drain: Drain) {
        let last = group.last_delivered;
        self.lengths([last.ms, last.seq, group.entries_read.unwrap_or(u64::MAX)]);
        self.each(
            group.pending_count(),
            group.pending_range(EVERY_ID),
            drain,
            |this, (id, pending)| {
                this.bytes.extend(raw(id).into_iter().chain(pending.delivered_at.to_le_bytes()));
                this.length(pending.delivery_count);
            },
        );
        self.length(group.consumers().len() as u64);
        for consumer in group.consumers() {
            self.string(consumer.name());
            self.bytes.extend(consumer.seen_at.to_le_bytes());
            if kind >= kind::STREAM_WITH_ACTIVITY {
                self.bytes.extend(consumer.active_at.unwrap_or(u64::MAX).to_le_bytes());
            }
            let ids = consumer.pending_ids(EVERY_ID);
            self.each(consumer.pending_count(), ids, drain, |this, id| this.bytes.extend(raw(id)));
        }
    }

    fn lengths(&mut self, lengths: impl IntoIterator<Item = u64>) {
        lengths.into_iter().for_each(|length| self.length(length));
    }
}

/// A block: the first entry's field names, and then each entry with its id relative to the first's.
fn pack(block: &[StreamEntry]) -> Vec<u8> {
    let (base, mut pack) = (block[0].id, Listpack::new());
    let names = block[0].fields.clone().map(|(name, _)| name);
    [block.len(), 0, names.len()].into_iter().for_each(|count| pack.integer(count as i64));
    names.clone().for_each(|name| pack.string(name));
    pack.integer(0);
    for entry in block {
        let (start, same) =
            (pack.count, entry.fields.clone().map(|(name, _)| name).eq(names.clone()));
        pack.integer(if same { stream_flag::SAME_FIELDS } else { 0 });
        pack.integer(entry.id.ms.wrapping_sub(base.ms) as i64);
        pack.integer(entry.id.seq.wrapping_sub(base.seq) as i64);
        if !same {
            pack.integer(entry.fields.len() as i64);
        }
        for (name, value) in entry.fields.clone() {
            if !same {
                pack.string(name);
            }
            pack.string(value);
        }
        pack.integer((pack.count - start) as i64);
    }
    pack.finish()
}

struct Listpack {
    bytes: Vec<u8>,
    count: usize,
}

impl Listpack {
    fn new() -> Self {
        Self { bytes: vec![0; 6], count: 0 }
    }

    fn integer(&mut self, value: i64) {
        let bytes = value.to_le_bytes();
        match value {
            0..128 => self.element(&bytes[..1], &[]),
            -4096..4096 => self.element(&[0xc0 | bytes[1] & 0x1f], &bytes[..1]),
            -0x8000..0x8000 => self.element(&[0xf1], &bytes[..2]),
            -0x80_0000..0x80_0000 => self.element(&[0xf2], &bytes[..3]),
            -0x8000_0000..0x8000_0000 => self.element(&[0xf3], &bytes[..4]),
            _ => self.element(&[0xf4], &bytes),
        }
    }

    /// Redis compares a listpack's elements as integers where they could be, so they must be.
    fn string(&mut self, string: &[u8]) {
        let [a, b, c, d] = (string.len() as u32).to_le_bytes();
        match (store::parse_integer(string), string.len()) {
            (Some(value), _) => self.integer(value),
            (_, ..64) => self.element(&[0x80 | a], string),
            (_, 64..4096) => self.element(&[0xe0 | b, a], string),
            _ => self.element(&[0xf0, a, b, c, d], string),
        }
    }

    fn element(&mut self, head: &[u8], body: &[u8]) {
        self.bytes.extend_from_slice(head);
        self.bytes.extend_from_slice(body);
        let len = head.len() + body.len();
        let size = back_length_size(len);
        let group =
            |index: usize| (len >> (7 * (size - 1 - index))) as u8 & 127 | u8::from(index > 0) << 7;
        self.bytes.extend((0..size).map(group));
        self.count += 1;
    }

    fn finish(mut self) -> Vec<u8> {
        self.bytes.push(0xff);
        let size = self.bytes.len() as u32;
        self.bytes[..4].copy_from_slice(&size.to_le_bytes());
        self.bytes[4..6].copy_from_slice(&(self.count.min(0xffff) as u16).to_le_bytes());
        self.bytes
    }
}
