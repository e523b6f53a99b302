//! The process as the operating system and a service manager see it.

pub mod crash;
pub mod daemon;
pub mod descriptors;
pub mod info;
pub mod oom_score;
mod state;
pub mod supervisor;
pub mod title;

pub use state::{Phase, Process, StartError};
