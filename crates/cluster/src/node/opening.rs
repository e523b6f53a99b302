//! The state that a node starts with, from its journal and from what has become of `nodes.conf`.

use std::sync::Arc;

use super::Node;
use crate::conf::{Correction, Listing, Remembered};
use crate::host::Host;
use crate::journal::{Damage, Local, Stored};

/// What a node finds on disk.
#[derive(Default)]
pub struct Files {
    pub journal: Option<Vec<u8>>,
    /// The text of `nodes.conf`.
    pub conf: Option<String>,
    /// `nodes.conf` has been written since the journal last was.
    pub is_conf_newer: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{0}")]
    Journal(#[from] Damage),
    /// `nodes.conf` cannot be read.
    #[error("{0}")]
    Conf(String),
    /// `nodes.conf` has a change that one node cannot make by itself.
    #[error("{change}")]
    Edited { change: String, written: Option<Arc<str>> },
}

pub(crate) fn open(host: &dyn Host, files: &Files) -> Result<Stored, OpenError> {
    // Redis takes an empty file for none.
    let conf = files.conf.as_deref().filter(|text| !text.trim().is_empty());
    let listing = conf.map(Listing::parse).transpose().map_err(OpenError::Conf)?;
    let journal = files.journal.as_deref().map(Stored::decode).transpose()?;
    // A journal from a backup must not lead to a boot that the node has had before.
    let boot = host.unix_millis().max(journal.as_ref().map_or(0, |it| it.local.boot) + 1);
    let new = Local { boot, ..Local::new() };
    let mut stored = match (journal, &listing) {
        (None, None) => Node::alone(host, new),
        (None, Some(listing)) => {
            Node::alone(host, Local { id: listing.me, is_importing: true, ..new })
        }
        (Some(stored), None) if stored.local.conf.text.is_some() => {
            tracing::warn!("The cluster-config-file is gone, so this is a new node");
            Node::alone(host, new)
        }
        (Some(stored), None) => stored,
        (Some(mut stored), Some(listing)) => {
            // Redis has run here since, if its file is the newer one.
            if files.is_conf_newer || !is_from_before_first_write(&stored, listing) {
                take_edits(&mut stored, listing)?;
            }
            stored
        }
    };
    stored.local.boot = boot;
    stored.start_new_term();
    stored.local.conf = Remembered { text: conf.map(Arc::from), next: None };
    Ok(stored)
}

/// Whether this is the file that Redis left to a release of Russet that never wrote one.
fn is_from_before_first_write(stored: &Stored, listing: &Listing) -> bool {
    stored.local.conf.text.is_none() && listing.me != stored.local.id
}

/// Notes the addresses that have been corrected, and refuses any other change.
fn take_edits(stored: &mut Stored, listing: &Listing) -> Result<(), OpenError> {
    let Remembered { text, next } = stored.local.conf.clone();
    let (mut change, mut corrected) = (None, None::<Vec<_>>);
    for written in [&text, &next].into_iter().flatten() {
        let written = Listing::parse(written).map_err(OpenError::Conf)?;
        if let Some(found) = listing.change_from(&written) {
            change = Some(found);
            continue;
        }
        let nodes = listing.nodes.iter();
        let moved: Vec<_> =
            nodes.filter(|(id, it)| it.endpoint != written.nodes[id].endpoint).collect();
        if corrected.as_ref().is_none_or(|other| moved.len() < other.len()) {
            corrected = Some(moved);
        }
    }
    let Some(corrected) = corrected else {
        let change =
            change.unwrap_or_else(|| "it is newer than the journal, and not Russet's".into());
        return Err(OpenError::Edited { change, written: next.or(text) });
    };
    let applied = stored.applied();
    let announced: Vec<_> = stored.announced(applied.index()).collect();
    let Some(topology) = applied.topology.or(stored.local.previous.clone()) else { return Ok(()) };
    for (node, listed) in corrected {
        let Some(member) = topology.members.get(node) else { continue };
        tracing::info!(
            "Node {node} is now at {}, by the cluster-config-file",
            listed.endpoint.bus()
        );
        let boot = announced
            .iter()
            .filter(|it| it.seat == member.seat)
            .map(|it| it.boot)
            .fold(member.boot, u64::max);
        let correction = Correction { boot, endpoint: listed.endpoint.clone() };
        stored.local.corrections.insert(*node, correction);
    }
    Ok(())
}
