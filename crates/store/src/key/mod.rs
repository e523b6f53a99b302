//! A name with its hash, computed once and used for the stripe, the segment and the bucket.

mod slot;

use std::hash::{BuildHasher, Hasher};
use std::num::NonZeroU64;
use std::sync::LazyLock;

pub use slot::{Placement, SLOTS, SLOTS_PER_STRIPE, slot_of, slot_of_pattern, stripe_of_slot};

/// How many lock stripes the keyspace has, whatever the number of threads.
pub const STRIPES: usize = 1024;

/// Keyed per process, so that nobody can choose names that collide.
static HASHER: LazyLock<ahash::RandomState> = LazyLock::new(ahash::RandomState::new);

/// From the top: 32 bits of position, 6 spare, 10 of stripe and 16 of tag. A slot takes the place
/// of the stripe and the spare ones, which no table looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyHash(NonZeroU64);

impl KeyHash {
    #[inline]
    pub fn of(name: &[u8]) -> Self {
        let mut hasher = HASHER.build_hasher();
        hasher.write(name);
        let bits = hasher.finish();
        // Tag 0 marks an empty slot.
        let bits = bits | u64::from(bits as u16 == 0);
        Self(NonZeroU64::new(bits).unwrap_or(NonZeroU64::MIN))
    }

    #[inline]
    pub fn stripe(self) -> usize {
        (self.0.get() >> 16) as usize % STRIPES
    }

    #[inline]
    pub(crate) fn with_slot(self, slot: u16) -> Self {
        let bits = self.0.get() & !0xffff_0000 | u64::from(slot) << 16;
        Self(NonZeroU64::new(bits).unwrap_or(NonZeroU64::MIN))
    }

    /// Of a key that was placed by its slot.
    #[inline]
    pub fn slot(self) -> u16 {
        (self.0.get() >> 16) as u16 % SLOTS as u16
    }

    /// Picks the bucket within a segment, and tells items apart without reading them. Never 0.
    #[inline]
    pub fn tag(self) -> u16 {
        self.0.get() as u16
    }

    /// Picks the segment.
    ///
    /// The curve makes low positions twice as likely as high ones. Segments therefore fill at
    /// different rates, and memory that one outgrows is soon wanted by another.
    #[inline]
    pub(crate) fn position(self) -> u32 {
        let uniform = self.0.get() >> 32;
        ((2 * uniform + ((uniform * uniform) >> 32)) / 3) as u32
    }

    /// The share of all hashes whose positions are below this one.
    pub(crate) fn share_below(position: u64) -> f64 {
        (1.0 + 3.0 * position as f64 / (1_u64 << 32) as f64).sqrt() - 1.0
    }
}

/// The name of a key, or of a member of a large collection.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    pub name: &'a [u8],
    pub hash: KeyHash,
}

impl<'a> Key<'a> {
    #[inline]
    pub fn new(name: &'a [u8]) -> Self {
        Self { name, hash: KeyHash::of(name) }
    }
}

impl PartialEq for Key<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}
