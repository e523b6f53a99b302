//! Russet, a Redis-compatible server.

pub mod config;
