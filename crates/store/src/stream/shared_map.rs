//! An ordered map whose copies share their contents.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::memory::footprint::{allocated, allocated_in_arc};

const CHUNK_LEN: usize = if cfg!(test) { 8 } else { 64 };

/// A deque, because streams add at the back and remove at the front.
type Chunk<K, V> = VecDeque<(K, V)>;

/// Sorted chunks, none of them empty. Cloning takes a step per chunk, and a write copies at most
/// the chunk that it lands in.
#[derive(Clone)]
pub(super) struct SharedMap<K, V> {
    /// A chunk's key is above every key in earlier chunks, and not above any of its own.
    chunks: BTreeMap<K, Arc<Chunk<K, V>>>,
    len: usize,
    chunk_bytes: usize,
}

impl<K, V> Default for SharedMap<K, V> {
    fn default() -> Self {
        Self { chunks: BTreeMap::new(), len: 0, chunk_bytes: 0 }
    }
}

/// An estimate, since a `BTreeMap` does not tell: nodes have eleven slots and are about half full.
pub(super) fn tree_bytes<K, V>(tree: &BTreeMap<K, V>) -> usize {
    tree.len().div_ceil(6) * allocated(12 + 11 * (size_of::<K>() + size_of::<V>()))
}

fn chunk_bytes<K, V>(chunk: &Chunk<K, V>) -> usize {
    allocated_in_arc(size_of_val(chunk)) + allocated(chunk.capacity() * size_of::<(K, V)>())
}

fn search<K: Ord, V>(chunk: &Chunk<K, V>, key: &K) -> Result<usize, usize> {
    match chunk.back() {
        Some((last, _)) if last < key => Err(chunk.len()),
        _ => chunk.binary_search_by(|(other, _)| other.cmp(key)),
    }
}

impl<K: Ord + Copy, V: Clone> SharedMap<K, V> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Without whatever the values own.
    pub(super) fn heap_bytes(&self) -> usize {
        tree_bytes(&self.chunks) + self.chunk_bytes
    }

    pub(super) fn first(&self) -> Option<&(K, V)> {
        self.chunks.first_key_value()?.1.front()
    }

    /// The item with the greatest key that is not above `key`.
    pub(super) fn floor(&self, key: K) -> Option<&(K, V)> {
        self.chunks.range(..=key).rev().find_map(|(_, chunk)| match search(chunk, &key) {
            Ok(index) => chunk.get(index),
            Err(index) => chunk.get(index.checked_sub(1)?),
        })
    }

    pub(super) fn get(&self, key: K) -> Option<&V> {
        let (_, chunk) = self.chunks.range(..=key).next_back()?;
        Some(&chunk[search(chunk, &key).ok()?].1)
    }

    /// Nothing if the range is inverted.
    pub(super) fn range(
        &self,
        keys: RangeInclusive<K>,
    ) -> impl DoubleEndedIterator<Item = &(K, V)> {
        let (low, high) = keys.into_inner();
        let first = self.chunks.range(..=low).next_back().map_or(low, |(bound, _)| *bound);
        let chunks = (low <= high).then(|| self.chunks.range(first..=high));
        chunks.into_iter().flatten().flat_map(move |(_, chunk)| {
            let start = chunk.partition_point(|(key, _)| *key < low);
            chunk.range(start..chunk.partition_point(|(key, _)| *key <= high))
        })
    }

    /// Returns the value that `key` had.
    pub(super) fn insert(&mut self, key: K, value: V) -> Option<V> {
        if self.chunks.first_key_value().is_none_or(|(bound, _)| key < *bound) {
            let first = self.chunks.pop_first().map(|(_, chunk)| chunk).unwrap_or_else(|| {
                self.chunk_bytes += chunk_bytes(&Chunk::<K, V>::new());
                Arc::default()
            });
            self.chunks.insert(key, first);
        }
        let mut overflow = None;
        let is_beyond_all = self.chunks.last_key_value().is_some_and(|(bound, _)| *bound <= key);
        let old = self.edit_chunk(key, |chunk| {
            let index = match search(chunk, &key) {
                Ok(index) => return Some(std::mem::replace(&mut chunk[index].1, value)),
                Err(index) => index,
            };
            if chunk.len() < CHUNK_LEN {
                chunk.insert(index, (key, value));
                return None;
            }
            // Keys that arrive in order leave full chunks behind.
            let cut = if is_beyond_all && index == CHUNK_LEN { CHUNK_LEN } else { CHUNK_LEN / 2 };
            let upper = overflow.insert(chunk.split_off(cut));
            match index.checked_sub(cut) {
                Some(index) => upper.insert(index, (key, value)),
                None => chunk.insert(index, (key, value)),
            }
            None
        });
        if let Some(upper) = overflow {
            self.len += upper.len();
            self.chunk_bytes += chunk_bytes(&upper);
            self.chunks.insert(upper[0].0, Arc::new(upper));
        }
        old.flatten()
    }

    pub(super) fn remove(&mut self, key: K) -> Option<V> {
        self.edit_chunk(key, |chunk| {
            let (_, value) = chunk.remove(search(chunk, &key).ok()?)?;
            if !chunk.is_empty() && chunk.capacity() >= 8 * chunk.len() {
                chunk.shrink_to(2 * chunk.len());
            }
            Some(value)
        })?
    }

    pub(super) fn update<R>(&mut self, key: K, change: impl FnOnce(&mut V) -> R) -> Option<R> {
        self.edit_chunk(key, |chunk| search(chunk, &key).ok().map(|at| change(&mut chunk[at].1)))?
    }

    /// Changes the chunk where `key` belongs, if there is one, and keeps the totals right.
    fn edit_chunk<R>(&mut self, key: K, change: impl FnOnce(&mut Chunk<K, V>) -> R) -> Option<R> {
        let (&bound, chunk) = self.chunks.range_mut(..=key).next_back()?;
        self.len -= chunk.len();
        self.chunk_bytes -= chunk_bytes(chunk);
        let chunk = Arc::make_mut(chunk);
        let result = change(chunk);
        if chunk.is_empty() {
            self.chunks.remove(&bound);
        } else {
            self.len += chunk.len();
            self.chunk_bytes += chunk_bytes(chunk);
        }
        Some(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(map: &SharedMap<u16, u32>, model: &BTreeMap<u16, u32>) {
        assert_eq!(map.len(), model.len());
        assert!(map.range(0..=u16::MAX).copied().eq(model.clone()));
        assert_eq!(map.chunk_bytes, map.chunks.values().map(|c| chunk_bytes(c)).sum::<usize>());
    }

    #[test]
    fn behaves_like_a_tree_map_and_leaves_its_copies_alone() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut map, mut model) = (SharedMap::default(), BTreeMap::new());
        let mut copy = (map.clone(), model.clone());
        for round in 0..8000 {
            let (key, other) = (rng.u16(..150), rng.u16(..150));
            if rng.u32(..20) < [19, 10, 0, 1][round as usize / 500 % 4] {
                assert_eq!(map.insert(key, round), model.insert(key, round));
            } else {
                assert_eq!(map.remove(key), model.remove(&key));
            }
            let bump = |value: &mut u32| *value += 1;
            assert_eq!(map.update(other, bump), model.get_mut(&other).map(bump));
            check(&map, &model);

            let items = || model.iter().map(|(key, value)| (*key, *value));
            assert_eq!(map.get(other), model.get(&other));
            assert_eq!(map.first().copied(), items().next());
            assert_eq!(map.floor(other).copied(), items().rfind(|(key, _)| *key <= other));
            let within = items().filter(|(found, _)| (key..=other).contains(found));
            assert!(map.range(key..=other).rev().copied().eq(within.rev()));
            if round % 50 == 0 {
                check(&copy.0, &copy.1);
                copy = (map.clone(), model.clone());
            }
        }
    }
}
