//! What a script may use. Past a limit it gets an error, and the `Vm` stays usable.
//!
//! Lua itself stops at 20,000 nested calls, 200 of them through C, and 8,000 values in a call.

use std::time::Duration;

/// Bytes in one Lua heap. A reply or an encoded value may be as large again.
pub const MEMORY: usize = 1 << 30;

/// Bytes of garbage past twice its live size, and of freed memory, that a heap may keep after a run.
pub const GARBAGE_TO_KEEP: usize = 8 << 20;

/// Bytes of source in a chunk. It keeps the counters of Lua's lexer far from overflow.
pub const SOURCE: usize = 64 << 20;

/// Levels of tables in a reply or a decoded value.
pub const NESTING: usize = 1000;

/// Bytes of the thread's stack for recursion through codecs and `gsub`.
pub const NATIVE_STACK: usize = 1 << 20;

/// Repetitions and parentheses in a pattern, each of which makes Lua's matcher recurse.
pub const PATTERN_BRANCHES: usize = 2000;

pub const LIBRARY_LOAD: Duration = Duration::from_millis(500);

/// Bytes in the names and descriptions of a library's functions, which are kept outside the heap.
pub const LIBRARY_TEXT: usize = 16 << 20;

/// Bytes of source that a proof is tried on, as its tokens take many times as much.
pub const PROVED_SOURCE: usize = 4 << 20;

/// Functions that the proof about one function follows.
pub const PROVED_FUNCTIONS: i32 = 1000;

/// Few, since one instruction may call a function that takes long.
pub const INSTRUCTIONS_PER_HOOK: i32 = 1000;

pub const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Bytes in a string function's subject or result, from which on its call is as good as a hook.
pub const LONG_STRING: usize = 64 << 10;

/// The lowest position for `table.insert`, which visits each from there on.
pub const LOWEST_POSITION: i32 = -1_000_000;
