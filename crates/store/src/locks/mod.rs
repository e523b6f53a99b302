//! The lock stripes, and the rules that keep them free of deadlock and of needless waits.
//!
//! A holder tries for all that it needs. On a conflict it lets go of everything and queues for that
//! one stripe, first come first served. That is the whole story for a command of one stripe.
//!
//! One that keeps meeting conflicts, or needs every stripe, gathers them in ascending order, and keeps
//! the lower ones while it waits. If one is slow to come, it gives the others back and waits empty-handed.
//!
//! Only a script that is under way waits without giving anything back. It holds the one wide token, so
//! there is never a second such waiter, and every other one lets go in the end.
//!
//! Waiting is asynchronous, so a worker never parks on a stripe.
#![allow(unsafe_code)]

mod parked;
mod stripe;
#[cfg(test)]
mod tests;
mod waiting;

use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use smallvec::SmallVec;

use self::parked::{Parked, TOKEN};
use self::stripe::Stripe;
use self::waiting::Attempt;
use crate::key::STRIPES;
use crate::memory::prefetch::{CACHE_LINE, prefetch, prefetch_to_write};

const _: () = assert!(STRIPES.is_multiple_of(64) && STRIPES <= 1 << 16);

/// One bit for each stripe.
type StripeSet = [u64; STRIPES / 64];

#[inline(always)]
fn contains(set: &StripeSet, stripe: usize) -> bool {
    set[stripe / 64] >> (stripe % 64) & 1 == 1
}

/// A `T` behind each of [`STRIPES`] locks.
pub struct Stripes<T> {
    stripes: Arc<[Stripe<T>; STRIPES]>,
    token: Arc<Stripe<()>>,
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
    /// How many cache lines one stripe takes. With an even number, the locks would all fall into a
    /// part of a cache's sets.
    pub const LINES_PER_STRIPE: usize = size_of::<Stripe<T>>() / CACHE_LINE;

    /// A holder of no stripes yet.
    pub fn locks(&self) -> Locks<T> {
        Locks {
            stripes: Arc::clone(&self.stripes),
            order: SmallVec::new(),
            attempt: None,
            has_token: false,
            token: Arc::clone(&self.token),
            parked: Arc::clone(&self.parked),
            held: [0; STRIPES / 64],
        }
    }

    /// Wakes the waiters that an unlock has missed, and those whose patience is over. One thread
    /// must call this whenever it is unparked, and again within a millisecond for as long as it
    /// returns true.
    pub fn review_waiters(&self) -> bool {
        self.parked.retain(|index| {
            let was_missed = match index {
                TOKEN => self.token.review(Instant::now()),
                _ => self.stripes[index].review(Instant::now()),
            };
            if was_missed == Some(true) {
                self.late_wakeups.fetch_add(1, Relaxed);
            }
            was_missed.is_some()
        })
    }

    /// How often [`Self::review_waiters`] has woken a waiter before the unlock did.
    pub fn wakeups_by_timer(&self) -> u64 {
        self.late_wakeups.load(Relaxed)
    }

    /// The memory of the stripes themselves.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.stripes)
    }
}

/// What a holder has tried for, and somebody else has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conflict {
    Stripe(u16),
    /// It needs every stripe.
    Everything,
    Token,
    /// It has met something behind a stripe's flag. Waiting for that is its own affair.
    Flagged,
}

/// The stripes that one client or thread holds.
///
/// Try for all that are needed; on a conflict, await [`Self::resolve`] and try for all again.
pub struct Locks<T> {
    stripes: Arc<[Stripe<T>; STRIPES]>,
    order: SmallVec<[u16; 16]>,
    attempt: Option<Box<Attempt>>,
    has_token: bool,
    token: Arc<Stripe<()>>,
    parked: Arc<Parked>,
    held: StripeSet,
}

impl<T> Locks<T> {
    #[inline(always)]
    pub fn holds(&self, stripe: usize) -> bool {
        contains(&self.held, stripe)
    }

    pub fn holds_nothing(&self) -> bool {
        !self.has_token() && self.order.is_empty()
    }

    /// The stripe that it has held the longest.
    pub fn first(&self) -> Option<usize> {
        self.order.first().map(|&stripe| stripe.into())
    }

    pub fn holds_all(&self) -> bool {
        self.order.len() == STRIPES
    }

    /// Whether it has had to wait for what it holds. Letting go would waste that.
    pub fn has_waited(&self) -> bool {
        self.attempt.is_some()
    }

    #[inline(always)]
    fn note_held(&mut self, stripe: usize) {
        self.held[stripe / 64] |= 1 << (stripe % 64);
        self.order.push(stripe as u16);
    }

    #[inline(always)]
    pub fn try_lock(&mut self, index: usize) -> Result<(), Conflict> {
        if !self.holds(index) {
            let stripe = &self.stripes[index];
            if !stripe.try_lock() && !stripe.spin() {
                return Err(Conflict::Stripe(index as u16));
            }
            self.note_held(index);
        }
        Ok(())
    }

    pub fn try_lock_all(&mut self) -> Result<(), Conflict> {
        (0..STRIPES).try_for_each(|stripe| self.try_lock(stripe)).or(Err(Conflict::Everything))
    }

    #[inline]
    pub fn has_token(&self) -> bool {
        self.has_token
    }

    /// Tries for the token, which allows [`Self::wait_keeping_all`].
    #[inline]
    pub fn try_take_token(&mut self) -> Result<(), Conflict> {
        self.has_token = self.has_token || self.token.try_lock();
        if self.has_token { Ok(()) } else { Err(Conflict::Token) }
    }

    fn let_go_of_token(&mut self) {
        if mem::take(&mut self.has_token) {
            self.token.unlock();
        }
    }

    /// Lets go of the stripes from this one on.
    fn let_go_from(&mut self, first: usize) {
        self.take_out(first..STRIPES, |this, stripe| this.stripes[stripe].unlock());
    }

    /// Stops counting some stripes as its own, and passes each to `pass_on`.
    fn take_out(&mut self, stripes: Range<usize>, mut pass_on: impl FnMut(&Self, usize)) {
        let mut order = mem::take(&mut self.order);
        order.retain(|&mut stripe| {
            let stripe = usize::from(stripe);
            if stripes.contains(&stripe) {
                self.held[stripe / 64] &= !(1 << (stripe % 64));
                pass_on(self, stripe);
            }
            !stripes.contains(&stripe)
        });
        self.order = order;
    }

    /// Gives those of its stripes that are in a range to another holder, without unlocking them.
    pub fn hand_over(&mut self, stripes: Range<usize>, to: &mut Self) {
        assert!(
            Arc::ptr_eq(&self.stripes, &to.stripes),
            "both must be holders of the same stripes"
        );
        self.take_out(stripes, |_, stripe| to.note_held(stripe));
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
        if self.attempt.is_some() | self.has_token {
            self.end_attempt();
        }
    }

    #[inline(never)]
    fn end_attempt(&mut self) {
        self.attempt = None;
        self.let_go_of_token();
    }

    /// Sets a held stripe's flag. It lies beside the lock, so reading it costs no cache miss.
    pub fn set_flag(&mut self, stripe: usize, flag: bool) {
        assert!(self.holds(stripe));
        self.stripes[stripe].flag.store(flag, Relaxed);
    }

    #[inline(always)]
    pub fn is_flagged(&self, stripe: usize) -> bool {
        self.stripes[stripe].flag.load(Relaxed)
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

    #[inline]
    pub fn for_each_mut(&mut self, mut visit: impl FnMut(usize, &mut T)) {
        for index in 0..self.order.len() {
            let stripe = usize::from(self.order[index]);
            if let Some(data) = self.get_mut(stripe) {
                visit(stripe, data);
            }
        }
    }

    /// Looks at a stripe for a moment, unless somebody else holds it.
    #[inline(always)]
    pub fn glance(&self, stripe: usize, look: impl FnOnce(&T)) {
        let (index, stripe) = (stripe, &self.stripes[stripe]);
        let has_locked = stripe.try_lock();
        if has_locked || self.holds(index) {
            // SAFETY: this holder has the lock, and the reference cannot outlive the call.
            look(unsafe { &*stripe.data.get() });
            if has_locked {
                stripe.unlock();
            }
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
        let end = mem::offset_of!(Stripe<T>, queue);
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
