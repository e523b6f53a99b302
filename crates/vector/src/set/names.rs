//! The names of a set's elements, and the index that finds an element by its name.

use std::ops::Bound;
use std::sync::Arc;

use store::allocated_in_arc;

use crate::graph::NodeId;
use crate::rows::Rows;

const CHUNK_LEN: usize = if cfg!(test) { 8 } else { 512 };

/// All of an element but its vector and its links.
#[derive(Clone)]
pub(super) struct Member {
    /// The name, and then the attributes.
    text: Arc<[u8]>,
    name_len: usize,
    pub length: f32,
    pub range: f32,
}

impl Member {
    pub(super) fn new(name: &[u8], attributes: &[u8], length: f32, range: f32) -> Self {
        Self { text: [name, attributes].concat().into(), name_len: name.len(), length, range }
    }

    pub(super) fn name(&self) -> &[u8] {
        &self.text[..self.name_len]
    }

    pub(super) fn attributes(&self) -> &[u8] {
        &self.text[self.name_len..]
    }

    pub(super) fn heap_bytes(&self) -> usize {
        allocated_in_arc(self.text.len())
    }
}

/// Ids in the order of their names, in chunks that copies share. No chunk is empty.
#[derive(Clone, Default)]
pub(super) struct Names {
    chunks: Vec<Arc<Vec<NodeId>>>,
    len: usize,
}

fn name_of(members: &Rows<Member>, id: NodeId) -> &[u8] {
    members.row(id as usize)[0].name()
}

impl Names {
    /// An estimate, for chunks that are two thirds full.
    pub(super) fn heap_bytes(&self) -> usize {
        self.len * size_of::<NodeId>() * 3 / 2 + self.chunks.len() * 2 * size_of::<Vec<NodeId>>()
    }

    /// The chunk where a name is or belongs, and its place there.
    fn locate(&self, members: &Rows<Member>, name: &[u8]) -> (usize, Result<usize, usize>) {
        let later = self.chunks.partition_point(|chunk| name_of(members, chunk[0]) <= name);
        let Some(index) = later.checked_sub(1) else { return (0, Err(0)) };
        (index, self.chunks[index].binary_search_by_key(&name, |&id| name_of(members, id)))
    }

    fn locate_member(&self, members: &Rows<Member>, id: NodeId) -> (usize, usize) {
        let (chunk, place) = self.locate(members, name_of(members, id));
        (chunk, place.expect("every member is in the index"))
    }

    pub(super) fn find(&self, members: &Rows<Member>, name: &[u8]) -> Option<NodeId> {
        let (chunk, place) = self.locate(members, name);
        place.ok().map(|place| self.chunks[chunk][place])
    }

    pub(super) fn from(
        &self,
        members: &Rows<Member>,
        start: Bound<&[u8]>,
    ) -> impl Iterator<Item = NodeId> + use<'_> {
        let (chunk, skipped) = match start {
            Bound::Unbounded => (0, 0),
            Bound::Included(name) | Bound::Excluded(name) => match self.locate(members, name) {
                (chunk, Ok(place)) if matches!(start, Bound::Excluded(_)) => (chunk, place + 1),
                (chunk, Ok(place) | Err(place)) => (chunk, place),
            },
        };
        self.chunks[chunk..].iter().flat_map(|chunk| chunk.iter().copied()).skip(skipped)
    }

    pub(super) fn insert(&mut self, members: &Rows<Member>, id: NodeId) {
        let (index, place) = self.locate(members, name_of(members, id));
        if self.chunks.is_empty() {
            self.chunks.push(Arc::default());
        }
        let chunk = Arc::make_mut(&mut self.chunks[index]);
        chunk.insert(place.expect_err("names are unique"), id);
        self.len += 1;
        if chunk.len() == CHUNK_LEN {
            let upper = chunk.split_off(CHUNK_LEN / 2);
            chunk.shrink_to_fit();
            self.chunks.insert(index + 1, Arc::new(upper));
        }
    }

    pub(super) fn remove(&mut self, members: &Rows<Member>, id: NodeId) {
        let (index, place) = self.locate_member(members, id);
        let chunk = Arc::make_mut(&mut self.chunks[index]);
        chunk.remove(place);
        self.len -= 1;
        if chunk.is_empty() {
            self.chunks.remove(index);
        } else if chunk.len() < chunk.capacity() / 4 {
            chunk.shrink_to_fit();
        }
    }

    pub(super) fn renumber(&mut self, members: &Rows<Member>, old: NodeId, new: NodeId) {
        let (index, place) = self.locate_member(members, old);
        Arc::make_mut(&mut self.chunks[index])[place] = new;
    }
}
