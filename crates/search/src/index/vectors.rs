//! The vectors of one field, and keeping its graph up.
//!
//! A new vector is loose, and queries find it by a scan. An indexer later takes a copy of the graph,
//! removes the documents that are gone, links the oldest loose vectors, and publishes the copy. It holds
//! no lock meanwhile. The vectors of a FLAT field stay loose.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use vector::Graph;

use super::Index;
use super::shelf::Shelf;
use crate::limits;
use crate::schema::Vector;

/// How long an indexer works on a graph before it publishes. Each round copies what it changes, so
/// short rounds would cost more.
const ROUND: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(crate) struct Vectors {
    pub(crate) definition: Vector,
    pub(crate) loose: Arc<Shelf>,
    pub(crate) linked: Arc<Shelf>,
    /// How many of the linked documents are gone.
    pub(crate) dead: usize,
}

/// What FT.INFO says of a field.
#[derive(Clone, Copy, Default)]
pub struct VectorSizes {
    pub bytes: u64,
    /// The documents that are gone and have yet to leave the graph.
    pub dead: u64,
    /// The vectors that have yet to be linked.
    pub unlinked: u64,
}

/// What is to be done for one graph.
#[derive(Default)]
pub(super) struct Upkeep {
    /// The documents that are gone, but for those that an indexer is removing.
    pub(super) dead: Vec<u64>,
    is_busy: bool,
}

impl Vectors {
    pub(super) fn new(definition: Vector) -> Self {
        let loose = Shelf::new(Graph::new(definition.space(), 2)).into();
        Self { definition, loose, linked: Shelf::new(definition.empty_graph()).into(), dead: 0 }
    }

    pub(super) fn sizes(&self) -> VectorSizes {
        let unlinked = if self.definition.has_graph() { self.loose.graph.len() } else { 0 };
        let bytes = self.loose.bytes() + self.linked.bytes();
        VectorSizes { bytes: bytes as u64, dead: self.dead as u64, unlinked: unlinked as u64 }
    }

    /// Takes note that a document is gone.
    pub(super) fn remove(&mut self, id: u64, upkeep: &mut Upkeep) {
        if self.loose.has(id) {
            Arc::make_mut(&mut self.loose).remove(id);
        } else if self.linked.has(id) {
            self.dead += 1;
            upkeep.dead.push(id);
        }
    }

    fn chores(&self) -> usize {
        if self.definition.has_graph() { self.dead + self.loose.documents } else { 0 }
    }

    /// Makes the next graph. Takes from `dead` what it removes, and returns the documents that it links.
    fn next_graph(&self, dead: &mut Vec<u64>) -> (Shelf, Vec<u64>) {
        let (end, mut linked) = (Instant::now() + ROUND, Shelf::clone(&self.linked));
        if dead.len() == linked.documents {
            linked = Shelf::new(self.definition.empty_graph());
            dead.clear();
        }
        while let Some(id) = dead.pop() {
            linked.remove(id);
            if Instant::now() >= end {
                return (linked, Vec::new());
            }
        }
        let ef = self.definition.ef_construction.min(limits::GRAPH_EF_CONSTRUCTION);
        let mut added = Vec::new();
        for (id, node) in self.loose.nodes() {
            // A document's vectors move together.
            if added.last() != Some(&id) {
                if !added.is_empty() && Instant::now() >= end {
                    break;
                }
                added.push(id);
            }
            linked.add(id, &self.loose.graph.probe_of(node), Some(ef));
        }
        (linked, added)
    }
}

impl Index {
    /// Does a round of work on the graph that needs it most, if that has at least so many documents to
    /// link or to remove. Says whether it has.
    pub fn tend_graph(&self, least: usize) -> bool {
        let mut guard = self.contents.lock();
        let contents = &mut *guard;
        let fields = contents.snapshot.vectors.iter().zip(contents.upkeep.values_mut());
        let due = fields.filter(|((_, it), upkeep)| !upkeep.is_busy && it.chores() >= least.max(1));
        let Some(((&field, before), upkeep)) = due.max_by_key(|((_, it), _)| it.chores()) else {
            return false;
        };
        upkeep.is_busy = true;
        let (before, mut dead) = (before.clone(), mem::take(&mut upkeep.dead));
        drop(guard);

        let (linked, added) = before.next_graph(&mut dead);
        self.change(|contents| {
            let vectors = contents.snapshot.vectors.get_mut(&field).expect("a field stays");
            let upkeep = contents.upkeep.get_mut(&field).expect("a field stays");
            for id in added {
                if vectors.loose.has(id) {
                    Arc::make_mut(&mut vectors.loose).remove(id);
                } else {
                    // It has gone while it was being linked.
                    dead.push(id);
                }
            }
            dead.append(&mut upkeep.dead);
            vectors.linked = Arc::new(linked);
            vectors.dead = dead.len();
            *upkeep = Upkeep { dead, is_busy: false };
        });
        !self.is_closed()
    }
}
