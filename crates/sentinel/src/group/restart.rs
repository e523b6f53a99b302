//! A primary that has restarted with less data, before anyone found it down.
//!
//! Its replicas would copy it, and so lose what they have. It therefore counts as down while one
//! that stayed running holds more of the same history, and the failover promotes such a replica.

use super::{Group, PRIMARY};
use crate::io::Millis;
use crate::member::{Kind, Member, Restart};
use crate::report::Report;
use crate::shared::Shared;

/// After this long, the restarted primary's own writes count for more than what it has lost.
const RESTART_WINDOW: Millis = 30_000;

impl Group {
    /// Notes what a server's new report says of restarts. `earlier` is the one before it, which
    /// was made at `earlier_at`.
    pub(super) fn note_history(
        &mut self,
        cx: &mut Shared,
        index: usize,
        earlier: &Report,
        earlier_at: Option<Millis>,
    ) {
        let follows = self.members[index].follows(cx, &self.members[PRIMARY].address);
        let server = &mut self.members[index].server;
        let report = &server.report;
        let is_new_run = report.run_id != earlier.run_id;
        if index != PRIMARY {
            if follows && (report.is_linked || report.is_delaying) {
                server.copied_history = Some(report.history.clone());
            } else if is_new_run {
                server.copied_history = None;
            }
            return;
        }
        let uptime = report.uptime_seconds.saturating_mul(1000);
        let has_just_started = (is_new_run || earlier.is_loading) && !report.is_loading;
        // A sentinel that has just started itself has only the uptime to go by.
        let is_young = uptime < RESTART_WINDOW || report.is_loading;
        if is_new_run && (!earlier.run_id.is_empty() || is_young) {
            let started_at = cx.now.saturating_sub(uptime);
            let last_alive_at = earlier_at.unwrap_or(started_at);
            server.restart = Some(Restart { last_alive_at, noticed_at: cx.now });
        } else if let Some(restart) = server.restart.as_mut().filter(|_| earlier.is_loading) {
            restart.noticed_at = cx.now;
        }
        if has_just_started {
            self.members[1..].iter_mut().for_each(|member| member.server.asked_at = None);
        }
    }

    /// Forgets a restart once it is too long ago.
    pub(super) fn review_restart(&mut self, cx: &mut Shared) {
        let server = &mut self.members[PRIMARY].server;
        if !server.report.is_loading {
            server.restart.take_if(|restart| cx.has_come(restart.noticed_at + RESTART_WINDOW));
        }
    }

    /// Whether a server has yet to say what decides if a restarted primary is behind. Clients
    /// write to that primary meanwhile, perhaps only to lose it.
    pub(super) fn holds_up_restart_verdict(&self, index: usize) -> bool {
        let (primary, report) = (&self.members[PRIMARY].server, &self.members[index].server.report);
        let has_missed_the_restart = report.is_linked && report.history != primary.report.history;
        primary.restart.is_some()
            && if index == PRIMARY { report.is_loading } else { has_missed_the_restart }
    }

    /// Whether the primary has restarted, and a replica that could be promoted has more.
    pub(super) fn is_primary_behind(&self, cx: &Shared) -> bool {
        self.members[PRIMARY].server.restart.is_some()
            && self.all(Kind::Replica).any(|it| self.has_more(it) && self.is_fit(cx, it))
    }

    /// Whether a replica holds data that the primary has lost by its restart.
    pub(super) fn has_more(&self, replica: &Member) -> bool {
        let server = &self.members[PRIMARY].server;
        let (primary, report) = (&server.report, &replica.server.report);
        let Some(restart) = server.restart else { return false };
        if primary.is_loading || primary.has_loaded_aof || !primary.is_primary {
            return false;
        }
        // Another sentinel may have promoted it already, which gives its history a new name.
        let (history, offset) = match &report.earlier_history {
            Some((history, offset)) if report.is_primary => (history, *offset),
            _ => (&report.history, report.offset),
        };
        let kept = primary.earlier_history.as_ref().filter(|(kept, _)| kept == history);
        // A replica that has restarted too may have been restored from a backup on purpose.
        let was_linked = report.is_primary || report.unlinked_seconds >= 0;
        let is_same_history = replica.server.copied_history.as_ref() == Some(history)
            || kept.is_some() && was_linked && !report.is_primary;
        is_same_history
            && !history.is_empty()
            && *history != primary.history
            && !report.is_linked
            && replica.has_reported_since(restart.noticed_at)
            && kept.is_none_or(|&(_, kept)| offset > kept)
    }
}
