//! CLUSTER's declarations, and the subcommands about keys.

use std::sync::Arc;

use cluster::{Id, SLOTS, View};
use engine::prelude::*;
use store::Conflict;

use super::migration::{redis, valkey};
use super::{Cluster, describe, orders, slot_stats};

const CHANGES: u32 = ADMIN | STALE | NO_ASYNC_LOADING;
const INFORMS: u32 = LOADING | STALE;
const VARIES: &str = "nondeterministic_output";
const RANGES: &str = "(start-slot:integer end-slot:integer)...";

pub static FAMILY: Family<Cluster> = Family {
    group: "cluster",
    category: 0,
    commands: &[Command::container("cluster", SUBCOMMANDS).doc(
        "3.0.0",
        "",
        "Shows and changes a cluster.",
    )],
};

const SUBCOMMANDS: &[Command<Cluster>] = &[
    Command::with_state("cluster|addslots", -3, CHANGES, |cluster, ctx, args| {
        orders::add_slots(cluster, ctx, args, false)
    })
    .doc("3.0.0", "slot:integer...", "Gives this node unassigned slots."),
    Command::with_state("cluster|addslotsrange", -4, CHANGES, |cluster, ctx, args| {
        orders::add_slots(cluster, ctx, args, true)
    })
    .doc("7.0.0", RANGES, "Gives this node ranges of unassigned slots."),
    Command::with_state("cluster|bumpepoch", 2, CHANGES, orders::bump_epoch).tips(VARIES).doc(
        "3.0.0",
        "",
        "Gives this node the greatest config epoch.",
    ),
    Command::with_state("cluster|cancelslotmigrations", 2, CHANGES, valkey::cancel).doc(
        "9.0.0",
        "",
        "Cancels the migrations of this node's slots, as in Valkey.",
    ),
    Command::with_state(
        "cluster|count-failure-reports",
        3,
        ADMIN | INFORMS,
        describe::failure_reports,
    )
    .tips(VARIES)
    .doc("3.0.0", "node-id", "Tells with 1 or 0 whether a node counts as failed."),
    Command::new("cluster|countkeysinslot", 3, STALE, count_keys).locks(lock_slot).doc(
        "3.0.0",
        "slot:integer",
        "Counts this node's keys in a slot.",
    ),
    Command::with_state("cluster|delslots", -3, CHANGES, |cluster, ctx, args| {
        orders::drop_slots(cluster, ctx, args, false)
    })
    .doc("3.0.0", "slot:integer...", "Makes slots unassigned."),
    Command::with_state("cluster|delslotsrange", -4, CHANGES, |cluster, ctx, args| {
        orders::drop_slots(cluster, ctx, args, true)
    })
    .doc("7.0.0", RANGES, "Makes ranges of slots unassigned."),
    Command::with_state("cluster|failover", -2, CHANGES, orders::failover).doc(
        "3.0.0",
        "[FORCE|TAKEOVER]",
        "Makes this replica its shard's primary.",
    ),
    Command::with_state("cluster|flushslots", 2, CHANGES, orders::flush_slots)
        .locks_everything()
        .doc("3.0.0", "", "Makes this empty node's slots unassigned."),
    Command::with_state("cluster|forget", 3, CHANGES, orders::forget).doc(
        "3.0.0",
        "node-id",
        "Takes a node out of the cluster.",
    ),
    Command::new("cluster|getkeysinslot", 4, STALE, list_keys).locks(lock_slot).tips(VARIES).doc(
        "3.0.0",
        "slot:integer count:integer",
        "Lists some of this node's keys in a slot.",
    ),
    Command::with_state("cluster|getslotmigrations", 2, CHANGES, valkey::list).doc(
        "9.0.0",
        "",
        "Describes the migrations from and to this shard, as in Valkey.",
    ),
    Command::help("cluster|help", "5.0.0"),
    Command::with_state("cluster|info", 2, INFORMS, describe::info).tips(VARIES).doc(
        "3.0.0",
        "",
        "Tells the state of the cluster.",
    ),
    Command::new("cluster|keyslot", 3, INFORMS, key_slot).doc(
        "3.0.0",
        "name",
        "Gives a key's slot.",
    ),
    Command::new("cluster|links", 2, INFORMS, describe::links).tips(VARIES).doc(
        "7.0.0",
        "",
        "Gives an empty list, as nodes keep no fixed links.",
    ),
    Command::with_state("cluster|meet", -4, CHANGES, orders::meet).doc(
        "3.0.0",
        "ip port:integer [cluster-bus-port:integer]",
        "Merges this cluster with another node's.",
    ),
    Command::with_state("cluster|migrateslots", -4, CHANGES, valkey::migrate_slots).doc(
        "9.0.0",
        "(SLOTSRANGE ((start-slot:integer end-slot:integer)...) NODE node-id)...",
        "Moves slots to other nodes in one step, as in Valkey.",
    ),
    Command::with_state("cluster|migration", -4, CHANGES, redis::migration).doc(
        "8.4.0",
        "<IMPORT (start-slot:integer end-slot:integer)...|CANCEL <ID task-id|ALL>|STATUS <ID task-id|ALL>>",
        "Moves slots to this node in one step, or shows or cancels such moves.",
    ),
    Command::with_state("cluster|myid", 2, INFORMS, describe::own_id).doc(
        "3.0.0",
        "",
        "Gives this node's id.",
    ),
    Command::with_state("cluster|myshardid", 2, INFORMS, describe::own_shard).tips(VARIES).doc(
        "7.2.0",
        "",
        "Gives the id of this node's shard.",
    ),
    Command::with_state("cluster|nodes", 2, INFORMS, describe::nodes).tips(VARIES).doc(
        "3.0.0",
        "",
        "Describes each node in a line.",
    ),
    replicas_as("cluster|replicas", "5.0.0"),
    Command::with_state("cluster|replicate", 3, CHANGES, orders::replicate).locks_everything().doc(
        "3.0.0",
        "node-id",
        "Makes this node a replica of a primary.",
    ),
    Command::with_state("cluster|reset", -2, ADMIN | NO_SCRIPT | STALE, orders::reset)
        .locks_everything()
        .doc(
            "3.0.0",
            "[HARD|SOFT]",
            "Makes this node a cluster of its own, without slots or keys.",
        ),
    Command::with_state("cluster|saveconfig", 2, CHANGES, orders::save).doc(
        "3.0.0",
        "",
        "Writes this node's cluster-config-file, and syncs its journal.",
    ),
    Command::with_state("cluster|set-config-epoch", 3, CHANGES, orders::set_epoch).doc(
        "3.0.0",
        "config-epoch:integer",
        "Sets the config epoch of a new node.",
    ),
    Command::with_state("cluster|setslot", -4, CHANGES, orders::set_slot)
        .locks(lock_assigned_slot)
        .doc(
            "3.0.0",
            "slot:integer <IMPORTING node-id|MIGRATING node-id|NODE node-id|STABLE>",
            "Begins, ends or gives up the move of a slot.",
        ),
    Command::with_state("cluster|shards", 2, INFORMS, describe::shards).tips(VARIES).doc(
        "7.0.0",
        "",
        "Gives each shard's slots and nodes.",
    ),
    replicas_as("cluster|slaves", "3.0.0"),
    Command::with_state("cluster|slot-stats", -4, INFORMS, slot_stats::slot_stats)
        .locks(lock_all_if_nested)
        .tips("nondeterministic_output request_policy:all_shards")
        .doc(
            "8.2.0",
            "<SLOTSRANGE (start-slot:integer end-slot:integer)|ORDERBY (metric [LIMIT limit:integer] [ASC|DESC])>",
            "Tells what this shard's slots hold, and what their commands have cost.",
        ),
    Command::with_state("cluster|slots", 2, INFORMS, describe::slots).tips(VARIES).doc(
        "3.0.0",
        "",
        "Gives each range of slots with its nodes.",
    ),
];

const fn replicas_as(name: &'static str, since: &'static str) -> Command<Cluster> {
    Command::with_state(name, 3, ADMIN | INFORMS, describe::replicas).tips(VARIES).doc(
        since,
        "node-id",
        "Describes a primary's replicas.",
    )
}

pub fn view(cluster: &Arc<Cluster>, ctx: &Context) -> Result<Arc<View>> {
    ctx.check_cluster()?;
    cluster.view().ok_or(Error::coded("LOADING The node is starting"))
}

pub fn slot(word: &[u8]) -> Result<u16> {
    let slot = integer_within(word, 0..=i64::from(SLOTS) - 1);
    slot.map(|slot| slot as u16).map_err(|_| Error::message("Invalid or out of range slot"))
}

pub fn member(view: &View, word: &[u8]) -> Result<Id> {
    let node = Id::parse(word).filter(|node| view.topology.members.contains_key(node));
    node.ok_or_else(|| Error::message(format!("Unknown node {}", quoted(word))))
}

fn lock_slot(ctx: &mut Context, args: Args) -> std::result::Result<(), Conflict> {
    slot(args[2]).map_or(Ok(()), |slot| ctx.step.try_lock_slot(slot))
}

fn lock_assigned_slot(ctx: &mut Context, args: Args) -> std::result::Result<(), Conflict> {
    if args[3].eq_ignore_ascii_case(b"node") { lock_slot(ctx, args) } else { Ok(()) }
}

fn key_slot(ctx: &mut Context, args: Args) -> Result {
    ctx.check_cluster()?;
    ctx.reply.count(store::slot_of(args[2]).into());
    Ok(())
}

fn count_keys(ctx: &mut Context, args: Args) -> Result {
    ctx.check_cluster()?;
    args.integer(2)?;
    let slot = slot(args[2]).map_err(|_| Error::message("Invalid slot"))?;
    ctx.reply.count(ctx.step.count_keys_in_slot(slot));
    Ok(())
}

fn list_keys(ctx: &mut Context, args: Args) -> Result {
    ctx.check_cluster()?;
    let (_, count) = (args.integer(2)?, usize::try_from(args.integer(3)?));
    let (slot, count) = slot(args[2])
        .ok()
        .zip(count.ok())
        .ok_or(Error::message("Invalid slot or number of keys"))?;
    // A rule's stream moves last, so that its readers stay where its events are recorded.
    let has_rules = ctx.engine.slots_with_rules().contains(&slot);
    let is_last = |name: &&[u8]| has_rules && ctx.engine.is_rule_stream(name);
    let streams =
        has_rules.then(|| ctx.step.keys_in_slot(slot).filter(is_last)).into_iter().flatten();
    let names = ctx.step.keys_in_slot(slot).filter(|name| !is_last(name)).chain(streams);
    let names: Vec<_> = names.take(count).map(<[u8]>::to_vec).collect();
    ctx.reply.bulks(names);
    Ok(())
}
