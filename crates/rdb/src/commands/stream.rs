//! A stream as commands.
//!
//! A group or a producer may name an entry that has been deleted, and no command can do that. So a
//! stand-in is added under each such id, and removed at the end.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use store::{Group, Producers, Stream, StreamId};

use super::{Emit, decimal};

const EVERY_ID: RangeInclusive<StreamId> = StreamId::MIN..=StreamId::MAX;
/// Commands take no larger count or time.
const LARGEST: u64 = i64::MAX as u64;

/// The ids that its groups and producers name, and that have no entry.
fn missing_ids(stream: &Stream) -> BTreeSet<StreamId> {
    let pending = stream.groups().flat_map(|(_, group)| group.pending_range(EVERY_ID));
    let producers = stream.producers().into_iter().flat_map(Producers::iter);
    let recorded = producers.flat_map(|(_, records)| records.map(|(_, id)| id));
    let named = pending.map(|(id, _)| id).chain(recorded);
    named.filter(|&id| stream.entries().get(id).is_none()).collect()
}

/// Whether commands can make it. XSETID or RESTORE can give a stream a history that is impossible.
pub(super) fn is_regular(stream: &Stream) -> bool {
    let (history, missing) = (stream.entries().history(), missing_ids(stream));
    let is_possible = |id: StreamId| StreamId::MIN < id && id <= history.last_id;
    let can_have_gone =
        |id| stream.is_empty() || id < stream.entries().first_id() || id <= history.max_deleted_id;
    let mut producers = stream.producers().into_iter().flat_map(Producers::iter);
    stream.entries().iter().all(|entry| is_possible(entry.id) && entry.fields.len() > 0)
        && missing.iter().all(|&id| is_possible(id) && can_have_gone(id))
        && history.max_deleted_id <= history.last_id
        && ((stream.len() + missing.len()) as u64..=LARGEST).contains(&history.entries_added)
        && stream.groups().all(|(_, group)| group.entries_read <= Some(history.entries_added))
        && producers.all(|(name, mut ids)| !name.is_empty() && ids.all(|(id, _)| !id.is_empty()))
}

pub(super) fn commands(key: &[u8], stream: &Stream, emit: Emit) {
    let (history, missing) = (stream.entries().history(), missing_ids(stream));
    add_entries(key, stream, &missing, emit);
    emit(&[
        b"XSETID",
        key,
        &decimal(history.last_id),
        b"ENTRIESADDED",
        &decimal(history.entries_added),
        b"MAXDELETEDID",
        &decimal(history.max_deleted_id),
    ]);
    if let Some(producers) = stream.producers() {
        record_producers(key, producers, emit);
    }
    for (name, group) in stream.groups() {
        make_group(key, name, group, emit);
    }
    // Trimming leaves the history as it is, and so does deleting an id up to `max_deleted_id`.
    let first = stream.entries().first_id();
    if !missing.is_empty() && stream.is_empty() {
        emit(&[b"XTRIM", key, b"MAXLEN", b"0"]);
    } else if !missing.is_empty() {
        emit(&[b"XTRIM", key, b"MINID", &decimal(first)]);
        missing.range(first..).for_each(|id| emit(&[b"XDEL", key, &decimal(id)]));
    }
}

fn add_entries(key: &[u8], stream: &Stream, missing: &BTreeSet<StreamId>, emit: Emit) {
    if stream.is_empty() && missing.is_empty() {
        return emit(&[b"XADD", key, b"MAXLEN", b"0", b"0-1", b"", b""]);
    }
    let mut missing = missing.iter().peekable();
    for entry in stream.entries().iter() {
        while let Some(id) = missing.next_if(|&&id| id < entry.id) {
            emit(&[b"XADD", key, &decimal(id), b"", b""]);
        }
        let id = decimal(entry.id);
        let fields = entry.fields.flat_map(<[_; 2]>::from);
        emit(&[b"XADD", key, &id].into_iter().chain(fields).collect::<Vec<_>>());
    }
    missing.for_each(|id| emit(&[b"XADD", key, &decimal(id), b"", b""]));
}

fn record_producers(key: &[u8], producers: &Producers, emit: Emit) {
    let limits = producers.limits();
    let (seconds, max_size) = (decimal(limits.seconds), decimal(limits.max_size));
    emit(&[b"XCFGSET", key, b"IDMP-DURATION", &seconds, b"IDMP-MAXSIZE", &max_size]);
    for (producer, records) in producers.iter() {
        records.for_each(|(id, entry)| emit(&[b"XIDMPRECORD", key, producer, id, &decimal(entry)]));
    }
}

fn make_group(key: &[u8], name: &[u8], group: &Group, emit: Emit) {
    let read = group.entries_read.map_or_else(|| decimal(-1), decimal);
    emit(&[b"XGROUP", b"CREATE", key, name, &decimal(group.last_delivered), b"ENTRIESREAD", &read]);
    for consumer in group.consumers() {
        emit(&[b"XGROUP", b"CREATECONSUMER", key, name, consumer.name()]);
    }
    for (id, pending) in group.pending_range(EVERY_ID) {
        let id = decimal(id);
        let [time, count] =
            [pending.delivered_at, pending.delivery_count].map(|it| decimal(it.min(LARGEST)));
        let terms: [&[u8]; 3] = [b"RETRYCOUNT", &count, b"FORCE"];
        let start: &[&[u8]] = match pending.owner.map(|owner| group.consumer(owner).name()) {
            Some(owner) => &[b"XCLAIM", key, name, owner, b"0", &id, b"TIME", &time, b"JUSTID"],
            None => &[b"XNACK", key, name, b"FAIL", b"IDS", b"1", &id],
        };
        emit(&[start, &terms].concat());
    }
}
