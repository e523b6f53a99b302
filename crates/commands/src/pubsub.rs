//! Subscribing and publishing.

use engine::ChannelKind::{Channel, Pattern, Shard};
use engine::prelude::*;

const LEAVES: u32 = PUBSUB | ANY_STATE | WHILE_SUBSCRIBED | PUSHES;
const JOINS: u32 = LEAVES | DENY_OOM;
const ASKS: u32 = PUBSUB | LOADING | STALE;
const PUBLISHES: Traits = Traits::REPLICATES.union(Traits::IN_LOGS);
const SHARD_CHANNELS: Keys = Keys::at(1, NOT_KEY).through(-1);

pub(crate) static FAMILY: Family = Family {
    group: "pubsub",
    category: 0,
    commands: &[
        Command::new("subscribe", -2, JOINS, |ctx, args| subscribe(ctx, args, Channel))
            .channels(Channels::All(Channel))
            .doc("2.0.0", "channel...", "Listens to channels."),
        Command::new("psubscribe", -2, JOINS, |ctx, args| subscribe(ctx, args, Pattern))
            .channels(Channels::All(Pattern))
            .doc("2.0.0", "pattern:pattern...", "Listens to the channels that match patterns."),
        Command::new("ssubscribe", -2, JOINS, |ctx, args| subscribe(ctx, args, Shard))
            .channels(Channels::All(Shard))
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
        Command::new("publish", 3, ASKS | FAST, |ctx, args| publish(ctx, args, Channel))
            .traits(PUBLISHES)
            .channels(Channels::First(Channel))
            .doc("2.0.0", "channel message", "Sends a message to a channel's listeners."),
        Command::new("spublish", 3, ASKS | FAST, |ctx, args| publish(ctx, args, Shard))
            .traits(PUBLISHES)
            .channels(Channels::First(Shard))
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

fn subscribe(ctx: &mut Context, args: Args, kind: ChannelKind) -> Result {
    ctx.subscribe(kind, &args[1..])
}

fn unsubscribe(ctx: &mut Context, args: Args, kind: ChannelKind) -> Result {
    ctx.unsubscribe(kind, &args[1..]);
    Ok(())
}

fn publish(ctx: &mut Context, args: Args, kind: ChannelKind) -> Result {
    let delivered = ctx.publish(kind, args)?;
    ctx.reply.count(delivered);
    Ok(())
}

fn channels(ctx: &mut Context, args: Args, kind: ChannelKind) -> Result {
    if args.len() > 3 {
        return Err(Error::subcommand_syntax(&args));
    }
    expect_work(ctx.engine.audience.channels.count(kind));
    let mut names = ctx.engine.audience.channels.names(kind);
    names.retain(|name| args.get(2).is_none_or(|pattern| glob::matches(pattern, name)));
    ctx.reply.bulks(names);
    Ok(())
}

fn numsub(ctx: &mut Context, args: Args, kind: ChannelKind) -> Result {
    ctx.reply.array((args.len() - 2) * 2);
    for name in &args[2..] {
        ctx.reply.bulk(name);
        ctx.reply.count(ctx.engine.audience.channels.subscribers(kind, name));
    }
    Ok(())
}

fn numpat(ctx: &mut Context, _: Args) -> Result {
    ctx.reply.count(ctx.engine.audience.channels.count(Pattern));
    Ok(())
}
