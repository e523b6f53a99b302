//! In a cluster: what a node does with its clients, keys and rules when its slots change.

mod rules;
mod slots;
