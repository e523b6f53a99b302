//! The leader's care of Raft's membership: every node learns, and up to five vote.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use openraft::{ChangeMembers, EmptyNode};
use tokio::time::timeout;

use crate::node::Group;
use crate::topology::{Health, Member, Seat, Topology};

const MOST_VOTERS: usize = 5;

impl Group {
    pub(crate) async fn seat_voters(self: &Arc<Self>) {
        let mut views = self.node.views.subscribe();
        loop {
            self.next_turn(&mut views).await;
            if let Some(change) = self.led().and_then(|topology| self.next_change(&topology)) {
                let changed = self.raft.change_membership(change, true);
                _ = timeout(self.node.patience() * 4, changed).await;
            }
        }
    }

    fn next_change(&self, topology: &Topology) -> Option<ChangeMembers<Seat, EmptyNode>> {
        let (known, sets): (BTreeSet<Seat>, _) = self.store.read(|contents| {
            (contents.logged.nodes().map(|(seat, _)| *seat).collect(), contents.voters().clone())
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
        // New voters must wait out a lease before they fence anyone, so a failover goes first.
        let is_doubtful = |member: &Member| match member.health {
            _ if !member.has_arrived => false,
            Health::Up => self.silence(member.seat) > member.profile.node_timeout / 3,
            health => health == Health::Failed,
        };
        let is_urgent = !voters.is_subset(&members);
        if !is_urgent && topology.members.values().any(is_doubtful) {
            return None;
        }
        // After a takeover, the dead count as up at first.
        let is_fit = |it: &Member| {
            let is_heard =
                voters.contains(&it.seat) || self.has_granted(it.seat) && !is_doubtful(it);
            it.health == Health::Up && it.has_arrived && is_heard
        };
        let wanted = pick(topology, voters, self.seat, is_fit);
        (!wanted.is_empty() && wanted != *voters).then_some(ChangeMembers::ReplaceAllVoters(wanted))
    }
}

/// An odd number of voters, spread over hosts. A failed one stays only if none can replace it.
fn pick(
    topology: &Topology,
    voters: &BTreeSet<Seat>,
    leader: Seat,
    is_fit: impl Fn(&Member) -> bool,
) -> BTreeSet<Seat> {
    let mut left: Vec<_> =
        topology.members.values().filter(|it| is_fit(it) || voters.contains(&it.seat)).collect();
    let count = left.len().min(MOST_VOTERS).saturating_sub(1) / 2 * 2 + 1;
    let mut chosen: Vec<&Member> = Vec::new();
    while chosen.len() < count {
        let rank = |member: &&Member| {
            let neighbours = chosen.iter().filter(|it| it.profile.ip == member.profile.ip).count();
            (!is_fit(member), neighbours, member.seat != leader, !voters.contains(&member.seat))
        };
        let Some(best) = left.iter().copied().min_by_key(rank) else { break };
        left.retain(|member| member.seat != best.seat);
        chosen.push(best);
    }
    chosen.iter().map(|member| member.seat).collect()
}
