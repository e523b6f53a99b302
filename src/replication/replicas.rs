//! What a primary knows of each of its replicas.

use std::sync::Arc;
use std::time::Instant;

use engine::config::Config;
use engine::{Engine, Peer};

use super::history::Position;
use super::spool::Piece;
use super::transfer::Reader;
use super::{Replication, State};
use crate::persistence::Persistence;

/// What a replica has said of itself through REPLCONF.
#[derive(Clone, Default)]
pub struct Wishes {
    pub host: Option<String>,
    pub port: u16,
    /// It takes a snapshot that ends with a mark, instead of starting with its length.
    pub takes_marks: bool,
    /// It follows a change of the stream's id.
    pub takes_new_ids: bool,
    pub is_russet: bool,
    /// It has given a version of 9 or later, as Valkey does and Redis does not.
    pub reads_valkey_9: bool,
    pub only_snapshot: bool,
    /// With a filter, the snapshot has no keys, and has the functions only if this says so.
    pub filter: Option<bool>,
    /// It has sent SYNC, and so acknowledges nothing.
    pub is_mute: bool,
    /// In a cluster: who it is, and the primary that it wants.
    pub member: Option<(super::shard::Member, cluster::Id)>,
}

impl Wishes {
    /// Valkey stores fields' deadlines in a layout of its own, and cannot read Redis's.
    pub fn needs_valkey_format(&self) -> bool {
        self.reads_valkey_9 && !self.is_russet
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Waiting,
    Receiving,
    Online,
}

/// How a replica's stream begins.
pub enum Start {
    /// With the stream's id.
    Resumed(String),
    Snapshot(Position, Reader),
}

pub struct Replica {
    pub peer: Arc<Peer>,
    pub wishes: Wishes,
    pub phase: Phase,
    /// For its sender to take.
    pub start: Option<Start>,
    /// How much of the stream it has been sent, once it is known where it starts.
    pub cursor: Option<u64>,
    /// How much it has confirmed, and how much of that its append-only file has.
    pub acked: Option<u64>,
    pub synced: Option<u64>,
    /// When it last sent anything.
    pub heard: Instant,
    /// It has yet to reach the end of the stream for the first time.
    pub is_catching_up: bool,
}

impl Replica {
    pub fn new(peer: Arc<Peer>, wishes: Wishes) -> Self {
        Self {
            peer,
            wishes,
            phase: Phase::Waiting,
            start: None,
            cursor: None,
            acked: None,
            synced: None,
            heard: Instant::now(),
            is_catching_up: true,
        }
    }

    pub fn host(&self) -> &str {
        let address = &self.peer.origin.address;
        let host = address.rsplit_once(':').map_or(&**address, |(host, _)| host);
        self.wishes.host.as_deref().unwrap_or(host.trim_matches(['[', ']']))
    }

    pub fn name(&self) -> String {
        format!("{}:{}", self.host(), self.wishes.port)
    }

    pub fn is_online(&self) -> bool {
        self.phase == Phase::Online && !self.peer.is_killed()
    }

    pub fn has(&self, offset: u64) -> bool {
        self.is_online() && self.acked >= Some(offset)
    }
}

impl State {
    pub(super) fn good_replicas(&self, config: &Config) -> usize {
        let is_in_touch =
            |it: &Replica| it.heard.elapsed().as_secs() <= config.min_replicas_max_lag;
        self.replicas.values().filter(|it| it.is_online() && is_in_touch(it)).count()
    }

    /// Has every replica connect again, and so learn what has become of the stream.
    pub(super) fn drop_replicas(&mut self) {
        std::mem::take(&mut self.replicas).values().for_each(|replica| replica.peer.kill());
    }

    fn read(&mut self, engine: &Engine, id: u64) -> Option<Piece> {
        self.drain(engine);
        let replica = self.replicas.get_mut(&id)?;
        let cursor = replica.cursor.as_mut()?;
        let piece = self.history.backlog.as_ref()?.read(*cursor);
        *cursor += piece.as_ref().map_or(0, Piece::len) as u64;
        replica.is_catching_up &= *cursor < self.history.now.offset;
        piece
    }
}

impl Replication {
    /// The next bytes for a replica. If there are none, the senders are woken when there are.
    pub(super) fn read(&self, engine: &Engine, id: u64, backlog_size: usize) -> Option<Piece> {
        let mut state = self.state.lock();
        let piece = state.read(engine, id).or_else(|| {
            engine.feed.arm();
            state.read(engine, id)
        });
        state.trim(backlog_size);
        piece
    }

    /// Changes what is known of a replica, and has everyone who waits for one look again.
    pub(super) fn update(&self, engine: &Engine, id: u64, change: impl FnOnce(&mut Replica)) {
        let mut state = self.state.lock();
        let Some(replica) = state.replicas.get_mut(&id) else { return };
        let synced = replica.synced;
        change(replica);
        let has_synced_more = replica.synced > synced;
        state.answer_waits();
        state.open_gate(&crate::cluster::Cluster::of(engine).gate);
        if state.failover.is_some() || state.shutdown.is_some() {
            self.changed.notify_all();
        }
        drop(state);
        if has_synced_more {
            Persistence::of(engine).aof.review_requests();
        }
        let config = engine.config();
        if config.min_replicas_to_write > 0 {
            self.update_restrictions(engine, &config);
        }
    }

    pub(super) fn remove(&self, engine: &Engine, id: u64) {
        self.state.lock().replicas.remove(&id);
        self.changed.notify_all();
        self.update_restrictions(engine, &engine.config());
    }
}
