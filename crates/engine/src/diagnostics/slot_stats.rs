//! What the commands of each slot have cost, for CLUSTER SLOT-STATS.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use config::Config;
use store::SLOTS;

#[derive(Clone, Copy, Default)]
pub struct SlotCost {
    pub nanos: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
}

/// It takes its memory when it first counts.
#[derive(Default)]
pub struct SlotStats(OnceLock<Box<[[AtomicU64; 3]]>>);

impl SlotStats {
    /// Whether `cluster-slot-stats-enabled` asks for this kind: `cpu`, `net` or `mem`.
    pub fn is_enabled(config: &Config, kind: &str) -> bool {
        let kinds = &config.cluster_slot_stats_enabled;
        config.cluster_enabled && (kinds.contains(&"yes") || kinds.contains(&kind))
    }

    pub(crate) fn count(&self, slot: u16, cost: SlotCost) {
        let all = self.0.get_or_init(|| (0..SLOTS).map(|_| Default::default()).collect());
        let [nanos, bytes_in, bytes_out] = &all[usize::from(slot)];
        nanos.fetch_add(cost.nanos, Relaxed);
        bytes_in.fetch_add(cost.bytes_in, Relaxed);
        bytes_out.fetch_add(cost.bytes_out, Relaxed);
    }

    pub fn of(&self, slot: u16) -> SlotCost {
        let Some(all) = self.0.get() else { return SlotCost::default() };
        let [nanos, bytes_in, bytes_out] =
            all[usize::from(slot)].each_ref().map(|it| it.load(Relaxed));
        SlotCost { nanos, bytes_in, bytes_out }
    }

    /// Has the picked slots start from zero.
    pub fn forget(&self, picks: impl Fn(u16) -> bool) {
        let all = self.0.get().into_iter().flatten().zip(0..);
        for (counters, _) in all.filter(|(_, slot)| picks(*slot)) {
            counters.iter().for_each(|counter| counter.store(0, Relaxed));
        }
    }
}
