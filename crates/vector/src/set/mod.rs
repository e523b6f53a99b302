//! Redis's vector sets: named vectors with attributes, compared by their cosine.

mod format;
mod names;
mod quantise;
#[cfg(test)]
mod tests;

use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use format::TYPE;
use names::{Member, Names};
pub use quantise::Quantisation;
use store::allocated;

use crate::filter::Filter;
use crate::graph::{Graph, Neighbour, NodeId};
use crate::rows::Rows;
use crate::space::Probe;

/// What is fixed when a set is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub dimensions: usize,
    /// With REDUCE, the dimensions of the vectors that clients send.
    pub input_dimensions: Option<usize>,
    pub quantisation: Quantisation,
    pub m: usize,
}

impl Layout {
    pub const MIN_M: usize = 4;
    /// REDUCE's matrix has a number for each pair of an input and an output.
    pub const MAX_MATRIX: usize = 1 << 24;
}

/// What VSIM asks for.
pub struct Query<'a> {
    pub count: usize,
    pub ef: usize,
    pub filter: Option<&'a Filter>,
    /// With a filter, the most nodes to try. Without this limit, the results are always complete.
    pub most_steps: Option<usize>,
    pub is_exact: bool,
}

/// Cloning takes one step, so a search can go on after its key has been let go.
#[derive(Clone)]
pub struct VectorSet(Arc<Parts>);

#[derive(Clone)]
struct Parts {
    uid: usize,
    layout: Layout,
    /// REDUCE's matrix, with a row for each output.
    projection: Option<Arc<[f32]>>,
    graph: Graph,
    /// By the ids of their nodes.
    members: Rows<Member>,
    names: Names,
    text_bytes: usize,
    with_attributes: usize,
}

impl Parts {
    fn new(layout: Layout, projection: Option<Arc<[f32]>>) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        Self {
            uid: MADE.fetch_add(1, Ordering::Relaxed),
            layout,
            projection,
            graph: Graph::new(layout.quantisation.space(layout.dimensions), layout.m),
            members: Rows::new(1),
            names: Names::default(),
            text_bytes: 0,
            with_attributes: 0,
        }
    }

    fn member(&self, id: NodeId) -> &Member {
        &self.members.row(id as usize)[0]
    }

    /// For the node that has just been added.
    fn push_member(&mut self, member: Member) {
        self.count(&member);
        self.members.push([member]);
        self.names.insert(&self.members, self.graph.ids().end - 1);
    }

    fn count(&mut self, member: &Member) {
        self.text_bytes += member.heap_bytes();
        self.with_attributes += usize::from(!member.attributes().is_empty());
    }

    fn discount(&mut self, id: NodeId) {
        self.text_bytes -= self.member(id).heap_bytes();
        self.with_attributes -= usize::from(!self.member(id).attributes().is_empty());
    }
}

impl VectorSet {
    pub fn new(layout: Layout) -> Self {
        let projection =
            layout.input_dimensions.map(|inputs| quantise::projection(inputs, layout.dimensions));
        Self(Arc::new(Parts::new(layout, projection)))
    }

    pub fn layout(&self) -> Layout {
        self.0.layout
    }

    /// How many sets this process had made or loaded before it. A copy has the same.
    pub fn uid(&self) -> usize {
        self.0.uid
    }

    pub fn graph(&self) -> &Graph {
        &self.0.graph
    }

    pub fn len(&self) -> usize {
        self.graph().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn count_with_attributes(&self) -> usize {
        self.0.with_attributes
    }

    fn memory(&self) -> usize {
        let Parts { projection, graph, members, names, text_bytes, .. } = &*self.0;
        let matrix = projection.as_deref().map_or(0, |matrix| allocated(size_of_val(matrix)));
        let elements = graph.heap_bytes() + members.heap_bytes() + names.heap_bytes() + text_bytes;
        allocated(size_of::<Parts>()) + matrix + elements
    }

    /// An element's id holds until the set is next changed.
    pub fn find(&self, name: &[u8]) -> Option<NodeId> {
        self.0.names.find(&self.0.members, name)
    }

    pub fn name(&self, id: NodeId) -> &[u8] {
        self.0.member(id).name()
    }

    pub fn attributes(&self, id: NodeId) -> Option<&[u8]> {
        Some(self.0.member(id).attributes()).filter(|attributes| !attributes.is_empty())
    }

    /// The elements in the order of their names, from `start` on.
    pub fn ids_from(&self, start: Bound<&[u8]>) -> impl Iterator<Item = NodeId> + use<'_> {
        self.0.names.from(&self.0.members, start)
    }

    /// The length that an element's vector had, and for Q8 the magnitude that 127 stands for.
    pub fn length_and_range(&self, id: NodeId) -> (f32, f32) {
        (self.0.member(id).length, self.0.member(id).range)
    }

    /// An element's vector, as nearly as it is still known.
    pub fn restored_vector(&self, id: NodeId) -> Vec<f32> {
        let (Layout { quantisation, dimensions, .. }, (length, range)) =
            (self.layout(), self.length_and_range(id));
        quantisation.decode(self.graph().vector(id), dimensions, length, range)
    }

    /// Applies REDUCE to a vector of the set's input dimensions, and leaves any other as it is.
    pub fn project(&self, vector: Vec<f32>) -> Vec<f32> {
        match &self.0.projection {
            Some(matrix) if self.layout().input_dimensions == Some(vector.len()) => {
                quantise::project(matrix, &vector)
            }
            _ => vector,
        }
    }

    /// `None` if the vector has other dimensions than the set, or is not finite.
    pub fn probe(&self, vector: &[f32]) -> Option<Probe<'static>> {
        self.encode(vector).map(|(probe, ..)| probe)
    }

    fn encode(&self, vector: &[f32]) -> Option<(Probe<'static>, f32, f32)> {
        let Layout { quantisation, dimensions, .. } = self.layout();
        let encoded = quantisation.encode(vector).filter(|_| vector.len() == dimensions)?;
        let probe = self
            .graph()
            .space()
            .probe_with_scale(&encoded.bytes, quantisation.scale(encoded.range))?;
        Some((probe, encoded.length, encoded.range))
    }

    /// Adds an element, or gives it a new vector, and says whether it is new. It keeps its attributes
    /// unless others are given. As for [`Self::probe`], `None` refuses the vector.
    pub fn add(
        &mut self,
        name: &[u8],
        vector: &[f32],
        attributes: Option<&[u8]>,
        ef: usize,
    ) -> Option<bool> {
        let (probe, length, range) = self.encode(vector)?;
        let old = self.find(name);
        let attributes = attributes.or_else(|| self.attributes(old?)).unwrap_or_default();
        let member = Member::new(name, attributes, length, range);
        if let Some(old) = old {
            self.remove(old);
        }
        let parts = Arc::make_mut(&mut self.0);
        parts.graph.insert(&probe, ef);
        parts.push_member(member);
        Some(old.is_none())
    }

    pub fn remove(&mut self, id: NodeId) {
        let parts = Arc::make_mut(&mut self.0);
        let last = parts.graph.ids().end - 1;
        parts.discount(id);
        parts.names.remove(&parts.members, id);
        if id != last {
            parts.names.renumber(&parts.members, last, id);
        }
        parts.members.swap_remove(id as usize);
        parts.graph.swap_remove(id);
    }

    /// Empty attributes are none.
    pub fn set_attributes(&mut self, id: NodeId, attributes: &[u8]) {
        let parts = Arc::make_mut(&mut self.0);
        let old = parts.member(id);
        let member = Member::new(old.name(), attributes, old.length, old.range);
        parts.discount(id);
        parts.count(&member);
        parts.members.row_mut(id as usize)[0] = member;
    }

    /// The nearest elements, the nearest first.
    pub fn search(&self, probe: &Probe, query: &Query) -> Vec<Neighbour> {
        let (graph, count, ef) = (self.graph(), query.count, query.ef);
        let passes =
            |id| query.filter.is_none_or(|filter| filter.accepts(self.0.member(id).attributes()));
        match (query.filter, query.most_steps) {
            _ if query.is_exact => graph.scan(probe, count, graph.ids(), passes),
            (None, _) => graph.nearest(probe, count, ef),
            (Some(_), Some(steps)) if steps < graph.len() => {
                graph.walk_passing(probe, count, ef, steps, passes).0
            }
            (Some(_), _) => graph.nearest_passing(probe, count, ef, passes),
        }
    }
}
