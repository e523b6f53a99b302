//! Vectors with the ids of their documents.

use vector::{Graph, NodeId, Probe, Rows};

/// Marks an entry whose vector has been removed.
const GONE: NodeId = NodeId::MAX;

#[derive(Clone, Copy)]
struct Entry {
    id: u64,
    node: NodeId,
}

/// Documents must come in the order of their ids. Copies share their contents.
#[derive(Clone)]
pub(crate) struct Shelf {
    pub(crate) graph: Graph,
    /// For each node, the id of its document.
    owners: Rows<u64>,
    /// One for each node, by id, and at most as many again that are gone.
    entries: Rows<Entry>,
    pub(crate) documents: usize,
}

impl Shelf {
    pub(super) fn new(graph: Graph) -> Self {
        assert!(graph.is_empty());
        Self { graph, owners: Rows::new(1), entries: Rows::new(1), documents: 0 }
    }

    pub(super) fn bytes(&self) -> usize {
        self.graph.heap_bytes() + self.owners.heap_bytes() + self.entries.heap_bytes()
    }

    pub(crate) fn owner(&self, node: NodeId) -> u64 {
        self.owners.row(node as usize)[0]
    }

    fn entry(&self, place: usize) -> Entry {
        self.entries.row(place)[0]
    }

    /// The places of a document's entries.
    fn places_of(&self, id: u64) -> impl Iterator<Item = usize> {
        let (mut low, mut high) = (0, self.entries.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.entry(middle).id < id { low = middle + 1 } else { high = middle }
        }
        (low..self.entries.len()).take_while(move |&place| self.entry(place).id == id)
    }

    pub(crate) fn nodes_of(&self, id: u64) -> impl Iterator<Item = NodeId> {
        self.places_of(id).map(|place| self.entry(place).node).filter(|&node| node != GONE)
    }

    pub(super) fn has(&self, id: u64) -> bool {
        self.nodes_of(id).next().is_some()
    }

    /// Each node after the id of its document, by id.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = (u64, NodeId)> {
        let entries = (0..self.entries.len()).map(|place| self.entry(place));
        entries.filter(|entry| entry.node != GONE).map(|entry| (entry.id, entry.node))
    }

    /// Adds one of a document's vectors. With `ef`, it is linked into the graph.
    pub(super) fn add(&mut self, id: u64, probe: &Probe, ef: Option<usize>) {
        let last = self.entries.len().checked_sub(1).map(|place| self.entry(place).id);
        assert!(last <= Some(id), "documents come in order");
        self.documents += usize::from(last != Some(id));
        let node = match ef {
            Some(ef) => self.graph.insert(probe, ef),
            None => self.graph.push_unlinked(probe),
        };
        self.owners.push([id]);
        self.entries.push([Entry { id, node }]);
    }

    /// Removes the vectors of a document that it has.
    pub(super) fn remove(&mut self, id: u64) {
        assert!(self.has(id));
        self.documents -= 1;
        for place in self.places_of(id).collect::<Vec<_>>() {
            // The last node takes the number of the one that leaves.
            let (node, last) = (self.entry(place).node, self.graph.ids().end - 1);
            let moved = self.places_of(self.owner(last)).find(|&it| self.entry(it).node == last);
            self.entries.row_mut(moved.expect("each node has an entry"))[0].node = node;
            self.entries.row_mut(place)[0].node = GONE;
            self.graph.swap_remove(node);
            self.owners.swap_remove(node as usize);
        }
        if self.entries.len() > 2 * self.graph.len() {
            let mut kept = Rows::new(1);
            self.nodes().for_each(|(id, node)| kept.push([Entry { id, node }]));
            self.entries = kept;
        }
    }
}

#[test]
fn each_document_keeps_its_vectors_while_others_come_and_go() {
    use std::collections::BTreeMap;

    use vector::{Element, Metric, Space};

    let (mut rng, space) = (fastrand::Rng::with_seed(1), Space::new(Element::UInt8, Metric::L2, 4));
    for ef in [None, Some(20)] {
        let (mut shelf, mut model) = (Shelf::new(Graph::new(space, 4)), BTreeMap::new());
        for id in 0..600 {
            let vectors: Vec<_> = (0..rng.usize(1..4)).map(|_| rng.u32(..).to_le_bytes()).collect();
            vectors.iter().for_each(|it| shelf.add(id, &space.probe(it).unwrap(), ef));
            model.insert(id, vectors);
            for _ in 0..rng.usize(..if id < 300 { 2 } else { 5 }).min(model.len()) {
                let gone = *model.keys().nth(rng.usize(..model.len())).unwrap();
                model.remove(&gone);
                shelf.remove(gone);
                assert!(!shelf.has(gone));
            }
            assert_eq!(shelf.documents, model.len());
            let held = shelf.nodes().map(|(id, node)| (id, shelf.graph.vector(node)));
            assert!(
                held.eq(model
                    .iter()
                    .flat_map(|(&id, all)| all.iter().map(move |it| (id, &it[..]))))
            );
            assert!(shelf.nodes().all(|(id, node)| shelf.owner(node) == id));
        }
    }
}
