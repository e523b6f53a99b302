//! The keyspace, and the atomic steps that read and change it. Nothing here knows of clients.
//!
//! A [`Keyspace`] is shared by all threads. Each client and each background thread owns a [`Step`],
//! through which it takes locks, looks keys up and changes them. Every change passes a write guard,
//! [`KeyMut`] or [`Edit`], which tells the snapshot, the timer, the totals and the [`Observer`].

mod access;
mod clock;
mod defrag;
mod digest;
mod error;
mod event;
mod eviction;
mod expiry;
mod lazyfree;
mod loading;
mod log;
mod rules;
mod shared;
mod slots;
mod snapshot;
mod step;
pub mod threads;
mod totals;
mod victims;

pub use access::Access;
pub use clock::{NANOS_PER_MILLI, Now, unix_time};
pub use defrag::Defragger;
pub use digest::Digest;
pub use error::{Error, Result, quoted};
pub use event::{Event, Expiring, MemberNames};
pub use eviction::Room;
pub use expiry::Expirer;
pub use loading::{Loaded, Policy};
pub use log::{AofWatermark, Drainer, Log, Logs, OWN_COMMAND_PREFIX, Record};
pub use rules::outbox::{Outbox, Receipts, Waiting};
pub use rules::{RULES_FIELD, Rule, Rules};
pub use shared::{Conditions, Export, Keyspace, Migration, SlotState, SlotStates};
pub use shared::{INDEXES_FIELD, IndexBytes, Indexer, Indexes, Noted, StoredIndexes, Upheaval};
pub use shared::{Staging, small_form_limits};
pub use snapshot::{Aux, Extras, Sink, Snapshot};
pub use step::{
    BIG_ARGUMENT_MARGIN, Circumstances, Copied, DatabaseChange, Edit, KeyChange, KeyMut, Observer,
    SlotCopy, Source, Step, Target, Ttl, text, typed,
};
