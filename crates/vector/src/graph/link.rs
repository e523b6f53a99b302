//! Choosing which nodes are linked.
//!
//! A link is worth most if it leads where no other does. So a link from A to C counts as covered if A
//! has a link to some B that is nearer to C than A is.

use std::ops::RangeInclusive;

use super::search::MAX_BEAM;
use super::{Graph, NO_LINK, Neighbour, NodeId};

/// The width of the search for a node that has lost too many links.
const RECONNECT_EF: usize = 64;
/// After a removal, so many of the nodes that have lost a link are tried as each one's new neighbour.
const TRIED_IN_REPAIR: usize = 64;

impl Graph {
    /// A node with fewer links than this is hard to find, so none of its links is taken for another.
    pub(super) fn min_links(&self) -> usize {
        self.m.div_ceil(2).min(16)
    }

    pub(super) fn has_room(&self, id: NodeId, level: usize) -> bool {
        self.places(id, level).last() == Some(&NO_LINK)
    }

    pub(super) fn link(&mut self, one: NodeId, other: NodeId, level: usize) {
        debug_assert!(one != other && !self.links(one, level).contains(&other));
        for (from, to) in [(one, other), (other, one)] {
            let count = self.links(from, level).len();
            self.places_mut(from, level)[count] = to;
        }
    }

    fn unlink(&mut self, one: NodeId, other: NodeId, level: usize) {
        for (from, to) in [(one, other), (other, one)] {
            let links = self.links(from, level);
            let (index, last) = (links.iter().position(|&it| it == to), links.len() - 1);
            let places = self.places_mut(from, level);
            places[index.expect("links go both ways")] = places[last];
            places[last] = NO_LINK;
        }
    }

    /// Takes all of a node's links on a level, and returns the nodes that they led to.
    pub(super) fn cut_off(&mut self, id: NodeId, level: usize) -> Vec<NodeId> {
        let neighbours = self.links(id, level).to_vec();
        neighbours.iter().for_each(|&neighbour| self.unlink(id, neighbour, level));
        neighbours
    }

    /// Searches for a node's neighbours on some levels, and links it to the best.
    pub(super) fn connect(&mut self, id: NodeId, levels: RangeInclusive<usize>, ef: usize) {
        let top = self.top_level().min(*levels.end());
        let Some(start) = self.descend(&self.probe_of(id), top) else { return };
        let mut found = vec![start];
        for level in (*levels.start()..=top).rev() {
            found =
                self.search_level(&self.probe_of(id), &found, ef.clamp(self.m, MAX_BEAM), level);
            self.link_to_best(id, &found, level);
        }
    }

    /// Whether one of `links` covers a link to `candidate`. Of several copies of one vector, each
    /// covers the others, or they would fill each other's lists and form an island.
    fn is_covered(&self, candidate: Neighbour, links: &[Neighbour]) -> bool {
        let probe = self.probe_of(candidate.id);
        links.iter().any(|link| {
            let between = self.measure(&probe, link.id).distance;
            between < candidate.distance
                || between == candidate.distance && between == link.distance
        })
    }

    fn measured_links(&self, id: NodeId, level: usize) -> Vec<Neighbour> {
        let mut links = Vec::with_capacity(self.max_links(level));
        self.measure_each(&self.probe_of(id), self.links(id, level), |link| links.push(link));
        links
    }

    /// `candidates` are the nearest first. The node takes as many uncovered ones as it has room for. The
    /// usual limit of `m` would leave it fewer links for the same memory, and removals would cost recall.
    fn link_to_best(&mut self, id: NodeId, candidates: &[Neighbour], level: usize) {
        let mut links = self.measured_links(id, level);
        for (wanted, takes_covered) in [(self.max_links(level), false), (self.min_links(), true)] {
            for &candidate in candidates {
                if links.len() >= wanted {
                    break;
                }
                let is_new = candidate.id != id && links.iter().all(|link| link.id != candidate.id);
                if is_new
                    && (takes_covered || !self.is_covered(candidate, &links))
                    && self.make_room(candidate, id, level, takes_covered)
                {
                    self.link(id, candidate.id, level);
                    links.push(candidate);
                }
            }
        }
    }

    /// Has `host` give up a link for one to `guest`, if it is full and has a worse one. The worst is the
    /// farthest that the new link covers, or else the farthest. With `insists`, any link will do.
    fn make_room(&mut self, host: Neighbour, guest: NodeId, level: usize, insists: bool) -> bool {
        if self.has_room(host.id, level) {
            return true;
        }
        let mut links = self.measured_links(host.id, level);
        links.retain(|link| insists || link.distance >= host.distance);
        links.sort_unstable_by(|one, other| other.cmp(one));
        let probe = self.probe_of(guest);
        let is_spare = |link: &&Neighbour| self.links(link.id, level).len() > self.min_links();
        let covered =
            links.iter().filter(|link| self.measure(&probe, link.id).distance < link.distance);
        let worst = covered.chain(&links).find(is_spare).copied();
        worst.inspect(|worst| self.unlink(host.id, worst.id, level)).is_some()
    }

    /// Links nodes that have lost a common neighbour to each other, so that the paths through it last.
    pub(super) fn repair(&mut self, bereaved: &[NodeId], level: usize) {
        let mut is_mended = vec![false; bereaved.len()];
        for (index, &id) in bereaved.iter().enumerate() {
            if is_mended[index] || !self.has_room(id, level) {
                continue;
            }
            let (links, probe) = (self.measured_links(id, level), self.probe_of(id));
            let others = (1..bereaved.len()).map(|step| (index + step) % bereaved.len());
            let mut candidates: Vec<_> = others
                .take(TRIED_IN_REPAIR)
                .filter(|&other| self.has_room(bereaved[other], level))
                .filter(|&other| links.iter().all(|link| link.id != bereaved[other]))
                .map(|other| (self.measure(&probe, bereaved[other]), other))
                .collect();
            candidates.sort_unstable();
            let nearer_than = |candidate: Neighbour| -> Vec<_> {
                links.iter().copied().filter(|link| *link < candidate).collect()
            };
            let best =
                candidates.into_iter().find(|&(it, _)| !self.is_covered(it, &nearer_than(it)));
            if let Some((candidate, other)) = best {
                self.link(id, candidate.id, level);
                is_mended[other] = true;
            }
        }
        bereaved.iter().for_each(|&id| self.reconnect_if_lonely(id, level));
    }

    pub(super) fn reconnect_if_lonely(&mut self, id: NodeId, level: usize) {
        if self.links(id, level).len() < self.min_links() {
            self.connect(id, level..=level, RECONNECT_EF);
        }
    }
}
