//! Commands about connections.

pub(crate) mod basic;
pub(crate) mod client;
mod client_filter;
pub(crate) mod cluster;
mod tracking;
