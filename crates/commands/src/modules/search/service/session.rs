//! One request at work: its time, its thread, and the keys that it reads.
//!
//! By itself, a query holds one stripe at a time, and only to copy a key's fields. In a transaction or
//! a script it has the wide token, and keeps the stripes that it takes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use config::Config;
use engine::prelude::*;
use search::{Coverage, Document, Host, Query, Settings, Slots, Snapshot};

use super::Service;
use super::documents::show_document;
use super::pool::{Refusal, Seat};
use super::roster::Listed;

/// A request that takes longer than this leaves its worker.
const LONG: Duration = Duration::from_millis(1);
/// A long one gives those that wait a turn this often.
const TURN: Duration = Duration::from_millis(20);

pub(in crate::modules::search) fn settings(config: &Config) -> Settings {
    let bound = |setting: i64| usize::try_from(setting).unwrap_or(usize::MAX).min(1 << 40);
    Settings {
        dialect: config.search_default_dialect,
        scorer: config.search_default_scorer,
        tanh_factor: config.search_bm25std_tanh_factor.into(),
        min_prefix: config.search_min_prefix,
        max_expansions: config.search_max_prefix_expansions,
        max_search_results: bound(config.search_max_search_results),
        max_aggregate_results: bound(config.search_max_aggregate_results),
    }
}

pub(in crate::modules::search) struct Session<'a, 'c> {
    service: &'a Service,
    ctx: &'a mut Context<'c>,
    deadline: Option<Instant>,
    /// When it is next to leave its worker, or to queue again.
    turn_ends: Instant,
    seat: Option<Seat<'a>>,
    slots: Option<Slots>,
}

impl<'a, 'c> Session<'a, 'c> {
    /// `timeout` is in milliseconds, and 0 is none. Without one, the setting counts.
    pub(in crate::modules::search) fn new(
        service: &'a Service,
        ctx: &'a mut Context<'c>,
        timeout: Option<u64>,
    ) -> Self {
        let (now, millis) = (Instant::now(), timeout.unwrap_or(ctx.config.search_timeout));
        let deadline = now.checked_add(Duration::from_millis(millis)).filter(|_| millis > 0);
        let slots = ctx
            .asked_slots()
            .map(|own| Slots::new(store::SLOTS as u16, |it| own.has_slot(it), store::slot_of));
        Self { service, ctx, deadline, turn_ends: now + LONG, seat: None, slots }
    }

    /// As [`Self::new`], and counts the query.
    pub(in crate::modules::search) fn for_query(
        service: &'a Service,
        ctx: &'a mut Context<'c>,
        listed: &Listed,
        query: &Query,
    ) -> Self {
        listed.running.queries[usize::from(query.dialect()) - 1].fetch_add(1, Relaxed);
        Self::new(service, ctx, query.timeout())
    }

    /// The index with every write that has been acknowledged, and with those of the running transaction.
    /// `None` if it has been dropped or begun anew meanwhile. Without `needed`, keys that were there
    /// before the index may be missing.
    pub(in crate::modules::search) fn snapshot(
        &mut self,
        listed: &Listed,
        needed: Option<Coverage>,
    ) -> search::Result<Option<Arc<Snapshot>>> {
        self.ctx.step.leave_notes();
        let (index, scan, mut helper) = (&listed.running.index, &listed.running.scan, None);
        while needed.is_some_and(|needed| !scan.covers(needed)) && !index.is_closed() {
            self.expect_long().map_err(|error| match error == search::Error::timed_out() {
                true => search::Error::timeout(format_args!(
                    "Timeout limit was reached while the index is being built: {:.0}% done",
                    (scan.share_done() * 100.0).floor()
                )),
                false => error,
            })?;
            let Some(stripe) = (!index.index_full_batch()).then(|| scan.next_stripe()).flatten()
            else {
                continue;
            };
            if self.ctx.step.databases(stripe).is_some() {
                listed.scan_some(self.ctx.step, stripe);
            } else {
                // A transaction's own step would keep every stripe that it has scanned.
                let helper = helper.get_or_insert_with(|| self.ctx.engine.background_step());
                helper.with_stripe(stripe, |step| listed.scan_some(step, stripe));
            }
        }
        let now = self.ctx.step.now().0;
        let snapshot = index.catch_up(self, now)?;
        Ok((!index.is_closed()).then_some(snapshot))
    }

    /// Whether it can afford twice the time since `started`.
    pub(in crate::modules::search) fn has_time_for_another_try(&self, started: Instant) -> bool {
        self.deadline.is_none_or(|deadline| Instant::now() + started.elapsed() * 2 < deadline)
    }

    fn take_turn(&mut self) -> search::Result {
        self.ctx.leave_worker();
        if self.ctx.client.handle.is_killed() || self.ctx.engine.keyspace.is_stopped() {
            return Err(search::Error::plain("ERR the command was interrupted"));
        }
        // Others may be waiting for the stripes of a transaction, so that does not queue.
        if !self.is_in_transaction() {
            let config = &self.ctx.config;
            let seats =
                if config.search_workers == 0 { config.io_threads } else { config.search_workers };
            self.seat = None;
            self.seat =
                Some(self.service.pool.enter(seats, self.deadline).map_err(|it| match it {
                    Refusal::Late => search::Error::timed_out(),
                    Refusal::Crowded => search::Error::limit("Too many long queries are waiting"),
                })?);
        }
        self.turn_ends = Instant::now() + TURN;
        Ok(())
    }

    fn is_in_transaction(&self) -> bool {
        self.ctx.step.has_token() || !self.ctx.step.holds_nothing()
    }
}

impl Host for Session<'_, '_> {
    fn check_time(&mut self) -> search::Result {
        let now = Instant::now();
        if self.deadline.is_some_and(|deadline| now >= deadline) {
            return Err(search::Error::timed_out());
        }
        if now >= self.turn_ends { self.take_turn() } else { Ok(()) }
    }

    fn expect_long(&mut self) -> search::Result {
        if self.seat.is_none() {
            self.take_turn()?;
        }
        self.check_time()
    }

    fn slots(&self) -> Option<&Slots> {
        self.slots.as_ref()
    }

    fn read(&mut self, name: &[u8], visit: &mut dyn FnMut(Document)) {
        let (keeps, key) = (self.is_in_transaction(), self.ctx.step.key(name));
        while let Err(conflict) = self.ctx.step.try_lock(key.hash.stripe()) {
            if keeps {
                self.ctx.step.wait_keeping_all(conflict, true);
            } else {
                self.ctx.step.resolve_blocking(conflict);
            }
        }
        let step = &mut *self.ctx.step;
        let partition = step.databases(key.hash.stripe()).and_then(|it| it.get(0, key.hash));
        if let Some(entry) = partition.and_then(|partition| partition.table().get(key)) {
            expect_work(entry.bytes() / 64);
            show_document(entry, step.now(), visit);
        }
        if !keeps {
            step.release();
        }
    }
}

impl Drop for Session<'_, '_> {
    fn drop(&mut self) {
        // The reply may show any write so far, and so waits until the logs have them all.
        self.ctx.step.note_seen_everything();
    }
}
