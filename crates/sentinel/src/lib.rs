//! Sentinel's monitoring and failover, without I/O: events and the time go in, actions come out.
//!
//! Nothing polls. After each event the group that it concerns does all that has become possible,
//! and notes the earliest moment at which waiting alone would allow more.

mod address;
mod commands;
mod disk;
mod group;
mod hello;
mod io;
mod link;
mod machine;
mod member;
mod report;
mod scripts;
mod settings;
mod shared;
mod stored;

pub use group::is_own_client_name;
pub use io::{Action, Ending, Event, Host, Level, LinkId, Millis, Words};
pub use machine::{Identity, Sentinel};
pub use stored::{DIRECTIVES, Stored, StoredError};
