//! Libraries of functions.
//!
//! They share one Lua state, as a library's locals last from call to call. Only the holder of the
//! wide token uses it. A function that cannot tell one state from another runs in a state of its
//! worker's instead.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use lua::{Function, Vm};
use parking_lot::{Mutex, RwLock};

use super::Parked;
use super::cache::MAX_BYTES;
use super::header::{self, Flags};
use keyspace::{Error, Result};

pub struct Library {
    pub id: u64,
    pub name: String,
    pub source: Arc<[u8]>,
    pub functions: Vec<Function>,
}

impl Library {
    pub fn flags(&self, index: usize) -> Flags {
        Flags::named(&self.functions[index].flags)
    }

    /// Whether a function can run without the token. With `setfenv`, any may keep something.
    pub fn runs_in_parallel(&self, index: usize, has_deprecated_api: bool) -> bool {
        self.functions[index].is_stateless && !has_deprecated_api
    }
}

/// Where a library comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Client,
    /// A file or a primary. It was accepted once, so no limit on time or size applies.
    Stored,
}

/// A set of libraries, in which no two functions share a name in any case.
#[derive(Clone, Default)]
pub struct Libraries {
    pub by_name: BTreeMap<String, Arc<Library>>,
    functions: BTreeMap<Vec<u8>, (Arc<Library>, usize)>,
    source_bytes: usize,
}

impl Libraries {
    pub fn function_count(&self) -> usize {
        self.functions.len()
    }

    pub fn function(&self, name: &[u8]) -> Option<(Arc<Library>, usize)> {
        self.functions.get(&name.to_ascii_lowercase()).cloned()
    }

    pub fn remove(&mut self, name: &str) -> bool {
        let Some(library) = self.by_name.remove(name) else { return false };
        self.source_bytes -= library.source.len();
        library.functions.iter().for_each(|function| _ = self.functions.remove(&folded(function)));
        true
    }

    /// Adds a library in place of any of its name, unless a function's name is taken.
    fn put(&mut self, library: Library) -> Result {
        let is_taken = |function: &&Function| {
            self.functions
                .get(&folded(function))
                .is_some_and(|(owner, _)| owner.name != library.name)
        };
        if let Some(function) = library.functions.iter().find(is_taken) {
            return Err(Error::message(format!("Function {} already exists", function.name)));
        }
        self.remove(&library.name);
        self.source_bytes += library.source.len();
        let library = Arc::new(library);
        for (index, function) in library.functions.iter().enumerate() {
            self.functions.insert(folded(function), (Arc::clone(&library), index));
        }
        self.by_name.insert(library.name.clone(), library);
        Ok(())
    }
}

fn folded(function: &Function) -> Vec<u8> {
    function.name.to_ascii_lowercase().into_bytes()
}

/// The Lua state that all share.
pub struct Machine {
    vm: Option<Vm>,
    /// For the count of their memory.
    workers: Arc<[Parked<Vm>]>,
    last_id: u64,
}

impl Machine {
    /// Runs a library's source and adds it to a set, and returns its name. A failure changes nothing.
    pub fn load(
        &mut self,
        libraries: &mut Libraries,
        source: &[u8],
        replaces: bool,
        from: Source,
    ) -> Result<String> {
        let (body, name) = header::of_library(source)?;
        if libraries.by_name.contains_key(&name) && !replaces {
            return Err(Error::message(format!("Library '{name}' already exists")));
        }
        let replaced = libraries.by_name.get(&name).map_or(0, |old| old.source.len());
        if from == Source::Client && libraries.source_bytes - replaced + source.len() > MAX_BYTES {
            return Err(Error::message("the libraries' sources may take at most 256 MB"));
        }
        self.last_id += 1;
        let load = match from {
            Source::Client => Vm::load_library,
            Source::Stored => Vm::load_accepted_library,
        };
        let vm = self.vm.get_or_insert_with(Vm::new);
        let functions = load(vm, self.last_id, body, &mut super::log).map_err(Error::coded)?;
        libraries.put(Library {
            id: self.last_id,
            name: name.clone(),
            source: source.into(),
            functions,
        })?;
        Ok(name)
    }

    /// With the workers' states that are not running.
    pub fn bytes(&self) -> usize {
        let workers = self.workers.iter().filter_map(|it| Some(it.0.lock().as_ref()?.memory()));
        self.vm.as_ref().map_or(0, Vm::memory) + workers.sum::<usize>()
    }

    /// Frees the libraries that have been replaced, deleted or refused.
    fn keep_only(&mut self, libraries: &Libraries) {
        match &mut self.vm {
            _ if libraries.by_name.is_empty() => self.vm = None,
            Some(vm) if vm.library_count() > libraries.by_name.len() => {
                let live: HashSet<_> = libraries.by_name.values().map(|it| it.id).collect();
                vm.retain_libraries(|id| live.contains(&id));
            }
            _ => {}
        }
    }
}

pub struct Functions {
    pub libraries: RwLock<Libraries>,
    pub machine: Mutex<Machine>,
    /// The size of the libraries' sources, which can be read while a library loads.
    source_bytes: AtomicUsize,
    /// Each has loaded the libraries that its worker has needed since the last change.
    workers: Arc<[Parked<Vm>]>,
}

impl Functions {
    pub(super) fn new(workers: usize) -> Self {
        let workers: Arc<[_]> = (0..workers).map(|_| Parked::default()).collect();
        Self {
            libraries: RwLock::default(),
            machine: Mutex::new(Machine { vm: None, workers: Arc::clone(&workers), last_id: 0 }),
            source_bytes: AtomicUsize::new(0),
            workers,
        }
    }

    pub(crate) fn source_bytes(&self) -> usize {
        self.source_bytes.load(Relaxed)
    }

    /// Lends the libraries with their Lua state.
    pub fn change<T>(
        &self,
        change: impl FnOnce(&mut Libraries, &mut Machine) -> Result<T>,
    ) -> Result<T> {
        let (mut machine, mut libraries) = (self.machine.lock(), self.libraries.write());
        let result = change(&mut libraries, &mut machine);
        machine.keep_only(&libraries);
        self.source_bytes.store(libraries.source_bytes, Relaxed);
        self.workers.iter().for_each(|parked| drop(parked.0.lock().take()));
        result
    }

    /// Calls a function. The caller holds the token, unless the function runs in parallel.
    pub fn call(
        &self,
        (library, index): (&Library, usize),
        worker: usize,
        call: lua::Call,
    ) -> Result<std::result::Result<(), String>> {
        if !library.runs_in_parallel(index, call.has_deprecated_api) {
            let mut machine = self.machine.lock();
            let vm = machine.vm.as_mut().ok_or(Error::message("Function not found"))?;
            return Ok(vm.call_function(library.id, index, call));
        }
        // A long function may have the worker's state. Then a new one serves.
        let parked = &self.workers[worker].0;
        let mut vm = parked.lock().take().unwrap_or_default();
        if !vm.has_library(library.id) {
            let (body, _) = header::of_library(&library.source)?;
            // Its messages were logged when it was first loaded.
            vm.load_accepted_library(library.id, body, &mut |_, _| {}).map_err(Error::coded)?;
        }
        let outcome = vm.call_function(library.id, index, call);
        *parked.lock() = Some(vm);
        Ok(outcome)
    }

    pub fn clear(&self) {
        _ = self.change(|libraries, _| Ok(std::mem::take(libraries)));
    }

    pub fn sources(&self) -> Vec<Arc<[u8]>> {
        self.libraries.read().by_name.values().map(|library| Arc::clone(&library.source)).collect()
    }
}
