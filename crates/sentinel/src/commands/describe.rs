//! The replies that describe members. Clients read these fields by name, and some by position.

use resp::Reply;

use crate::group::{Group, PRIMARY, Phase};
use crate::machine::Sentinel;
use crate::member::{Kind, Member, Repointing};
use crate::shared::Shared;

#[derive(Default)]
struct Fields(Vec<(&'static str, String)>);

impl Fields {
    fn add(&mut self, name: &'static str, value: impl ToString) -> &mut Self {
        self.0.push((name, value.to_string()));
        self
    }

    fn add_some(&mut self, name: &'static str, value: Option<impl ToString>) -> &mut Self {
        self.0.extend(value.map(|value| (name, value.to_string())));
        self
    }
}

impl Group {
    pub(super) fn portray_all(&self, cx: &Shared, kind: Kind, reply: &mut Reply) {
        let mut indexes = self.indexes(kind);
        indexes.retain(|&index| self.members[index].server.report.is_announced);
        reply.array(indexes.len());
        indexes.into_iter().for_each(|index| self.portray(cx, index, reply));
    }

    pub(super) fn portray(&self, cx: &Shared, index: usize, reply: &mut Reply) {
        let Member { kind, address, commands, pulse, server, peer, .. } = &self.members[index];
        let (address, age, mut fields) = (cx.shown(address), |at| cx.now - at, Fields::default());
        let is_primary = index == PRIMARY;
        let state = self.failover.filter(|_| is_primary).map(|failover| match failover.phase {
            Phase::Electing | Phase::Appointed => "wait_start",
            Phase::Choosing => "select_slave",
            Phase::Promoting { sent_on: None, .. } => "send_slaveof_noone",
            Phase::Promoting { .. } => "wait_promotion",
            Phase::Repointing { .. } => "reconf_slaves",
        });
        fields
            .add("name", self.name_of(cx, index))
            .add("ip", address.host)
            .add("port", address.port)
            .add("runid", if *kind == Kind::Peer { &peer.id } else { &server.report.run_id })
            .add("flags", self.flags(index))
            .add("link-pending-commands", commands.open.as_ref().map_or(0, |it| it.pending.len()))
            .add("link-refcount", 1)
            .add_some("failover-state", state)
            .add("last-ping-sent", pulse.silent_since.map_or(0, age))
            .add("last-ok-ping-reply", age(pulse.replied_well_at))
            .add("last-ping-reply", age(pulse.replied_at))
            .add_some("s-down-time", pulse.down_since.map(age))
            .add_some("o-down-time", self.agreed_down_since.filter(|_| is_primary).map(age))
            .add("down-after-milliseconds", self.options.down_after);
        if *kind != Kind::Peer {
            let role = if server.report.is_primary { Kind::Primary } else { Kind::Replica };
            fields
                .add("info-refresh", server.reported_at.map_or(0, age))
                .add("role-reported", role.word())
                .add("role-reported-time", age(server.role_since));
        }
        let (options, report) = (&self.options, &server.report);
        let path =
            |path: &[u8]| (!path.is_empty()).then(|| String::from_utf8_lossy(path).into_owned());
        match kind {
            Kind::Primary => fields
                .add("config-epoch", self.config_epoch)
                .add("num-slaves", self.count(Kind::Replica))
                .add("num-other-sentinels", self.count(Kind::Peer))
                .add("quorum", options.quorum)
                .add("failover-timeout", options.failover_timeout)
                .add("parallel-syncs", options.parallel_syncs)
                .add_some("notification-script", path(&options.notification_script))
                .add_some("client-reconfig-script", path(&options.reconfig_script)),
            Kind::Replica => fields
                .add("master-link-down-time", report.unlinked_seconds.saturating_mul(1000))
                .add("master-link-status", if report.is_linked { "ok" } else { "err" })
                .add("master-host", report.upstream.as_ref().map_or("?", |it| &it.host))
                .add("master-port", report.upstream.as_ref().map_or(0, |it| it.port))
                .add("slave-priority", report.priority)
                .add("slave-repl-offset", report.offset)
                .add("replica-announced", u8::from(report.is_announced)),
            Kind::Peer => fields
                .add("last-hello-message", age(peer.heard_at))
                .add("voted-leader", peer.vote.leader.as_deref().unwrap_or("?"))
                .add("voted-leader-epoch", peer.vote.epoch),
        };
        reply.map(fields.0.len());
        for (name, value) in fields.0 {
            reply.bulk(name);
            reply.bulk(value);
        }
    }

    fn flags(&self, index: usize) -> String {
        let (member, is_primary) = (&self.members[index], index == PRIMARY);
        let has_links =
            member.commands.is_open() && (member.kind == Kind::Peer || member.hellos.is_open());
        let promoted = match self.failover.map(|failover| failover.phase) {
            Some(Phase::Promoting { chosen: it, .. } | Phase::Repointing { promoted: it, .. }) => {
                Some(it)
            }
            _ => None,
        };
        let repointing = member.server.repointing;
        let flags = [
            ("s_down", member.is_down()),
            ("o_down", is_primary && self.agreed_down_since.is_some()),
            (member.kind.word(), true),
            ("disconnected", !has_links),
            ("master_down", member.peer.agreed_at.is_some()),
            ("failover_in_progress", is_primary && self.failover.is_some()),
            ("promoted", promoted == Some(index)),
            ("reconf_sent", matches!(repointing, Repointing::Sent(_))),
            ("reconf_inprog", repointing == Repointing::Syncing),
            ("reconf_done", repointing == Repointing::Done),
            ("script_kill_sent", member.pulse.was_told_to_kill_script),
            ("master_reboot", member.pulse.loading_since.is_some()),
        ];
        flags.iter().filter(|flag| flag.1).map(|flag| flag.0).collect::<Vec<_>>().join(",")
    }
}

impl Sentinel {
    pub(super) fn info_cache(&self, names: &[&[u8]], reply: &mut Reply) {
        let named = self.groups.values().filter(|group| names.contains(&group.name.as_bytes()));
        reply.array(2 * named.clone().count());
        for group in named {
            reply.bulk(&group.name);
            reply.array(1 + group.count(Kind::Replica));
            for Member { server, .. } in group.members.iter().filter(|it| it.kind != Kind::Peer) {
                reply.array(2);
                reply.count(server.reported_at.map_or(0, |at| self.cx.now - at) as usize);
                reply.bulk_or_null(server.info.as_ref());
            }
        }
    }
}
