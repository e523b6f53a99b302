//! One primary with its replicas and the other sentinels that watch it.

mod discovery;
mod election;
mod failover;
mod repair;
mod restart;
mod watch;

pub(crate) use failover::{Failover, Phase};
pub use watch::is_own_client_name;

use crate::address::Address;
use crate::io::{Level, Millis, Words};
use crate::link::Expected;
use crate::member::{Kind, Member, Vote};
use crate::settings::Options;
use crate::shared::Shared;
use crate::stored::StoredGroup;

pub(crate) const PRIMARY: usize = 0;

pub(crate) struct Group {
    pub serial: u64,
    pub name: String,
    pub options: Options,
    /// The epoch of the failover that made the primary. The highest wins.
    pub config_epoch: u64,
    pub vote: Vote,
    /// The primary comes first. Only a switch or a reset changes an index.
    pub members: Vec<Member>,
    /// Objectively down: a quorum says so.
    pub agreed_down_since: Option<Millis>,
    pub failover: Option<Failover>,
    /// It starts no election before this, as another failover may be running.
    stands_at: Millis,
    /// It was the last leader and found no replica, so it need not wait once there is one.
    awaits_replica: bool,
    pub wake_at: Millis,
}

impl Group {
    pub fn new(cx: &mut Shared, stored: StoredGroup) -> Self {
        let mut members = vec![Member::new(Kind::Primary, stored.primary, cx.now)];
        members
            .extend(stored.replicas.into_iter().map(|it| Member::new(Kind::Replica, it, cx.now)));
        members.extend(stored.peers.into_iter().map(|(at, id)| Member::new_peer(at, id, cx.now)));
        members.iter().for_each(|member| _ = cx.look_up(&member.address));
        let group = Self {
            serial: cx.serial(),
            name: stored.name,
            options: stored.options,
            config_epoch: stored.config_epoch,
            vote: Vote { epoch: stored.vote_epoch, leader: None },
            members,
            agreed_down_since: None,
            failover: None,
            stands_at: 0,
            awaits_replica: false,
            wake_at: 0,
        };
        let quorum = format!(" quorum {}", group.options.quorum);
        group.tell_more(cx, Level::Warning, "+monitor", PRIMARY, &quorum);
        group
    }

    pub fn stored(&self) -> StoredGroup {
        let primary = self.current_primary();
        let servers = self.members.iter().filter(|it| it.kind != Kind::Peer).map(|it| &it.address);
        StoredGroup {
            name: self.name.clone(),
            primary: primary.clone(),
            options: self.options.clone(),
            config_epoch: self.config_epoch,
            vote_epoch: self.vote.epoch,
            replicas: servers.filter(|&address| address != primary).cloned().collect(),
            peers: self
                .all(Kind::Peer)
                .map(|it| (it.address.clone(), it.peer.id.clone()))
                .collect(),
        }
    }

    /// Does all that can be done now.
    pub fn advance(&mut self, cx: &mut Shared) {
        (0..self.members.len()).for_each(|index| self.keep_links(cx, index));
        if self.is_settled(cx) {
            self.discover_replicas(cx);
            if cx.tilt_since.is_none() {
                self.review_restart(cx);
                (0..self.members.len()).for_each(|index| self.judge(cx, index));
                self.weigh_opinions(cx);
                self.consider_standing(cx);
                while self.advance_failover(cx) {}
                self.ask_peers(cx);
                self.repair(cx);
            }
        }
        (0..self.members.len()).for_each(|index| self.probe(cx, index));
    }

    pub fn stir(&mut self) {
        self.wake_at = 0;
    }

    pub fn on_tilt(&mut self, cx: &mut Shared) {
        self.members.iter_mut().for_each(|member| member.server.astray_since = None);
        self.abandon_before_promotion(cx);
        self.stir();
    }

    /// Forgets all but the primary's address, the options and the epochs.
    pub fn reset(&mut self, cx: &mut Shared) {
        let primary = Member::new(Kind::Primary, self.current_primary().clone(), cx.now);
        self.disconnect(cx);
        self.members = vec![primary];
        self.forget_failure();
        cx.disk.note_change();
        self.tell(cx, Level::Warning, "+reset-master", PRIMARY);
    }

    fn forget_failure(&mut self) {
        self.agreed_down_since = None;
        self.failover = None;
        self.stands_at = 0;
        self.awaits_replica = false;
    }

    pub fn disconnect(&mut self, cx: &mut Shared) {
        self.members.iter_mut().for_each(|member| member.disconnect(cx));
        self.stir();
    }

    /// Whether its addresses can be compared yet.
    fn is_settled(&self, cx: &Shared) -> bool {
        !self.members.iter().any(|member| cx.is_unsettled(&member.address))
    }

    /// From its promotion on this is the new primary, though the switch comes later.
    pub fn current_primary(&self) -> &Address {
        match self.failover {
            Some(Failover { phase: Phase::Repointing { promoted, .. }, .. }) => {
                &self.members[promoted].address
            }
            _ => &self.members[PRIMARY].address,
        }
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| member.kind == kind)
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.all(kind).count()
    }

    pub fn indexes(&self, kind: Kind) -> Vec<usize> {
        (0..self.members.len()).filter(|&index| self.members[index].kind == kind).collect()
    }

    fn send(&mut self, cx: &mut Shared, index: usize, words: Words, expected: Expected) {
        let member = &mut self.members[index];
        let words = if member.kind == Kind::Peer { words } else { self.options.respelt(words) };
        member.commands.send(cx, words, expected);
    }

    pub fn name_of(&self, cx: &Shared, index: usize) -> String {
        let member = &self.members[index];
        match member.kind {
            Kind::Primary => self.name.clone(),
            Kind::Replica => replica_name(&cx.shown(&member.address)),
            Kind::Peer => member.peer.id.clone(),
        }
    }

    /// A member as events name it.
    pub fn describe(&self, cx: &Shared, index: usize) -> String {
        let member = &self.members[index];
        let (name, place) = (self.name_of(cx, index), place(cx, &member.address));
        let own = format!("{} {name} {place}", member.kind.word());
        if index == PRIMARY { own } else { own + &self.suffix(cx, &self.members[PRIMARY].address) }
    }

    fn suffix(&self, cx: &Shared, primary: &Address) -> String {
        format!(" @ {} {}", self.name, place(cx, primary))
    }

    pub fn tell(&self, cx: &mut Shared, level: Level, event: &'static str, index: usize) {
        self.tell_more(cx, level, event, index, "");
    }

    pub fn tell_more(
        &self,
        cx: &mut Shared,
        level: Level,
        event: &'static str,
        index: usize,
        more: &str,
    ) {
        let detail = self.describe(cx, index) + more;
        cx.announce(level, event, detail, &self.options.notification_script);
    }

    fn alert(&self, cx: &mut Shared, event: &'static str, detail: String) {
        cx.announce(Level::Warning, event, detail, &self.options.notification_script);
    }

    fn raise_epoch(&self, cx: &mut Shared, epoch: u64) {
        if epoch > cx.epoch {
            cx.epoch = epoch;
            cx.disk.note_epoch_change();
            self.alert(cx, "+new-epoch", epoch.to_string());
        }
    }
}

fn place(cx: &Shared, address: &Address) -> String {
    let Address { host, port } = cx.shown(address);
    format!("{host} {port}")
}

fn replica_name(Address { host, port }: &Address) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
