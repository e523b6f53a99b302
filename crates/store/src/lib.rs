//! The keyspace and the value types.

mod footprint;
mod integer;
mod key;
mod prefetch;
mod table;
mod tagged;

pub use footprint::allocated;
pub use integer::parse_integer;
pub use key::{Key, KeyHash, STRIPES};
pub use table::{Cursor, Item, Place, Table};
