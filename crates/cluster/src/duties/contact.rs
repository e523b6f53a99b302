//! Finding other nodes: those to meet, the group to join, and members that have moved.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use crate::bus::{Envelope, Request, Response, Summary};
use crate::journal::{Local, Stored};
use crate::node::Group;
use crate::topology::{Address, Change, Destination, Health, Id, Refusal, Seat, Topology};
use crate::view::View;

/// How long a MEET is retried.
const MEETING_TIME: Duration = Duration::from_secs(60);
/// How many members of a group a joiner is told of.
const CONTACTS: usize = 8;
const PROBES_PER_TURN: usize = 3;

impl Group {
    pub(crate) async fn keep_in_touch(self: &Arc<Self>) {
        let (mut views, mut began) = (self.node.views.subscribe(), BTreeMap::new());
        let mut in_touch_since = Instant::now();
        loop {
            let view = self.next_turn(&mut views).await;
            self.node.bus.close_idle_links();
            let local = self.store.read(|contents| contents.stored.local.clone());
            if view.index.is_some() && self.topology().is_some() && local.previous.is_some() {
                let forget_old_group = |local: &mut Local| {
                    local.previous = None;
                    local.contacts.clear();
                };
                _ = self.store.change_local(forget_old_group).await;
            }
            if !view.has_lease {
                in_touch_since = Instant::now();
            } else if in_touch_since.elapsed() > self.node.host.profile().node_timeout * 2 {
                self.drop_corrections(&view.topology, &local).await;
            }
            began.retain(|address, _| local.meetings.contains(address));
            match &view.topology.dissolving {
                _ if view.index.is_none() => {}
                Some(destination) => self.join(&view, destination).await,
                None => {
                    let meetings = local.meetings.iter().map(|address| {
                        let began = *began.entry(address.clone()).or_insert_with(Instant::now);
                        self.meet(&view.topology, address, began)
                    });
                    join_all(meetings.collect::<Vec<_>>()).await;
                }
            }
            let probes = self.worth_probing(&view);
            if !probes.is_empty() {
                join_all(probes.iter().map(|address| self.greet(address))).await;
                sleep(self.node.pace()).await;
            }
        }
    }

    /// A member that has stayed up for this long is where the log says, whatever the file did.
    async fn drop_corrections(&self, topology: &Topology, local: &Local) {
        let is_needed =
            |node: &Id| topology.members.get(node).is_some_and(|it| it.health != Health::Up);
        if !local.corrections.keys().all(is_needed) {
            _ = self
                .store
                .change_local(|it| it.corrections.retain(|node, _| is_needed(node)))
                .await;
        }
    }

    /// A node looks for its group while its heartbeats go unanswered or its restart is not logged.
    /// A leader looks for those that have failed.
    fn worth_probing(&self, view: &View) -> Vec<Address> {
        let timeout = self.node.host.profile().node_timeout;
        let is_unanswered = self.lease(view) < self.node.host.now().saturating_add(timeout / 4 * 3);
        // Other voters may grant its lease while it and the leader lack each other's new addresses.
        let is_lost = is_unanswered || view.member().is_some_and(|member| member.boot < view.boot);
        let is_missed = |health| is_lost || health != Health::Up && view.leader == Some(view.me);
        let mut addresses = Vec::new();
        for member in view.topology.members.values() {
            if member.seat != self.seat && is_missed(member.health) {
                let (host, port) = (member.profile.hostname.clone(), member.profile.bus_port);
                addresses.extend((!host.is_empty()).then_some(Address { host, port }));
                addresses.extend(self.node.bus.address_of(member.seat));
            }
        }
        if view.index.is_none() {
            let directory = self.node.bus.directory.lock();
            let others = directory.all().filter(|contact| contact.seat != self.seat);
            addresses.extend(others.map(|contact| contact.address.clone()));
        }
        fastrand::choose_multiple(addresses, PROBES_PER_TURN)
    }

    /// Asks who is at an address and whom it knows, and goes over to its group if that claims this
    /// node.
    pub(crate) async fn greet(&self, address: &Address) -> Option<Box<Summary>> {
        let previous = Arc::clone(&self.node.view().topology);
        let hello =
            Envelope::Hello { seat: self.seat, group: self.id, generation: previous.generation };
        let answer = timeout(self.node.patience(), self.node.bus.call(address.clone(), hello));
        let Ok(Some(Response::Summary(summary))) = answer.await else { return None };
        for contact in &summary.contacts {
            self.node.bus.directory.lock().learn(contact.clone(), false);
        }
        if summary.claims_you && !self.is_past(&previous, &summary) {
            let (group, contacts) = (summary.group, contacts(&summary, address));
            let previous = Some(previous);
            if self.leave(|local| Stored::joining(Local { group, previous, contacts, ..local })) {
                tracing::info!("Joining the cluster of {address}");
            }
        }
        Some(summary)
    }

    /// Whether this node has been in the other's group, to which it must not return without its log.
    fn is_past(&self, topology: &Topology, summary: &Summary) -> bool {
        topology.group == summary.group || topology.absorbed.contains(&summary.group)
    }

    async fn meet(self: &Arc<Self>, topology: &Topology, address: &Address, began: Instant) {
        let summary = self.greet(address).await.filter(|summary| summary.is_settled);
        let is_over = match summary {
            Some(summary) if summary.group == self.id => {
                // If they do not know each other, one of the two may only be behind.
                let know_each_other = summary.knows_you && topology.seated(summary.seat).is_some();
                know_each_other || began.elapsed() > MEETING_TIME
            }
            Some(summary) => self.merge(topology, address, &summary).await,
            None => began.elapsed() > MEETING_TIME,
        };
        if is_over {
            if began.elapsed() > MEETING_TIME {
                tracing::warn!(
                    "MEET with {address} is given up. If it was forgotten, it needs CLUSTER RESET first."
                );
            }
            _ = self.store.change_local(|local| _ = local.meetings.remove(address)).await;
        }
    }

    /// Has the lighter group dissolve into the heavier. Says whether the two cannot merge.
    async fn merge(self: &Arc<Self>, own: &Topology, address: &Address, other: &Summary) -> bool {
        // One of the two is on its way to the other's group already.
        if other.claims_you || own.seated(other.seat).is_some() {
            return false;
        }
        if let Some(slot) = own.assigned().common(&other.slots).first() {
            tracing::warn!("MEET with {address} is refused: both clusters have slot {slot}");
            return true;
        }
        let is_lighter = (own.weight, own.group) < (other.weight, other.group);
        let relay = |change| {
            let (seat, group, request) = (other.seat, other.group, Request::Relay(change));
            self.node.bus.call(address.clone(), Envelope::To { seat, group, request })
        };
        // A group stops serving while it dissolves, and depends on the other to take it in. So one
        // with slots never joins one without, but first makes itself the heavier.
        match (is_lighter, own.assigned().is_empty(), other.slots.is_empty()) {
            (true, false, true) => _ = self.propose(Change::gain_weight(other.weight)).await,
            (false, true, false) => _ = relay(Change::gain_weight(own.weight)).await,
            (true, ..) => {
                let group = other.group;
                let weight = other.weight;
                let contacts = contacts(other, address);
                _ = self.propose(Change::Dissolve(Destination { group, weight, contacts })).await;
            }
            (false, ..) => _ = relay(Change::Dissolve(self.as_destination(own))).await,
        }
        false
    }

    fn as_destination(&self, own: &Topology) -> Destination {
        let mut contacts = vec![(self.seat, Address::from(&self.node.host.profile()))];
        let others = own.members.values().filter(|it| it.seat != self.seat).take(CONTACTS - 1);
        contacts
            .extend(others.filter_map(|it| Some((it.seat, self.node.bus.address_of(it.seat)?))));
        Destination { group: own.group, weight: own.weight, contacts }
    }

    /// Brings this dissolving group's topology to its destination. If that is dissolving too, its
    /// members refuse until they have arrived, and then take it to their new group.
    async fn join(&self, view: &View, destination: &Destination) {
        let Some((seat, address)) = fastrand::choice(&destination.contacts) else { return };
        let address = self.node.bus.address_of(*seat).unwrap_or_else(|| address.clone());
        if self.greet(&address).await.is_none_or(|summary| summary.claims_you) {
            return;
        }
        let mut topology = Box::new(Topology::clone(&view.topology));
        if let Some(member) = topology.members.get_mut(&view.me) {
            member.profile = self.profile();
        }
        let (seat, group, request) = (*seat, destination.group, Request::Join(topology));
        match self.node.bus.call(address.clone(), Envelope::To { seat, group, request }).await {
            Some(Response::Applied(_, Ok(()))) => _ = self.greet(&address).await,
            Some(Response::Applied(_, Err(Refusal::Invalid(reason)))) => {
                tracing::warn!(
                    "The cluster of {address} refuses this node: {}",
                    reason.escape_debug()
                );
                sleep(MEETING_TIME).await;
            }
            _ => {}
        }
    }
}

fn contacts(summary: &Summary, address: &Address) -> Vec<(Seat, Address)> {
    let others = summary.contacts.iter().filter(|it| it.seat != summary.seat).take(CONTACTS - 1);
    let others = others.map(|contact| (contact.seat, contact.address.clone()));
    [(summary.seat, address.clone())].into_iter().chain(others).collect()
}
