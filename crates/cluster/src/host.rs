//! What a node needs of the server around it.

use std::collections::BTreeMap;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::topology::{Address, Id, Profile, Slots};
use crate::view::View;

pub type Pending<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// A connection to another node.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

/// A pub/sub message from another node.
pub struct Publication {
    pub is_sharded: bool,
    pub channel: Bytes,
    pub message: Bytes,
}

pub enum DiskWrite {
    /// To the journal, which is then synced.
    Append(Vec<u8>),
    /// Atomically, and synced.
    Replace(Vec<u8>),
    /// Replaces `nodes.conf`, in the same way.
    Conf(Arc<str>),
}

/// A node's journal, and its `nodes.conf`.
pub trait Disk: Send + Sync + 'static {
    /// Writes happen in the order of the calls, whether or not anyone waits for them. None happens
    /// after one has failed.
    fn write(&self, write: DiskWrite) -> Pending<io::Result<()>>;
}

#[derive(Default)]
pub struct Secrets {
    /// The passwords, or hashes of them, that this node can prove and takes a proof of.
    pub known: Vec<Vec<u8>>,
    pub are_required: bool,
}

/// What a node's data is worth, for the choice of a primary.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    /// It has not dropped its data for a full sync.
    pub is_whole: bool,
    /// It has keys, or an append-only file has told it that there are none.
    pub has_data: bool,
    /// How far it is in its shard's stream, if its data comes from that.
    pub offset: Option<u64>,
    /// Its link has been down for longer than `cluster-replica-validity-factor` allows.
    pub is_stale: bool,
    /// Where its data stands: for a replica now, and for a restarted primary in its files.
    #[serde(default)]
    pub position: Option<Position>,
    /// Its data comes from an append-only file, which has every write but no position.
    #[serde(default)]
    pub began_with_aof: bool,
    /// The last of its shard's terms in which a replica has had a link to the primary.
    #[serde(default)]
    pub followed_term: Option<u64>,
}

/// A point in a replication stream.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Position {
    /// The stream's replication id.
    pub history: Id,
    pub offset: u64,
}

/// How far a primary's stream is, and how much each connected replica has confirmed.
#[derive(Default)]
pub struct Progress {
    pub offset: u64,
    /// By node and boot.
    pub confirmed: BTreeMap<(Id, u64), u64>,
}

pub trait Host: Send + Sync + 'static {
    /// The time on a clock that never goes back, and that counts suspension.
    fn now(&self) -> Duration;
    fn unix_millis(&self) -> u64;
    fn profile(&self) -> Profile;
    fn secrets(&self) -> Secrets;
    fn dial(&self, address: &Address) -> Pending<io::Result<Box<dyn Stream>>>;
    /// Once this is done, no command goes by an older view.
    fn adopt(&self, view: Arc<View>) -> Pending<()>;
    /// Until this time, a primary may act on its view.
    fn set_lease(&self, until: Duration);
    /// Is done once the server has shown that it can run commands. Unless `is_replaceable`, it is
    /// enough that the server answers them, if only with LOADING or BUSY.
    fn probe(&self, is_replaceable: bool) -> Pending<()>;
    fn status(&self) -> Pending<Status>;
    /// Whether the server has its shard's data: as the primary, or after a sync with it.
    fn has_copy(&self) -> bool;
    /// Those among these slots in which the server has keys.
    fn slots_with_keys(&self, among: Slots) -> Pending<Slots>;
    /// With `asks`, the replicas are asked to confirm at once.
    fn progress(&self, asks: bool) -> Progress;
    /// Has replies wait for this replica too, by node and boot, beside the view's in-sync set.
    fn wait_for(&self, joining: Option<(Id, u64)>);
    /// The successor has all that this primary has, so its unsent replies stay true.
    fn note_handover(&self);
    fn deliver(&self, publication: Publication);
    /// The slots that have XNOTIFY rules here.
    fn slots_with_rules(&self) -> Slots;
    fn rules(&self, slot: u16) -> Vec<u8>;
    /// Adds those whose streams have none, and says whether that has worked.
    fn add_rules(&self, slot: u16, rules: Vec<u8>) -> Pending<bool>;
    fn drop_rules(&self, slot: u16) -> Pending<()>;
    /// The node cannot go on.
    fn abort(&self, reason: String);
}
