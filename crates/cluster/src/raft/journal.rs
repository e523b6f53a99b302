//! All that a node keeps on disk, and its format.
//!
//! The first line names the version. Each other line is a CRC-32 in hexadecimal, a space, and a
//! record in JSON. The first record is the whole state, and the others are changes to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crc::{CRC_32_ISCSI, Crc};
use openraft::vote::RaftLeaderId;
use serde::{Deserialize, Serialize};

use super::{Entry, LogId, Membership, Vote};
use crate::bus::Address;
use crate::topology::{Id, Seat, Topology};

const HEADER: &[u8] = b"russet-raft 1\n";
const CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);

/// What only this node knows.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Local {
    pub id: Id,
    pub seat: Seat,
    pub boot: u64,
    pub group: Id,
    /// The nodes that it has yet to meet.
    pub meetings: BTreeSet<Address>,
    /// While it joins a group: its last one's topology, and whom it knows in the new one.
    pub previous: Option<Arc<Topology>>,
    pub contacts: Vec<(Seat, Address)>,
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
}

#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error("it is not a journal of Russet's, or is from a later version")]
    Header,
    #[error("line {0} does not match its checksum")]
    Checksum(usize),
    #[error("line {0} cannot be read: {1}")]
    Record(usize, serde_json::Error),
    #[error("it does not start with a node's state")]
    Empty,
}

impl Local {
    pub(crate) fn new() -> Self {
        Self {
            id: Id::random(),
            seat: fastrand::u64(..),
            boot: 0,
            group: Id::random(),
            meetings: BTreeSet::new(),
            previous: None,
            contacts: Vec::new(),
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
        let vote = Vote::new(1, local.seat);
        let last = Some(LogId::new(vote.leader_id().to_committed(), 1));
        let voters = openraft::Membership::new_with_defaults(vec![[local.seat].into()], []);
        let (group, membership) = (topology.group, Membership::new(last, voters));
        Self {
            vote: Some(vote),
            snapshot: Some(Applied { last, membership, topology: Some(Arc::new(topology)) }),
            purged: last,
            committed: last,
            ..Self::joining(Local { group, previous: None, ..local })
        }
    }

    pub(crate) fn apply(&mut self, record: Record) {
        let after = |id: Option<LogId>| id.map_or(0, |id| id.index().saturating_add(1));
        match record {
            Record::Whole(stored) => *self = *stored,
            Record::Local(local) => self.local = local,
            Record::Vote(vote) => self.vote = Some(vote),
            Record::Append(entries) => {
                self.entries.extend(entries.into_iter().map(|entry| (entry.log_id.index(), entry)));
            }
            Record::TruncateAfter(last) => _ = self.entries.split_off(&after(last)),
            Record::Purge(last) => {
                (self.entries, self.purged) =
                    (self.entries.split_off(&after(Some(last))), Some(last));
            }
            Record::Commit(last) => self.committed = last,
            Record::Snapshot(snapshot) => self.snapshot = Some(snapshot),
        }
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        [HEADER, &Record::Whole(Box::new(self.clone())).encode()].concat()
    }

    /// A last line without its end was never synced, and is left out.
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, Damage> {
        let lines = bytes.strip_prefix(HEADER).ok_or(Damage::Header)?;
        let lines =
            lines.split_inclusive(|&byte| byte == b'\n').map_while(|it| it.strip_suffix(b"\n"));
        let mut records = lines.zip(2..).map(|(line, number)| {
            let is_intact = |(sum, json): &(&[u8], &[u8])| *sum == checksum(json).as_bytes();
            let (_, json) =
                line.split_at_checked(9).filter(is_intact).ok_or(Damage::Checksum(number))?;
            serde_json::from_slice(json).map_err(|error| Damage::Record(number, error))
        });
        let Some(Record::Whole(mut stored)) = records.next().transpose()? else {
            return Err(Damage::Empty);
        };
        records.try_for_each(|record| record.map(|record| stored.apply(record)))?;
        Ok(*stored)
    }
}

impl Record {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let json = serde_json::to_vec(self).expect("its maps' keys are numbers and ids");
        [checksum(&json).as_bytes(), &json, b"\n"].concat()
    }
}

pub(crate) fn checksum(json: &[u8]) -> String {
    format!("{:08x} ", CRC.checksum(json))
}
