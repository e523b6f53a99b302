//! What a node needs of the server around it.

use std::collections::BTreeMap;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;

use crate::topology::{Address, Blob, Id, Migration, Profile, Receipts, Slots};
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

impl Progress {
    /// Whether a replica, in the boot that the view knows, has confirmed the stream up to `offset`.
    pub(crate) fn has_confirmed(&self, view: &View, replica: Id, offset: u64) -> bool {
        let boot = view.topology.members.get(&replica).map_or(0, |member| member.boot);
        self.confirmed.get(&(replica, boot)) >= Some(&offset)
    }
}

/// An XNOTIFY entry on its way. Its history and number name it for good.
#[derive(Clone, Serialize, Deserialize)]
pub struct OutboxEntry {
    pub history: u64,
    pub number: u64,
    pub words: Vec<Blob>,
}

/// The oldest entries that an outbox has for one stream.
#[derive(Clone, Serialize, Deserialize)]
pub struct Batch {
    pub stream: Blob,
    pub slot: u16,
    pub entries: Vec<OutboxEntry>,
}

impl Batch {
    pub(crate) fn drop_repeats(&mut self, receipts: &Receipts) {
        self.entries.retain(|entry| receipts.get(&entry.history) < Some(&entry.number));
    }
}

/// What a stream's shard has done with a batch.
#[derive(Serialize, Deserialize)]
pub enum Intake {
    /// The stream has had every entry, now or before.
    Taken,
    /// The slot is migrating, and the stream is not here any more. These are its receipts.
    Gone(Receipts),
    Refused,
}

/// A server's outbox, and its streams that other shards' outboxes feed. All of it is data, which is
/// logged and replicated.
pub trait Outbox {
    /// The streams for which entries wait.
    fn waiting_streams(&self) -> Vec<Blob>;
    /// Every entry that it gives is in the logs.
    fn read_outbox(&self, stream: Blob) -> Pending<Option<Batch>>;
    /// Removes the entries up to this number, and says whether it could.
    fn trim_outbox(&self, stream: Blob, number: u64) -> Pending<bool>;
    /// Appends the entries for which the stream has no receipt, and notes theirs in the same step.
    /// With `is_asking`, the slot may be one that is being imported.
    fn take_in(&self, batch: Batch, is_asking: bool) -> Pending<Intake>;
    /// Those of the streams in a slot.
    fn receipts(&self, slot: u16) -> BTreeMap<Blob, Receipts>;
}

/// The most bytes of a [`Piece`].
pub const MAX_PIECE: usize = 1 << 20;

/// Some of the bytes that a migration's source sends. Only the two servers know what they mean.
pub struct Piece {
    pub bytes: Bytes,
    /// With this piece, the target has the slots as they were when it, or the first piece since the
    /// last such one, was asked for.
    pub is_level: bool,
}

/// The source's side of a migration. An error is for the operator, and ends the migration.
pub trait Export: Send {
    fn next_piece(&mut self) -> Pending<Result<Piece, String>>;
    /// Once this is done, the slots stay as they are until a view has the migration's end.
    fn pause(&mut self) -> Pending<()>;
}

/// The target's side of a migration. Its slots lose the keys that they had here.
pub trait Import: Send {
    /// Applies and logs a piece after the earlier ones, whether or not anyone waits for that. Once one
    /// has failed, all do.
    fn take_piece(&mut self, bytes: Bytes) -> Pending<Result<(), String>>;
    /// Once this is done, commands for the slots wait until a view has the migration's end.
    fn pause(&mut self) -> Pending<()>;
}

pub struct MigrationLimits {
    /// The source pauses only when the target lacks at most this many bytes.
    pub lag: usize,
    pub pause: Duration,
    /// How long the target may take over one piece, and to catch up after the copy.
    pub catching_up: Duration,
    /// How many migrations that have ended are remembered for each shard.
    pub kept: usize,
}

/// A server's part in moving slots in one step.
pub trait Migrations {
    fn migration_limits(&self) -> MigrationLimits;
    fn export(&self, migration: &Migration) -> Box<dyn Export>;
    fn import(&self, migration: &Migration) -> Box<dyn Import>;
}

/// A command that a node's client has for every shard.
#[derive(Clone, Serialize, Deserialize)]
pub struct Question {
    /// The ACL user who asks.
    pub user: Blob,
    pub words: Vec<Blob>,
}

pub trait Host: Migrations + Outbox + Send + Sync + 'static {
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
    /// Changes whenever a replica has confirmed more.
    fn confirmations(&self) -> watch::Receiver<()>;
    /// Waits until the append-only file, if there is one, has every step so far, as a reply would.
    /// Says whether it has.
    fn flush_log(&self) -> Pending<bool>;
    /// Has replies wait for this replica too, by node and boot, beside the view's in-sync set.
    fn wait_for(&self, joining: Option<(Id, u64)>);
    /// The successor has all that this primary has, so its unsent replies stay true.
    fn note_handover(&self);
    fn deliver(&self, publication: Publication);
    /// Whether a client here listens to the keyspace events of other shards, or is about to.
    fn wants_events(&self) -> bool;
    /// Whether the other nodes have been told so.
    fn set_hears_events(&self, hears: bool);
    /// Whether some other node wants this one's keyspace events, through [`crate::Node::publish_event`].
    fn set_sends_events(&self, sends: bool);
    /// Runs the command on this shard's keys, and gives its reply.
    fn answer(&self, question: Question) -> Pending<Blob>;
    /// Keeps MIGRATE from starting, and slots from migrating, until the hold is released or has
    /// lasted `longest`. It is done once none is under way.
    fn hold_migrations(&self, hold: u64, longest: Duration) -> Pending<()>;
    fn release_migrations(&self, hold: u64);
    /// The slots that have XNOTIFY rules here.
    fn slots_with_rules(&self) -> Slots;
    fn rules(&self, slot: u16) -> Vec<u8>;
    /// Adds those whose streams have none, and says whether that has worked.
    fn add_rules(&self, slot: u16, rules: Vec<u8>) -> Pending<bool>;
    fn drop_rules(&self, slot: u16) -> Pending<()>;
    /// The node cannot go on.
    fn abort(&self, reason: String);
}
