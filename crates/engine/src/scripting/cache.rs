//! The scripts that are known by their SHA-1, and the Lua states that run them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use lua::Vm;
use parking_lot::{Mutex, RwLock};
use store::allocated;

use super::header::{self, Flags};
use crate::command::Table;
use crate::command::keys::Find;
use crate::error::{Error, Result};

/// Scripts that came only by EVAL are forgotten past this many, least recently used first.
const MAX_UNPINNED: usize = 500;
/// The most memory that the known scripts may take, and likewise the libraries' sources.
pub(super) const MAX_BYTES: usize = 256 << 20;
/// A Lua state that has compiled this many more scripts than are known starts afresh.
const MAX_STALE: usize = 1000;
/// So does one that holds this much between runs, or compiled scripts could fill its heap for good.
const MAX_KEPT_BYTES: usize = 256 << 20;

pub(crate) type Sha = [u8; 40];

pub(crate) struct Script {
    pub(crate) sha: Sha,
    pub(crate) flags: Flags,
    /// It provably names no key but those in KEYS.
    pub(crate) keeps_to_keys: bool,
    body: Box<[u8]>,
    /// It came by SCRIPT LOAD.
    pinned: AtomicBool,
    /// The cache's clock at its last use.
    used: AtomicU64,
}

impl Script {
    fn bytes(&self) -> usize {
        allocated(size_of::<Self>()) + allocated(self.body.len()) + size_of::<(Sha, Arc<Self>)>()
    }
}

/// How a script has come, which decides how long it is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arrival {
    Eval,
    Load,
    /// From a file or a primary, whose next command may name it by its SHA-1.
    Replay,
}

/// A worker's Lua state.
pub(crate) struct Machine {
    pub(crate) vm: Vm,
    compiled: usize,
    /// The number of flushes before it was made.
    flushes: u64,
}

impl Machine {
    pub(crate) fn prepare(&mut self, script: &Script) -> Result {
        if !self.vm.has_script(&script.sha) {
            self.vm.compile(&script.sha, &script.body).map_err(Error::coded)?;
            self.compiled += 1;
        }
        Ok(())
    }
}

#[derive(Default)]
#[repr(align(128))]
struct Parked(Mutex<Option<Box<Machine>>>);

pub(crate) struct Cache {
    scripts: RwLock<HashMap<Sha, Arc<Script>, ahash::RandomState>>,
    /// The memory of the scripts. It changes under their lock.
    script_bytes: AtomicUsize,
    machines: Box<[Parked]>,
    flushes: AtomicU64,
    /// It ticks with each script that is added.
    clock: AtomicU64,
    pub(crate) evicted: AtomicU64,
}

pub(crate) fn sha_of(source: &[u8]) -> Sha {
    let mut sha = [0; 40];
    sha.copy_from_slice(sha1_smol::Sha1::from(source).digest().to_string().as_bytes());
    sha
}

impl Cache {
    pub(super) fn new(workers: usize) -> Self {
        Self {
            scripts: RwLock::default(),
            script_bytes: AtomicUsize::new(0),
            machines: (0..workers).map(|_| Parked::default()).collect(),
            flushes: AtomicU64::new(0),
            clock: AtomicU64::new(0),
            evicted: AtomicU64::new(0),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.scripts.read().len()
    }

    /// The memory of the sources, and of the Lua states that are not running.
    pub(crate) fn bytes(&self) -> [usize; 2] {
        let machines =
            self.machines.iter().filter_map(|parked| Some(parked.0.lock().as_ref()?.vm.memory()));
        [self.script_bytes.load(Relaxed), machines.sum()]
    }

    /// The script of this SHA-1, in either case.
    #[inline]
    pub(crate) fn get(&self, sha: &[u8]) -> Option<Arc<Script>> {
        let sha = Sha::try_from(sha).ok()?.map(|digit| digit.to_ascii_lowercase());
        let (script, now) = (Arc::clone(self.scripts.read().get(&sha)?), self.clock.load(Relaxed));
        if script.used.load(Relaxed) != now {
            script.used.store(now, Relaxed);
        }
        Some(script)
    }

    /// The script of this source, which is compiled and remembered if it is new.
    pub(crate) fn load(
        &self,
        source: &[u8],
        arrival: Arrival,
        worker: usize,
        commands: &Table,
    ) -> Result<Arc<Script>> {
        let (sha, pins) = (sha_of(source), arrival != Arrival::Eval);
        let script = match self.get(&sha) {
            Some(script) => script,
            None => {
                let (body, flags) = header::of_script(source)?;
                let (pinned, used) =
                    (AtomicBool::new(pins), AtomicU64::new(self.clock.fetch_add(2, Relaxed) + 1));
                let mut script =
                    Script { sha, flags, keeps_to_keys: false, body: body.into(), pinned, used };
                self.with_machine(worker, |machine| machine.prepare(&script))?;
                script.keeps_to_keys =
                    lua::names_only_keys(body, &mut |name, from_keys, open_ended| {
                        keeps_to_keys(commands, name, from_keys, open_ended)
                    });
                self.add(script, arrival)?
            }
        };
        if pins {
            script.pinned.store(true, Relaxed);
        }
        Ok(script)
    }

    /// Forgets scripts that came only by EVAL to make room. EVAL runs whether or not there is any.
    fn add(&self, script: Script, arrival: Arrival) -> Result<Arc<Script>> {
        let mut scripts = self.scripts.write();
        if let Some(known) = scripts.get(&script.sha) {
            return Ok(Arc::clone(known));
        }
        let lacks_room = || self.script_bytes.load(Relaxed) + script.bytes() > MAX_BYTES;
        while arrival == Arrival::Eval || lacks_room() {
            let unpinned = || scripts.values().filter(|script| !script.pinned.load(Relaxed));
            let oldest = unpinned().min_by_key(|script| script.used.load(Relaxed));
            let Some(oldest) =
                oldest.filter(|_| lacks_room() || unpinned().count() >= MAX_UNPINNED)
            else {
                break;
            };
            let oldest = Arc::clone(oldest);
            scripts.remove(&oldest.sha);
            self.script_bytes.fetch_sub(oldest.bytes(), Relaxed);
            self.evicted.fetch_add(1, Relaxed);
        }
        if arrival == Arrival::Load && lacks_room() {
            return Err(Error::message(
                "the loaded scripts may take at most 256 MB; SCRIPT FLUSH forgets them",
            ));
        }
        self.script_bytes.fetch_add(script.bytes(), Relaxed);
        Ok(Arc::clone(scripts.entry(script.sha).or_insert(Arc::new(script))))
    }

    pub(crate) fn flush(&self) {
        let mut scripts = self.scripts.write();
        *scripts = HashMap::default();
        self.script_bytes.store(0, Relaxed);
        drop(scripts);
        self.flushes.fetch_add(1, Relaxed);
        self.machines.iter().for_each(|parked| drop(parked.0.lock().take()));
    }

    /// Lends a worker's Lua state, or a new one while a long script has that.
    #[inline]
    pub(crate) fn with_machine<T>(&self, worker: usize, work: impl FnOnce(&mut Machine) -> T) -> T {
        let (parked, flushes) = (&self.machines[worker].0, self.flushes.load(Relaxed));
        let is_fresh = |machine: &Machine| {
            machine.flushes == flushes
                && machine.vm.memory() < MAX_KEPT_BYTES
                && (machine.compiled < MAX_STALE || machine.compiled < MAX_STALE + self.len())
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
    if command.locker.is_some() || !command.subcommands.is_empty() {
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
