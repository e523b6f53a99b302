//! A cluster's members, slots and roles, agreed through Raft.
//!
//! It has no sockets, files or keys of its own. A [`Host`] and a [`Disk`] give it those, in the
//! program and in a simulation alike. It runs on a Tokio runtime with a single thread.

mod bus;
mod conf;
mod duties;
mod host;
mod lease;
mod node;
mod offsets;
mod orders;
mod raft;
mod topology;
mod view;

#[cfg(any(test, feature = "fuzzing"))]
pub use bus::fuzzing::fuzz;
pub use bus::{Address, MAX_MESSAGE, PublicKey, Publication, Stream};
pub use conf::{Files, OpenError, node_line};
pub use host::{Disk, DiskWrite, Host, Pending, Position, Progress, Secrets, Status};
pub use node::Node;
pub use orders::{Failover, Order};
pub use raft::journal::Damage;
pub use topology::{Health, Id, Member, Moving, Profile, Refusal, SLOTS, Shard, Slots, Topology};
pub use view::View;
