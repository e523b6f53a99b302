//! A Lua state with its compiled scripts and loaded libraries.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use resp::Protocol;

use crate::api::readable;
use crate::raw::{Hooks, Kind, Lua, Slot, State};
use crate::sandbox::{self, Globals};
use crate::to_resp::{self, one_line};
use crate::{Call, Function, Host, deprecated, interrupt, library, limits, scan, seal, stateless};

/// Runs one script at a time. Each `Err` is a whole error reply, without `-` and the line break.
pub struct Vm {
    state: State,
    globals: Globals,
    scripts: HashMap<[u8; 40], Slot, ahash::RandomState>,
    libraries: HashMap<u64, Vec<(Function, Slot)>, ahash::RandomState>,
    /// The kind of run that the globals are set up for.
    style: Option<Style>,
    shows_deprecated_api: bool,
    /// The size of the heap after the last full collection.
    live_memory: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    /// Finds its keys and arguments in `KEYS` and `ARGV`.
    Script,
    /// Gets them as parameters.
    Function,
}

impl Default for Vm {
    fn default() -> Self {
        Self::new()
    }
}

impl Vm {
    pub fn new() -> Self {
        let mut state =
            State::new(Hooks { on_error: describe_error, on_count: interrupt::on_count });
        let mut globals = None;
        let built = state.protect(None, |lua| globals = Some(sandbox::build(lua)));
        let globals = built.ok().and(globals).expect("no memory for Lua's libraries");
        let (scripts, libraries) = Default::default();
        Self {
            state,
            globals,
            scripts,
            libraries,
            style: None,
            shows_deprecated_api: false,
            live_memory: 0,
        }
    }

    pub fn has_script(&self, sha: &[u8; 40]) -> bool {
        self.scripts.contains_key(sha)
    }

    /// A shebang line in `body` must have been blanked.
    pub fn compile(&mut self, sha: &[u8; 40], body: &[u8]) -> Result<(), String> {
        let script = self.load(body, "@user_script", "script (new function)")?;
        let replaced = self.scripts.insert(*sha, script);
        self.release(replaced);
        Ok(())
    }

    pub fn forget_script(&mut self, sha: &[u8; 40]) {
        let script = self.scripts.remove(sha);
        self.release(script);
    }

    pub fn eval(&mut self, sha: &[u8; 40], call: Call) -> Result<(), String> {
        let &script =
            self.scripts.get(sha).ok_or("NOSCRIPT No matching script. Please use EVAL.")?;
        self.run(script, Style::Script, call).map_err(|error| self.with_place(&error, sha))
    }

    /// Runs a library's body, and keeps its functions under `id`. `log` serves `redis.log`.
    pub fn load_library(
        &mut self,
        id: u64,
        body: &[u8],
        log: &mut dyn FnMut(u8, &[u8]),
    ) -> Result<Vec<Function>, String> {
        self.add_library(id, body, limits::LIBRARY_LOAD, log)
    }

    /// As [`Self::load_library`], for one that has been accepted before. Neither a slow machine
    /// nor what else the heap holds may fail it now.
    pub fn load_accepted_library(
        &mut self,
        id: u64,
        body: &[u8],
        log: &mut dyn FnMut(u8, &[u8]),
    ) -> Result<Vec<Function>, String> {
        const FOREVER: Duration = Duration::from_secs(u32::MAX as u64);
        self.state.set_memory_limit(self.memory() + 2 * limits::MEMORY);
        let loaded = self.add_library(id, body, FOREVER, log);
        self.state.set_memory_limit(limits::MEMORY);
        loaded
    }

    fn add_library(
        &mut self,
        id: u64,
        body: &[u8],
        time: Duration,
        log: &mut dyn FnMut(u8, &[u8]),
    ) -> Result<Vec<Function>, String> {
        let chunk = self.load(body, "@user_function", "function")?;
        let result = self.run_library(chunk, time, &mut library::Loading(log));
        let mut registered = self.state.context().registered.take();
        if result.is_ok() {
            self.find_stateless(body, &mut registered);
        }
        let functions: Vec<_> = registered.iter().map(|(function, _)| function.clone()).collect();
        let (result, unused) = match result {
            Err(error) => {
                (Err(one_line(&format!("ERR Error registering functions: {error}"))), registered)
            }
            Ok(()) if functions.is_empty() => {
                (Err("ERR No functions registered".into()), registered)
            }
            Ok(()) => (Ok(functions), self.libraries.insert(id, registered).unwrap_or_default()),
        };
        self.release(unused.into_iter().map(|(_, callback)| callback).chain([chunk]));
        self.tidy();
        result
    }

    fn find_stateless(&mut self, body: &[u8], functions: &mut [(Function, Slot)]) {
        let Some(assigned) = scan::assigned_names(body) else { return };
        for (function, callback) in functions {
            let prove = |lua: Lua| {
                function.is_stateless = stateless::is_stateless(lua, *callback, &assigned);
            };
            // In a full heap, nothing is proved.
            self.state.protect(None, prove).ok();
        }
    }

    pub fn library_count(&self) -> usize {
        self.libraries.len()
    }

    /// Frees the libraries that are not wanted, with all that their locals hold.
    pub fn retain_libraries(&mut self, is_wanted: impl Fn(u64) -> bool) {
        let gone: Vec<_> = self.libraries.extract_if(|&id, _| !is_wanted(id)).collect();
        if gone.is_empty() {
            return;
        }
        self.release(gone.into_iter().flat_map(|(_, functions)| functions).map(|it| it.1));
        if self.memory() > limits::GARBAGE_TO_KEEP {
            self.collect();
            self.state.return_free_memory();
        }
    }

    pub fn has_library(&self, id: u64) -> bool {
        self.libraries.contains_key(&id)
    }

    /// `index` is into what [`Self::load_library`] returned.
    pub fn call_function(&mut self, id: u64, index: usize, call: Call) -> Result<(), String> {
        let library = self.libraries.get(&id);
        let &(_, callback) =
            library.and_then(|library| library.get(index)).ok_or("ERR Function not found")?;
        self.run(callback, Style::Function, call)
            .map_err(|error| self.with_place(&error, self.libraries[&id][index].0.name.as_bytes()))
    }

    /// The bytes in Lua's heap.
    pub fn memory(&self) -> usize {
        self.state.memory()
    }

    fn load(&mut self, body: &[u8], name: &str, what: &str) -> Result<Slot, String> {
        let mut result = Err(String::new());
        let protected = self.state.protect(None, |lua| {
            result = if lua.load(body, name.as_bytes()) {
                Ok(lua.keep())
            } else {
                let reason = readable(lua.check_bytes(-1));
                Err(one_line(&format!("ERR Error compiling {what}: {reason}")))
            };
        });
        self.tidy();
        protected.and(result)
    }

    fn release(&mut self, slots: impl IntoIterator<Item = Slot>) {
        for slot in slots {
            // This fails only in a full heap, and then only the slot's number is lost.
            self.state.protect(None, |lua| lua.release(slot)).ok();
        }
    }

    fn run_library(
        &mut self,
        chunk: Slot,
        time: Duration,
        host: &mut dyn Host,
    ) -> Result<(), String> {
        self.state.context().registered_text.set(0);
        self.state.context().load_deadline.set(Some(Instant::now() + time));
        self.style = None;
        let loading = self.globals.loading;
        let result = self.state.protect(Some(host), |lua| {
            show_globals(lua, loading);
            lua.push_slot(chunk);
            lua.call(0, 0);
        });
        let context = self.state.context();
        context.load_deadline.set(None);
        context.killed.set(None);
        result
    }

    fn run(&mut self, function: Slot, style: Style, call: Call) -> Result<(), String> {
        let Call { keys, args, has_deprecated_api, host, reply } = call;
        let context = self.state.context();
        context.protocol.set(Protocol::Resp2);
        context.error_place.set(None);
        context.random.forget_seed();
        let (globals, current_style) = (self.globals, &mut self.style);
        let (start, mut returned) = (reply.mark(), Ok(()));
        let mut result = self.state.protect(Some(host), |lua| {
            if current_style.take() != Some(style) {
                set_style(lua, globals, style);
            }
            *current_style = Some(style);
            if self.shows_deprecated_api != has_deprecated_api {
                deprecated::show(lua, globals, has_deprecated_api);
                self.shows_deprecated_api = has_deprecated_api;
            }
            lua.push_slot(function);
            if style == Style::Script {
                lua.push_slot(globals.running);
                for (name, words) in globals.argument_names.into_iter().zip([keys, args]) {
                    lua.push_slot(name);
                    push_words(lua, words);
                    lua.set(-3);
                }
                lua.pop(1);
            } else {
                push_words(lua, keys);
                push_words(lua, args);
            }
            lua.call(lua.top() - 1, 1);
            returned = to_resp::write_result(lua, reply);
        });
        // A coroutine may have been killed without the script noticing before it ended.
        if let Some(error) = self.state.context().killed.take() {
            result = Err(error.into());
        }
        if result.is_err() {
            reply.truncate(start);
        }
        self.tidy();
        result.and(returned)
    }

    #[cold]
    fn with_place(&self, error: &str, name: &[u8]) -> String {
        one_line(&match self.state.context().error_place.take() {
            Some(place) => format!("{error} script: {}, on {place}.", readable(name)),
            None => error.to_owned(),
        })
    }

    /// Keeps a script's garbage, and its settings of the collector, from weighing on the next.
    #[inline]
    fn tidy(&mut self) {
        let was_tuned = self.state.context().collector_was_tuned.take();
        let has_grown = self.memory() > 2 * self.live_memory + limits::GARBAGE_TO_KEEP;
        if self.state.take_refusal() || was_tuned || has_grown {
            self.collect();
        }
        self.state.return_free_memory();
    }

    #[cold]
    fn collect(&mut self) {
        let (running, has_arguments) = (self.globals.running, self.style == Some(Style::Script));
        // In a full heap even the collector can fail. That is a refusal, so it is tried again.
        let collect = |lua: Lua| {
            if has_arguments {
                clear_arguments(lua, running);
            }
            lua.reset_collector();
        };
        // Each cycle only halves Lua's stacks and its buffer for concatenation.
        loop {
            let before = self.memory();
            self.state.protect(None, collect).ok();
            self.live_memory = self.memory();
            if self.live_memory > before - before / 4 {
                break;
            }
        }
    }
}

fn show_globals(lua: Lua, table: Slot) {
    lua.push_globals();
    lua.push_slot(table);
    seal::redirect(lua, lua.top() - 1);
    lua.pop(1);
}

fn set_style(lua: Lua, globals: Globals, style: Style) {
    show_globals(lua, globals.running);
    clear_arguments(lua, globals.running);
    lua.push_slot(globals.running);
    lua.push_slot(if style == Style::Script { globals.script_api } else { globals.function_api });
    lua.set_field(-2, "redis");
    lua.pop(1);
}

fn clear_arguments(lua: Lua, globals: Slot) {
    lua.push_slot(globals);
    for name in ["KEYS", "ARGV"] {
        lua.push_nil();
        lua.set_field(-2, name);
    }
    lua.pop(1);
}

fn push_words(lua: Lua, words: &[&[u8]]) {
    lua.push_table(words.len() as i32, 0);
    for (position, word) in (1..).zip(words) {
        lua.push_bytes(word);
        lua.set_item(-2, position);
    }
}

/// Turns a raised value into a text with a code, and notes the line of the script that raised it.
fn describe_error(lua: Lua) -> i32 {
    let place = lua.place(1).or_else(|| lua.place(2));
    let place = place.map(|(source, line)| format!("{}:{line}", readable(source)));
    lua.context().error_place.set(place);
    match lua.kind(1) {
        Kind::Table => {
            lua.push_field(1, "err");
            if lua.bytes(-1).is_none() {
                lua.push_str("ERR unknown error");
            }
        }
        Kind::String | Kind::Number => {
            lua.push_str("ERR ");
            lua.push_copy(1);
            lua.concat(2);
        }
        Kind::Nil => lua.push_str("ERR nil"),
        Kind::Boolean => lua.push_format(format_args!("ERR {}", lua.is_true(1))),
        _ => lua.push_format(format_args!("ERR {}: {:#x}", lua.type_name(1), lua.address(1))),
    }
    1
}
