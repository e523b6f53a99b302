//! The four ways to write a deadline, and the options that carry them.

use engine::Timeout;
use engine::prelude::*;
use keyspace::Now;

use super::number::parse_double;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unit {
    Seconds,
    Millis,
    UnixSeconds,
    UnixMillis,
}

impl Unit {
    /// The Unix millisecond that `amount` means, unless it overflows.
    #[inline]
    pub(crate) fn deadline(self, amount: i64, now: Now) -> Option<i64> {
        match self {
            Self::Seconds => now.after(amount.checked_mul(1000)?),
            Self::Millis => now.after(amount),
            Self::UnixSeconds => amount.checked_mul(1000),
            Self::UnixMillis => Some(amount),
        }
    }

    /// The deadline for a word that must be a positive amount.
    #[inline]
    pub(crate) fn positive_deadline(
        self,
        word: &[u8],
        now: Now,
        command: &'static str,
    ) -> Result<u64> {
        let deadline = Some(integer(word)?)
            .filter(|&amount| amount > 0)
            .and_then(|amount| self.deadline(amount, now));
        deadline.map(|deadline| deadline as u64).ok_or(Error::InvalidExpireTime(command))
    }
}

/// What EX, PX, EXAT, PXAT, KEEPTTL or PERSIST asks for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum TtlOption<'a> {
    #[default]
    Unsaid,
    Keep,
    Persist,
    Set(Unit, &'a [u8]),
}

impl<'a> TtlOption<'a> {
    /// Reads the option if `keyword` is one. Saying the same one again replaces it.
    #[inline]
    pub(crate) fn read(&mut self, keyword: &Keyword, options: &mut Options<'a>) -> Result {
        let new = match keyword.bytes() {
            b"EX" => Self::Set(Unit::Seconds, options.value()?),
            b"PX" => Self::Set(Unit::Millis, options.value()?),
            b"EXAT" => Self::Set(Unit::UnixSeconds, options.value()?),
            b"PXAT" => Self::Set(Unit::UnixMillis, options.value()?),
            b"KEEPTTL" => Self::Keep,
            b"PERSIST" => Self::Persist,
            _ => return Err(Error::Syntax),
        };
        match (*self, new) {
            (Self::Set(old, _), Self::Set(unit, _)) if old == unit => {}
            (old, _) if old == Self::Unsaid || old == new => {}
            _ => return Err(Error::Syntax),
        }
        *self = new;
        Ok(())
    }

    #[inline]
    pub(crate) fn deadline(self, now: Now, command: &'static str) -> Result<Option<u64>> {
        match self {
            Self::Set(unit, word) => unit.positive_deadline(word, now, command).map(Some),
            _ => Ok(None),
        }
    }
}

/// Gives an existing key a deadline, or deletes it if that has passed. Says whether it is left.
pub(crate) fn expire_at(guard: &mut KeyMut, deadline: u64, now: Now) -> bool {
    if now.has_reached(deadline) {
        guard.expire_at_once(|| None);
        return false;
    }
    guard.set_deadline(Some(deadline));
    guard.notify(Event::EXPIRE);
    true
}

/// Takes a key's deadline away, and says whether it had one.
pub(crate) fn persist(guard: &mut KeyMut) -> bool {
    let had_deadline = guard.deadline().is_some();
    if had_deadline {
        guard.set_deadline(None);
        guard.notify(Event::PERSIST);
    }
    had_deadline
}

/// Logs what [`expire_at`] did, with the deadline made absolute.
pub(crate) fn log_deadline(ctx: &mut Context, key: Key, deadline: u64) {
    let passed = ctx.step.now().has_reached(deadline);
    ctx.log.instead(|record| {
        if passed {
            record.deletion(key.name, ctx.config.lazyfree_lazy_expire);
        } else {
            record.word("PEXPIREAT").word(key.name).number(deadline);
        }
    });
}

/// The timeout of a blocking command that takes it in seconds.
pub(crate) fn blocking_timeout(word: &[u8], now: Now) -> Result<Timeout> {
    let seconds =
        parse_double(word).ok_or(Error::message("timeout is not a float or out of range"))?;
    Timeout::from_seconds(seconds, now)
}
