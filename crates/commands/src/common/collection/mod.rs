//! What the collections have in common.

pub(crate) mod random;

use std::cmp::Ordering;
use std::ops::Range;

use engine::Rewrite;
use engine::prelude::*;
use fastrand::Rng;
use keyspace::Expiring;
use rdb::Encoder;
use resp::Reply;
use smallvec::SmallVec;
use store::{Cursor, Object, Stored, Typed};

use crate::common::scan::{Scan, reply_header};

pub(crate) trait Collection: Typed {
    /// A name, with its value or score if it has one.
    type Member<'a>: Copy;

    fn len(&self) -> usize;
    /// Whether [`Self::random`] takes constant time.
    fn picks_quickly(&self) -> bool;
    fn members(&self) -> impl Iterator<Item = Self::Member<'_>>;
    fn random(&self, rng: &mut Rng) -> Option<Self::Member<'_>>;
    fn scan<'a>(&'a self, cursor: Cursor, visit: impl FnMut(Self::Member<'a>)) -> Cursor;
    fn remove(&mut self, name: &[u8]) -> bool;
    fn name<'m>(member: &'m Self::Member<'_>) -> &'m [u8];

    /// Replies with what goes with a name, if anything does.
    fn reply_value(_: &mut Reply, _: &Self::Member<'_>) {}

    /// As [`Self::reply_value`], for a scan, which gives only strings.
    fn reply_value_as_text(reply: &mut Reply, member: &Self::Member<'_>) {
        Self::reply_value(reply, member);
    }
}

/// Starts an array of members. RESP3 nests each name with its value, and RESP2 does not.
#[inline]
pub(crate) fn reply_members_header(reply: &mut Reply, count: usize, with_values: bool) {
    reply.array(if with_values && !reply.is_resp3() { count * 2 } else { count });
}

#[inline]
pub(crate) fn reply_member<C: Collection>(
    reply: &mut Reply,
    member: &C::Member<'_>,
    with_value: bool,
) {
    if with_value && reply.is_resp3() {
        reply.array(2);
    }
    reply.bulk(C::name(member));
    if with_value {
        C::reply_value(reply, member);
    }
}

/// HLEN, SCARD and ZCARD.
pub(crate) fn len<C: Collection>(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.count(ctx.step.read::<C>(args.key(1))?.map_or(0, C::len));
    Ok(())
}

/// The collection of a command that touches only the members that it names, or an empty one.
#[inline(always)]
pub(crate) fn edit<'a, C: Expiring>(step: &'a mut Step, args: Args<'a>) -> Result<Edit<'a, C>> {
    step.key_mut_for_members::<C>(args.key(1), &args[2..])?.edit_or_create()
}

/// HDEL, SREM and ZREM.
pub(crate) fn remove<C: Collection + Expiring>(ctx: &mut Context, args: Args) -> Result {
    let mut removed = SmallVec::<[&[u8]; 8]>::new();
    if let Some(mut edit) =
        ctx.step.key_mut_for_members::<C>(args.key(1), &args[2..])?.edit::<C>()?
    {
        removed.extend(args[2..].iter().copied().filter(|name| edit.remove(name)));
        match C::TYPE {
            _ if removed.is_empty() => {}
            // Redis names the members in the events of hashes only.
            Type::Hash => edit.changed_members(C::NAMES.removed, removed.iter().copied()),
            _ => edit.changed(C::NAMES.removed),
        }
    }
    ctx.reply.count(removed.len());
    Ok(())
}

/// Logs the removal of members by their names, for a command that has picked them itself.
pub(crate) fn log_removal<C: Expiring>(log: &mut Rewrite, key: &[u8], names: &[Vec<u8>]) {
    /// Keeps a replica from having to read one enormous command.
    const MEMBERS_PER_COMMAND: usize = 1024;
    for names in names.chunks(MEMBERS_PER_COMMAND) {
        log.instead(|log| _ = log.word(C::NAMES.remove_command).word(key).words(names));
    }
}

/// Ends a command that stores what it has made of other keys. An empty value deletes the key.
pub(crate) fn store<T: Typed + Object>(
    ctx: &mut Context,
    key: Key,
    value: T,
    event: Event,
) -> Result {
    let may_have_skipped_members = ctx.step.hides_members();
    let mut guard = ctx.step.key_mut(key)?;
    guard.store(value, event);
    // A replica would count the due members that its primary has yet to remove.
    if may_have_skipped_members {
        ctx.log.instead(|log| match guard.entry() {
            Some(entry) => {
                let payload = Encoder::new(ctx.config.rdbcompression).dump(entry);
                log.word("RESTORE").word(key.name).number(0).word(payload).word("REPLACE");
            }
            None => _ = log.deletion(key.name, ctx.config.lazyfree_lazy_server_del),
        });
    }
    Ok(())
}

/// HSCAN, SSCAN and ZSCAN.
pub(crate) fn scan<C: Collection>(ctx: &mut Context, args: Args) -> Result {
    let mut scan = Scan::new(args[2])?;
    let Some(collection) = ctx.step.read::<C>(args.key(1))? else {
        reply_header(ctx.reply, 0, 0);
        return Ok(());
    };
    let mut with_values = C::Stored::TYPE != Type::Set;
    scan.read_options(args.options(3), |keyword, _| match keyword.bytes() {
        b"NOVALUES" if C::Stored::TYPE == Type::Hash => {
            with_values = false;
            Ok(())
        }
        b"NOSCORES" if C::Stored::TYPE == Type::SortedSet => {
            with_values = false;
            Ok(())
        }
        b"NOVALUES" => Err(Error::message("NOVALUES option can only be used in HSCAN")),
        _ => Err(Error::Syntax),
    })?;
    expect_work(scan.count.min(collection.len()));
    let mut found = Vec::new();
    let next = scan.walk(Cursor(scan.cursor), &mut found, |cursor, found| {
        collection.scan(cursor, |member| found.push(member))
    });
    found.retain(|member| scan.matches(C::name(member)));
    reply_header(ctx.reply, next.0, found.len() * (1 + usize::from(with_values)));
    for member in &found {
        ctx.reply.bulk(C::name(member));
        if with_values {
            C::reply_value_as_text(ctx.reply, member);
        }
    }
    Ok(())
}

/// The count of SPOP, ZPOPMIN and ZPOPMAX.
pub(crate) fn pop_count(args: Args) -> Result<Option<usize>> {
    match args[2..] {
        [] => Ok(None),
        [count] => {
            let count = integer(count).ok().and_then(|count| usize::try_from(count).ok());
            count.map(Some).ok_or(Error::NotPositive)
        }
        _ => Err(Error::Syntax),
    }
}

/// The options of SINTERCARD and ZINTERCARD: where to stop counting.
pub(crate) fn count_limit(mut options: Options) -> Result<usize> {
    let mut limit = 0;
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"LIMIT" => limit = at_least(options.value()?, 0, "LIMIT can't be negative")?,
            _ => return Err(Error::Syntax),
        }
    }
    Ok(if limit == 0 { usize::MAX } else { limit })
}

/// Whether a difference is cheaper by looking up each of the first collection's members in all the
/// others than by striking each of their members off a copy of the first.
pub(crate) fn probing_is_cheaper(first: usize, others: impl Iterator<Item = usize>) -> bool {
    let (count, members) = others.fold((0, 0), |(count, members), len| (count + 1, members + len));
    // A lookup that succeeds spares the rest, and is cheaper than a removal.
    first.saturating_mul(count) / 2 <= first + members
}

/// Keeps the first `count` items of an order and sorts them, without sorting the rest.
pub(crate) fn keep_first<T>(items: &mut Vec<T>, count: usize, order: impl Fn(&T, &T) -> Ordering) {
    if count < items.len() {
        items.select_nth_unstable_by(count, &order);
        items.truncate(count);
    }
    items.sort_unstable_by(order);
}

/// The arguments of LMPOP and ZMPOP, which start at `first`: the keys' indexes, an end and a count.
pub(crate) fn multi_pop<End>(
    args: Args,
    first: usize,
    parse_end: fn(&[u8]) -> Result<End>,
) -> Result<(Range<usize>, End, usize)> {
    let keys = first + 1..first + 1 + at_least(args[first], 1, "numkeys should be greater than 0")?;
    let mut options = args.options(keys.end);
    let (end, mut count) = (parse_end(options.value()?)?, None);
    while let Some(keyword) = options.keyword() {
        if keyword.bytes() != b"COUNT" || count.is_some() {
            return Err(Error::Syntax);
        }
        count = Some(at_least(options.value()?, 1, "count should be greater than 0")?);
    }
    Ok((keys, end, count.unwrap_or(1)))
}
