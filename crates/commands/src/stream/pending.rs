//! Listing pending entries, acknowledging them and giving them back.

use std::ops::RangeInclusive;

use engine::prelude::*;
use resp::Reply;
use store::{Consumer, Group, Pending, Stream, StreamId};

use super::delivery::has_idled;
use super::ids::{self, spell};
use super::{
    UNPREDICTABLE, edit_named_group, edit_with_group, family, no_key_or_group, non_negative,
    replies,
};

pub(crate) static FAMILY: Family = family(&[
    Command::new("xack", -4, WRITE | FAST, xack).key(RW | UPDATE).doc(
        "5.0.0",
        "key group id...",
        "Takes entries off a group's pending list.",
    ),
    Command::new("xnack", -7, WRITE | FAST, xnack).key(RW | UPDATE).doc(
        "8.8.0",
        "key group <SILENT|FAIL|FATAL> IDS (numids:integer id...) [RETRYCOUNT count:integer] \
         [FORCE]",
        "Gives pending entries back, for any consumer to claim at once.",
    ),
    Command::new("xpending", -3, READONLY, xpending).key(RO | ACCESS).tips(UNPREDICTABLE).doc(
        "5.0.0",
        "key group [[IDLE min-idle-time:integer] start end count:integer [consumer]]",
        "Sums up or lists the entries that a group has not acknowledged.",
    ),
]);

fn xack(ctx: &mut Context, args: Args) -> Result {
    let mut acknowledged = 0;
    if let Some(mut stream) = edit_with_group(ctx.step, args.key(1), args[2])? {
        let named = ids::parse_all(&args[3..])?;
        stream.edit_group(args[2], |group, _| {
            acknowledged = named.iter().filter(|&&id| group.acknowledge(id)).count();
        });
        if acknowledged > 0 {
            stream.changed_quietly();
        }
    }
    ctx.reply.count(acknowledged);
    Ok(())
}

/// What giving an entry back does to its delivery count.
enum Recount {
    Undo,
    Keep,
    Set(u64),
}

struct Release {
    ids: ids::Ids,
    recount: Recount,
    /// An entry that is not pending becomes so.
    force: bool,
}

impl Release {
    fn parse(args: Args) -> Result<Self> {
        let mut recount = match Keyword::new(args[3]).bytes() {
            b"SILENT" => Recount::Undo,
            b"FAIL" => Recount::Keep,
            b"FATAL" => Recount::Set(i64::MAX as u64),
            _ => return Err(Error::message("mode must be SILENT, FAIL, or FATAL")),
        };
        let (mut options, mut named, mut force) = (args.options(4), None, false);
        while let Some(name) = options.keyword() {
            match (name.bytes(), options.rest()) {
                (b"IDS", [_, ..]) => {
                    let count = at_least(options.value()?, 1, "numids must be a positive integer")?;
                    let too_few = Error::message("number of IDs doesn't match numids");
                    named = Some(options.take(count).ok_or(too_few)?);
                }
                (b"RETRYCOUNT", [_, ..]) => {
                    let negative = |_| Error::message("Invalid RETRYCOUNT value, must be >= 0");
                    recount = Recount::Set(u64::try_from(options.integer()?).map_err(negative)?);
                }
                (b"FORCE", _) => force = true,
                _ => {
                    let name = quoted(options.last());
                    return Err(Error::message(format!("Unrecognized XNACK option '{name}'")));
                }
            }
        }
        let named = named.ok_or(Error::message("syntax error, expected IDS keyword"))?;
        Ok(Self { ids: ids::parse_all(named)?, recount, force })
    }
}

fn xnack(ctx: &mut Context, args: Args) -> Result {
    let mut stream = edit_named_group(ctx.step, args)?;
    let (release, mut released) = (Release::parse(args)?, 0);
    stream.edit_group(args[2], |group, entries| {
        for id in release.ids {
            let deliveries = match group.pending(id) {
                Some(pending) => pending.delivery_count,
                None if release.force && entries.get(id).is_some() => 0,
                None => continue,
            };
            let deliveries = match release.recount {
                Recount::Undo => deliveries.saturating_sub(1),
                Recount::Keep => deliveries,
                Recount::Set(count) => count,
            };
            group.release(id, deliveries);
            released += 1;
        }
    });
    if released > 0 {
        stream.changed_quietly();
        drop(stream);
        engine::wake_waiters(ctx.step, args.key(1));
    }
    ctx.reply.count(released);
    Ok(())
}

/// A consumer's pending entries with these ids.
pub(super) fn pending_for(
    group: &Group,
    consumer: &Consumer,
    ids: RangeInclusive<StreamId>,
) -> impl Iterator<Item = (StreamId, Pending)> {
    consumer.pending_ids(ids).filter_map(|id| Some((id, group.pending(id)?)))
}

/// It is empty for an entry without an owner.
pub(super) fn owner_name(group: &Group, pending: Pending) -> &[u8] {
    pending.owner.map(|owner| group.consumer(owner).name()).unwrap_or_default()
}

struct Listing<'a> {
    min_idle: u64,
    ids: RangeInclusive<StreamId>,
    most: usize,
    consumer: Option<&'a [u8]>,
}

impl<'a> Listing<'a> {
    fn parse(words: &[&'a [u8]]) -> Result<Self> {
        let (min_idle, rest) = match words {
            _ if !(3..=6).contains(&words.len()) => return Err(Error::Syntax),
            [name, idle, rest @ ..] if name.eq_ignore_ascii_case(b"IDLE") => (integer(idle)?, rest),
            _ => (0, words),
        };
        let [start, end, count, rest @ ..] = rest else { return Err(Error::Syntax) };
        Ok(Self {
            min_idle: non_negative(min_idle),
            most: non_negative(integer(count)?) as usize,
            ids: ids::parse_interval(start, end)?,
            consumer: rest.first().copied(),
        })
    }

    fn reply(&self, reply: &mut Reply, group: &Group, now: u64) {
        let mut list = |found: &mut dyn Iterator<Item = (StreamId, Pending)>| {
            let idle = found.filter(|&(_, pending)| has_idled(pending, self.min_idle, now));
            replies::array(reply, idle.take(self.most), |reply, (id, pending)| {
                let idle = now.saturating_sub(pending.delivered_at) as i64;
                reply.array(4);
                reply.bulk(spell(id));
                reply.bulk(owner_name(group, pending));
                reply.integer(pending.owner.map_or(-1, |_| idle));
                reply.integer(pending.delivery_count as i64);
            });
        };
        match self.consumer.map(|name| group.find_consumer(name)) {
            None => list(&mut group.pending_range(self.ids.clone())),
            Some(Some(id)) => list(&mut pending_for(group, group.consumer(id), self.ids.clone())),
            Some(None) => reply.array(0),
        }
    }
}

fn reply_summary(reply: &mut Reply, group: &Group) {
    let all = || group.pending_range(StreamId::MIN..=StreamId::MAX).map(|(id, _)| spell(id));
    reply.array(4);
    reply.count(group.pending_count());
    reply.bulk_or_null(all().next());
    reply.bulk_or_null(all().next_back());
    if group.pending_count() == 0 {
        return reply.null_array();
    }
    let owners = group.consumers().filter(|consumer| consumer.pending_count() > 0);
    replies::array(reply, owners, |reply, consumer| {
        reply.array(2);
        reply.bulk(consumer.name());
        reply.bulk_integer(consumer.pending_count());
    });
}

fn xpending(ctx: &mut Context, args: Args) -> Result {
    let listing = (args.len() > 3).then(|| Listing::parse(&args[3..])).transpose()?;
    let now = ctx.step.now().0;
    let group = ctx.step.read::<Stream>(args.key(1))?.and_then(|stream| stream.group(args[2]));
    let group = group.ok_or_else(|| no_key_or_group(args[1], args[2], ""))?;
    match listing {
        Some(listing) => listing.reply(ctx.reply, group, now),
        None => reply_summary(ctx.reply, group),
    }
    Ok(())
}
