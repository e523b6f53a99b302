//! Lua's C API behind Rust types.
//!
//! These types prove that a state is live and that a call is protected. Two rules are left to the
//! rest of the crate, as the C API leaves them: an index names a value of the kind that the method
//! asks for, with room to push (debug builds assert both); and bytes borrowed from a string are
//! used only while the string is on the stack.

#![allow(unsafe_code)]

mod buffer;
mod calls;
mod heap;
mod spare;
mod stack;
mod state;

pub use buffer::Buffer;
pub use calls::Native;
pub use stack::{Kind, Lua, Slot, upvalue};
pub use state::{Hooks, State};
