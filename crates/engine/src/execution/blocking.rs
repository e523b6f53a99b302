//! A blocked client's own side: joining the queues of its keys, waiting, and leaving them.
//!
//! A handler that finds nothing calls [`Context::block`]. Whoever next writes one of its keys runs
//! the same handler again and hands the reply over; see [`super::waking`].

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use keyspace::{NANOS_PER_MILLI, Result};
use parking_lot::Mutex;
use resp::Reply;
use store::Conflict;

use crate::client::{Replies, Wait, Woken};
use crate::clients::{BlockOn, Progress, Waiter};
use crate::command::SavedCommand;
use crate::command::flags::READONLY;
use crate::context::Context;
use crate::observers::{Interest, interest_in, update_interest, wake_waiters};

const NEVER: u64 = u64::MAX;

impl Context<'_> {
    /// Waits for a key, and then runs the handler with `words`, which are its arguments unless
    /// those would mean something else later. Where the client cannot block, and when the time is
    /// up, the reply is a null array.
    pub fn block(&mut self, words: &[&[u8]], on: BlockOn) -> Result {
        if self.client.woken.is_some() {
            self.client.woken = Some(Woken::BlockedAgain { retry_at: on.retry_at });
            return Ok(());
        }
        let Some(called) = self.client.running.filter(|_| self.can_block()) else {
            self.reply.null_array();
            return Ok(());
        };
        let db = self.step.db();
        let names = &words[on.keys.clone()];
        let queues = names.iter().filter_map(|name| interest_in(self.step, self.step.key(name)));
        let ticket = queues.map(|queue| queue.next_ticket(db)).max().unwrap_or(0);
        let saved = SavedCommand::new(called.command, words, self.step.placement());
        let queue_bytes = Interest::bytes_for(names.len(), names.iter().map(|it| it.len()).sum());
        let waiter = Arc::new(Waiter {
            db,
            ticket,
            retry_at: AtomicU64::new(on.retry_at.unwrap_or(NEVER)),
            on,
            called,
            bytes: size_of::<Waiter>() + saved.bytes() + queue_bytes,
            words: saved,
            was_served: AtomicBool::new(false),
            served_in: AtomicU64::new(0),
            protocol: self.reply.protocol,
            is_silent: self.client.replies != Replies::On,
            handle: Arc::clone(&self.client.handle),
            account: Arc::clone(&self.client.login.account),
            denial: OnceLock::new(),
            began_nanos: self.step.nanos(),
            spent_nanos: OnceLock::new(),
            is_tracking: self.client.tracker.is_some(),
            tracks_reads: called.command.has(READONLY) && self.tracks_reads(),
            progress: Mutex::new(Progress { is_waiting: true, output: Reply::default() }),
        });
        for name in names {
            let key = self.step.key(name);
            update_interest(self.step, key, |interest| interest.enqueue(&waiter));
        }
        self.client.handle.profile.lock().waiter = Some(Arc::clone(&waiter));
        self.client.waiter = Some(waiter);
        Ok(())
    }

    /// Moves a blocked client on if it was answered or its time is up.
    pub(crate) fn check_waiter(&mut self) -> Option<Wait> {
        let waiter = self.client.waiter.clone()?;
        waiter.spent_nanos.get_or_init(|| self.uncount(&waiter));
        let nanos = self.step.nanos();
        let left = |unix_millis: u64| {
            Duration::from_nanos(unix_millis.saturating_mul(NANOS_PER_MILLI).saturating_sub(nanos))
        };
        // The end of a pause signals every client.
        let may_retry = waiter.only_reads() || !self.client.restrictions.is_paused();
        let retry_at = || if may_retry { waiter.retry_at.load(Relaxed) } else { NEVER };
        let deadline = waiter.on.timeout.deadline().unwrap_or(NEVER);

        if left(retry_at()).is_zero()
            && waiter.is_waiting()
            && let Err(wait) = self.retry(&waiter)
        {
            return Some(wait);
        }
        if left(deadline).is_zero() {
            waiter.time_out(self.step);
        }
        if waiter.pass_on_pushes(self.reply) {
            let next = retry_at().min(deadline);
            return Some(Wait::Blocked((next != NEVER).then(|| left(next))));
        }
        self.finish_waiting(&waiter).err().map(Wait::Lock)
    }

    /// Whether a command counts as a call or as a refusal is known only when its wait ends. Returns the
    /// time that it has taken so far.
    fn uncount(&self, waiter: &Waiter) -> u64 {
        let own = self.counters().of_command(waiter.called.id);
        let spent = self.step.nanos().saturating_sub(waiter.began_nanos);
        own.calls.set(own.calls.get().saturating_sub(1));
        own.nanos.set(own.nanos.get().saturating_sub(spent));
        let commands = &self.client.handle.activity.commands;
        commands.set(commands.get().saturating_sub(1));
        spent
    }

    fn finish_waiting(&mut self, waiter: &Waiter) -> std::result::Result<(), Conflict> {
        // Its keys' stripes tell how durable the log must be before the answer leaves.
        self.leave_queues()?;
        self.step.begin();
        self.step.claim_logged_steps();
        if let tenure @ 1.. = waiter.served_in.load(Relaxed) {
            self.client.lease.on_slot(tenure);
            self.client.lease.has_changed |= !waiter.only_reads();
        } else if let Some(routing) = &self.client.routing
            && routing.is_plain(waiter.first_key_hash().slot())
        {
            self.client.lease.on_slot(routing.tenure);
        }
        self.step.commit();
        self.step.aof_watermark().wrote |= waiter.was_served.load(Relaxed) && !waiter.only_reads();

        self.client.handle.activity.commands.add(1);
        self.reply.append(&mut waiter.progress.lock().output);
        if let Some(&denial) = waiter.denial.get() {
            let error = waiter.words.with(|args| self.refuse(denial, waiter.called, &args));
            if !waiter.is_silent {
                self.reply_error(&error);
            }
        } else if let Some(&spent) = waiter.spent_nanos.get() {
            self.counters().of_command(waiter.called.id).nanos.add(spent);
        }
        self.client.handle.take_pushes(self.reply);
        self.client.handle.activity.last_active.set(self.step.now().0);
        Ok(())
    }

    /// Serves the queues that a waiter stands in, as a write to its keys would.
    fn retry(&mut self, waiter: &Waiter) -> std::result::Result<(), Wait> {
        waiter.words.with(|args| {
            args.declared_keys().try_for_each(|key| self.step.try_lock_key_to_write(key))
        })?;
        if !self.has_current_settings() {
            return Err(Wait::Turn);
        }
        waiter.retry_at.store(NEVER, Relaxed);
        if self.step.begin() {
            waiter.words.with(|args| {
                args.keys(waiter.on.keys.clone()).for_each(|key| wake_waiters(self.step, key))
            });
        }
        self.step.commit();
        Ok(())
    }

    /// Takes a waiter that has been claimed out of its keys' queues.
    pub(crate) fn leave_queues(&mut self) -> std::result::Result<(), Conflict> {
        let Some(waiter) = self.client.waiter.clone() else { return Ok(()) };
        waiter.try_for_each_key(|key| {
            self.step.try_lock(key.hash.stripe())?;
            update_interest(self.step, key, |interest| interest.dequeue(&waiter));
            Ok(())
        })?;
        self.client.waiter = None;
        self.client.handle.profile.lock().waiter = None;
        Ok(())
    }
}
