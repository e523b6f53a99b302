//! `nodes.conf`, in Redis's format.
//!
//! The journal is the truth, and the file is written from it. But people and scripts read, edit and
//! delete the file, and Redis starts from it. So the journal remembers what it last wrote, and a
//! node compares the two when it starts.

mod listing;
mod writing;

use std::sync::Arc;

pub(crate) use listing::{Endpoint, Listed, Listing};
use serde::{Deserialize, Serialize};
pub use writing::node_line;
pub(crate) use writing::text_of;

/// What the journal knows of the file.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Remembered {
    /// What it holds. `None` if this node has neither written nor adopted one.
    pub text: Option<Arc<str>>,
    /// What is being written to it. After a crash, it may hold either.
    pub next: Option<Arc<str>>,
}

/// An address that an operator has corrected in the file. It stands in for the one in the log until
/// that member has started again.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Correction {
    pub boot: u64,
    pub endpoint: Endpoint,
}
