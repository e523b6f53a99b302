//! Valkey's CLUSTERSCAN, which walks the keys of a whole cluster, slot by slot.
//!
//! A cursor is `process-{tag}-position`. Clients route it as they would a key, so the hash tag takes
//! it to the owner of the slot that comes next. The position means something only to the process that
//! gave it, and any other starts the slot again.

use std::sync::LazyLock;

use engine::prelude::*;
use resp::Reply;
use store::{Cursor, SLOTS, STRIPES, slot_of, slot_of_pattern};

use super::search::{enter_stripe, has_type, reply_names, reply_survivors};
use crate::common::parse_slot;
use crate::common::scan::Scan;

pub(crate) static FAMILY: Family = Family {
    group: "cluster",
    category: acl::KEYSPACE,
    commands: &[Command::new("clusterscan", -2, READONLY, clusterscan)
        .keys(Keys::at(1, NOT_KEY))
        .locks(lock_all_if_nested)
        .tips("nondeterministic_output request_policy:special response_policy:special")
        .doc(
            "9.1.0",
            "cursor [MATCH pattern:pattern] [COUNT count:integer] [TYPE type] [SLOT slot:integer]",
            "Walks the keys of all shards a few at a time, as in Valkey.",
        )],
};

/// Each process hashes keys in its own way, and so orders them in its own way.
static PROCESS: LazyLock<String> = LazyLock::new(|| format!("{:x}", fastrand::u32(1..)));

/// For each slot, the first three letters or digits that hash to it.
static TAGS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let letters = || ('0'..='9').chain('A'..='Z').chain('a'..='z');
    let pairs = letters().flat_map(|first| letters().map(move |second| [first, second]));
    let mut tags = vec![String::new(); SLOTS];
    for [first, second, third] in pairs.flat_map(|[a, b]| letters().map(move |c| [a, b, c])) {
        let known = &mut tags[usize::from(slot_of(&[first as u8, second as u8, third as u8]))];
        if known.is_empty() {
            known.extend([first, second, third]);
        }
    }
    assert!(tags.iter().all(|tag| !tag.is_empty()), "every slot has such a tag");
    tags
});

#[derive(Clone, Copy)]
struct Position {
    slot: u16,
    within: Cursor,
}

impl Position {
    fn start_of(slot: u16) -> Self {
        Self { slot, within: Cursor(0) }
    }

    fn parse(word: &[u8]) -> Option<Self> {
        let (process, rest) = str::from_utf8(word).ok()?.split_once("-{")?;
        let (tag, within) = rest.rsplit_once("}-").filter(|(tag, _)| !tag.is_empty())?;
        let within = within.parse::<u64>().ok()? % (1 << Cursor::BITS);
        let within = Cursor(if process == *PROCESS { within } else { 0 });
        Some(Self { slot: slot_of(tag.as_bytes()), within })
    }
}

/// Starts the reply, which `names` bulk strings must follow.
fn reply_header(reply: &mut Reply, next: Option<Position>, names: usize) {
    reply.array(2);
    reply.bulk(next.map_or("0".into(), |Position { slot, within }| {
        let process = if within.is_done() { "0" } else { &PROCESS };
        format!("{process}-{{{}}}-{}", TAGS[usize::from(slot)], within.0)
    }));
    reply.array(names);
}

fn clusterscan(ctx: &mut Context, args: Args) -> Result {
    ctx.check_cluster()?;
    let invalid = || Error::message("Invalid cursor");
    let first =
        (args[1] != b"0").then(|| Position::parse(args[1]).ok_or_else(invalid)).transpose()?;
    let (mut scan, mut only_type, mut only_slot) = (Scan::new(b"0")?, None, None);
    scan.read_options(args.options(2), |keyword, options| {
        match (keyword.bytes(), options.value()?) {
            (b"TYPE", name) => only_type = Some(name),
            (b"SLOT", _) if only_slot.is_some() => {
                return Err(Error::message("SLOT option can only be specified once"));
            }
            (b"SLOT", slot) => only_slot = Some(parse_slot(slot)?),
            _ => return Err(Error::Syntax),
        }
        Ok(())
    })?;
    if only_slot.zip(first).is_some_and(|(slot, first)| slot != first.slot) {
        return Err(Error::message("Cursor slot mismatch with SLOT argument"));
    }
    let mut slots = only_slot.map_or(0..=SLOTS as u16 - 1, |slot| slot..=slot);
    if let Some(slot) = scan.pattern.and_then(slot_of_pattern) {
        slots = slot.max(*slots.start())..=slot.min(*slots.end());
    }
    // A client cannot route "0", so its answer only says where to begin.
    let Some(first) = first.filter(|first| slots.contains(&first.slot)) else {
        let is_ahead = |slot: &u16| first.is_none_or(|first| first.slot < *slot);
        reply_header(ctx.reply, slots.next().filter(is_ahead).map(Position::start_of), 0);
        return Ok(());
    };
    ctx.check_slot(first.slot)?;
    expect_work(scan.count.min(ctx.step.key_count()));

    let (mark, now) = (ctx.reply.mark(), ctx.step.now());
    let (mut next, mut names, mut doubtful) = (Some(first), 0, Vec::new());
    while let Some(Position { slot, within }) = next
        && scan.count > 0
        && ctx.check_slot(slot).is_ok()
    {
        if doubtful.is_empty() {
            ctx.leave_stripes();
        }
        let stripe = usize::from(slot) % STRIPES;
        enter_stripe(ctx, stripe)?;
        let (databases, mut found) = (ctx.step.databases(stripe).expect("it is held"), Vec::new());
        let within = scan.walk(within, &mut found, |cursor, found| {
            databases.scan_slot(slot, cursor, |entry| found.push(entry))
        });
        scan.count = if within.is_done() { scan.count.saturating_sub(found.len()) } else { 0 };
        let wanted =
            found.into_iter().filter(|it| scan.matches(it.key()) && has_type(it, only_type));
        names += reply_names(ctx.reply, wanted, now, &mut doubtful);
        next = match within.is_done() {
            true => (slot < *slots.end()).then(|| Position::start_of(slot + 1)),
            false => Some(Position { slot, within }),
        };
    }
    names += reply_survivors(ctx, &doubtful)?;
    ctx.reply.insert(mark, |reply| reply_header(reply, next, names));
    Ok(())
}
