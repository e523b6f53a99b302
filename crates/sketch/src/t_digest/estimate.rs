//! What a digest says about ranks and values.

use super::{TDigest, between};

/// A value, and how many observations lie below it.
#[derive(Clone, Copy)]
struct Knot {
    rank: f64,
    value: f64,
}

/// A digest as a line through knots, on which neither rank nor value ever falls. A mean lies at the
/// middle of its centroid's weight, and a single observation is a step.
pub struct Estimates {
    /// There are at least two.
    knots: Vec<Knot>,
    total: f64,
}

impl TDigest {
    /// `None` while it is empty.
    pub fn estimates(&self) -> Option<Estimates> {
        let mut knots = Vec::with_capacity(2 * self.centroids.len() + 2);
        knots.push(Knot { rank: 0.0, value: self.min()? });
        let mut before = 0.0;
        for centroid in self.centroids.iter() {
            let knot =
                |share: f64| Knot { rank: before + centroid.weight * share, value: centroid.mean };
            if centroid.weight == 1.0 {
                knots.extend([knot(0.0), knot(1.0)]);
            } else {
                knots.push(knot(0.5));
            }
            before += centroid.weight;
        }
        knots.push(Knot { rank: before, value: self.max });
        Some(Estimates { knots, total: before })
    }

    /// The mean of the observations between two shares of their number. It is NaN for none.
    pub fn trimmed_mean(&self, low: f64, high: f64) -> f64 {
        let (from, to) = ((low * self.weight).floor(), (high * self.weight).ceil());
        let mean_at = |scale: f64| {
            let (mut before, mut sum) = (0.0, 0.0);
            for centroid in self.centroids.iter() {
                let within = (before + centroid.weight).min(to) - from.max(before);
                sum += centroid.mean * scale * within.max(0.0);
                before += centroid.weight;
            }
            sum / (to - from) / scale
        };
        // Where the sum overflows, it is taken in smaller units.
        Some(mean_at(1.0)).filter(|mean| mean.is_finite()).unwrap_or_else(|| mean_at(1e-30))
    }
}

impl Estimates {
    /// The value that has `rank` observations below it.
    pub fn value_at(&self, rank: f64) -> f64 {
        let above = self.knots.partition_point(|knot| knot.rank <= rank);
        let low = self.knots[above.max(1) - 1];
        let Some(high) = self.knots.get(above).filter(|_| above > 0) else { return low.value };
        between(low.value, high.value, (rank - low.rank) / (high.rank - low.rank))
    }

    pub fn quantile(&self, share: f64) -> f64 {
        self.value_at(share * self.total)
    }

    /// The observations below a value, and half of those equal to it.
    fn below(&self, value: f64) -> f64 {
        let first_equal = self.knots.partition_point(|knot| knot.value < value);
        let first_above = self.knots.partition_point(|knot| knot.value <= value);
        if first_above == 0 {
            return 0.0;
        }
        let low = self.knots[first_above - 1];
        if first_equal < first_above {
            return (self.knots[first_equal].rank + low.rank) / 2.0;
        }
        let Some(high) = self.knots.get(first_above) else { return self.total };
        // Halves, because the distance between two doubles may be more than the largest.
        let share = (value / 2.0 - low.value / 2.0) / (high.value / 2.0 - low.value / 2.0);
        between(low.rank, high.rank, share)
    }

    pub fn cdf(&self, value: f64) -> f64 {
        self.below(value) / self.total
    }

    /// It is -1 below the least observation.
    pub fn rank(&self, value: f64) -> i64 {
        if value < self.knots[0].value { -1 } else { (self.below(value) - 0.5).ceil() as i64 }
    }

    /// It is -1 above the greatest observation.
    pub fn reverse_rank(&self, value: f64) -> i64 {
        if value > self.knots[self.knots.len() - 1].value {
            return -1;
        }
        (self.total - (self.below(value) + 0.5).floor()) as i64
    }
}
