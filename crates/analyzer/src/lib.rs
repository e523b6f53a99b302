//! What takes the memory in an RDB file or on a server.
//!
//! A source feeds keys to an [`Analysis`], whose memory does not grow with their number. Every
//! name in its [`Report`] has been through [`text::shown`].

mod analysis;
pub mod file;
mod habits;
pub mod live;
pub mod output;
mod prefixes;
mod report;
pub mod text;
mod top;

pub use analysis::{Analysis, Key, Options};
pub use report::Report;
