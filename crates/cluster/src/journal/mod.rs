//! What a node keeps of its group: Raft's log, the topology that comes of it, and its own state.

mod format;
pub(crate) mod records;
mod store;

pub use format::Damage;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) use format::checksum;
pub(crate) use format::{Applied, Local, Record, Stored};
pub(crate) use store::Store;
