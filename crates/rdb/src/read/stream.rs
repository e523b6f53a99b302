//! Streams, in all five of their layouts.

use std::collections::BTreeMap;

use store::{Group, IdmpLimits, Stream, StreamHistory, StreamId};

use super::input::Input;
use super::packed::{Element, listpack};
use super::value::Decoder;
use super::{Fault, Result, ensure};
use crate::format::{kind, stream_flag};

const DAMAGED: &str = "a block of a stream is damaged";

fn id(input: &mut Input) -> Result<StreamId> {
    Ok(StreamId::new(input.length()?, input.length()?))
}

fn raw_id(input: &mut Input) -> Result<StreamId> {
    Ok(StreamId::new(u64::from_be_bytes(input.array()?), u64::from_be_bytes(input.array()?)))
}

/// A block's elements that have not been read yet.
struct Block<'a>(&'a [Element<'a>]);

impl<'a> Block<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [Element<'a>]> {
        self.0.split_off(..count).ok_or(Fault::Invalid(DAMAGED))
    }

    fn integer(&mut self) -> Result<i64> {
        self.take(1)?[0].integer()
    }

    fn count(&mut self) -> Result<usize> {
        usize::try_from(self.integer()?).map_err(|_| Fault::Invalid(DAMAGED))
    }
}

impl Decoder {
    pub(super) fn stream(&mut self, kind: u8, input: &mut Input) -> Result<Stream> {
        let mut stream = Stream::default();
        input.repeat(|input| self.block(&mut stream, input))?;
        let len = input.length()?;
        ensure(len == stream.len() as u64, "a stream's length is wrong")?;
        let mut history =
            StreamHistory { last_id: id(input)?, entries_added: len, ..StreamHistory::default() };
        if kind >= kind::STREAM_WITH_HISTORY {
            let _first_id = id(input)?;
            (history.max_deleted_id, history.entries_added) = (id(input)?, input.length()?);
        }
        ensure(
            history.entries_added >= len && stream.set_history(history),
            "a stream's history is wrong",
        )?;
        input.repeat(|input| {
            let (name, last_delivered) = (input.string()?, id(input)?);
            let entries_read = match kind {
                kind::STREAM => stream.entries().added_up_to(last_delivered),
                _ => Some(input.length()?).filter(|&read| read <= i64::MAX as u64),
            };
            ensure(
                stream.create_group(&name, last_delivered, entries_read),
                "a stream has a group twice",
            )?;
            stream.edit_group(&name, |group, _| fill_group(group, kind, input)).unwrap_or(Ok(()))
        })?;
        if kind >= kind::STREAM_WITH_PRODUCERS {
            fill_producers(&mut stream, input)?;
        }
        Ok(stream)
    }

    fn block(&self, stream: &mut Stream, input: &mut Input) -> Result<()> {
        let (base, bytes) = (input.string()?, input.string()?);
        ensure(base.len() == 16, DAMAGED)?;
        let (base, elements) = (raw_id(&mut Input::new(&base))?, listpack(&bytes)?);
        let mut block = Block(&elements);
        let (counts, name_count) = ([block.count()?, block.count()?], block.count()?);
        let names = block.take(name_count)?;
        ensure(block.integer()? == 0, DAMAGED)?;
        let (mut live_and_deleted, mut digits) = ([0, 0], Vec::new());
        let mut strings: Vec<&Element> = Vec::new();
        while !block.0.is_empty() {
            let (left, flags) = (block.0.len(), block.integer()?);
            let ms = base.ms.wrapping_add_signed(block.integer()?);
            let id = StreamId::new(ms, base.seq.wrapping_add_signed(block.integer()?));
            strings.clear();
            if flags & stream_flag::SAME_FIELDS != 0 {
                strings.extend(names.iter().zip(block.take(names.len())?).flat_map(<[_; 2]>::from));
            } else {
                let count = block.count()?;
                strings.extend(block.take(count.saturating_mul(2))?);
            }
            ensure(
                left - block.0.len() == block.count()? && !strings.is_empty() && id >= base,
                DAMAGED,
            )?;
            let deleted = flags & stream_flag::DELETED != 0;
            live_and_deleted[usize::from(deleted)] += 1;
            if !deleted {
                digits.resize(strings.len(), itoa::Buffer::new());
                let fields: Vec<_> = strings
                    .iter()
                    .zip(&mut digits)
                    .map(|(it, digits)| Element::bytes(**it, digits))
                    .collect();
                let appended = stream.append(id, &fields, self.limits.stream);
                ensure(appended.is_ok(), "a stream's entries are out of order or too large")?;
            }
        }
        ensure(live_and_deleted == counts, DAMAGED)
    }
}

/// Reads a group's pending list, its consumers and its released entries, each of which must
/// account for each pending entry once.
fn fill_group(group: &mut Group, kind: u8, input: &mut Input) -> Result<()> {
    const MISMATCH: &str = "a group's pending entries and its consumers' do not match";
    let mut unclaimed = BTreeMap::new();
    input.repeat(|input| {
        let (id, delivery) = (raw_id(input)?, (input.signed(8)?.max(0) as u64, input.length()?));
        ensure(unclaimed.insert(id, delivery).is_none(), "an entry is pending twice")
    })?;
    let mut owned = BTreeMap::new();
    input.repeat(|input| {
        let (name, seen_at) = (input.string()?, input.signed(8)?);
        let active_at = if kind >= kind::STREAM_WITH_ACTIVITY { input.signed(8)? } else { seen_at };
        let (consumer, is_new) = group.ensure_consumer(&name, seen_at.max(0) as u64);
        ensure(is_new, "a group has a consumer twice")?;
        group.consumer_mut(consumer).active_at = u64::try_from(active_at).ok();
        input.repeat(|input| {
            let id = raw_id(input)?;
            let (time, count) = unclaimed.remove(&id).ok_or(Fault::Invalid(MISMATCH))?;
            owned.insert((time, id), (consumer, count));
            Ok(())
        })
    })?;
    // Entries delivered in the same millisecond are claimed in the order in which they are added.
    for ((time, id), (consumer, count)) in owned {
        group.assign(id, consumer, time, count);
    }
    if kind >= kind::STREAM_WITH_RELEASED {
        input.repeat(|input| {
            let id = raw_id(input)?;
            group.release(id, unclaimed.remove(&id).ok_or(Fault::Invalid(MISMATCH))?.1);
            Ok(())
        })?;
    }
    ensure(unclaimed.is_empty(), MISMATCH)
}

/// Reads what XADD's IDMP options remember.
fn fill_producers(stream: &mut Stream, input: &mut Input) -> Result<()> {
    let (seconds, max_size) = (input.length()?, input.length()?);
    let are_valid = (1..=IdmpLimits::MAX.seconds).contains(&seconds)
        && (1..=IdmpLimits::MAX.max_size as u64).contains(&max_size);
    ensure(are_valid, "a stream's IDMP limits are out of range")?;
    stream.set_idmp_limits(IdmpLimits { seconds, max_size: max_size as usize });
    input.repeat(|input| {
        let producer = input.string()?;
        input.repeat(|input| {
            let (idempotent_id, entry) = (input.string()?, id(input)?);
            let producers = stream.producers_mut();
            let is_new = producers.find(&producer, &idempotent_id, 0).is_none();
            ensure(is_new, "a producer has an id twice")?;
            producers.record(&producer, &idempotent_id, entry, 0);
            Ok(())
        })
    })?;
    let (added, duplicates) = (input.length()?, input.length()?);
    if added > 0 || duplicates > 0 {
        stream.producers_mut().added = added;
        stream.producers_mut().duplicates = duplicates;
    }
    Ok(())
}
