//! Taking over the links of a graph that was saved, after checking them.

use super::{Graph, NodeId};

/// A link as it was read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SavedLink {
    pub from: NodeId,
    pub level: u8,
    pub to: NodeId,
}

impl Graph {
    /// For a graph whose nodes have all been pushed, and none linked. The error says what is wrong.
    ///
    /// Redis lets a list outgrow its size. Such a list loses its surplus here, and a node that is then
    /// left with too few links is connected anew.
    pub(crate) fn adopt(&mut self, mut links: Vec<SavedLink>) -> Result<(), &'static str> {
        self.entry = self.ids().rev().max_by_key(|&id| self.level_of(id));
        // Each link is turned to start at its lower end, so that its two directions sort side by side.
        let key = |link: &SavedLink| (link.from.min(link.to), link.from.max(link.to), link.level);
        links.sort_unstable_by_key(key);
        let mut cut_short = Vec::new();
        for directions in links.chunk_by(|one, other| key(one) == key(other)) {
            let &[SavedLink { from, level, to }, back] = directions else {
                return Err("a link of a vector set goes only one way, or is there twice");
            };
            if back.from == from {
                return Err("a link of a vector set goes to its own node, or is there twice");
            }
            let level = usize::from(level);
            if self.has_room(from, level) && self.has_room(to, level) {
                self.link(from, to, level);
            } else {
                cut_short.extend([(from, level), (to, level)]);
            }
        }
        cut_short.into_iter().for_each(|(id, level)| self.reconnect_if_lonely(id, level));
        Ok(())
    }
}
