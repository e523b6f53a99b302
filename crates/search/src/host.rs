//! What a request needs from the server around it.

use crate::document::Document;
use crate::error::Result;

/// About how many nanoseconds of work pass between two looks at the clock.
const CHECK_EVERY: usize = 50_000;

pub trait Host {
    /// Fails if the request has run out of time. It is called many times in a millisecond.
    fn check_time(&mut self) -> Result;

    /// The request is about to wait, or to work for long without a check.
    fn expect_long(&mut self) -> Result;

    /// Shows a key's value as it is now, unless it is gone or is no document.
    fn read(&mut self, key: &[u8], visit: &mut dyn FnMut(Document));

    /// In a cluster, a node may hold keys of slots for which another answers.
    fn slots(&self) -> Option<&Slots> {
        None
    }
}

/// The slots for which a node answers.
pub struct Slots {
    /// A bit for each.
    pub(crate) bits: Vec<u64>,
    pub(crate) slot_of: fn(&[u8]) -> u16,
}

impl Slots {
    /// Of `count` slots. `slot_of` must be the same function in every call.
    pub fn new(count: u16, is_own: impl Fn(u16) -> bool, slot_of: fn(&[u8]) -> u16) -> Self {
        let mut bits = vec![0; count.div_ceil(64).into()];
        (0..count).for_each(|slot| {
            bits[usize::from(slot / 64)] |= u64::from(is_own(slot)) << (slot % 64)
        });
        Self { bits, slot_of }
    }

    pub(crate) fn has_key(&self, key: &[u8]) -> bool {
        let slot = (self.slot_of)(key);
        self.bits[usize::from(slot / 64)] >> (slot % 64) & 1 != 0
    }
}

/// A request's host, and the work that it has done since it last asked for the time.
pub(crate) struct Run<'a> {
    pub(crate) host: &'a mut dyn Host,
    unchecked: usize,
}

impl<'a> Run<'a> {
    pub(crate) fn new(host: &'a mut dyn Host) -> Self {
        Self { host, unchecked: 0 }
    }

    /// Counts work that takes about this many nanoseconds.
    #[inline]
    pub(crate) fn spend(&mut self, work: usize) -> Result {
        self.unchecked += work;
        if self.unchecked < CHECK_EVERY {
            return Ok(());
        }
        self.unchecked = 0;
        self.host.check_time()
    }
}

/// The settings that requests go by.
#[derive(Clone, Copy)]
pub struct Settings {
    pub dialect: u8,
    pub scorer: &'static str,
    pub tanh_factor: f64,
    /// The bytes that a prefix, a suffix or an infix needs.
    pub min_prefix: usize,
    pub max_expansions: usize,
    pub max_search_results: usize,
    pub max_aggregate_results: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            dialect: 1,
            scorer: "BM25STD",
            tanh_factor: 4.0,
            min_prefix: 2,
            max_expansions: 200,
            max_search_results: 1_000_000,
            max_aggregate_results: 1 << 31,
        }
    }
}
