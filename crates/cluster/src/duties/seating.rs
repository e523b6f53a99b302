//! Which nodes should vote.
//!
//! Redis Cluster works while a majority of the primaries that have slots is up. Those primaries are
//! the voters here, so whatever leaves Redis its majority leaves us ours. One replica more makes an
//! even number odd, which takes no more votes for a majority and so can only help.

use std::collections::BTreeSet;

use crate::topology::{Member, Seat, Topology};

pub(crate) const MOST_VOTERS: usize = 9;
/// While no node has slots.
const MOST_VOTERS_WITHOUT_SLOTS: usize = 5;

/// The voters that a group should have. A node that is not fit keeps a seat but gets none.
pub(super) fn pick_voters(
    topology: &Topology,
    voters: &BTreeSet<Seat>,
    leader: Seat,
    is_fit: impl Fn(&Member) -> bool,
) -> BTreeSet<Seat> {
    let (mut primaries, mut replicas, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for (&node, member) in &topology.members {
        let kind = match topology.is_primary(node) {
            true if topology.has_slots(node) => &mut primaries,
            true => &mut others,
            false => &mut replicas,
        };
        kind.extend(Some(member).filter(|it| is_fit(it) || voters.contains(&it.seat)));
    }
    let shards = topology.count_shards_with_slots();
    let mut seating = Seating { voters, leader, is_fit: &is_fit, chosen: Vec::new() };
    seating.add(&primaries, MOST_VOTERS);
    if shards == 0 {
        others.append(&mut replicas);
        let most = others.len().min(MOST_VOTERS_WITHOUT_SLOTS);
        seating.add(&others, most.saturating_sub(1) / 2 * 2 + 1);
    } else if primaries.is_empty() {
        return voters.clone();
    } else if shards == 1 {
        // Two replicas give a single shard a failover, which Redis lacks. When only one works, both
        // lose their seats, so that the primary outlives that one too.
        replicas.retain(|replica| is_fit(replica));
        if replicas.len() >= 2 {
            seating.add(&replicas, 2);
        }
    } else if seating.chosen.len().is_multiple_of(2) {
        seating.add(&replicas, 1);
    }
    seating.chosen.iter().map(|member| member.seat).collect()
}

struct Seating<'a> {
    voters: &'a BTreeSet<Seat>,
    leader: Seat,
    is_fit: &'a dyn Fn(&Member) -> bool,
    chosen: Vec<&'a Member>,
}

impl<'a> Seating<'a> {
    /// Seats up to `count` of the candidates.
    fn add(&mut self, candidates: &[&'a Member], count: usize) {
        let mut left = candidates.to_vec();
        for _ in 0..count {
            let Some(best) = (0..left.len()).min_by_key(|&at| self.rank(left[at])) else { return };
            self.chosen.push(left.remove(best));
        }
    }

    /// The lowest goes first: a node that works, in a zone and then on a host with few voters, and
    /// that causes the least change.
    fn rank(&self, member: &Member) -> impl Ord + use<> {
        let chosen = self.chosen.iter().map(|it| &it.profile);
        let in_zone = chosen.clone().filter(|it| it.zone == member.profile.zone).count();
        let on_host = chosen.filter(|it| it.ip == member.profile.ip).count();
        let is_new = !self.voters.contains(&member.seat);
        (!(self.is_fit)(member), in_zone, on_host, member.seat != self.leader, is_new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::topology::{Change, Id, Profile};

    /// Seats count from 0: first the primaries, and then their replicas in turn.
    fn shape(shards: u64, replicas: u64, place: impl Fn(u64) -> (u64, u64)) -> Topology {
        let id = |seat: u64| Id::parse(format!("{seat:040}").as_bytes()).unwrap();
        let alone = |seat| {
            let (zone, ip) = (place(seat).0.to_string(), place(seat).1.to_string());
            Topology::of_one(id(seat), seat, 1, Profile { zone, ip, ..Profile::default() })
        };
        let mut topology = alone(0);
        for seat in 0..shards + replicas {
            if seat > 0 {
                topology.apply(Change::Absorb(Box::new(alone(seat))), 1).unwrap();
            }
            let node = id(seat);
            let change = match seat < shards {
                true => Change::AddSlots { node, slots: [seat as u16].into_iter().collect() },
                false => Change::Replicate { node, primary: id(seat % shards) },
            };
            topology.apply(change, 1).unwrap();
        }
        topology
    }

    fn pick(topology: &Topology, voters: &[Seat], dead: &[Seat]) -> Vec<Seat> {
        let voters = voters.iter().copied().collect();
        Vec::from_iter(pick_voters(topology, &voters, 0, |it| !dead.contains(&it.seat)))
    }

    #[test]
    fn every_majority_of_the_primaries_is_one_of_the_voters() {
        for shards in 1..=9 {
            for replicas in (0..=3 * shards).filter(|&count| shards > 1 || count < 2) {
                let topology = shape(shards, replicas, |seat| (seat % 2, seat % 5));
                let former = Vec::from_iter(shards..shards + replicas);
                let voters = pick(&topology, &former, &[]);
                assert!((0..shards).all(|primary| voters.contains(&primary)));
                let has_extra = shards % 2 == 0 && replicas > 0;
                assert_eq!(voters.len() as u64, shards + u64::from(has_extra));
                assert_eq!(pick(&topology, &voters, &[]), voters);
            }
        }
    }

    #[test]
    fn a_dead_primary_keeps_its_seat_and_a_dead_replica_does_not() {
        let topology = shape(4, 2, |_| (0, 0));
        assert_eq!(pick(&topology, &[0, 1, 2, 3, 4], &[3, 4]), [0, 1, 2, 3, 5]);
    }

    #[test]
    fn a_single_shard_has_three_voters_while_two_replicas_work() {
        let topology = shape(1, 3, |_| (0, 0));
        assert_eq!(pick(&topology, &[0], &[]), [0, 1, 2]);
        assert_eq!(pick(&topology, &[0, 1, 2], &[1]), [0, 2, 3]);
        assert_eq!(pick(&topology, &[0, 2, 3], &[1, 2]), [0]);
    }

    #[test]
    fn the_replica_that_votes_is_in_another_zone_or_else_on_another_host() {
        let by_host = shape(2, 3, |seat| (0, u64::from(seat == 3)));
        assert_eq!(pick(&by_host, &[0, 1, 2], &[]), [0, 1, 3]);
        let by_zone = shape(2, 3, |seat| (u64::from(seat == 4), u64::from(seat == 3)));
        assert_eq!(pick(&by_zone, &[0, 1, 2], &[]), [0, 1, 4]);
    }

    #[test]
    fn of_more_primaries_nine_vote_across_the_zones_and_a_dead_one_is_replaced() {
        let topology = shape(15, 15, |seat| (seat / 5, seat));
        let voters = pick(&topology, &Vec::from_iter(0..9), &[]);
        assert_eq!(voters, [0, 1, 2, 5, 6, 7, 10, 11, 12]);
        assert_eq!(pick(&topology, &voters, &[6]), [0, 1, 2, 5, 7, 8, 10, 11, 12]);
    }
}
