//! A hierarchical navigable small world (HNSW) graph, after Malkov and Yashunin.
//!
//! Unlike theirs, every link here goes both ways. Redis's format needs that, and it lets a node leave
//! at once: its neighbours are exactly the nodes that point to it. Ids have no gaps, since the last
//! node takes the place of one that leaves. Copies share their contents.

mod adopt;
mod link;
mod search;
#[cfg(test)]
mod tests;
mod visited;

use std::cmp::Ordering;
use std::iter;
use std::sync::Arc;

use store::{allocated, allocated_in_arc};

pub(crate) use self::adopt::SavedLink;
use crate::kernel::Line;
use crate::rows::Rows;
use crate::space::{Probe, Space};

pub type NodeId = u32;

/// Fills the places of a list that have no link.
const NO_LINK: NodeId = NodeId::MAX;
/// Redis reads no level above this.
pub(crate) const MAX_LEVEL: usize = 16;

/// Neighbours are ordered by distance, and then by id.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbour {
    pub distance: f32,
    pub id: NodeId,
}

impl Eq for Neighbour {}

impl Ord for Neighbour {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.distance.total_cmp(&other.distance).then(self.id.cmp(&other.id))
    }
}

impl PartialOrd for Neighbour {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Clone)]
pub struct Graph {
    space: Space,
    /// A node has at most this many links on each upper level, and twice as many on level 0.
    m: usize,
    vectors: Rows<Line>,
    scales: Rows<f32>,
    base_links: Rows<NodeId>,
    /// The lists of each node's levels above 0, one after another.
    upper_links: Rows<Option<Arc<Vec<NodeId>>>>,
    upper_bytes: usize,
    /// A node of the highest level, where every search starts.
    entry: Option<NodeId>,
    /// How many nodes have ever been added. It seeds their levels, so a replica builds the same graph.
    added: u64,
}

impl Graph {
    pub const MAX_NODES: usize = 1 << 31;
    pub const MAX_M: usize = 4096;

    pub fn new(space: Space, m: usize) -> Self {
        assert!((2..=Self::MAX_M).contains(&m));
        Self {
            space,
            m,
            vectors: Rows::new(space.lines()),
            scales: Rows::new(1),
            base_links: Rows::new(2 * m),
            upper_links: Rows::new(1),
            upper_bytes: 0,
            entry: None,
            added: 0,
        }
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    pub fn len(&self) -> usize {
        self.scales.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn ids(&self) -> std::ops::Range<NodeId> {
        0..self.len() as NodeId
    }

    pub fn added(&self) -> u64 {
        self.added
    }

    pub fn heap_bytes(&self) -> usize {
        let links = self.base_links.heap_bytes() + self.upper_links.heap_bytes() + self.upper_bytes;
        self.vectors.heap_bytes() + self.scales.heap_bytes() + links
    }

    pub fn vector(&self, id: NodeId) -> &[u8] {
        &bytemuck::cast_slice(self.vectors.row(id as usize))[..self.space.vector_bytes()]
    }

    #[inline]
    pub fn probe_of(&self, id: NodeId) -> Probe<'_> {
        self.space.probe_of(self.vectors.row(id as usize).into(), self.scales.row(id as usize)[0])
    }

    #[inline(always)]
    pub fn measure(&self, probe: &Probe, id: NodeId) -> Neighbour {
        let (vector, scale) = (self.vectors.row(id as usize), self.scales.row(id as usize)[0]);
        Neighbour { distance: self.space.distance_to(probe, vector, scale), id }
    }

    /// The highest level that a node is on.
    pub fn level_of(&self, id: NodeId) -> usize {
        self.upper_links.row(id as usize)[0].as_ref().map_or(0, |lists| lists.len() / self.m)
    }

    pub fn top_level(&self) -> usize {
        self.entry.map_or(0, |entry| self.level_of(entry))
    }

    pub(crate) fn max_links(&self, level: usize) -> usize {
        if level == 0 { 2 * self.m } else { self.m }
    }

    /// A node's links on a level, followed by the places that are free.
    #[inline(always)]
    fn places(&self, id: NodeId, level: usize) -> &[NodeId] {
        match level.checked_sub(1) {
            None => self.base_links.row(id as usize),
            Some(index) => {
                let lists =
                    self.upper_links.row(id as usize)[0].as_ref().expect("it is on the level");
                &lists[index * self.m..][..self.m]
            }
        }
    }

    fn places_mut(&mut self, id: NodeId, level: usize) -> &mut [NodeId] {
        match level.checked_sub(1) {
            None => self.base_links.row_mut(id as usize),
            Some(index) => {
                let lists =
                    self.upper_links.row_mut(id as usize)[0].as_mut().expect("it is on the level");
                &mut Arc::make_mut(lists)[index * self.m..][..self.m]
            }
        }
    }

    #[inline(always)]
    pub fn links(&self, id: NodeId, level: usize) -> &[NodeId] {
        let places = self.places(id, level);
        &places[..places.iter().map(|&link| u32::from(link != NO_LINK)).sum::<u32>() as usize]
    }

    fn bytes_for_levels(&self, level: usize) -> usize {
        let header = allocated_in_arc(size_of::<Vec<NodeId>>());
        if level == 0 { 0 } else { header + allocated(level * self.m * size_of::<NodeId>()) }
    }

    /// Adds a node without links.
    pub(crate) fn push(&mut self, probe: &Probe, level: usize) -> NodeId {
        assert!(self.len() < Self::MAX_NODES && level <= MAX_LEVEL);
        self.vectors.push(probe.lines.iter().copied());
        self.scales.push([probe.scale]);
        self.base_links.push(iter::repeat_n(NO_LINK, 2 * self.m));
        self.upper_links.push([(level > 0).then(|| Arc::new(vec![NO_LINK; level * self.m]))]);
        self.upper_bytes += self.bytes_for_levels(level);
        self.added += 1;
        self.ids().end - 1
    }

    /// Adds a vector that only a scan finds. It is for a graph that is never walked.
    pub fn push_unlinked(&mut self, probe: &Probe) -> NodeId {
        self.push(probe, 0)
    }

    /// Each level has one in M of the nodes of the level below it.
    fn next_level(&self) -> usize {
        // These are the constants of SplitMix64, which makes a counter look random.
        let mut bits = (self.added + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        let rarity = u64::MAX / (bits ^ bits >> 31).max(1);
        (rarity.ilog(self.m as u64) as usize).min(MAX_LEVEL)
    }

    /// Adds a vector, whose id is the number that there were before. Its links are chosen among the
    /// `ef` nearest nodes that a search finds.
    pub fn insert(&mut self, probe: &Probe, ef: usize) -> NodeId {
        let level = self.next_level();
        let id = self.push(probe, level);
        self.connect(id, 0..=level, ef);
        if self.entry.is_none() || level > self.top_level() {
            self.entry = Some(id);
        }
        id
    }

    /// Removes a node, and links its neighbours to each other. The last node takes its id.
    pub fn swap_remove(&mut self, id: NodeId) {
        let (top, last) = (self.level_of(id), self.ids().end - 1);
        if self.entry == Some(id) {
            let others = || self.ids().filter(|&other| other != id);
            let peer = self.links(id, top).first().copied();
            self.entry = peer.or_else(|| others().max_by_key(|&other| self.level_of(other)));
        }
        let bereaved: Vec<_> = (0..=top).map(|level| self.cut_off(id, level)).collect();
        for (level, nodes) in bereaved.iter().enumerate() {
            self.repair(nodes, level);
        }
        for level in 0..=self.level_of(last) {
            for neighbour in self.links(last, level).to_vec() {
                let places = self.places_mut(neighbour, level);
                *places.iter_mut().find(|link| **link == last).expect("links go both ways") = id;
            }
        }
        self.entry = self.entry.map(|entry| if entry == last { id } else { entry });
        self.upper_bytes -= self.bytes_for_levels(top);
        self.vectors.swap_remove(id as usize);
        self.scales.swap_remove(id as usize);
        self.base_links.swap_remove(id as usize);
        self.upper_links.swap_remove(id as usize);
    }
}
