//! What is kept of commands for those who look into a server: the command log, the hot keys and the
//! monitors.

pub mod command_log;
mod heavy_hitters;
pub mod hot_keys;
pub mod monitor;
pub mod slot_stats;
