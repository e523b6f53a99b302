//! The data structures: the value types, the tables that hold keys, and the locks over those.

mod array;
mod either;
mod framed;
mod hash;
mod integer;
mod key;
mod keyspace;
mod large;
mod limits;
mod list;
mod locks;
mod memory;
mod module;
mod packed;
mod set;
mod sorted_set;
mod stream;
mod table;
mod timed;

pub use array::Array;
pub use hash::{Field, Hash};
pub use integer::parse_integer;
pub use key::{
    Key, KeyHash, Placement, SLOTS, SLOTS_PER_STRIPE, STRIPES, slot_of, slot_of_pattern,
    stripe_of_slot,
};
pub use keyspace::*;
pub use large::Large;
pub use limits::{Limits, SetLimits};
pub use list::{Elements, End, List, ListLimit};
pub use locks::{Conflict, Locks, Stripes};
pub use memory::allocator::{
    Allocator, allow_huge_pages, forbid_huge_pages, release_own_free_pages, return_free_memory,
    suit_allocator_to,
};
pub use memory::footprint::{allocated, allocated_in_arc};
pub use memory::lazyfree::become_lazyfree_thread;
pub use memory::prefetch::{Address, prefetch_to_write, prefetch_whole};
pub use module::{
    BoxedValue, LoadFault, ModuleIndexes, ModuleReader, ModuleType, ModuleValue, ModuleWriter,
    Preview, Provenance,
};
pub use set::{Set, SetMember};
pub use sorted_set::SortedSet;
pub use stream::{
    AppendError, Consumer, ConsumerId, Deletion, Group, IdmpLimits, Pending, Producers, References,
    Stream, StreamEntries, StreamEntry, StreamFields, StreamHistory, StreamId, StreamLimits, Trim,
    TrimTo, Trimmed,
};
pub use table::{Cursor, Item, Place, Table};
pub use timed::{Content, MAX_MEMBER_DEADLINE, Removed, TimedMembers};
