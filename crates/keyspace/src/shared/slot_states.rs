//! In a cluster: the slots whose keys are here, but not this node's to change.

use std::sync::Arc;

use store::{SLOTS, slot_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SlotState {
    Ordinary,
    /// The slot is changing hands. Its keys neither expire nor are evicted, as the other shard would
    /// not hear of that.
    Frozen,
    /// Another shard serves the slot. Its keys are frozen, and no command lists or counts them.
    Hidden,
}

/// `None` while every slot is ordinary.
#[derive(Clone, Default)]
pub struct SlotStates(Option<Arc<[SlotState; SLOTS]>>);

impl SlotStates {
    pub fn new(state_of: impl Fn(u16) -> SlotState) -> Self {
        let states = std::array::from_fn(|slot| state_of(slot as u16));
        Self(states.iter().any(|state| *state != SlotState::Ordinary).then(|| Arc::new(states)))
    }

    #[inline]
    pub fn are_ordinary(&self) -> bool {
        self.0.is_none()
    }

    pub fn hides_slot(&self, slot: u16) -> bool {
        self.0.as_ref().is_some_and(|states| states[usize::from(slot)] == SlotState::Hidden)
    }

    #[inline]
    pub fn hides(&self, key: &[u8]) -> bool {
        self.of_key(key) == SlotState::Hidden
    }

    #[inline]
    pub(crate) fn freezes(&self, key: &[u8]) -> bool {
        self.of_key(key) != SlotState::Ordinary
    }

    #[inline]
    fn of_key(&self, key: &[u8]) -> SlotState {
        self.0.as_ref().map_or(SlotState::Ordinary, |states| states[usize::from(slot_of(key))])
    }
}
