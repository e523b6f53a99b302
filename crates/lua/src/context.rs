//! What Rust keeps beside a Lua state, out of the way of `longjmp`.

use std::cell::{Cell, RefCell};
use std::time::Instant;

use resp::Protocol;

use crate::Function;
use crate::random::Random;
use crate::raw::Slot;

#[derive(Default)]
pub struct Context {
    /// The version of RESP in which the running script sees replies.
    pub protocol: Cell<Protocol>,
    /// The error that ends the running script, whatever it does to catch it.
    pub killed: Cell<Option<&'static str>>,
    /// Where the error that ended the script was raised, as `source:line`.
    pub error_place: Cell<Option<String>>,
    pub random: Random,
    /// Set while a library's body runs.
    pub load_deadline: Cell<Option<Instant>>,
    pub registered: RefCell<Vec<(Function, Slot)>>,
    /// The bytes in the names and descriptions of those.
    pub registered_text: Cell<usize>,
    pub next_poll: Cell<Option<Instant>>,
    pub collector_was_tuned: Cell<bool>,
}
