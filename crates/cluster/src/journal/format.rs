//! All that a node keeps on disk, and its format.
//!
//! The first line names the version. Each other line has three parts, with spaces between them:
//! the CRC-32 of the rest in hexadecimal; how many bytes before this line had not been synced when
//! it was written; and a record in JSON. The first record is the whole state, and the others are
//! changes to it.
//!
//! Version 1 lacks the second part. A node writes its journal anew when it starts, in version 2.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crc::{CRC_32_ISCSI, Crc};
use serde::{Deserialize, Serialize};

use super::records::{Empty, Entry, LeaderId, LogId, Membership, Payload, Seats, Vote};
use crate::conf::{Correction, Remembered};
use crate::keys::Seed;
use crate::topology::{Address, Change, Contact, Id, Seat, Topology};

const HEADER: &[u8] = b"russet-raft 2\n";
const HEADER_1: &[u8] = b"russet-raft 1\n";
const CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);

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
                (self.entries, self.purged) =
                    (self.entries.split_off(&after(Some(last))), Some(last));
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

    pub(crate) fn encode(&self) -> Vec<u8> {
        [HEADER, &Record::Whole(Box::new(self.clone())).encode(0)].concat()
    }

    /// Leaves out the end of a journal from where a power cut has torn it.
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, Damage> {
        let body = [HEADER, HEADER_1].iter().find_map(|header| bytes.strip_prefix(*header));
        let lines = Line::split(body.ok_or(Damage::Header)?);
        let mut stored: Option<Self> = None;
        for (at, line) in lines.iter().enumerate() {
            let number = at + 2;
            let Some((_, json)) = line.parts() else {
                if stored.is_some() && line.is_torn(&lines[at + 1..]) {
                    break;
                }
                return Err(Damage::Checksum(number));
            };
            let record = serde_json::from_slice(json);
            match (record.map_err(|error| Damage::Record(number, error))?, &mut stored) {
                (record, Some(stored)) => stored.apply(record),
                (Record::Whole(whole), None) => stored = Some(*whole),
                (_, None) => break,
            }
        }
        stored.ok_or(Damage::Empty)
    }
}

/// A line of a journal, and where it starts after the header.
struct Line<'a> {
    start: usize,
    bytes: &'a [u8],
}

impl<'a> Line<'a> {
    /// A hole reads as zero bytes, which no record has. A line ends with one too, so that the
    /// record right after it is found.
    fn split(body: &'a [u8]) -> Vec<Self> {
        let ends_line = |&last: &u8, &next: &u8| last == b'\n' || last == 0 && next != 0;
        let (mut lines, mut start) = (Vec::new(), 0);
        for bytes in body.chunk_by(|last, next| !ends_line(last, next)) {
            lines.push(Self { start, bytes });
            start += bytes.len();
        }
        lines
    }

    /// Its count of unsynced bytes, which version 1 lacks, and its JSON, if it is intact.
    fn parts(&self) -> Option<(Option<usize>, &'a [u8])> {
        let (sum, rest) = self.bytes.strip_suffix(b"\n")?.split_at_checked(9)?;
        if sum != checksum(rest).as_bytes() {
            return None;
        }
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (count, json) = rest.split_at(digits);
        Some((str::from_utf8(count).ok()?.parse().ok(), json))
    }

    /// Whether this broken line is what a power cut leaves: cut short or with a hole, and with no
    /// later line to show that it had been synced.
    fn is_torn(&self, later: &[Self]) -> bool {
        let mut has_passed_sync = false;
        for line in later {
            let Some((unsynced, json)) = line.parts() else { continue };
            let was_synced = match unsynced {
                Some(unsynced) => line.start.saturating_sub(unsynced) > self.start,
                None => has_passed_sync,
            };
            if was_synced {
                return false;
            }
            // Version 1 synced after every record but these two.
            has_passed_sync = !json.starts_with(b"{\"Commit\"") && !json.starts_with(b"{\"Purge\"");
        }
        !self.bytes.ends_with(b"\n")
    }
}

impl Record {
    pub(crate) fn encode(&self, unsynced_bytes: usize) -> Vec<u8> {
        let mut rest = format!("{unsynced_bytes} ").into_bytes();
        serde_json::to_writer(&mut rest, self).expect("its maps' keys are numbers and ids");
        [checksum(&rest).as_bytes(), &rest, b"\n"].concat()
    }
}

pub(crate) fn checksum(text: &[u8]) -> String {
    format!("{:08x} ", CRC.checksum(text))
}
