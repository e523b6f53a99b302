//! The keyspace and the value types.

mod footprint;
mod integer;
mod key;
mod packed;
mod prefetch;
mod table;
mod tagged;
mod thin_bytes;

pub use footprint::allocated;
pub use integer::parse_integer;
pub use key::{Key, KeyHash, STRIPES};
pub use packed::{Packed, Strings};
pub use table::{Cursor, Item, Place, Table};
