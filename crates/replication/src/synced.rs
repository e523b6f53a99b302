//! How much of the stream a replica's append-only file has on disk, for its primary's WAITAOF.

use std::collections::VecDeque;
use std::time::Duration;

use persistence::aof::Aof;

use super::wire::{SHORT_TICK, TICK};

#[derive(Default)]
pub struct Synced {
    /// `None` unless the file holds all the data.
    pub offset: Option<u64>,
    /// Numbers of the log that are not synced yet, and the offsets that they stand for.
    pending: VecDeque<(u64, u64)>,
    /// The socket has the short timeout.
    is_watching: bool,
}

impl Synced {
    /// With more, the newest is replaced.
    const MOST_PENDING: usize = 4096;

    /// Notes that the stream has been run up to `offset`, and says whether more of it is on disk.
    ///
    /// `last` is the last step in the AOF log.
    pub fn advance(&mut self, aof: &Aof, last: u64, offset: u64) -> bool {
        let before = self.offset;
        let Some(synced) = aof.synced_step() else {
            self.pending.clear();
            self.offset = None;
            return false;
        };
        let is_full = self.pending.len() == Self::MOST_PENDING;
        if self.pending.pop_back_if(|(sequence, _)| *sequence == last || is_full).is_none()
            && last > synced
        {
            aof.hurry();
        }
        self.pending.push_back((last, offset));
        while let Some((_, offset)) = self.pending.pop_front_if(|(sequence, _)| *sequence <= synced)
        {
            self.offset = Some(offset);
        }
        self.offset > before
    }

    /// How long a read may wait, if that has changed.
    pub fn new_timeout(&mut self) -> Option<Duration> {
        let was_watching = std::mem::replace(&mut self.is_watching, !self.pending.is_empty());
        (was_watching != self.is_watching).then_some(if was_watching { TICK } else { SHORT_TICK })
    }
}
