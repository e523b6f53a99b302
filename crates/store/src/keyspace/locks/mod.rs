//! The lock stripes, and the rule that keeps them free of deadlock.
//!
//! Only the holder of the one wide token waits for a stripe while holding another. Anyone else
//! tries, lets go of everything on a conflict, and waits empty-handed; after a few conflicts it
//! queues for the token. Waiting is asynchronous, so a worker never parks on a stripe.
#![allow(unsafe_code)]

mod parked;
#[cfg(test)]
mod tests;

use std::cell::UnsafeCell;
use std::future::poll_fn;
use std::sync::Arc;
#[cfg(not(test))]
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, compiler_fence};
use std::task::{Poll, Waker};
use std::{hint, mem};

use parking_lot::Mutex;
#[cfg(test)]
use shuttle::sync::atomic::AtomicBool;
use smallvec::SmallVec;
use tokio::sync::{Mutex as Token, OwnedMutexGuard};

use self::parked::Parked;
use crate::key::STRIPES;
use crate::prefetch::{CACHE_LINE, prefetch, prefetch_to_write};

/// A few microseconds: longer than most commands, and cheaper than waking a task.
const SPINS: usize = if cfg!(test) { 1 } else { 64 };
const CONFLICTS_BEFORE_TOKEN: u8 = if cfg!(test) { 1 } else { 4 };

#[derive(Default)]
#[repr(C, align(64))]
struct Stripe<T> {
    locked: AtomicBool,
    /// The token's holder is waiting for it, so others leave it alone.
    wanted: AtomicBool,
    awaited: AtomicBool,
    data: UnsafeCell<T>,
    wakers: Mutex<Vec<Waker>>,
    /// With the keyspace's data this makes five cache lines. At four, the locks would all fall into
    /// a quarter of a cache's sets.
    _spread: [u64; CACHE_LINE / 8],
}

// SAFETY: `data` is reached only by whoever set `locked`.
unsafe impl<T: Send> Sync for Stripe<T> {}

impl<T> Stripe<T> {
    #[inline(always)]
    fn try_lock(&self, has_token: bool) -> bool {
        (has_token || !self.wanted.load(Relaxed)) && !self.locked.swap(true, Acquire)
    }

    #[cold]
    fn spin(&self, has_token: bool) -> bool {
        (0..SPINS).any(|_| {
            hint::spin_loop();
            !self.locked.load(Relaxed) && self.try_lock(has_token)
        })
    }

    /// A plain store, since a locked one costs as much as the rest of a GET. The processor may
    /// therefore read `awaited` a moment before others see the stripe free: see [`parked`].
    #[inline(always)]
    fn unlock(&self) {
        self.locked.store(false, Release);
        compiler_fence(SeqCst);
        if self.awaited.load(Relaxed) {
            self.wake();
        }
    }

    /// Wakes its waiters, and says whether it had any.
    #[cold]
    fn wake(&self) -> bool {
        self.awaited.store(false, SeqCst);
        let wakers = mem::take(&mut *self.wakers.lock());
        let had_waiters = !wakers.is_empty();
        wakers.into_iter().for_each(Waker::wake);
        had_waiters
    }

    /// Waits until `ready`, which is asked again after each unlock. `park` is called before each
    /// sleep.
    async fn until(&self, ready: impl Fn() -> bool, park: impl Fn()) {
        let mut queued = None;
        poll_fn(|context| {
            queued = None;
            if ready() {
                return Poll::Ready(());
            }
            queued = Some(Queued::new(self, context.waker()));
            // This nearly always outlasts an unlock that has missed the flag.
            let ready_soon = (0..SPINS).any(|_| {
                hint::spin_loop();
                ready()
            });
            if ready_soon {
                return Poll::Ready(());
            }
            park();
            Poll::Pending
        })
        .await;
    }
}

/// A place among a stripe's wakers. A wait that ends or is cancelled leaves nothing behind.
struct Queued<'a, T> {
    stripe: &'a Stripe<T>,
    waker: Waker,
}

impl<'a, T> Queued<'a, T> {
    fn new(stripe: &'a Stripe<T>, waker: &Waker) -> Self {
        stripe.wakers.lock().push(waker.clone());
        stripe.awaited.store(true, SeqCst);
        Self { stripe, waker: waker.clone() }
    }
}

impl<T> Drop for Queued<'_, T> {
    fn drop(&mut self) {
        let mut wakers = self.stripe.wakers.lock();
        if let Some(place) = wakers.iter().rposition(|other| other.will_wake(&self.waker)) {
            wakers.remove(place);
        }
    }
}

/// Keeps a stripe marked as wanted, also against the waiting task being dropped.
struct Wanted<'a, T>(&'a Stripe<T>);

impl<T> Drop for Wanted<'_, T> {
    fn drop(&mut self) {
        self.0.wanted.store(false, SeqCst);
        self.0.wake();
    }
}

/// A `T` behind each of [`STRIPES`] locks.
pub struct Stripes<T> {
    stripes: Arc<[Stripe<T>; STRIPES]>,
    token: Arc<Token<()>>,
    parked: Arc<Parked>,
    late_wakeups: AtomicU64,
}

impl<T: Default> Default for Stripes<T> {
    fn default() -> Self {
        let stripes: Arc<[_]> = (0..STRIPES).map(|_| Stripe::default()).collect();
        let stripes = stripes.try_into().unwrap_or_else(|_| unreachable!("the length is STRIPES"));
        Self { stripes, token: Arc::default(), parked: Arc::default(), late_wakeups: 0.into() }
    }
}

impl<T> Stripes<T> {
    /// A holder of no stripes yet.
    pub fn locks(&self) -> Locks<T> {
        Locks {
            stripes: Arc::clone(&self.stripes),
            order: SmallVec::new(),
            conflicts: 0,
            token: None,
            token_queue: Arc::clone(&self.token),
            parked: Arc::clone(&self.parked),
            held: [0; STRIPES / 64],
        }
    }

    /// Wakes whoever sleeps on a stripe that is free. One thread must call this whenever it is
    /// unparked, and again within a millisecond for as long as it returns true.
    pub fn wake_overlooked(&self) -> bool {
        self.parked.retain(|index| {
            let stripe = &self.stripes[index];
            if !stripe.awaited.load(SeqCst) {
                return false;
            }
            let is_held = stripe.locked.load(SeqCst);
            if !is_held && stripe.wake() {
                self.late_wakeups.fetch_add(1, Relaxed);
            }
            is_held
        })
    }

    /// How often [`Self::wake_overlooked`] has woken waiters before the unlock did.
    pub fn wakeups_by_timer(&self) -> u64 {
        self.late_wakeups.load(Relaxed)
    }

    /// The memory of the stripes themselves.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.stripes)
    }
}

/// A stripe that somebody else holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conflict {
    stripe: u16,
    /// Trying again without the token would be in vain.
    wide: bool,
}

/// The stripes that one client holds.
///
/// Try for all that are needed; on a conflict, await [`Self::resolve`] and try for all again.
pub struct Locks<T> {
    stripes: Arc<[Stripe<T>; STRIPES]>,
    order: SmallVec<[u16; 16]>,
    /// How often it has had to wait since it last let go of everything for good.
    conflicts: u8,
    token: Option<OwnedMutexGuard<()>>,
    token_queue: Arc<Token<()>>,
    parked: Arc<Parked>,
    held: [u64; STRIPES / 64],
}

impl<T> Locks<T> {
    #[inline(always)]
    pub fn holds(&self, stripe: usize) -> bool {
        self.held[stripe / 64] >> (stripe % 64) & 1 == 1
    }

    pub fn holds_nothing(&self) -> bool {
        !self.has_token() && self.iter().next().is_none()
    }

    pub fn holds_all(&self) -> bool {
        self.order.len() == STRIPES
    }

    #[inline(always)]
    fn note_held(&mut self, stripe: usize) {
        self.held[stripe / 64] |= 1 << (stripe % 64);
        self.order.push(stripe as u16);
    }

    #[inline(always)]
    pub fn try_lock(&mut self, index: usize) -> Result<(), Conflict> {
        if !self.holds(index) {
            let (stripe, has_token) = (&self.stripes[index], self.token.is_some());
            if !stripe.try_lock(has_token) && !stripe.spin(has_token) {
                return Err(Conflict { stripe: index as u16, wide: false });
            }
            self.note_held(index);
        }
        Ok(())
    }

    #[inline]
    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// Tries for the token, with which [`Self::resolve`] lets go of nothing.
    #[inline]
    pub fn try_take_token(&mut self) -> Result<(), Conflict> {
        if self.token.is_none() {
            let taken = Arc::clone(&self.token_queue).try_lock_owned();
            // Any stripe will do to wait for, and one that is needed anyway costs nothing.
            let stripe = self.order.first().copied().unwrap_or(0);
            self.token = Some(taken.map_err(|_| Conflict { stripe, wide: true })?);
        }
        Ok(())
    }

    pub fn try_lock_all(&mut self) -> Result<(), Conflict> {
        (0..STRIPES)
            .try_for_each(|stripe| self.try_lock(stripe))
            .map_err(|conflict| Conflict { wide: true, ..conflict })
    }

    /// Waits until trying again is worth it. All stripes are let go, unless the token is held.
    /// The wait may be cancelled at any point.
    pub async fn resolve(&mut self, conflict: Conflict) {
        let index = usize::from(conflict.stripe);
        if self.token.is_none() {
            // A wait can be cancelled and begun again any number of times.
            let conflicts = self.conflicts.saturating_add(1);
            self.release();
            self.conflicts = conflicts;
            if !conflict.wide && conflicts <= CONFLICTS_BEFORE_TOKEN {
                let stripe = &self.stripes[index];
                let free = || !stripe.locked.load(SeqCst) && !stripe.wanted.load(SeqCst);
                return stripe.until(free, || self.parked.add(index)).await;
            }
            self.token = Some(Arc::clone(&self.token_queue).lock_owned().await);
        }
        if !self.holds(index) {
            let wanted = Wanted(&self.stripes[index]);
            wanted.0.wanted.store(true, SeqCst);
            let take = || !wanted.0.locked.load(SeqCst) && wanted.0.try_lock(true);
            wanted.0.until(take, || self.parked.add(index)).await;
            drop(wanted);
            self.note_held(index);
        }
    }

    /// Lets go of all stripes and the token.
    #[inline(always)]
    pub fn release(&mut self) {
        for &stripe in &self.order {
            let stripe = usize::from(stripe) % STRIPES;
            self.held[stripe / 64] = 0;
            self.stripes[stripe].unlock();
        }
        self.order.clear();
        self.conflicts = 0;
        self.token = None;
    }

    #[inline(always)]
    pub fn get(&self, stripe: usize) -> Option<&T> {
        // SAFETY: this holder has the lock, and cannot release it while `self` is borrowed.
        self.holds(stripe).then(|| unsafe { &*self.stripes[stripe].data.get() })
    }

    #[inline(always)]
    pub fn get_mut(&mut self, stripe: usize) -> Option<&mut T> {
        // SAFETY: as in `get`, and `self` is borrowed exclusively.
        self.holds(stripe).then(|| unsafe { &mut *self.stripes[stripe].data.get() })
    }

    /// The stripes that are held.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.order.iter().filter_map(|&stripe| self.get(usize::from(stripe)))
    }

    /// The stripes that are held, each with its index.
    #[inline]
    pub fn enumerate(&self) -> impl Iterator<Item = (usize, &T)> {
        let indexes = self.order.iter().map(|&stripe| usize::from(stripe));
        indexes.filter_map(|index| Some((index, self.get(index)?)))
    }

    #[inline]
    pub fn for_each_mut(&mut self, mut visit: impl FnMut(&mut T)) {
        for index in 0..self.order.len() {
            self.get_mut(usize::from(self.order[index])).map(&mut visit);
        }
    }

    /// Looks at a stripe for a moment, unless somebody holds it.
    #[inline(always)]
    pub fn glance(&self, stripe: usize, look: impl FnOnce(&T)) {
        let stripe = &self.stripes[stripe];
        if stripe.try_lock(false) {
            // SAFETY: the lock was just taken, and the reference cannot outlive the call.
            look(unsafe { &*stripe.data.get() });
            stripe.unlock();
        }
    }

    /// Starts loading a stripe's lock and the start of its data.
    #[inline(always)]
    pub fn prefetch(&self, stripe: usize) {
        prefetch_to_write(&raw const self.stripes[stripe]);
    }

    /// Starts loading the rest of its data, which only a change needs.
    #[inline(always)]
    pub fn prefetch_rest(&self, stripe: usize) {
        let start = (&raw const self.stripes[stripe]).cast::<u8>();
        let end = mem::offset_of!(Stripe<T>, wakers);
        (CACHE_LINE..end).step_by(CACHE_LINE).for_each(|at| prefetch(start.wrapping_add(at)));
    }
}

// SAFETY: shared access to a holder gives shared access to the stripes that it holds.
unsafe impl<T: Send + Sync> Sync for Locks<T> {}

impl<T> Drop for Locks<T> {
    fn drop(&mut self) {
        self.release();
    }
}
