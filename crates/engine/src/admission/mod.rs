//! Whether a command may run: by its user's rights, the server's state, and its slot.

mod restrictions;
mod rights;
mod routing;
mod scripts;
mod users;

pub(crate) use routing::{DOWN, Decision, UNASSIGNED};
