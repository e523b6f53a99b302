//! Leases, which keep a primary that has been replaced from serving on.
//!
//! Every node sends each voter heartbeats. A primary serves while a majority has granted one that
//! it sent within 0.9 node timeouts. A voter grants none to a node that has yet to apply its own
//! failure, or the latest change of members. So once a majority has applied a node's failure, and
//! has granted it nothing for a whole node timeout, the node either has stopped or knows.
//!
//! A node sends no heartbeat while its server cannot run commands, and so fails like a dead one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::timeout;

use super::Group;
use crate::bus::{Request, Response};
use crate::offsets::Offset;
use crate::topology::{Id, Seat, Topology};
use crate::view::View;

#[derive(Default)]
pub(crate) struct Leases {
    /// As a voter: when it last granted each node a lease, or with `false` first saw it in this boot.
    granted: BTreeMap<Seat, (Duration, bool)>,
    /// The last change of voters that it has noticed, and when. The old ones may have granted then.
    voters_changed: Option<(u64, Duration)>,
    /// As a holder: when it sent the latest heartbeat that each voter has granted.
    received: BTreeMap<Seat, Duration>,
    unanswered: BTreeMap<Seat, u8>,
    renewed: Option<Duration>,
    /// It has given its lease up, to let a successor serve.
    pub is_surrendered: bool,
}

/// With this many heartbeats under way, a voter is sent no more.
const MAX_UNANSWERED: u8 = 4;
/// The least time between two requests for every node's offset.
const OFFSETS_PERIOD: Duration = Duration::from_millis(500);

fn is_majority(voters: &[BTreeSet<Seat>], agrees: impl Fn(&Seat) -> bool) -> bool {
    !voters.is_empty()
        && voters.iter().all(|set| set.iter().filter(|it| agrees(it)).count() * 2 > set.len())
}

impl Group {
    /// When this node's lease ends. A lower timeout counts before it is announced, a higher after.
    pub(crate) fn lease(&self, view: &View) -> Duration {
        let announced = view.member().map_or(Duration::ZERO, |it| it.profile.node_timeout);
        let length = announced.min(self.node.host.profile().node_timeout) / 10 * 9;
        let leases = self.leases.lock();
        let renewed = leases.renewed.filter(|_| !leases.is_surrendered);
        renewed.map_or(Duration::ZERO, |sent| sent.saturating_add(length))
    }

    pub(crate) async fn send_heartbeats(self: &Arc<Self>) {
        let (mut views, mut last) = (self.node.views.subscribe(), None);
        let mut offsets_due = Duration::ZERO;
        loop {
            let view = self.next_turn(&mut views).await;
            let view = self.view_while_loading().unwrap_or(view);
            let (now, node_timeout) = (self.node.host.now(), self.node.host.profile().node_timeout);
            let is_due = last.as_ref().is_none_or(|(at, voters)| {
                let next = (node_timeout / 16).saturating_add(*at);
                !view.has_lease || *voters != view.voters || now >= next
            });
            let Some(index) = view.index.filter(|_| is_due) else { continue };
            // A node that is all alone has nobody to tell that it is stuck.
            if view.topology.members.len() > 1 {
                let probe = self.node.host.probe(view.is_replaceable());
                if timeout(node_timeout, probe).await.is_err() {
                    continue;
                }
            }
            let (sent, offset) = (self.node.host.now(), self.node.host.progress(false).offset);
            let offset = Some(Offset { boot: view.boot, at: sent, offset });
            last = Some((sent, view.voters.clone()));
            let voters: BTreeSet<Seat> = view.voters.iter().flatten().copied().collect();
            let informant = fastrand::choice(&voters).copied().filter(|_| sent >= offsets_due);
            if informant.is_some() {
                offsets_due = sent.saturating_add(OFFSETS_PERIOD);
            }
            for voter in voters {
                let mut leases = self.leases.lock();
                let unanswered = leases.unanswered.entry(voter).or_default();
                if *unanswered < MAX_UNANSWERED {
                    *unanswered += 1;
                    let wants_offsets = informant == Some(voter);
                    let heartbeat = Request::Renew { node: view.me, index, offset, wants_offsets };
                    tokio::spawn(Arc::clone(self).renew(voter, Arc::clone(&view), heartbeat, sent));
                }
            }
        }
    }

    /// A server adopts no view until it has loaded its data, and must not count as failed for that.
    /// Its heartbeats can go by the log meanwhile, as no view lets it serve before its restart is
    /// in there.
    fn view_while_loading(&self) -> Option<Arc<View>> {
        if self.node.view().index.is_some() {
            return None;
        }
        let is_unannounced = |view: &View| view.member().is_some_and(|it| it.boot < view.boot);
        self.node.latest_view().filter(is_unannounced).map(Arc::new)
    }

    async fn renew(self: Arc<Self>, voter: Seat, view: Arc<View>, ask: Request, sent: Duration) {
        let answer = self.ask(voter, ask).await;
        if let Some(Response::Offsets(offsets)) = &answer {
            self.node.offsets.lock().merge(offsets, &view.topology);
        }
        let mut leases = self.leases.lock();
        leases.unanswered.entry(voter).and_modify(|count| *count -= 1);
        if matches!(answer, Some(Response::Yes | Response::Offsets(_))) {
            let latest = leases.received.entry(voter).or_default();
            *latest = sent.max(*latest);
            if is_majority(&view.voters, |it| leases.received.get(it) >= Some(&sent)) {
                leases.renewed = leases.renewed.max(Some(sent));
                self.node.changed.notify_one();
            }
        }
    }

    /// This voter's answer to a heartbeat from a node that acts on the log up to `index`.
    pub(crate) fn grant(&self, node: Id, index: u64) -> bool {
        let seat = self.store.read(|contents| {
            let member = contents.applied.topology.as_ref()?.members.get(&node)?;
            (index >= member.failed_at.max(contents.membership_index())).then_some(member.seat)
        });
        let Some(seat) = seat else { return false };
        self.leases.lock().granted.insert(seat, (self.node.host.now(), true));
        true
    }

    /// Starts the clock for what is new to this voter, as it may have granted before a restart.
    pub(crate) fn review_grants(&self, topology: &Topology) {
        let (changes, now) = (self.store.read(|it| it.voter_changes), self.node.host.now());
        let mut leases = self.leases.lock();
        if leases.voters_changed.is_none_or(|(noticed, _)| noticed != changes) {
            leases.voters_changed = Some((changes, now));
        }
        let since = |seat| leases.granted.get(&seat).copied().unwrap_or((now, false));
        leases.granted = topology.members.values().map(|it| (it.seat, since(it.seat))).collect();
    }

    /// For how long this voter has granted a node nothing.
    pub(crate) fn silence(&self, seat: Seat) -> Duration {
        let granted = self.leases.lock().granted.get(&seat).copied();
        granted.map_or(Duration::ZERO, |(at, _)| self.node.host.now().saturating_sub(at))
    }

    pub(crate) fn has_granted(&self, seat: Seat) -> bool {
        self.leases.lock().granted.get(&seat).is_some_and(|(_, is_grant)| *is_grant)
    }

    /// This voter's answer to [`Request::Lapsed`]. With an index of 0, it promises nothing.
    pub(crate) async fn has_lapsed(&self, node: Id, index: u64) -> bool {
        let applied = self.store.read(|contents| contents.applied.clone());
        let Some(topology) = applied.topology.as_ref().filter(|_| applied.index() >= index) else {
            return false;
        };
        self.review_grants(topology);
        let changed = self.leases.lock().voters_changed.filter(|_| index > 0);
        let is_silent = topology.members.get(&node).is_some_and(|member| {
            let timeout = member.profile.node_timeout;
            self.silence(member.seat) >= timeout
                && changed.is_none_or(|(_, at)| self.node.host.now() >= timeout.saturating_add(at))
        });
        is_silent && (index == 0 || self.store.sync().await.is_ok())
    }

    /// Whether a majority has let a node's lease run out. With the index of its failure, that
    /// majority will also grant none before the node knows of it.
    pub(crate) async fn confirm_lapse(self: &Arc<Self>, node: Id, failed_at: Option<u64>) -> bool {
        let (voters, changed) = self.store.read(|it| (it.voters().clone(), it.membership_index()));
        let index = failed_at.map_or(0, |index| index.max(changed));
        let ask = |voter: Seat| async move {
            let answer = self.ask(voter, Request::Lapsed { node, index }).await;
            matches!(answer, Some(Response::Yes)).then_some(voter)
        };
        let mut answers: FuturesUnordered<_> = voters.iter().flatten().copied().map(ask).collect();
        let mut agreed = BTreeSet::new();
        while let Ok(Some(voter)) = timeout(self.node.patience(), answers.next()).await {
            agreed.extend(voter);
            if is_majority(&voters, |voter| agreed.contains(voter)) {
                return true;
            }
        }
        false
    }
}
