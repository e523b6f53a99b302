//! In a cluster: what a node does with its clients, keys and rules when its slots change, and what it
//! does together with the other shards.

mod across;
mod exporter;
mod outbox;
mod rules;
mod slots;

pub use across::{OwnSlots, Shards};
pub use exporter::Exporter;
pub use outbox::Intake;
