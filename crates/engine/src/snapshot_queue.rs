//! The old values that writers hand to a running snapshot, and the brake on those writers.
//!
//! The fuller the queue, the longer a client waits after each write that adds to it. Writers so
//! settle at the disk's pace, and the room that is left takes up the times when the disk stalls.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use store::{Entry, Shard};

use crate::context::Context;

/// Up to this many bytes, nobody waits.
const FREE_BYTES: usize = 32 << 20;
/// From there the wait starts at a millisecond, and doubles with each step of this size.
const DOUBLING_BYTES: usize = 4 << 20;
const LONGEST_WAIT: Duration = Duration::from_millis(250);
/// Past this many bytes, writers wait until the queue is shorter.
const MAX_BYTES: usize = 128 << 20;
/// What a large value counts for: its copy shares its blocks, and so costs next to nothing.
const LARGEST_CHARGE: usize = 64 << 10;
/// The walk takes this much at a time, so that the queue shrinks as the file grows.
const BATCH_BYTES: usize = 256 << 10;
/// How often a waiting writer looks at the queue again.
const LOOK_EVERY: Duration = Duration::from_millis(5);

#[derive(Default)]
struct Handed {
    entries: VecDeque<(u32, Entry)>,
    bytes: usize,
    /// Flushed before the walk had finished with them.
    shards: Vec<Shard>,
}

/// What writers have handed to the running snapshot.
#[derive(Default)]
pub(crate) struct Saved(Mutex<Handed>);

fn charge(entry: &Entry) -> usize {
    entry.bytes().min(LARGEST_CHARGE)
}

impl Saved {
    /// Says whether the writer is to wait.
    pub(crate) fn push(&self, db: u32, entry: Entry) -> bool {
        let mut handed = self.0.lock();
        handed.bytes += charge(&entry);
        handed.entries.push_back((db, entry));
        handed.bytes > FREE_BYTES
    }

    pub(crate) fn adopt(&self, shards: Vec<Shard>) {
        self.0.lock().shards.extend(shards);
    }

    /// Moves out all the shards and a batch of entries. Says whether more entries are waiting.
    pub(crate) fn take_some(
        &self,
        entries: &mut Vec<(u32, Entry)>,
        shards: &mut Vec<Shard>,
    ) -> bool {
        let mut handed = self.0.lock();
        shards.append(&mut handed.shards);
        let mut taken = 0;
        while taken < BATCH_BYTES
            && let Some(next) = handed.entries.pop_front()
        {
            taken += charge(&next.1);
            entries.push(next);
        }
        handed.bytes -= taken;
        if handed.entries.is_empty() {
            handed.entries = VecDeque::new();
        }
        !handed.entries.is_empty()
    }
}

/// How long a writer waits while the queue holds this many bytes.
fn wait_at(bytes: usize) -> Duration {
    if bytes <= FREE_BYTES {
        return Duration::ZERO;
    }
    if bytes > MAX_BYTES {
        return Duration::MAX;
    }
    let doublings = (bytes - FREE_BYTES) / DOUBLING_BYTES;
    Duration::from_millis(1 << doublings).min(LONGEST_WAIT)
}

impl Context {
    /// How long to sleep before asking again, if this client's last write has outrun a snapshot.
    pub(crate) fn wait_for_snapshot(&mut self) -> Option<Duration> {
        if !self.db.scope.throttled {
            return None;
        }
        let waited = self.client.throttled_since.get_or_insert_with(Instant::now).elapsed();
        let left = wait_at(self.engine.saved.0.lock().bytes).saturating_sub(waited);
        if left.is_zero() {
            self.db.scope.throttled = false;
            self.client.throttled_since = None;
            return None;
        }
        Some(left.min(LOOK_EVERY))
    }
}

#[test]
fn the_wait_grows_by_steps_and_is_short_until_the_limit() {
    let waits: Vec<_> = (0..=MAX_BYTES).step_by(1 << 20).map(wait_at).collect();
    let first = Duration::from_millis(1);
    assert!(waits.windows(2).all(|pair| (pair[0]..=(pair[0] * 2).max(first)).contains(&pair[1])));
    assert_eq!((wait_at(FREE_BYTES), wait_at(MAX_BYTES)), (Duration::ZERO, LONGEST_WAIT));
    assert_eq!(wait_at(MAX_BYTES + 1), Duration::MAX);
}
