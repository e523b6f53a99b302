//! A series: its settings, its samples, and its ties to other keys.

mod format;
mod write;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use store::{Key, ModuleIndexes, allocated, allocated_in_arc};

pub use self::format::TYPE;
pub use self::write::{Added, DuplicatePolicy, Refusal};
use crate::index::Listing;
use crate::rule::Source;
use crate::samples::Samples;
use crate::{ChunkInfo, Encoding, LabelIndex, Labels, Rule, Sample};

/// It is set before a series with a tie is stored, so whoever holds that key's lock sees it.
static HAS_SEEN_TIES: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub struct Settings {
    /// How much older than the last sample another may be, or 0 for no limit.
    pub retention: u64,
    pub chunk_size: usize,
    pub encoding: Encoding,
    /// With `None` it follows the server's setting.
    pub duplicate_policy: Option<DuplicatePolicy>,
    /// IGNORE drops a sample that is within both of these of the last.
    pub ignored_time: u64,
    pub ignored_value: f64,
}

impl Settings {
    pub const CHUNK_SIZES: std::ops::RangeInclusive<usize> = 48..=1 << 20;
}

#[derive(Clone)]
pub struct Series {
    samples: Samples,
    settings: Settings,
    rules: Vec<Rule>,
    /// The memory of all but the samples.
    other_bytes: usize,
    /// The key whose rule writes to it. A tie holds only while both ends name each other.
    source: Option<Arc<[u8]>>,
    labels: Labels,
    key: Arc<[u8]>,
    listing: Option<Arc<Listing>>,
}

impl Series {
    /// The most rules that a client may give one series.
    pub const MAX_RULES: usize = 1024;

    pub fn new(settings: Settings, labels: Labels) -> Self {
        let mut series = Self {
            samples: Samples::default(),
            settings,
            rules: Vec::new(),
            other_bytes: 0,
            source: None,
            labels,
            key: Arc::default(),
            listing: None,
        };
        series.measure();
        series
    }

    /// Until any series in the process has had a tie, no command needs to look for one.
    #[inline]
    pub fn may_any_have_ties() -> bool {
        HAS_SEEN_TIES.load(Relaxed)
    }

    /// Follows every change to its ties, labels or key.
    fn measure(&mut self) {
        if self.ties().next().is_some() && !Self::may_any_have_ties() {
            HAS_SEEN_TIES.store(true, Relaxed);
        }
        let name = |name: &Arc<[u8]>| allocated_in_arc(name.len());
        let names =
            self.rules.iter().map(|rule| &rule.target).chain(&self.source).chain([&self.key]);
        self.other_bytes = names.map(name).sum::<usize>()
            + allocated(size_of_val(&*self.rules))
            + self.labels.heap_bytes()
            + self.listing.as_deref().map_or(0, Listing::heap_bytes);
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The encoding stays as it is.
    pub fn set_settings(&mut self, settings: Settings) {
        // What has expired must not come back with a longer retention.
        if settings.retention != self.settings.retention {
            self.remove_expired();
        }
        self.settings = Settings { encoding: self.settings.encoding, ..settings };
        self.samples.drop_chunks_before(self.oldest_time());
    }

    pub fn labels(&self) -> &Labels {
        &self.labels
    }

    pub fn set_labels(&mut self, labels: Labels, key: Key, indexes: &ModuleIndexes) {
        self.labels = labels;
        self.list(key, indexes);
    }

    fn list(&mut self, key: Key, indexes: &ModuleIndexes) {
        self.key = key.name.into();
        self.listing = (!self.labels.is_empty()).then(|| {
            let index = indexes.get::<LabelIndex>();
            Arc::new(index.list(Arc::clone(&self.key), key.hash.stripe(), &self.labels))
        });
        self.measure();
    }

    pub fn source(&self) -> Option<&Arc<[u8]>> {
        self.source.as_ref()
    }

    pub fn set_source(&mut self, source: Option<&[u8]>) {
        self.source = source.map(Arc::from);
        self.measure();
    }

    #[inline]
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    pub fn rule_for(&self, target: &[u8]) -> Option<&Rule> {
        self.rules.iter().find(|rule| *rule.target == *target)
    }

    pub fn change_rules(&mut self, change: impl FnOnce(&mut Vec<Rule>)) {
        change(&mut self.rules);
        self.rules.shrink_to_fit();
        self.measure();
    }

    /// The keys that it names: its source, and the targets of its rules.
    #[inline]
    pub fn ties(&self) -> impl Iterator<Item = &Arc<[u8]>> {
        self.source.iter().chain(self.rules.iter().map(|rule| &rule.target))
    }

    #[inline]
    pub fn last(&self) -> Option<Sample> {
        self.samples.last()
    }

    /// Samples before this have expired, even if their chunk is still there.
    #[inline]
    pub(crate) fn oldest_time(&self) -> u64 {
        match self.settings.retention {
            0 => 0,
            retention => self.last().map_or(0, |last| last.time.saturating_sub(retention)),
        }
    }

    fn remove_expired(&mut self) {
        if let Some(newest_expired) = self.oldest_time().checked_sub(1) {
            self.samples.remove(&(0..=newest_expired));
        }
    }

    pub(crate) fn as_source(&self) -> Source<'_> {
        Source { samples: &self.samples, oldest: self.oldest_time() }
    }

    pub fn first(&self) -> Option<Sample> {
        self.samples.first_in(self.oldest_time()..=u64::MAX, |_| true)
    }

    /// How many samples have not expired.
    pub fn sample_count(&self) -> usize {
        let mut count = self.samples.len();
        if let Some(newest_expired) = self.oldest_time().checked_sub(1) {
            _ = self.samples.scan(0..=newest_expired, |expired| {
                count -= expired.len();
                std::ops::ControlFlow::Continue(())
            });
        }
        count
    }

    /// About how many samples a pass over these times has to decode.
    pub fn samples_to_scan(&self, times: &std::ops::RangeInclusive<u64>) -> usize {
        let chunks = self.samples.positions(times).len();
        chunks * self.samples.len() / self.samples.chunk_count().max(1)
    }

    pub fn chunk_count(&self) -> usize {
        self.samples.chunk_count()
    }

    pub fn chunks(&self) -> impl Iterator<Item = ChunkInfo> {
        self.samples.chunks().map(|chunk| chunk.info())
    }
}
