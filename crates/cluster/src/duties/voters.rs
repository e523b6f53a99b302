//! The leader's care of Raft's membership: every node gets the log, and some of them vote.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use openraft::{ChangeMembers, EmptyNode};
use tokio::time::{sleep, timeout};

use super::seating::pick_voters;
use crate::node::Group;
use crate::topology::{Health, Id, Member, Seat, Topology};

impl Group {
    pub(crate) async fn seat_voters(self: &Arc<Self>) {
        let mut views = self.node.views.subscribe();
        loop {
            self.next_turn(&mut views).await;
            let Some(topology) = self.led() else { continue };
            if let Some(heir) = self.next_leader(&topology) {
                _ = self.raft.trigger().transfer_leader(heir).await;
                sleep(self.node.patience()).await;
            } else if let Some(change) = self.next_change(&topology) {
                let changed = self.raft.change_membership(change, true);
                _ = timeout(self.node.patience() * 4, changed).await;
            }
        }
    }

    /// A voter to lead in this node's place, once this node has lost its seat. Heartbeats go to the
    /// voters alone, so no other node can tell who is silent.
    fn next_leader(&self, topology: &Topology) -> Option<Seat> {
        let sets = self.store.read(|contents| contents.applied.membership.seats.voters.clone());
        let [voters] = &sets[..] else { return None };
        if voters.contains(&self.seat) {
            return None;
        }
        let seated = topology.members.values().filter(|member| voters.contains(&member.seat));
        let heir = seated.min_by_key(|it| (it.health != Health::Up, self.silence(it.seat)))?;
        Some(heir.seat)
    }

    fn next_change(&self, topology: &Topology) -> Option<ChangeMembers<Seat, EmptyNode>> {
        let (known, sets): (BTreeSet<Seat>, _) = self.store.read(|contents| {
            (contents.logged.seats.nodes.keys().copied().collect(), contents.voters().clone())
        });
        let members: BTreeSet<Seat> = topology.members.values().map(|it| it.seat).collect();
        let voters = sets.last()?;
        // The last leader was halfway through a change.
        if sets.len() > 1 {
            return Some(ChangeMembers::ReplaceAllVoters(voters.clone()));
        }
        let new: BTreeMap<_, _> =
            members.difference(&known).map(|it| (*it, EmptyNode {})).collect();
        let gone = &(&known - &members) - voters;
        if !new.is_empty() {
            return Some(ChangeMembers::AddNodes(new));
        } else if !gone.is_empty() {
            return Some(ChangeMembers::RemoveNodes(gone));
        }
        let has_forgotten_voter = !voters.is_subset(&members);
        // New voters must wait out a lease before they fence anyone, so a failover goes first.
        if !has_forgotten_voter && topology.members.keys().any(|it| self.is_failing(topology, *it))
        {
            return None;
        }
        // After a takeover, the dead count as up at first. So a new voter must have been heard.
        let is_fit = |it: &Member| {
            let is_heard =
                voters.contains(&it.seat) || self.has_granted(it.seat) && !self.is_quiet(it);
            it.health == Health::Up && it.has_arrived && is_heard
        };
        let wanted = pick_voters(topology, voters, self.seat, is_fit);
        let fit = topology.members.values().filter(|it| wanted.contains(&it.seat) && is_fit(it));
        let can_agree = fit.count() * 2 > wanted.len();
        (can_agree && wanted != *voters).then_some(ChangeMembers::ReplaceAllVoters(wanted))
    }

    /// Whether a node has missed several heartbeats.
    fn is_quiet(&self, member: &Member) -> bool {
        self.silence(member.seat) > member.profile.node_timeout / 3
    }

    /// Whether a node is a primary with slots that may be about to be fenced.
    fn is_failing(&self, topology: &Topology, node: Id) -> bool {
        let member = &topology.members[&node];
        let is_doubtful = match member.health {
            Health::Up => self.is_quiet(member),
            Health::Failed => true,
            Health::Fenced => false,
        };
        is_doubtful && member.has_arrived && topology.has_slots(node)
    }
}
