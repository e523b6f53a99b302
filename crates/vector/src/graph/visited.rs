//! The nodes that one search has come upon.

use std::cell::Cell;

use super::NodeId;

thread_local! {
    /// The bitmap of this thread's last search, all clear. A new one would cost by the graph's size.
    static SPARE: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
}

pub(super) struct Visited {
    bits: Vec<u64>,
    ids: Vec<NodeId>,
}

impl Visited {
    pub(super) fn among(nodes: usize) -> Self {
        let mut bits = SPARE.take();
        bits.resize(bits.len().max(nodes.div_ceil(64)), 0);
        Self { bits, ids: Vec::with_capacity(nodes.min(4096)) }
    }

    /// In the order in which they were added.
    #[inline(always)]
    pub(super) fn ids(&self) -> &[NodeId] {
        &self.ids
    }

    /// Marks these nodes, and returns those that are new. It does not branch on which they are, since
    /// no processor could predict that.
    #[inline(always)]
    pub(super) fn add(&mut self, ids: &[NodeId]) -> &[NodeId] {
        let start = self.ids.len();
        self.ids.extend_from_slice(ids);
        let (fresh, mut count) = (&mut self.ids[start..], 0);
        for &id in ids {
            let (word, bit) = (&mut self.bits[id as usize / 64], 1 << (id % 64));
            fresh[count] = id;
            count += usize::from(*word & bit == 0);
            *word |= bit;
        }
        self.ids.truncate(start + count);
        &self.ids[start..]
    }
}

impl Drop for Visited {
    fn drop(&mut self) {
        for &id in &self.ids {
            self.bits[id as usize / 64] = 0;
        }
        SPARE.set(std::mem::take(&mut self.bits));
    }
}
