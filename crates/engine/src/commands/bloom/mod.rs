//! Bloom filters, with RedisBloom's commands.

pub(super) mod add;
pub(super) mod read;
pub(super) mod transfer;

use store::Bloom;

use super::prelude::*;
use crate::db::Db;

const MAX_EXPANSION: i64 = 32768;

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "bf", category: acl::BLOOM, commands }
}

fn not_found() -> Error {
    Error::message("not found")
}

fn existing<'a>(db: &'a mut Db, key: Key<'a>) -> Result<&'a Bloom> {
    db.read(key)?.ok_or_else(not_found)
}
