//! Taking pending entries over from other consumers.

use engine::prelude::*;
use resp::Reply;
use store::{StreamEntry, StreamId};

use super::delivery::{Delivery, Names, has_idled};
use super::ids::{self, Ids, spell};
use super::{UNPREDICTABLE, edit_named_group, family, integer_or, non_negative, replies};

pub(crate) static FAMILY: Family = family(&[
    Command::new("xclaim", -6, WRITE | FAST, xclaim).key(RW | UPDATE).tips(UNPREDICTABLE).doc(
        "5.0.0",
        "key group consumer min-idle-time id... [IDLE ms:integer] \
         [TIME unix-time-milliseconds:unix-time] [RETRYCOUNT count:integer] [FORCE] [JUSTID] \
         [LASTID lastid]",
        "Gives a consumer the named pending entries, if they have been idle long enough.",
    ),
    Command::new("xautoclaim", -6, WRITE | FAST, xautoclaim)
        .key(RW | DELETE)
        .tips(UNPREDICTABLE)
        .doc(
            "6.2.0",
            "key group consumer min-idle-time start [COUNT count:integer] [JUSTID]",
            "Scans the pending entries, and gives a consumer those that have been idle long enough.",
        ),
]);

fn names(args: Args<'_>) -> Names<'_> {
    Names { key: args[1], group: args[2], consumer: args[3] }
}

/// How an entry is claimed.
#[derive(Default)]
struct Terms {
    min_idle: u64,
    delivered_at: Option<u64>,
    delivery_count: Option<u64>,
    just_id: bool,
    /// An entry that is not pending is claimed too.
    force: bool,
}

enum Claim<'a> {
    Taken(StreamEntry<'a>),
    Refused,
    Deleted,
}

impl Terms {
    fn claim<'a>(&self, delivery: &mut Delivery<'a>, id: StreamId) -> Claim<'a> {
        let Some(entry) = delivery.entries.get(id) else {
            delivery.drop_pending(id);
            return Claim::Deleted;
        };
        let deliveries = match delivery.group.pending(id) {
            Some(old) if has_idled(old, self.min_idle, delivery.now) => old.delivery_count,
            None if self.force => 1,
            _ => return Claim::Refused,
        };
        let count = self.delivery_count.unwrap_or(deliveries + u64::from(!self.just_id));
        delivery.assign(id, self.delivered_at.unwrap_or(delivery.now), count);
        Claim::Taken(entry)
    }

    fn reply(&self, reply: &mut Reply, entry: StreamEntry) {
        if self.just_id { reply.bulk(spell(entry.id)) } else { replies::entry(reply, entry) }
    }
}

/// XCLAIM's terms, and its LASTID.
fn parse_terms(min_idle: &[u8], mut options: Options, now: u64) -> Result<(Terms, StreamId)> {
    let min_idle = non_negative(integer_or(min_idle, "Invalid min-idle-time argument for XCLAIM")?);
    let (mut terms, mut last_id) = (Terms { min_idle, ..Terms::default() }, StreamId::MIN);
    let past = |time: i64| u64::try_from(time).ok().filter(|&time| time <= now);
    while let Some(name) = options.keyword() {
        match (name.bytes(), options.rest()) {
            (b"FORCE", _) => terms.force = true,
            (b"JUSTID", _) => terms.just_id = true,
            (b"IDLE", [_, ..]) => {
                let idle = integer_or(options.value()?, "Invalid IDLE option argument for XCLAIM")?;
                terms.delivered_at = past((now as i64).saturating_sub(idle));
            }
            (b"TIME", [_, ..]) => {
                let time = integer_or(options.value()?, "Invalid TIME option argument for XCLAIM")?;
                terms.delivered_at = past(time);
            }
            (b"RETRYCOUNT", [_, ..]) => {
                let fault = "Invalid RETRYCOUNT option argument for XCLAIM";
                terms.delivery_count = u64::try_from(integer_or(options.value()?, fault)?).ok();
            }
            (b"LASTID", [_, ..]) => last_id = ids::parse(options.value()?)?,
            _ => {
                let name = quoted(options.last());
                return Err(Error::message(format!("Unrecognized XCLAIM option '{name}'")));
            }
        }
    }
    Ok((terms, last_id))
}

fn xclaim(ctx: &mut Context, args: Args) -> Result {
    let now = ctx.step.now().0;
    let mut stream = edit_named_group(ctx.step, args)?;
    let wanted: Ids = args[5..].iter().map_while(|word| ids::parse(word).ok()).collect();
    let (terms, last_id) = parse_terms(args[4], args.options(5 + wanted.len()), now)?;
    Delivery::run(&mut stream, ctx.log, names(args), now, |delivery| {
        delivery.group.last_delivered = delivery.group.last_delivered.max(last_id);
        let taken = wanted.iter().filter_map(|&id| match terms.claim(delivery, id) {
            Claim::Taken(entry) => Some(entry),
            Claim::Refused | Claim::Deleted => None,
        });
        replies::array(ctx.reply, taken, |reply, entry| terms.reply(reply, entry));
    });
    drop(stream);
    if terms.delivered_at.is_some() {
        engine::wake_waiters(ctx.step, args.key(1));
    }
    Ok(())
}

fn xautoclaim(ctx: &mut Context, args: Args) -> Result {
    /// How many pending entries it looks at for each that it may claim.
    const EFFORT: usize = 10;
    const MAX_COUNT: usize = i64::MAX as usize / 16;
    const BAD_COUNT: &str = "COUNT must be > 0";

    let min_idle = integer_or(args[4], "Invalid min-idle-time argument for XAUTOCLAIM")?;
    let mut terms = Terms { min_idle: non_negative(min_idle), ..Terms::default() };
    let (start, mut options, mut most) = (ids::parse_start(args[5])?, args.options(6), 100);
    while let Some(name) = options.keyword() {
        match name.bytes() {
            b"COUNT" => most = at_least(options.value()?, 1, BAD_COUNT)?,
            b"JUSTID" => terms.just_id = true,
            _ => return Err(Error::Syntax),
        }
        if most > MAX_COUNT {
            return Err(Error::message(BAD_COUNT));
        }
    }

    let (now, reply) = (ctx.step.now().0, &mut *ctx.reply);
    let mut stream = edit_named_group(ctx.step, args)?;
    Delivery::run(&mut stream, ctx.log, names(args), now, |delivery| {
        let first_pending =
            |delivery: &Delivery, ids| delivery.group.pending_range(ids).next().map(|(id, _)| id);
        let mut cursor = first_pending(delivery, start..=StreamId::MAX);
        let (mark, mut taken, mut deleted) = (reply.mark(), 0, Ids::new());
        for _ in 0..most * EFFORT {
            let Some(id) = cursor.filter(|_| taken + deleted.len() < most) else { break };
            match terms.claim(delivery, id) {
                Claim::Taken(entry) => {
                    terms.reply(reply, entry);
                    taken += 1;
                }
                Claim::Deleted => deleted.push(id),
                Claim::Refused => {}
            }
            cursor = first_pending(delivery, ids::after(id));
        }
        reply.insert(mark, |reply| {
            reply.array(3);
            reply.bulk(spell(cursor.unwrap_or_default()));
            reply.array(taken);
        });
        reply.bulks(deleted.into_iter().map(spell));
    });
    Ok(())
}
