//! Agreeing that the primary is down, and electing the one sentinel that replaces it.

use resp::Value;

use super::{Failover, Group, PRIMARY, Phase};
use crate::hello::valid_id;
use crate::io::{Level, Millis, words};
use crate::link::Expected;
use crate::member::{Kind, Member, Vote};
use crate::shared::{LAST_EPOCH, Shared};

/// The others see a failure at nearly the same moment, so one that does not agree yet is asked
/// again this soon at first.
const FIRST_ASK_PAUSE: Millis = 10;
/// For how many periods of asking an opinion counts.
const OPINION_PERIODS: u64 = 5;
/// Sentinels stand in the order of their ids, this far apart, so that the first mostly has every
/// vote before the second would split them.
const TURN: Millis = 100;
/// The most by which waits are lengthened at random, so that they do not end together.
const JITTER: Millis = 1000;

impl Group {
    /// Of all the sentinels ever seen, whether they answer or not.
    pub fn majority(&self) -> usize {
        let sentinels = self.count(Kind::Peer) + 1;
        sentinels / 2 + 1
    }

    pub(super) fn ask_peers(&mut self, cx: &mut Shared) {
        let Some(down_since) = self.members[PRIMARY].pulse.down_since else { return };
        let epoch = match self.failover {
            Some(Failover { phase: Phase::Electing, .. }) if !cx.disk.has_epochs() => return,
            Some(Failover { phase: Phase::Electing, epoch, .. }) => epoch,
            _ => 0,
        };
        let expected = Expected::Opinion { config_epoch: self.config_epoch, epoch };
        let soon = ((cx.now - down_since) / 2).max(FIRST_ASK_PAUSE).min(cx.periods.ask);
        for index in self.indexes(Kind::Peer) {
            let Member { commands, peer, .. } = &mut self.members[index];
            let period = if peer.agreed_at.is_some() { cx.periods.ask } else { soon };
            if commands.is_open()
                && !commands.awaits(expected)
                && cx.is_due(&mut peer.asked_at, period)
            {
                let primary = cx.shown(&self.members[PRIMARY].address);
                let candidate = if epoch > 0 { &cx.id } else { "*" };
                let (port, epoch) = (primary.port.to_string(), epoch.to_string());
                let question = "is-master-down-by-addr";
                let question =
                    words(["SENTINEL", question, &primary.host, &port, &epoch, candidate]);
                self.send(cx, index, question, expected);
            }
        }
    }

    pub(super) fn on_opinion(
        &mut self,
        cx: &mut Shared,
        index: usize,
        config_epoch: u64,
        asked_epoch: u64,
        items: &[Value],
    ) {
        let [Value::Integer(is_down), Value::Text(leader), Value::Integer(epoch)] = items else {
            return;
        };
        let peer = &mut self.members[index].peer;
        if config_epoch != self.config_epoch || peer.is_displaced {
            return;
        }
        peer.agreed_at = (*is_down == 1).then_some(cx.now);
        peer.answered_epoch = peer.answered_epoch.max(asked_epoch);
        let epoch = u64::try_from(*epoch).unwrap_or(0);
        if let Some(leader) = valid_id(leader).filter(|_| epoch != peer.vote.epoch) {
            cx.log(Level::Notice, format!("{} voted for {leader} {epoch}", peer.id));
            peer.vote = Vote { epoch, leader: Some(leader) };
        }
        self.raise_epoch(cx, epoch);
    }

    /// Decides whether the primary is objectively down.
    pub(super) fn weigh_opinions(&mut self, cx: &mut Shared) {
        let is_down = self.members[PRIMARY].is_down();
        let mut agreeing = usize::from(is_down);
        for member in &mut self.members {
            let lifetime = OPINION_PERIODS * cx.periods.ask;
            member.peer.agreed_at.take_if(|at| !is_down || cx.has_come(*at + lifetime));
            agreeing += usize::from(member.peer.agreed_at.is_some());
        }
        let quorum = self.options.quorum;
        match self.agreed_down_since {
            None if agreeing >= quorum => {
                self.agreed_down_since = Some(cx.now);
                let more = format!(" #quorum {agreeing}/{quorum}");
                self.tell_more(cx, Level::Warning, "+odown", PRIMARY, &more);
            }
            Some(_) if agreeing < quorum => {
                self.agreed_down_since = None;
                self.tell(cx, Level::Warning, "-odown", PRIMARY);
            }
            _ => {}
        }
    }

    pub(super) fn consider_standing(&mut self, cx: &mut Shared) {
        let (Some(since), None) = (self.agreed_down_since, &self.failover) else { return };
        let before = self.all(Kind::Peer).filter(|it| it.is_reachable() && it.peer.id < cx.id);
        let own_turn = since + TURN * before.count() as u64;
        let may_retry = self.awaits_replica && self.best_replica(cx).is_some();
        if cx.has_come(if may_retry { own_turn } else { own_turn.max(self.stands_at) }) {
            self.stand(cx, Phase::Electing);
        }
    }

    /// Opens a new epoch with a vote for itself. Says whether there was one left.
    pub fn stand(&mut self, cx: &mut Shared, phase: Phase) -> bool {
        if cx.epoch == LAST_EPOCH {
            return false;
        }
        let epoch = cx.epoch + 1;
        self.raise_epoch(cx, epoch);
        self.tell(cx, Level::Warning, "+try-failover", PRIMARY);
        self.cast_vote(cx, epoch, cx.id.clone());
        self.failover = Some(Failover { epoch, phase, since: cx.now });
        self.members.iter_mut().for_each(|member| member.peer.asked_at = None);
        self.stir();
        true
    }

    /// Votes for a candidate if it is the first to ask in its epoch.
    pub fn consider_vote(&mut self, cx: &mut Shared, epoch: u64, candidate: String) {
        self.raise_epoch(cx, epoch);
        // A leader at work does not help a second one to start.
        let is_leading = self.failover.is_some_and(|it| it.phase != Phase::Electing);
        if epoch > self.vote.epoch.max(self.config_epoch) && !is_leading {
            self.abandon_before_promotion(cx);
            self.cast_vote(cx, epoch, candidate);
            self.stir();
        }
    }

    fn cast_vote(&mut self, cx: &mut Shared, epoch: u64, leader: String) {
        self.alert(cx, "+vote-for-leader", format!("{leader} {epoch}"));
        self.vote = Vote { epoch, leader: Some(leader) };
        cx.disk.note_epoch_change();
        self.stand_again_after(cx, 2 * self.options.failover_timeout);
        self.awaits_replica = false;
    }

    pub(super) fn stand_again_after(&mut self, cx: &mut Shared, wait: Millis) {
        self.stands_at = cx.now + wait + cx.random.u64(1..=JITTER);
        cx.wake_by(self.stands_at);
    }

    /// The votes known for a sentinel in an epoch in which this one stands.
    fn votes_for(&self, leader: &str, epoch: u64) -> usize {
        let votes = self.all(Kind::Peer).map(|it| &it.peer.vote).chain([&self.vote]);
        votes.filter(|vote| vote.epoch == epoch && vote.leader.as_deref() == Some(leader)).count()
    }

    /// Says whether the election has been won.
    pub(super) fn count_votes(&mut self, cx: &mut Shared, epoch: u64, since: Millis) -> bool {
        let needed = self.majority().max(self.options.quorum);
        let is_back = !self.members[PRIMARY].is_down();
        let timeout = cx.periods.election_timeout.min(self.options.failover_timeout);
        let has_timed_out = cx.has_come(since + timeout);
        if !is_back && !has_timed_out && self.votes_for(&cx.id, epoch) >= needed {
            return cx.disk.has_epochs();
        }
        let answered = self.all(Kind::Peer).filter(|it| it.peer.answered_epoch == epoch).count();
        let has_winner = |it: &Member| self.votes_for(&it.peer.id, epoch) >= self.majority();
        let has_winner = self.all(Kind::Peer).any(has_winner);
        // Had anyone won unseen, the new primary would have been announced by now.
        let is_split = answered + 1 >= needed && cx.has_come(since + cx.periods.ask.min(timeout));
        if (is_back || is_split) && !has_winner {
            self.stand_again_after(cx, 0);
        } else if !has_timed_out && !is_back {
            return false;
        }
        self.abandon_before_promotion(cx);
        false
    }
}
