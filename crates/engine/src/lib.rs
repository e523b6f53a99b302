//! Commands and client state, without sockets or files.

mod args;
mod blocking;
mod client;
mod clock;
pub mod command;
mod commands;
pub mod config;
mod context;
mod db;
mod dispatch;
mod disposal;
mod effects;
mod engine;
mod error;
mod expiry;
pub mod glob;
mod housekeeping;
pub mod info;
mod number;
mod peer;
mod pubsub;
mod session;
mod stats;

pub use blocking::{Timeout, Wait};
pub use clock::unix_time;
pub use commands::prelude;
pub use engine::{Engine, Host};
pub use expiry::Timer;
pub use peer::{Origin, Peer};
pub use session::{Session, Step};
pub use stats::Stat;

/// The version that clients gate features on.
pub const REDIS_VERSION: &str = "8.8.0";
