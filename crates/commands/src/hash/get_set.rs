//! Reading or writing fields and changing their fate in one step.

use engine::prelude::*;
use keyspace::{Expiring, Now, Source, Ttl};
use resp::Reply;
use store::{Hash, TimedMembers};

use super::{HDEL, HSET, edit, family, limits};
use crate::common::deadline::Unit;
use crate::common::member_deadlines::Retiming;
use crate::common::member_deadlines::block::{self, Block};

pub(crate) static FAMILY: Family = family(&[
    Command::new("hgetdel", -5, WRITE | FAST, hgetdel).key(RW | ACCESS | DELETE).doc(
        "8.0.0",
        "key FIELDS (numfields:integer field...)",
        "Gives the values of fields and removes them.",
    ),
    Command::new("hgetex", -5, WRITE | FAST, hgetex).key(RW | ACCESS | UPDATE).doc(
        "8.0.0",
        "key [EX seconds:integer|PX milliseconds:integer|EXAT unix-time-seconds:unix-time|\
         PXAT unix-time-milliseconds:unix-time|PERSIST] FIELDS (numfields:integer field...)",
        "Gives the values of fields and changes their deadlines.",
    ),
    Command::new("hsetex", -6, WRITE | DENY_OOM | FAST, hsetex).key(RW | UPDATE).doc(
        "8.0.0",
        "key [FNX|FXX] [EX seconds:integer|PX milliseconds:integer|\
         EXAT unix-time-seconds:unix-time|PXAT unix-time-milliseconds:unix-time|KEEPTTL] \
         FIELDS (numfields:integer (field value)...)",
        "Stores fields with a deadline.",
    ),
]);

const NAMES: Block =
    Block { words_per_field: 1, bad_count: "invalid number of fields", cut_short: None };
const PAIRS: Block = Block { words_per_field: 2, ..NAMES };

/// Reads the one option about deadlines that a command may have.
struct TtlReader {
    /// The option that takes no time, and what it means.
    plain: (&'static str, Ttl),
    command: &'static str,
    now: Now,
    source: Source,
    found: Option<Ttl>,
}

impl TtlReader {
    fn new(ctx: &Context, plain: (&'static str, Ttl)) -> Self {
        Self {
            plain,
            command: ctx.command_name(),
            now: ctx.step.now(),
            source: ctx.step.source(),
            found: None,
        }
    }

    /// Says whether `keyword` is such an option.
    fn read(&mut self, keyword: &Keyword, options: &mut Options) -> Result<bool> {
        let (plain_name, plain) = self.plain;
        let unit = match keyword.bytes() {
            b"EX" => Some(Unit::Seconds),
            b"PX" => Some(Unit::Millis),
            b"EXAT" => Some(Unit::UnixSeconds),
            b"PXAT" => Some(Unit::UnixMillis),
            other if other == plain_name.as_bytes() => None,
            _ => return Ok(false),
        };
        if self.found.is_some() {
            return Err(Error::message(format!(
                "Only one of EX, PX, EXAT, PXAT or {plain_name} arguments can be specified"
            )));
        }
        self.found = Some(match unit {
            Some(unit) => {
                let word = options.value().map_err(|_| Error::message("missing expire time"))?;
                Ttl::At(block::deadline(unit, word, self.now, self.source, self.command)?)
            }
            None => plain,
        });
        Ok(true)
    }

    fn deadline(&self) -> Option<u64> {
        if let Some(Ttl::At(deadline)) = self.found { Some(deadline) } else { None }
    }
}

/// Whether the reply can take the values of these fields. If not, it fails, and they must stay.
fn has_room(reply: &mut Reply, hash: &Hash, names: &[&[u8]]) -> bool {
    reply.reserve_bulks(names.iter().map(|name| hash.get(name).map_or(0, <[u8]>::len)))
}

fn hgetdel(ctx: &mut Context, args: Args) -> Result {
    let mut hash = edit(ctx.step, args)?;
    let (names, mut removed) = (block::after_key::<Hash>(args)?, Vec::new());
    ctx.reply.array(names.len());
    if !has_room(ctx.reply, &hash, names) {
        return Ok(());
    }
    for name in names {
        ctx.reply.bulk_or_null(hash.get(name));
        removed.extend(hash.remove(name).then_some(*name));
    }
    if !removed.is_empty() {
        hash.changed_members(HDEL, removed);
        ctx.log.instead(|log| _ = log.word("HDEL").word(args[1]).words(names));
    }
    Ok(())
}

fn hgetex(ctx: &mut Context, args: Args) -> Result {
    let mut ttl = TtlReader::new(ctx, ("PERSIST", Ttl::None));
    let mut hash = edit(ctx.step, args)?;
    let names = NAMES.read::<Hash>(args, 2, |keyword, options| ttl.read(&keyword, options))?;
    let mut retiming = Retiming::new(ttl.deadline(), ttl.now);
    ctx.reply.array(names.len());
    if !has_room(ctx.reply, &hash, names) {
        return Ok(());
    }
    for name in names {
        ctx.reply.bulk_or_null(hash.get(name));
        if ttl.found.is_some() {
            retiming.apply(&mut *hash, name, |_| true);
        }
    }
    retiming.finish(&mut hash, args[1], ctx.log);
    Ok(())
}

fn hsetex(ctx: &mut Context, args: Args) -> Result {
    let (mut ttl, mut must_exist) = (TtlReader::new(ctx, ("KEEPTTL", Ttl::Keep)), None);
    let words = PAIRS.read::<Hash>(args, 2, |keyword, options| match keyword.bytes() {
        word @ (b"FNX" | b"FXX") => match must_exist.replace(word == b"FXX") {
            Some(_) => Err(Error::message("Only one of FXX or FNX arguments can be specified")),
            None => Ok(true),
        },
        _ => ttl.read(&keyword, options),
    })?;
    let (pairs, limits) = (words.as_chunks().0, limits(ctx.config));
    let names = pairs.iter().map(|[name, _]| name);
    let mut hash = edit(ctx.step, args)?;
    let goes_ahead =
        must_exist.is_none_or(|must| names.clone().all(|name| hash.get(name).is_some() == must));
    ctx.reply.flag(goes_ahead);
    if !goes_ahead {
        return Ok(());
    }
    // A deadline that is about to be replaced need not be cleared first.
    let insert = if ttl.found.is_some() { Hash::insert_keeping_deadline } else { Hash::insert };
    pairs.iter().for_each(|[name, value]| _ = insert(&mut hash, name, value, limits));
    hash.changed_members(HSET, names.clone().copied());
    match ttl.deadline() {
        Some(deadline) if ttl.now.has_reached(deadline) => {
            let mut retiming = Retiming::new(Some(deadline), ttl.now);
            names.for_each(|name| _ = retiming.apply(&mut *hash, name, |_| true));
            retiming.finish(&mut hash, args[1], ctx.log);
        }
        Some(deadline) => {
            names.clone().for_each(|name| _ = hash.set_deadline(name, Some(deadline)));
            hash.notify_of_members(Hash::NAMES.expire, names.copied());
            ctx.log.instead(|log| {
                log.word("HSETEX").word(args[1]).word("PXAT").number(deadline);
                log.word("FIELDS").number(pairs.len()).words(words);
            });
        }
        None => {}
    }
    Ok(())
}
