//! Finding keys without knowing their names.

use store::{Cursor, Entry, Item, STRIPES};

use super::family;
use crate::clock::Now;
use crate::commands::prelude::*;
use crate::commands::scan::{Scan, reply_header};
use crate::glob;

const RANDOM_TRIES: usize = 100;

pub(crate) static FAMILY: Family = family(&[
    Command::new("keys", 2, READONLY, keys)
        .locks_everything()
        .acl(acl::DANGEROUS)
        .tips("request_policy:all_shards nondeterministic_output_order")
        .doc("1.0.0", "pattern:pattern", "Lists the keys that match a pattern."),
    Command::new("scan", -2, READONLY, scan)
        .locks(roams)
        .tips("nondeterministic_output request_policy:special response_policy:special")
        .doc(
            "2.8.0",
            "cursor:integer [MATCH pattern:pattern] [COUNT count:integer] [TYPE type]",
            "Walks the keys a few at a time.",
        ),
    Command::new("randomkey", 1, READONLY, randomkey)
        .locks(roams)
        .tips("request_policy:all_shards response_policy:special nondeterministic_output")
        .doc("1.0.0", "", "Gives any key."),
]);

/// The command takes stripes as it meets them and starts over on a conflict, which a part of a
/// transaction cannot do.
fn roams(ctx: &mut Context, _: Args) -> std::result::Result<(), store::Conflict> {
    if ctx.client.nested { ctx.db.try_lock_all() } else { Ok(()) }
}

/// Whether the key is gone, or its value will be once its due parts are.
fn has_due_parts(entry: &Entry, now: Now) -> bool {
    entry.has_timer() && entry.next_deadline().is_some_and(|deadline| now.has_reached(deadline))
}

/// Replies with the names of the `found` keys that are left after expiry, and returns how many.
/// Expiring one changes the table, so those that may be due wait in `doubtful`.
fn reply_names<'a>(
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
fn reply_survivors(ctx: &mut Context, doubtful: &[Vec<u8>]) -> Result<usize> {
    let mut replied = 0;
    for name in doubtful {
        if ctx.db.quiet_slot(ctx.db.key(name))?.exists() {
            ctx.reply.bulk(name);
            replied += 1;
        }
    }
    Ok(replied)
}

fn keys(ctx: &mut Context, args: Args) -> Result {
    let (mark, now, mut count, mut doubtful) = (ctx.reply.mark(), ctx.db.now(), 0, Vec::new());
    for shard in (0..STRIPES).filter_map(|stripe| ctx.db.shard(stripe)) {
        shard.table().iter().take(4096).for_each(Item::prefetch);
        let found = shard.table().iter().filter(|entry| glob::matches(args[1], entry.key()));
        count += reply_names(&mut ctx.reply, found, now, &mut doubtful);
    }
    count += reply_survivors(ctx, &doubtful)?;
    ctx.reply.insert(mark, |reply| reply.array(count));
    Ok(())
}

/// A cursor is a stripe and the cursor within its table. It stays below 2^53, for clients that
/// keep it in a double.
fn scan(ctx: &mut Context, args: Args) -> Result {
    let (mut scan, mut only_type) = (Scan::new(args[1])?, None);
    scan.read_options(args.options(2), |keyword, options| match keyword.bytes() {
        b"TYPE" => options.value().map(|name| only_type = Some(name)),
        _ => Err(Error::Syntax),
    })?;
    let (mark, now, mut count, mut doubtful) = (ctx.reply.mark(), ctx.db.now(), 0, Vec::new());
    let mut stripe = (scan.cursor >> Cursor::BITS) as usize;
    let mut cursor = Cursor(scan.cursor % (1 << Cursor::BITS));
    while stripe < STRIPES && scan.count > 0 {
        ctx.db.try_lock(stripe)?;
        let mut found = Vec::new();
        cursor = ctx.db.shard(stripe).map_or(Cursor::default(), |shard| {
            let step =
                |cursor, found: &mut Vec<_>| shard.table().scan(cursor, |entry| found.push(entry));
            scan.walk(cursor, &mut found, step)
        });
        scan.count = scan.count.saturating_sub(found.len());
        found.iter().for_each(|entry| entry.prefetch());
        let is_type = |entry: &Entry, name: &[u8]| {
            name.eq_ignore_ascii_case(entry.value_type().name().as_bytes())
        };
        found.retain(|entry| {
            scan.matches(entry.key()) && only_type.is_none_or(|name| is_type(entry, name))
        });
        count += reply_names(&mut ctx.reply, found.into_iter(), now, &mut doubtful);
        if !cursor.is_done() {
            break;
        }
        stripe += 1;
    }
    count += reply_survivors(ctx, &doubtful)?;
    let next = if stripe < STRIPES { (stripe as u64) << Cursor::BITS | cursor.0 } else { 0 };
    ctx.reply.insert(mark, |reply| reply_header(reply, next, count));
    Ok(())
}

fn randomkey(ctx: &mut Context, _: Args) -> Result {
    let mut rng = fastrand::Rng::new();
    // An odd stride visits every stripe, in an order that favours none.
    let (start, stride) = (rng.usize(..STRIPES), rng.usize(..STRIPES) | 1);
    for stripe in (0..STRIPES).map(|step| (start + step * stride) % STRIPES) {
        ctx.db.try_lock(stripe)?;
        // A key that is due may be kept, as on a replica, so the tries are counted.
        for _ in 0..RANDOM_TRIES {
            let entry = ctx.db.shard(stripe).and_then(|shard| shard.table().random(&mut rng));
            let Some(name) = entry.map(|entry| entry.key().to_vec()) else { break };
            if reply_survivors(ctx, &[name])? == 1 {
                return Ok(());
            }
        }
        let mut entries = ctx.db.shard(stripe).into_iter().flat_map(|shard| shard.table().iter());
        if let Some(entry) = entries.find(|entry| !has_due_parts(entry, ctx.db.now())) {
            ctx.reply.bulk(entry.key());
            return Ok(());
        }
    }
    ctx.reply.null();
    Ok(())
}
