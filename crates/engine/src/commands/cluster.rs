//! The commands of Redis Cluster, which clients send to learn that this is no cluster.

use super::prelude::*;

const CHANGES: u32 = ADMIN | STALE | NO_ASYNC_LOADING;
const INFORMS: u32 = LOADING | STALE;
const SUMMARY: &str = "Answers that cluster support is disabled.";

pub(crate) static FAMILY: Family = Family {
    group: "cluster",
    category: 0,
    commands: &[
        Command::container("cluster", SUBCOMMANDS).doc("3.0.0", "", SUMMARY),
        refused("asking", 1, FAST, "3.0.0", "").acl(acl::CONNECTION),
        refused("readonly", 1, INFORMS | FAST, "3.0.0", "").acl(acl::CONNECTION),
        refused("readwrite", 1, INFORMS | FAST, "3.0.0", "").acl(acl::CONNECTION),
    ],
};

const SUBCOMMANDS: &[Command] = &[
    refused("cluster|addslots", -3, CHANGES, "3.0.0", "slot:integer..."),
    refused(
        "cluster|addslotsrange",
        -4,
        CHANGES,
        "7.0.0",
        "(start-slot:integer end-slot:integer)...",
    ),
    refused("cluster|bumpepoch", 2, CHANGES, "3.0.0", ""),
    refused("cluster|count-failure-reports", 3, ADMIN | INFORMS, "3.0.0", "node-id"),
    refused("cluster|countkeysinslot", 3, STALE, "3.0.0", "slot:integer"),
    refused("cluster|delslots", -3, CHANGES, "3.0.0", "slot:integer..."),
    refused(
        "cluster|delslotsrange",
        -4,
        CHANGES,
        "7.0.0",
        "(start-slot:integer end-slot:integer)...",
    ),
    refused("cluster|failover", -2, CHANGES, "3.0.0", "[FORCE|TAKEOVER]"),
    refused("cluster|flushslots", 2, CHANGES, "3.0.0", ""),
    refused("cluster|forget", 3, CHANGES, "3.0.0", "node-id"),
    refused("cluster|getkeysinslot", 4, STALE, "3.0.0", "slot:integer count:integer"),
    refused("cluster|help", 2, INFORMS, "5.0.0", ""),
    refused("cluster|info", 2, INFORMS, "3.0.0", ""),
    refused("cluster|keyslot", 3, INFORMS, "3.0.0", "name"),
    refused("cluster|links", 2, INFORMS, "7.0.0", ""),
    refused("cluster|meet", -4, CHANGES, "3.0.0", "ip port:integer [cluster-bus-port:integer]"),
    refused("cluster|myid", 2, INFORMS, "3.0.0", ""),
    refused("cluster|myshardid", 2, INFORMS, "7.2.0", ""),
    refused("cluster|nodes", 2, INFORMS, "3.0.0", ""),
    refused("cluster|replicas", 3, ADMIN | INFORMS, "5.0.0", "node-id"),
    refused("cluster|replicate", 3, CHANGES, "3.0.0", "node-id"),
    refused("cluster|reset", -2, ADMIN | NO_SCRIPT | STALE, "3.0.0", "[HARD|SOFT]"),
    refused("cluster|saveconfig", 2, CHANGES, "3.0.0", ""),
    refused("cluster|set-config-epoch", 3, CHANGES, "3.0.0", "config-epoch:integer"),
    refused(
        "cluster|setslot",
        -4,
        CHANGES,
        "3.0.0",
        "slot:integer <IMPORTING node-id|MIGRATING node-id|NODE node-id|STABLE>",
    ),
    refused("cluster|shards", 2, INFORMS, "7.0.0", ""),
    refused("cluster|slaves", 3, ADMIN | INFORMS, "3.0.0", "node-id"),
    refused("cluster|slots", 2, INFORMS, "3.0.0", ""),
];

const fn refused(
    name: &'static str,
    arity: i32,
    flags: u32,
    since: &'static str,
    syntax: &'static str,
) -> Command {
    Command::new(name, arity, flags, refuse).doc(since, syntax, SUMMARY)
}

fn refuse(_: &mut Context, _: Args) -> Result {
    Err(Error::message("This instance has cluster support disabled"))
}
