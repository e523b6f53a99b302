//! The keys with the largest sums among any number of keys, in bounded memory.
//!
//! This is Misra and Gries's summary. When the table is full, every key's credit is cut by the median,
//! and those that have none left go. A key that has more than a thousandth of the whole sum stays.

use std::collections::HashMap;

const MAX_KEYS: usize = 4096;
/// A longer name is counted, and reported, by its start.
const MAX_NAME_BYTES: usize = 1024;

#[derive(Default)]
pub(super) struct HeavyHitters(HashMap<Box<[u8]>, Count>);

#[derive(Clone, Copy, Default)]
struct Count {
    /// All that has been added since the key came into the table, which is never too much.
    sum: u64,
    credit: u64,
}

impl HeavyHitters {
    pub(super) fn add(&mut self, key: &[u8], amount: u64) {
        let key = &key[..key.len().min(MAX_NAME_BYTES)];
        if let Some(count) = self.0.get_mut(key) {
            count.sum += amount;
            count.credit += amount;
            return;
        }
        if self.0.len() == MAX_KEYS {
            self.make_room();
        }
        self.0.insert(key.into(), Count { sum: amount, credit: amount });
    }

    fn make_room(&mut self) {
        let mut credits: Vec<u64> = self.0.values().map(|count| count.credit).collect();
        let median = *credits.select_nth_unstable(MAX_KEYS / 2).1;
        self.0.retain(|_, count| {
            count.credit = count.credit.saturating_sub(median);
            count.credit > 0
        });
    }

    pub(super) fn sums(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.0.iter().map(|(key, count)| (&**key, count.sum))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_never_too_high_and_a_heavy_key_is_found_even_if_it_comes_late() {
        let (mut rng, mut hitters) = (fastrand::Rng::with_seed(1), HeavyHitters::default());
        let (mut model, mut total) = (HashMap::<[u8; 4], u64>::new(), 0);
        for round in 0..100_000 {
            let is_heavy = round > 50_000 && rng.u8(..10) == 0;
            let key = if is_heavy { rng.u32(..5) } else { rng.u32(5..30_000) }.to_le_bytes();
            let amount = rng.u64(1..100);
            hitters.add(&key, amount);
            *model.entry(key).or_default() += amount;
            total += amount;
        }
        let found: HashMap<_, _> = hitters.sums().collect();
        assert!(found.len() <= MAX_KEYS);
        for (key, exact) in model {
            let sum = found.get(&key[..]).copied().unwrap_or(0);
            assert!(sum <= exact, "{key:?}");
            assert!(exact < total / 1000 || sum > exact * 9 / 10, "{key:?}: {sum} of {exact}");
        }
    }
}
