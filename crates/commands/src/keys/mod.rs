//! Commands on keys of any type.

pub(super) mod basic;
pub(super) mod cluster_scan;
pub(super) mod dump;
pub(super) mod expire;
pub(super) mod object;
pub(super) mod search;
pub(super) mod sort;
#[cfg(test)]
mod tests;

use engine::prelude::*;

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "generic", category: acl::KEYSPACE, commands }
}
