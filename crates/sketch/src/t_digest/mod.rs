//! T-digests: a distribution as weighted means, which are the finer the nearer they are to its ends.
//!
//! RedisBloom keeps new values aside until somebody reads or saves the digest, so its replicas merge
//! at other times and drift. Here every write ends with a merge, and a read changes nothing.

mod estimate;
mod format;

use std::f64::consts::TAU;
use std::sync::Arc;

pub use self::estimate::Estimates;
pub use self::format::TYPE;
use crate::TooLarge;

pub const MAX_COMPRESSION: u64 = 1 << 20;
/// Counts are replied as signed 64-bit numbers.
const MAX_WEIGHT: f64 = (1_u64 << 62) as f64;

#[derive(Clone, Copy)]
struct Centroid {
    mean: f64,
    /// A whole number, at least 1.
    weight: f64,
}

#[derive(Clone)]
pub struct TDigest {
    compression: u64,
    min: f64,
    max: f64,
    /// By ascending mean. They are shared with copies until they change.
    centroids: Arc<Vec<Centroid>>,
    weight: f64,
    compressions: u64,
}

impl TDigest {
    pub fn new(compression: u64) -> Self {
        let centroids = Arc::default();
        Self { compression, min: f64::MAX, max: f64::MIN, centroids, weight: 0.0, compressions: 0 }
    }

    pub fn compression(&self) -> u64 {
        self.compression
    }

    /// The most centroids that it holds, merged or not.
    pub fn capacity(&self) -> u64 {
        6 * self.compression + 10
    }

    pub fn centroids(&self) -> usize {
        self.centroids.len()
    }

    pub fn observations(&self) -> u64 {
        self.weight as u64
    }

    pub fn compressions(&self) -> u64 {
        self.compressions
    }

    pub fn min(&self) -> Option<f64> {
        (self.weight > 0.0).then_some(self.min)
    }

    pub fn max(&self) -> Option<f64> {
        (self.weight > 0.0).then_some(self.max)
    }

    /// The values must be finite. A refusal changes nothing.
    pub fn add(&mut self, values: &[f64]) -> Result<(), TooLarge> {
        if self.weight + values.len() as f64 > MAX_WEIGHT {
            return Err(TooLarge);
        }
        self.absorb(values.iter().map(|&mean| Centroid { mean, weight: 1.0 }));
        Ok(())
    }

    /// A digest of all that the sources have seen.
    pub fn merged(compression: u64, sources: &[&Self]) -> Result<Self, TooLarge> {
        if sources.iter().map(|source| source.weight).sum::<f64>() > MAX_WEIGHT {
            return Err(TooLarge);
        }
        let mut merged = Self::new(compression);
        merged.absorb(sources.iter().flat_map(|source| source.centroids.iter().copied()));
        for source in sources {
            merged.min = merged.min.min(source.min);
            merged.max = merged.max.max(source.max);
        }
        Ok(merged)
    }

    fn absorb(&mut self, new: impl Iterator<Item = Centroid>) {
        let most = self.capacity() as usize - 1;
        let centroids = Arc::make_mut(&mut self.centroids);
        let mut new = new.peekable();
        while new.peek().is_some() {
            let merged = centroids.len();
            for centroid in new.by_ref().take(most.saturating_sub(merged).max(1)) {
                self.min = self.min.min(centroid.mean);
                self.max = self.max.max(centroid.mean);
                self.weight += centroid.weight;
                centroids.push(centroid);
            }
            sort(centroids, merged);
            compress(centroids, self.weight, self.compression);
            self.compressions = self.compressions.saturating_add(1);
        }
        if centroids.capacity() > 4 * centroids.len() {
            centroids.shrink_to(2 * centroids.len());
        }
    }
}

/// Sorts centroids of which the first few are in order already.
fn sort(centroids: &mut [Centroid], in_order: usize) {
    if let [last] = centroids[in_order..] {
        let place = centroids[..in_order].partition_point(|it| it.mean <= last.mean);
        centroids.copy_within(place..in_order, place + 1);
        centroids[place] = last;
    } else {
        centroids.sort_by(|a, b| a.mean.total_cmp(&b.mean));
    }
}

/// Has each centroid take in its neighbours for as long as it stays small for its place.
fn compress(centroids: &mut Vec<Centroid>, total: f64, compression: u64) {
    // With q as a share of the total, the rule is that weight × z is at most q(1 - q) at both ends.
    // Here both sides are multiplied by the square of the total, which saves the divisions.
    let scale = compression as f64 * total / (TAU * total.ln());
    let mut before = 0.0;
    centroids.dedup_by(|next, kept| {
        let joint = kept.weight + next.weight;
        let room = |through: f64| through * (total - through);
        let fits = joint * scale <= room(before).min(room(before + joint));
        if fits {
            kept.mean = between(kept.mean, next.mean, next.weight / joint);
            kept.weight = joint;
        } else {
            before += kept.weight;
        }
        fits
    });
}

/// The value that is a `share` of the way from `low` to `high`, even if their distance overflows.
fn between(low: f64, high: f64, share: f64) -> f64 {
    let value = match high - low {
        f64::INFINITY => low * (1.0 - share) + high * share,
        distance => low + distance * share,
    };
    value.max(low).min(high)
}
