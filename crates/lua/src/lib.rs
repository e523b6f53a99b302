//! The Lua 5.1 sandbox that scripts and functions run in. It knows no command.
//!
//! A Lua error is a `longjmp`, which skips Rust frames. So a function that takes a `raw::Lua`
//! never owns a value that needs dropping while it calls Lua: what must grow lives in the
//! `Context`. Only `raw` is `unsafe`.

mod api;
mod codecs;
mod context;
mod deprecated;
mod from_resp;
mod guards;
mod interrupt;
mod lexer;
mod library;
mod limits;
mod random;
mod raw;
mod sandbox;
mod scan;
mod seal;
mod stateless;
mod to_resp;
mod vm;

pub use limits::SOURCE as MAX_SOURCE;
pub use scan::names_only_keys;
pub use vm::Vm;

/// The version of the C compiler that has built Lua, as GCC counts them.
pub const GCC_VERSION: &str = env!("GCC_VERSION");

/// The flags that a script's header, or the registration of a function, may have.
pub const FLAGS: [&str; 5] =
    ["no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"];

/// The server, as a running script sees it.
pub trait Host {
    /// Runs a command and returns its whole reply as RESP. `words` is never empty.
    fn call(&mut self, words: &[&[u8]], protocol: resp::Protocol) -> &[u8];

    /// Asked about every 10 ms while scripts run. `Some` kills the script with that error,
    /// which starts with its code and which `pcall` cannot swallow.
    fn interrupt(&mut self) -> Option<&'static str>;

    fn set_repl(&mut self, to_aof: bool, to_replicas: bool);

    fn log(&mut self, level: u8, message: &[u8]);

    /// Whether the user may run a command, or `None` if there is no such command.
    fn may_run(&mut self, words: &[&[u8]]) -> Option<bool>;
}

/// One run of a script or function.
pub struct Call<'a> {
    pub keys: &'a [&'a [u8]],
    pub args: &'a [&'a [u8]],
    /// Whether it gets `getfenv`, `setfenv` and `newproxy`.
    pub has_deprecated_api: bool,
    pub host: &'a mut dyn Host,
    /// Gets the returned value, and nothing if the run fails.
    pub reply: &'a mut resp::Reply,
}

/// A function that a library has registered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    pub name: String,
    pub description: Option<Vec<u8>>,
    pub flags: Vec<&'static str>,
    /// Without the deprecated API, it provably does the same in any `Vm` that has its library.
    pub is_stateless: bool,
}
