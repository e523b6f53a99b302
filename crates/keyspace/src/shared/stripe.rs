//! What one lock covers.

use store::{Databases, Partition, Stripes};

/// The fields are in the order of their use, so that a read touches only the lock's cache line.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Stripe<P> {
    /// What the observer keeps about these keys.
    pub(crate) observed: P,
    pub(crate) databases: Databases,
    /// The last step of the AOF log that changed something here.
    pub(crate) aof_sequence: u64,
    /// Likewise for the replication log, under `cluster-durability strong`.
    pub(crate) replication_sequence: u64,
    /// In a cluster, how many keys it has, and how many of those have a deadline.
    pub(crate) keys: u32,
    pub(crate) expiring: u32,
    pub(crate) shadow: Shadow,
    /// Makes the number of its cache lines odd, so that the locks spread over all sets of a cache.
    _padding: [u64; 8],
}

/// While due keys must be kept: what is left of those that the running step has looked up.
pub(crate) type Shadow = Option<Box<Partition>>;

const _: () = assert!(Stripes::<Stripe<usize>>::LINES_PER_STRIPE % 2 == 1);
