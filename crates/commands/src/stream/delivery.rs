//! Handing entries to a consumer.
//!
//! What a consumer gets depends on the time, so each step is logged as a command that sets its
//! result outright.

use engine::Rewrite;
use engine::prelude::*;
use store::{ConsumerId, Group, Pending, Stream, StreamEntries, StreamId};

use super::ids::spell;

pub(super) const CONSUMER_CREATED: Event = Event::stream("xgroup-createconsumer");

#[derive(Clone, Copy)]
pub(super) struct Names<'a> {
    pub(super) key: &'a [u8],
    pub(super) group: &'a [u8],
    pub(super) consumer: &'a [u8],
}

/// One consumer's turn at its group.
pub(super) struct Delivery<'a> {
    pub(super) group: &'a mut Group,
    pub(super) entries: &'a StreamEntries,
    pub(super) consumer: ConsumerId,
    pub(super) now: u64,
    names: Names<'a>,
    log: &'a mut Rewrite,
    assigned: bool,
    dropped: bool,
}

impl Delivery<'_> {
    /// Runs `work` as the consumer, which is created if need be. The group must exist.
    pub(super) fn run<R>(
        stream: &mut Edit<Stream>,
        log: &mut Rewrite,
        names: Names,
        now: u64,
        work: impl FnOnce(&mut Delivery) -> R,
    ) -> R {
        let turn = stream.edit_group(names.group, |group, entries| {
            let ((consumer, created), start) =
                (group.ensure_consumer(names.consumer, now), group.last_delivered);
            group.consumer_mut(consumer).seen_at = now;
            let (assigned, dropped) = (false, false);
            let mut delivery =
                Delivery { group, entries, consumer, now, names, log, assigned, dropped };
            let result = work(&mut delivery);
            (result, created, delivery.finish(created, start))
        });
        let (result, created, changed) = turn.expect("the group was looked up");
        if changed {
            stream.changed_quietly();
        }
        if created {
            stream.notify(CONSUMER_CREATED);
        }
        result
    }

    /// Makes `id` pending for the consumer, which counts as activity.
    pub(super) fn assign(&mut self, id: StreamId, delivered_at: u64, delivery_count: u64) {
        self.group.consumer_mut(self.consumer).active_at = Some(self.now);
        self.record(id, delivered_at, delivery_count);
    }

    /// Makes `id` pending for the consumer.
    pub(super) fn record(&mut self, id: StreamId, delivered_at: u64, delivery_count: u64) {
        let delivery_count = delivery_count.min(i64::MAX as u64);
        self.group.assign(id, self.consumer, delivered_at, delivery_count);
        self.assigned = true;
        let Names { key, group, consumer } = self.names;
        self.log.instead(|log| {
            log.word("XCLAIM").words([key, group, consumer]).word("0").word(spell(id));
            log.word("TIME").number(delivered_at).word("RETRYCOUNT").number(delivery_count);
            log.words(["FORCE", "JUSTID", "LASTID"]).word(spell(self.group.last_delivered));
        });
    }

    /// Takes an entry that the stream no longer has off the pending list.
    pub(super) fn drop_pending(&mut self, id: StreamId) {
        if self.group.acknowledge(id) {
            self.dropped = true;
            let Names { key, group, .. } = self.names;
            self.log.instead(|log| _ = log.word("XACK").words([key, group]).word(spell(id)));
        }
    }

    /// Logs what is not logged yet, and says whether anything changed.
    fn finish(self, created: bool, start: StreamId) -> bool {
        let Names { key, group, consumer } = self.names;
        let moved = self.group.last_delivered != start;
        if moved {
            self.log.instead(|log| {
                log.words(["XGROUP", "SETID"]).words([key, group]);
                log.word(spell(self.group.last_delivered)).word("ENTRIESREAD");
                log.number(self.group.entries_read.map_or(-1, |read| read as i64));
            });
        }
        if created && !self.assigned {
            self.log.instead(|log| {
                log.words(["XGROUP", "CREATECONSUMER"]).words([key, group, consumer]);
            });
        }
        moved || created || self.assigned || self.dropped
    }
}

/// Whether an entry may be claimed. One without an owner always may.
pub(super) fn has_idled(pending: Pending, min_idle: u64, now: u64) -> bool {
    pending.owner.is_none() || now.saturating_sub(pending.delivered_at) >= min_idle
}
