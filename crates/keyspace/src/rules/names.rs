//! The names of the keyspace events that tell of a change.

use crate::error::{Error, Result, quoted};

const NAMES: &str = "
    expired hexpired evicted del expire persist new overwritten type_changed
    copy_to move_from move_to rename_from rename_to restore sortstore
    set append incrby incrbyfloat setbit setrange pfadd
    hset hdel hexpire hpersist hincrby hincrbyfloat
    lpush rpush lpop rpop linsert lrem lset ltrim
    sadd srem spop sexpire spersist sexpired sinterstore sunionstore sdiffstore
    zadd zincr zrem zpopmin zpopmax zremrangebyrank zremrangebyscore zremrangebylex
    zexpire zpersist zexpired zinterstore zunionstore zdiffstore zrangestore georadiusstore geosearchstore
    arset armset arinsert arring arseek ardel ardelrange
    xadd xdel xtrim xsetid
    xgroup-create xgroup-createconsumer xgroup-delconsumer xgroup-destroy xgroup-setid
";

pub(crate) fn find(word: &[u8], module_types: rdb::ModuleTypes) -> Result<&'static str> {
    let of_modules = module_types.iter().flat_map(|it| it.events).copied();
    let known = NAMES
        .split_whitespace()
        .chain(of_modules)
        .find(|name| word.eq_ignore_ascii_case(name.as_bytes()));
    known.ok_or_else(|| match word.eq_ignore_ascii_case(b"keymiss") {
        true => Error::message("the event 'keymiss' is no change, and cannot be recorded"),
        false => Error::message(format!("unknown event '{}'", quoted(word))),
    })
}

/// Whether the event says that the key is gone.
pub(crate) fn is_removal(name: &str) -> bool {
    matches!(name, "del" | "expired" | "evicted" | "rename_from" | "move_from")
}

/// Whether an event that changes the deadlines of members makes an entry for each.
pub(crate) fn is_per_member(name: &str) -> bool {
    matches!(name, "sexpire" | "spersist" | "zexpire" | "zpersist")
}
