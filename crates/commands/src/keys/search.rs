//! Finding keys without knowing their names.

use std::iter;

use engine::prelude::*;
use fastrand::Rng;
use keyspace::Now;
use smallvec::SmallVec;
use store::{Entry, Item, Partition, PartitionCursor, STRIPES};

use super::family;
use crate::common::scan::{Scan, reply_header};

/// How many keys of one stripe RANDOMKEY draws before it looks for one that is not due.
const RANDOM_TRIES: usize = 100;

// Some clients keep a cursor in a double.
const _: () = assert!(PartitionCursor::BITS + STRIPES.ilog2() <= f64::MANTISSA_DIGITS);

pub(crate) static FAMILY: Family = family(&[
    Command::new("keys", 2, READONLY, keys)
        .locks_everything()
        .acl(acl::DANGEROUS)
        .tips("request_policy:all_shards nondeterministic_output_order")
        .doc("1.0.0", "pattern:pattern", "Lists the keys that match a pattern."),
    Command::new("scan", -2, READONLY, scan)
        .locks(lock_all_if_nested)
        .tips("nondeterministic_output request_policy:special response_policy:special")
        .doc(
            "2.8.0",
            "cursor:integer [MATCH pattern:pattern] [COUNT count:integer] [TYPE type]",
            "Walks the keys a few at a time.",
        ),
    Command::new("randomkey", 1, READONLY, randomkey)
        .locks(lock_all_if_nested)
        .tips("request_policy:all_shards response_policy:special nondeterministic_output")
        .doc("1.0.0", "", "Gives any key."),
]);

/// Whether the key is gone, or its value will be once its due parts are.
fn has_due_parts(entry: &Entry, now: Now) -> bool {
    entry.has_timer() && entry.next_deadline().is_some_and(|deadline| now.has_reached(deadline))
}

/// Replies with the names of the `found` keys that are left after expiry, and returns how many.
/// Expiring one changes the table, so those that may be due wait in `doubtful`.
pub(super) fn reply_names<'a>(
    reply: &mut resp::Reply,
    found: impl Iterator<Item = &'a Entry>,
    now: Now,
    doubtful: &mut Vec<Vec<u8>>,
) -> usize {
    let mut replied = 0;
    for entry in found {
        if has_due_parts(entry, now) {
            doubtful.push(entry.key().to_vec());
        } else {
            reply.bulk(entry.key());
            replied += 1;
        }
    }
    replied
}

/// Expires what is due among these keys, replies with those that are left, and returns how many.
pub(super) fn reply_survivors(ctx: &mut Context, doubtful: &[Vec<u8>]) -> Result<usize> {
    let mut replied = 0;
    for name in doubtful {
        if ctx.step.quiet_key_mut(ctx.step.key(name))?.exists() {
            ctx.reply.bulk(name);
            replied += 1;
        }
    }
    Ok(replied)
}

fn keys(ctx: &mut Context, args: Args) -> Result {
    expect_work(ctx.step.key_count());
    let (mark, now) = (ctx.reply.mark(), ctx.step.now());
    let (mut count, mut doubtful) = (0, Vec::new());
    for partition in (0..STRIPES).flat_map(|stripe| ctx.step.partitions(stripe)) {
        partition.table().iter().take(4096).for_each(Item::prefetch);
        let is_wanted = |name| glob::matches(args[1], name) && !ctx.step.slot_states().hides(name);
        let found = partition.table().iter().filter(|entry| is_wanted(entry.key()));
        count += reply_names(ctx.reply, found, now, &mut doubtful);
    }
    count += reply_survivors(ctx, &doubtful)?;
    ctx.reply.insert(mark, |reply| reply.array(count));
    Ok(())
}

pub(super) fn enter_stripe(ctx: &mut Context, stripe: usize) -> Result {
    ctx.step.try_lock(stripe)?;
    // A snapshot or a log may have started while no stripe was held.
    ctx.step.refresh_mode();
    // So may a slot's migration.
    ctx.step.refresh_settings();
    Ok(())
}

pub(super) fn has_type(entry: &Entry, name: Option<&[u8]>) -> bool {
    name.is_none_or(|name| name.eq_ignore_ascii_case(entry.type_name().as_bytes()))
}

/// A cursor is a stripe's number, above the cursor within that stripe.
fn scan(ctx: &mut Context, args: Args) -> Result {
    let (mut scan, mut only_type) = (Scan::new(args[1])?, None);
    scan.read_options(args.options(2), |keyword, options| {
        if keyword.bytes() != b"TYPE" {
            return Err(Error::Syntax);
        }
        only_type = Some(options.value()?);
        Ok(())
    })?;
    if scan.count > 1000 {
        expect_work(scan.count.min(ctx.step.key_count()));
    }

    let (mark, now, db) = (ctx.reply.mark(), ctx.step.now(), ctx.step.db());
    let (mut count, mut doubtful) = (0, Vec::new());
    let mut stripe = (scan.cursor >> PartitionCursor::BITS) as usize;
    let mut cursor = PartitionCursor(scan.cursor % (1 << PartitionCursor::BITS));
    while stripe < STRIPES && scan.count > 0 {
        if doubtful.is_empty() {
            ctx.leave_stripes();
        }
        enter_stripe(ctx, stripe)?;
        let databases = ctx.step.databases(stripe).expect("the stripe is held");
        let mut found = SmallVec::<[&Entry; 128]>::new();
        for _ in 0..scan.most_steps() {
            cursor = databases.scan(db, cursor, |entry| {
                entry.prefetch();
                found.push(entry);
            });
            if cursor.is_done() || found.len() >= scan.count {
                break;
            }
        }
        scan.count = scan.count.saturating_sub(found.len());
        let wanted =
            found.iter().copied().filter(|it| scan.matches(it.key()) && has_type(it, only_type));
        let wanted = wanted.filter(|entry| !ctx.step.slot_states().hides(entry.key()));
        count += reply_names(ctx.reply, wanted, now, &mut doubtful);
        if !cursor.is_done() {
            break;
        }
        stripe += 1;
    }
    count += reply_survivors(ctx, &doubtful)?;
    let next =
        if stripe < STRIPES { (stripe as u64) << PartitionCursor::BITS | cursor.0 } else { 0 };
    ctx.reply.insert(mark, |reply| reply_header(reply, next, count));
    Ok(())
}

fn is_empty(ctx: &mut Context) -> Result<bool> {
    ctx.step.try_lock_for_totals()?;
    Ok(ctx.step.key_count() == 0)
}

fn randomkey(ctx: &mut Context, _: Args) -> Result {
    let mut rng = Rng::new();
    // An odd stride visits every stripe, in an order that favours none.
    let (start, stride) = (rng.usize(..STRIPES), rng.usize(..STRIPES) | 1);
    let stripes = (0..STRIPES).map(|turn| (start + turn * stride) % STRIPES);

    for (turn, stripe) in stripes.clone().enumerate() {
        if turn == 1 && is_empty(ctx)? {
            break;
        }
        ctx.leave_stripes();
        if reply_random_key_in(ctx, stripe, &mut rng)? {
            return Ok(());
        }
    }
    // The only keys may have moved to stripes that were visited already, so this round keeps each.
    if !is_empty(ctx)? {
        for stripe in stripes {
            if reply_random_key_in(ctx, stripe, &mut rng)? {
                return Ok(());
            }
        }
    }
    ctx.reply.null();
    Ok(())
}

/// Replies with a key of this stripe, and says whether it has one.
fn reply_random_key_in(ctx: &mut Context, stripe: usize, rng: &mut Rng) -> Result<bool> {
    enter_stripe(ctx, stripe)?;
    let now = ctx.step.now();
    // A key that is due may be kept, as on a replica, so the tries are counted.
    for _ in 0..RANDOM_TRIES {
        let Some(entry) = random_entry(ctx.step.partitions(stripe), rng) else { return Ok(false) };
        if ctx.step.slot_states().hides(entry.key()) {
            continue;
        }
        let mut doubtful = Vec::new();
        if reply_names(ctx.reply, iter::once(entry), now, &mut doubtful) == 1
            || reply_survivors(ctx, &doubtful)? == 1
        {
            return Ok(true);
        }
    }
    let entries = ctx.step.partitions(stripe).iter().flat_map(|it| it.table().iter());
    let mut entries = entries.filter(|entry| !ctx.step.slot_states().hides(entry.key()));
    let Some(entry) = entries.find(|entry| !has_due_parts(entry, now)) else { return Ok(false) };
    ctx.reply.bulk(entry.key());
    Ok(true)
}

/// Any entry of these partitions, each as likely as the next.
fn random_entry<'a>(partitions: &'a [Partition], rng: &mut Rng) -> Option<&'a Entry> {
    let mut tables = partitions.iter().map(Partition::table);
    let keys: usize = tables.clone().map(|table| table.len()).sum();
    let (chosen, mut passed) = (rng.usize(..keys.max(1)), 0);
    let table = tables.find(|table| {
        passed += table.len();
        chosen < passed
    });
    table?.random(rng)
}
