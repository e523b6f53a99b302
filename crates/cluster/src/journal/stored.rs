//! All that a node keeps on disk, and the records that change it. The names of these types' fields
//! and variants are part of the journal's format.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::records::{Empty, Entry, LeaderId, LogId, Membership, Payload, Seats, Vote};
use crate::conf::{Correction, Remembered};
use crate::keys::Seed;
use crate::topology::{Address, Change, Contact, Id, Seat, Topology};

/// What only this node knows.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Local {
    pub id: Id,
    pub seat: Seat,
    pub boot: u64,
    /// A node draws one when it first opens a journal of version 1.
    #[serde(default = "Seed::random")]
    pub key: Seed,
    pub group: Id,
    /// The nodes that it has yet to meet.
    pub meetings: BTreeSet<Address>,
    /// While it joins a group: its last one's topology, and whom it knows in the new one.
    pub previous: Option<Arc<Topology>>,
    pub contacts: Vec<(Seat, Address)>,
    #[serde(default)]
    pub conf: Remembered,
    /// It has yet to take the place that `conf` gives it.
    #[serde(default)]
    pub is_importing: bool,
    #[serde(default)]
    pub corrections: BTreeMap<Id, Correction>,
}

/// The outcome of the log up to some entry.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Applied {
    pub last: Option<LogId>,
    pub membership: Membership,
    pub topology: Option<Arc<Topology>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub local: Local,
    pub vote: Option<Vote>,
    pub snapshot: Option<Applied>,
    pub purged: Option<LogId>,
    pub committed: Option<LogId>,
    pub entries: BTreeMap<u64, Entry>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Record {
    Whole(Box<Stored>),
    Local(Local),
    Vote(Vote),
    Append(Vec<Entry>),
    TruncateAfter(Option<LogId>),
    Purge(LogId),
    Commit(Option<LogId>),
    Snapshot(Applied),
    /// `nodes.conf` is about to get this text.
    WritingConf(Arc<str>),
    WroteConf,
}

impl Local {
    pub(crate) fn new() -> Self {
        Self {
            id: Id::random(),
            seat: fastrand::u64(..),
            boot: 0,
            key: Seed::random(),
            group: Id::random(),
            meetings: BTreeSet::new(),
            previous: None,
            contacts: Vec::new(),
            conf: Remembered::default(),
            is_importing: false,
            corrections: BTreeMap::new(),
        }
    }
}

impl Stored {
    /// The state of a node that waits for its group's leader.
    pub(crate) fn joining(local: Local) -> Self {
        let entries = BTreeMap::new();
        Self { local, vote: None, snapshot: None, purged: None, committed: None, entries }
    }

    /// The state of a group's only voter.
    pub(crate) fn founding(local: Local, topology: Topology) -> Self {
        let leader_id = LeaderId { term: 1, node_id: local.seat };
        let vote = Vote { leader_id, committed: false };
        let last = Some(LogId { leader_id, index: 1 });
        let seats =
            Seats { voters: vec![[local.seat].into()], nodes: [(local.seat, Empty {})].into() };
        let (group, membership) = (topology.group, Membership { log_id: last, seats });
        Self {
            vote: Some(vote),
            snapshot: Some(Applied { last, membership, topology: Some(Arc::new(topology)) }),
            purged: last,
            committed: last,
            ..Self::joining(Local { group, previous: None, ..local })
        }
    }

    pub(crate) fn apply(&mut self, record: Record) {
        let after = |id: Option<LogId>| id.map_or(0, |id| id.index.saturating_add(1));
        match record {
            Record::Whole(stored) => *self = *stored,
            Record::Local(local) => self.local = local,
            Record::Vote(vote) => self.vote = Some(vote),
            Record::Append(entries) => {
                self.entries.extend(entries.into_iter().map(|entry| (entry.log_id.index, entry)));
            }
            Record::TruncateAfter(last) => _ = self.entries.split_off(&after(last)),
            Record::Purge(last) => {
                self.entries = self.entries.split_off(&after(Some(last)));
                self.purged = Some(last);
            }
            Record::Commit(last) => self.committed = last,
            Record::Snapshot(snapshot) => self.snapshot = Some(snapshot),
            Record::WritingConf(text) => self.local.conf.next = Some(text),
            Record::WroteConf => self.local.conf.text = self.local.conf.next.take(),
        }
    }

    /// The outcome of all that is known to be committed.
    pub(crate) fn applied(&self) -> Applied {
        let mut applied = self.snapshot.clone().unwrap_or_default();
        for entry in self.entries.values() {
            if applied.last < Some(entry.log_id) && Some(entry.log_id) <= self.committed {
                _ = applied.apply(entry.clone());
            }
        }
        applied
    }

    /// Has a sole voter go on in a term that it cannot have had before, even if its journal is from
    /// a backup. Otherwise two different entries could get the same id.
    pub(crate) fn start_new_term(&mut self) {
        let (seat, voters) = (self.local.seat, self.applied().membership.seats.voters);
        if let Some(vote) = self.vote.as_mut().filter(|_| voters == [BTreeSet::from([seat])]) {
            let term = self.local.boot.max(vote.leader_id.term.saturating_add(1));
            *vote = Vote { leader_id: LeaderId { term, node_id: seat }, committed: false };
        }
    }

    /// The addresses in the log from an index on, committed or not: a power cut may lose the note
    /// of a commit.
    pub(crate) fn announced(&self, from: u64) -> impl Iterator<Item = Contact> {
        self.entries.range(from..).filter_map(|(_, entry)| {
            let Payload::Normal(Change::Announce { seat, boot, profile, .. }) = &entry.payload
            else {
                return None;
            };
            Some(Contact { seat: *seat, boot: *boot, address: Address::from(&**profile) })
        })
    }
}
