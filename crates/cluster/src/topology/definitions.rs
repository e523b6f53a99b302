//! Definitions that hold for the whole cluster, such as XNOTIFY rules and search indexes. The cluster
//! agrees on their bytes, and the server knows what they mean.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::change::Outcome;
use super::{Blob, REMEMBERED, Refusal, Topology};

const MAX_DEFINITIONS: usize = 4096;
/// Every node has them all in each snapshot of the log.
const MAX_BYTES: usize = 8 << 20;

/// By name.
pub type Definitions = BTreeMap<Blob, Definition>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    /// `None` once it has been removed. Its name stays, so that no old snapshot brings it back.
    pub body: Option<Blob>,
    /// The slot of the stream to which it sends entries through the outboxes, if it does.
    pub slot: Option<u16>,
    /// Drawn anew for each change.
    pub(crate) stamp: u64,
}

impl Topology {
    /// `replaces` is the stamp of the definition that the change was decided on, if there was one.
    pub(super) fn define(&mut self, name: Blob, replaces: Option<u64>, new: Definition) -> Outcome {
        let present = self.definitions.get(&name).map(|definition| definition.stamp);
        if present == Some(new.stamp) {
            return Ok(());
        }
        Refusal::unless(present == replaces)?;
        let others = self.definitions.iter().filter(|(other, _)| **other != name);
        let sizes = others.chain([(&name, &new)]).filter_map(|(name, definition)| {
            definition.body.as_ref().map(|body| name.len() + body.len())
        });
        let (count, bytes) = sizes.fold((0, 0), |(count, bytes), size| (count + 1, bytes + size));
        if new.body.is_some() && (count > MAX_DEFINITIONS || bytes > MAX_BYTES) {
            return Err(Refusal::invalid(format_args!(
                "a cluster has at most {MAX_DEFINITIONS} definitions, of {} MB together",
                MAX_BYTES >> 20
            )));
        }
        let definitions = Arc::make_mut(&mut self.definitions);
        if definitions.len() >= count + REMEMBERED {
            definitions.extract_if(.., |_, definition| definition.body.is_none()).next();
        }
        definitions.insert(name, new);
        Ok(())
    }

    /// Takes over another group's definitions, but for those that this one has too.
    pub(super) fn absorb_definitions(&mut self, other: &Definitions) {
        for (name, definition) in other {
            if !self.definitions.contains_key(name) {
                // One that does not fit is left out, which must not keep its nodes out.
                _ = self.define(name.clone(), None, definition.clone());
            }
        }
    }
}
