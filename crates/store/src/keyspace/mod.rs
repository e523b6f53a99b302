//! Keys with their values and deadlines, and the locks over them.

mod blob;
mod compaction;
mod deadlines;
mod entry;
mod fitted;
mod layout;
mod locks;
mod object;
mod shard;
mod sizes;
mod stripe;
#[cfg(test)]
mod tests;
mod walk;

pub use blob::Blob;
pub use compaction::{Block, Compaction};
pub use entry::{Entry, Text};
pub use fitted::Fitted;
pub use locks::{Conflict, Locks, Stripes};
pub use object::{Object, Type, Typed};
pub use shard::{Due, Measure, Shard};
pub use sizes::Class;
pub use stripe::Databases;
