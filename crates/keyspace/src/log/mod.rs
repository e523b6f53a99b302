//! A log of effects. There are three: the AOF log, the replication log and the export log.
//!
//! A step takes its number while it holds its stripes, so the numbers give an order in which the
//! steps could have run one by one. Its records wait in its worker's lane until they are drained.

mod journal;

use std::mem;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

pub(crate) use journal::Journal;
pub use journal::{AofWatermark, Logs, OWN_COMMAND_PREFIX, Record};
use parking_lot::Mutex;
use stats::OwnLine;

/// A buffer that has grown past this is freed once it has been drained.
const LARGEST_KEPT: usize = 4 << 20;

#[derive(Clone, Copy)]
struct Unit {
    sequence: u64,
    len: usize,
    /// It has several commands, and so goes between MULTI and EXEC.
    several: bool,
    /// The databases that are selected at its start and at its end.
    databases: [u32; 2],
}

#[derive(Default)]
struct Lane {
    bytes: Vec<u8>,
    units: Vec<Unit>,
}

/// The steps that have been logged and not yet drained, in one lane for each worker.
pub struct Log {
    last: OwnLine<AtomicU64>,
    is_armed: AtomicBool,
    listener: OnceLock<Box<dyn Fn() + Send + Sync>>,
    lanes: Box<[OwnLine<Mutex<Lane>>]>,
}

impl Log {
    pub(crate) fn new(lanes: usize) -> Self {
        let lanes = (0..lanes).map(|_| OwnLine::default()).collect();
        Self {
            last: OwnLine::default(),
            is_armed: AtomicBool::new(false),
            listener: OnceLock::new(),
            lanes,
        }
    }

    /// The number of the latest step.
    pub fn last(&self) -> u64 {
        self.last.0.load(SeqCst)
    }

    /// The size of the records that have yet to be drained.
    pub fn waiting_bytes(&self) -> usize {
        self.lanes.iter().map(|lane| lane.0.lock().bytes.len()).sum()
    }

    /// Sets what [`Self::arm`] has called. It runs under the stripes of the step.
    pub fn listen(&self, listener: impl Fn() + Send + Sync + 'static) {
        assert!(self.listener.set(Box::new(listener)).is_ok(), "a log has one listener");
    }

    /// Asks to hear of the next step. One that [`Self::last`] does not count afterwards is that.
    pub fn arm(&self) {
        self.is_armed.store(true, SeqCst);
    }

    /// Tells the listener of the step that was just appended, if it has asked for that.
    #[inline]
    pub(crate) fn ring(&self) {
        if self.is_armed.load(SeqCst)
            && self.is_armed.swap(false, SeqCst)
            && let Some(listener) = self.listener.get()
        {
            listener();
        }
    }

    /// Fetches the counter from the worker that wrote it last, while a step is running.
    #[inline(always)]
    pub(crate) fn expect_step(&self) {
        store::prefetch_to_write(&raw const self.last);
    }

    #[inline]
    pub(crate) fn append(
        &self,
        lane: usize,
        records: &[u8],
        several: bool,
        databases: [u32; 2],
    ) -> u64 {
        let mut lane = self.lanes[lane].0.lock();
        // Taken under the lane's lock, so a drainer that has read a number finds all up to it.
        let sequence = self.last.0.fetch_add(1, SeqCst) + 1;
        lane.bytes.extend_from_slice(records);
        lane.units.push(Unit { sequence, len: records.len(), several, databases });
        sequence
    }
}

/// What has been taken from a lane, and how much of that has been passed on.
#[derive(Default)]
struct Taken {
    lane: Lane,
    units: usize,
    bytes: usize,
}

/// Puts the lanes' records in order. A log has one at a time.
#[derive(Default)]
pub struct Drainer {
    taken: Vec<Taken>,
    drained: u64,
    db: Option<u32>,
}

impl Drainer {
    /// The number of the last step that has been drained.
    pub fn drained(&self) -> u64 {
        self.drained
    }

    /// Has the next record say its database, as the first in a file must.
    pub fn forget_database(&mut self) {
        self.db = None;
    }

    /// Appends the steps up to `last` to `out`, as RESP.
    pub fn drain(&mut self, log: &Log, last: u64, out: &mut Vec<u8>) {
        if last <= self.drained {
            return;
        }
        self.taken.resize_with(log.lanes.len(), Taken::default);
        for (taken, lane) in self.taken.iter_mut().zip(&log.lanes) {
            taken.refill(&mut lane.0.lock());
        }
        while self.drained < last {
            for taken in &mut self.taken {
                let is_next =
                    |unit: &&Unit, drained| unit.sequence == drained + 1 && drained < last;
                while let Some(unit) =
                    taken.lane.units.get(taken.units).filter(|unit| is_next(unit, self.drained))
                {
                    let [first, last] = unit.databases;
                    if unit.several {
                        out.extend_from_slice(b"*1\r\n$5\r\nMULTI\r\n");
                    }
                    if self.db.replace(last) != Some(first) {
                        let digits = first.to_string();
                        out.extend(
                            format!("*2\r\n$6\r\nSELECT\r\n${}\r\n{digits}\r\n", digits.len())
                                .bytes(),
                        );
                    }
                    out.extend_from_slice(&taken.lane.bytes[taken.bytes..][..unit.len]);
                    if unit.several {
                        out.extend_from_slice(b"*1\r\n$4\r\nEXEC\r\n");
                    }
                    taken.bytes += unit.len;
                    self.drained = unit.sequence;
                    taken.units += 1;
                }
            }
        }
        self.taken.iter_mut().for_each(Taken::drop_what_was_passed_on);
    }
}

impl Taken {
    fn refill(&mut self, lane: &mut Lane) {
        if self.lane.units.is_empty() {
            mem::swap(&mut self.lane, lane);
        } else {
            self.lane.bytes.append(&mut lane.bytes);
            self.lane.units.append(&mut lane.units);
        }
    }

    fn drop_what_was_passed_on(&mut self) {
        self.lane.bytes.drain(..mem::take(&mut self.bytes));
        self.lane.units.drain(..mem::take(&mut self.units));
        self.lane.bytes.shrink_to(LARGEST_KEPT);
    }
}
