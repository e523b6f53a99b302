//! The scripts that are known by their SHA-1, and the Lua states that run them.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use lua::Vm;
use store::allocated;

use super::Parked;
use super::header::{self, Flags};
use crate::command::keys::Find;
use crate::command::{Table, Traits};
use crate::read_mostly::ReadMostly;
use keyspace::{Error, Result};

/// Scripts that came only by EVAL are forgotten past this many, least recently used first.
const MAX_UNPINNED: usize = 500;
/// The most memory that the known scripts may take, and likewise the libraries' sources.
pub(super) const MAX_BYTES: usize = 256 << 20;
/// A Lua state that has compiled this many more scripts than are known starts afresh.
const MAX_STALE: usize = 1000;
/// So does one that holds this much between runs, or compiled scripts could fill its heap for good.
const MAX_KEPT_BYTES: usize = 256 << 20;

pub type Sha = [u8; 40];

/// What a call must know of a script. It is copied out, so that no count of references is shared.
#[derive(Clone, Copy)]
pub struct Known {
    pub sha: Sha,
    pub flags: Flags,
    /// It provably names no key but those in KEYS.
    pub(crate) keeps_to_keys: bool,
}

struct Script {
    known: Known,
    source: Box<[u8]>,
    /// The source ends with the body, which lacks the shebang.
    body_len: usize,
    /// It came by SCRIPT LOAD.
    pinned: AtomicBool,
    /// The cache's clock at its last use.
    used: AtomicU64,
}

impl Script {
    fn bytes(&self) -> usize {
        allocated(self.source.len()) + size_of::<(Sha, Self)>() + size_of::<(u64, Sha)>()
    }

    fn body(&self) -> &[u8] {
        &self.source[self.source.len() - self.body_len..]
    }
}

pub(crate) fn unknown_script() -> Error {
    Error::coded("NOSCRIPT No matching script. Please use EVAL.")
}

/// How a script has come, which decides how long it is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    Eval,
    Load,
    /// From a file or a primary, whose next command may name it by its SHA-1.
    Replay,
}

/// A worker's Lua state.
struct Machine {
    vm: Vm,
    compiled: usize,
    /// The number of flushes before it was made.
    flushes: u64,
}

impl Machine {
    fn prepare(&mut self, sha: &Sha, body: &[u8]) -> Result {
        if !self.vm.has_script(sha) {
            self.vm.compile(sha, body).map_err(Error::coded)?;
            self.compiled += 1;
        }
        Ok(())
    }
}

#[derive(Default)]
struct Scripts {
    by_sha: HashMap<Sha, Script, ahash::RandomState>,
    /// By a quick hash of the source. Many clients send the whole source with each EVAL, and its
    /// SHA-1 would cost as much as the run.
    by_hash: HashMap<u64, Sha, ahash::RandomState>,
    hasher: ahash::RandomState,
}

impl Scripts {
    fn with_source(&self, source: &[u8]) -> Option<&Script> {
        let sha = self.by_hash.get(&self.hasher.hash_one(source))?;
        self.by_sha.get(sha).filter(|script| *script.source == *source)
    }

    fn insert(&mut self, script: Script) {
        self.by_hash.insert(self.hasher.hash_one(&*script.source), script.known.sha);
        self.by_sha.insert(script.known.sha, script);
    }

    fn remove(&mut self, sha: &Sha) {
        if let Some(script) = self.by_sha.remove(sha) {
            self.by_hash.remove(&self.hasher.hash_one(&*script.source));
        }
    }
}

pub struct Cache {
    scripts: ReadMostly<Scripts>,
    /// The memory of the scripts. It changes under their lock.
    script_bytes: AtomicUsize,
    machines: Box<[Parked<Machine>]>,
    flushes: AtomicU64,
    /// It ticks with each script that is added.
    clock: AtomicU64,
    pub evicted: AtomicU64,
}

pub(crate) fn sha_of(source: &[u8]) -> Sha {
    let mut sha = [0; 40];
    sha.copy_from_slice(sha1_smol::Sha1::from(source).digest().to_string().as_bytes());
    sha
}

impl Cache {
    pub(super) fn new(workers: usize) -> Self {
        Self {
            scripts: ReadMostly::new(workers),
            script_bytes: AtomicUsize::new(0),
            machines: (0..workers).map(|_| Parked::default()).collect(),
            flushes: AtomicU64::new(0),
            clock: AtomicU64::new(0),
            evicted: AtomicU64::new(0),
        }
    }

    pub fn count(&self) -> usize {
        self.scripts.read(0).by_sha.len()
    }

    /// The memory of the sources, and of the Lua states that are not running.
    pub fn bytes(&self) -> [usize; 2] {
        let machines =
            self.machines.iter().filter_map(|parked| Some(parked.0.lock().as_ref()?.vm.memory()));
        [self.script_bytes.load(Relaxed), machines.sum()]
    }

    /// The script of this SHA-1, in either case.
    #[inline]
    pub fn get(&self, sha: &[u8], worker: usize) -> Option<Known> {
        let sha = Sha::try_from(sha).ok()?.map(|digit| digit.to_ascii_lowercase());
        self.scripts.read(worker).by_sha.get(&sha).map(|script| self.note_use(script))
    }

    #[inline]
    fn note_use(&self, script: &Script) -> Known {
        let now = self.clock.load(Relaxed);
        if script.used.load(Relaxed) != now {
            script.used.store(now, Relaxed);
        }
        script.known
    }

    pub fn source(&self, sha: &[u8], worker: usize) -> Option<Vec<u8>> {
        let sha = self.get(sha, worker)?.sha;
        self.scripts.read(worker).by_sha.get(&sha).map(|script| script.body().to_vec())
    }

    /// The script of this source, which is compiled and remembered if it is new.
    pub fn load(
        &self,
        source: &[u8],
        arrival: Arrival,
        worker: usize,
        commands: &Table,
    ) -> Result<Known> {
        if arrival == Arrival::Eval
            && let Some(script) = self.scripts.read(worker).with_source(source)
        {
            return Ok(self.note_use(script));
        }
        let sha = sha_of(source);
        if let Some(script) = self.scripts.read(worker).by_sha.get(&sha) {
            script.pinned.fetch_or(arrival != Arrival::Eval, Relaxed);
            return Ok(script.known);
        }
        let (body, flags) = header::of_script(source)?;
        self.with_machine(worker, |machine| machine.prepare(&sha, body))?;
        let keeps_to_keys = lua::names_only_keys(body, &mut |name, from_keys, open_ended| {
            keeps_to_keys(commands, name, from_keys, open_ended)
        });
        let known = Known { sha, flags, keeps_to_keys };
        let script = Script {
            known,
            source: source.into(),
            body_len: body.len(),
            pinned: AtomicBool::new(arrival != Arrival::Eval),
            used: AtomicU64::new(self.clock.fetch_add(2, Relaxed) + 1),
        };
        self.scripts.write(|scripts| self.add(scripts, script, arrival))?;
        Ok(known)
    }

    /// Forgets scripts that came only by EVAL to make room. EVAL runs whether or not there is any.
    fn add(&self, scripts: &mut Scripts, script: Script, arrival: Arrival) -> Result {
        if let Some(rival) = scripts.by_sha.get(&script.known.sha) {
            rival.pinned.fetch_or(arrival != Arrival::Eval, Relaxed);
            return Ok(());
        }
        let lacks_room = || self.script_bytes.load(Relaxed) + script.bytes() > MAX_BYTES;
        while arrival == Arrival::Eval || lacks_room() {
            let unpinned = || scripts.by_sha.values().filter(|script| !script.pinned.load(Relaxed));
            if !lacks_room() && unpinned().count() < MAX_UNPINNED {
                break;
            }
            let Some(oldest) = unpinned().min_by_key(|it| it.used.load(Relaxed)) else { break };
            self.script_bytes.fetch_sub(oldest.bytes(), Relaxed);
            let sha = oldest.known.sha;
            scripts.remove(&sha);
            self.evicted.fetch_add(1, Relaxed);
        }
        if arrival == Arrival::Load && lacks_room() {
            return Err(Error::message(
                "the loaded scripts may take at most 256 MB; SCRIPT FLUSH forgets them",
            ));
        }
        self.script_bytes.fetch_add(script.bytes(), Relaxed);
        scripts.insert(script);
        Ok(())
    }

    pub fn flush(&self) {
        self.scripts.write(|scripts| {
            *scripts = Scripts::default();
            self.script_bytes.store(0, Relaxed);
        });
        self.flushes.fetch_add(1, Relaxed);
        self.machines.iter().for_each(|parked| drop(parked.0.lock().take()));
    }

    /// Runs a script in a worker's Lua state. With its `source`, it runs even if it was just forgotten.
    #[inline]
    pub(crate) fn run(
        &self,
        sha: &Sha,
        source: Option<&[u8]>,
        worker: usize,
        call: lua::Call,
    ) -> Result<std::result::Result<(), String>> {
        self.with_machine(worker, |machine| {
            if !machine.vm.has_script(sha) {
                let body: Box<[u8]> = match source {
                    Some(source) => header::of_script(source)?.0.into(),
                    None => self
                        .scripts
                        .read(worker)
                        .by_sha
                        .get(sha)
                        .ok_or_else(unknown_script)?
                        .body()
                        .into(),
                };
                machine.prepare(sha, &body)?;
            }
            Ok(machine.vm.eval(sha, call))
        })
    }

    /// Lends a worker's Lua state, or a new one while a long script has that.
    #[inline]
    fn with_machine<T>(&self, worker: usize, work: impl FnOnce(&mut Machine) -> T) -> T {
        let (parked, flushes) = (&self.machines[worker].0, self.flushes.load(Relaxed));
        let is_fresh = |machine: &Machine| {
            machine.flushes == flushes
                && machine.vm.memory() < MAX_KEPT_BYTES
                && (machine.compiled < MAX_STALE || machine.compiled < MAX_STALE + self.count())
        };
        let kept = parked.lock().take().filter(|machine| is_fresh(machine));
        let mut machine =
            kept.unwrap_or_else(|| Box::new(Machine { vm: Vm::new(), compiled: 0, flushes }));
        let result = work(&mut machine);
        *parked.lock() = Some(machine);
        result
    }
}

/// Whether a call touches only keys from KEYS, given which of its arguments come from there and
/// whether more may follow them.
fn keeps_to_keys(commands: &Table, name: &[u8], from_keys: &[bool], open_ended: bool) -> bool {
    let Some(command) = commands.named(name).map(|found| found.command) else { return false };
    if command.is(Traits::LOCKS_MORE) || command.has_subcommands {
        return false;
    }
    if command.only_first_is_key {
        return from_keys.first() == Some(&true);
    }
    let words = vec![name; 1 + from_keys.len()];
    let is_fixed = |spec: &crate::command::Keys| {
        matches!(spec.find, Find::Range { .. }) && spec.fixed_range().is_some()
    };
    let mut all_from_keys = true;
    (!open_ended || command.key_specs().count() == 0)
        && command.key_specs().all(is_fixed)
        && command.accepts(words.len())
        && command.each_key(&words, |index, _| all_from_keys &= from_keys[index - 1])
        && all_from_keys
}
