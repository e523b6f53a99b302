//! The adapter to openraft: its types, its storage and its network.

mod answers;
mod conversions;
mod network;
mod storage;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use answers::answer;
use network::{Followers, Network};
use openraft::type_config::alias::SnapshotOf;
use openraft::{Config, SnapshotPolicy};

use crate::bus::Bus;
use crate::journal::Store;
use crate::topology::{Change, Refusal, Seat, Topology};

openraft::declare_raft_types!(
    pub(crate) Types: D = Change, R = Result<(), Refusal>, NodeId = Seat, Node = openraft::EmptyNode
);

pub(crate) type Raft = openraft::Raft<Types, Store>;
type Snapshot = SnapshotOf<Types, SnapshotData>;
type SnapshotData = Option<Arc<Topology>>;

pub(crate) async fn start(
    store: &Store,
    bus: &Bus,
    node_timeout: Duration,
) -> Result<Raft, String> {
    let (seat, group) = store.read(|it| (it.stored.local.seat, it.stored.local.group));
    // A follower waits for the longest of these times and then for a random one.
    let shortest = (node_timeout.as_millis() as u64 / 12).clamp(150, 500);
    let config = Config {
        election_timeout_min: shortest,
        election_timeout_max: shortest * 3 / 2,
        heartbeat_interval: shortest / 2,
        install_snapshot_timeout: 10_000,
        max_payload_entries: 64,
        snapshot_policy: SnapshotPolicy::LogsSinceLast(500),
        max_in_snapshot_log_to_keep: 100,
        replication_lag_threshold: 1000,
        enable_pre_vote: Some(true),
        enable_leader_restore: Some(false),
        ..Config::default()
    };
    let config = Arc::new(config.validate().map_err(|error| error.to_string())?);
    let followers = Arc::new(Followers::default());
    let network = Network { bus: bus.clone(), group, target: seat, followers: followers.clone() };
    let raft = Raft::new(seat, config, network, store.clone(), store.clone());
    let raft = raft.await.map_err(|error| error.to_string())?;
    Ok(followers.raft.get_or_init(|| raft).clone())
}
