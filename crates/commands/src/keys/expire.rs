//! Setting and reading keys' deadlines.

use engine::prelude::*;

use super::family;
use crate::common::deadline::Unit::{Millis, Seconds, UnixMillis, UnixSeconds};
use crate::common::deadline::{self, Unit, expire_at, log_deadline};

pub(crate) static FAMILY: Family = family(&[
    Command::new("expire", -3, WRITE | FAST, |ctx, args| expire(ctx, args, Seconds))
        .key(RW | UPDATE)
        .doc("1.0.0", "key seconds:integer [NX|XX|GT|LT]", "Sets a key's TTL in seconds."),
    Command::new("pexpire", -3, WRITE | FAST, |ctx, args| expire(ctx, args, Millis))
        .key(RW | UPDATE)
        .doc(
            "2.6.0",
            "key milliseconds:integer [NX|XX|GT|LT]",
            "Sets a key's TTL in milliseconds.",
        ),
    Command::new("expireat", -3, WRITE | FAST, |ctx, args| expire(ctx, args, UnixSeconds))
        .key(RW | UPDATE)
        .doc(
            "1.2.0",
            "key unix-time-seconds:unix-time [NX|XX|GT|LT]",
            "Sets a key's deadline in Unix seconds.",
        ),
    Command::new("pexpireat", -3, WRITE | FAST, |ctx, args| expire(ctx, args, UnixMillis))
        .key(RW | UPDATE)
        .doc(
            "2.6.0",
            "key unix-time-milliseconds:unix-time [NX|XX|GT|LT]",
            "Sets a key's deadline in Unix milliseconds.",
        ),
    Command::new("persist", 2, WRITE | FAST, persist).key(RW | UPDATE).doc(
        "2.2.0",
        "key",
        "Takes a key's deadline away.",
    ),
    Command::new("ttl", 2, READONLY | FAST, |ctx, args| ttl(ctx, args, Seconds))
        .key(RO | ACCESS)
        .tips("nondeterministic_output")
        .doc("1.0.0", "key", "Gives the seconds that a key has left."),
    Command::new("pttl", 2, READONLY | FAST, |ctx, args| ttl(ctx, args, Millis))
        .key(RO | ACCESS)
        .tips("nondeterministic_output")
        .doc("2.6.0", "key", "Gives the milliseconds that a key has left."),
    Command::new("expiretime", 2, READONLY | FAST, |ctx, args| ttl(ctx, args, UnixSeconds))
        .key(RO | ACCESS)
        .doc("7.0.0", "key", "Gives a key's deadline in Unix seconds."),
    Command::new("pexpiretime", 2, READONLY | FAST, |ctx, args| ttl(ctx, args, UnixMillis))
        .key(RO | ACCESS)
        .doc("7.0.0", "key", "Gives a key's deadline in Unix milliseconds."),
]);

#[derive(Default)]
struct Conditions {
    without_deadline: bool,
    with_deadline: bool,
    later: bool,
    earlier: bool,
}

impl Conditions {
    fn parse(mut options: Options) -> Result<Self> {
        let mut this = Self::default();
        while let Some(keyword) = options.keyword() {
            match keyword.bytes() {
                b"NX" => this.without_deadline = true,
                b"XX" => this.with_deadline = true,
                b"GT" => this.later = true,
                b"LT" => this.earlier = true,
                _ => {
                    return Err(Error::message(format!(
                        "Unsupported option {}",
                        quoted(options.last())
                    )));
                }
            }
        }
        if this.without_deadline && (this.with_deadline || this.later || this.earlier) {
            Err(Error::message("NX and XX, GT or LT options at the same time are not compatible"))
        } else if this.later && this.earlier {
            Err(Error::message("GT and LT options at the same time are not compatible"))
        } else {
            Ok(this)
        }
    }

    /// No deadline counts as later than any.
    fn allow(&self, old: Option<u64>, new: u64) -> bool {
        match old {
            None => !self.with_deadline && !self.later,
            Some(old) => {
                !self.without_deadline && (!self.later || new > old) && (!self.earlier || new < old)
            }
        }
    }
}

fn expire(ctx: &mut Context, args: Args, unit: Unit) -> Result {
    let (conditions, key, now) = (Conditions::parse(args.options(3))?, args.key(1), ctx.step.now());
    let deadline = unit.deadline(args.integer(2)?, now);
    let deadline = deadline.ok_or(Error::InvalidExpireTime(ctx.command_name()))?.max(0) as u64;
    let mut guard = ctx.step.key_mut(key)?;
    let applies = guard.exists() && conditions.allow(guard.deadline(), deadline);
    if applies {
        expire_at(&mut guard, deadline, now);
        log_deadline(ctx, key, deadline);
    }
    ctx.reply.flag(applies);
    Ok(())
}

fn persist(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.flag(deadline::persist(&mut ctx.step.key_mut(args.key(1))?));
    Ok(())
}

fn ttl(ctx: &mut Context, args: Args, unit: Unit) -> Result {
    let now = ctx.step.now();
    let in_unit = |deadline: u64| match unit {
        Seconds => (now.until(deadline) + 500) / 1000,
        Millis => now.until(deadline),
        UnixSeconds => (deadline + 500) / 1000,
        UnixMillis => deadline,
    };
    ctx.reply.integer(match ctx.step.inspect(args.key(1))? {
        None => -2,
        Some(entry) => entry.deadline().map_or(-1, |deadline| in_unit(deadline) as i64),
    });
    Ok(())
}
