//! The deadlines of a sorted set's members.

use std::ops::Range;

use super::deadlines::Deadlines;
use super::members::Members;
use super::{Form, SortedSet};
use crate::limits::Limits;
use crate::memory::footprint::allocated;
use crate::timed::{Content, MAX_MEMBER_DEADLINE, Removed, TimedMembers};

/// The member at each rank has the deadline at that rank.
pub(super) struct Timed {
    pub(super) members: Members,
    pub(super) deadlines: Deadlines,
    /// The members that `deadlines` counts as due are hidden. There is at least one.
    pub(super) is_hiding: bool,
}

impl Timed {
    pub(super) fn heap_bytes(&self) -> usize {
        allocated(size_of::<Self>()) + self.members.heap_bytes() + self.deadlines.heap_bytes()
    }

    pub(super) fn share(&mut self) -> Box<Self> {
        let (members, deadlines) = (self.members.share(), self.deadlines.clone());
        Box::new(Self { members, deadlines, is_hiding: false })
    }

    /// A member's rank among those that are not due, and its score, unless it is due itself.
    #[inline(never)]
    pub(super) fn visible_rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        let (rank, score) = self.members.rank(member)?;
        (!self.deadlines.is_due(rank)).then(|| (self.deadlines.live_before(rank), score))
    }

    #[inline(never)]
    pub(super) fn visible_at(&self, rank: usize) -> (&[u8], f64) {
        let stored = self.deadlines.rank_of_live(rank);
        self.members.range(stored..stored + 1).next().expect("each deadline has its member")
    }

    #[inline(never)]
    pub(super) fn update(
        &mut self,
        member: &[u8],
        limits: Limits,
        decide: &mut dyn FnMut(Option<f64>) -> Option<f64>,
    ) -> Option<f64> {
        self.assert_hides_nothing();
        let (old_rank, old_score) = self.members.rank(member).unzip();
        let Some(score) = decide(old_score) else { return old_score };
        self.members.update(member, limits, |_| Some(score));
        let (new_rank, _) = self.members.rank(member).expect("it has just been given a score");
        match old_rank {
            None => self.deadlines.insert(new_rank, None),
            Some(old_rank) if old_rank == new_rank => {}
            Some(old_rank) => {
                let deadline = self.deadlines.get(old_rank);
                self.deadlines.remove(old_rank..old_rank + 1);
                self.deadlines.insert(new_rank, deadline);
            }
        }
        old_score
    }

    pub(super) fn remove_range(&mut self, ranks: Range<usize>) -> usize {
        self.assert_hides_nothing();
        let removed = self.members.remove_range(ranks.clone());
        if removed > 0 {
            self.deadlines.remove(ranks.start..ranks.start + removed);
        }
        removed
    }

    fn assert_hides_nothing(&self) {
        debug_assert!(!self.is_hiding, "a sorted set is changed while it hides members");
    }
}

impl SortedSet {
    pub(super) fn become_plain_if_untimed(&mut self) {
        if let Form::Timed(timed) = &mut self.0
            && timed.deadlines.earliest().is_none()
        {
            self.0 = Form::Plain(std::mem::take(&mut timed.members));
        }
    }

    fn take_at(&mut self, rank: usize) -> Option<Removed> {
        self.pop_at(rank).map(|(name, score)| Removed { name, content: Content::Score(score) })
    }
}

impl TimedMembers for SortedSet {
    fn len(&self) -> usize {
        self.len()
    }

    fn is_large(&self) -> bool {
        self.is_large()
    }

    fn share(&mut self) -> Self {
        self.share()
    }

    fn deadline_of(&self, name: &[u8]) -> Option<Option<u64>> {
        let Form::Timed(timed) = &self.0 else { return self.score(name).map(|_| None) };
        let (rank, _) = timed.members.rank(name)?;
        (!(timed.is_hiding && timed.deadlines.is_due(rank))).then(|| timed.deadlines.get(rank))
    }

    fn set_deadline(&mut self, name: &[u8], deadline: Option<u64>) -> bool {
        let Some((rank, _)) = self.stored().rank(name) else { return false };
        if let Form::Plain(members) = &mut self.0
            && deadline.is_some()
        {
            let deadlines = Deadlines::none_for(members.len());
            let members = std::mem::take(members);
            self.0 = Form::Timed(Box::new(Timed { members, deadlines, is_hiding: false }));
        }
        if let Form::Timed(timed) = &mut self.0 {
            timed.assert_hides_nothing();
            timed.deadlines.set(rank, deadline.map(|deadline| deadline.min(MAX_MEMBER_DEADLINE)));
            self.become_plain_if_untimed();
        }
        true
    }

    fn for_each_deadline(&self, mut visit: impl FnMut(&[u8], Option<u64>)) {
        let Form::Timed(timed) = &self.0 else {
            return self.iter().for_each(|(member, _)| visit(member, None));
        };
        for (rank, (member, _)) in self.iter().enumerate() {
            let stored = if timed.is_hiding { timed.deadlines.rank_of_live(rank) } else { rank };
            visit(member, timed.deadlines.get(stored));
        }
    }

    fn take(&mut self, name: &[u8]) -> Option<Removed> {
        self.take_at(self.rank(name)?.0)
    }

    fn count_due(&mut self, now_ms: u64) -> usize {
        let Form::Timed(timed) = &mut self.0 else { return 0 };
        timed.assert_hides_nothing();
        timed.deadlines.set_time(now_ms);
        timed.deadlines.due()
    }

    fn take_due(&mut self, now_ms: u64, most: usize) -> Vec<Removed> {
        let next_due = || {
            let Form::Timed(timed) = &self.0 else { return None };
            timed.deadlines.earliest().filter(|&deadline| deadline <= now_ms)?;
            self.take_at(timed.deadlines.rank_of_earliest())
        };
        std::iter::from_fn(next_due).take(most).collect()
    }

    fn hide_due(&mut self, now_ms: u64) {
        if let Form::Timed(timed) = &mut self.0 {
            timed.deadlines.set_time(now_ms);
            timed.is_hiding = timed.deadlines.due() > 0;
        }
    }

    fn show_all(&mut self) {
        if let Form::Timed(timed) = &mut self.0 {
            timed.is_hiding = false;
        }
    }

    fn hides_members(&self) -> bool {
        self.hiding().is_some()
    }
}
