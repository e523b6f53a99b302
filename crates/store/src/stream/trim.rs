//! Deleting entries, by id and from the front.

use std::ops::ControlFlow::{Break, Continue};

use super::block::Block;
use super::{Stream, StreamId};

/// What a deletion does about groups that still refer to an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum References {
    /// KEEPREF: the entry goes, and stays pending.
    #[default]
    Keep,
    /// DELREF: the entry goes, from the pending lists too.
    Delete,
    /// ACKED: the entry goes only if every group has read and acknowledged it.
    Respect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    Deleted,
    Missing,
    /// Only with [`References::Respect`], and even for an id that has no entry.
    Referenced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrimTo {
    MaxLen(usize),
    MinId(StreamId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trim {
    pub to: TrimTo,
    /// Whether to drop only whole blocks. As in Redis, it counts only with [`References::Keep`].
    pub approximate: bool,
    /// Stop before a block whose entries could take the number removed above this.
    pub limit: Option<usize>,
    pub references: References,
}

/// What a trim removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Trimmed {
    pub count: usize,
    /// The greatest id among them.
    pub last_id: Option<StreamId>,
}

impl TrimTo {
    /// Whether an entry with this id must go, when it is the oldest of `len`.
    fn excludes(self, len: usize, id: impl FnOnce() -> StreamId) -> bool {
        match self {
            Self::MaxLen(max) => len > max,
            Self::MinId(min) => id() < min,
        }
    }
}

impl Stream {
    pub fn delete(&mut self, id: StreamId, references: References) -> Deletion {
        let (entries, groups) = (&mut self.0.entries, &mut self.0.groups);
        match references {
            References::Delete => groups.forget(id),
            References::Respect if groups.refer_to(id) => return Deletion::Referenced,
            References::Respect | References::Keep => {}
        }
        let len = entries.len();
        if let Some(base) = entries.blocks.holding(id).map(Block::base) {
            let only_it = |found| if found == id { Continue(true) } else { Break(()) };
            entries.blocks.edit(base, |block| block.remove_where(id, only_it));
        }
        if entries.len() == len {
            return Deletion::Missing;
        }
        entries.history.max_deleted_id = entries.history.max_deleted_id.max(id);
        if id == entries.first_id {
            entries.refresh_first_id();
        }
        Deletion::Deleted
    }

    /// Removes the oldest entries.
    pub fn trim(&mut self, trim: Trim) -> Trimmed {
        let (entries, groups) = (&mut self.0.entries, &mut self.0.groups);
        if !trim.to.excludes(entries.len(), || entries.first_id) {
            return Trimmed::default();
        }
        let keeps_references = trim.references == References::Keep;
        let last_removable = match trim.references {
            References::Respect => groups.last_delivered_to_all(),
            References::Keep | References::Delete => StreamId::MAX,
        };
        let blocks = &mut entries.blocks;
        let initial_len = blocks.entry_count();
        let (mut next, mut last_id) = (Some(StreamId::MIN), None);
        while let Some(block) = next.and_then(|low| blocks.between(low, StreamId::MAX).next()) {
            let (base, count, mut len) = (block.base(), block.count(), blocks.entry_count());
            if trim.limit.is_some_and(|limit| initial_len - len + count > limit) {
                break;
            }
            // Like Redis, go no further than the first block that is not wholly in excess, even if
            // referenced entries then keep the stream too long.
            let all_in_excess = trim.to.excludes(len - count + 1, || block.last_id());
            next = base.successor().filter(|_| all_in_excess);
            if keeps_references && all_in_excess {
                last_id = Some(block.last_id());
                blocks.remove(base);
                continue;
            }
            if keeps_references && trim.approximate {
                break;
            }
            let should_remove = |id| {
                if id > last_removable || !trim.to.excludes(len, || id) {
                    next = None;
                    return Break(());
                }
                match trim.references {
                    References::Respect if groups.refer_to(id) => return Continue(false),
                    References::Delete => groups.forget(id),
                    References::Respect | References::Keep => {}
                }
                (len, last_id) = (len - 1, Some(id));
                Continue(true)
            };
            blocks.edit(base, |block| block.remove_where(base, should_remove));
        }
        entries.refresh_first_id();
        Trimmed { count: initial_len - entries.len(), last_id }
    }
}
