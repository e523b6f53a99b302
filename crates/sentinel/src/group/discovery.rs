//! Learning of replicas from INFO, and of sentinels and newer configurations from hellos.

use std::mem;
use std::net::IpAddr;

use super::{Failover, Group, PRIMARY, Phase, place};
use crate::address::{Address, Lookup};
use crate::hello::Hello;
use crate::io::{Level, words};
use crate::member::{Kind, Member, Repointing};
use crate::shared::Shared;
use crate::stored::MAX_MEMBERS;

impl Group {
    pub(super) fn discover_replicas(&mut self, cx: &mut Shared) {
        for address in mem::take(&mut self.members[PRIMARY].server.report.replicas) {
            match cx.look_up(&address) {
                Lookup::Pending => self.members[PRIMARY].server.report.replicas.push(address),
                Lookup::Found
                    if self.find_server(cx, &address).is_none()
                        && self.count(Kind::Replica) < MAX_MEMBERS =>
                {
                    self.members.push(Member::new(Kind::Replica, address, cx.now));
                    self.note_new_member(cx, "+slave", self.members.len() - 1);
                }
                _ => {}
            }
        }
    }

    fn find_server(&self, cx: &Shared, address: &Address) -> Option<usize> {
        self.members.iter().position(|it| it.kind != Kind::Peer && cx.is_same(&it.address, address))
    }

    fn note_new_member(&mut self, cx: &mut Shared, event: &'static str, index: usize) {
        cx.disk.note_change();
        self.tell(cx, Level::Notice, event, index);
        self.keep_links(cx, index);
    }

    pub(super) fn hello(&self, cx: &Shared, local_ip: IpAddr) -> Hello {
        let host = match cx.settings.announce_ip.as_str() {
            "" => local_ip.to_canonical().to_string(),
            announced => announced.to_owned(),
        };
        let port = Some(cx.settings.announce_port).filter(|&port| port > 0);
        Hello {
            sender: Address { host, port: port.unwrap_or(cx.identity.port) },
            id: cx.id.clone(),
            epoch: cx.epoch,
            group: self.name.clone(),
            primary: cx.shown(self.current_primary()),
            config_epoch: self.config_epoch,
        }
    }

    /// A hello with a name that is not yet resolved is dropped. The next one will do.
    pub fn on_hello(&mut self, cx: &mut Shared, hello: Hello) {
        if hello.id == cx.id {
            return;
        }
        let lookups = [cx.look_up(&hello.sender), cx.look_up(&hello.primary)];
        if lookups[0] != Lookup::Found || !self.is_settled(cx) {
            return;
        }
        self.stir();
        let Some(sender) = self.meet(cx, hello.sender, hello.id) else { return };
        self.members[sender].peer.heard_at = cx.now;
        self.raise_epoch(cx, hello.epoch.max(hello.config_epoch));
        if hello.config_epoch > self.config_epoch && lookups[1] == Lookup::Found {
            self.adopt(cx, sender, hello.primary, hello.config_epoch);
        }
    }

    /// The index of the sentinel with this id, which is now known to be at this address.
    fn meet(&mut self, cx: &mut Shared, address: Address, id: String) -> Option<usize> {
        let peers = self.indexes(Kind::Peer);
        let known = peers.iter().copied().find(|&it| self.members[it].peer.id == id);
        if known.is_some_and(|known| cx.is_same(&self.members[known].address, &address)) {
            return known;
        }
        let ousted =
            peers.iter().copied().find(|&it| cx.is_same(&self.members[it].address, &address));
        if let Some(ousted) = ousted {
            self.tell(cx, Level::Notice, "+sentinel-invalid-addr", ousted);
            self.members[ousted].disconnect(cx);
            // It may have moved as well, so it goes on counting towards the majority.
            self.members[ousted].address.port = 0;
        }
        if let Some(known) = known {
            let Address { host, port } = cx.shown(&address);
            let more = format!(" ip {host} port {port} for {id}");
            self.tell_more(cx, Level::Notice, "+sentinel-address-switch", PRIMARY, &more);
            self.members[known].disconnect(cx);
            self.members[known] = Member::new_peer(address, id, cx.now);
            cx.disk.note_change();
            return Some(known);
        }
        let new = Member::new_peer(address, id, cx.now);
        let index = ousted.unwrap_or(self.members.len());
        match ousted {
            // It has started afresh, without its file.
            Some(_) => self.members[index] = new,
            None if peers.len() < MAX_MEMBERS => self.members.push(new),
            None => return None,
        }
        self.note_new_member(cx, "+sentinel", index);
        Some(index)
    }

    /// Takes over the outcome of another sentinel's failover.
    fn adopt(&mut self, cx: &mut Shared, sender: usize, primary: Address, config_epoch: u64) {
        if let Some(Failover { phase: Phase::Repointing { promoted, .. }, .. }) = self.failover {
            self.switch(cx, promoted);
        }
        self.config_epoch = config_epoch;
        cx.disk.note_epoch_change();
        let index = self.find_server(cx, &primary).unwrap_or_else(|| {
            if self.count(Kind::Replica) == MAX_MEMBERS {
                let last = self.members.iter().rposition(|it| it.kind == Kind::Replica);
                let last = last.expect("there are replicas");
                self.members[last].disconnect(cx);
                self.members[last] = Member::new(Kind::Replica, primary, cx.now);
                return last;
            }
            self.members.push(Member::new(Kind::Replica, primary, cx.now));
            self.members.len() - 1
        });
        if index == PRIMARY {
            return self.abandon_before_promotion(cx);
        }
        self.tell(cx, Level::Warning, "+config-update-from", sender);
        self.run_reconfig_script(cx, "observer", index);
        self.switch(cx, index);
    }

    pub(super) fn run_reconfig_script(&self, cx: &mut Shared, role: &str, new_primary: usize) {
        let [old, new] = [PRIMARY, new_primary].map(|it| cx.shown(&self.members[it].address));
        let (old_port, new_port) = (old.port.to_string(), new.port.to_string());
        let arguments = [&self.name, role, "start", &old.host, &old_port, &new.host, &new_port];
        cx.schedule_script(&self.options.reconfig_script, words(arguments));
    }

    /// Makes a replica the primary, and the primary a replica. The links stay.
    pub(super) fn switch(&mut self, cx: &mut Shared, new_primary: usize) {
        let [old, new] = [PRIMARY, new_primary].map(|it| place(cx, &self.members[it].address));
        self.alert(cx, "+switch-master", format!("{} {old} {new}", self.name));
        self.members.swap(PRIMARY, new_primary);
        for (index, kind) in [(PRIMARY, Kind::Primary), (new_primary, Kind::Replica)] {
            let Member { kind: own_kind, server, pulse, .. } = &mut self.members[index];
            *own_kind = kind;
            server.report.is_primary = index == PRIMARY;
            server.role_since = cx.now;
            server.reported_at = None;
            server.has_followed = false;
            server.report.upstream = None;
            server.report.is_linked = false;
            pulse.loading_since = None;
        }
        for member in &mut self.members {
            member.server.repointing = Repointing::NotBegun;
            member.server.astray_since = None;
            member.server.asked_at = None;
            member.greeted_at = None;
            member.server.report.replicas.clear();
            member.server.restart = None;
            member.peer.agreed_at = None;
            if member.kind != Kind::Peer {
                // So that one which is down is announced again, under its new description.
                member.pulse.down_since = None;
            }
        }
        self.forget_failure();
        cx.disk.note_change();
        for index in self.indexes(Kind::Replica) {
            self.tell(cx, Level::Notice, "+slave", index);
        }
        cx.wake_at = cx.now;
    }
}
