//! CLUSTER MIGRATION, which is sent to the node that is to get the slots.

use std::sync::Arc;

use cluster::{Activity, Ending, Id, Migration, Order, Plan, Stage, View};
use engine::prelude::*;
use resp::Reply;

use super::{is_export, of_shard, ranges_as_text};
use crate::cluster::Cluster;
use crate::cluster::commands::view;
use crate::cluster::orders::{give_and_answer, slots_in};

pub fn migration(cluster: &Arc<Cluster>, ctx: &mut Context, args: Args) -> Result {
    let view = view(cluster, ctx)?;
    match Keyword::new(args[2]).bytes() {
        b"IMPORT" => import(cluster, ctx, &view, &args[3..]),
        b"STATUS" => {
            let (node, chosen) = (cluster.node(), chosen(ctx, &view, &args[3..])?);
            ctx.reply.array(chosen.len());
            for migration in chosen {
                let activity = node.as_ref().map(|node| node.activity(migration.id));
                describe(ctx.reply, &view, migration, activity.unwrap_or_default());
            }
            Ok(())
        }
        b"CANCEL" => {
            let running =
                chosen(ctx, &view, &args[3..])?.into_iter().filter(|it| it.ending.is_none());
            let ids: Vec<Id> = running.rev().map(|migration| migration.id).collect();
            give_and_answer(
                cluster,
                ctx,
                Order::CancelMigrations(ids.clone()),
                move |view, reply| {
                    let canceled = view
                        .topology
                        .migrations
                        .iter()
                        .filter(|it| it.ending == Some(Ending::Canceled));
                    reply.count(canceled.filter(|it| ids.contains(&it.id)).count());
                },
            )
        }
        _ => Err(Error::message("unknown argument")),
    }
}

fn import(cluster: &Arc<Cluster>, ctx: &mut Context, view: &View, ranges: &[&[u8]]) -> Result {
    let slots = slots_in(ctx, ranges, true)?;
    if view.upstream().is_some() {
        return Err(Error::message("slot migration not allowed on replica."));
    }
    if let Some(slot) = slots.common(&view.topology.unassigned()).first() {
        return Err(Error::message(format!("slot has no owner: {slot}")));
    }
    let owner = view.topology.shards.values().find(|shard| slots.without(&shard.slots).is_empty());
    let source = owner.ok_or(Error::message("slots belong to different source nodes"))?.primary;
    if source == view.me {
        return Err(Error::message("this node is already the owner of the slot range"));
    }
    let plan = Plan::new(slots, source, view.me);
    let id = plan.id;
    give_and_answer(cluster, ctx, Order::Migrate(vec![plan]), move |_, reply| reply.bulk(id))
}

/// The migrations that ALL or ID names.
fn chosen<'a>(ctx: &Context, view: &'a Arc<View>, words: &[&[u8]]) -> Result<Vec<&'a Migration>> {
    match (Keyword::new(words[0]).bytes(), &words[1..]) {
        (b"ALL", []) => Ok(of_shard(view).collect()),
        (b"ID", [id]) => Ok(of_shard(view).filter(|it| it.id.as_ref() == *id).collect()),
        (b"ALL" | b"ID", _) => Err(ctx.wrong_arity()),
        _ => Err(Error::message("unknown argument")),
    }
}

fn describe(reply: &mut Reply, view: &View, migration: &Migration, activity: Activity) {
    let is_export = is_export(view, migration);
    let by_side = |export, import| if is_export { export } else { import };
    let (state, error) = match (&migration.ending, activity.stage) {
        (Some(Ending::Completed), _) => ("completed", ""),
        (Some(Ending::Canceled), _) => ("canceled", "Cancelled due to user request"),
        (Some(Ending::Failed(reason)), _) => ("failed", reason.as_str()),
        (None, Stage::Waiting) => ("none", ""),
        (None, Stage::Copying) => (by_side("send-bulk-and-stream", "accumulate-buffer"), ""),
        (None, Stage::CatchingUp) => (by_side("send-stream", "wait-stream-eof"), ""),
        (None, Stage::Paused) => (by_side("handoff", "takeover"), ""),
    };
    let texts: [(&str, &[u8]); _] = [
        ("id", migration.id.as_ref()),
        ("slots", &ranges_as_text(&migration.slots).into_bytes()),
        ("source", migration.source.primary.as_ref()),
        ("dest", migration.target.primary.as_ref()),
        ("operation", by_side("migrate", "import").as_bytes()),
        ("state", state.as_bytes()),
        ("last_error", error.as_bytes()),
    ];
    let pause = activity.paused.zip(activity.ended).filter(|_| is_export);
    let numbers = [
        // A migration that has failed is not tried again.
        ("retries", Some(0)),
        ("create_time", Some(migration.created)),
        ("start_time", activity.started),
        ("end_time", activity.ended),
        ("write_pause_ms", Some(pause.map_or(0, |(began, ended)| ended.saturating_sub(began)))),
    ];
    reply.map(texts.len() + numbers.len());
    for (name, text) in texts {
        reply.bulk(name);
        reply.bulk(text);
    }
    for (name, number) in numbers {
        reply.bulk(name);
        reply.integer(number.map_or(-1, |number| number as i64));
    }
}
