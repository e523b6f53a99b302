//! The keyspace and the value types.

mod allocator;
mod bloom;
mod document;
mod either;
mod footprint;
mod framed;
mod gentle;
mod hash;
mod integer;
mod key;
mod keyspace;
mod large;
mod limits;
mod list;
mod murmur;
mod packed;
mod prefetch;
mod set;
mod shared_bytes;
mod slot;
mod sorted_set;
mod stream;
mod table;
mod tagged;
mod thin_bytes;

pub use allocator::{
    Allocator, allow_huge_pages, forbid_huge_pages, release_own_free_pages, return_free_memory,
    suit_allocator_to,
};
pub use bloom::{Bloom, BloomError, Layer, Shape};
pub use document::Document;
pub use footprint::allocated;
pub use gentle::free_gently_on_this_thread;
pub use hash::{Field, Hash};
pub use integer::parse_integer;
pub use key::{Key, KeyHash, STRIPES};
pub use keyspace::*;
pub use large::Large;
pub use limits::{Limits, SetLimits};
pub use list::{Elements, End, List, ListLimit};
pub use murmur::murmur_64a;
pub use packed::{Packed, Strings};
pub use prefetch::{Address, prefetch_to_write, prefetch_whole};
pub use set::{Set, SetMember};
pub use slot::{Placement, SLOTS, slot_of, slot_of_pattern};
pub use sorted_set::SortedSet;
pub use stream::{
    AppendError, Consumer, ConsumerId, Deletion, Group, Pending, References, Stream, StreamEntries,
    StreamEntry, StreamFields, StreamHistory, StreamId, StreamLimits, Trim, TrimTo, Trimmed,
};
pub use table::{Cursor, Item, Place, Table};
