//! What is kept of commands for those who look into a server: the slow log, and the monitors.

pub mod monitor;
pub mod slow_log;
