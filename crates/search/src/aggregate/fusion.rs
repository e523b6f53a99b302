//! FT.HYBRID: making one ranking of a text search's and a vector search's.

use std::collections::BTreeMap;

use super::{Aggregate, Given, Row};
use crate::error::Result;
use crate::expression::Value;
use crate::host::Run;
use crate::matching::Plan;
use crate::query::{Query, Scorer};
use crate::schema::{Metric, Schema};
use crate::search::best_matches;

/// The places that every row has first. A side that has not found the document leaves its own missing.
pub(super) const TEXT_SCORE: usize = 0;
pub(super) const DISTANCE: usize = 1;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Score {
    Text,
    Similarity,
    Combined,
}

#[derive(Clone, Copy)]
pub(super) enum Method {
    /// Reciprocal rank fusion, with the constant that is added to each rank.
    Ranks(f64),
    /// With the weights of the text's score and of the similarity.
    Linear(f64, f64),
}

pub(super) struct Fusion {
    /// A KNN, for no more than the window.
    pub(super) vector_side: Query,
    pub(super) metric: Metric,
    pub(super) method: Method,
    /// How many documents of the text side count.
    pub(super) window: usize,
}

/// By slice and document, which is the order of insertion: the values of the two first places.
pub(super) type Candidates = BTreeMap<(usize, u32), [Value; 2]>;

impl Fusion {
    fn knn(&self) -> (usize, usize) {
        self.vector_side.knn().expect("the vector side is a KNN")
    }

    /// The first documents of either side.
    pub(super) fn candidates(
        &self,
        [text, vector]: [&Plan; 2],
        text_side: (&Query, &Schema),
        run: &mut Run,
    ) -> Result<Candidates> {
        let mut candidates = Candidates::new();
        for best in best_matches(text, text_side, self.window, run)? {
            run.spend(100)?;
            let values = candidates.entry((best.slice, best.doc)).or_default();
            values[TEXT_SCORE] = Value::Number(best.score);
        }
        for slice in 0..vector.snapshot.slices.len() {
            for doc in vector.matches(&self.vector_side, slice, run)?.into_list() {
                run.spend(200)?;
                let distance = vector.distance(self.knn().0, (slice, doc));
                let values = candidates.entry((slice, doc)).or_default();
                values[DISTANCE] = Value::Number(distance.expect("the KNN has found it"));
            }
        }
        Ok(candidates)
    }

    /// The higher, the nearer. For vectors of length 1, it is from 0 to 1.
    fn similarity(&self, distance: f64) -> f64 {
        match self.metric {
            Metric::L2 => 1.0 / (1.0 + distance),
            Metric::InnerProduct | Metric::Cosine => 1.0 - distance / 2.0,
        }
    }

    /// Scores the candidates of all shards, and sorts them. Equal ones keep their order.
    pub(super) fn fuse(&self, rows: Vec<Row>, request: &Aggregate) -> Vec<Row> {
        let texts = ranked(&rows, TEXT_SCORE, true, self.window);
        let vectors = ranked(&rows, DISTANCE, false, self.knn().1);
        let is_normalized = request.query.options.scorer == Scorer::Bm25Normalized;
        let top = texts.iter().flatten().map(|it| it.1).fold(f64::MIN_POSITIVE, f64::max);
        let mut fused = Vec::new();
        for ((mut row, text), vector) in rows.into_iter().zip(texts).zip(vectors) {
            if text.is_none() && vector.is_none() {
                continue;
            }
            let score = text.map(|(_, score)| if is_normalized { score / top } else { score });
            let similarity = vector.map(|(_, distance)| self.similarity(distance));
            let combined = match self.method {
                Method::Ranks(constant) => {
                    let ranks = text.into_iter().chain(vector).map(|(rank, _)| rank as f64);
                    ranks.map(|rank| 1.0 / (constant + rank)).sum()
                }
                Method::Linear(alpha, beta) => {
                    alpha * score.unwrap_or(0.0) + beta * similarity.unwrap_or(0.0)
                }
            };
            for &(place, given) in &request.given {
                let value = match given {
                    Given::Fused(Score::Text) => score,
                    Given::Fused(Score::Similarity) => similarity,
                    Given::Fused(Score::Combined) => Some(combined),
                    _ => continue,
                };
                row.values[place] = value.map_or(Value::Missing, Value::Number);
            }
            fused.push((combined, row));
        }
        fused.sort_by(|a, b| b.0.total_cmp(&a.0));
        fused.into_iter().map(|(_, row)| row).collect()
    }
}

/// For each row that is among the first `most` by one place, its rank from 1 and its value.
fn ranked(
    rows: &[Row],
    place: usize,
    is_descending: bool,
    most: usize,
) -> Vec<Option<(usize, f64)>> {
    let value_of = |index: usize| &rows[index].values[place];
    let mut order: Vec<_> = (0..rows.len()).collect();
    order.sort_by(|&a, &b| value_of(a).sort_order(value_of(b), is_descending));
    let mut ranks = vec![None; rows.len()];
    for (index, rank) in order.into_iter().take(most).zip(1..) {
        ranks[index] = value_of(index).number().map(|value| (rank, value));
    }
    ranks
}
