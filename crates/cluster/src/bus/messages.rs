//! What nodes say to each other: a 32-bit length, and then JSON. The bytes of a piece of a
//! migration follow its message, with a length of their own.

use std::io::{self, ErrorKind};
use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::calls::{Call, Reply};
use crate::host::{Batch, Intake, Question, Status};
use crate::offsets::{Offset, Offsets};
use crate::topology::{Blob, Change, Contact, Id, Refusal, Seat, Slots, Topology};

/// The longest message of a peer that has been let in.
pub const MAX_MESSAGE: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) enum Envelope {
    /// For whoever is at the address.
    Hello { seat: Seat, group: Id, generation: u64 },
    /// Any other node refuses it, and so does this one once it has left the group.
    To { seat: Seat, group: Id, request: Request },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Raft(Box<Call>),
    /// For the leader.
    Propose(Change),
    /// For any member, to take to the leader.
    Relay(Change),
    /// For a member of that group, or of one that has absorbed it.
    Join(Box<Topology>),
    /// A heartbeat, from a node that acts on the log up to `index`.
    Renew {
        node: Id,
        index: u64,
        #[serde(default)]
        offset: Option<Offset>,
        #[serde(default)]
        wants_offsets: bool,
    },
    /// Has the voter applied the log up to `index`, and let this node's lease run out?
    Lapsed {
        node: Id,
        index: u64,
    },
    Status,
    Rules {
        slot: u16,
        rules: Vec<u8>,
    },
    /// Do the node's commands go by the log up to this index?
    Adopted(u64),
    /// Entries from an outbox. `is_asking` after the slot's owner has said that the stream is gone.
    Deliver {
        batch: Batch,
        is_asking: bool,
    },
    /// Does the node have entries or receipts that other shards wait for?
    HasOutbox,
    /// Whether the node at this seat wants keyspace events. A yes must be repeated.
    Listen {
        seat: Seat,
        is_listening: bool,
    },
    Ask(Question),
    HoldMigrations(u64),
    ReleaseMigrations(u64),
    Piece(Shipment),
}

/// A piece of a migration on its way. It may come twice.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Shipment {
    pub migration: Id,
    pub number: u64,
    pub kind: PieceKind,
    #[serde(skip)]
    pub bytes: Bytes,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum PieceKind {
    /// More follows at once.
    Partial,
    /// The answer is to wait for the target's replicas.
    Level,
    /// So is this one's, and the source has paused.
    Last,
}

impl Envelope {
    pub(super) fn shipment(&mut self) -> Option<&mut Shipment> {
        match self {
            Self::To { request: Request::Piece(shipment), .. } => Some(shipment),
            _ => None,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Response {
    Yes,
    No,
    /// A yes to a heartbeat that wants the offsets.
    Offsets(Offsets),
    Raft(Reply),
    /// The entry's index, and what became of it.
    Applied(u64, Result<(), Refusal>),
    Status {
        boot: u64,
        status: Status,
    },
    Summary(Box<Summary>),
    Intake(Intake),
    Answer(Answer),
    /// The migration cannot go on, for this reason.
    Failed(String),
}

/// One shard's answer to a question.
#[derive(Serialize, Deserialize)]
pub(crate) struct Answer {
    pub reply: Blob,
    /// For how long none of its slots has been moving, so that no key has come or gone by MIGRATE.
    pub still_for: Duration,
    /// The shards that may have keys, as it knows them.
    pub shards: Vec<Id>,
    /// How many migrations had been completed, both before and after it answered.
    #[serde(default)]
    pub migrated: u64,
}

/// The answer to a hello.
#[derive(Serialize, Deserialize)]
pub(crate) struct Summary {
    pub seat: Seat,
    pub group: Id,
    pub weight: u64,
    pub slots: Slots,
    /// It is neither joining its group nor leaving it.
    pub is_settled: bool,
    pub knows_you: bool,
    /// The asker is to leave its group for this one.
    pub claims_you: bool,
    pub contacts: Vec<Contact>,
    /// A node of release 0.1.0 cannot read a log that has definitions.
    #[serde(default)]
    pub knows_definitions: bool,
    /// Nor can every release read one that has migrations.
    #[serde(default)]
    pub knows_migrations: bool,
}

pub(crate) fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut frame = vec![0; 4];
    serde_json::to_writer(&mut frame, message).expect("its maps' keys are numbers and ids");
    let len = u32::try_from(frame.len() - 4).unwrap_or(u32::MAX);
    frame[..4].copy_from_slice(&len.to_be_bytes());
    frame
}

pub(super) async fn send_attachment(
    stream: &mut (impl AsyncWrite + Unpin),
    bytes: &[u8],
) -> io::Result<()> {
    stream.write_u32(bytes.len() as u32).await?;
    send(stream, bytes).await
}

pub(crate) async fn send(stream: &mut (impl AsyncWrite + Unpin), frame: &[u8]) -> io::Result<()> {
    stream.write_all(frame).await?;
    stream.flush().await
}

/// Memory is taken as the bytes come, and not on the word of the length.
pub(crate) async fn read_frame(
    stream: &mut (impl AsyncRead + Unpin),
    limit: usize,
) -> io::Result<Vec<u8>> {
    let len = stream.read_u32().await? as usize;
    if len > limit {
        return Err(io::Error::new(ErrorKind::InvalidData, "a message is too long"));
    }
    let mut bytes = Vec::with_capacity(len.min(4096));
    if stream.take(len as u64).read_to_end(&mut bytes).await? < len {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(bytes)
}

pub(crate) async fn receive<T: DeserializeOwned>(
    stream: &mut (impl AsyncRead + Unpin),
    limit: usize,
) -> io::Result<T> {
    let bytes = read_frame(stream, limit).await?;
    serde_json::from_slice(&bytes).map_err(|_| invalid("a message cannot be read"))
}

pub(super) fn invalid(reason: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason)
}
