//! A node and its part in a group: their state, their leases, and their answers to other nodes.

mod activity;
mod arrival;
mod conf_file;
mod confirm;
mod group;
mod inbox;
mod intake;
mod lease;
mod opening;
mod views;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub use activity::{Activity, Stage};
use arrival::Arrival;
use conf_file::Writing;
pub(crate) use group::Group;
pub use opening::{Files, OpenError};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, watch};
use views::view_of;

use crate::bus::{Bus, MAX_MESSAGE, Publisher, Reach};
use crate::host::{Disk, Host, Pending, Stream};
use crate::journal::{Damage, Local, Store, Stored};
use crate::keys::Key;
use crate::offsets::Offsets;
use crate::topology::{Contact, Id, Profile, Topology};
use crate::view::View;

/// How many questions for all shards are under way at once. Each takes a link to every primary, and
/// enough links must be left for Raft and the outbox.
const MAX_QUESTIONS: usize = 6;

pub struct Node {
    pub(crate) host: Arc<dyn Host>,
    pub(crate) bus: Bus,
    /// The view that the host has adopted. None has an index before the first.
    pub(crate) views: watch::Sender<Arc<View>>,
    /// The view may have changed.
    pub(crate) changed: Arc<Notify>,
    /// `None` between two groups.
    pub(crate) group: watch::Sender<Option<Arc<Group>>>,
    pub(crate) offsets: Mutex<Offsets>,
    pub(crate) writing: Writing,
    /// It has looked, since it started, whether it has keys in slots that nobody has.
    pub(crate) has_claimed: watch::Sender<bool>,
    pub(crate) store: Mutex<Store>,
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) publisher: Arc<Publisher>,
    /// The host's outbox has entries for another stream.
    pub(crate) outbox_grew: Notify,
    /// The host has come to want other shards' keyspace events.
    pub(crate) events_wanted: Notify,
    /// The replica that replies wait for beside the in-sync set.
    joining: Mutex<Option<(Id, u64)>>,
    /// When it last went by a view in which one of its slots was moving.
    last_moved: Mutex<Duration>,
    pub(crate) questions: Semaphore,
    /// By migration.
    activities: Mutex<BTreeMap<Id, Activity>>,
    arrivals: Mutex<BTreeMap<Id, Arrival>>,
}

impl Node {
    /// Takes up the state in its files. Without any, the node is new and a group of one.
    pub fn open(
        host: Arc<dyn Host>,
        disk: Arc<dyn Disk>,
        files: &Files,
    ) -> Result<Arc<Self>, OpenError> {
        let stored = opening::open(&*host, files)?;
        let bus = Bus::new(Arc::clone(&host), Key::new(stored.local.key));
        let changed = Arc::new(Notify::new());
        let store = Store::new(stored, Arc::clone(&disk), Arc::clone(&changed));
        let view = View { index: None, ..view_of(&store).ok_or(Damage::Empty)? };
        bus.directory.lock().follow(None, &view.topology);
        bus.trust(&view.topology);
        store.read(|contents| {
            let mut directory = bus.directory.lock();
            for contact in contents.stored.announced(contents.applied.index()) {
                directory.learn(contact, false);
            }
            for (node, correction) in &contents.stored.local.corrections {
                let Some(member) = view.topology.members.get(node) else { continue };
                let (boot, address) = (correction.boot, correction.endpoint.bus());
                directory.learn(Contact { seat: member.seat, boot, address }, true);
            }
        });
        Ok(Arc::new(Self {
            last_moved: Mutex::new(host.now()),
            host,
            bus,
            views: watch::Sender::new(Arc::new(view)),
            changed,
            group: watch::Sender::new(None),
            offsets: Mutex::default(),
            writing: Writing::default(),
            has_claimed: watch::Sender::new(false),
            store: Mutex::new(store),
            disk,
            publisher: Arc::default(),
            outbox_grew: Notify::new(),
            events_wanted: Notify::new(),
            joining: Mutex::default(),
            questions: Semaphore::new(MAX_QUESTIONS),
            activities: Mutex::default(),
            arrivals: Mutex::default(),
        }))
    }

    pub(crate) fn alone(host: &dyn Host, local: Local) -> Stored {
        let profile = Profile { key: Some(Key::new(local.key).public()), ..host.profile() };
        let topology = Topology::of_one(local.id, local.seat, local.boot, profile);
        Stored::founding(local, topology)
    }

    /// The view that the host has last adopted, or before that the one from the journal.
    pub fn view(&self) -> Arc<View> {
        Arc::clone(&self.views.borrow())
    }

    pub(crate) fn store(&self) -> Store {
        self.store.lock().clone()
    }

    /// By all that has been applied, which the host may not have adopted yet.
    pub(crate) fn latest_view(&self) -> Option<View> {
        view_of(&self.store())
    }

    /// The replication offset that another node has last been heard to have.
    pub fn offset_of(&self, node: Id) -> Option<u64> {
        self.offsets.lock().of(node)
    }

    /// How many messages it has sent and received.
    pub fn traffic(&self) -> (u64, u64) {
        (self.bus.sent.load(Relaxed), self.bus.received.load(Relaxed))
    }

    /// Sends a message to the other nodes, or to those of this shard.
    pub fn publish(&self, is_sharded: bool, channel: &[u8], message: &[u8]) {
        self.publisher.publish(
            if is_sharded { Reach::Shard } else { Reach::All },
            channel,
            message,
        );
    }

    /// Sends a keyspace event to the nodes that have a listener. Any thread may call this.
    pub fn publish_event(&self, channel: &[u8], message: &[u8]) {
        if channel.len() + message.len() <= MAX_MESSAGE {
            self.publisher.publish(Reach::Listeners, channel, message);
        }
    }

    /// [`Host::wants_events`] has become true.
    pub fn note_events_wanted(&self) {
        self.events_wanted.notify_one();
    }

    /// [`crate::Outbox::waiting_streams`] has a new stream.
    pub fn note_outbox_grew(&self) {
        self.outbox_grew.notify_one();
    }

    /// Has replies, and the outbox, wait for this replica too.
    pub(crate) fn wait_for(&self, joining: Option<(Id, u64)>) {
        *self.joining.lock() = joining;
        self.host.wait_for(joining);
    }

    /// Serves a connection to the bus. `admitted` is called once the peer has proved itself.
    pub fn serve(
        self: Arc<Self>,
        stream: Box<dyn Stream>,
        ip: String,
        admitted: Box<dyn FnOnce() + Send>,
    ) -> Pending<()> {
        Box::pin(async move {
            // Its greeting must not name a boot that a crash could make it use again.
            self.current_group().await;
            let served = self.bus.serve(stream, &ip, admitted, |envelope| self.answer(envelope));
            _ = served.await.inspect_err(|error| self.bus.complain(&ip, error));
        })
    }

    /// Logs, now and then, why a peer is not let in.
    pub fn turn_away(&self, ip: &str, reason: &str) {
        self.bus.complain(&ip, &std::io::Error::new(std::io::ErrorKind::InvalidData, reason));
    }

    pub(crate) async fn current_group(&self) -> Arc<Group> {
        let mut groups = self.group.subscribe();
        loop {
            if let Some(group) = groups.borrow_and_update().clone() {
                return group;
            }
            _ = groups.changed().await;
        }
    }

    /// How often its duties look around.
    pub(crate) fn pace(&self) -> Duration {
        let pace = self.host.profile().node_timeout / 32;
        pace.clamp(Duration::from_millis(10), Duration::from_millis(100))
    }

    /// How long a duty waits for another node.
    pub(crate) fn patience(&self) -> Duration {
        let patience = self.host.profile().node_timeout / 4;
        patience.clamp(Duration::from_millis(250), Duration::from_secs(2))
    }
}
