//! Applying a primary's stream on all workers.
//!
//! A batch is one step that holds every stripe, so readers, snapshots and a promotion see only the
//! boundaries between batches. The stripes are lent out in equal shares, and each share runs the
//! commands for its keys in the order of the stream. While one chunk is run, the next is parsed.
//!
//! A batch ends before a command that needs more than one share, and never inside a transaction.

use std::mem;
use std::sync::Arc;

use keyspace::{Target, threads};
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use resp::{Parsed, Parser, Words};
use smallvec::SmallVec;
use store::{KeyHash, Placement, STRIPES, parse_integer};

use super::LIMITS;
use crate::args::HashedWords;
use crate::command::flags::WRITE;
use crate::command::{Registered, Table, Traits};
use crate::context::Caller;
use crate::engine::Engine;
use crate::observers::Step;

/// A batch ends at the first chunk after this much input, so that readers wait a few milliseconds.
const BATCH_BYTES: usize = 1 << 20;
/// A chunk has this many commands for each share. Fewer are not worth taking every stripe for.
const COMMANDS_PER_SHARE: usize = 256;
/// The keys of this many commands are prefetched together.
const PREFETCHED_COMMANDS: usize = 32;

/// More shares than threads let those that do not parse take more of them.
fn share_count(workers: usize) -> usize {
    (2 * workers).next_power_of_two().min(64)
}

struct Call {
    called: Registered,
    db: u32,
    words_end: usize,
    input_end: usize,
}

/// The commands of one chunk for one range of stripes.
#[derive(Default)]
#[repr(align(128))]
struct Share<'a> {
    calls: Vec<Call>,
    words: Vec<&'a [u8]>,
    hashes: Vec<Option<KeyHash>>,
}

/// Reads the input a chunk at a time.
struct Reader<'a> {
    input: &'a [u8],
    commands: &'a Table,
    placement: Placement,
    databases: usize,
    /// How much input the chunks so far take, how many commands they have, and the database after them.
    bytes: usize,
    count: usize,
    db: u32,
    is_at_end: bool,
}

impl<'a> Reader<'a> {
    fn read_chunk(&mut self, shares: &mut [Share<'a>]) {
        for share in shares.iter_mut() {
            share.calls.clear();
            share.words.clear();
            share.hashes.clear();
        }
        if self.is_at_end || self.bytes >= BATCH_BYTES {
            return;
        }
        self.is_at_end = self.read_commands(shares).is_none();
        // It may have stopped inside a transaction.
        for share in shares {
            let whole = share.calls.partition_point(|call| call.input_end <= self.bytes);
            share.calls.truncate(whole);
            self.count += whole;
        }
    }

    /// Returns `None` at the first command that a batch cannot have.
    fn read_commands(&mut self, shares: &mut [Share<'a>]) -> Option<()> {
        let share_shift = (STRIPES / shares.len()).ilog2();
        let mut parser = Parser::default();
        let mut words = Words::new();
        let mut hashes = SmallVec::<[_; 16]>::new();
        let (mut at, mut db) = (self.bytes, self.db);
        let (mut count, mut is_in_transaction) = (0, false);
        while is_in_transaction || count < shares.len() * COMMANDS_PER_SHARE {
            words.clear();
            let Ok(Parsed::Borrowed(size)) = parser.parse(&self.input[at..], LIMITS, &mut words)
            else {
                return None;
            };
            at += size;
            super::strip_own_prefix(&mut words, 0);
            let called =
                self.commands.called_by(&words).filter(|it| it.command.accepts(words.len()))?;
            let command = called.command;
            if command.has(WRITE) && !command.is(Traits::LOCKS_MORE) {
                hashes.clear();
                hashes.resize(words.len(), None);
                command.hash_keys(&words, &mut hashes, self.placement);
                let mut needed = hashes.iter().flatten().map(|hash| hash.stripe() >> share_shift);
                let first = needed.next()?;
                let share = needed.all(|other| other == first).then(|| &mut shares[first])?;
                share.words.extend_from_slice(&words);
                share.hashes.extend_from_slice(&hashes);
                share.calls.push(Call { called, db, words_end: share.words.len(), input_end: at });
                count += 1;
            } else if command.is(Traits::OPENS_TRANSACTION | Traits::RUNS_TRANSACTION) {
                is_in_transaction = command.is(Traits::OPENS_TRANSACTION);
            } else if command.is(Traits::SELECTS) {
                let number = u32::try_from(parse_integer(words[1])?).ok();
                db = number.filter(|&number| (number as usize) < self.databases)?;
            } else {
                return None;
            }
            if !is_in_transaction {
                self.bytes = at;
                self.db = db;
            }
        }
        Some(())
    }
}

/// Input whose first chunk has been read.
pub(super) struct Batch<'a> {
    reader: Reader<'a>,
    chunk: Vec<Share<'a>>,
}

impl<'a> Batch<'a> {
    /// `None` if the input does not start with a whole chunk.
    pub(super) fn start(input: &'a [u8], commands: &'a Table, step: &Step) -> Option<Self> {
        let config = step.config();
        let mut reader = Reader {
            input,
            commands,
            placement: step.placement(),
            databases: if config.cluster_enabled { 1 } else { config.databases },
            bytes: 0,
            count: 0,
            db: step.db(),
            is_at_end: false,
        };
        let mut chunk: Vec<_> =
            (0..share_count(config.io_threads)).map(|_| Share::default()).collect();
        reader.read_chunk(&mut chunk);
        (!reader.is_at_end).then_some(Self { reader, chunk })
    }
}

/// What has come of a batch.
pub(super) struct Applied {
    pub(super) bytes: usize,
    pub(super) commands: usize,
    /// Why a command has failed, if one has.
    pub(super) failure: Option<String>,
}

/// What runs one share of each batch.
#[repr(align(128))]
struct Part {
    step: Step,
    caller: Caller,
    failure: Option<String>,
}

impl Part {
    fn apply(&mut self, share: &Share) {
        let mut ctx = self.caller.with(&mut self.step);
        ctx.refresh_settings();
        let placement = ctx.step.placement();
        let mut start = 0;
        for calls in share.calls.chunks(PREFETCHED_COMMANDS) {
            prefetch(ctx.step, share, calls, start);
            ctx.step.read_clock();
            for call in calls {
                let range = mem::replace(&mut start, call.words_end)..call.words_end;
                let hashed =
                    HashedWords::new(&share.words[range.clone()], &share.hashes[range], placement);
                ctx.step.select(call.db);
                ctx.apply(call.called, hashed.args(), &mut self.failure);
            }
        }
    }
}

/// For calls whose words begin at `start`.
fn prefetch(step: &Step, share: &Share, calls: &[Call], mut start: usize) {
    step.prefetch(&share.hashes[start..calls[calls.len() - 1].words_end], true);
    let mut collections = SmallVec::<[Target; PREFETCHED_COMMANDS]>::new();
    for Call { called, words_end, .. } in calls {
        if called.on_collection
            && let Some(hash) = share.hashes[start + 1]
        {
            collections.push((hash, called.command.member_in(&share.words[start..*words_end])));
        }
        start = *words_end;
    }
    step.prefetch_values(&collections);
}

/// A thread for each worker, and a part for each share.
pub(super) struct Crew {
    pool: ThreadPool,
    parts: Vec<Part>,
}

impl Crew {
    /// `None` if the threads cannot be started. The stream is then only applied more slowly.
    pub(super) fn new(engine: &Arc<Engine>, step: &mut Step) -> Option<Self> {
        let workers = step.config().io_threads;
        let builder =
            ThreadPoolBuilder::new().num_threads(workers).thread_name(|_| "applier".into());
        let pool = builder.start_handler(|_| threads::adopt()).build().ok()?;
        let part = |number| {
            let mut step = step.sibling(number);
            let mut caller = Caller::of_server(engine, &mut step);
            caller.client.is_nested = true;
            Part { step, caller, failure: None }
        };
        Some(Self { pool, parts: (0..share_count(workers)).map(part).collect() })
    }

    /// Runs a batch within `step`, which holds every stripe and has begun.
    pub(super) fn apply(&mut self, batch: Batch, step: &mut Step) -> Applied {
        let Batch { mut reader, mut chunk } = batch;
        let Self { pool, parts } = self;
        assert_eq!(chunk.len(), parts.len());
        let width = STRIPES / parts.len();
        for (number, part) in parts.iter_mut().enumerate() {
            step.lend(number * width..(number + 1) * width, &mut part.step);
        }
        let mut next: Vec<_> = parts.iter().map(|_| Share::default()).collect();
        pool.install(|| {
            while chunk.iter().any(|share| !share.calls.is_empty()) {
                rayon_core::scope(|scope| {
                    for (part, share) in parts.iter_mut().zip(&chunk) {
                        scope.spawn(move |_| part.apply(share));
                    }
                    reader.read_chunk(&mut next);
                });
                mem::swap(&mut chunk, &mut next);
            }
        });
        let mut failure = None;
        for part in parts {
            step.take_back(&mut part.step);
            failure = failure.or(part.failure.take());
        }
        step.select(reader.db);
        Applied { bytes: reader.bytes, commands: reader.count, failure }
    }
}
