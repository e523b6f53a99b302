//! Keys with their values and deadlines.

mod big_argument;
mod blob;
mod databases;
mod deadlines;
mod defrag;
mod entry;
mod layout;
mod object;
mod partition;
mod tally;
#[cfg(test)]
mod tests;
mod text;
mod value;
mod walk;

pub use big_argument::BigArgument;
pub use blob::Blob;
pub use databases::{Databases, PartitionCursor};
pub use defrag::Defrag;
pub use entry::Entry;
pub use object::{Object, Stored, Type, Typed};
pub use partition::{Due, Measure, Partition};
pub use tally::{Class, Tally};
pub use text::Text;
pub use value::Value;
