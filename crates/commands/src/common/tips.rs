//! The tips that several families give. They tell a cluster's client where to send a command.

/// To each primary and each replica, all of which must succeed.
pub(crate) const ON_EVERY_NODE: &str = "request_policy:all_nodes response_policy:all_succeeded";
/// To each primary, all of which must succeed.
pub(crate) const ON_EVERY_SHARD: &str = "request_policy:all_shards response_policy:all_succeeded";
