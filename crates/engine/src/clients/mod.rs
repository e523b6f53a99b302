//! The half of a client that other threads may see, and the list of all clients.

mod handle;
mod list;
mod pushes;
mod waiter;

pub use handle::{Activity, ClientHandle, Link, MAX_NAME_BYTES, Origin};
pub use list::Clients;
pub use pushes::PushQueue;
pub(crate) use waiter::Progress;
pub use waiter::{BlockOn, Timeout, Waiter};
