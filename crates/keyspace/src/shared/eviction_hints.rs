//! What eviction remembers from one attempt to the next, and what it shares with defrag.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64};

use config::Config;
use parking_lot::Mutex;
use smallvec::SmallVec;
use stats::OwnLine;
use store::STRIPES;

use super::stripe_weights::StripeWeights;

/// A key that has been chosen for eviction.
pub(crate) struct Victim {
    /// The higher, the sooner it should go. Among equals, the key of the larger partition goes first.
    pub(crate) rank: (u64, usize),
    /// What its access clock was. If that has changed by its turn, it has been used and stays.
    pub(crate) access_clock: u32,
    pub(crate) db: u32,
    pub(crate) name: SmallVec<[u8; 64]>,
}

pub(crate) struct EvictionHints {
    /// By worker: the victims that it has chosen and not yet evicted, with the next one last.
    pub(crate) shortlists: Box<[OwnLine<Mutex<Vec<Victim>>>]>,
    pub(crate) spared_stripes: SparedStripes,
    /// In a cluster.
    pub(crate) stripe_weights: Option<Box<StripeWeights>>,
    /// The last search found no key that the policy may evict.
    pub(crate) is_barren: AtomicBool,
}

impl EvictionHints {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            shortlists: (0..config.io_threads).map(|_| OwnLine::default()).collect(),
            spared_stripes: SparedStripes::default(),
            stripe_weights: config.cluster_enabled.then(Box::default),
            is_barren: AtomicBool::new(false),
        }
    }
}

/// The stripes in which XNOTIFY spares every key that the policy could evict, so that they need
/// not be searched again. A write that makes a key evictable takes its stripe off.
///
/// Each has one more than the version of the settings and rules under which that was found, or 0.
/// It is written under the stripe.
pub(crate) struct SparedStripes(Box<[AtomicU64; STRIPES]>);

impl Default for SparedStripes {
    fn default() -> Self {
        Self(Box::new([const { AtomicU64::new(0) }; STRIPES]))
    }
}

impl SparedStripes {
    pub(crate) fn contains(&self, stripe: usize, version: u64) -> bool {
        self.0[stripe].load(Relaxed) == version + 1
    }

    pub(crate) fn insert(&self, stripe: usize, version: u64) {
        self.0[stripe].store(version + 1, Relaxed);
    }

    pub(crate) fn may_contain(&self, stripe: usize) -> bool {
        self.0[stripe].load(Relaxed) != 0
    }

    pub(crate) fn remove(&self, stripe: usize) {
        self.0[stripe].store(0, Relaxed);
    }

    pub(crate) fn clear(&self) {
        (0..STRIPES).for_each(|stripe| self.remove(stripe));
    }
}

/// Keeps eviction from leaving holes faster than defrag closes them.
#[derive(Default)]
pub(crate) struct DefragPressure {
    /// A pass is under way.
    pub(crate) is_running: AtomicBool,
    /// And the process is well over `maxmemory`.
    is_urgent: AtomicBool,
    /// How many more bytes may be evicted before that pass must get further.
    allowance: AtomicIsize,
}

impl DefragPressure {
    pub(crate) fn is_outrun(&self) -> bool {
        self.is_urgent.load(Relaxed) && self.allowance.load(Relaxed) < 0
    }

    pub(crate) fn note_eviction(&self, bytes: usize) {
        if self.is_urgent.load(Relaxed) {
            self.allowance.fetch_sub(bytes as isize, Relaxed);
        }
    }

    pub(crate) fn allow(&self, bytes: usize) {
        self.allowance.fetch_add(bytes as isize, Relaxed);
    }

    pub(crate) fn set_urgent(&self, is_urgent: bool) {
        if self.is_urgent.swap(is_urgent, Relaxed) != is_urgent {
            self.allowance.store(0, Relaxed);
        }
    }
}
