//! Time series, with the compression and the byte formats of RedisTimeSeries.
//!
//! A series knows the keys at the other ends of its rules only by name. A change returns what their
//! series are to be told, and the caller, who holds their locks, passes that on.

mod aggregate;
mod chunk;
mod index;
mod labels;
mod query;
mod rule;
mod samples;
mod series;
mod twa;

pub use aggregate::Aggregator;
pub use chunk::{ChunkInfo, Encoding};
pub use index::LabelIndex;
pub use labels::{Filter, Labels};
pub use query::{Aggregation, Query, Rows, TooManyValues, reduce};
pub use rule::{Buckets, Effect, Rule};
pub use series::{Added, DuplicatePolicy, Refusal, Series, Settings, TYPE};

/// The latest timestamp, in milliseconds.
pub const MAX_TIME: u64 = i64::MAX as u64;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub time: u64,
    pub value: f64,
}

const DAMAGED: store::LoadFault =
    store::LoadFault::Invalid("a time series is damaged or past a limit");
