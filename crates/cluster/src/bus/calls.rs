//! Raft's messages as the bus carries them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::journal::records::{Entry, LogId, Membership, Vote};
use crate::topology::{Seat, Topology};

#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    Append {
        vote: Vote,
        prev_log_id: Option<LogId>,
        entries: Vec<Entry>,
        leader_commit: Option<LogId>,
    },
    Vote(Campaign),
    PreVote(Campaign),
    Snapshot(Vote, SnapshotHead, Option<Arc<Topology>>),
    /// The leader asks that this voter be elected in its place.
    Transfer {
        from_leader: Vote,
        to_node_id: Seat,
        last_log_id: Option<LogId>,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Campaign {
    pub vote: Vote,
    pub last_log_id: Option<LogId>,
    /// The leader that has asked for this election, so that its followers need not wait for it.
    #[serde(default)]
    pub asked_by: Option<Vote>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SnapshotHead {
    pub last_log_id: Option<LogId>,
    pub last_membership: Membership,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Append(Appended),
    Vote { vote: Vote, vote_granted: bool, last_log_id: Option<LogId> },
    Snapshot { vote: Vote },
    Transfer(Result<(), ()>),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Appended {
    /// The follower has every entry of the call.
    Success,
    /// The follower lacks the entry before them.
    Conflict,
    HigherVote(Vote),
}

impl Call {
    /// Whether it names an entry of a later leader at or before the index of this one.
    pub(crate) fn overwrites(&self, applied: LogId) -> bool {
        let replaces = |id: LogId| id.index <= applied.index && id.leader_id > applied.leader_id;
        match self {
            Self::Append { prev_log_id, entries, .. } => {
                entries.iter().map(|entry| entry.log_id).chain(*prev_log_id).any(replaces)
            }
            Self::Snapshot(_, head, _) => head.last_log_id.is_some_and(replaces),
            Self::Vote(_) | Self::PreVote(_) | Self::Transfer { .. } => false,
        }
    }
}
