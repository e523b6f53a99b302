//! A writer's side of blocking: it runs the commands of those who wait for the keys that it has
//! written, in its own step, and hands the replies over. Others may end a wait here too.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use keyspace::{Error, Source};
use resp::Reply;
use stats::Counters;
use store::Key;

use crate::client::Woken;
use crate::clients::{ClientHandle, Waiter};
use crate::context::{Caller, Context, reply_error};
use crate::engine::Engine;
use crate::observers::{Observers, ServeWaiters, Step, interest_in, track, update_interest};

/// What a step needs in order to run blocked commands.
struct Waker {
    engine: Arc<Engine>,
    /// Most steps never wake anyone, so it is made when one first does.
    caller: Option<Box<Caller>>,
}

impl ServeWaiters for Waker {
    fn sibling(&self) -> Box<dyn ServeWaiters> {
        Box::new(Self { engine: Arc::clone(&self.engine), caller: None })
    }

    fn serve(&mut self, step: &mut Step, key: Key) {
        let caller =
            self.caller.get_or_insert_with(|| Box::new(Caller::of_server(&self.engine, step)));
        let mut ctx = caller.with(step);
        ctx.refresh_settings();
        ctx.serve_queue(key);
    }
}

impl Engine {
    pub(crate) fn new_step(
        self: &Arc<Self>,
        source: Source,
        client: Option<&ClientHandle>,
        counters: Arc<Counters>,
    ) -> Step {
        let waker = Box::new(Waker { engine: Arc::clone(self), caller: None });
        let observers = Observers::new(&self.audience, client.map(|client| client.id), waker);
        let worker = client.map_or(0, |client| client.origin.worker);
        Step::new(&self.keyspace, observers, source, worker, counters)
    }

    /// A step for a thread of the server's own.
    pub fn background_step(self: &Arc<Self>) -> Step {
        self.new_step(Source::Background, None, self.keyspace.stats.spare())
    }

    /// Ends every wait for keys, as the server is becoming a replica. Every stripe must be held.
    pub fn unblock_all(&self, step: &Step, error: &Error) {
        for waiter in self.clients.all().iter().filter_map(|client| client.waiter()) {
            waiter.interrupt(step, error);
        }
    }
}

impl Waiter {
    /// Ends the wait as if its time were up. Says whether it was still waiting.
    pub fn time_out(&self, by: &Step) -> bool {
        self.claim(|reply| {
            reply.null_array();
            self.count(by);
            true
        })
    }

    /// Ends the wait with an error. Says whether it was still waiting.
    pub fn interrupt(&self, by: &Step, error: &Error) -> bool {
        self.claim(|reply| {
            self.fail(by, error, reply);
            self.count(by);
            true
        })
    }

    fn fail(&self, by: &Step, error: &Error, reply: &mut Reply) {
        reply_error(reply, error, by);
        by.counters().of_command(self.called.id).failed.add(1);
    }

    /// Whoever ends the wait counts the command, as it may ask INFO before the waiter has woken.
    fn count(&self, by: &Step) {
        let own = by.counters().of_command(self.called.id);
        if self.denial.get().is_some() { own.rejected.add(1) } else { own.calls.add(1) }
    }

    /// Has its own connection run it again in this Unix millisecond.
    fn retry_at(&self, time: u64) {
        if self.retry_at.swap(time, Relaxed) != time {
            self.handle.signal();
        }
    }
}

impl Context<'_> {
    fn serve_queue(&mut self, key: Key) {
        // If the key has left for another node, all who wait for it are sent there.
        let is_migrating =
            self.client.routing.as_ref().is_some_and(|it| it.is_migrating(key.hash.slot()));
        let mut ticket = 0;
        loop {
            let guard = self.step.quiet_key_mut(key).ok();
            let held = guard.and_then(|guard| Some(guard.entry()?.value_type()));
            let may_have_left = is_migrating && held.is_none();
            let Some(interest) = interest_in(self.step, key) else { return };
            if held.is_none() && !may_have_left && interest.needing_key == 0 {
                return;
            }
            let Some(waiter) = interest.waiter(self.step.db(), ticket).cloned() else { return };
            ticket = waiter.ticket + 1;
            if waiter.on.needs_key || may_have_left || held == Some(waiter.on.value_type) {
                self.serve_waiter(&waiter, key);
            }
        }
    }

    fn serve_waiter(&mut self, waiter: &Waiter, key: Key) {
        // The writer must not wait for a key that it does not need. So if somebody holds the waiter's
        // destination, the waiter is left to wait for that itself.
        if let Some(index) = waiter.on.destination
            && waiter.words.with(|args| self.step.try_lock_key_to_write(args.key(index))).is_err()
        {
            return waiter.retry_at(0);
        }
        // Each client's command is a step of its own in the logs.
        if self.step.is_logging() {
            self.step.append_to_logs();
        }
        if waiter.is_tracking {
            Observers::broadcast_changes(self.step);
        }
        if waiter.claim(|reply| self.has_client(waiter) && self.run_woken(waiter, reply)) {
            waiter.count(self.step);
            update_interest(self.step, key, |interest| interest.dequeue(waiter));
        }
    }

    /// Whether its client is still there to be served. The client's own worker may be too busy to
    /// have noticed a close. The waiter must be claimed, which keeps the socket open.
    fn has_client(&self, waiter: &Waiter) -> bool {
        !waiter.handle.is_killed() && !self.engine.host.has_hung_up(&waiter.handle.origin)
    }

    /// Runs a waiter's command into `reply`, and says whether its wait is over.
    fn run_woken(&mut self, waiter: &Waiter, reply: &mut Reply) -> bool {
        if waiter.is_denied() || self.client.routing.is_some() && self.redirect_woken(waiter, reply)
        {
            return true;
        }
        mem::swap(self.reply, reply);
        self.client.woken = Some(Woken::Served);
        let began = self.step.read_clock();
        let ran = waiter.words.with(|args| self.run_and_reply(waiter.called, args));
        mem::swap(self.reply, reply);
        match self.client.woken.take() {
            Some(Woken::Served) if ran.is_ok() => self.note_served(waiter, began),
            Some(Woken::BlockedAgain { retry_at: Some(time) }) => {
                waiter.retry_at(time);
                return false;
            }
            _ => return false,
        }
        true
    }

    fn note_served(&mut self, waiter: &Waiter, began_nanos: u64) {
        waiter.was_served.store(true, Relaxed);
        waiter.served_in.store(self.client.tenure(), Relaxed);
        let nanos = self.step.read_clock().saturating_sub(began_nanos);
        waiter.words.with(|args| {
            if waiter.tracks_reads
                && let Some(tracker) = self.engine.audience.tracking.of(&waiter.handle)
            {
                track(self.step, args, &tracker);
            }
            self.log_if_slow(waiter.called.command, args, nanos, &waiter.handle);
        });
    }

    /// Answers a waiter whose keys are no longer all on this node, and says whether it has.
    fn redirect_woken(&mut self, waiter: &Waiter, reply: &mut Reply) -> bool {
        let (command, slot) = (waiter.called.command, waiter.first_key_hash().slot());
        let error =
            waiter.words.with(|args| self.reroute_waiter(command, args, slot, &waiter.handle));
        let Some(error) = error else { return false };
        // The reply says that a key has left, and so waits until a successor would know that too.
        waiter.served_in.store(self.client.tenure(), Relaxed);
        waiter.fail(self.step, &error, reply);
        true
    }
}
