//! Commands and client state, without sockets or files.

mod acl;
mod args;
mod background;
mod blocking;
mod client;
mod clock;
pub mod command;
mod commands;
pub mod config;
mod context;
mod db;
mod digest;
mod dispatch;
mod disposal;
mod effects;
mod engine;
mod error;
mod eviction;
mod expiry;
pub mod glob;
mod housekeeping;
pub mod info;
mod loading;
mod log;
mod memory;
mod number;
mod observe;
mod peer;
mod postponement;
mod promise;
mod pubsub;
mod restrictions;
mod scripting;
mod session;
mod snapshot;
mod stats;
mod tidier;
mod tracking;

pub use blocking::{Timeout, Wait};
pub use clock::unix_time;
pub use commands::prelude;
pub use effects::Seen;
pub use engine::{Engine, Host};
pub use expiry::Timer;
pub use loading::{Loaded, Policy};
pub use log::Drainer;
pub use peer::{Origin, Peer};
pub use promise::Promise;
pub use session::{Session, Step};
pub use snapshot::{Sink, Snapshot};
pub use stats::Stat;
pub use store::Conflict;
pub use tidier::Tidier;

/// The version that clients gate features on.
pub const REDIS_VERSION: &str = "8.8.0";
