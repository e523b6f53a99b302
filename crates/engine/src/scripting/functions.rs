//! Libraries of functions.
//!
//! They share one Lua state, as a library's locals last from call to call. Only the holder of the
//! wide token uses it.

use std::collections::BTreeMap;
use std::sync::Arc;

use lua::{Function, Vm};
use parking_lot::{Mutex, RwLock};

use super::header::{self, Writes};
use crate::error::{Error, Result};

/// A Lua state starts afresh when its libraries that are gone outnumber the others by this many.
const MAX_STALE: usize = 64;

pub(crate) struct Library {
    pub(crate) id: u64,
    pub(crate) name: String,
    pub(crate) source: Arc<[u8]>,
    pub(crate) functions: Vec<Function>,
}

impl Library {
    pub(crate) fn writes(&self, index: usize) -> Writes {
        if self.functions[index].flags.contains(&"no-writes") { Writes::No } else { Writes::Yes }
    }
}

/// A set of libraries, in which no two functions share a name in any case.
#[derive(Clone, Default)]
pub(crate) struct Libraries {
    pub(crate) by_name: BTreeMap<String, Arc<Library>>,
    functions: BTreeMap<Vec<u8>, (Arc<Library>, usize)>,
}

impl Libraries {
    pub(crate) fn function_count(&self) -> usize {
        self.functions.len()
    }

    pub(crate) fn function(&self, name: &[u8]) -> Option<(Arc<Library>, usize)> {
        self.functions.get(&name.to_ascii_lowercase()).cloned()
    }

    pub(crate) fn remove(&mut self, name: &str) -> bool {
        let Some(library) = self.by_name.remove(name) else { return false };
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

#[derive(Default)]
pub(crate) struct Machine {
    vm: Option<Vm>,
    /// How many libraries the state has run.
    loaded: usize,
    last_id: u64,
}

impl Machine {
    /// Runs a library's source and adds it to a set, and returns its name. A failure changes nothing.
    pub(crate) fn load(
        &mut self,
        libraries: &mut Libraries,
        source: &[u8],
        replaces: bool,
    ) -> Result<String> {
        let (body, name) = header::of_library(source)?;
        if libraries.by_name.contains_key(&name) && !replaces {
            return Err(Error::message(format!("Library '{name}' already exists")));
        }
        (self.loaded, self.last_id) = (self.loaded + 1, self.last_id + 1);
        let functions = self
            .vm
            .get_or_insert_with(Vm::new)
            .load_library(self.last_id, body)
            .map_err(Error::coded)?;
        libraries.put(Library {
            id: self.last_id,
            name: name.clone(),
            source: source.into(),
            functions,
        })?;
        Ok(name)
    }

    /// The Lua state, with this library in it.
    pub(crate) fn with(&mut self, library: &Library) -> Result<&mut Vm> {
        let vm = self.vm.get_or_insert_with(Vm::new);
        if !vm.has_library(library.id) {
            self.loaded += 1;
            vm.load_library(library.id, header::of_library(&library.source)?.0)
                .map_err(Error::coded)?;
        }
        Ok(vm)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.vm.as_ref().map_or(0, Vm::memory)
    }
}

#[derive(Default)]
pub(crate) struct Functions {
    pub(crate) libraries: RwLock<Libraries>,
    pub(crate) machine: Mutex<Machine>,
}

impl Functions {
    /// Lends the libraries with their Lua state, which is renewed once it holds too many that are gone.
    pub(crate) fn change<T>(
        &self,
        change: impl FnOnce(&mut Libraries, &mut Machine) -> Result<T>,
    ) -> Result<T> {
        let (mut machine, mut libraries) = (self.machine.lock(), self.libraries.write());
        let result = change(&mut libraries, &mut machine);
        let live = libraries.by_name.len();
        if live == 0 || machine.loaded > 2 * live + MAX_STALE {
            (machine.vm, machine.loaded) = (None, 0);
        }
        result
    }

    pub(crate) fn clear(&self) {
        _ = self.change(|libraries, _| Ok(std::mem::take(libraries)));
    }

    pub(crate) fn sources(&self) -> Vec<Arc<[u8]>> {
        self.libraries.read().by_name.values().map(|library| Arc::clone(&library.source)).collect()
    }
}
