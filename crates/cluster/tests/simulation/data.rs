//! Clients' writes and their replication, with the invariants that must hold at every step.

use std::collections::{BTreeMap, BTreeSet};

use russet_cluster::{Id, Slots, View};

use crate::host::{Server, Servers};

#[derive(Default)]
pub struct Referee {
    /// The last write that each shard has acknowledged in strong mode, and where it stands.
    acknowledged: BTreeMap<Id, (usize, u64)>,
    /// The primary and the in-sync replicas that have vouched for that write, each with its boot.
    vouchers: BTreeMap<Id, Vec<(Id, u64)>>,
    /// The shards in which some node has come back with an old snapshot.
    restored: BTreeSet<Id>,
    pub acknowledgements: usize,
    next_write: u64,
}

fn holds(server: &Server, (index, write): (usize, u64)) -> bool {
    server.writes.get(index) == Some(&write)
}

/// The replicas that a primary's replies wait for.
pub fn waited(server: &Server) -> Vec<(Id, u64)> {
    let view = server.view().unwrap();
    let in_sync =
        view.shard().unwrap().in_sync.iter().map(|it| (*it, view.topology.members[it].boot));
    in_sync.chain(server.running.as_ref().unwrap().joining).collect()
}

impl Referee {
    pub fn step(&mut self, servers: &mut Servers, cut: &BTreeSet<(usize, usize)>) {
        let views = servers.all.iter().enumerate().filter_map(|(at, it)| Some((it.view()?.me, at)));
        let places: BTreeMap<Id, usize> = views.collect();
        for replica in places.values().copied() {
            let upstream = servers.all[replica].view().unwrap().upstream().map(|(id, _)| id);
            if let Some(&primary) = upstream.and_then(|id| places.get(&id))
                && !cut.contains(&(primary, replica))
                && !cut.contains(&(replica, primary))
                && !servers.all[primary].is_stalled()
                && !servers.all[replica].is_stalled()
                && fastrand::u8(..3) > 0
            {
                let [primary, replica] = servers.all.get_disjoint_mut([primary, replica]).unwrap();
                replicate(primary, replica);
            }
        }
        for server in servers.all.iter_mut().filter(|it| it.running.is_some()) {
            if fastrand::u8(..) == 0 {
                server.saved = (server.writes.clone(), server.history);
            }
        }
        if servers.expires_orders {
            servers.expire_orders();
        }
        if servers.uses_lists {
            servers.use_lists();
        }
        let mut taken = Slots::default();
        for server in servers.all.iter_mut().filter(|it| it.has_lease(servers.now)) {
            let served = server.served();
            assert_eq!(taken.common(&served).first(), None, "two nodes serve one slot");
            taken.add(&served);
            if !served.is_empty() && !server.is_stalled() {
                self.serve(server, servers.is_strong);
            }
        }
    }

    fn serve(&mut self, server: &mut Server, is_strong: bool) {
        let view = server.view().unwrap().clone();
        let shard = view.member().unwrap().shard;
        if let Some(&last) = self.acknowledged.get(&shard) {
            assert!(holds(server, last), "{} serves without an acknowledged write", server.name);
        }
        if is_strong && view.shard().unwrap().in_sync.is_empty() {
            return;
        }
        if fastrand::u8(..4) == 0 {
            self.next_write += 1;
            server.writes.push(self.next_write);
        }
        let confirmed = &server.running.as_ref().unwrap().confirmed;
        let least = waited(server).iter().map(|it| confirmed.get(it).copied().unwrap_or(0)).min();
        if let Some(index) = least.and_then(|count| (count as usize).checked_sub(1)) {
            let before = self.acknowledged.insert(shard, (index, server.writes[index]));
            let in_sync = view.shard().unwrap().in_sync.iter().chain([&view.me]);
            let vouchers = in_sync.map(|node| (*node, view.topology.members[node].boot));
            self.vouchers.insert(shard, vouchers.collect());
            self.acknowledgements += usize::from(before.is_none_or(|(old, _)| old < index));
        }
    }

    pub fn note_snapshot(&mut self, shard: Id) {
        self.restored.insert(shard);
    }

    /// No mode keeps a write once every node that had it has lost its memory. And a primary that
    /// has a snapshot does not wait for ever for a replica that was never in sync.
    pub fn excuse_lost_shards(&mut self, servers: &Servers) {
        self.acknowledged.retain(|shard, last| {
            let is_waited_for = |view: &View| {
                !self.restored.contains(shard)
                    || self.vouchers[shard].contains(&(view.me, view.boot))
            };
            servers.all.iter().any(|server| {
                server.running.as_ref().is_some_and(|it| it.has_followed_or_led)
                    && server.view().is_some_and(|view| is_waited_for(view))
                    && holds(server, *last)
            })
        });
    }
}

fn replicate(primary: &mut Server, replica: &mut Server) {
    let (own, other) = (replica.view().unwrap().clone(), primary.view().unwrap().clone());
    let is_member = |shard| other.topology.replicas(shard).any(|(node, _)| node == own.me);
    if !other.appointment().is_some_and(is_member) {
        return;
    }
    let member = (own.me, own.boot);
    if primary.writes.starts_with(&replica.writes) {
        replica.writes.extend(&primary.writes[replica.writes.len()..]);
        replica.history = primary.history;
        let running = replica.running.as_mut().unwrap();
        running.synced_with = own.member().map(|it| it.shard);
        running.followed_term = own.shard().map(|it| it.term);
        running.has_followed_or_led = true;
        let (offset, running) = (primary.writes.len() as u64, primary.running.as_mut().unwrap());
        if running.confirmed.insert(member, offset) != Some(offset) {
            running.confirmations.send_replace(());
        }
    } else if !waited(primary).contains(&member) {
        // A full sync at its worst: the old data goes before the new comes.
        replica.writes.clear();
        replica.history = None;
        replica.running.as_mut().unwrap().synced_with = None;
        primary.running.as_mut().unwrap().confirmed.remove(&member);
    }
}
