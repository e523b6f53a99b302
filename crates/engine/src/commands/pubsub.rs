//! Subscribing and publishing.

use std::sync::Arc;

use super::prelude::*;
use crate::glob;
use crate::peer::MAX_NAME_BYTES;
use crate::pubsub::Kind::{Channel, Pattern, Shard};
use crate::pubsub::{Kind, Sender};

const LEAVES: u32 = PUBSUB | ANY_STATE | WHILE_SUBSCRIBED | PUSHES;
const JOINS: u32 = LEAVES | DENY_OOM;
const ASKS: u32 = PUBSUB | LOADING | STALE;
const SHARD_CHANNELS: Keys = Keys::at(1, NOT_KEY).through(-1);

pub(crate) static FAMILY: Family = Family {
    group: "pubsub",
    category: 0,
    commands: &[
        Command::new("subscribe", -2, JOINS, |ctx, args| subscribe(ctx, args, Channel)).doc(
            "2.0.0",
            "channel...",
            "Listens to channels.",
        ),
        Command::new("psubscribe", -2, JOINS, |ctx, args| subscribe(ctx, args, Pattern)).doc(
            "2.0.0",
            "pattern:pattern...",
            "Listens to the channels that match patterns.",
        ),
        Command::new("ssubscribe", -2, JOINS, |ctx, args| subscribe(ctx, args, Shard))
            .keys(SHARD_CHANNELS)
            .doc("7.0.0", "shardchannel...", "Listens to shard channels."),
        Command::new("unsubscribe", -1, LEAVES, |ctx, args| unsubscribe(ctx, args, Channel)).doc(
            "2.0.0",
            "[channel...]",
            "Stops listening to channels.",
        ),
        Command::new("punsubscribe", -1, LEAVES, |ctx, args| unsubscribe(ctx, args, Pattern)).doc(
            "2.0.0",
            "[pattern:pattern...]",
            "Stops listening to patterns.",
        ),
        Command::new("sunsubscribe", -1, LEAVES, |ctx, args| unsubscribe(ctx, args, Shard))
            .keys(SHARD_CHANNELS)
            .doc("7.0.0", "[shardchannel...]", "Stops listening to shard channels."),
        Command::new("publish", 3, ASKS | FAST, |ctx, args| publish(ctx, args, Channel)).doc(
            "2.0.0",
            "channel message",
            "Sends a message to a channel's listeners.",
        ),
        Command::new("spublish", 3, ASKS | FAST, |ctx, args| publish(ctx, args, Shard))
            .keys(Keys::at(1, NOT_KEY))
            .doc(
                "7.0.0",
                "shardchannel message",
                "Sends a message to a shard channel's listeners.",
            ),
        Command::container(
            "pubsub",
            &[
                Command::new("pubsub|channels", -2, ASKS, |ctx, args| channels(ctx, args, Channel))
                    .doc("2.8.0", "[pattern:pattern]", "Lists the channels that have listeners."),
                Command::new("pubsub|shardchannels", -2, ASKS, |ctx, args| {
                    channels(ctx, args, Shard)
                })
                .doc(
                    "7.0.0",
                    "[pattern:pattern]",
                    "Lists the shard channels that have listeners.",
                ),
                Command::new("pubsub|numsub", -2, ASKS, |ctx, args| numsub(ctx, args, Channel))
                    .doc("2.8.0", "[channel...]", "Counts the listeners of channels."),
                Command::new("pubsub|shardnumsub", -2, ASKS, |ctx, args| numsub(ctx, args, Shard))
                    .doc("7.0.0", "[shardchannel...]", "Counts the listeners of shard channels."),
                Command::new("pubsub|numpat", 2, ASKS, numpat).doc(
                    "2.8.0",
                    "",
                    "Counts the patterns that have listeners.",
                ),
                Command::help("pubsub|help", "6.2.0"),
            ],
        )
        .doc("2.8.0", "", "Tells who listens to what."),
    ],
};

/// About the memory of one subscription: its name, its places in the client's tree and the
/// server's table, and a node of the tree of subscribers.
fn subscription_bytes(name: &[u8]) -> usize {
    store::allocated(name.len() + 16) + 280
}

fn subscribe(ctx: &mut Context, args: Args, kind: Kind) -> Result {
    let wanted: usize = args[1..].iter().map(|name| subscription_bytes(name)).sum();
    if ctx.client.peer.activity.subscribed_bytes.get() as usize + wanted > MAX_NAME_BYTES {
        return Err(Error::message("a client's subscriptions may take at most 1 GB"));
    }
    for &name in &args[1..] {
        let shared = Arc::from(name);
        if ctx.client.subscriptions[kind as usize].insert(Arc::clone(&shared)) {
            ctx.engine.channels.subscribe(kind, &shared, &ctx.client.peer);
            ctx.client.peer.activity.subscribed_bytes.add(subscription_bytes(name) as u64);
        }
        confirm(ctx, kind, Some(name));
    }
    ctx.evict_if_too_large();
    Ok(())
}

fn unsubscribe(ctx: &mut Context, args: Args, kind: Kind) -> Result {
    let names: Vec<Arc<[u8]>> = match args.len() {
        1 => ctx.client.subscriptions[kind as usize].iter().cloned().collect(),
        _ => args[1..].iter().map(|&name| name.into()).collect(),
    };
    if names.is_empty() {
        confirm(ctx, kind, None);
    }
    for name in names {
        ctx.end_subscription(kind, &name);
        ctx.flush_mail();
        confirm(ctx, kind, Some(&name));
    }
    Ok(())
}

fn confirm(ctx: &mut Context, kind: Kind, name: Option<&[u8]>) {
    confirm_as(ctx, ctx.command_name(), kind, name);
}

fn confirm_as(ctx: &mut Context, command: &str, kind: Kind, name: Option<&[u8]>) {
    let [channels, patterns, shards] = ctx.count_subscriptions();
    ctx.reply.push(3);
    ctx.reply.bulk(command);
    ctx.reply.bulk_or_null(name);
    ctx.reply.count(if kind == Shard { shards } else { channels + patterns });
}

impl Context {
    fn end_subscription(&mut self, kind: Kind, name: &[u8]) {
        if self.client.subscriptions[kind as usize].remove(name) {
            self.engine.channels.unsubscribe(kind, name, &self.client.peer);
            let bytes = &self.client.peer.activity.subscribed_bytes;
            bytes.set(bytes.get() - subscription_bytes(name) as u64);
        }
    }

    fn count_subscriptions(&mut self) -> [usize; 3] {
        let counts = self.client.subscriptions.each_ref().map(|names| names.len());
        for (shown, count) in self.client.peer.activity.subscriptions.iter().zip(counts) {
            shown.set(count as u64);
        }
        self.client.subscribed = counts != [0; 3];
        counts
    }

    /// Sends the messages that have come, so that none follows the reply that ends a subscription.
    pub(crate) fn flush_mail(&mut self) {
        if !self.client.nested {
            self.client.peer.take_mail(&mut self.reply);
        }
    }

    /// Ends the subscriptions to shard channels whose slots have left this shard.
    pub(crate) fn leave_moved_channels(&mut self) {
        let Some(routing) = &self.routing else { return };
        let names = self.client.subscriptions[Shard as usize].iter();
        for name in names.filter(|name| !routing.has_channel(name)).cloned().collect::<Vec<_>>() {
            self.end_subscription(Shard, &name);
            self.flush_mail();
            confirm_as(self, "sunsubscribe", Shard, Some(&name));
        }
    }

    pub(crate) fn unsubscribe_from_everything(&mut self) {
        for kind in [Channel, Pattern, Shard] {
            for name in std::mem::take(&mut self.client.subscriptions[kind as usize]) {
                self.engine.channels.unsubscribe(kind, &name, &self.client.peer);
            }
        }
        self.client.peer.activity.subscribed_bytes.set(0);
        self.count_subscriptions();
    }
}

fn publish(ctx: &mut Context, args: Args, kind: Kind) -> Result {
    if ctx.routing.is_some() {
        ctx.engine.host.broadcast(kind == Shard, args[1], args[2])?;
    } else {
        ctx.feed_only(args);
    }
    let sender = Sender::new(&ctx.config, ctx.counters());
    let delivered = ctx.engine.channels.publish(kind, args[1], args[2], sender);
    ctx.reply.count(delivered);
    Ok(())
}

fn channels(ctx: &mut Context, args: Args, kind: Kind) -> Result {
    if args.len() > 3 {
        return Err(Error::subcommand_syntax(args));
    }
    let mut names = ctx.engine.channels.names(kind);
    names.retain(|name| args.get(2).is_none_or(|pattern| glob::matches(pattern, name)));
    ctx.reply.bulks(names);
    Ok(())
}

fn numsub(ctx: &mut Context, args: Args, kind: Kind) -> Result {
    ctx.reply.array((args.len() - 2) * 2);
    for name in &args[2..] {
        ctx.reply.bulk(name);
        ctx.reply.count(ctx.engine.channels.subscribers(kind, name));
    }
    Ok(())
}

fn numpat(ctx: &mut Context, _: Args) -> Result {
    ctx.reply.count(ctx.engine.channels.count(Pattern));
    Ok(())
}
