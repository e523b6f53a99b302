//! A node through the groups that it belongs to, one after another.

mod group;
mod inbox;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub(crate) use group::Group;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use crate::bus::{Bus, Contact, Key, Publisher, Stream};
use crate::conf::{self, Files, OpenError, Writing};
use crate::duties::MOST_VOTERS;
use crate::host::{Disk, Host, Pending};
use crate::offsets::Offsets;
use crate::raft::Store;
use crate::raft::journal::{Damage, Local, Stored};
use crate::topology::{Id, Profile, Slots, Topology};
use crate::view::View;

/// The longest that a node takes to stop.
const WIND_DOWN_TIME: Duration = Duration::from_secs(2);

/// Tools cover slots one at a time, and adopting a view stops all commands for a moment. So a node
/// that only looks on takes in what this much time brings at once.
const COVERING_PAUSE: Duration = Duration::from_millis(20);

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
    store: Mutex<Store>,
    disk: Arc<dyn Disk>,
    publisher: Arc<Publisher>,
}

impl Node {
    /// Takes up the state in its files. Without any, the node is new and a group of one.
    pub fn open(
        host: Arc<dyn Host>,
        disk: Arc<dyn Disk>,
        files: &Files,
    ) -> Result<Arc<Self>, OpenError> {
        let stored = conf::open(&*host, files)?;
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
        self.publisher.publish(is_sharded, channel, message);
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

    /// Ends only if the journal cannot be written.
    pub fn run(self: Arc<Self>) -> Pending<()> {
        Box::pin(async move {
            tokio::select! {
                biased;
                reason = self.take_part() => self.host.abort(reason),
                () = self.publish_views() => {}
                () = self.keep_conf() => {}
                () = Arc::clone(&self.publisher).run(self.bus.clone()) => {}
            }
        })
    }

    /// Finishes what the node should not leave half done when it stops. [`Self::run`] must go on
    /// meanwhile.
    pub async fn wind_down(&self) {
        let finished = async {
            self.update_conf().await;
            _ = self.store().sync().await;
            while self.latest_view().is_some_and(|view| is_passing_seat_on(&view)) {
                sleep(self.pace()).await;
            }
        };
        _ = timeout(WIND_DOWN_TIME, finished).await;
    }

    /// Lets go of the host, once nothing runs any more.
    pub fn close(&self) {
        self.group.send_replace(None);
    }

    async fn take_part(self: &Arc<Self>) -> String {
        loop {
            let store = self.store();
            let local = store.read(|contents| contents.stored.local.clone());
            *self.bus.identity.lock() = (local.seat, local.boot);
            for (seat, address) in local.contacts {
                self.bus.directory.lock().learn(Contact { seat, boot: 0, address }, false);
            }
            let group = match Group::start(self, store.clone()).await {
                Ok(group) => group,
                Err(reason) => return reason,
            };
            self.group.send_replace(Some(Arc::clone(&group)));
            self.changed.notify_one();
            let next = group.run().await;
            self.group.send_replace(None);
            self.host.set_lease(Duration::ZERO);
            _ = group.raft.shutdown().await;
            let mut next = match next {
                Ok(next) => next,
                Err(reason) => return reason,
            };
            // The file may have been written since the node decided to leave.
            next.local.conf = store.read(|contents| contents.stored.local.conf.clone());
            store.retire();
            *self.store.lock() =
                Store::new(next, Arc::clone(&self.disk), Arc::clone(&self.changed));
        }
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

    async fn publish_views(&self) {
        loop {
            _ = timeout(self.pace(), self.changed.notified()).await;
            if self.latest_view().is_some_and(|view| view.only_adds_others_slots_to(&self.view())) {
                sleep(COVERING_PAUSE).await;
            }
            let (group, old) = (self.current_group().await, self.view());
            let Some(mut view) = view_of(&group.store) else { continue };
            view.has_lease = group.lease(&view) > self.host.now();
            view.leader = group.leader().and_then(|seat| Some(view.topology.seated(seat)?.0));
            view.dropped = group.store.take_dropped_slots();
            let is_new = !view.is_same_as(&old);
            // A lease holds for the view that was adopted when it was asked for, and for later ones.
            self.host.set_lease(group.lease(&view));
            if is_new {
                self.bus.directory.lock().follow(Some(&old.topology), &view.topology);
                self.bus.trust(&view.topology);
                self.publisher.follow(&view);
                let view = Arc::new(view);
                self.adopt(&group, &view).await;
                self.views.send_replace(view);
            }
        }
    }

    /// A long command may keep the host from adopting a view, and the lease goes on meanwhile.
    async fn adopt(&self, group: &Arc<Group>, view: &Arc<View>) {
        let mut adopted = self.host.adopt(Arc::clone(view));
        while timeout(self.pace(), &mut adopted).await.is_err() {
            if self.group.borrow().as_ref().is_some_and(|it| Arc::ptr_eq(it, group)) {
                self.host.set_lease(group.lease(view));
            }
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

/// Whether this node still votes though its shard has just got another primary, which does not yet.
fn is_passing_seat_on(view: &View) -> bool {
    let Some((member, (_, primary))) = view.member().zip(view.upstream()) else { return false };
    let is_seated = view.voters.iter().all(|voters| voters.contains(&primary.seat));
    let shards = view.topology.shards.values().filter(|shard| !shard.slots.is_empty()).count();
    let needs_seat = shards <= MOST_VOTERS && view.shard().is_some_and(|it| !it.slots.is_empty());
    view.is_voter(member) && needs_seat && !is_seated
}

fn view_of(store: &Store) -> Option<View> {
    store.read(|contents| {
        let (local, applied) = (&contents.stored.local, &contents.applied);
        // A joiner may first be sent a snapshot from before it was taken in. One that has been
        // taken in has no seat either, if it is forgotten at once.
        let is_in = |it: &&Arc<Topology>| {
            local.previous.as_ref().is_none_or(|previous| {
                it.seated(local.seat).is_some() || it.absorbed.contains(&previous.group)
            })
        };
        let current = applied.topology.as_ref().filter(is_in);
        let mut topology = Arc::clone(current.or(local.previous.as_ref())?);
        for (node, correction) in &local.corrections {
            let member = Arc::make_mut(&mut topology).members.get_mut(node);
            if let Some(member) = member.filter(|member| member.boot <= correction.boot) {
                correction.endpoint.put_in(&mut member.profile);
            }
        }
        Some(View {
            me: local.id,
            boot: local.boot,
            moving: topology.moves_of(local.id),
            topology,
            has_lease: false,
            leader: None,
            is_importing: local.is_importing,
            dropped: Slots::default(),
            corrections: local.corrections.len(),
            index: current.map(|_| applied.index()),
            voters: applied.membership.seats.voters.clone(),
        })
    })
}
