//! What a primary knows of each of its replicas.

use std::sync::Arc;
use std::time::Instant;

use config::Config;
use engine::{ClientHandle, Engine, ReplicaHandshake};

use super::history::Position;
use super::shard::Member;
use super::spool::Piece;
use super::transfer::Reader;
use super::{Replication, State};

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
    pub handle: Arc<ClientHandle>,
    pub handshake: ReplicaHandshake,
    /// In a cluster, who it is.
    pub member: Option<Member>,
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
    pub fn new(
        handle: Arc<ClientHandle>,
        handshake: ReplicaHandshake,
        member: Option<Member>,
    ) -> Self {
        Self {
            handle,
            handshake,
            member,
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
        let address = &self.handle.origin.address;
        let host = address.rsplit_once(':').map_or(&**address, |(host, _)| host);
        self.handshake.host.as_deref().unwrap_or(host.trim_matches(['[', ']']))
    }

    /// Valkey stores fields' deadlines in a layout of its own, and cannot read Redis's.
    pub fn needs_valkey_format(&self) -> bool {
        self.handshake.reads_valkey_9 && !self.handshake.is_russet
    }

    pub fn name(&self) -> String {
        format!("{}:{}", self.host(), self.handshake.port)
    }

    pub fn is_online(&self) -> bool {
        self.phase == Phase::Online && !self.handle.is_killed()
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
        std::mem::take(&mut self.replicas).values().for_each(|replica| replica.handle.kill());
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
            engine.keyspace.replication_log.arm();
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
        state.open_gate(&self.gate);
        if state.failover.is_some() || state.shutdown.is_some() {
            self.changed.notify_all();
        }
        drop(state);
        self.confirmations.send_replace(());
        if has_synced_more {
            self.persistence.aof.review_requests();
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
