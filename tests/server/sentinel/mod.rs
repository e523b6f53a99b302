//! Sentinels as processes. Timing and rare orders of events are left to the simulation in
//! `crates/sentinel`.

mod commands;
pub mod deployment;
mod failover;
mod files;
mod links;
mod scripts;
