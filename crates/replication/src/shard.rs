//! Replication within a cluster's shard: who may follow this primary, and whom its replies wait for.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use cluster::{Id, Position, Profile, Progress, View};
use config::Config;
use engine::Engine;
use engine::prelude::*;

use super::gate::Gate;
use super::role::Stage;
use super::{Replication, State};

/// A node and its boot.
pub type Member = (Id, u64);

#[derive(Default)]
pub struct Shard {
    /// This node, and its term, while it is the appointed primary.
    appointed: Option<(Id, u64)>,
    replicas: BTreeSet<Id>,
    in_sync: Vec<Member>,
    joining: Option<Member>,
    /// While replies are held to the in-sync set: the offset and the replication log's step where that began.
    /// Nothing is answered before all have that, as this node may be ahead of them from the start.
    floor: Option<(u64, u64)>,
    pub is_handing_over: bool,
}

impl Shard {
    fn waited(&self) -> impl Iterator<Item = Member> {
        self.in_sync.iter().copied().chain(self.joining)
    }

    pub fn lacks_replicas(&self) -> bool {
        self.floor.is_some() && self.in_sync.is_empty()
    }

    /// Checks a replica that has said who it is and whom it wants.
    pub fn admit(&self, (node, _): Member, primary: Id) -> Result {
        if self.appointed.is_some_and(|(own, _)| own == primary) && self.replicas.contains(&node) {
            return Ok(());
        }
        Err(Error::coded("NOMASTERLINK This node is not that replica's appointed primary"))
    }

    /// A full sync may cost a replica its data, and so is not for one that could be promoted.
    pub fn allow_full_sync(&self, member: Member) -> Result {
        if self.waited().any(|waited| waited == member) {
            return Err(Error::coded("NOMASTERLINK The replica must first leave the in-sync set"));
        }
        Ok(())
    }
}

impl State {
    fn confirmed(&self) -> impl Iterator<Item = (Member, u64)> {
        let online = self.replicas.values().filter(|replica| replica.is_online());
        online.filter_map(|replica| Some((replica.member?, replica.acked?)))
    }

    /// Opens the gate as far as the replicas have come.
    pub(super) fn open_gate(&self, gate: &Gate) {
        let Some((start, first_step)) = self.shard.floor else { return };
        let has = |member| self.confirmed().filter(|it| it.0 == member).map(|it| it.1).max();
        match self.shard.waited().map(has).min() {
            None => gate.readable.store(u64::MAX, SeqCst),
            Some(Some(offset)) if offset >= start => {
                let next = self.history.step_before(offset).max(first_step) + 1;
                gate.readable.fetch_max(next, SeqCst);
                if !self.shard.in_sync.is_empty() {
                    gate.writable.fetch_max(next, SeqCst);
                }
            }
            Some(_) => return,
        }
        gate.wake();
    }
}

/// A node's port for plain clients or for those over TLS, or the one that it has.
pub fn port_of(profile: &Profile, is_tls: bool) -> u16 {
    if is_tls && profile.tls_port != 0 || profile.port == 0 {
        profile.tls_port
    } else {
        profile.port
    }
}

fn address_of(primary: &cluster::Member, uses_tls: bool) -> (String, u16) {
    (primary.profile.ip.clone(), port_of(&primary.profile, uses_tls))
}

impl Replication {
    pub fn view(&self) -> Option<Arc<View>> {
        self.view.read().clone()
    }

    /// The address of this replica's primary.
    pub(super) fn primary_in_cluster(&self, config: &Config) -> Option<(String, u16)> {
        Some(address_of(self.view()?.upstream()?.1, config.tls_replication))
    }

    /// What a replica tells its primary: who it is, in which boot, and whom it wants.
    pub(super) fn introduction(&self) -> Option<String> {
        let view = self.view()?;
        let primary = view.upstream().map_or(view.me, |(primary, _)| primary);
        Some(format!("{}:{}:{primary}", view.me, view.boot))
    }

    pub(super) fn has_strong_primary(&self) -> bool {
        self.view().is_some_and(|view| view.upstream().is_some_and(|(_, it)| it.profile.is_strong))
    }

    /// Takes the role that a view gives. The caller is alone with the keyspace.
    pub fn take_role(
        self: &Arc<Self>,
        engine: &Arc<Engine>,
        step: &mut Step,
        old: &View,
        view: &View,
    ) -> Result {
        let uses_tls = step.config().tls_replication;
        let primary = view.upstream().map(|(_, member)| address_of(member, uses_tls));
        let present = self.state.lock().upstream.as_ref().map(|it| (it.host.clone(), it.port));
        let [old_shard, shard] = [old, view].map(|view| view.member().map(|member| member.shard));
        let [old_id, id] = [old, view].map(|view| view.upstream().map(|(id, _)| id));
        match primary {
            Some((host, port)) if present != Some((host.clone(), port)) || old_id != id => {
                self.follow(engine, step, host, port)?;
            }
            // One that is forgotten stays what it was until it is reset.
            None if shard.is_some() => self.lead(engine, step)?,
            _ => {}
        }
        let gate = &self.gate;
        let mut state = self.current(engine);
        if let Some(upstream) = state.upstream.as_mut().filter(|_| old_shard != shard) {
            upstream.down_since = None;
        }
        let (led, boot_of) = (view.appointment(), |id| Some(view.topology.members.get(id)?.boot));
        let appointed = led.map(|shard| (view.me, shard.term));
        let is_guarded = led.is_some_and(|shard| shard.is_strong && shard.may_have_keys());
        let is_same_term = state.shard.appointed == appointed;
        let floor = state.shard.floor.filter(|_| is_same_term && is_guarded);
        if floor.is_none() {
            gate.reset(if is_guarded { 0 } else { u64::MAX });
        }
        let in_sync = led.iter().flat_map(|shard| &shard.in_sync);
        let replicas = led.iter().flat_map(|shard| view.topology.replicas(shard));
        state.shard = Shard {
            appointed,
            replicas: replicas.map(|(node, _)| node).collect(),
            in_sync: in_sync.filter_map(|node| Some((*node, boot_of(node)?))).collect(),
            joining: state.shard.joining.filter(|_| is_same_term),
            floor: floor.or(is_guarded
                .then(|| (state.history.now.offset, engine.keyspace.replication_log.last()))),
            is_handing_over: view.is_handing_over(),
        };
        state.open_gate(gate);
        drop(state);
        self.update_restrictions(engine, &engine.config());
        Ok(())
    }

    pub fn wait_for_joiner(&self, engine: &Engine, joining: Option<Member>) {
        let (mut state, gate) = (self.current(engine), &self.gate);
        state.shard.joining = joining;
        if joining.is_some() && state.shard.floor.is_some() {
            gate.readable.fetch_min(engine.keyspace.replication_log.last() + 1, SeqCst);
        }
        state.open_gate(gate);
    }

    pub fn progress(&self, engine: &Engine, asks: bool) -> Progress {
        let mut state = self.current(engine);
        let offset = state.history.now.offset;
        if asks {
            self.ask(&mut state, offset);
        }
        Progress { offset, confirmed: state.confirmed().collect() }
    }

    /// A replica's offset if its data is from its shard, and when it last had a link.
    pub fn standing(&self) -> Option<(u64, Instant)> {
        let state = self.state.lock();
        let upstream = state.upstream.as_ref()?;
        let linked = match upstream.stage {
            Stage::Connected => Instant::now(),
            _ => upstream.down_since?,
        };
        Some((state.history.now.offset, linked))
    }

    /// Where a replica's data stands, or where that of a restarted primary's snapshot did.
    pub fn position_of_data(&self) -> Option<Position> {
        let state = self.state.lock();
        let history = &state.history;
        history.backlog.as_ref()?;
        let (id, offset) = match state.upstream {
            Some(_) => (&history.now.id, history.now.offset),
            None => history.previous.as_ref().map(|(id, offset)| (id, *offset))?,
        };
        Some(Position { history: Id::parse(id.as_bytes())?, offset })
    }
}
