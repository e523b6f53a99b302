//! What a holder does about a conflict.

use std::time::{Duration, Instant};

use super::parked::TOKEN;
use super::stripe::Manner;
use super::{Conflict, Locks, StripeSet, contains};
use crate::key::STRIPES;

/// After this many conflicts in a row, a holder gathers its stripes in order.
const CONFLICTS_BEFORE_GATHERING: u8 = if cfg!(test) { 1 } else { 4 };
/// How long a holder keeps stripes while it waits for another. The time doubles whenever it has to
/// give them back, so that it gets through in the end however slow the others are.
const FIRST_PATIENCE: Duration = Duration::from_millis(if cfg!(test) { 0 } else { 2 });

/// What a holder has learnt from the conflicts since it last let go of everything for good.
pub(super) struct Attempt {
    conflicts: u8,
    needed: StripeSet,
    needs_token: bool,
    patience: Duration,
}

impl<T> Locks<T> {
    /// Waits until it has what it met a conflict over. It may let go of anything else meanwhile, so
    /// it must not have changed anything yet. The wait may be cancelled at any point.
    pub async fn resolve(&mut self, conflict: Conflict) {
        let attempt = self.attempt.get_or_insert_with(|| {
            let needed = [0; STRIPES / 64];
            Box::new(Attempt { conflicts: 0, needed, needs_token: false, patience: FIRST_PATIENCE })
        });
        // A wait can be cancelled and begun again any number of times.
        attempt.conflicts = attempt.conflicts.saturating_add(1);
        attempt.needs_token |= self.has_token;
        attempt.needed.iter_mut().zip(self.held).for_each(|(needed, held)| *needed |= held);
        match conflict {
            Conflict::Flagged => return self.release(),
            Conflict::Token => attempt.needs_token = true,
            Conflict::Everything => attempt.needed = [u64::MAX; STRIPES / 64],
            Conflict::Stripe(stripe) => {
                let stripe = usize::from(stripe);
                attempt.needed[stripe / 64] |= 1 << (stripe % 64);
                if attempt.conflicts <= CONFLICTS_BEFORE_GATHERING && !attempt.needs_token {
                    return self.wait_empty_handed(stripe).await;
                }
            }
        }
        let (needed, needs_token) = (attempt.needed, attempt.needs_token);
        while let Err(slow) = self.gather(&needed, needs_token).await {
            if let Some(attempt) = &mut self.attempt {
                attempt.patience *= 2;
            }
            self.wait_empty_handed(slow).await;
        }
    }

    /// Takes the token and then the stripes in ascending order, or names one that is slow to come.
    async fn gather(&mut self, needed: &StripeSet, needs_token: bool) -> Result<(), usize> {
        if needs_token && self.try_take_token().is_err() {
            self.let_go_from(0);
            self.has_token = self.token.wait(Manner::EmptyHanded, || self.parked.add(TOKEN)).await;
        }
        let patience = self.attempt.as_ref().map_or(FIRST_PATIENCE, |attempt| attempt.patience);
        for stripe in (0..STRIPES).filter(|&stripe| contains(needed, stripe)) {
            if self.try_lock(stripe).is_err() {
                self.let_go_from(stripe);
                let gives_up_at = Instant::now() + patience;
                if self.holds_nothing()
                    || !self.wait(stripe, Manner::Holding(Some(gives_up_at))).await
                {
                    return Err(stripe);
                }
            }
        }
        Ok(())
    }

    async fn wait_empty_handed(&mut self, stripe: usize) {
        self.let_go_from(0);
        self.let_go_of_token();
        self.wait(stripe, Manner::EmptyHanded).await;
    }

    /// Spins for a stripe for about as long as a script takes, and says whether it has got it. Only the
    /// token's holder may do that, as it passes those who wait.
    pub fn spin_keeping_all(&mut self, conflict: Conflict) -> bool {
        assert!(self.has_token(), "others wait their turn");
        let Conflict::Stripe(stripe) = conflict else { return false };
        let has_lock = self.stripes[usize::from(stripe)].spin_as_first_waiter();
        if has_lock {
            self.note_held(stripe.into());
        }
        has_lock
    }

    /// As [`Self::resolve`], but it lets go of nothing. Only the token's holder may do that.
    pub async fn wait_keeping_all(&mut self, conflict: Conflict) {
        assert!(self.has_token(), "two holders that keep all could wait for each other");
        let stripes = match conflict {
            Conflict::Stripe(stripe) => usize::from(stripe)..usize::from(stripe) + 1,
            Conflict::Everything => 0..STRIPES,
            Conflict::Token | Conflict::Flagged => return,
        };
        for stripe in stripes {
            if self.try_lock(stripe).is_err() {
                self.wait(stripe, Manner::Holding(None)).await;
            }
        }
    }

    async fn wait(&mut self, stripe: usize, manner: Manner) -> bool {
        let has_lock = self.stripes[stripe].wait(manner, || self.parked.add(stripe)).await;
        if has_lock {
            self.note_held(stripe);
        }
        has_lock
    }
}
