//! Commands and client state, without sockets or files.

pub mod config;
pub mod glob;
