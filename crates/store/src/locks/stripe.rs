//! One lock, and the queue of those who wait for it.

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::hint;
#[cfg(not(test))]
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::compiler_fence;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
#[cfg(test)]
use shuttle::sync::atomic::AtomicBool;

/// A few microseconds: longer than most commands, and cheaper than waking a task.
const SPINS: usize = if cfg!(test) { 1 } else { 64 };
/// The first waiter spins for this long before it sleeps. That outlasts most scripts, and a sleep
/// would leave the stripe idle for about as long, until the waiter's thread is running again.
const FIRST_WAITERS_SPIN: Duration = Duration::from_micros(if cfg!(test) { 0 } else { 30 });
/// A first waiter that leaves a free stripe untaken for this long has a worker that is stuck.
const LONGEST_TURN: Duration = Duration::from_millis(50);

#[derive(Default)]
#[repr(C, align(64))]
pub(super) struct Stripe<T> {
    locked: AtomicBool,
    /// The first waiter has already lost it once to a newcomer, so newcomers leave it alone.
    reserved: AtomicBool,
    /// The next unlock is to wake the first waiter.
    awaited: AtomicBool,
    /// See [`super::Locks::set_flag`].
    pub(super) flag: std::sync::atomic::AtomicBool,
    pub(super) data: UnsafeCell<T>,
    pub(super) queue: Mutex<Option<Box<Queue>>>,
}

// SAFETY: `data` is reached only by whoever set `locked`.
unsafe impl<T: Send> Sync for Stripe<T> {}

/// It exists while it has waiters.
#[derive(Default)]
pub(super) struct Queue {
    waiters: VecDeque<Waiter>,
    last_ticket: u64,
    /// When the first waiter was woken, if it has not come since.
    woken_at: Option<Instant>,
}

struct Waiter {
    ticket: u64,
    waker: Waker,
    gives_up_at: Option<Instant>,
}

/// How somebody waits.
#[derive(Clone, Copy)]
pub(super) enum Manner {
    /// It holds nothing, and goes to the back of the queue.
    EmptyHanded,
    /// It holds other stripes, so it goes to the front. It may have a time to give up.
    Holding(Option<Instant>),
}

impl<T> Stripe<T> {
    #[inline(always)]
    pub(super) fn try_lock(&self) -> bool {
        !self.reserved.load(Relaxed) && !self.locked.swap(true, Acquire)
    }

    #[cold]
    pub(super) fn spin(&self) -> bool {
        (0..SPINS).any(|_| {
            hint::spin_loop();
            !self.locked.load(Relaxed) && self.try_lock()
        })
    }

    /// A plain store, since a locked one costs as much as the rest of a GET. The processor may
    /// therefore read `awaited` a moment before others see the stripe free: see [`super::parked`].
    #[inline(always)]
    pub(super) fn unlock(&self) {
        self.locked.store(false, Release);
        compiler_fence(SeqCst);
        if self.awaited.load(Relaxed) {
            self.wake_first();
        }
    }

    #[cold]
    fn wake_first(&self) {
        self.awaited.store(false, SeqCst);
        let waker = self.queue.lock().as_mut().and_then(|queue| {
            queue.woken_at.get_or_insert_with(Instant::now);
            queue.waiters.front().map(|first| first.waker.clone())
        });
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    /// Waits in the queue and takes the lock. Returns false if the time to give up comes first.
    /// `park` is called before each sleep. A wait that is cancelled leaves nothing behind.
    pub(super) async fn wait(&self, manner: Manner, park: impl Fn()) -> bool {
        let gives_up_at = match manner {
            Manner::EmptyHanded => None,
            Manner::Holding(gives_up_at) => gives_up_at,
        };
        let mut place = None;
        // One that holds other stripes keeps others waiting, and so loses to no newcomer at all.
        let mut has_lost = matches!(manner, Manner::Holding(_));
        poll_fn(|context| {
            let place = place.get_or_insert_with(|| self.join(manner, context.waker()));
            if self.is_first(place.ticket) {
                self.awaited.store(true, SeqCst);
                if std::mem::replace(&mut has_lost, true) {
                    self.reserved.store(true, SeqCst);
                }
                // The spin nearly always outlasts an unlock that has missed the flag.
                place.has_lock = self.spin_as_first_waiter();
            }
            if place.has_lock || gives_up_at.is_some_and(|time| time <= Instant::now()) {
                return Poll::Ready(place.has_lock);
            }
            park();
            Poll::Pending
        })
        .await
    }

    pub(super) fn spin_as_first_waiter(&self) -> bool {
        let gives_up_at = Instant::now() + FIRST_WAITERS_SPIN;
        loop {
            let has_lock = (0..SPINS).any(|_| {
                hint::spin_loop();
                !self.locked.load(SeqCst) && !self.locked.swap(true, Acquire)
            });
            if has_lock || Instant::now() >= gives_up_at {
                return has_lock;
            }
        }
    }

    fn join(&self, manner: Manner, waker: &Waker) -> Place<'_, T> {
        let mut queue = self.queue.lock();
        let queue = queue.get_or_insert_default();
        queue.last_ticket += 1;
        let (ticket, waker) = (queue.last_ticket, waker.clone());
        match manner {
            Manner::EmptyHanded => {
                queue.waiters.push_back(Waiter { ticket, waker, gives_up_at: None })
            }
            Manner::Holding(gives_up_at) => {
                queue.waiters.push_front(Waiter { ticket, waker, gives_up_at });
            }
        }
        Place { stripe: self, ticket, has_lock: false }
    }

    fn is_first(&self, ticket: u64) -> bool {
        let mut queue = self.queue.lock();
        let queue = queue.as_mut().expect("the caller is in it");
        let is_first = queue.waiters[0].ticket == ticket;
        if is_first {
            queue.woken_at = None;
        }
        is_first
    }

    /// Wakes the waiters whom no unlock will: those whose patience is over, and the first if the
    /// stripe is free. Returns `None` if nobody waits, and otherwise whether an unlock has missed one.
    pub(super) fn review(&self, now: Instant) -> Option<bool> {
        let is_free = !self.locked.load(SeqCst);
        let was_missed = is_free && self.awaited.load(SeqCst);
        let mut guard = self.queue.lock();
        let queue = guard.as_mut()?;
        let is_stuck = is_free && queue.woken_at.is_some_and(|time| time + LONGEST_TURN < now);
        if is_stuck {
            queue.waiters.rotate_left(1);
            queue.woken_at = None;
            self.reserved.store(false, SeqCst);
        }
        let is_impatient = |it: &&Waiter| it.gives_up_at.is_some_and(|time| time <= now);
        let impatient = queue.waiters.iter().filter(is_impatient);
        let impatient: Vec<_> = impatient.map(|waiter| waiter.waker.clone()).collect();
        drop(guard);
        impatient.into_iter().for_each(Waker::wake);
        if was_missed || is_stuck {
            self.wake_first();
        }
        Some(was_missed)
    }

    #[cfg(test)]
    pub(super) fn set_locked_without_waking(&self, is_locked: bool) {
        self.locked.store(is_locked, SeqCst);
    }
}

/// A waiter's place in the queue. Dropping it passes the turn on.
struct Place<'a, T> {
    stripe: &'a Stripe<T>,
    ticket: u64,
    has_lock: bool,
}

impl<T> Drop for Place<'_, T> {
    fn drop(&mut self) {
        let stripe = self.stripe;
        let mut guard = stripe.queue.lock();
        let queue = guard.as_mut().expect("this waiter is in it");
        let index = queue.waiters.iter().position(|waiter| waiter.ticket == self.ticket);
        queue.waiters.remove(index.expect("only a waiter removes itself"));
        queue.woken_at.take_if(|_| index == Some(0));
        let is_empty = guard.take_if(|queue| queue.waiters.is_empty()).is_some();
        drop(guard);
        // Whoever is first now reserves the stripe again if it loses it.
        stripe.reserved.store(false, SeqCst);
        if is_empty {
            return;
        }
        if self.has_lock {
            stripe.awaited.store(true, SeqCst);
        } else if index == Some(0) {
            stripe.wake_first();
        }
    }
}
