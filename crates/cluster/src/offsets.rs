//! Every node's replication offset, for CLUSTER SHARDS.
//!
//! Offsets change too often for the log. So each heartbeat brings the voters one node's, and now and
//! then one voter answers it with all that it has heard.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::topology::{Id, Topology};

/// Of two for one node, the greater is the newer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Offset {
    pub boot: u64,
    /// On that node's clock.
    pub at: Duration,
    pub offset: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Offsets(BTreeMap<Id, Offset>);

impl Offsets {
    pub(crate) fn of(&self, node: Id) -> Option<u64> {
        self.0.get(&node).map(|heard| heard.offset)
    }

    pub(crate) fn note(&mut self, node: Id, offset: Offset) {
        let known = self.0.entry(node).or_insert(offset);
        *known = offset.max(*known);
    }

    /// Takes in a voter's, and drops those of nodes that have left.
    pub(crate) fn merge(&mut self, other: &Self, topology: &Topology) {
        for (&node, &offset) in &other.0 {
            self.note(node, offset);
        }
        self.0.retain(|node, _| topology.members.contains_key(node));
    }
}
