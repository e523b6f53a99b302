//! XINFO: the state of a stream, its groups and their consumers.

use std::ops::RangeInclusive;

use engine::prelude::*;
use resp::Reply;
use store::{Consumer, Group, Pending, Stream, StreamEntries, StreamEntry, StreamId};

use super::ids::spell;
use super::pending::{owner_name, pending_for};
use super::{UNPREDICTABLE, all_if_zero, family, no_group, replies};

const KEY: Keys = Keys::at(2, RO | ACCESS);
const ALL: RangeInclusive<StreamId> = StreamId::MIN..=StreamId::MAX;

pub(crate) static FAMILY: Family = family(&[Command::container("xinfo", SUBCOMMANDS).doc(
    "5.0.0",
    "",
    "Describes a stream, its groups or their consumers.",
)]);

const SUBCOMMANDS: &[Command] = &[
    Command::new("xinfo|stream", -3, READONLY, stream).keys(KEY).doc(
        "5.0.0",
        "key [FULL [COUNT count:integer]]",
        "Describes a stream.",
    ),
    Command::new("xinfo|groups", 3, READONLY, groups).keys(KEY).doc(
        "5.0.0",
        "key",
        "Describes each group of a stream.",
    ),
    Command::new("xinfo|consumers", 4, READONLY, consumers).keys(KEY).tips(UNPREDICTABLE).doc(
        "5.0.0",
        "key group",
        "Describes each consumer of a group.",
    ),
    Command::help("xinfo|help", "5.0.0"),
];

/// Writes the name of a map's next value.
fn field<'a>(reply: &'a mut Reply, name: &str) -> &'a mut Reply {
    reply.bulk(name);
    reply
}

fn integer_or_null(reply: &mut Reply, value: Option<i64>) {
    match value {
        Some(value) => reply.integer(value),
        None => reply.null(),
    }
}

fn entry_or_null(reply: &mut Reply, entry: Option<StreamEntry>) {
    match entry {
        Some(entry) => replies::entry(reply, entry),
        None => reply.null(),
    }
}

/// With FULL, the most items in each list.
fn parse_full(args: Args) -> Result<Option<usize>> {
    const DEFAULT_COUNT: usize = 10;
    let is = |word: &[u8], keyword: &[u8]| word.eq_ignore_ascii_case(keyword);
    match args[3..] {
        [] => Ok(None),
        [full] if is(full, b"FULL") => Ok(Some(DEFAULT_COUNT)),
        [full, name, count] if is(full, b"FULL") && is(name, b"COUNT") => {
            Ok(Some(u64::try_from(integer(count)?).map_or(DEFAULT_COUNT, all_if_zero)))
        }
        _ => Err(Error::subcommand_syntax(&args)),
    }
}

fn stream(ctx: &mut Context, args: Args) -> Result {
    let now = ctx.step.now().0;
    let stream = ctx.step.read::<Stream>(args.key(2))?.ok_or(Error::NoSuchKey)?;
    let (reply, entries) = (&mut *ctx.reply, stream.entries());
    if let Some(most) = parse_full(args)? {
        begin_stream(reply, stream, now, 2);
        replies::array(field(reply, "entries"), entries.iter().take(most), replies::entry);
        field(reply, "groups").array(stream.groups().len());
        stream.groups().for_each(|(name, group)| full_group(reply, name, group, entries, most));
    } else {
        begin_stream(reply, stream, now, 3);
        field(reply, "groups").count(stream.groups().len());
        entry_or_null(field(reply, "first-entry"), entries.iter().next());
        entry_or_null(field(reply, "last-entry"), entries.iter().next_back());
    }
    Ok(())
}

/// Starts a stream's map, to which the caller adds `more` fields.
fn begin_stream(reply: &mut Reply, stream: &Stream, now: u64, more: usize) {
    let entries = stream.entries();
    let history = entries.history();
    reply.map(13 + more);
    field(reply, "length").count(entries.len());
    // There is no radix tree. Its keys were the blocks, and its nodes at least one more.
    field(reply, "radix-tree-keys").count(entries.block_count());
    field(reply, "radix-tree-nodes").count(entries.block_count() + 1);
    field(reply, "last-generated-id").bulk(spell(history.last_id));
    field(reply, "max-deleted-entry-id").bulk(spell(history.max_deleted_id));
    field(reply, "entries-added").integer(history.entries_added as i64);
    field(reply, "recorded-first-entry-id").bulk(spell(entries.first_id()));
    field(reply, "idmp-duration").integer(stream.idmp_limits().seconds as i64);
    field(reply, "idmp-maxsize").count(stream.idmp_limits().max_size);
    let producers = stream.producers();
    let (pids, iids) = producers.map_or((0, 0), |producers| producers.tracked(now));
    field(reply, "pids-tracked").count(pids);
    field(reply, "iids-tracked").count(iids);
    field(reply, "iids-added").integer(producers.map_or(0, |it| it.added as i64));
    field(reply, "iids-duplicates").integer(producers.map_or(0, |it| it.duplicates as i64));
}

fn progress(reply: &mut Reply, group: &Group, entries: &StreamEntries) {
    field(reply, "last-delivered-id").bulk(spell(group.last_delivered));
    integer_or_null(field(reply, "entries-read"), group.entries_read.map(|read| read as i64));
    integer_or_null(field(reply, "lag"), group.lag(entries));
}

fn deliveries(reply: &mut Reply, pending: Pending) {
    reply.integer(pending.delivered_at as i64);
    reply.integer(pending.delivery_count as i64);
}

fn full_group(reply: &mut Reply, name: &[u8], group: &Group, entries: &StreamEntries, most: usize) {
    reply.map(8);
    field(reply, "name").bulk(name);
    progress(reply, group, entries);
    field(reply, "pel-count").count(group.pending_count());
    field(reply, "nacked-count").count(group.unowned_count());
    field(reply, "pending").array(group.pending_count().min(most));
    for (id, pending) in group.pending_range(ALL).take(most) {
        reply.array(4);
        reply.bulk(spell(id));
        reply.bulk(owner_name(group, pending));
        deliveries(reply, pending);
    }
    field(reply, "consumers").array(group.consumers().len());
    group.consumers().for_each(|consumer| full_consumer(reply, group, consumer, most));
}

fn full_consumer(reply: &mut Reply, group: &Group, consumer: &Consumer, most: usize) {
    reply.map(5);
    field(reply, "name").bulk(consumer.name());
    field(reply, "seen-time").integer(consumer.seen_at as i64);
    field(reply, "active-time").integer(consumer.active_at.map_or(-1, |time| time as i64));
    field(reply, "pel-count").count(consumer.pending_count());
    field(reply, "pending").array(consumer.pending_count().min(most));
    for (id, pending) in pending_for(group, consumer, ALL).take(most) {
        reply.array(3);
        reply.bulk(spell(id));
        deliveries(reply, pending);
    }
}

fn groups(ctx: &mut Context, args: Args) -> Result {
    let stream = ctx.step.read::<Stream>(args.key(2))?.ok_or(Error::NoSuchKey)?;
    let reply = &mut *ctx.reply;
    reply.array(stream.groups().len());
    for (name, group) in stream.groups() {
        reply.map(6);
        field(reply, "name").bulk(name);
        field(reply, "consumers").count(group.consumers().len());
        field(reply, "pending").count(group.pending_count());
        progress(reply, group, stream.entries());
    }
    Ok(())
}

fn consumers(ctx: &mut Context, args: Args) -> Result {
    let (now, reply) = (ctx.step.now().0, &mut *ctx.reply);
    let stream = ctx.step.read::<Stream>(args.key(2))?.ok_or(Error::NoSuchKey)?;
    let group = stream.group(args[3]).ok_or_else(|| no_group(args[2], args[3]))?;
    let since = |time: u64| now.saturating_sub(time) as i64;
    reply.array(group.consumers().len());
    for consumer in group.consumers() {
        reply.map(4);
        field(reply, "name").bulk(consumer.name());
        field(reply, "pending").count(consumer.pending_count());
        field(reply, "idle").integer(since(consumer.seen_at));
        field(reply, "inactive").integer(consumer.active_at.map_or(-1, since));
    }
    Ok(())
}
