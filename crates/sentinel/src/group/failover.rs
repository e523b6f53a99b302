//! What the leader does: choosing a replica, promoting it, and pointing the others at it.

use std::cmp::Reverse;

use super::{Group, PRIMARY, place, replica_name};
use crate::io::{Action, Level, Millis, words};
use crate::link::Expected;
use crate::member::{Kind, Member, Repointing};
use crate::shared::Shared;

/// How long the choice waits for the newest offset of a replica that is slow to tell it.
const OFFSET_PATIENCE: Millis = 500;
/// For how many times `down-after-milliseconds` a replica may have been cut off before the failure.
const UNLINKED_ALLOWANCE: u64 = 10;

#[derive(Clone, Copy)]
pub(crate) struct Failover {
    pub epoch: u64,
    pub phase: Phase,
    /// When the phase began.
    pub since: Millis,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Electing,
    /// By SENTINEL FAILOVER, which needs no votes.
    Appointed,
    Choosing,
    /// With the time at which the link was opened that has carried the order.
    Promoting {
        chosen: usize,
        sent_on: Option<Millis>,
    },
    Repointing {
        promoted: usize,
        is_announced: bool,
    },
}

impl Group {
    /// Takes a step, and says whether another may follow at once.
    pub(super) fn advance_failover(&mut self, cx: &mut Shared) -> bool {
        let Some(Failover { epoch, phase, since }) = self.failover else { return false };
        let next = match phase {
            Phase::Electing => self.count_votes(cx, epoch, since).then(|| self.take_lead(cx)),
            Phase::Appointed if cx.has_come(since + self.options.failover_timeout) => {
                self.abandon_before_promotion(cx);
                None
            }
            Phase::Appointed => cx.disk.has_epochs().then(|| self.take_lead(cx)),
            Phase::Choosing => self.choose(cx, since),
            Phase::Promoting { chosen, sent_on } => self.promote(cx, epoch, chosen, sent_on, since),
            Phase::Repointing { promoted, is_announced: false } => self.proclaim(cx, promoted),
            Phase::Repointing { promoted, .. } => {
                self.repoint_replicas(cx, promoted, since);
                None
            }
        };
        if let Some(phase) = next {
            self.failover = Some(Failover { epoch, phase, since: cx.now });
        }
        next.is_some()
    }

    /// Gives up a failover that has not changed any server yet.
    pub(super) fn abandon_before_promotion(&mut self, cx: &mut Shared) {
        let is_early = |it: &mut Failover| {
            matches!(it.phase, Phase::Electing | Phase::Appointed | Phase::Choosing)
        };
        if self.failover.take_if(is_early).is_some() {
            self.tell(cx, Level::Warning, "-failover-abort-not-elected", PRIMARY);
        }
    }

    /// Whether the next step depends on this member's INFO.
    pub(super) fn is_waiting_for(&self, index: usize) -> bool {
        let repointing = self.members[index].server.repointing;
        match self.failover.map(|it| it.phase) {
            Some(Phase::Promoting { chosen, .. }) => chosen == index,
            _ => matches!(repointing, Repointing::Sent(_) | Repointing::Syncing),
        }
    }

    fn take_lead(&mut self, cx: &mut Shared) -> Phase {
        self.tell(cx, Level::Warning, "+elected-leader", PRIMARY);
        if cx.crashes_after_election {
            cx.actions.push_back(Action::Crash);
        }
        self.tell(cx, Level::Warning, "+failover-state-select-slave", PRIMARY);
        for index in self.indexes(Kind::Replica) {
            self.send(cx, index, words(["INFO"]), Expected::Info);
        }
        Phase::Choosing
    }

    fn choose(&mut self, cx: &mut Shared, since: Millis) -> Option<Phase> {
        let is_late = |it: &Member| {
            it.is_reachable() && it.commands.awaits(Expected::Info) && !it.has_reported_since(since)
        };
        if self.all(Kind::Replica).any(is_late) && !cx.has_come(since + OFFSET_PATIENCE) {
            return None;
        }
        let Some(chosen) = self.best_replica(cx) else {
            self.tell(cx, Level::Warning, "-failover-abort-no-good-slave", PRIMARY);
            self.failover = None;
            self.awaits_replica = true;
            cx.wake_by(self.stands_at);
            return None;
        };
        self.tell(cx, Level::Warning, "+selected-slave", chosen);
        self.tell(cx, Level::Notice, "+failover-state-send-slaveof-noone", chosen);
        Some(Phase::Promoting { chosen, sent_on: None })
    }

    pub fn best_replica(&self, cx: &Shared) -> Option<usize> {
        let mut fit = self.indexes(Kind::Replica);
        fit.retain(|&index| self.is_fit(cx, &self.members[index]));
        fit.into_iter().min_by_key(|&index| {
            let member = &self.members[index];
            let report = &member.server.report;
            // The offset of a former primary that has not synced since belongs to another history.
            let is_astray = !member.server.has_followed;
            (
                !self.has_more(member),
                is_astray,
                report.priority,
                Reverse(report.offset),
                &report.run_id,
            )
        })
    }

    /// Whether a replica may be promoted.
    pub(super) fn is_fit(&self, cx: &Shared, member: &Member) -> bool {
        let Member { pulse, server, .. } = &self.members[PRIMARY];
        // Silence counts too, as in TILT it goes unjudged.
        let restarted_at =
            server.restart.filter(|_| self.has_more(member)).map(|it| it.last_alive_at);
        let failed_at =
            [pulse.silent_since, pulse.down_since, restarted_at].into_iter().flatten().min();
        let mut outage = failed_at.map_or(0, |at| cx.now.saturating_sub(at));
        if !server.report.is_primary {
            outage = outage.max(server.role_gap.saturating_add(cx.now - server.role_since));
        }
        let allowance = outage.saturating_add(UNLINKED_ALLOWANCE * self.options.down_after);
        let lately = 5 * cx.periods.ping;
        let report_age = if pulse.down_since.is_some() { lately } else { 3 * cx.periods.info };
        member.is_reachable()
            && cx.now - member.pulse.replied_well_at <= lately
            && member.has_reported_since(cx.now.saturating_sub(report_age))
            && member.server.report.priority > 0
            && member.server.report.unlinked_for() <= allowance
    }

    fn promote(
        &mut self,
        cx: &mut Shared,
        epoch: u64,
        chosen: usize,
        sent_on: Option<Millis>,
        since: Millis,
    ) -> Option<Phase> {
        let member = &self.members[chosen];
        let is_lost = member.is_down() || epoch < self.config_epoch;
        if is_lost || cx.has_come(since + self.options.failover_timeout) {
            self.tell(cx, Level::Warning, "-failover-abort-slave-timeout", PRIMARY);
            self.failover = None;
            if is_lost {
                self.stand_again_after(cx, 0);
            }
            cx.wake_by(self.stands_at);
            return None;
        }
        if sent_on.is_some() && member.server.report.is_primary && member.has_reported_since(since)
        {
            self.config_epoch = epoch;
            cx.disk.note_epoch_change();
            self.members.iter_mut().for_each(|member| member.greeted_at = None);
            self.tell(cx, Level::Warning, "+promoted-slave", chosen);
            return Some(Phase::Repointing { promoted: chosen, is_announced: false });
        }
        let link = member.commands.open.as_ref().map(|open| open.since);
        if link.is_some() && link != sent_on {
            self.order(cx, chosen, None);
            if sent_on.is_none() {
                self.tell(cx, Level::Notice, "+failover-state-wait-promotion", chosen);
            }
            let phase = Phase::Promoting { chosen, sent_on: link };
            self.failover = Some(Failover { epoch, phase, since });
        }
        None
    }

    /// Once the new configuration is on disk, and so goes out in hellos, the rest may follow.
    fn proclaim(&mut self, cx: &mut Shared, promoted: usize) -> Option<Phase> {
        if !cx.disk.has_epochs() {
            return None;
        }
        if cx.crashes_after_promotion {
            cx.actions.push_back(Action::Crash);
        }
        self.tell(cx, Level::Warning, "+failover-state-reconf-slaves", PRIMARY);
        self.run_reconfig_script(cx, "leader", promoted);
        // The hellos go first, as an order drops every subscriber of its server.
        (0..self.members.len()).for_each(|index| self.probe(cx, index));
        // A primary that is still alive would go on taking writes, only to lose them.
        let old = &self.members[PRIMARY];
        if old.is_reachable() || old.commands.is_open() && old.server.restart.is_some() {
            let [old, new] = [PRIMARY, promoted].map(|index| &self.members[index].address);
            let name = replica_name(&cx.shown(old));
            let detail = format!("slave {name} {}{}", place(cx, old), self.suffix(cx, new));
            cx.announce(Level::Notice, "+convert-to-slave", detail, b"");
            self.order(cx, PRIMARY, Some(promoted));
        }
        Some(Phase::Repointing { promoted, is_announced: true })
    }

    fn repoint_replicas(&mut self, cx: &mut Shared, promoted: usize, since: Millis) {
        let mut others = self.indexes(Kind::Replica);
        others.retain(|&index| index != promoted);
        others.iter().for_each(|&index| self.follow_progress(cx, index, promoted));
        let state = |group: &Self, index: usize| group.members[index].server.repointing;
        others.retain(|&it| state(self, it) != Repointing::Done && !self.members[it].is_down());

        let has_timed_out = cx.has_come(since + self.options.failover_timeout);
        // Only once it is the primary can the promoted one be replaced in its turn.
        let is_over = others.is_empty() || self.members[promoted].is_down();
        if has_timed_out && !is_over {
            self.tell(cx, Level::Warning, "+failover-end-for-timeout", PRIMARY);
        }
        let mut syncing = others.iter().filter(|&&it| self.is_waiting_for(it)).count();
        for index in others.into_iter().filter(|_| !is_over) {
            if state(self, index) == Repointing::NotBegun
                && self.members[index].commands.is_open()
                && (has_timed_out || syncing < self.options.parallel_syncs)
            {
                syncing += 1;
                self.order(cx, index, Some(promoted));
                self.members[index].server.repointing = Repointing::Sent(cx.now);
                cx.wake_by(cx.now + cx.periods.repoint_timeout);
                let event =
                    if has_timed_out { "+slave-reconf-sent-be" } else { "+slave-reconf-sent" };
                self.tell(cx, Level::Notice, event, index);
            }
        }
        if is_over || has_timed_out {
            if self.agreed_down_since.is_some() {
                self.tell(cx, Level::Warning, "-odown", PRIMARY);
            }
            self.tell(cx, Level::Warning, "+failover-end", PRIMARY);
            self.switch(cx, promoted);
        }
    }

    fn follow_progress(&mut self, cx: &mut Shared, index: usize, promoted: usize) {
        loop {
            let member = &self.members[index];
            let follows = member.follows(cx, &self.members[promoted].address);
            let (next, event) = match member.server.repointing {
                Repointing::Sent(_) if follows => (Repointing::Syncing, "+slave-reconf-inprog"),
                Repointing::Sent(at) if cx.has_come(at + cx.periods.repoint_timeout) => {
                    (Repointing::Done, "-slave-reconf-sent-timeout")
                }
                Repointing::Syncing if member.server.report.is_linked => {
                    (Repointing::Done, "+slave-reconf-done")
                }
                _ => return,
            };
            self.members[index].server.repointing = next;
            self.tell(cx, Level::Notice, event, index);
        }
    }

    /// Has a server follow another, or none. Its clients are dropped, so that they ask again
    /// where the primary is.
    pub(super) fn order(&mut self, cx: &mut Shared, index: usize, upstream: Option<usize>) {
        let slaveof = match upstream.map(|it| cx.shown(&self.members[it].address)) {
            Some(address) => words(["SLAVEOF", &address.host, &address.port.to_string()]),
            None => words(["SLAVEOF", "NO", "ONE"]),
        };
        for (command, name) in [
            (words(["MULTI"]), "MULTI"),
            (slaveof, "SLAVEOF"),
            (words(["CONFIG", "REWRITE"]), "CONFIG REWRITE"),
            (words(["CLIENT", "KILL", "TYPE", "normal"]), "CLIENT KILL"),
            (words(["CLIENT", "KILL", "TYPE", "pubsub"]), "CLIENT KILL"),
            (words(["EXEC"]), "EXEC"),
        ] {
            self.send(cx, index, command, Expected::Success(name));
        }
        self.members[index].server.asked_at = None;
    }
}
