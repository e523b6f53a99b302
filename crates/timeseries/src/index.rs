//! Finding series by their labels.
//!
//! A series is listed under its key's name when it is stored, and stays listed for as long as it or a
//! copy of it exists. So however a key comes or goes, **the index has every series**, and it needs to
//! hear of no expiry, eviction, flush or swap. It may have more: series of other databases, and those
//! that only a snapshot still holds. Whoever asks looks each name up.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use ahash::{HashMap, HashSet};
use parking_lot::RwLock;
use store::{STRIPES, allocated_in_arc};

use crate::labels::append_pair;
use crate::{Filter, Labels};

/// What a series costs for each label, at a set's average load and with a share of the label's text.
const BYTES_PER_LABEL: usize = 24;

struct Card {
    key: Arc<[u8]>,
    labels: Labels,
}

/// A card that is told from others by its address.
#[derive(Clone)]
struct Listed(Arc<Card>);

impl PartialEq for Listed {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Listed {}

impl Hash for Listed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

#[derive(Default)]
pub struct LabelIndex {
    /// By a label's name and value.
    cards: RwLock<HashMap<Box<[u8]>, HashSet<Listed>>>,
    /// A bit for each stripe in which a series has left the index. See [`Self::unsettled_stripes`].
    departures: [AtomicU64; STRIPES / 64],
    version: AtomicU64,
}

/// Keeps a series in the index.
pub(crate) struct Listing {
    card: Listed,
    stripe: usize,
    index: Arc<LabelIndex>,
}

fn term(name: &[u8], value: &[u8]) -> Vec<u8> {
    let mut term = Vec::new();
    append_pair(&mut term, name, value);
    term
}

impl LabelIndex {
    pub(crate) fn list(self: Arc<Self>, key: Arc<[u8]>, stripe: usize, labels: &Labels) -> Listing {
        let card = Listed(Arc::new(Card { key, labels: labels.clone() }));
        let mut cards = self.cards.write();
        self.version.fetch_add(1, AcqRel);
        for (name, value) in labels.iter() {
            cards.entry(term(name, value).into()).or_default().insert(card.clone());
        }
        drop(cards);
        Listing { card, stripe, index: self }
    }

    /// It rises whenever a series enters or leaves.
    pub fn version(&self) -> u64 {
        self.version.load(Acquire)
    }

    /// The keys that may hold a series which passes every filter, in order and once each. One of the
    /// filters must be a matcher.
    pub fn candidates(&self, filters: &[Filter]) -> Vec<Arc<[u8]>> {
        let cards = self.cards.read();
        let sets_of = |filter: &Filter| -> Vec<_> {
            filter.values.iter().filter_map(|value| cards.get(&*term(filter.name, value))).collect()
        };
        let matchers = filters.iter().filter(|filter| filter.is_matcher()).map(sets_of);
        let fewest = matchers.min_by_key(|sets| sets.iter().map(|set| set.len()).sum::<usize>());
        let passing = fewest
            .into_iter()
            .flatten()
            .flatten()
            .filter(|Listed(card)| filters.iter().all(|filter| filter.accepts(&card.labels)));
        let mut keys: Vec<_> = passing.map(|Listed(card)| Arc::clone(&card.key)).collect();
        drop(cards);
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// The stripes in which a series has left the index since they were last settled. The step that
    /// removed it may still be running, so a query that is to be atomic must wait for these too.
    pub fn unsettled_stripes(&self) -> impl Iterator<Item = usize> {
        let words = self.departures.iter().map(|word| word.load(Acquire)).enumerate();
        words.filter(|&(_, word)| word != 0).flat_map(|(index, word)| {
            (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| index * 64 + bit)
        })
    }

    /// For a caller that has locked the stripe, and has changed nothing in it.
    pub fn settle(&self, stripe: usize) {
        self.departures[stripe / 64].fetch_and(!(1 << (stripe % 64)), AcqRel);
    }
}

impl Listing {
    pub(crate) fn heap_bytes(&self) -> usize {
        let labels = self.card.0.labels.iter().count();
        allocated_in_arc(size_of::<Self>())
            + allocated_in_arc(size_of::<Card>())
            + labels * BYTES_PER_LABEL
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        let mut cards = self.index.cards.write();
        self.index.version.fetch_add(1, AcqRel);
        self.index.departures[self.stripe / 64].fetch_or(1 << (self.stripe % 64), AcqRel);
        for (name, value) in self.card.0.labels.iter() {
            let term = term(name, value);
            let Some(set) = cards.get_mut(&*term) else { continue };
            set.remove(&self.card);
            if set.is_empty() {
                cards.remove(&*term);
            } else if set.len() < set.capacity() / 8 {
                set.shrink_to_fit();
            }
        }
        if cards.len() < cards.capacity() / 8 {
            cards.shrink_to_fit();
        }
    }
}
