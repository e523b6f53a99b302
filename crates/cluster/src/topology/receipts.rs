//! How a stream's receipts follow its slot.
//!
//! A stream's shard notes the highest number that it has had of each outbox's history, and so knows a
//! repeat. A shard that stops having the stream's slot owes those receipts. Nobody takes entries for
//! the slot until it has handed them over, through the log, where they stay for every later owner.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::change::Outcome;
use super::{Blob, Id, Moving, REMEMBERED, Shard, Slots, Topology};

/// For each history, the highest number that a stream has had.
pub type Receipts = BTreeMap<u64, u64>;

/// Adds `other` to `receipts`. Those of other histories make way if there are too many.
pub(crate) fn merge(receipts: &mut Receipts, other: &Receipts) {
    for (&history, &number) in other {
        let own = receipts.entry(history).or_default();
        *own = number.max(*own);
    }
    let excess = receipts.len().saturating_sub(REMEMBERED);
    receipts.extract_if(.., |history, _| !other.contains_key(history)).take(excess).for_each(drop);
}

impl Topology {
    /// The slots whose streams get entries from the outboxes, or have done so.
    pub(super) fn slots_with_receipts(&self) -> Slots {
        self.definitions.values().filter_map(|definition| definition.slot).collect()
    }

    /// Whether a shard other than this one has yet to hand over a slot's receipts.
    pub(crate) fn is_owed(&self, slot: u16, own_shard: Id) -> bool {
        self.shards.iter().any(|(id, shard)| *id != own_shard && shard.owed.contains_key(&slot))
    }

    /// Whether a shard other than this one may know more of what a slot's streams have had.
    pub(crate) fn awaits_receipts(&self, slot: u16, own_shard: Id) -> bool {
        let imports = |shard: &Shard| matches!(shard.moving.get(&slot), Some(Moving::From(_)));
        self.is_owed(slot, own_shard) || self.shards.values().any(imports)
    }

    /// `since` tells the debt that is paid from a later one for the same slot.
    pub(super) fn hand_over_receipts(
        &mut self,
        shard: Id,
        slot: u16,
        since: u64,
        receipts: BTreeMap<Blob, Receipts>,
    ) -> Outcome {
        let agreed = Arc::make_mut(&mut self.receipts);
        for (stream, receipts) in &receipts {
            merge(agreed.entry(stream.clone()).or_default(), receipts);
        }
        let excess = agreed.len().saturating_sub(REMEMBERED);
        agreed
            .extract_if(.., |stream, _| !receipts.contains_key(stream))
            .take(excess)
            .for_each(drop);
        if let Some(shard) = self.shards.get_mut(&shard)
            && shard.owed.get(&slot) == Some(&since)
        {
            shard.owed.remove(&slot);
        }
        Ok(())
    }
}
