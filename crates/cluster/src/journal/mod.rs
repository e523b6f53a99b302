//! What a node keeps of its group: Raft's log, the topology that comes of it, and its own state.

mod format;
pub(crate) mod records;
mod store;
mod stored;

pub use format::Damage;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) use format::checksum;
pub(crate) use store::Store;
pub(crate) use stored::{Applied, Local, Record, Stored};
