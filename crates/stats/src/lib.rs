//! The server's statistics. Each thread counts for itself, and a reader adds the threads up, so no
//! command writes a cache line that another core writes too.

mod counters;
mod gauge;
mod histogram;
mod latency;

pub use counters::{CommandCounters, Counters, Stat, Stats};
pub use gauge::{Counter, Gauge, OwnLine};
pub use histogram::Distribution;
pub use latency::{Latency, Series};
