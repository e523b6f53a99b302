//! The old values that writers hand to a running snapshot, and the brake on those writers.
//!
//! The fuller the queue, the longer a client waits after each write that adds to it. Writers so
//! settle at the disk's pace, and the room that is left takes up the times when the disk stalls.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use stats::{Gauge, OwnLine};
use store::{Entry, Partition};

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

/// Old values with their databases.
type Lane = Mutex<VecDeque<(u32, Entry)>>;

/// What writers have handed to the running snapshot.
pub(crate) struct SnapshotQueue {
    /// By worker.
    lanes: Box<[OwnLine<Lane>]>,
    bytes: Gauge,
    /// Partitions that were flushed before the walk had finished with them.
    flushed: Mutex<Vec<Partition>>,
}

fn charge(entry: &Entry) -> usize {
    entry.bytes().min(LARGEST_CHARGE)
}

impl SnapshotQueue {
    pub(super) fn new(workers: usize) -> Self {
        let lanes = (0..workers).map(|_| OwnLine::default()).collect();
        Self { lanes, bytes: Gauge::new(workers), flushed: Mutex::default() }
    }

    /// Says whether the writer is to wait.
    pub(crate) fn push(&self, worker: usize, db: u32, entry: Entry) -> bool {
        self.bytes.add_within(worker, charge(&entry) as isize, MAX_BYTES);
        self.lanes[worker].0.lock().push_back((db, entry));
        self.bytes.roughly() > FREE_BYTES
    }

    pub(crate) fn adopt(&self, partitions: Vec<Partition>) {
        self.flushed.lock().extend(partitions);
    }

    /// Moves out all the partitions, and a batch of each lane's entries. Says whether more entries
    /// are waiting.
    pub(crate) fn take_some(
        &self,
        entries: &mut Vec<(u32, Entry)>,
        partitions: &mut Vec<Partition>,
    ) -> bool {
        partitions.append(&mut self.flushed.lock());
        let mut has_more = false;
        for (worker, OwnLine(lane)) in self.lanes.iter().enumerate() {
            let (mut lane, mut taken) = (lane.lock(), 0);
            while taken < BATCH_BYTES
                && let Some(next) = lane.pop_front()
            {
                taken += charge(&next.1);
                entries.push(next);
            }
            if taken > 0 {
                self.bytes.add_within(worker, -(taken as isize), MAX_BYTES);
            }
            if lane.is_empty() {
                *lane = VecDeque::new();
            }
            has_more |= !lane.is_empty();
        }
        has_more
    }

    /// How long a writer that has been told to wait must do so, as things stand.
    pub(crate) fn wait(&self) -> Duration {
        wait_at(self.bytes.roughly())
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

#[test]
fn the_wait_grows_by_steps_and_is_short_until_the_limit() {
    let waits: Vec<_> = (0..=MAX_BYTES).step_by(1 << 20).map(wait_at).collect();
    let first = Duration::from_millis(1);
    assert!(waits.windows(2).all(|pair| (pair[0]..=(pair[0] * 2).max(first)).contains(&pair[1])));
    assert_eq!((wait_at(FREE_BYTES), wait_at(MAX_BYTES)), (Duration::ZERO, LONGEST_WAIT));
    assert_eq!(wait_at(MAX_BYTES + 1), Duration::MAX);
}
