//! One shard's snapshot and stream, read as a replica reads them and kept on disk.
//!
//! A thread takes them as fast as the source sends, whatever the target's pace. It resumes after a
//! broken link or a failover, so whoever takes the stream sees it without a gap.

mod spool;
mod wire;

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{io, thread};

use analyzer::live::{Address, Endpoint};
use parking_lot::{Condvar, Mutex};

use self::spool::Spool;
use self::wire::{Start, Wire};
use crate::deployment::{Shard, replicas_of};
use crate::error::{Error, Result};
use crate::job::{Job, TICK};
use crate::server::Server;

/// How long a shard may be without a primary that continues its stream.
pub const MAX_OUTAGE: Duration = Duration::from_secs(120);
/// A snapshot cannot be resumed, and each new one is dear to the source.
const MAX_BROKEN_SNAPSHOTS: u32 = 5;
const TAKEN_BYTES: usize = 128 * 1024;

pub struct Snapshot {
    pub file: File,
    pub size: u64,
    /// Where it stands in the stream.
    pub offset: u64,
}

struct State {
    primary: Address,
    /// The id of the primary's history, which is empty until there is a snapshot. It changes before
    /// any byte of a new history is spooled.
    history: String,
    snapshot: Option<Snapshot>,
    stream: Spool,
    /// What the operator has yet to be told.
    news: Vec<String>,
    failure: Option<Error>,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    is_unwanted: AtomicBool,
}

pub struct Feed(Arc<Shared>);

fn cannot_spool(error: io::Error) -> Error {
    Error::Failed(format!("the source's data cannot be kept in the folder of --spool-dir: {error}"))
}

impl Feed {
    pub fn start(job: &Job, shard: &Shard) -> Self {
        let dir = job.options.spool_dir.clone();
        let state = Mutex::new(State {
            primary: shard.primary.clone(),
            history: String::new(),
            snapshot: None,
            stream: Spool::new(dir.clone()),
            news: Vec::new(),
            failure: None,
        });
        let shared = Arc::new(Shared { state, changed: Condvar::new(), is_unwanted: false.into() });
        let mut reader = Reader {
            shared: Arc::clone(&shared),
            endpoint: job.source.endpoint.clone(),
            members: shard.members().cloned().collect(),
            dir,
            offset: 0,
            broken_snapshots: 0,
            down_since: None,
        };
        thread::spawn(move || {
            let failure = reader.run();
            reader.shared.state.lock().failure = Some(failure);
            reader.shared.changed.notify_all();
        });
        Self(shared)
    }

    /// Waits for it. It is [`Error::Refused`] if the source forbids PSYNC.
    pub fn snapshot(&self, job: &Job) -> Result<Snapshot> {
        let mut state = self.0.state.lock();
        loop {
            state.check(job)?;
            if let Some(snapshot) = state.snapshot.take() {
                return Ok(snapshot);
            }
            self.0.changed.wait_for(&mut state, TICK);
        }
    }

    /// Moves the next part of the stream to the end of `out`, if any comes within a tick.
    pub fn take(&self, job: &Job, out: &mut Vec<u8>) -> Result<()> {
        let mut state = self.0.state.lock();
        state.check(job)?;
        if state.stream.is_empty() {
            self.0.changed.wait_for(&mut state, TICK);
        }
        state.stream.take(TAKEN_BYTES, out).map_err(cannot_spool)
    }

    /// The primary that it follows, and the id of that one's history.
    pub fn upstream(&self) -> (Address, String) {
        let state = self.0.state.lock();
        (state.primary.clone(), state.history.clone())
    }

    /// Fails if the feed has ended for good, or the job has.
    pub fn check(&self, job: &Job) -> Result<()> {
        self.0.state.lock().check(job)
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.0.is_unwanted.store(true, Relaxed);
    }
}

impl State {
    fn check(&mut self, job: &Job) -> Result<()> {
        self.news.drain(..).for_each(|line| job.progress.say(line));
        self.failure.clone().map_or_else(|| job.check_running(), Err)
    }
}

struct Reader {
    shared: Arc<Shared>,
    endpoint: Endpoint,
    /// Every server that has been seen in the shard. Any of them may become its primary.
    members: Vec<Address>,
    dir: PathBuf,
    /// How much of the stream it has.
    offset: u64,
    broken_snapshots: u32,
    down_since: Option<Instant>,
}

impl Reader {
    fn run(&mut self) -> Error {
        while !self.shared.is_unwanted.load(Relaxed) {
            let reason = match self.follow() {
                Ok(()) => continue,
                Err(Error::Link(reason)) => reason,
                Err(error) => return error,
            };
            let since = *self.down_since.get_or_insert_with(|| {
                let line = format!("The link to the source is down: {reason}");
                self.shared.state.lock().news.push(line);
                Instant::now()
            });
            if self.broken_snapshots == MAX_BROKEN_SNAPSHOTS {
                return Error::Failed(format!(
                    "the source's snapshot keeps breaking off: {reason}"
                ));
            }
            if since.elapsed() > MAX_OUTAGE {
                return Error::StartOver(reason);
            }
            thread::sleep(TICK);
        }
        Error::Stopped
    }

    /// Runs one link to its end.
    fn follow(&mut self) -> Result<()> {
        let shared = Arc::clone(&self.shared);
        let history = shared.state.lock().history.clone();
        let server = self.find_primary(&history)?;
        let address = server.address.clone();
        shared.state.lock().primary = address.clone();
        let place = (!history.is_empty()).then_some((history.as_str(), self.offset));
        let (mut wire, start) = Wire::open(server, place, &shared.is_unwanted)?;
        match (start, place) {
            (Start::Resumed { history: new }, Some(_)) => {
                let mut state = shared.state.lock();
                state.history = new.unwrap_or(history);
                state.news.push(format!("The link has resumed, from {address}."));
            }
            (Start::Snapshot { history, offset }, None) => {
                self.down_since = None;
                let file = tempfile::tempfile_in(&self.dir).map_err(cannot_spool)?;
                let size =
                    wire.receive_snapshot(&file).inspect_err(|_| self.broken_snapshots += 1)?;
                self.offset = offset;
                let mut state = shared.state.lock();
                state.history = history;
                state.snapshot = Some(Snapshot { file, size, offset });
                shared.changed.notify_all();
            }
            _ => {
                let reason = "cannot resume its stream, as after a restart or past its backlog";
                return Err(Error::StartOver(format!("{address} {reason}")));
            }
        }
        self.down_since = None;
        wire.relay(|bytes| {
            shared.state.lock().stream.push(bytes).map_err(cannot_spool)?;
            shared.changed.notify_all();
            self.offset += bytes.len() as u64;
            Ok(())
        })
    }

    /// The primary that continues a history. Failing that, it is the last one, if that is a primary.
    fn find_primary(&mut self, history: &str) -> Result<Server> {
        let last = self.shared.state.lock().primary.clone();
        let others = self.members.iter().filter(|&member| *member != last);
        let mut fallback = Err(Error::link(&last, "it is no longer a primary"));
        for address in [&last].into_iter().chain(others) {
            let asked = Server::open(&self.endpoint, address)
                .and_then(|mut server| Ok((server.info("replication")?, server)));
            match asked {
                Ok((info, server)) if info.is_primary() => {
                    let ids = [info.text("master_replid"), info.text("master_replid2"), ""];
                    if ids.contains(&history) {
                        fallback = Ok(server);
                        break;
                    } else if *address == last {
                        fallback = Ok(server);
                    }
                }
                Err(error) if *address == last => fallback = Err(Error::Link(error.to_string())),
                _ => {}
            }
        }
        let mut primary = fallback?;
        let mut replicas = replicas_of(&self.endpoint, &mut primary)?;
        replicas.retain(|replica| !self.members.contains(replica));
        self.members.extend(replicas);
        Ok(primary)
    }
}
