//! Strings as numbers.

use engine::prelude::*;

use super::family;
use crate::common::deadline::{TtlOption, expire_at, persist};
use crate::common::number::LongDouble;

const FLAGS: u32 = WRITE | DENY_OOM | FAST;
const KEY: u32 = RW | ACCESS | UPDATE;
const INCRBY: Event = Event::string("incrby");
const INCRBYFLOAT: Event = Event::string("incrbyfloat");

pub(crate) static FAMILY: Family =
    family(&[
        Command::new("incr", 2, FLAGS, |ctx, args| add(ctx, args, 1)).key(KEY).doc(
            "1.0.0",
            "key",
            "Adds one to an integer.",
        ),
        Command::new("decr", 2, FLAGS, |ctx, args| add(ctx, args, -1)).key(KEY).doc(
            "1.0.0",
            "key",
            "Takes one from an integer.",
        ),
        Command::new("incrby", 3, FLAGS, |ctx, args| add(ctx, args, args.integer(2)?))
            .key(KEY)
            .doc("1.0.0", "key increment:integer", "Adds to an integer."),
        Command::new("decrby", 3, FLAGS, decrby).key(KEY).doc(
            "1.0.0",
            "key decrement:integer",
            "Takes from an integer.",
        ),
        Command::new("incrbyfloat", 3, FLAGS, incrbyfloat).key(KEY).doc(
            "2.6.0",
            "key increment:double",
            "Adds to a decimal number.",
        ),
        Command::new("increx", -2, FLAGS, increx).key(KEY).doc(
            "8.8.0",
            "key [BYFLOAT increment:double|BYINT increment:integer] [SATURATE] [LBOUND lowerbound] \
         [UBOUND upperbound] [EX seconds:integer|PX milliseconds:integer|\
         EXAT unix-time-seconds:unix-time|PXAT unix-time-milliseconds:unix-time|PERSIST] [ENX]",
            "Adds to a number within bounds, and sets its deadline.",
        ),
    ]);

#[inline(always)]
fn stored_integer(guard: &KeyMut) -> Result<i64> {
    guard.text()?.map_or(Some(0), Text::integer).ok_or(Error::NotInteger)
}

fn stored_float(guard: &KeyMut) -> Result<LongDouble> {
    match guard.text()? {
        None => Ok(LongDouble::ZERO),
        Some(Text::Integer(value)) => Ok(value.into()),
        Some(Text::Bytes(bytes)) => LongDouble::parse(bytes).ok_or(Error::NotFloat),
    }
}

fn add(ctx: &mut Context, args: Args, increment: i64) -> Result {
    let mut guard = ctx.step.key_mut(args.key(1))?;
    let sum = stored_integer(&guard)?.checked_add(increment).ok_or(Error::Overflow)?;
    guard.update_text(Text::Integer(sum));
    guard.notify(INCRBY);
    ctx.reply.integer(sum);
    Ok(())
}

fn decrby(ctx: &mut Context, args: Args) -> Result {
    let increment =
        args.integer(2)?.checked_neg().ok_or(Error::message("decrement would overflow"))?;
    add(ctx, args, increment)
}

fn incrbyfloat(ctx: &mut Context, args: Args) -> Result {
    let mut guard = ctx.step.key_mut(args.key(1))?;
    let sum = stored_float(&guard)? + LongDouble::parse(args[2]).ok_or(Error::NotFloat)?;
    if !sum.is_finite() {
        return Err(Error::NotFinite);
    }
    let text = sum.to_string();
    guard.update_text(Text::Bytes(text.as_bytes()));
    guard.notify(INCRBYFLOAT);
    ctx.reply.bulk(&text);
    ctx.log.instead(|log| _ = log.word("SET").word(args[1]).word(&text).word("KEEPTTL"));
    Ok(())
}

/// INCREX's options.
#[derive(Default)]
struct Bounded<'a> {
    by_integer: Option<i64>,
    by_float: Option<LongDouble>,
    lower: Option<&'a [u8]>,
    upper: Option<&'a [u8]>,
    saturate: bool,
    ttl: TtlOption<'a>,
    /// ENX: a deadline that the key has already stays.
    keep_deadline: bool,
}

/// INCREX's arithmetic, in integers or in long doubles.
trait Number: Copy + PartialOrd + ToString {
    const EVENT: Event;
    const INVALID: &'static str;
    fn parse(word: &[u8]) -> Option<Self>;
    fn range() -> (Self, Self);
    fn stored(guard: &KeyMut) -> Result<Self>;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Option<Self>;
    fn reply(self, reply: &mut resp::Reply);
}

/// Wider than the values, so that a sum past either end can be compared with the bounds.
impl Number for i128 {
    const EVENT: Event = INCRBY;
    const INVALID: &'static str = "is not an integer or out of range";

    fn parse(word: &[u8]) -> Option<Self> {
        integer(word).ok().map(Self::from)
    }
    fn range() -> (Self, Self) {
        (i64::MIN.into(), i64::MAX.into())
    }
    fn stored(guard: &KeyMut) -> Result<Self> {
        stored_integer(guard).map(Self::from)
    }
    fn plus(self, other: Self) -> Self {
        self + other
    }
    fn minus(self, other: Self) -> Option<Self> {
        i64::try_from(self - other).ok().map(Self::from)
    }
    fn reply(self, reply: &mut resp::Reply) {
        reply.integer(self as i64);
    }
}

impl Number for LongDouble {
    const EVENT: Event = INCRBYFLOAT;
    const INVALID: &'static str = "is not a valid float";

    fn parse(word: &[u8]) -> Option<Self> {
        Self::parse(word)
    }
    fn range() -> (Self, Self) {
        (-Self::largest(), Self::largest())
    }
    fn stored(guard: &KeyMut) -> Result<Self> {
        Some(stored_float(guard)?)
            .filter(|value| value.is_finite())
            .ok_or(Error::message("value cannot be Infinity"))
    }
    fn plus(self, other: Self) -> Self {
        self + other
    }
    fn minus(self, other: Self) -> Option<Self> {
        Some(self + -other).filter(|difference| difference.is_finite())
    }
    fn reply(self, reply: &mut resp::Reply) {
        reply.decimal(self.to_string().as_bytes());
    }
}

fn number<N: Number>(word: &[u8], role: &str) -> Result<N> {
    N::parse(word).ok_or_else(|| Error::message(format!("{role} {}", N::INVALID)))
}

impl<'a> Bounded<'a> {
    fn parse(mut options: Options<'a>) -> Result<Self> {
        let mut this = Self::default();
        while let Some(keyword) = options.keyword() {
            let no_increment = this.by_integer.is_none() && this.by_float.is_none();
            match keyword.bytes() {
                b"BYINT" if no_increment => {
                    this.by_integer = Some(number::<i128>(options.value()?, "Increment")? as i64);
                }
                b"BYFLOAT" if no_increment => {
                    let increment = number::<LongDouble>(options.value()?, "Increment")?;
                    if !increment.is_finite() {
                        return Err(Error::message("BYFLOAT increment cannot be Infinity"));
                    }
                    this.by_float = Some(increment);
                }
                b"LBOUND" if this.lower.is_none() => this.lower = Some(options.value()?),
                b"UBOUND" if this.upper.is_none() => this.upper = Some(options.value()?),
                b"SATURATE" if !this.saturate => this.saturate = true,
                b"ENX" if !this.keep_deadline => this.keep_deadline = true,
                _ if this.ttl == TtlOption::Unsaid => this.ttl.read(&keyword, &mut options)?,
                _ => return Err(Error::Syntax),
            }
        }
        match (this.ttl, this.keep_deadline) {
            (TtlOption::Keep, _) | (TtlOption::Persist, true) => Err(Error::Syntax),
            _ => Ok(this),
        }
    }

    fn apply<N: Number>(&self, ctx: &mut Context, key: Key, increment: N) -> Result {
        let lower = self.lower.map_or(Ok(N::range().0), |word| number(word, "LBOUND"))?;
        let upper = self.upper.map_or(Ok(N::range().1), |word| number(word, "UBOUND"))?;
        if lower > upper {
            return Err(Error::message("LBOUND can't be greater than UBOUND"));
        }
        if self.keep_deadline && self.ttl == TtlOption::Unsaid {
            return Err(Error::message("ENX flag requires an expiration"));
        }
        let now = ctx.step.now();
        let deadline = self.ttl.deadline(now, "increx")?;
        let mut guard = ctx.step.key_mut(key)?;
        let (old, sum) = N::stored(&guard).map(|old| (old, old.plus(increment)))?;
        let bound = if sum < lower { Some(lower) } else { (sum > upper).then_some(upper) };
        let refused = bound.is_some() && !self.saturate;
        let new = if refused { old } else { bound.unwrap_or(sum) };
        let applied = new.minus(old).ok_or(Error::message("applied increment would overflow"))?;
        ctx.reply.array(2);
        new.reply(ctx.reply);
        applied.reply(ctx.reply);
        if refused {
            return Ok(());
        }
        let deadline = deadline.filter(|_| !self.keep_deadline || guard.deadline().is_none());
        let text = new.to_string();
        if deadline.is_some_and(|deadline| now.has_reached(deadline)) {
            guard.expire_at_once(|| {
                Some(store::Entry::with_text(key, Text::Bytes(text.as_bytes())))
            });
            ctx.log.instead(|log| _ = log.word("DEL").word(key.name));
            return Ok(());
        }
        guard.update_text(Text::compact(text.as_bytes()));
        guard.notify(N::EVENT);
        if let Some(deadline) = deadline {
            expire_at(&mut guard, deadline, now);
        } else if self.ttl == TtlOption::Persist {
            persist(&mut guard);
        }
        ctx.log.instead(|log| {
            log.word("SET").word(key.name).word(&text);
            if let Some(deadline) = guard.deadline() {
                log.word("PXAT").number(deadline);
            }
        });
        Ok(())
    }
}

fn increx(ctx: &mut Context, args: Args) -> Result {
    let bounded = Bounded::parse(args.options(2))?;
    match bounded.by_float {
        Some(increment) => bounded.apply(ctx, args.key(1), increment),
        None => bounded.apply(ctx, args.key(1), i128::from(bounded.by_integer.unwrap_or(1))),
    }
}
