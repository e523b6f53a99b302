//! Roughly how many keys each stripe has, so that eviction can sample a cluster's keys evenly.
//!
//! Outside a cluster, a keyed hash keeps the stripes level. In one, a hash tag can put any share of
//! the keys into one stripe.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use store::STRIPES;

/// A pick looks at the totals of the groups, and then at the stripes of one.
const GROUP: usize = 32;
/// A weight may be off by an eighth and by this many keys, so that keys that come and go seldom
/// write anything that is shared.
const SLACK: usize = 3;
/// A stripe that has had a key weighs at least this much until eviction finds it empty.
const LEAST_WEIGHT: usize = SLACK + 1;

/// One count for each stripe. A stripe's is written under that stripe.
pub(crate) struct Weights {
    stripes: [AtomicUsize; STRIPES],
    groups: [AtomicUsize; STRIPES / GROUP],
}

impl Default for Weights {
    fn default() -> Self {
        Self {
            stripes: [const { AtomicUsize::new(0) }; _],
            groups: [const { AtomicUsize::new(0) }; _],
        }
    }
}

impl Weights {
    #[inline]
    fn note(&self, stripe: usize, keys: usize) {
        let (weight, wanted) = (self.stripes[stripe].load(Relaxed), keys.max(LEAST_WEIGHT));
        if weight.abs_diff(wanted) > weight / 8 + SLACK && (keys > 0 || weight > 0) {
            self.set(stripe, wanted);
        }
    }

    pub(crate) fn note_empty(&self, stripe: usize) {
        if self.stripes[stripe].load(Relaxed) > 0 {
            self.set(stripe, 0);
        }
    }

    fn set(&self, stripe: usize, weight: usize) {
        let old = self.stripes[stripe].swap(weight, Relaxed);
        self.groups[stripe / GROUP].fetch_add(weight.wrapping_sub(old), Relaxed);
    }

    /// A stripe, with a chance in proportion to its weight. There may be none while weights change.
    pub(crate) fn pick(&self, rng: &mut fastrand::Rng) -> Option<usize> {
        let total: usize = self.groups.iter().map(|group| group.load(Relaxed)).sum();
        let mut point = rng.usize(..total.max(1));
        let mut find = |weights: &[AtomicUsize]| {
            weights.iter().position(|weight| {
                let Some(rest) = point.checked_sub(weight.load(Relaxed)) else { return true };
                point = rest;
                false
            })
        };
        let first = find(&self.groups)? * GROUP;
        Some(first + find(&self.stripes[first..first + GROUP])?)
    }
}

#[derive(Default)]
pub(crate) struct StripeWeights {
    pub(crate) all_keys: Weights,
    pub(crate) expiring_keys: Weights,
}

impl StripeWeights {
    /// For a held stripe that may have changed.
    #[inline]
    pub(crate) fn note(&self, stripe: usize, keys: usize, expiring: usize) {
        self.all_keys.note(stripe, keys);
        self.expiring_keys.note(stripe, expiring);
    }
}

#[test]
fn stripes_are_picked_by_their_size_as_it_changes() {
    let (weights, mut rng) = (Weights::default(), fastrand::Rng::with_seed(1));
    assert_eq!(weights.pick(&mut rng), None);
    for _ in 0..20 {
        let stripes = rng.choose_multiple(0..STRIPES, 3);
        let sizes = stripes.iter().map(|_| rng.usize(100..100_000)).collect::<Vec<_>>();
        for (&stripe, &size) in stripes.iter().zip(&sizes) {
            (0..=2 * size)
                .chain((size..2 * size).rev())
                .for_each(|keys| weights.note(stripe, keys));
        }
        let picks: Vec<_> = (0..4000).map(|_| weights.pick(&mut rng).unwrap()).collect();
        assert!(picks.iter().all(|pick| stripes.contains(pick)));
        for (&stripe, &size) in stripes.iter().zip(&sizes) {
            let share = picks.iter().filter(|&&pick| pick == stripe).count() as f64 / 4000.0;
            let fair = size as f64 / sizes.iter().sum::<usize>() as f64;
            assert!((share - fair).abs() < 0.07, "{share} of the picks for {fair} of the keys");
            weights.note_empty(stripe);
        }
    }
}
