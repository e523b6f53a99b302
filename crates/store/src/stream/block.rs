//! A run of stream entries in one buffer.

use std::ops::ControlFlow;

use smallvec::SmallVec;

use super::entry::{self, StreamEntry};
use super::{StreamId, StreamLimits};
use crate::framed::{Frames, framed_size, write_frame};
use crate::memory::shared_bytes::SharedBytes;

/// The most room that is set aside for entries to come, or left unused by entries that went.
const MAX_SPARE: usize = 8 << 10;

/// The buffer starts with the field names of the first entry, and has framed entries from `start`
/// to `end`. The bounds are kept outside it, so trimming copies nothing even from a shared block.
#[derive(Clone)]
pub(super) struct Block {
    /// The id of the first entry, even once that is deleted.
    base: StreamId,
    buffer: SharedBytes,
    names_end: u32,
    start: u32,
    end: u32,
    count: u32,
    /// Deleted entries still count towards the limits, or a capped stream would never leave its
    /// first block, and approximate trimming would find none to drop.
    appended: u32,
    appended_bytes: u32,
}

impl Block {
    /// A block of one entry, with room for as much as `previous` came to hold.
    pub(super) fn new(id: StreamId, fields: &[impl AsRef<[u8]>], previous: Option<&Self>) -> Self {
        let (names, record) =
            (entry::names_record(fields), entry::entry_record(id, id, fields, true));
        let (names_end, len) = (names.size(), record.size());
        let end = names_end + framed_size(len);
        let expected = previous.map_or(0, |block| block.appended_bytes as usize).min(MAX_SPARE);
        let mut buffer = SharedBytes::assemble(end.max(expected), 0, &[]);
        let bytes = buffer.get_mut().expect("a new buffer is not shared");
        names.write(bytes);
        record.write(write_frame(&mut bytes[names_end..end], len));
        let (start, end) = (names_end as u32, end as u32);
        Self {
            base: id,
            buffer,
            names_end: start,
            start,
            end,
            count: 1,
            appended: 1,
            appended_bytes: end,
        }
    }

    #[inline]
    pub(super) fn base(&self) -> StreamId {
        self.base
    }

    #[inline]
    pub(super) fn count(&self) -> usize {
        self.count as usize
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.buffer.heap_bytes()
    }

    /// The block must not be empty.
    pub(super) fn first_id(&self) -> StreamId {
        self.id_of(Frames(self.frames()).next().expect("a block has entries"))
    }

    /// The block must not be empty.
    pub(super) fn last_id(&self) -> StreamId {
        self.id_of(Frames(self.frames()).next_back().expect("a block has entries"))
    }

    /// The entries from `low` to `high`, both included.
    pub(super) fn range(
        &self,
        low: StreamId,
        high: StreamId,
    ) -> impl DoubleEndedIterator<Item = StreamEntry<'_>> {
        let end = high.successor().map_or(self.frames().len(), |next| self.offset_of(next));
        let frames = Frames(self.frames().get(self.offset_of(low)..end).unwrap_or_default());
        frames.map(|bytes| entry::decode(bytes, self.base, self.names()))
    }

    /// Adds an entry with a greater id, unless that would break a limit.
    #[inline]
    pub(super) fn try_append(
        &mut self,
        id: StreamId,
        fields: &[impl AsRef<[u8]>],
        limits: StreamLimits,
    ) -> bool {
        let shares_names = entry::has_names(fields, self.names());
        let record = entry::entry_record(id, self.base, fields, shares_names);
        let len = record.size();
        let size = framed_size(len);
        if !limits.admits(self.appended as usize + 1, self.appended_bytes as usize + size) {
            return false;
        }
        if self.buffer.len() < self.end as usize + size || self.buffer.get_mut().is_none() {
            // Large size classes lie too close together to amortise the copying.
            let slack = if self.size() > MAX_SPARE { self.size() / 4 } else { 0 };
            self.reallocate(size + slack);
        }
        let bytes = self.buffer.get_mut().expect("the buffer was just made or found unshared");
        record.write(write_frame(&mut bytes[self.end as usize..][..size], len));
        self.end += size as u32;
        self.appended_bytes += size as u32;
        self.count += 1;
        self.appended += 1;
        true
    }

    /// Asks of each entry from `from` on whether to remove it, until told to stop.
    pub(super) fn remove_where(
        &mut self,
        from: StreamId,
        mut should_remove: impl FnMut(StreamId) -> ControlFlow<(), bool>,
    ) {
        let all = self.frames();
        let mut frames = Frames(&all[self.offset_of(from)..]);
        let mut parts = SmallVec::<[&[u8]; 4]>::from_slice(&[self.names()]);
        let (mut rest, mut removed) = (all, 0);
        while let Some(bytes) = frames.next()
            && let ControlFlow::Continue(remove) = should_remove(self.id_of(bytes))
        {
            if remove {
                let kept = &rest[..rest.len() - frames.0.len() - framed_size(bytes.len())];
                parts.extend((!kept.is_empty()).then_some(kept));
                (rest, removed) = (frames.0, removed + 1);
            }
        }
        let only_from_front = parts.len() == 1;
        parts.push(rest);
        let (size, rest_len) = (parts.iter().map(|part| part.len()).sum::<usize>(), rest.len());
        let is_sparse = removed > 0 && self.buffer.len() > MAX_SPARE.max(4 * size);
        let rebuilt =
            (!only_from_front || is_sparse).then(|| SharedBytes::assemble(size, 0, &parts));
        drop(parts);
        match rebuilt {
            Some(buffer) => {
                (self.buffer, self.start, self.end) = (buffer, self.names_end, size as u32)
            }
            None => self.start = self.end - rest_len as u32,
        }
        self.count -= removed;
    }

    pub(super) fn shrink_to_fit(&mut self) {
        if SharedBytes::rounded(self.size()) < self.buffer.len() {
            self.reallocate(0);
        }
    }

    #[cold]
    fn reallocate(&mut self, room: usize) {
        let size = self.size();
        self.buffer = SharedBytes::assemble(size + room, 0, &[self.names(), self.frames()]);
        (self.start, self.end) = (self.names_end, size as u32);
    }

    /// Where in `frames` the first entry that is not below `id` starts.
    fn offset_of(&self, id: StreamId) -> usize {
        let all = self.frames();
        if id <= self.base {
            return 0;
        }
        let size = |bytes: &[u8]| framed_size(bytes.len());
        // Readers that follow a stream want its newest entries, so start from the nearer end.
        if self.last_id().number().saturating_sub(id.number()) < id.number() - self.base.number() {
            let later = Frames(all).rev().take_while(|bytes| self.id_of(bytes) >= id);
            all.len() - later.map(size).sum::<usize>()
        } else {
            Frames(all).take_while(|bytes| self.id_of(bytes) < id).map(size).sum()
        }
    }

    #[inline]
    fn id_of(&self, mut bytes: &[u8]) -> StreamId {
        entry::read_id(&mut bytes, self.base)
    }

    fn size(&self) -> usize {
        (self.names_end + self.end - self.start) as usize
    }

    #[inline]
    fn names(&self) -> &[u8] {
        &self.buffer[..self.names_end as usize]
    }

    #[inline]
    fn frames(&self) -> &[u8] {
        &self.buffer[self.start as usize..self.end as usize]
    }
}
