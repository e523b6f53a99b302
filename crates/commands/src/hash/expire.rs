//! Setting, reading and clearing the deadlines of fields.

use engine::Rewrite;
use engine::prelude::*;
use keyspace::Now;
use smallvec::SmallVec;
use store::Hash;

use super::fields::{self, Block};
use super::{edit, family};
use crate::common::deadline::Unit;

pub(super) const HEXPIRE: Event = Event::hash("hexpire");

/// What a reply says of one field.
const NO_FIELD: i64 = -2;
const NO_DEADLINE: i64 = -1;
const REFUSED: i64 = 0;
const CHANGED: i64 = 1;
const DELETED: i64 = 2;

const FIELDS_ONLY: &str = "key FIELDS (numfields:integer field...)";

pub(crate) static FAMILY: Family = family(&[
    Command::new("hexpire", -6, WRITE | FAST, |ctx, args| expire(ctx, args, Unit::Seconds)).key(RW | UPDATE).doc("7.4.0", "key seconds:integer [NX|XX|GT|LT] FIELDS (numfields:integer field...)", "Gives fields a TTL in seconds."),
    Command::new("hpexpire", -6, WRITE | FAST, |ctx, args| expire(ctx, args, Unit::Millis)).key(RW | UPDATE).doc("7.4.0", "key milliseconds:integer [NX|XX|GT|LT] FIELDS (numfields:integer field...)", "Gives fields a TTL in milliseconds."),
    Command::new("hexpireat", -6, WRITE | FAST, |ctx, args| expire(ctx, args, Unit::UnixSeconds)).key(RW | UPDATE).doc("7.4.0", "key unix-time-seconds:unix-time [NX|XX|GT|LT] FIELDS (numfields:integer field...)", "Gives fields a deadline in Unix seconds."),
    Command::new("hpexpireat", -6, WRITE | FAST, |ctx, args| expire(ctx, args, Unit::UnixMillis)).key(RW | UPDATE).doc("7.4.0", "key unix-time-milliseconds:unix-time [NX|XX|GT|LT] FIELDS (numfields:integer field...)", "Gives fields a deadline in Unix milliseconds."),
    Command::new("hpersist", -5, WRITE | FAST, hpersist).key(RW | UPDATE).doc("7.4.0", FIELDS_ONLY, "Takes away the deadlines of fields."),
    Command::new("httl", -5, READONLY | FAST, |ctx, args| report(ctx, args, Unit::Seconds)).key(RO | ACCESS).tips("nondeterministic_output").doc("7.4.0", FIELDS_ONLY, "Gives the seconds that fields have left."),
    Command::new("hpttl", -5, READONLY | FAST, |ctx, args| report(ctx, args, Unit::Millis)).key(RO | ACCESS).tips("nondeterministic_output").doc("7.4.0", FIELDS_ONLY, "Gives the milliseconds that fields have left."),
    Command::new("hexpiretime", -5, READONLY | FAST, |ctx, args| report(ctx, args, Unit::UnixSeconds)).key(RO | ACCESS).doc("7.4.0", FIELDS_ONLY, "Gives the deadlines of fields in Unix seconds."),
    Command::new("hpexpiretime", -5, READONLY | FAST, |ctx, args| report(ctx, args, Unit::UnixMillis)).key(RO | ACCESS).doc("7.4.0", FIELDS_ONLY, "Gives the deadlines of fields in Unix milliseconds."),
]);

/// Gives fields one deadline, or none, and then announces and logs that as one change.
pub(super) struct Retiming<'a> {
    deadline: Option<u64>,
    /// The deadline has passed, so the fields go at once.
    deletes: bool,
    changed: SmallVec<[&'a [u8]; 8]>,
    /// The names and values of the fields that have gone.
    deleted: Vec<(Vec<u8>, Vec<u8>)>,
}

impl<'a> Retiming<'a> {
    pub(super) fn new(deadline: Option<u64>, now: Now) -> Self {
        let deletes = deadline.is_some_and(|deadline| now.has_reached(deadline));
        Self { deadline, deletes, changed: SmallVec::new(), deleted: Vec::new() }
    }

    /// `allows` sees the field's present deadline. Returns what to say of the field.
    pub(super) fn apply(
        &mut self,
        hash: &mut Hash,
        name: &'a [u8],
        allows: impl Fn(Option<u64>) -> bool,
    ) -> i64 {
        match hash.field(name).map(|field| field.deadline) {
            None => return NO_FIELD,
            Some(None) if self.deadline.is_none() => return NO_DEADLINE,
            Some(old) if !allows(old) => return REFUSED,
            Some(_) => self.changed.push(name),
        }
        if self.deletes {
            self.deleted.extend(hash.get(name).map(|value| (name.to_vec(), value.to_vec())));
            hash.remove(name);
            DELETED
        } else {
            hash.set_deadline(name, self.deadline);
            CHANGED
        }
    }

    pub(super) fn finish(self, hash: &mut Edit<Hash>, key: &[u8], log: &mut Rewrite) {
        if self.changed.is_empty() {
            return;
        }
        if self.deletes {
            hash.expired_at_once(&self.deleted);
            return log.instead(|log| _ = log.word("HDEL").word(key).words(&self.changed));
        }
        let (event, command) = match self.deadline {
            Some(_) => (HEXPIRE, "HPEXPIREAT"),
            None => (Event::hash("hpersist"), "HPERSIST"),
        };
        hash.changed(event);
        log.instead(|log| {
            log.word(command).word(key);
            if let Some(deadline) = self.deadline {
                log.number(deadline);
            }
            log.word("FIELDS").number(self.changed.len()).words(&self.changed);
        });
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Condition {
    Untimed,
    Timed,
    Later,
    Sooner,
}

impl Condition {
    fn allows(self, old: Option<u64>, new: u64) -> bool {
        match self {
            Self::Untimed => old.is_none(),
            Self::Timed => old.is_some(),
            Self::Later => old.is_some_and(|old| new > old),
            Self::Sooner => old.is_none_or(|old| new < old),
        }
    }
}

fn condition_and_names<'a>(args: Args<'a>) -> Result<(Option<Condition>, &'a [&'a [u8]])> {
    const BLOCK: Block = Block {
        words_per_field: 1,
        bad_count: "Parameter `numFields` should be greater than 0",
        cut_short: Some("FIELDS requires at least numfields and one field argument"),
    };
    let (mut condition, mut several) = (None, false);
    let names = BLOCK.read(args, 3, |keyword, _| {
        let new = match keyword.bytes() {
            b"NX" => Condition::Untimed,
            b"XX" => Condition::Timed,
            b"GT" => Condition::Later,
            b"LT" => Condition::Sooner,
            _ => return Ok(false),
        };
        several |= condition.replace(new).is_some_and(|old| old != new);
        Ok(true)
    })?;
    if several {
        return Err(Error::message("Multiple condition flags specified"));
    }
    Ok((condition, names))
}

fn expire(ctx: &mut Context, args: Args, unit: Unit) -> Result {
    let (now, source, command) = (ctx.step.now(), ctx.step.source(), ctx.command_name());
    let mut hash = edit(ctx.step, args)?;
    let deadline = fields::deadline(unit, args[2], now, source, command)?;
    let (condition, names) = condition_and_names(args)?;
    let allows = |old| condition.is_none_or(|condition| condition.allows(old, deadline));
    let mut retiming = Retiming::new(Some(deadline), now);
    ctx.reply.array(names.len());
    names.iter().for_each(|name| ctx.reply.integer(retiming.apply(&mut hash, name, allows)));
    retiming.finish(&mut hash, args[1], ctx.log);
    Ok(())
}

fn hpersist(ctx: &mut Context, args: Args) -> Result {
    let mut retiming = Retiming::new(None, ctx.step.now());
    let mut hash = edit(ctx.step, args)?;
    let names = fields::after_key(args)?;
    ctx.reply.array(names.len());
    names.iter().for_each(|name| ctx.reply.integer(retiming.apply(&mut hash, name, |_| true)));
    retiming.finish(&mut hash, args[1], ctx.log);
    Ok(())
}

fn report(ctx: &mut Context, args: Args, unit: Unit) -> Result {
    let now = ctx.step.now();
    let hash = ctx.step.read::<Hash>(args.key(1))?;
    let names = fields::after_key(args)?;
    let in_unit = |deadline: u64| match unit {
        Unit::Seconds => now.until(deadline).div_ceil(1000),
        Unit::Millis => now.until(deadline),
        Unit::UnixSeconds => deadline.div_ceil(1000),
        Unit::UnixMillis => deadline,
    };
    ctx.reply.array(names.len());
    for name in names {
        ctx.reply.integer(match hash.and_then(|hash| hash.field(name)) {
            Some(field) => field.deadline.map_or(NO_DEADLINE, |deadline| in_unit(deadline) as i64),
            None => NO_FIELD,
        });
    }
    Ok(())
}
