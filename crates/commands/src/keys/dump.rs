//! A value as bytes that any Redis can take back.

use std::collections::BTreeMap;

use engine::prelude::*;
use keyspace::MemberNames;
use rdb::{Encoder, Usage};
use store::Entry;

use super::family;
use crate::common::deadline::Unit;
use crate::common::member_deadlines;
use crate::common::work::expect_work_on_bytes;

pub(crate) static FAMILY: Family = family(&[
    Command::new("dump", 2, READONLY, dump).key(RO | ACCESS).tips("nondeterministic_output").doc(
        "2.6.0",
        "key",
        "Gives a value in the form that RESTORE takes.",
    ),
    restoring("restore", 0, "2.6.0", "Creates a key from what DUMP gave."),
    restoring(
        "restore-asking",
        ASKING,
        "3.0.0",
        "As RESTORE, also in a slot that is being imported.",
    ),
]);

const fn restoring(
    name: &'static str,
    flags: u32,
    since: &'static str,
    summary: &'static str,
) -> Command {
    Command::new(name, -4, WRITE | DENY_OOM | flags, restore).key(OW | UPDATE).acl(acl::DANGEROUS).traits(Traits::RESTORES).doc(
        since,
        "key ttl:integer serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds:integer] [FREQ frequency:integer]",
        summary,
    )
}

fn dump(ctx: &mut Context, args: Args) -> Result {
    let encoder = Encoder::new(ctx.config.rdbcompression);
    let entry = ctx.step.find(args.key(1))?;
    expect_work_on_bytes(entry.map_or(0, Entry::bytes));
    ctx.reply.bulk_or_null(entry.map(|entry| encoder.dump(entry)));
    Ok(())
}

fn restore(ctx: &mut Context, args: Args) -> Result {
    let (mut options, mut replace, mut unit, mut usage) =
        (args.options(4), false, Unit::Millis, None);
    let mut keeps_ties = false;
    while let Some(keyword) = options.keyword() {
        match (keyword.bytes(), usage) {
            (b"REPLACE", _) => replace = true,
            (b"ABSTTL", _) => unit = Unit::UnixMillis,
            // A slot's migration logs this for a series with compaction rules.
            (b"WITHTIES", _) if ctx.step.source().is_replayed() => keeps_ties = true,
            (b"IDLETIME", None | Some(Usage::IdleSeconds(_))) => {
                let invalid = |_| Error::message("Invalid IDLETIME value, must be >= 0");
                usage = Some(Usage::IdleSeconds(options.integer()?.try_into().map_err(invalid)?));
            }
            (b"FREQ", None | Some(Usage::Frequency(_))) => {
                let invalid = |_| Error::message("Invalid FREQ value, must be >= 0 and <= 255");
                usage = Some(Usage::Frequency(options.integer()?.try_into().map_err(invalid)?));
            }
            _ => return Err(Error::Syntax),
        }
    }
    let (key, now) = (args.key(1), ctx.step.now());
    let is_taken = !replace && ctx.step.exists(key)?;
    let busy = || Error::coded("BUSYKEY Target key name already exists.");
    let is_importing = ctx.client.running.is_some_and(|running| running.command.has(ASKING));
    if is_taken && !(is_importing && ctx.engine.is_rule_stream(key.name)) {
        return Err(busy());
    }
    let deadline = match args.integer(2)? {
        ..0 => return Err(Error::message("Invalid TTL value, must be >= 0")),
        0 => None,
        ttl => Some(unit.deadline(ttl, now).ok_or(Error::InvalidExpireTime("restore"))? as u64),
    };
    expect_work_on_bytes(args[3].len());
    let mut entry = ctx.decode_payload(key, args[3])?;
    if let Some(value) = entry.module_mut().filter(|_| !keeps_ties) {
        value.detach();
    }
    if ctx.client.replays_release_0_1 {
        crate::modules::restore_as_release_0_1(&mut entry);
    }
    if is_taken && !ctx.merge_recorded(key, &mut entry)? {
        return Err(busy());
    }
    // Redis and Valkey write fields' deadlines differently, and neither has those of members, so the
    // log has them apart.
    let is_timed = ctx.log.enabled && entry.has_timed_members();
    let timed = if is_timed { members_by_deadline(&entry) } else { BTreeMap::new() };
    let rewritten = (is_taken || is_timed)
        .then(|| Encoder::new(ctx.config.rdbcompression).dump_without_member_deadlines(&entry));
    ctx.reply.ok();
    if deadline.is_some_and(|deadline| now.has_reached(deadline)) {
        ctx.step.quiet_key_mut(key)?.expire_at_once(|| Some(entry));
        ctx.log.instead(|log| _ = log.deletion(key.name, ctx.config.lazyfree_lazy_server_del));
        return Ok(());
    }
    let value_type = entry.value_type();
    let mut guard = ctx.step.quiet_key_mut(key)?;
    let old = guard.put(entry, deadline);
    guard.restore_usage(usage);
    ctx.step.notify(key, Event::generic("restore"));
    ctx.step.notify_replaced(key, old, value_type);
    ctx.log.instead(|log| {
        log.word("RESTORE")
            .word(key.name)
            .number(deadline.unwrap_or(0))
            .word(rewritten.as_deref().unwrap_or(args[3]))
            .words(&args[4..])
            .words(is_taken.then_some("REPLACE"))
            .word("ABSTTL");
    });
    if let Some(names) = MemberNames::of(value_type) {
        for (deadline, members) in &timed {
            member_deadlines::log_deadline(ctx.log, names, key.name, Some(*deadline), members);
        }
    }
    Ok(())
}

fn members_by_deadline(entry: &Entry) -> BTreeMap<u64, Vec<Vec<u8>>> {
    let mut members = BTreeMap::<_, Vec<_>>::new();
    entry.for_each_member_deadline(|name, deadline| {
        if let Some(deadline) = deadline {
            members.entry(deadline).or_default().push(name.to_vec());
        }
    });
    members
}
