//! The flags of a declaration, with the names that COMMAND gives them.

macro_rules! flags {
    ($(#[$doc:meta])* $names:ident: $($flag:ident $name:literal = $bit:literal,)*) => {
        $(pub const $flag: u32 = 1 << $bit;)*
        $(#[$doc])*
        pub const $names: &[(u32, &str)] = &[$(($flag, $name)),*];
    };
}

flags! {
    /// What a command does and when it may run.
    COMMAND_FLAGS:
    WRITE "write" = 0,
    READONLY "readonly" = 1,
    DENY_OOM "denyoom" = 2,
    ADMIN "admin" = 3,
    PUBSUB "pubsub" = 4,
    NO_SCRIPT "noscript" = 5,
    BLOCKING "blocking" = 6,
    LOADING "loading" = 7,
    STALE "stale" = 8,
    SKIP_MONITOR "skip_monitor" = 9,
    SKIP_SLOWLOG "skip_slowlog" = 10,
    ASKING "asking" = 11,
    FAST "fast" = 12,
    NO_AUTH "no_auth" = 13,
    NO_MANDATORY_KEYS "no_mandatory_keys" = 14,
    NO_ASYNC_LOADING "no_async_loading" = 15,
    NO_MULTI "no_multi" = 16,
    MOVABLE_KEYS "movablekeys" = 17,
    ALLOW_BUSY "allow_busy" = 18,
}

/// May turn replies off, its own among them.
pub const SILENCES: u32 = 1 << 28;
/// Runs at once inside MULTI, instead of being queued.
pub const UNQUEUED: u32 = 1 << 29;
/// May be sent by a subscribed RESP2 client.
pub const WHILE_SUBSCRIBED: u32 = 1 << 30;
/// Answers with pushes, which CLIENT REPLY does not silence.
pub const PUSHES: u32 = 1 << 31;
/// The usual flags of a command about the connection or the server.
pub const ANY_STATE: u32 = NO_SCRIPT | LOADING | STALE;

flags! {
    /// What a command does to a key.
    KEY_FLAGS:
    RO "RO" = 0,
    RW "RW" = 1,
    OW "OW" = 2,
    RM "RM" = 3,
    ACCESS "access" = 4,
    UPDATE "update" = 5,
    INSERT "insert" = 6,
    DELETE "delete" = 7,
    NOT_KEY "not_key" = 8,
    INCOMPLETE "incomplete" = 9,
    VARIABLE_FLAGS "variable_flags" = 10,
}

/// ACL categories. Most follow from a command's family and flags.
pub mod acl {
    flags! {
        /// In the order in which COMMAND lists them. Each module adds one more.
        CATEGORIES:
        KEYSPACE "keyspace" = 0,
        READ "read" = 1,
        WRITE "write" = 2,
        SET "set" = 3,
        SORTED_SET "sortedset" = 4,
        LIST "list" = 5,
        HASH "hash" = 6,
        STRING "string" = 7,
        ARRAY "array" = 8,
        BITMAP "bitmap" = 9,
        HYPERLOGLOG "hyperloglog" = 10,
        GEO "geo" = 11,
        STREAM "stream" = 12,
        PUBSUB "pubsub" = 13,
        ADMIN "admin" = 14,
        FAST "fast" = 15,
        SLOW "slow" = 16,
        BLOCKING "blocking" = 17,
        DANGEROUS "dangerous" = 18,
        CONNECTION "connection" = 19,
        TRANSACTION "transaction" = 20,
        SCRIPTING "scripting" = 21,
    }

    /// The categories of the types that have members.
    pub const COLLECTIONS: u32 = HASH | LIST | SET | SORTED_SET | GEO | STREAM | ARRAY;
}

/// The names of the flags that are set.
pub fn names(flags: u32, table: &[(u32, &'static str)]) -> Vec<&'static str> {
    table.iter().filter(|(flag, _)| flags & flag != 0).map(|(_, name)| *name).collect()
}
