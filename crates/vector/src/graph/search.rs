//! Finding the nodes that are nearest to a probe.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use store::prefetch_whole;

use super::visited::Visited;
use super::{Graph, Neighbour, NodeId};
use crate::space::Probe;

/// Following one node's links costs about as much as measuring this many nodes in a row.
const SCANNED_PER_STEP: usize = 16;
/// A beam is a sorted list, so its cost grows with the square of its width. A wider search scans.
pub(super) const MAX_BEAM: usize = 8192;
/// So many lines of each vector are asked for at once. The processor fetches the rest by itself.
const PREFETCHED_LINES: usize = 16;
/// A search asks for vectors this many lines before it needs them, but for no more than so many.
const LINES_IN_FLIGHT: usize = 24;
const MOST_AHEAD: usize = 6;

/// A neighbour as one integer that sorts as it does. The lowest bit says that its links were followed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate(i64);

impl Candidate {
    const FARTHEST: Self = Self(i64::MAX);

    /// Turns a float's bits into an integer of the same order, and back.
    #[inline(always)]
    fn reorder(bits: i32) -> i32 {
        bits ^ ((bits >> 31) as u32 >> 1) as i32
    }

    #[inline(always)]
    fn new(Neighbour { distance, id }: Neighbour) -> Self {
        Self(i64::from(Self::reorder(distance.to_bits() as i32)) << 32 | i64::from(id) << 1)
    }

    #[inline(always)]
    fn id(self) -> NodeId {
        self.0 as u32 >> 1
    }

    fn neighbour(self) -> Neighbour {
        Neighbour {
            distance: f32::from_bits(Self::reorder((self.0 >> 32) as i32) as u32),
            id: self.id(),
        }
    }
}

/// The nearest nodes found so far, in order.
struct Beam {
    candidates: Vec<Candidate>,
    width: usize,
    /// The links of all candidates before this one have been followed.
    next: usize,
    /// Only a nearer node gets in.
    bound: Candidate,
}

impl Beam {
    fn new(width: usize) -> Self {
        Self {
            candidates: Vec::with_capacity(width + 1),
            width,
            next: 0,
            bound: Candidate::FARTHEST,
        }
    }

    #[inline(always)]
    fn offer(&mut self, candidate: Candidate) {
        if candidate >= self.bound {
            return;
        }
        let index = self.candidates.partition_point(|&other| other < candidate);
        self.candidates.insert(index, candidate);
        self.next = self.next.min(index);
        if self.candidates.len() >= self.width {
            self.candidates.truncate(self.width);
            self.bound = self.candidates[self.width - 1];
        }
    }

    /// Tells `is_next` of each that becomes the nearest whose links have yet to be followed.
    #[inline(always)]
    fn offer_all(&mut self, candidates: &mut [Candidate], is_next: impl Fn(NodeId)) {
        // Most are too far. They are dropped without a branch, which no processor could predict.
        let mut kept = 0;
        for index in 0..candidates.len() {
            candidates[kept] = candidates[index];
            kept += usize::from(candidates[index] < self.bound);
        }
        for &candidate in &candidates[..kept] {
            self.offer(candidate);
            if self.candidates.get(self.next) == Some(&candidate) {
                is_next(candidate.id());
            }
        }
    }

    /// The nearest node whose links have yet to be followed.
    #[inline(always)]
    fn peek(&mut self) -> Option<NodeId> {
        while self.candidates.get(self.next)?.0 & 1 == 1 {
            self.next += 1;
        }
        Some(self.candidates[self.next].id())
    }

    #[inline(always)]
    fn take(&mut self) -> Option<NodeId> {
        self.peek().inspect(|_| self.candidates[self.next].0 |= 1)
    }
}

/// The nearest few of any number of nodes.
struct Nearest {
    farthest_first: BinaryHeap<Candidate>,
    count: usize,
}

impl Nearest {
    fn new(count: usize) -> Self {
        Self { farthest_first: BinaryHeap::new(), count }
    }

    #[inline(always)]
    fn wants(&self, candidate: Candidate) -> bool {
        let heap = &self.farthest_first;
        heap.len() < self.count || heap.peek().is_some_and(|&farthest| candidate < farthest)
    }

    fn add(&mut self, candidate: Candidate) {
        self.farthest_first.push(candidate);
        if self.farthest_first.len() > self.count {
            self.farthest_first.pop();
        }
    }

    fn into_sorted(self) -> Vec<Neighbour> {
        self.farthest_first.into_sorted_vec().into_iter().map(Candidate::neighbour).collect()
    }
}

impl Graph {
    #[inline(always)]
    fn prefetch_vector(&self, id: NodeId) {
        self.vectors.row(id as usize).iter().take(PREFETCHED_LINES).for_each(prefetch_whole);
        prefetch_whole(&self.scales.row(id as usize)[0]);
    }

    #[inline(always)]
    fn prefetch_links(&self, id: NodeId, level: usize) {
        self.places(id, level).iter().step_by(16).take(4).for_each(prefetch_whole);
    }

    /// Measures nodes that lie anywhere in memory, so that their cache misses overlap.
    #[inline(always)]
    pub(super) fn measure_each(
        &self,
        probe: &Probe,
        ids: &[NodeId],
        mut visit: impl FnMut(Neighbour),
    ) {
        ids.iter().for_each(|&id| self.prefetch_vector(id));
        ids.iter().for_each(|&id| visit(self.measure(probe, id)));
    }

    /// The `ef` nearest nodes on a level that can be found from `starts`, the nearest first.
    pub(super) fn search_level(
        &self,
        probe: &Probe,
        starts: &[Neighbour],
        ef: usize,
        level: usize,
    ) -> Vec<Neighbour> {
        let (mut beam, mut visited) = (Beam::new(ef), Visited::among(self.len()));
        for &start in starts {
            visited.add(&[start.id]);
            beam.offer(Candidate::new(start));
        }
        // Nodes queue to be measured, and the next links are followed before the queue is empty. So
        // there are always vectors on their way from memory while another is compared.
        let ahead = (LINES_IN_FLIGHT / self.space.lines()).clamp(1, MOST_AHEAD);
        let (mut measured, mut fetched) = (visited.ids().len(), visited.ids().len());
        let mut found = Vec::with_capacity(self.max_links(level) + ahead);
        loop {
            while visited.ids().len() - measured <= ahead
                && let Some(id) = beam.take()
            {
                visited.add(self.links(id, level));
            }
            beam.peek().inspect(|&likely_next| self.prefetch_links(likely_next, level));
            let queue = visited.ids();
            let end = match queue.len() - measured {
                0 => break,
                waiting if waiting > ahead => queue.len() - ahead,
                _ => queue.len(),
            };
            // Measuring all before offering any keeps the branches of the one out of the way of the other.
            found.clear();
            for index in measured..end {
                while fetched < queue.len().min(index + ahead + 1) {
                    self.prefetch_vector(queue[fetched]);
                    fetched += 1;
                }
                found.push(Candidate::new(self.measure(probe, queue[index])));
            }
            measured = end;
            beam.offer_all(&mut found, |id| self.prefetch_links(id, level));
        }
        beam.candidates.into_iter().map(Candidate::neighbour).collect()
    }

    /// Where to start a search on `level`: the nearest node that the levels above it lead to.
    pub(super) fn descend(&self, probe: &Probe, level: usize) -> Option<Neighbour> {
        let mut nearest = self.measure(probe, self.entry?);
        for level in (level + 1..=self.top_level()).rev() {
            loop {
                let from = nearest.id;
                self.measure_each(probe, self.links(from, level), |found| {
                    nearest = nearest.min(found)
                });
                if nearest.id == from {
                    break;
                }
            }
        }
        Some(nearest)
    }

    /// About how many nodes a search with this `ef` measures.
    pub fn cost_of_search(&self, ef: usize) -> usize {
        if ef > MAX_BEAM { self.len() } else { self.len().min(ef * SCANNED_PER_STEP) }
    }

    /// The `count` nearest nodes, the nearest first. A higher `ef` misses fewer and takes longer.
    pub fn nearest(&self, probe: &Probe, count: usize, ef: usize) -> Vec<Neighbour> {
        let ef = ef.max(count).max(1);
        let start = self.descend(probe, 0).filter(|_| self.cost_of_search(ef) < self.len());
        let mut found =
            start.map_or_else(Vec::new, |start| self.search_level(probe, &[start], ef, 0));
        found.truncate(count);
        // A walk finds too few only if it has started on an island.
        if found.len() < count { self.scan(probe, count, self.ids(), |_| true) } else { found }
    }

    /// The exact `count` nearest among `ids` that pass. `passes` is asked only about those that are
    /// nearer than what has been found so far.
    pub fn scan(
        &self,
        probe: &Probe,
        count: usize,
        ids: impl Iterator<Item = NodeId>,
        mut passes: impl FnMut(NodeId) -> bool,
    ) -> Vec<Neighbour> {
        let mut nearest = Nearest::new(count);
        for candidate in ids.map(|id| Candidate::new(self.measure(probe, id))) {
            if nearest.wants(candidate) && passes(candidate.id()) {
                nearest.add(candidate);
            }
        }
        nearest.into_sorted()
    }

    /// As [`Self::nearest`], among the nodes that pass. The walk goes through the others too, and so
    /// the fewer pass, the farther it goes. Once a scan would be as quick, it scans.
    pub fn nearest_passing(
        &self,
        probe: &Probe,
        count: usize,
        ef: usize,
        mut passes: impl FnMut(NodeId) -> bool,
    ) -> Vec<Neighbour> {
        if self.cost_of_search(ef.max(count)) < self.len() {
            let most_steps = self.len() / SCANNED_PER_STEP;
            let (found, is_complete) = self.walk_passing(probe, count, ef, most_steps, &mut passes);
            if is_complete {
                return found;
            }
        }
        self.scan(probe, count, self.ids(), passes)
    }

    /// The nearest nodes that pass among those that `most_steps` reach, and whether that was enough.
    pub(crate) fn walk_passing(
        &self,
        probe: &Probe,
        count: usize,
        ef: usize,
        most_steps: usize,
        mut passes: impl FnMut(NodeId) -> bool,
    ) -> (Vec<Neighbour>, bool) {
        let (mut reached, mut passed) = (Nearest::new(ef), Nearest::new(count));
        let (mut frontier, mut visited) = (BinaryHeap::new(), Visited::among(self.len()));
        if let Some(start) = self.descend(probe, 0) {
            visited.add(&[start.id]);
            frontier.push(Reverse(Candidate::new(start)));
        }
        // A node near the last result is often found only by way of some that lie beyond it.
        let mut steps_beyond = 0;
        for step in 0..most_steps {
            let Some(Reverse(candidate)) = frontier.pop() else { break };
            if reached.wants(candidate) {
                reached.add(candidate);
            } else if !passed.wants(candidate) {
                steps_beyond += 1;
                if steps_beyond > step / 4 {
                    return (passed.into_sorted(), true);
                }
            }
            if passed.wants(candidate) && passes(candidate.id()) {
                passed.add(candidate);
            }
            let fresh = visited.add(self.links(candidate.id(), 0));
            self.measure_each(probe, fresh, |found| frontier.push(Reverse(Candidate::new(found))));
        }
        (passed.into_sorted(), false)
    }
}
