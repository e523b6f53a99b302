//! What writers share with the thread that sends slots to another shard.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use store::{SLOTS, slot_of};

use crate::log::{Drainer, Log};

/// How far a slot's export is. It moves on only under the slot's stripe.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Untouched,
    /// Its keys are being copied, and those that change are noted to be copied again.
    Copying,
    /// It has been copied, and its writes go into the export log.
    Streaming,
}

pub struct Export {
    pub log: Log,
    /// Whoever exports holds this, so there is one export at a time.
    pub drainer: Mutex<Drainer>,
    stages: Box<[AtomicU8]>,
    /// The keys that have changed in the one slot that is being copied.
    pub(crate) changed: Mutex<BTreeSet<Box<[u8]>>>,
}

impl Export {
    pub(crate) fn new(workers: usize, is_cluster: bool) -> Self {
        let slots = if is_cluster { SLOTS } else { 0 };
        let stages = (0..slots).map(|_| AtomicU8::new(Stage::Untouched as u8)).collect();
        Self {
            log: Log::new(workers),
            drainer: Mutex::default(),
            stages,
            changed: Mutex::default(),
        }
    }

    pub(crate) fn set_stage(&self, slot: u16, stage: Stage) {
        self.stages[usize::from(slot)].store(stage as u8, Relaxed);
    }

    pub(crate) fn reset(&self) {
        self.stages.iter().for_each(|stage| stage.store(Stage::Untouched as u8, Relaxed));
        self.changed.lock().clear();
    }

    /// Hears of a change to a key whose stripe is held. Says whether the export log needs it.
    pub(crate) fn note_change(&self, key: &[u8]) -> bool {
        let stage = self.stages[usize::from(slot_of(key))].load(Relaxed);
        if stage == Stage::Copying as u8 {
            self.changed.lock().insert(key.into());
        }
        stage == Stage::Streaming as u8
    }
}
