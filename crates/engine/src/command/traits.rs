//! What the engine must know of particular commands. COMMAND shows none of this.

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Traits: u32 {
        /// MULTI.
        const OPENS_TRANSACTION = 1;
        /// EXEC. It is admitted by the commands that it would run.
        const RUNS_TRANSACTION = 1 << 1;
        /// EVAL and EVAL_RO: its first argument is a script.
        const RUNS_SOURCE = 1 << 2;
        /// EVALSHA and EVALSHA_RO: its first argument is the SHA-1 of a script.
        const RUNS_SHA = 1 << 3;
        /// FCALL and FCALL_RO: its first argument names a function.
        const RUNS_FUNCTION = 1 << 4;
        const RUNS_SCRIPT =
            Self::RUNS_SOURCE.bits() | Self::RUNS_SHA.bits() | Self::RUNS_FUNCTION.bits();
        /// ASKING, whose effect lasts for the next command.
        const KEEPS_ASKING = 1 << 5;
        /// Each subcommand of CLIENT. CLIENT CACHING applies to the first command after them.
        const KEEPS_CACHING = 1 << 6;
        /// PING. It fails while the disk does, so that monitoring notices.
        const FAILS_WITH_DISK = 1 << 7;
        /// DEBUG, which `enable-debug-command` must allow.
        const DEBUGS = 1 << 8;
        /// PUBLISH, SPUBLISH and PFCOUNT. They reach replicas without being writes.
        const REPLICATES = 1 << 9;
        /// It names no key, and yet an AOF or a primary's stream may hold it: SELECT, PING, PUBLISH
        /// and SPUBLISH, and from Redis 6 and before EVAL, EVALSHA, SCRIPT LOAD and SCRIPT FLUSH.
        const IN_LOGS = 1 << 10;
        /// SELECT.
        const SELECTS = 1 << 11;
        /// REPLCONF, by which a primary asks how far its replica is.
        const ASKS_FOR_ACK = 1 << 12;
        /// MIGRATE. While its slot moves, it runs wherever it is sent.
        const MIGRATES = 1 << 13;
        /// XNOTIFY CREATE and XNOTIFY DELETE, which are refused while their slot moves.
        const CHANGES_RULES = 1 << 14;
        /// It needs more than the stripes of its keys. [`crate::Command::locks`] sets this.
        const LOCKS_MORE = 1 << 15;
        /// `rename-command` has changed or removed its name.
        const RENAMED = 1 << 16;
        /// Redis registers it in capitals, and so names it in an error about its arguments.
        const NAMED_IN_CAPITALS = 1 << 17;
        /// RESTORE and RESTORE-ASKING: the third argument is a payload.
        const RESTORES = 1 << 18;
        /// MOVE and COPY, which may write their key in another database than the selected one.
        const NAMES_DATABASE = 1 << 19;
    }
}

/// The three namespaces of subscriptions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChannelKind {
    Channel,
    Pattern,
    Shard,
}

impl ChannelKind {
    pub const ALL: [Self; 3] = [Self::Channel, Self::Pattern, Self::Shard];
}

/// Which arguments are channels, for ACL and for routing in a cluster.
#[derive(Clone, Copy)]
pub enum Channels {
    /// PUBLISH and SPUBLISH.
    First(ChannelKind),
    /// SUBSCRIBE, PSUBSCRIBE and SSUBSCRIBE. Anyone may unsubscribe, on any node.
    All(ChannelKind),
}
