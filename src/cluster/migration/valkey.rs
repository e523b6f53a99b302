//! Valkey's commands for migrations, which are sent to the node that has the slots.

use std::ops::RangeInclusive;
use std::sync::Arc;

use cluster::{Activity, Ending, Id, Migration, Order, Plan, Slots, Stage, View};
use engine::prelude::*;
use resp::Reply;

use super::{is_export, of_shard, ranges_as_text};
use crate::cluster::Cluster;
use crate::cluster::commands::{slot, view};
use crate::cluster::orders::give;

pub fn migrate_slots(cluster: &Arc<Cluster>, ctx: &mut Context, args: Args) -> Result {
    let view = view(cluster, ctx)?;
    if view.upstream().is_some() {
        return Err(Error::message("Slot migration can only be used on primary nodes."));
    }
    let (mut plans, mut planned, mut words) = (Vec::new(), Slots::default(), &args[2..]);
    while let [keyword, rest @ ..] = words {
        if !keyword.eq_ignore_ascii_case(b"slotsrange") {
            return Err(Error::Syntax);
        }
        words = rest;
        let slots = read_ranges(&mut words)?;
        check_slots(&view, &slots)?;
        if !planned.common(&slots).is_empty() {
            return Err(Error::message("Slot ranges in migrations overlap"));
        }
        planned.add(&slots);
        let [_, name, rest @ ..] = words else { return Err(Error::Syntax) };
        plans.push(Plan::new(slots, view.me, target(&view, name)?));
        words = rest;
    }
    give(cluster, ctx, Order::Migrate(plans))
}

/// Takes the ranges before the word NODE.
fn read_ranges(words: &mut &[&[u8]]) -> Result<Slots> {
    let (mut slots, mut earlier) = (Slots::default(), Vec::<RangeInclusive<u16>>::new());
    while words.first().is_some_and(|word| !word.eq_ignore_ascii_case(b"node")) {
        let [first, last, rest @ ..] = *words else { return Err(Error::Syntax) };
        let (first, last) = (slot(first)?, slot(last)?);
        if first > last {
            return Err(Error::message(format!(
                "Start slot number {first} is greater than end slot number {last}."
            )));
        }
        if let Some(repeated) = (first..=last).find(|&slot| !slots.insert(slot)) {
            let other = earlier.iter().find(|range| range.contains(&repeated));
            let (start, end) = other.expect("some range has added it").clone().into_inner();
            return Err(Error::message(format!(
                "Slot range {first}-{last} overlaps with previous range {start}-{end}."
            )));
        }
        earlier.push(first..=last);
        *words = rest;
    }
    if slots.is_empty() { Err(Error::message("No slot ranges specified")) } else { Ok(slots) }
}

fn check_slots(view: &View, slots: &Slots) -> Result {
    if view.shard().is_none_or(|shard| !slots.without(&shard.slots).is_empty()) {
        return Err(Error::message("Slots are not served by this node."));
    }
    match view.exports().find_map(|migration| migration.slots.common(slots).first()) {
        Some(slot) => Err(Error::message(format!("I am already migrating slot {slot}."))),
        None => Ok(()),
    }
}

fn target(view: &View, name: &[u8]) -> Result<Id> {
    let refusal = match Id::parse(name) {
        None => format!("Invalid node name: {}", quoted(name)),
        Some(node) if node == view.me => "Target node can not be this node.".into(),
        Some(node) if view.topology.members.contains_key(&node) => return Ok(node),
        Some(node) => format!("Unknown node name: {node}"),
    };
    Err(Error::message(refusal))
}

pub fn cancel(cluster: &Arc<Cluster>, ctx: &mut Context, _: Args) -> Result {
    let ids: Vec<Id> = view(cluster, ctx)?.exports().map(|migration| migration.id).collect();
    if ids.is_empty() {
        return Err(Error::message("No migrations ongoing"));
    }
    give(cluster, ctx, Order::CancelMigrations(ids))
}

pub fn list(cluster: &Arc<Cluster>, ctx: &mut Context, _: Args) -> Result {
    let (view, node) = (view(cluster, ctx)?, cluster.node());
    ctx.reply.array(of_shard(&view).count());
    for migration in of_shard(&view) {
        let activity = node.as_ref().map(|node| node.activity(migration.id));
        describe(ctx.reply, &view, migration, activity.unwrap_or_default());
    }
    Ok(())
}

fn describe(reply: &mut Reply, view: &View, migration: &Migration, activity: Activity) {
    let by_side = |export, import| if is_export(view, migration) { export } else { import };
    let (state, message) = match (&migration.ending, activity.stage) {
        (Some(Ending::Completed), _) => ("success", ""),
        (Some(Ending::Canceled), _) => ("cancelled", ""),
        (Some(Ending::Failed(reason)), _) => ("failed", reason.as_str()),
        (None, Stage::Waiting) => (by_side("connecting", "waiting-for-ack"), ""),
        (None, Stage::Copying) => (by_side("snapshotting", "receiving-snapshot"), ""),
        (None, Stage::CatchingUp) => (by_side("replicating", "waiting-for-paused"), ""),
        (None, Stage::Paused) => (by_side("failover-paused", "failover-requested"), ""),
    };
    let heard = activity.heard.unwrap_or(migration.created);
    let lag = if migration.ending.is_none() { activity.lag } else { 0 };
    reply.map(12);
    let texts: [(&str, &[u8]); _] = [
        ("name", migration.id.as_ref()),
        ("operation", by_side("EXPORT", "IMPORT").as_bytes()),
        ("slot_ranges", &ranges_as_text(&migration.slots).into_bytes()),
        ("target_node", migration.target.primary.as_ref()),
        ("source_node", migration.source.primary.as_ref()),
    ];
    for (name, text) in texts {
        reply.bulk(name);
        reply.bulk(text);
    }
    let times = [
        ("create_time", migration.created),
        ("last_update_time", activity.ended.unwrap_or(heard)),
        ("last_ack_time", heard),
    ];
    for (name, millis) in times {
        reply.bulk(name);
        reply.integer((millis / 1000) as i64);
    }
    ["state", state, "message", message].iter().for_each(|word| reply.bulk(word));
    // There is no fork, and so no page is copied on write.
    for (name, bytes) in [("cow_size", 0), ("remaining_repl_size", lag)] {
        reply.bulk(name);
        reply.count(bytes);
    }
}
