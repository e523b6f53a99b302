//! One snapshot, on its way to the replicas that share it.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use config::Config;
use engine::{Engine, Step};
use keyspace::{Sink, Snapshot};
use parking_lot::{Condvar, Mutex};
use persistence::Replicas;
use persistence::rdb_file::{self, Progress};
use rdb::{Checksum, Version};
use tokio::sync::Notify;

use super::replicas::{Phase, Replica, Start};
use super::spool::{BLOCK, MEMORY_BUDGET, Piece, Spiller, Spool};
use super::{Replication, State};

const TICK: Duration = Duration::from_millis(100);
/// It spills this much at a time.
const SPILL_STEP: usize = 1 << 20;

#[derive(Default)]
struct Shared {
    spool: Spool,
    /// By client id. A reader that needs the length first has none until the end.
    cursors: HashMap<u64, Option<u64>>,
    /// Whether it is whole, once it has ended.
    outcome: Option<bool>,
}

#[derive(Default)]
struct Transfer {
    shared: Mutex<Shared>,
    grew: Notify,
    was_read: Condvar,
}

pub struct Reader {
    transfer: Arc<Transfer>,
    id: u64,
    /// It reads while the snapshot is made, and so cannot be told the length.
    pub streams: bool,
}

impl Reader {
    /// Waits for the whole snapshot, and gives its length.
    pub async fn len(&self) -> io::Result<u64> {
        self.until(|shared| shared.outcome.map(|_| shared.spool.end())).await
    }

    /// The next bytes, or `None` after the last.
    pub async fn next(&self) -> io::Result<Option<Piece>> {
        self.until(|Shared { spool, cursors, outcome }| {
            let cursor = cursors.entry(self.id).or_default().get_or_insert(0);
            let Some(piece) = spool.read(*cursor) else { return outcome.map(|_| None) };
            *cursor += piece.len() as u64;
            spool.trim(cursors.values().map(|it| it.unwrap_or(0)).min().unwrap_or(0));
            self.transfer.was_read.notify_one();
            Some(Some(piece))
        })
        .await
    }

    async fn until<T>(&self, mut ready: impl FnMut(&mut Shared) -> Option<T>) -> io::Result<T> {
        loop {
            let grew = self.transfer.grew.notified();
            {
                let shared = &mut *self.transfer.shared.lock();
                if shared.outcome == Some(false) {
                    return Err(io::Error::other("its snapshot has failed"));
                }
                if let Some(value) = ready(shared) {
                    return Ok(value);
                }
            }
            grew.await;
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.transfer.shared.lock().cursors.remove(&self.id);
        self.transfer.was_read.notify_one();
    }
}

struct SpoolSink<'a> {
    transfer: &'a Transfer,
    checksum: Checksum,
    spiller: Spiller,
    config: &'a Config,
    progress: &'a Progress,
    failure: Option<io::Error>,
}

impl SpoolSink<'_> {
    fn flush(&mut self, bytes: &mut Vec<u8>) {
        self.checksum.add(bytes);
        if self.failure.is_none() {
            self.transfer.shared.lock().spool.append(bytes);
            self.transfer.grew.notify_waiters();
            self.failure = self.make_room().err();
        }
        bytes.clear();
    }

    /// Moves what the readers have not taken to disk. Where that is full, it waits for them.
    fn make_room(&mut self) -> io::Result<()> {
        let (mut shared, mut spilled) = (self.transfer.shared.lock(), Ok(()));
        while shared.spool.memory_bytes() > MEMORY_BUDGET + SPILL_STEP {
            if shared.cursors.is_empty() || self.progress.cancelled.load(Relaxed) {
                return Err(ErrorKind::Interrupted.into());
            }
            let all_stream = shared.cursors.values().all(Option::is_some);
            let is_full = shared.spool.disk_bytes() >= self.config.repl_spill_limit;
            if all_stream && (is_full || spilled.is_err()) {
                self.transfer.was_read.wait_for(&mut shared, TICK);
                continue;
            }
            spilled?;
            let excess = shared.spool.excess(MEMORY_BUDGET);
            drop(shared);
            let copies = self.spiller.write(&self.config.dir, excess);
            shared = self.transfer.shared.lock();
            spilled = copies.map(|copies| shared.spool.replace(copies));
        }
        Ok(())
    }
}

impl Sink for SpoolSink<'_> {
    fn take(&mut self, bytes: &mut Vec<u8>) {
        if bytes.len() >= 2 * BLOCK {
            self.flush(bytes);
        }
    }

    fn proceed(&mut self, keys: usize) -> bool {
        let is_wanted = self.progress.advance(keys, self.config);
        if !is_wanted || self.transfer.shared.lock().cursors.is_empty() {
            self.failure = Some(ErrorKind::Interrupted.into());
        }
        self.failure.is_none()
    }
}

impl Replicas for Replication {
    fn count_synced(&self, offset: u64) -> usize {
        let state = self.state.lock();
        state.replicas.values().filter(|it| it.is_online() && it.synced >= Some(offset)).count()
    }

    /// Whether replicas wait for a snapshot, and have waited long enough for others to join them.
    fn wants_snapshot(&self, config: &Config) -> bool {
        let state = self.state.lock();
        let waiting = || state.replicas.values().filter(|it| it.phase == Phase::Waiting);
        let are_enough = (1..=waiting().count()).contains(&config.repl_diskless_sync_max_replicas);
        let delay = Duration::from_secs(config.repl_diskless_sync_delay);
        are_enough
            || waiting().any(|it| {
                !(config.repl_diskless_sync && it.handshake.takes_marks)
                    || it.heard.elapsed() >= delay
            })
    }

    /// Makes a snapshot for the replicas that wait.
    fn make_snapshot(
        &self,
        engine: &Engine,
        step: &mut Step,
        progress: &Progress,
    ) -> io::Result<()> {
        let config = engine.config();
        let transfer = Arc::new(Transfer::default());
        let cut = step.with_everything(|step| {
            let mut state = self.state.lock();
            if state.upstream.is_none() {
                state.history.keep();
                step.set_replication_log(true);
            }
            drop(state);
            let mut snapshot = engine.cut(step)?;
            let version = self.state.lock().start_readers(engine, &transfer, &mut snapshot);
            Some((snapshot, version))
        });
        let (snapshot, version) = cut.ok_or(ErrorKind::ResourceBusy)?;
        self.wake_senders();
        tracing::info!("Starting a snapshot for replicas");
        progress.keys.store(snapshot.keys, Relaxed);

        let (checksum, spiller) = (Checksum::default(), Spiller::default());
        let mut sink = SpoolSink {
            transfer: &transfer,
            checksum,
            spiller,
            config: &config,
            progress,
            failure: None,
        };
        // The header must go before the data has decided the version, and readers go by the types.
        sink.flush(&mut version.header().into_bytes());
        let mut encoder = rdb_file::encoder(&config, false);
        if version == Version::VALKEY {
            encoder.write_for_valkey();
        }
        snapshot.write(step, &mut encoder, &mut sink);
        encoder.end();
        sink.flush(&mut encoder.bytes);
        sink.flush(&mut sink.checksum.value().to_le_bytes().to_vec());
        transfer.shared.lock().outcome = Some(sink.failure.is_none());
        transfer.grew.notify_waiters();
        sink.failure.map_or(Ok(()), Err)
    }
}

impl State {
    /// Gives the snapshot to the replica that has waited longest, and to all that want the same.
    /// Returns the version that they read.
    fn start_readers(
        &mut self,
        engine: &Engine,
        transfer: &Arc<Transfer>,
        snapshot: &mut Snapshot,
    ) -> Version {
        let (position, config) = (self.position(engine), engine.config());
        let mut waiting =
            self.replicas.iter_mut().filter(|(_, it)| it.phase == Phase::Waiting).peekable();
        let kind_of = |it: &Replica| (it.handshake.filter, it.needs_valkey_format());
        let kind = waiting.peek().map(|(_, first)| kind_of(first)).unwrap_or_default();
        let (filter, is_for_valkey) = kind;
        snapshot.keep_only(filter != Some(false), filter.is_none());
        for (&id, replica) in waiting.filter(|(_, it)| kind_of(it) == kind) {
            let streams = config.repl_diskless_sync && replica.handshake.takes_marks;
            transfer.shared.lock().cursors.insert(id, streams.then_some(0));
            let reader = Reader { transfer: Arc::clone(transfer), id, streams };
            replica.start = Some(Start::Snapshot(position.clone(), reader));
            replica.cursor = Some(position.offset).filter(|_| !replica.handshake.only_snapshot);
            replica.phase = Phase::Receiving;
        }
        if is_for_valkey { Version::VALKEY } else { Version::REDIS_7_0 }
    }
}
