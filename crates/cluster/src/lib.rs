//! A cluster's members, slots and roles, agreed through Raft.
//!
//! It has no sockets, files or keys of its own. A [`Host`] and a [`Disk`] give it those, in the
//! program and in a simulation alike. It runs on a Tokio runtime with a single thread.
//!
//! Each module uses only those in the rows below its own.
//!
//! | module | job |
//! |---|---|
//! | `lifecycle`, `orders`, `across` | running a node from its start to its stop; what an operator asks of it; what a command asks of all shards |
//! | `duties` | what a node does by itself, such as choosing voters and successors |
//! | `node` | a node's state and its group's, leases, and answers to other nodes |
//! | `raft` | the adapter to openraft |
//! | `bus` | connections and messages between nodes |
//! | `journal` | Raft's log and the node's own state, in memory and on disk |
//! | `host`, `conf` | what a node needs of the server; the format of `nodes.conf` |
//! | `view`, `offsets` | the cluster as one node sees it; each node's replication offset |
//! | `topology` | members, shards and slots, and the changes to them |
//! | `keys` | the keys by which members know each other |

mod across;
mod bus;
mod conf;
mod duties;
mod host;
mod journal;
mod keys;
mod lifecycle;
mod node;
mod offsets;
mod orders;
mod raft;
mod topology;
mod view;

pub use bus::MAX_MESSAGE;
#[cfg(any(test, feature = "fuzzing"))]
pub use bus::fuzzing::fuzz;
pub use conf::node_line;
pub use host::{
    Batch, Disk, DiskWrite, Export, Host, Import, Intake, MAX_PIECE, MigrationLimits, Migrations,
    Outbox, OutboxEntry, Pending, Piece, Position, Progress, Publication, Question, Secrets,
    Status, Stream,
};
pub use journal::Damage;
pub use keys::PublicKey;
pub use node::{Activity, Files, Node, OpenError, Stage};
pub use orders::{Failover, Order};
pub use topology::{
    Address, BUS_PORT_OFFSET, Blob, Definition, Definitions, Ending, Health, Id, Member, Migration,
    Moving, Plan, Profile, Receipts, Refusal, SLOTS, Shard, Side, Slots, Topology,
};
pub use view::View;
