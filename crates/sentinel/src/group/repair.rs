//! Pointing a returning primary, or a replica that follows another server, at the primary.

use super::{Group, PRIMARY};
use crate::io::Level;
use crate::member::Kind;
use crate::shared::Shared;

/// A replica that claims to be the primary may be right. The hello that says so is given this
/// many of its periods to arrive.
const HELLO_PERIODS: u64 = 4;

impl Group {
    pub(super) fn repair(&mut self, cx: &mut Shared) {
        for index in self.indexes(Kind::Replica) {
            let (primary, member) = (&self.members[PRIMARY], &self.members[index]);
            let upstream = member.server.report.upstream.as_ref();
            let is_astray = self.failover.is_none()
                && primary.is_reachable()
                && primary.server.report.is_primary
                && member.is_reachable()
                && member.commands.open.as_ref().is_some_and(|it| member.has_reported_since(it.since))
                && !upstream.is_some_and(|upstream| cx.is_unsettled(upstream))
                // The primary under a second address must not be told to follow itself.
                && (member.server.report.run_id != primary.server.report.run_id)
                && !member.follows(cx, &primary.address);
            let server = &mut self.members[index].server;
            if !is_astray {
                server.astray_since = None;
                continue;
            }
            let (wait, event) = match server.report.is_primary {
                true => (HELLO_PERIODS * cx.periods.publish, "+convert-to-slave"),
                // Until then the leader may be keeping to `parallel-syncs`.
                false => (self.options.failover_timeout, "+fix-slave-config"),
            };
            let due = *server.astray_since.get_or_insert(cx.now) + wait;
            // With `&`, both are asked for a new report at once.
            if cx.has_come(due) && self.confirm(index, due) & self.confirm(PRIMARY, due) {
                self.tell(cx, Level::Notice, event, index);
                self.order(cx, index, Some(PRIMARY));
                self.members[index].server.astray_since = None;
            }
        }
    }

    /// Whether a server's report is from this moment or later. If not, a new one is asked for.
    fn confirm(&mut self, index: usize, moment: u64) -> bool {
        let member = &mut self.members[index];
        member.server.asked_at.take_if(|asked_at| *asked_at < moment);
        member.has_reported_since(moment)
    }
}
