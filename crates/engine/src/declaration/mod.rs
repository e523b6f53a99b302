//! How a command, a module and a section of INFO are declared, and put together into a server.

mod command;
mod fields;
mod registry;

pub use command::{
    Command, Family, Handler, HandlerWith, Locker, lock_all_if_nested, token_if_nested,
};
pub use fields::{FieldName, Fields};
pub(crate) use registry::Handlers;
pub use registry::{Module, Registry};
