//! Commands on keys of any type.

pub(super) mod basic;
pub(super) mod dump;
pub(super) mod expire;
pub(super) mod object;
pub(super) mod search;

use super::prelude::*;

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "generic", category: acl::KEYSPACE, commands }
}
