//! Clients that wait for a key.
//!
//! A handler that finds nothing calls [`Context::block`]. Whoever next writes one of its keys runs
//! the same handler again, still holding the stripes, and hands the reply over.

use std::mem;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use resp::{Protocol, Reply};
use store::{Conflict, Key, Type};

use crate::acl::{Account, Denial};
use crate::args::{Args, Stored};
use crate::client::Replies;
use crate::clock::{NANOS_PER_MILLI, Now};
use crate::command::Registered;
use crate::command::flags::READONLY;
use crate::context::{Context, Woken};
use crate::db::Interest;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::number::parse_double;
use crate::peer::Peer;
use crate::session::Step;
use crate::tracking::Tracker;

/// Orders waiters by arrival.
static TICKETS: AtomicU64 = AtomicU64::new(0);

/// When a blocked command gives up, in Unix milliseconds, or `None` for never.
#[derive(Clone, Copy)]
pub struct Timeout(Option<u64>);

impl Timeout {
    /// From a decimal number of seconds.
    pub fn from_seconds(word: &[u8], now: Now) -> Result<Self> {
        let error = Error::message("timeout is not a float or out of range");
        let millis = (parse_double(word).ok_or(error)? * 1000.0).ceil();
        Self::after(millis as i64, now)
    }

    pub fn from_millis(word: &[u8], now: Now) -> Result<Self> {
        let error = Error::message("timeout is not an integer or out of range");
        Self::after(store::parse_integer(word).ok_or(error)?, now)
    }

    /// In Unix milliseconds.
    pub fn deadline(self) -> Option<u64> {
        self.0
    }

    fn after(millis: i64, now: Now) -> Result<Self> {
        match (millis, now.after(millis)) {
            (..0, _) => Err(Error::message("timeout is negative")),
            (0, _) => Ok(Self(None)),
            (_, Some(deadline)) => Ok(Self(Some(deadline as u64))),
            (_, None) => Err(Error::message("timeout is out of range")),
        }
    }
}

/// What a command waits for.
pub struct Wait {
    /// The indexes of the keys among its words.
    pub keys: Range<usize>,
    /// It is run again when one of them holds this type and has changed.
    pub value_type: Type,
    pub timeout: Timeout,
    /// The index of a key that it writes when it is served.
    pub destination: Option<usize>,
    /// It is also run again when a key is deleted or changes its type.
    pub needs_key: bool,
    /// It is also run again in this Unix millisecond.
    pub retry_at: Option<u64>,
}

impl Wait {
    pub fn new(keys: Range<usize>, value_type: Type, timeout: Timeout) -> Self {
        Self { keys, value_type, timeout, destination: None, needs_key: false, retry_at: None }
    }
}

/// How far a wait has come.
struct State {
    is_waiting: bool,
    /// What its client is yet to be sent: the pushes that came before the answer, and then the
    /// answer. Later pushes stay in the mailbox until these have gone.
    output: Reply,
}

pub(crate) struct Waiter {
    pub(crate) db: u32,
    pub(crate) ticket: u64,
    pub(crate) needs_key: bool,
    pub(crate) destination: Option<Arc<[u8]>>,
    keys: Range<usize>,
    /// The length of all its keys' names.
    key_bytes: usize,
    value_type: Type,
    timeout: Timeout,
    /// `u64::MAX` for never.
    retry_at: AtomicU64,
    called: Registered,
    words: Stored,
    protocol: Protocol,
    /// It was sent under CLIENT REPLY OFF or SKIP.
    silent: bool,
    peer: Arc<Peer>,
    account: Arc<Account>,
    /// Why its user could no longer run it when its turn came.
    denial: OnceLock<Denial>,
    /// When the call that blocked began, and how long it took.
    began: u64,
    nanos: OnceLock<u64>,
    /// Its client has a cache.
    is_tracking: bool,
    /// What it reads when it is served is tracked too.
    tracker: Option<Arc<Tracker>>,
    engine: Arc<Engine>,
    /// Another client has run its command.
    was_served: AtomicBool,
    /// In a cluster, the tenure in which it was served.
    served_in: AtomicU64,
    /// Writers, the timeout, CLIENT UNBLOCK and a disconnect all claim the waiter here. Whoever
    /// holds this waits for nothing else.
    state: Mutex<State>,
}

impl Waiter {
    pub(crate) fn is_waiting(&self) -> bool {
        self.state.lock().is_waiting
    }

    pub(crate) fn only_reads(&self) -> bool {
        self.called.command.has(READONLY)
    }

    pub(crate) fn has_timeout(&self) -> bool {
        self.timeout.0.is_some()
    }

    /// Ends the wait with what `answer` writes, unless it is over or `answer` declines.
    pub(crate) fn claim(&self, answer: impl FnOnce(&mut Reply) -> bool) -> bool {
        let mut state = self.state.lock();
        if !state.is_waiting {
            return false;
        }
        // A client with a cache must hear of earlier writes before its answer, and of later ones
        // after it.
        self.peer.take_mail(&mut state.output);
        let mut reply = Reply::new(self.protocol);
        if !answer(&mut reply) {
            return false;
        }
        state.is_waiting = false;
        if !self.silent {
            state.output.append(&mut reply);
        }
        self.engine.stats.blocked_clients.fetch_sub(1, Relaxed);
        drop(state);
        self.peer.signal();
        true
    }

    /// Passes on the pushes that have come, unless the wait is over. Says whether it goes on.
    fn pass_on_pushes(&self, reply: &mut Reply) -> bool {
        let mut state = self.state.lock();
        if state.is_waiting {
            reply.append(&mut state.output);
            self.peer.take_mail(reply);
        }
        state.is_waiting
    }

    /// Whether its client is still there to be served. The client's own worker may be too busy to
    /// have noticed a close. The waiter must be claimed, which keeps the socket open.
    fn has_client(&self) -> bool {
        !self.peer.is_killed() && !self.engine.host.has_hung_up(&self.peer.origin)
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.words.bytes()
            + Interest::bytes_for(self.keys.len(), self.key_bytes)
    }

    /// Ends the wait as if its time were up.
    pub(crate) fn time_out(&self, ctx: &Context) -> bool {
        self.claim(|reply| {
            reply.null_array();
            self.count(ctx);
            true
        })
    }

    /// Ends the wait with an error, counted by the client that caused it.
    pub(crate) fn interrupt(&self, ctx: &mut Context, error: &Error) -> bool {
        self.claim(|reply| {
            self.fail(ctx, error, reply);
            self.count(ctx);
            true
        })
    }

    fn fail(&self, ctx: &mut Context, error: &Error, reply: &mut Reply) {
        mem::swap(&mut ctx.reply, reply);
        ctx.reply_error(error);
        mem::swap(&mut ctx.reply, reply);
        ctx.counters().commands[usize::from(self.called.id)].failed.add(1);
    }

    /// Whoever ends the wait counts the command, as it may ask INFO before the waiter has woken.
    fn count(&self, ctx: &Context) {
        let own = &ctx.counters().commands[usize::from(self.called.id)];
        if self.denial.get().is_some() { own.rejected.add(1) } else { own.calls.add(1) }
    }

    pub(crate) fn first_key_hash(&self) -> store::KeyHash {
        self.words.with(|args| args.key(self.keys.start).hash)
    }

    /// Ends the wait of a client that is gone.
    pub(crate) fn abandon(&self) {
        self.claim(|_| true);
    }

    /// Checks its user's latest rights. Its own client reports a denial.
    fn is_denied(&self) -> bool {
        let checked = self.words.with(|args| self.account.user().check(self.called, &args));
        checked.map_err(|denial| self.denial.set(denial)).is_err()
    }

    fn each_key<E>(
        &self,
        visit: impl FnMut(Key) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        self.words.with(|args| args.keys(self.keys.clone()).try_for_each(visit))
    }
}

impl Context {
    /// Whether [`Self::block`] would block. Inside a transaction it does not.
    pub fn can_block(&self) -> bool {
        !self.client.nested
    }

    /// Waits for a key, and then runs the handler with `words`, which are its arguments unless
    /// those would mean something else later. Where the client cannot block, and when the time is
    /// up, the reply is a null array.
    pub fn block(&mut self, words: &[&[u8]], wait: Wait) -> Result {
        if self.woken.is_some() {
            self.woken = Some(Woken::BlockedAgain { retry_at: wait.retry_at });
            return Ok(());
        }
        let Some(called) = self.running.filter(|_| self.can_block()) else {
            self.reply.null_array();
            return Ok(());
        };
        let waiter = Arc::new(Waiter {
            db: self.db.index(),
            ticket: TICKETS.fetch_add(1, Relaxed),
            needs_key: wait.needs_key,
            destination: wait.destination.map(|index| words[index].into()),
            keys: wait.keys.clone(),
            key_bytes: words[wait.keys.clone()].iter().map(|name| name.len()).sum(),
            value_type: wait.value_type,
            timeout: wait.timeout,
            retry_at: AtomicU64::new(wait.retry_at.unwrap_or(u64::MAX)),
            called,
            words: Stored::new(called.command, words, self.engine.placement),
            was_served: AtomicBool::new(false),
            served_in: AtomicU64::new(0),
            protocol: self.reply.protocol,
            silent: self.client.replies != Replies::On,
            peer: Arc::clone(&self.client.peer),
            account: Arc::clone(&self.client.login.account),
            denial: OnceLock::new(),
            began: self.nanos,
            nanos: OnceLock::new(),
            is_tracking: self.client.tracker.is_some(),
            tracker: self.reading_tracker().filter(|_| called.command.has(READONLY)).cloned(),
            engine: Arc::clone(&self.engine),
            state: Mutex::new(State { is_waiting: true, output: Reply::default() }),
        });
        for name in &words[wait.keys] {
            self.db.update_interest(self.db.key(name), |interest| interest.enqueue(&waiter));
        }
        self.client.peer.profile.lock().waiter = Some(Arc::clone(&waiter));
        self.engine.stats.blocked_clients.fetch_add(1, Relaxed);
        self.client.waiter = Some(waiter);
        Ok(())
    }

    /// Serves the clients that wait for the keys just written, and those that they wake in turn.
    #[inline(never)]
    pub(crate) fn serve_waiters(&mut self) {
        // Their commands come after the writer's, which may have run past a key's deadline.
        self.freeze_time();
        self.db.scope.writes = false;
        let selected = self.db.index();
        while !self.db.scope.ready.is_empty() {
            for (db, name) in mem::take(&mut self.db.scope.ready) {
                self.db.scope.db = db;
                self.serve_queue(self.db.key(&name));
            }
        }
        self.db.scope.db = selected;
    }

    fn serve_queue(&mut self, key: Key) {
        // If the key has left for another node, all who wait for it are sent there.
        let is_migrating = self.routing.as_ref().is_some_and(|it| it.is_migrating(key.hash.slot()));
        let mut ticket = 0;
        loop {
            let slot = self.db.quiet_slot(key).ok();
            let held = slot.and_then(|slot| Some(slot.entry()?.value_type()));
            let may_have_left = is_migrating && held.is_none();
            let concerns = |needing_key| held.is_some() || may_have_left || needing_key > 0;
            let interest = self.db.interest(key).filter(|it| concerns(it.needing_key));
            let next = interest.and_then(|interest| interest.waiter(self.db.index(), ticket));
            let Some(waiter) = next.cloned() else { return };
            ticket = waiter.ticket + 1;
            // Each client's command is a step of its own in the log.
            if self.log.enabled {
                self.append_to_log();
            }
            if waiter.is_tracking && !self.db.scope.changed_keys.is_empty() {
                self.broadcast_changes();
            }
            if (waiter.needs_key || may_have_left || held == Some(waiter.value_type))
                && waiter.claim(|reply| waiter.has_client() && self.run_woken(&waiter, reply))
            {
                waiter.count(self);
                self.db.update_interest(key, |interest| interest.dequeue(&waiter));
            }
        }
    }

    /// Runs a waiter's command into `reply`, and says whether it was served.
    fn run_woken(&mut self, waiter: &Waiter, reply: &mut Reply) -> bool {
        if waiter.is_denied() {
            return true;
        }
        if self.routing.is_some() && self.redirect_woken(waiter, reply) {
            return true;
        }
        mem::swap(&mut self.reply, reply);
        self.woken = Some(Woken::Served);
        let began = self.clock.read();
        let ran = waiter.words.with(|args: Args| {
            self.run_handler(waiter.called, args)?;
            if self.woken == Some(Woken::Served) {
                waiter.was_served.store(true, Relaxed);
                waiter.served_in.store(self.tenure(), Relaxed);
                waiter.tracker.iter().for_each(|tracker| self.db.track(args, tracker));
                let nanos = self.clock.read().saturating_sub(began);
                self.log_if_slow(waiter.called.command, args, nanos, &waiter.peer);
            }
            Ok::<_, Conflict>(())
        });
        mem::swap(&mut self.reply, reply);
        let woken = self.woken.take();
        if let Some(Woken::BlockedAgain { retry_at: Some(time) }) = woken
            && waiter.retry_at.swap(time, Relaxed) != time
        {
            waiter.peer.signal();
        }
        woken == Some(Woken::Served) && ran.is_ok()
    }

    /// Answers a waiter whose keys are no longer all on this node, and says whether it has.
    fn redirect_woken(&mut self, waiter: &Waiter, reply: &mut Reply) -> bool {
        let (command, slot) = (waiter.called.command, waiter.first_key_hash().slot());
        let error =
            waiter.words.with(|args| self.reroute_waiter(command, args, slot, &waiter.peer));
        let Some(error) = error else { return false };
        // The reply says that a key has left, and so waits until a successor would know that too.
        waiter.served_in.store(self.tenure(), Relaxed);
        waiter.fail(self, &error, reply);
        true
    }

    /// Moves a blocked client on if it was answered or its time is up.
    pub(crate) fn check_waiter(&mut self) -> Option<Step> {
        let waiter = self.client.waiter.clone()?;
        let (nanos, id) = (self.nanos, usize::from(waiter.called.id));
        // Whether it counts as a call or as a refusal is known only when it ends.
        let spent = *waiter.nanos.get_or_init(|| {
            let (own, spent) = (&self.counters().commands[id], nanos.saturating_sub(waiter.began));
            own.calls.set(own.calls.get().saturating_sub(1));
            own.nanos.set(own.nanos.get().saturating_sub(spent));
            let commands = &self.client.peer.activity.commands;
            commands.set(commands.get().saturating_sub(1));
            spent
        });
        let left = |millis: u64| {
            Duration::from_nanos(millis.saturating_mul(NANOS_PER_MILLI).saturating_sub(nanos))
        };
        if left(waiter.retry_at.load(Relaxed)).is_zero()
            && let Err(conflict) = self.retry(&waiter)
        {
            return Some(Step::Resolve(conflict));
        }
        if waiter.timeout.0.is_some_and(|deadline| left(deadline).is_zero()) {
            waiter.time_out(self);
        }
        if waiter.pass_on_pushes(&mut self.reply) {
            let next = waiter.retry_at.load(Relaxed).min(waiter.timeout.0.unwrap_or(u64::MAX));
            return Some(Step::Blocked((next != u64::MAX).then(|| left(next))));
        }
        // Its keys' stripes tell how durable the log must be before the answer leaves.
        if let Err(conflict) = self.leave_queues() {
            return Some(Step::Resolve(conflict));
        }
        self.begin();
        self.claim_logged_steps();
        if let tenure @ 1.. = waiter.served_in.load(Relaxed) {
            self.db.scope.claim.on_slot(tenure);
            self.db.scope.claim.has_changed |= !waiter.called.command.has(READONLY);
        } else if let Some(routing) = &self.routing
            && routing.is_plain(waiter.first_key_hash().slot())
        {
            self.db.scope.claim.on_slot(routing.tenure);
        }
        self.commit();
        let has_written = waiter.was_served.load(Relaxed) && !waiter.called.command.has(READONLY);
        self.db.scope.journal.seen.wrote |= has_written;
        self.client.peer.activity.commands.add(1);
        self.reply.append(&mut waiter.state.lock().output);
        if let Some(&denial) = waiter.denial.get() {
            let error = waiter.words.with(|args| self.refuse(denial, waiter.called, &args));
            if !waiter.silent {
                self.reply_error(&error);
            }
        } else {
            self.counters().commands[id].nanos.add(spent);
        }
        self.client.peer.take_mail(&mut self.reply);
        self.client.peer.activity.last_active.set(self.db.now().0);
        None
    }

    /// Serves the queues that a waiter stands in, as a write to its keys would.
    fn retry(&mut self, waiter: &Waiter) -> std::result::Result<(), Conflict> {
        waiter.each_key(|key| {
            self.db.try_lock(key.hash.stripe()).and_then(|()| self.db.try_lock_destinations(key))
        })?;
        waiter.retry_at.store(u64::MAX, Relaxed);
        if self.begin() {
            waiter.words.with(|args| {
                args.keys(waiter.keys.clone()).for_each(|key| self.db.wake_waiters(key))
            });
        }
        self.commit();
        Ok(())
    }

    /// Takes a waiter that has been claimed out of its keys' queues.
    pub(crate) fn leave_queues(&mut self) -> std::result::Result<(), Conflict> {
        let Some(waiter) = self.client.waiter.clone() else { return Ok(()) };
        waiter.each_key(|key| {
            self.db.try_lock(key.hash.stripe())?;
            self.db.update_interest(key, |interest| interest.dequeue(&waiter));
            Ok(())
        })?;
        self.client.waiter = None;
        self.client.peer.profile.lock().waiter = None;
        Ok(())
    }
}
