//! Keeping the first few of many items.

use std::cmp::Ordering;

/// Of equal items, the earlier comes first.
pub(crate) struct Best<T, F> {
    items: Vec<T>,
    most: usize,
    order: F,
    /// The first `most` items are sorted, and no worse one will be kept.
    is_bounded: bool,
}

impl<T, F: Fn(&T, &T) -> Ordering> Best<T, F> {
    pub(crate) fn new(most: usize, order: F) -> Self {
        Self { items: Vec::new(), most, order, is_bounded: false }
    }

    /// An item must come before this one to be kept.
    #[inline]
    pub(crate) fn last(&self) -> Option<&T> {
        self.items.get(self.most.checked_sub(1).filter(|_| self.is_bounded)?)
    }

    /// Says whether the item is kept for now.
    #[inline]
    pub(crate) fn offer(&mut self, item: T) -> bool {
        if self.most == 0 || self.last().is_some_and(|last| (self.order)(&item, last).is_ge()) {
            return false;
        }
        // Few items are kept in order, so that the bound is always as tight as it can be.
        if self.is_bounded && self.most <= 64 {
            self.items.pop();
            let place = self.items.partition_point(|other| (self.order)(other, &item).is_le());
            self.items.insert(place, item);
            return true;
        }
        self.items.push(item);
        if self.items.len() >= self.most.saturating_mul(1 + usize::from(self.is_bounded)) {
            self.trim();
            self.is_bounded = true;
        }
        true
    }

    fn trim(&mut self) {
        self.items.sort_by(&self.order);
        self.items.truncate(self.most);
    }

    pub(crate) fn items(&self) -> &[T] {
        &self.items
    }

    pub(crate) fn into_sorted(mut self) -> Vec<T> {
        self.trim();
        self.items
    }
}

#[test]
fn it_keeps_what_a_stable_sort_puts_first() {
    let mut rng = fastrand::Rng::with_seed(3);
    for most in [0, 1, 10, 64, 65, 300, usize::MAX] {
        let mut items: Vec<(u8, usize)> = (0..1000).map(|index| (rng.u8(..50), index)).collect();
        let mut best = Best::new(most, |a: &(u8, usize), b: &(u8, usize)| a.0.cmp(&b.0));
        items.iter().for_each(|&item| _ = best.offer(item));
        items.sort();
        items.truncate(most);
        assert_eq!(best.into_sorted(), items);
    }
}
