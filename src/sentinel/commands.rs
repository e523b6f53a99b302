//! A sentinel's own commands. The state machine answers them, on its thread.

use std::sync::Arc;

use engine::DeferredReply;
use engine::prelude::*;
use resp::Protocol;
use sentinel::Words;

use super::SentinelHandle;

pub(super) struct Request {
    pub words: Words,
    pub protocol: Protocol,
    pub deferred: DeferredReply,
}

const fn subcommand(
    name: &'static str,
    arity: i32,
    since: &'static str,
    syntax: &'static str,
    summary: &'static str,
) -> Command<SentinelHandle> {
    Command::with_state(name, arity, ADMIN, hand_over).doc(since, syntax, summary)
}

#[rustfmt::skip]
static SUBCOMMANDS: &[Command<SentinelHandle>] = &[
    subcommand("sentinel|ckquorum", 3, "2.8.4", "master-name",
        "Checks that enough sentinels are reachable for a failover."),
    subcommand("sentinel|config", -4, "6.2.0", "<SET (parameter value)...|GET parameter...>",
        "Reads or changes the settings of the sentinel itself."),
    subcommand("sentinel|debug", -2, "7.0.0", "[(parameter value)...]",
        "Reads or changes the periods of the protocol, in milliseconds."),
    subcommand("sentinel|failover", 3, "2.8.4", "master-name",
        "Promotes a replica now, without asking the other sentinels."),
    subcommand("sentinel|flushconfig", 2, "2.8.4", "",
        "Writes the state and the users into the configuration file."),
    subcommand("sentinel|get-master-addr-by-name", 3, "2.8.4", "master-name",
        "Gives the address of a primary."),
    subcommand("sentinel|info-cache", -3, "3.2.0", "master-name...",
        "Gives the last INFO of primaries and their replicas."),
    subcommand("sentinel|is-master-down-by-addr", 6, "2.8.4", "ip port:integer epoch:integer runid",
        "Tells another sentinel whether a primary seems down, and votes."),
    subcommand("sentinel|master", 3, "2.8.4", "master-name",
        "Describes a primary."),
    subcommand("sentinel|masters", 2, "2.8.4", "",
        "Describes every primary."),
    subcommand("sentinel|monitor", 6, "2.8.4", "name ip port:integer quorum:integer",
        "Starts to watch a primary."),
    subcommand("sentinel|myid", 2, "6.2.0", "",
        "Gives the sentinel's id."),
    subcommand("sentinel|pending-scripts", 2, "2.8.4", "",
        "Lists the scripts that are running or waiting."),
    subcommand("sentinel|remove", 3, "2.8.4", "master-name",
        "Stops watching a primary."),
    subcommand("sentinel|replicas", 3, "5.0.0", "master-name",
        "Describes the replicas of a primary."),
    subcommand("sentinel|reset", 3, "2.8.4", "pattern:pattern",
        "Forgets the replicas and sentinels of the primaries whose names match."),
    subcommand("sentinel|sentinels", 3, "2.8.4", "master-name",
        "Describes the other sentinels that watch a primary."),
    subcommand("sentinel|set", -5, "2.8.4", "master-name (option value)...",
        "Changes the settings for a primary, all or none."),
    subcommand("sentinel|simulate-failure", -3, "3.2.0",
        "<CRASH-AFTER-ELECTION|CRASH-AFTER-PROMOTION|HELP>...",
        "Has the sentinel crash in the middle of its next failover."),
    subcommand("sentinel|slaves", 3, "2.8.0", "master-name",
        "The older name of SENTINEL REPLICAS."),
    Command::help("sentinel|help", "6.2.0"),
];

pub static FAMILY: Family<SentinelHandle> = Family {
    group: "sentinel",
    category: 0,
    commands: &[Command::container("sentinel", SUBCOMMANDS).doc(
        "2.8.4",
        "",
        "Asks and directs a sentinel.",
    )],
};

pub static SERVER: Family<SentinelHandle> =
    Family {
        group: "server",
        category: 0,
        commands: &[
            Command::with_state("role", 1, NO_SCRIPT | FAST, hand_over)
                .acl(acl::ADMIN | acl::DANGEROUS)
                .doc("2.8.12", "", "Names the primaries that this sentinel watches."),
            Command::with_state("shutdown", -1, ADMIN | ANY_STATE, shutdown)
                .locks_everything()
                .doc("1.0.0", "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]", "Stops the sentinel."),
        ],
    };

pub static PUBLISHING: Family<SentinelHandle> = Family {
    group: "pubsub",
    category: 0,
    commands: &[Command::with_state("publish", 3, PUBSUB | FAST, hand_over)
        .channels(Channels::First(ChannelKind::Channel))
        .doc("2.0.0", "channel message", "Takes another sentinel's hello.")],
};

fn hand_over(handle: &Arc<SentinelHandle>, ctx: &mut Context, args: Args) -> Result {
    let words = args.iter().map(|word| word.to_vec()).collect();
    let (protocol, deferred) = (ctx.reply.protocol, ctx.defer_reply().ok_or(Error::Syntax)?);
    // A reply that is dropped answers with an error.
    if let Some(running) = handle.running.get() {
        _ = running.requests.send(Request { words, protocol, deferred });
    }
    Ok(())
}

fn shutdown(handle: &Arc<SentinelHandle>, ctx: &mut Context, args: Args) -> Result {
    let mut options = args.options(1);
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"SAVE" | b"NOSAVE" | b"NOW" | b"FORCE" => {}
            b"ABORT" if args.len() == 2 => return Err(Error::message("No shutdown in progress.")),
            _ => return Err(Error::Syntax),
        }
    }
    tracing::warn!("User requested shutdown...");
    ctx.step.stop_serving();
    handle.process.stop();
    Ok(())
}
