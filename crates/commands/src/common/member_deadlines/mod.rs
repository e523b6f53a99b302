//! Setting, reading and clearing the deadlines of a hash's fields, and of the members of a set or a
//! sorted set. The three have the same nine commands.

pub(crate) mod block;
mod retiming;

use block::Block;
use engine::prelude::*;
use keyspace::Expiring;
use retiming::{NO_DEADLINE, NO_MEMBER};
pub(crate) use retiming::{Retiming, log_deadline};

use super::collection;
use super::deadline::Unit;

/// Declares the nine commands of one type, whose names start with `$prefix`.
macro_rules! commands {
    ($type:ty, $prefix:literal, since $since:literal, $members:literal in $block:literal) => {{
        use $crate::common::deadline::Unit;
        use $crate::common::member_deadlines::{expire, persist, report};
        &[
            Command::new(concat!($prefix, "expire"), -6, WRITE | FAST, |ctx, args| {
                expire::<$type>(ctx, args, Unit::Seconds)
            })
            .key(RW | UPDATE)
            .doc(
                $since,
                concat!("key seconds:integer [NX|XX|GT|LT] ", $block),
                concat!("Gives ", $members, " a TTL in seconds."),
            ),
            Command::new(concat!($prefix, "pexpire"), -6, WRITE | FAST, |ctx, args| {
                expire::<$type>(ctx, args, Unit::Millis)
            })
            .key(RW | UPDATE)
            .doc(
                $since,
                concat!("key milliseconds:integer [NX|XX|GT|LT] ", $block),
                concat!("Gives ", $members, " a TTL in milliseconds."),
            ),
            Command::new(concat!($prefix, "expireat"), -6, WRITE | FAST, |ctx, args| {
                expire::<$type>(ctx, args, Unit::UnixSeconds)
            })
            .key(RW | UPDATE)
            .doc(
                $since,
                concat!("key unix-time-seconds:unix-time [NX|XX|GT|LT] ", $block),
                concat!("Gives ", $members, " a deadline in Unix seconds."),
            ),
            Command::new(concat!($prefix, "pexpireat"), -6, WRITE | FAST, |ctx, args| {
                expire::<$type>(ctx, args, Unit::UnixMillis)
            })
            .key(RW | UPDATE)
            .doc(
                $since,
                concat!("key unix-time-milliseconds:unix-time [NX|XX|GT|LT] ", $block),
                concat!("Gives ", $members, " a deadline in Unix milliseconds."),
            ),
            Command::new(concat!($prefix, "persist"), -5, WRITE | FAST, persist::<$type>)
                .key(RW | UPDATE)
                .doc(
                    $since,
                    concat!("key ", $block),
                    concat!("Takes away the deadlines of ", $members, "."),
                ),
            Command::new(concat!($prefix, "ttl"), -5, READONLY | FAST, |ctx, args| {
                report::<$type>(ctx, args, Unit::Seconds)
            })
            .key(RO | ACCESS)
            .tips("nondeterministic_output")
            .doc(
                $since,
                concat!("key ", $block),
                concat!("Gives the seconds that ", $members, " have left."),
            ),
            Command::new(concat!($prefix, "pttl"), -5, READONLY | FAST, |ctx, args| {
                report::<$type>(ctx, args, Unit::Millis)
            })
            .key(RO | ACCESS)
            .tips("nondeterministic_output")
            .doc(
                $since,
                concat!("key ", $block),
                concat!("Gives the milliseconds that ", $members, " have left."),
            ),
            Command::new(concat!($prefix, "expiretime"), -5, READONLY | FAST, |ctx, args| {
                report::<$type>(ctx, args, Unit::UnixSeconds)
            })
            .key(RO | ACCESS)
            .doc(
                $since,
                concat!("key ", $block),
                concat!("Gives the deadlines of ", $members, " in Unix seconds."),
            ),
            Command::new(concat!($prefix, "pexpiretime"), -5, READONLY | FAST, |ctx, args| {
                report::<$type>(ctx, args, Unit::UnixMillis)
            })
            .key(RO | ACCESS)
            .doc(
                $since,
                concat!("key ", $block),
                concat!("Gives the deadlines of ", $members, " in Unix milliseconds."),
            ),
        ]
    }};
}
pub(crate) use commands;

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

fn condition_and_names<'a, T: Expiring>(
    args: Args<'a>,
) -> Result<(Option<Condition>, &'a [&'a [u8]])> {
    const BLOCK: Block = Block {
        words_per_field: 1,
        bad_count: "Parameter `numFields` should be greater than 0",
        cut_short: Some("FIELDS requires at least numfields and one field argument"),
    };
    let (mut condition, mut several) = (None, false);
    let names = BLOCK.read::<T>(args, 3, |keyword, _| {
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

pub(crate) fn expire<T: Expiring>(ctx: &mut Context, args: Args, unit: Unit) -> Result {
    let (now, source, command) = (ctx.step.now(), ctx.step.source(), ctx.command_name());
    let mut edit = collection::edit::<T>(ctx.step, args)?;
    let deadline = block::deadline(unit, args[2], now, source, command)?;
    let (condition, names) = condition_and_names::<T>(args)?;
    let allows = |old| condition.is_none_or(|condition| condition.allows(old, deadline));
    let mut retiming = Retiming::new(Some(deadline), now);
    ctx.reply.array(names.len());
    names.iter().for_each(|name| ctx.reply.integer(retiming.apply(&mut *edit, name, allows)));
    retiming.finish(&mut edit, args[1], ctx.log);
    Ok(())
}

pub(crate) fn persist<T: Expiring>(ctx: &mut Context, args: Args) -> Result {
    let mut retiming = Retiming::new(None, ctx.step.now());
    let mut edit = collection::edit::<T>(ctx.step, args)?;
    let names = block::after_key::<T>(args)?;
    ctx.reply.array(names.len());
    names.iter().for_each(|name| ctx.reply.integer(retiming.apply(&mut *edit, name, |_| true)));
    retiming.finish(&mut edit, args[1], ctx.log);
    Ok(())
}

pub(crate) fn report<T: Expiring>(ctx: &mut Context, args: Args, unit: Unit) -> Result {
    let now = ctx.step.now();
    let collection = ctx.step.read::<T>(args.key(1))?;
    let names = block::after_key::<T>(args)?;
    let in_unit = |deadline: u64| match unit {
        Unit::Seconds => now.until(deadline).div_ceil(1000),
        Unit::Millis => now.until(deadline),
        Unit::UnixSeconds => deadline.div_ceil(1000),
        Unit::UnixMillis => deadline,
    };
    ctx.reply.array(names.len());
    for name in names {
        ctx.reply.integer(match collection.and_then(|it| it.deadline_of(name)) {
            Some(deadline) => deadline.map_or(NO_DEADLINE, |deadline| in_unit(deadline) as i64),
            None => NO_MEMBER,
        });
    }
    Ok(())
}
