//! The subcommands that change the cluster. Each checks what it can here, and waits for the node.

use std::net::IpAddr;
use std::sync::Arc;

use cluster::{Address, BUS_PORT_OFFSET, Failover, Id, Moving, Order, Refusal, Slots, View};
use engine::prelude::*;
use keyspace::threads::step_aside;
use resp::Reply;

use super::commands::{member, slot, view};
use super::{Cluster, node_is_stopping};

pub fn give(cluster: &Arc<Cluster>, ctx: &mut Context, order: Order) -> Result {
    give_and_answer(cluster, ctx, order, |_, reply| reply.ok())
}

pub fn give_and_answer(
    cluster: &Arc<Cluster>,
    ctx: &mut Context,
    order: Order,
    answer: impl FnOnce(&View, &mut Reply) + Send + 'static,
) -> Result {
    let (node, runtime) = cluster.node_and_runtime().ok_or_else(node_is_stopping)?;
    let done = async move { Arc::clone(&node).order(order).await.map(|()| node.view()) };
    if let Some(deferred) = ctx.defer_reply() {
        runtime.spawn(async move {
            let outcome = done.await;
            deferred.answer(|reply| match outcome {
                Ok(view) => answer(&view, reply),
                Err(refusal) => reply.error(&refusal.to_string()),
            });
        });
        return Ok(());
    }
    // redis-cli sends some in a transaction. The new routing needs every stripe.
    if !ctx.step.holds_nothing() {
        return Err(Error::message(
            "This cannot be done in a script, or in a transaction that uses keys",
        ));
    }
    let outcome = step_aside(|| pollster::block_on(runtime.spawn(done)));
    let view =
        outcome.unwrap_or(Err(Refusal::NoQuorum)).map_err(|it| Error::coded(it.to_string()))?;
    answer(&view, ctx.reply);
    Ok(())
}

pub fn slots_in(ctx: &Context, words: &[&[u8]], are_ranges: bool) -> Result<Slots> {
    ctx.check_cluster()?;
    if are_ranges && !words.len().is_multiple_of(2) {
        return Err(ctx.wrong_arity());
    }
    let mut slots = Slots::default();
    for words in words.chunks(1 + usize::from(are_ranges)) {
        let (first, last) = (slot(words[0])?, slot(words[words.len() - 1])?);
        if first > last {
            return Err(Error::message(format!(
                "start slot number {first} is greater than end slot number {last}"
            )));
        }
        if let Some(slot) = (first..=last).find(|&slot| !slots.insert(slot)) {
            return Err(Error::message(format!("Slot {slot} specified multiple times")));
        }
    }
    Ok(slots)
}

pub fn add_slots(
    cluster: &Arc<Cluster>,
    ctx: &mut Context,
    args: Args,
    are_ranges: bool,
) -> Result {
    let slots = slots_in(ctx, &args[2..], are_ranges)?;
    // Whether another's are free, only the log knows for sure.
    if let Some(slot) =
        view(cluster, ctx)?.shard().and_then(|shard| shard.slots.common(&slots).first())
    {
        return Err(Error::message(format!("Slot {slot} is already busy")));
    }
    give(cluster, ctx, Order::AddSlots(slots))
}

pub fn drop_slots(
    cluster: &Arc<Cluster>,
    ctx: &mut Context,
    args: Args,
    are_ranges: bool,
) -> Result {
    give(cluster, ctx, Order::DropSlots(slots_in(ctx, &args[2..], are_ranges)?))
}

pub fn flush_slots(cluster: &Arc<Cluster>, ctx: &mut Context, _: Args) -> Result {
    let view = view(cluster, ctx)?;
    if ctx.step.key_count() > 0 {
        return Err(Error::message("DB must be empty to perform CLUSTER FLUSHSLOTS."));
    }
    let own = view.topology.shard_led_by(view.me);
    give(cluster, ctx, Order::DropSlots(own.map(|shard| shard.slots.clone()).unwrap_or_default()))
}

pub fn set_slot(cluster: &Arc<Cluster>, ctx: &mut Context, args: Args) -> Result {
    let view = view(cluster, ctx)?;
    if view.upstream().is_some() {
        return Err(Error::message("Please use SETSLOT only with masters."));
    }
    let slot = slot(args[2])?;
    let is_own = view.shard().is_some_and(|shard| shard.slots.contains(slot));
    let primary = |node: Id| match view.topology.is_primary(node) {
        true => Ok(node),
        false => Err(Error::message("Target node is not a master")),
    };
    let other = || {
        let node = member(&view, args[4]).ok().filter(|&node| node != view.me);
        let unknown = || Error::message(format!("I don't know about node {}", quoted(args[4])));
        primary(node.ok_or_else(unknown)?)
    };
    let refuse = |text: String| Err(Error::message(text));
    let order = match (Keyword::new(args[3]).bytes(), args.len()) {
        (b"MIGRATING", 5) if !is_own => {
            return refuse(format!("I'm not the owner of hash slot {slot}"));
        }
        (b"IMPORTING", 5) if is_own => {
            return refuse(format!("I'm already the owner of hash slot {slot}"));
        }
        (b"MIGRATING", 5) => Order::SetMoving(slot, Some(Moving::To(other()?))),
        (b"IMPORTING", 5) => Order::SetMoving(slot, Some(Moving::From(other()?))),
        (b"STABLE", 4) => Order::SetMoving(slot, None),
        (b"NODE", 5) => {
            let node = primary(member(&view, args[4])?)?;
            if is_own && node != view.me && ctx.step.keys_in_slot(slot).next().is_some() {
                return refuse(format!(
                    "Can't assign hashslot {slot} to a different node while I still hold keys for \
                     this hash slot."
                ));
            }
            cluster.lost_slots.lock().note_told(slot);
            Order::Assign(slot, node)
        }
        _ => {
            return refuse(
                "Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP".into(),
            );
        }
    };
    give(cluster, ctx, order)
}

pub fn meet(cluster: &Arc<Cluster>, ctx: &mut Context, args: Args) -> Result {
    ctx.check_cluster()?;
    if args.len() > 5 {
        return Err(Error::subcommand_syntax(&args));
    }
    let number = |index: usize, name| {
        let invalid = || format!("Invalid {name} port specified: {}", quoted(args[index]));
        args.integer(index).map_err(|_| Error::message(invalid()))
    };
    let base = number(3, "base")?;
    let bus = if args.len() == 5 {
        number(4, "bus")?
    } else {
        base.saturating_add(BUS_PORT_OFFSET.into())
    };
    let ip = str::from_utf8(args[2]).ok().and_then(|text| text.parse::<IpAddr>().ok());
    let (Some(ip), Ok(1..), Ok(port @ 1..)) = (ip, u16::try_from(base), u16::try_from(bus)) else {
        let address = format!("{}:{}", quoted(args[2]), quoted(args[3]));
        return Err(Error::message(format!("Invalid node address specified: {address}")));
    };
    give(cluster, ctx, Order::Meet(Address { host: ip.to_string(), port }))
}

pub fn forget(cluster: &Arc<Cluster>, ctx: &mut Context, args: Args) -> Result {
    let view = view(cluster, ctx)?;
    let node = Id::parse(args[2]).map_or_else(|| member(&view, args[2]), Ok)?;
    if node == view.me {
        return Err(Error::message("I tried hard but I can't forget myself..."));
    }
    if view.upstream().is_some_and(|(primary, _)| primary == node) {
        return Err(Error::message("Can't forget my master!"));
    }
    give(cluster, ctx, Order::Forget(node))
}

pub fn replicate(cluster: &Arc<Cluster>, ctx: &mut Context, args: Args) -> Result {
    let view = view(cluster, ctx)?;
    let primary = member(&view, args[2])?;
    if primary != view.me && view.upstream().is_none() && ctx.step.key_count() > 0 {
        return Err(Error::message(
            "To set a master the node must be empty and without assigned slots.",
        ));
    }
    give(cluster, ctx, Order::Replicate(primary))
}

pub fn failover(cluster: &Arc<Cluster>, ctx: &mut Context, args: Args) -> Result {
    let view = view(cluster, ctx)?;
    let kind = match args[2..] {
        [] => Failover::Plain,
        [word] if word.eq_ignore_ascii_case(b"force") => Failover::Force,
        [word] if word.eq_ignore_ascii_case(b"takeover") => Failover::Takeover,
        [_] => return Err(Error::Syntax),
        _ => return Err(Error::subcommand_syntax(&args)),
    };
    // A primary can be made to serve without its quorum, or without the replicas that it waits for.
    let is_stuck = match kind {
        Failover::Plain => false,
        Failover::Force => view.appointment().is_none(),
        Failover::Takeover => view.appointment().is_none() || !view.has_lease,
    };
    if view.upstream().is_none() && !is_stuck {
        return Err(Error::message("You should send CLUSTER FAILOVER to a replica"));
    }
    give(cluster, ctx, Order::Failover(kind))
}

pub fn reset(cluster: &Arc<Cluster>, ctx: &mut Context, args: Args) -> Result {
    ctx.check_cluster()?;
    let is_hard = match args[2..] {
        [] => false,
        [word] if word.eq_ignore_ascii_case(b"soft") => false,
        [word] if word.eq_ignore_ascii_case(b"hard") => true,
        [_] => return Err(Error::Syntax),
        _ => return Err(Error::subcommand_syntax(&args)),
    };
    if ctx.engine.restrictions().replica.is_none() && ctx.step.key_count() > 0 {
        return Err(Error::message(
            "CLUSTER RESET can't be called with master nodes containing keys",
        ));
    }
    give(cluster, ctx, Order::Reset { is_hard })
}

pub fn set_epoch(cluster: &Arc<Cluster>, ctx: &mut Context, args: Args) -> Result {
    let (view, epoch) = (view(cluster, ctx)?, args.integer(2)?);
    let refusal = if epoch < 0 {
        format!("Invalid config epoch specified: {epoch}")
    } else if view.topology.members.len() > 1 {
        "The user can assign a config epoch only when the node does not know any other node.".into()
    } else if view.shard().is_some_and(|shard| shard.epoch != 0) {
        "Node config epoch is already non-zero".into()
    } else {
        return give(cluster, ctx, Order::SetEpoch(epoch as u64));
    };
    Err(Error::message(refusal))
}

pub fn bump_epoch(cluster: &Arc<Cluster>, ctx: &mut Context, _: Args) -> Result {
    let epoch = |view: &View| view.shard().map_or(0, |shard| shard.epoch);
    let before = epoch(&*view(cluster, ctx)?);
    give_and_answer(cluster, ctx, Order::BumpEpoch, move |view, reply| {
        let outcome = if epoch(view) == before { "STILL" } else { "BUMPED" };
        reply.status(&format!("{outcome} {}", epoch(view)));
    })
}

pub fn save(cluster: &Arc<Cluster>, ctx: &mut Context, _: Args) -> Result {
    ctx.check_cluster()?;
    give(cluster, ctx, Order::Save)
}
