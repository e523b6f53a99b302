//! Running a command that has been admitted, alone or as a part of something larger.

mod blocking;
mod call;
mod deferred;
mod listening;
mod observe;
mod script;
mod transaction;
mod waking;
mod window;

pub use deferred::DeferredReply;
pub(crate) use window::{Call, Window};
