//! The process as the operating system and a service manager see it.

pub mod daemon;
pub mod info;
pub mod oom_score;
pub mod supervisor;
