//! Loading the snapshot or the append-only file.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::mpsc::sync_channel;
use std::thread;
use std::time::{Duration, Instant};

use engine::{Engine, Step};
use indicatif::ProgressBar;
use keyspace::{Loaded, Policy, RULES_FIELD, unix_time};
use parking_lot::Mutex;
use rdb::{Chunk, Fault, FileError, Splitter, Version};

use super::{Persistence, aof, durable};

/// A smaller file is loaded sooner than threads are started.
const PARALLEL_FROM: u64 = 1 << 20;
const LOG_EVERY: Duration = Duration::from_secs(2);

/// What a key takes in a file at the least, once there are many.
const LEAST_KEY_BYTES: u64 = 6;
/// Tables for this many take about 400 MB.
const MOST_RESERVED_KEYS: u64 = 32 << 20;

#[derive(Debug, thiserror::Error)]
#[error("cannot load {0}")]
pub struct LoadError(String);

impl LoadError {
    pub fn new(path: &Path, reason: impl Display) -> Self {
        Self(format!("{}: {reason}", path.display()))
    }
}

#[derive(Default)]
pub struct Progress {
    pub(super) began: Mutex<Option<(Instant, u64)>>,
    pub(super) total_bytes: AtomicU64,
    pub(super) loaded_bytes: AtomicU64,
    pub(super) keys_loaded: AtomicUsize,
    pub(super) keys_expired: AtomicUsize,
    has_read_aof: AtomicBool,
}

/// What a loader has read.
#[derive(Default)]
pub struct Tally {
    /// The version of the last snapshot, and the number of its keys.
    pub snapshot: Option<(Version, usize)>,
    pub commands: usize,
}

/// One run of loading, over one file or several.
pub struct Loader<'a> {
    pub(crate) engine: &'a Arc<Engine>,
    pub(crate) step: &'a mut Step,
    persistence: &'a Persistence,
    /// With more than one, the caller must hold no stripe.
    threads: usize,
    logged: Instant,
    /// The aux fields of the last snapshot.
    pub aux: HashMap<Vec<u8>, Vec<u8>>,
    pub tally: Tally,
    /// An AOF is replayed through this Unix second, as far as its stamps tell.
    pub until: u64,
    /// It shows nothing unless it is replaced.
    pub bar: ProgressBar,
}

impl<'a> Loader<'a> {
    pub fn new(
        persistence: &'a Persistence,
        engine: &'a Arc<Engine>,
        step: &'a mut Step,
        threads: usize,
    ) -> Self {
        *persistence.loading.began.lock() = Some((Instant::now(), unix_time().as_secs()));
        Self {
            engine,
            step,
            persistence,
            threads,
            logged: Instant::now(),
            aux: HashMap::new(),
            tally: Tally::default(),
            until: u64::MAX,
            bar: ProgressBar::hidden(),
        }
    }

    /// Whether Russet 0.1.0 wrote the last snapshot, and so the commands that follow it in an AOF.
    /// Some of those for JSON and Bloom filters did other things then.
    pub fn is_of_release_0_1(&self) -> bool {
        self.aux.get(&b"russet-ver"[..]).is_some_and(|version| version == b"0.1.0")
    }

    pub fn expect_bytes(&self, total: u64) {
        self.persistence.loading.total_bytes.store(total, Relaxed);
        self.persistence.loading.loaded_bytes.store(0, Relaxed);
    }

    /// Reports this many more bytes, and fails if the server is to stop.
    pub fn advance(&mut self, bytes: u64) -> Result<(), Fault> {
        let progress = &self.persistence.loading;
        let loaded = progress.loaded_bytes.fetch_add(bytes, Relaxed) + bytes;
        self.bar.inc(bytes);
        if self.logged.elapsed() >= LOG_EVERY {
            self.logged = Instant::now();
            match (loaded * 100).checked_div(progress.total_bytes.load(Relaxed)) {
                Some(percent) => tracing::info!("Loading: {percent}%"),
                None => tracing::info!("Loading: {} MB", loaded >> 20),
            }
        }
        if self.persistence.state.lock().stopping {
            Err(Fault::Io(ErrorKind::Interrupted.into()))
        } else {
            Ok(())
        }
    }

    /// Loads `dbfilename`, and says whether there is such a file.
    pub fn snapshot(&mut self, replace: bool) -> Result<bool, LoadError> {
        let path = self.step.config().dir.join(&self.step.config().dbfilename);
        let failed = |error: &dyn Display| LoadError::new(&path, error);
        let file = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            file => file.map_err(|error| failed(&error))?,
        };
        let size = file.metadata().map_err(|error| failed(&error))?.len();
        self.expect_bytes(size);
        self.rdb(&file, size, Policy { replace, ..Policy::default() })
            .map_err(|error| failed(&error))?;
        Ok(true)
    }

    /// Loads the RDB data at the start of `source`, and returns where it ends.
    pub fn rdb(&mut self, source: impl Read, size: u64, policy: Policy) -> Result<u64, FileError> {
        let most_keys = (size / LEAST_KEY_BYTES).min(MOST_RESERVED_KEYS);
        let end = self.read_rdb(source, size, Policy { most_keys, ..policy });
        self.step.fit_tables();
        end
    }

    /// Loads one of the small RDB files within a base of commands.
    pub(crate) fn embedded_rdb(&mut self, bytes: &[u8]) -> Result<(), FileError> {
        let mut splitter = Splitter::new(bytes, bytes.len() as u64, false)?;
        let policy = Policy { keep_expired: true, replace: true, ..Policy::default() };
        while let Some(chunk) = splitter.next_chunk()? {
            chunk.leading_aux(&mut self.aux);
            load_chunk(self.engine, self.step, &chunk, policy)?;
        }
        Ok(())
    }

    /// When the last snapshot was made, as a Unix time.
    pub fn snapshot_time(&self) -> Option<u64> {
        str::from_utf8(self.aux.get(&b"ctime"[..])?).ok()?.parse().ok()
    }

    fn read_rdb(
        &mut self,
        source: impl Read,
        size: u64,
        mut policy: Policy,
    ) -> Result<u64, FileError> {
        let verify = self.step.config().rdbchecksum && self.engine.checks_checksums();
        let mut splitter = Splitter::new(source, size, verify)?;
        let mut loaded = Loaded::default();
        self.aux.clear();
        while let Some(chunk) = self.next_chunk(&mut splitter)? {
            if !chunk.leading_aux(&mut self.aux) {
                // Such keys go when a primary says so, and replicas and rules must hear of it.
                let has = |field: &str| self.aux.contains_key(field.as_bytes());
                policy.keep_expired |= self.engine.restrictions().replica.is_some()
                    || has("repl-id")
                    || has(RULES_FIELD)
                    || self.engine.has_agreed_definitions();
                loaded = load_chunk(self.engine, self.step, &chunk, policy)?;
                break;
            }
            load_chunk(self.engine, self.step, &chunk, policy)?;
        }
        if self.threads > 1 && size >= PARALLEL_FROM {
            loaded += self.in_parallel(&mut splitter, policy)?;
        } else {
            while let Some(chunk) = self.next_chunk(&mut splitter)? {
                loaded += load_chunk(self.engine, self.step, &chunk, policy)?;
            }
        }
        let Loaded { keys, expired, empty } = loaded;
        self.tally.snapshot = Some((splitter.version(), keys + expired + empty));
        self.persistence.loading.keys_loaded.store(keys, Relaxed);
        self.persistence.loading.keys_expired.store(expired, Relaxed);
        tracing::info!(
            "Done loading RDB, keys loaded: {keys}, keys expired: {expired}, empty keys skipped: {empty}."
        );
        Ok(splitter.offset())
    }

    fn next_chunk(
        &mut self,
        splitter: &mut Splitter<impl Read>,
    ) -> Result<Option<Chunk>, FileError> {
        let (offset, chunk) = (splitter.offset(), splitter.next_chunk()?);
        self.advance(splitter.offset() - offset).map_err(|fault| FileError {
            offset,
            key: None,
            fault,
        })?;
        Ok(chunk)
    }

    /// Cuts chunks here and builds them on other threads. Of several faults, the first is named.
    fn in_parallel(
        &mut self,
        splitter: &mut Splitter<impl Read>,
        policy: Policy,
    ) -> Result<Loaded, FileError> {
        let (chunks, queue) = sync_channel::<Chunk>(self.threads);
        let (queue, outcome) = (Mutex::new(queue), Mutex::new((Loaded::default(), Vec::new())));
        let engine = self.engine;
        let build = |mut step: Step| {
            while let Ok(chunk) = { queue.lock().recv() } {
                match (load_chunk(engine, &mut step, &chunk, policy), &mut *outcome.lock()) {
                    (Ok(loaded), (all, _)) => *all += loaded,
                    (Err(error), (_, errors)) => errors.push(error),
                }
            }
        };
        thread::scope(|scope| {
            for step in (0..self.threads).map(|number| self.step.sibling(number)) {
                scope.spawn(move || {
                    keyspace::threads::adopt();
                    build(step)
                });
            }
            while outcome.lock().1.is_empty() {
                match self.next_chunk(splitter) {
                    Ok(Some(chunk)) => _ = chunks.send(chunk),
                    Ok(None) => break,
                    Err(error) => outcome.lock().1.push(error),
                }
            }
            drop(chunks);
        });
        let (loaded, errors) = outcome.into_inner();
        errors.into_iter().min_by_key(|error: &FileError| error.offset).map_or(Ok(loaded), Err)
    }
}

fn load_chunk(
    engine: &Engine,
    step: &mut Step,
    chunk: &Chunk,
    policy: Policy,
) -> Result<Loaded, FileError> {
    let loaded = engine.load(step, chunk, policy)?;
    let delay = Duration::from_micros(step.config().key_load_delay.max(0) as u64);
    thread::sleep(delay * loaded.keys as u32);
    Ok(loaded)
}

impl Persistence {
    pub fn began_with_aof(&self) -> bool {
        self.loading.has_read_aof.load(Relaxed)
    }

    /// Loads what the settings name, and opens the append-only file if they ask for one.
    ///
    /// `resume` gets the aux fields of a snapshot that is loaded without a log after it.
    pub fn load_at_start(
        &self,
        engine: &Arc<Engine>,
        step: &mut Step,
        resume: impl FnOnce(&mut Step, &HashMap<Vec<u8>, Vec<u8>>),
    ) -> Result<(), LoadError> {
        let (config, began) = (engine.config(), Instant::now());
        durable::remove_leftovers_of(&config.dir.join(&config.dbfilename));
        let stem = config.appendfilename.as_os_str().as_encoded_bytes();
        durable::remove_leftovers(&config.dir.join(&config.appenddirname), |name| {
            name.strip_prefix(stem).is_some_and(|rest| rest.starts_with(b"."))
        });
        let mut loader = Loader::new(self, engine, step, config.io_threads);
        let has_aof = config.appendonly && aof::load(&mut loader)?;
        self.loading.has_read_aof.store(has_aof, Relaxed);
        if has_aof || loader.snapshot(false)? {
            let source = if has_aof { "append only file" } else { "disk" };
            tracing::info!("DB loaded from {source}: {:.3} seconds", began.elapsed().as_secs_f64());
        }
        // One file cannot hold commands of two meanings.
        let may_append = has_aof && !loader.is_of_release_0_1();
        if has_aof && !may_append {
            tracing::info!("Rewriting the append only file, which is of Russet 0.1.0");
        }
        if !has_aof {
            let aux = loader.aux;
            resume(step, &aux);
        }
        if config.appendonly {
            let opened = if may_append {
                aof::reopen(&self.aof, engine, step)
            } else {
                aof::rewrite(self, engine, step, true)
            };
            opened
                .map_err(|error| LoadError::new(&config.dir.join(&config.appenddirname), error))?;
        }
        let mut state = self.state.lock();
        state.note_saved(0);
        state.aof_base_size = self.aof.size();
        state.rewrites.scheduled &= !config.appendonly;
        Ok(())
    }
}
