//! Starting to load what a window of commands will touch, one level of pointers at a time, so
//! that the cache misses overlap. A stripe that is held is skipped.

use smallvec::SmallVec;
use store::{Address, Array, BoxedValue, Entry, Hash, KeyHash, Large, Partition, Set, SortedSet};

use super::Step;
use super::changes::Observer;
use crate::shared::Stripe;

/// More keys than this would push each other out of the cache.
const MAX_WORDS: usize = 1024;

/// A key that holds a collection, and the member or index that a command will look for in it.
pub type Target<'a> = (KeyHash, Option<&'a [u8]>);

#[inline(always)]
fn large(entry: &Entry) -> Option<&Large> {
    let hash = entry.get().and_then(Hash::large);
    hash.or_else(|| entry.get().and_then(Set::large))
        .or_else(|| entry.get().and_then(SortedSet::large))
}

impl<O: Observer> Step<O> {
    /// For keys that are not there yet.
    pub(crate) fn prefetch_buckets(&self, hashes: &[KeyHash]) {
        let mut buckets = SmallVec::<[Address; 32]>::new();
        hashes.iter().for_each(|hash| self.locks.prefetch(hash.stripe()));
        for &hash in hashes {
            self.glance(hash, |partition| buckets.push(partition.table().bucket_address(hash)));
        }
        buckets.iter().for_each(|bucket| bucket.prefetch());
        hashes.iter().for_each(|hash| self.locks.prefetch_rest(hash.stripe()));
    }

    /// The stripes, then the buckets, then the entries.
    #[inline(always)]
    pub fn prefetch(&self, hashes: &[Option<KeyHash>], writes: bool) {
        let mut keys = SmallVec::<[(KeyHash, Address); 256]>::new();
        let mut last = None;
        for &hash in hashes[..hashes.len().min(MAX_WORDS)].iter().flatten() {
            if last.replace(hash) != Some(hash) {
                self.locks.prefetch(hash.stripe());
                keys.push((hash, Address::default()));
            }
        }
        if keys.len() < 2 {
            return;
        }
        // Taking a lock waits for the prefetch before it to find its page, so the two are kept apart.
        for (hash, address) in &mut keys {
            self.glance(*hash, |partition| *address = partition.table().bucket_address(*hash));
        }
        keys.iter().for_each(|(_, bucket)| bucket.prefetch());
        for (hash, address) in &mut keys {
            self.glance_at_entry(*hash, |entry| *address = entry.address());
        }
        keys.iter().for_each(|(_, entry)| entry.prefetch_unaligned());
        if writes {
            keys.iter().for_each(|(hash, _)| self.locks.prefetch_rest(hash.stripe()));
        }
    }

    /// What the entries point to, and then in large collections the members' buckets and the members.
    #[inline(never)]
    pub fn prefetch_values(&self, targets: &[Target]) {
        let mut members = SmallVec::<[(KeyHash, KeyHash); 32]>::new();
        let mut indexes = SmallVec::<[(KeyHash, u64); 32]>::new();
        let mut has_modules = false;
        for run in targets.chunk_by(|a, b| a.0 == b.0) {
            self.glance_at_entry(run[0].0, |entry| {
                entry.object().inspect(|object| object.prefetch());
                has_modules |= entry.stored::<BoxedValue>().is_some();
                if large(entry).is_some() {
                    members.extend(
                        run.iter().filter_map(|&(key, member)| Some((key, KeyHash::of(member?)))),
                    );
                } else if entry.get::<Array>().is_some() {
                    let index = |word| u64::try_from(store::parse_integer(word?)?).ok();
                    indexes.extend(run.iter().filter_map(|&(key, word)| Some((key, index(word)?))));
                }
            });
        }
        self.each_part(&members, large, Large::prefetch_bucket);
        self.each_part(&indexes, Entry::get, Array::prefetch_position);
        self.each_part(&members, large, Large::prefetch_member);
        self.each_part(&indexes, Entry::get, Array::prefetch_value);
        if has_modules {
            self.prefetch_within_modules(targets);
        }
    }

    fn prefetch_within_modules(&self, targets: &[Target]) {
        for run in targets.chunk_by(|a, b| a.0 == b.0) {
            self.glance_at_entry(run[0].0, |entry| {
                let Some(value) = entry.stored::<BoxedValue>() else { return };
                run.iter()
                    .filter_map(|&(_, member)| member)
                    .for_each(|it| value.get().prefetch(it));
            });
        }
    }

    /// Visits each key's collection with the member or index that is wanted of it.
    #[inline(always)]
    fn each_part<T, P: Copy>(
        &self,
        parts: &[(KeyHash, P)],
        collection: impl Fn(&Entry) -> Option<&T>,
        visit: impl Fn(&T, P),
    ) {
        for run in parts.chunk_by(|a, b| a.0 == b.0) {
            self.glance_at_entry(run[0].0, |entry| {
                if let Some(collection) = collection(entry) {
                    run.iter().for_each(|&(_, part)| visit(collection, part));
                }
            });
        }
    }

    #[inline(always)]
    fn glance_at_entry(&self, hash: KeyHash, look: impl FnOnce(&Entry)) {
        self.glance(hash, |partition| _ = partition.table().likely(hash).map(look));
    }

    #[inline(always)]
    fn glance(&self, hash: KeyHash, look: impl FnOnce(&Partition)) {
        let look = |stripe: &Stripe<_>| _ = stripe.databases.get(self.state.db(), hash).map(look);
        self.locks.glance(hash.stripe(), look);
    }
}
