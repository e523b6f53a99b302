//! Reading and writing one whole string, with conditions and deadlines.

use engine::prelude::*;
use keyspace::Ttl;
use store::Entry;

use super::condition::{Condition, digest_of};
use super::{family, reply_value};
use crate::common::deadline::{TtlOption, Unit, expire_at, log_deadline, persist};

pub(crate) static FAMILY: Family = family(&[
    Command::new("get", 2, READONLY | FAST, get).key(RO | ACCESS).doc(
        "1.0.0",
        "key",
        "Gives a key's string.",
    ),
    Command::new("set", -3, WRITE | DENY_OOM, set)
        .key(RW | ACCESS | UPDATE | VARIABLE_FLAGS)
        .find_keys(keys_of_set)
        .doc(
            "1.0.0",
            "key value [NX|XX|IFEQ value|IFNE value|IFDEQ digest|IFDNE digest] [GET] \
             [EX seconds:integer|PX milliseconds:integer|EXAT unix-time-seconds:unix-time|\
             PXAT unix-time-milliseconds:unix-time|KEEPTTL]",
            "Stores a string in place of whatever the key holds.",
        ),
    Command::new("setnx", 3, WRITE | DENY_OOM | FAST, setnx).key(OW | INSERT).doc(
        "1.0.0",
        "key value",
        "Stores a string if the key does not exist.",
    ),
    Command::new("setex", 4, WRITE | DENY_OOM, |ctx, args| setex(ctx, args, Unit::Seconds))
        .key(OW | UPDATE)
        .doc("2.0.0", "key seconds:integer value", "Stores a string with a TTL in seconds."),
    Command::new("psetex", 4, WRITE | DENY_OOM, |ctx, args| setex(ctx, args, Unit::Millis))
        .key(OW | UPDATE)
        .doc(
            "2.6.0",
            "key milliseconds:integer value",
            "Stores a string with a TTL in milliseconds.",
        ),
    Command::new("getset", 3, WRITE | DENY_OOM | FAST, getset).key(RW | ACCESS | UPDATE).doc(
        "1.0.0",
        "key value",
        "Stores a string and gives the one that it replaces.",
    ),
    Command::new("getdel", 2, WRITE | FAST, getdel).key(RW | ACCESS | DELETE).doc(
        "6.2.0",
        "key",
        "Gives a key's string and deletes the key.",
    ),
    Command::new("getex", -2, WRITE | FAST, getex).key(RW | ACCESS | UPDATE).doc(
        "6.2.0",
        "key [EX seconds:integer|PX milliseconds:integer|EXAT unix-time-seconds:unix-time|\
         PXAT unix-time-milliseconds:unix-time|PERSIST]",
        "Gives a key's string and changes its deadline.",
    ),
    Command::new("delex", -2, WRITE | FAST, delex)
        .key(RW | DELETE | VARIABLE_FLAGS)
        .find_keys(|words, key| key(1, if words.len() > 2 { RW | DELETE } else { RM | DELETE }))
        .doc(
            "8.4.0",
            "key [IFEQ value|IFNE value|IFDEQ digest|IFDNE digest]",
            "Deletes a key if its string meets a condition.",
        ),
    Command::new("delifeq", 3, WRITE | FAST, delifeq).key(RM | DELETE).doc(
        "9.0.0",
        "key value",
        "Deletes a key if its string equals a value, as in Valkey.",
    ),
    Command::new("digest", 2, READONLY | FAST, digest).key(RO | ACCESS).doc(
        "8.4.0",
        "key",
        "Gives the XXH3 hash of a key's string.",
    ),
]);

fn get(ctx: &mut Context, args: Args) -> Result {
    reply_value(ctx.reply, ctx.step.find(args.key(1))?)
}

fn keys_of_set(words: &[&[u8]], key: &mut dyn FnMut(usize, u32)) {
    let reads = |word: &&[u8]| {
        matches!(Keyword::new(word).bytes(), b"GET" | b"IFEQ" | b"IFNE" | b"IFDEQ" | b"IFDNE")
    };
    key(1, if words[3..].iter().any(reads) { RW | ACCESS | UPDATE } else { OW | UPDATE });
}

fn set(ctx: &mut Context, args: Args) -> Result {
    if args.len() > 3 {
        return set_with_options(ctx, args);
    }
    put(&mut ctx.step.key_mut(args.key(1))?, args[2], Ttl::None);
    ctx.reply.ok();
    Ok(())
}

#[inline(always)]
pub(super) fn put(guard: &mut KeyMut, value: &[u8], ttl: Ttl) {
    guard.set_text(Text::compact(value), ttl);
    guard.notify(Event::string("set"));
}

fn set_with_options(ctx: &mut Context, args: Args) -> Result {
    let (mut condition, mut ttl, mut get) = (Condition::Always, TtlOption::Unsaid, false);
    let mut options = args.options(3);
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"GET" => get = true,
            b"PERSIST" => return Err(Error::Syntax),
            _ if condition.read(&keyword, &mut options)? => {}
            _ => ttl.read(&keyword, &mut options)?,
        }
    }
    store(ctx, args.key(1), args[2], condition, ttl, get)
}

#[inline]
fn store(
    ctx: &mut Context,
    key: Key,
    value: &[u8],
    condition: Condition,
    ttl: TtlOption,
    get: bool,
) -> Result {
    let now = ctx.step.now();
    let deadline = ttl.deadline(now, ctx.command_name())?;
    let mut guard = ctx.step.key_mut(key)?;
    if get {
        guard.count_read();
        reply_value(ctx.reply, guard.entry())?;
    }
    let goes_ahead = condition.holds(&guard)?;
    match (get, goes_ahead) {
        (true, _) => {}
        (false, true) => ctx.reply.ok(),
        (false, false) => ctx.reply.null(),
    }
    match deadline {
        _ if !goes_ahead => {}
        Some(deadline) if now.has_reached(deadline) => {
            guard.expire_at_once(|| Some(Entry::with_text(key, Text::Bytes(value))));
            log_deadline(ctx, key, deadline);
        }
        Some(deadline) => {
            put(&mut guard, value, Ttl::At(deadline));
            guard.notify(Event::EXPIRE);
            ctx.log
                .instead(|log| _ = log.words([b"SET", key.name, value, b"PXAT"]).number(deadline));
        }
        None => {
            let keep = ttl == TtlOption::Keep;
            put(&mut guard, value, if keep { Ttl::Keep } else { Ttl::None });
            ctx.log.instead(|log| {
                _ = log.words([b"SET", key.name, value]).words(keep.then_some("KEEPTTL"))
            });
        }
    }
    Ok(())
}

fn setnx(ctx: &mut Context, args: Args) -> Result {
    let mut guard = ctx.step.key_mut(args.key(1))?;
    ctx.reply.flag(!guard.exists());
    if !guard.exists() {
        put(&mut guard, args[2], Ttl::None);
    }
    Ok(())
}

fn setex(ctx: &mut Context, args: Args, unit: Unit) -> Result {
    store(ctx, args.key(1), args[3], Condition::Always, TtlOption::Set(unit, args[2]), false)
}

fn getset(ctx: &mut Context, args: Args) -> Result {
    store(ctx, args.key(1), args[2], Condition::Always, TtlOption::Unsaid, true)
}

fn getdel(ctx: &mut Context, args: Args) -> Result {
    let mut guard = ctx.step.key_mut(args.key(1))?;
    guard.count_read();
    reply_value(ctx.reply, guard.entry())?;
    if !ctx.reply.overflowed() {
        guard.delete();
        ctx.log.instead(|log| _ = log.word("DEL").word(args[1]));
    }
    Ok(())
}

fn getex(ctx: &mut Context, args: Args) -> Result {
    let (mut ttl, mut options) = (TtlOption::Unsaid, args.options(2));
    while let Some(keyword) = options.keyword() {
        ttl.read(&keyword, &mut options)?;
    }
    if ttl == TtlOption::Keep {
        return Err(Error::Syntax);
    }
    let (key, now) = (args.key(1), ctx.step.now());
    let mut guard = ctx.step.key_mut(key)?;
    guard.count_read();
    reply_value(ctx.reply, guard.entry())?;
    if !guard.exists() {
        return Ok(());
    }
    if let Some(deadline) = ttl.deadline(now, "getex")? {
        expire_at(&mut guard, deadline, now);
        log_deadline(ctx, key, deadline);
    } else if ttl == TtlOption::Persist && persist(&mut guard) {
        ctx.log.instead(|log| _ = log.word("PERSIST").word(key.name));
    }
    Ok(())
}

fn delex(ctx: &mut Context, args: Args) -> Result {
    if !matches!(args.len(), 2 | 4) {
        return Err(ctx.wrong_arity());
    }
    let mut guard = ctx.step.key_mut(args.key(1))?;
    let (mut condition, mut options) = (Condition::Always, args.options(2));
    if let Some(keyword) = options.keyword() {
        guard.count_read();
        let text = guard.text();
        let text = text.map_err(|_| {
            Error::message("Key should be of string type if conditions are specified")
        })?;
        if text.is_some() && !(condition.read(&keyword, &mut options)? && condition.compares()) {
            return Err(Error::message("Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE"));
        }
    }
    ctx.reply.flag(condition.holds(&guard)? && guard.delete());
    ctx.log.instead(|log| _ = log.word("DEL").word(args[1]));
    Ok(())
}

fn delifeq(ctx: &mut Context, args: Args) -> Result {
    let mut guard = ctx.step.key_mut(args.key(1))?;
    let is_equal = Condition::Equal(args[2]).holds(&guard)?;
    ctx.reply.flag(is_equal && guard.delete());
    ctx.log.instead(|log| _ = log.word("DEL").word(args[1]));
    Ok(())
}

fn digest(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.bulk_or_null(ctx.step.read_text(args.key(1))?.map(digest_of));
    Ok(())
}
