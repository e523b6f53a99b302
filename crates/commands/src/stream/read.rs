//! Following streams, alone or in a group, and waiting for their next entries.

use engine::BlockOn;
use engine::prelude::*;
use resp::{Mark, Reply};
use smallvec::SmallVec;
use store::{Stream, StreamEntry, StreamId};

use super::delivery::{Delivery, Names};
use super::ids::{self, Ids, spell};
use super::read_request::{Request, find_keys};
use super::{family, no_key_or_group, replies};
use crate::common::work::{note_progress, noting_progress};

pub(crate) static FAMILY: Family = family(&[
    Command::new("xread", -4, READONLY | BLOCKING, xread)
        .keys(Keys::after("STREAMS", 1, RO | ACCESS).first_half())
        .find_keys(find_keys)
        .doc(
            "5.0.0",
            "[COUNT count:integer] [BLOCK milliseconds:integer] STREAMS (key... id...)",
            "Gives the entries of streams after given ids, or waits for some.",
        ),
    Command::new("xreadgroup", -7, WRITE | BLOCKING, xreadgroup)
        .keys(Keys::after("STREAMS", 4, RO | ACCESS).first_half())
        .find_keys(find_keys)
        .doc(
            "5.0.0",
            "GROUP (group consumer) [COUNT count:integer] [BLOCK milliseconds:integer] \
             [CLAIM min-idle-time:integer] [NOACK] STREAMS (key... id...)",
            "Gives a consumer new entries or its own pending ones, or waits for new ones.",
        ),
]);

/// The reply: each stream that has something to give, with its entries.
struct Answer {
    start: Mark,
    streams: usize,
}

impl Answer {
    fn begin(reply: &Reply) -> Self {
        Self { start: reply.mark(), streams: 0 }
    }

    /// Adds a stream, unless `write`, which writes its entries and counts them, gives `None`.
    fn add(
        &mut self,
        reply: &mut Reply,
        key: Key,
        write: impl FnOnce(&mut Reply) -> Option<usize>,
    ) {
        // A client may name one long stream any number of times.
        if reply.overflowed() {
            return;
        }
        let mark = reply.mark();
        let Some(entries) = write(reply) else { return };
        self.streams += 1;
        reply.insert(mark, |reply| {
            if !reply.is_resp3() {
                reply.array(2);
            }
            reply.bulk(key.name);
            reply.array(entries);
        });
    }

    /// Ends the reply, unless it is empty and the request may wait: then it says for what.
    fn finish(self, reply: &mut Reply, request: &Request) -> Option<BlockOn> {
        match (self.streams, request.timeout) {
            (0, Some(timeout)) => {
                return Some(BlockOn::new(request.keys.clone(), Type::Stream, timeout));
            }
            (0, None) => reply.null_array(),
            (streams, _) if reply.is_resp3() => {
                reply.insert(self.start, |reply| reply.map(streams))
            }
            (streams, _) => reply.insert(self.start, |reply| reply.array(streams)),
        }
        None
    }
}

/// The id that XREAD reads on from.
fn resolve_position(word: &[u8], stream: Option<&Stream>) -> Result<StreamId> {
    let last_id = stream.map(|stream| stream.entries().history().last_id).unwrap_or_default();
    match word {
        b"$" => Ok(last_id),
        b"+" => {
            let last_entry = stream.and_then(|stream| stream.entries().iter().next_back());
            Ok(last_entry.and_then(|entry| entry.id.predecessor()).unwrap_or(last_id))
        }
        b">" => Err(Error::message(
            "The > ID can be specified only when calling XREADGROUP using the GROUP <group> \
             <consumer> option.",
        )),
        _ => ids::parse(word),
    }
}

fn xread(ctx: &mut Context, args: Args) -> Result {
    let request = Request::parse(args, false, ctx.step.now())?;
    let (mut answer, mut positions) = (Answer::begin(ctx.reply), Ids::new());
    for (key, id) in request.streams().map(|(key, id)| (args.key(key), args[id])) {
        let stream = if ctx.step.holds(key) { ctx.step.read::<Stream>(key)? } else { None };
        let position = resolve_position(id, stream)?;
        positions.push(position);
        answer.add(ctx.reply, key, |reply| {
            let entries = stream?.entries().range(ids::after(position)).take(request.most);
            let count = noting_progress(entries).map(|entry| replies::entry(reply, entry)).count();
            (count > 0).then_some(count)
        });
    }
    let Some(wait) = answer.finish(ctx.reply, &request) else { return Ok(()) };

    // By the time that this runs again, `$` would stand for the new entry.
    let positions: Vec<_> = positions.into_iter().map(spell).collect();
    let mut words = args.to_vec();
    for (word, position) in words[request.keys.end..].iter_mut().zip(&positions) {
        if *word == b"$" {
            *word = position;
        }
    }
    ctx.block(&words, wait)
}

/// The id after which a consumer rereads its pending entries, or `None` for new entries.
fn parse_group_position(word: &[u8]) -> Result<Option<StreamId>> {
    match word {
        b">" => Ok(None),
        b"$" | b"+" => Err(Error::message(format!(
            "The {id} ID is meaningless in the context of XREADGROUP: you want to read the history \
             of this consumer by specifying a proper ID, or use the > ID to get new messages. The \
             {id} ID would just return an empty result set.",
            id = quoted(word)
        ))),
        _ => ids::parse(word).map(Some),
    }
}

fn xreadgroup(ctx: &mut Context, args: Args) -> Result {
    let now = ctx.step.now();
    let request = Request::parse(args, true, now)?;
    let (group, consumer) =
        request.member.ok_or(Error::message("Missing GROUP option for XREADGROUP"))?;
    let mut reads = SmallVec::<[_; 4]>::new();
    for (key, id) in request.streams().map(|(key, id)| (args.key(key), args[id])) {
        if ctx.step.holds(key) {
            ctx.step.read::<Stream>(key)?.and_then(|stream| stream.group(group)).ok_or_else(
                || no_key_or_group(key.name, group, " in XREADGROUP with GROUP option"),
            )?;
            reads.push((key, parse_group_position(id)?));
        }
    }

    let (mut answer, mut retry_at) = (Answer::begin(ctx.reply), None);
    for (key, position) in reads {
        let Some(mut stream) = ctx.step.edit::<Stream>(key)? else { continue };
        let names = Names { key: key.name, group, consumer };
        answer.add(ctx.reply, key, |reply| {
            Delivery::run(&mut stream, ctx.log, names, now.0, |delivery| match position {
                Some(position) => Some(reread(delivery, reply, position, request.most)),
                None => Some(deliver(delivery, reply, &request)).filter(|&count| count > 0),
            })
        });
        let claimable =
            request.claim_after_idle.and_then(|idle| next_claimable(&stream, group, idle));
        retry_at = retry_at.into_iter().chain(claimable).min();
    }
    let wait = answer.finish(ctx.reply, &request);
    wait.map_or(Ok(()), |wait| ctx.block(&args, BlockOn { needs_key: true, retry_at, ..wait }))
}

/// When the first of a group's pending entries will have been idle for this long.
fn next_claimable(stream: &Stream, group: &[u8], idle: u64) -> Option<u64> {
    let group = stream.group(group)?;
    let oldest = group.delivered_by(u64::MAX).find(|&id| stream.entries().get(id).is_some())?;
    Some(group.pending(oldest)?.delivered_at.saturating_add(idle))
}

/// Delivers the consumer's own pending entries again, and counts them.
fn reread(delivery: &mut Delivery, reply: &mut Reply, position: StreamId, most: usize) -> usize {
    let own = delivery.group.consumer(delivery.consumer).pending_ids(ids::after(position));
    let own: Ids = own.take(most).collect();
    expect_work(own.len());
    for &id in &own {
        if let (Some(entry), Some(pending)) = (delivery.entries.get(id), delivery.group.pending(id))
        {
            replies::entry(reply, entry);
            delivery.record(id, delivery.now, pending.delivery_count + 1);
        } else {
            reply.array(2);
            reply.bulk(spell(id));
            reply.null_array();
        }
    }
    own.len()
}

/// Delivers the entries that the request may claim, then new ones, and counts them.
fn deliver(delivery: &mut Delivery, reply: &mut Reply, request: &Request) -> usize {
    let claimed = request.claim_after_idle.map(|idle| claim(delivery, reply, idle, request.most));
    let (entries, mut count) = (delivery.entries, claimed.unwrap_or(0));
    let start = delivery.group.last_delivered;
    for entry in entries.range(ids::after(start)).take(request.most - count) {
        note_progress(count);
        delivery.group.advance(entry.id, entries);
        if !request.no_ack {
            delivery.assign(entry.id, delivery.now, 1);
        }
        match claimed {
            Some(_) => reply_with_history(reply, entry, 0, 0),
            None => replies::entry(reply, entry),
        }
        count += 1;
    }
    count
}

fn claim(delivery: &mut Delivery, reply: &mut Reply, min_idle: u64, most: usize) -> usize {
    let (entries, group, now) = (delivery.entries, &*delivery.group, delivery.now);
    let idle = group.delivered_by(now.saturating_sub(min_idle));
    let found = idle.filter_map(|id| Some((entries.get(id)?, group.pending(id)?)));
    let found: Vec<_> = found.take(most).collect();
    let count = found.len();
    expect_work(count);
    for (entry, old) in found {
        delivery.assign(entry.id, now, old.delivery_count + 1);
        reply_with_history(reply, entry, now.saturating_sub(old.delivered_at), old.delivery_count);
    }
    count
}

/// An entry, with how long it was idle and how often it was delivered before.
fn reply_with_history(reply: &mut Reply, entry: StreamEntry, idle: u64, deliveries: u64) {
    reply.array(4);
    reply.bulk(spell(entry.id));
    replies::fields(reply, entry.fields);
    reply.integer(idle as i64);
    reply.integer(deliveries as i64);
}
