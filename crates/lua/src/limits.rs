//! What a script may use. Past a limit it gets an error, and the `Vm` stays usable.
//!
//! Lua itself stops at 20,000 nested calls, 200 of them through C, and 8,000 values in a call.

use std::time::Duration;

/// Bytes in one Lua heap. A reply or an encoded value may be as large again.
pub const MEMORY: usize = 1 << 30;

/// Bytes of source in a chunk. It keeps the counters of Lua's lexer far from overflow.
pub const SOURCE: usize = 64 << 20;

/// Levels of tables in a reply or a decoded value.
pub const NESTING: usize = 1000;

/// Bytes of the thread's stack for recursion through codecs and `gsub`.
pub const NATIVE_STACK: usize = 1 << 20;

/// Repetitions and parentheses in a pattern, each of which makes Lua's matcher recurse.
pub const PATTERN_BRANCHES: usize = 2000;

pub const LIBRARY_LOAD: Duration = Duration::from_millis(500);

pub const INSTRUCTIONS_PER_POLL: i32 = 100_000;
