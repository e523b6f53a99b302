//! Commands about connections.

pub(crate) mod basic;
pub(crate) mod client;
pub(crate) mod cluster;
mod tracking;
