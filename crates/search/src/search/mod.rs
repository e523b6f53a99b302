//! FT.SEARCH: the hits of one shard, and making one page of those of several.

mod highlight;
mod loader;
mod rank;
mod request;

use std::sync::Arc;

use loader::Loader;
pub(crate) use rank::best_matches;
pub use request::{Search, Shown};
pub(crate) use request::{Wanted, not_in_schema, parse_limit, unknown_argument, without_at};

use crate::bytes::{Reader, Writer};
use crate::error::Result;
use crate::expression::Value;
use crate::host::{Host, Run};
use crate::index::Snapshot;
use crate::limits::held::Held;
use crate::matching::{Plan, Statistics};
use crate::query::Scorer;
use crate::schema::Schema;
use crate::words::Name;

#[derive(Default)]
pub struct Hit {
    pub key: Name,
    pub score: f64,
    pub sort_key: Value,
    pub payload: Value,
    pub fields: Vec<(Name, Value)>,
    /// For a KNN, by which the nearest of all shards are chosen.
    distance: f64,
}

#[derive(Default)]
pub struct Hits {
    /// How many documents match.
    pub total: u64,
    pub hits: Vec<Hit>,
    /// A pattern fits more terms than were taken.
    pub is_cut_short: bool,
    /// Some of the page's documents stopped matching while it was read, and others might take their
    /// places. Asking again is worth it.
    pub has_gaps: bool,
    top_score: f64,
}

/// Which hits a shard gives.
#[derive(Clone, Copy)]
pub enum Reach<'a> {
    /// It has the whole index, and gives the page.
    Page,
    /// It is one of several, and gives all up to the end of the page.
    Share(Option<&'a Statistics>),
}

impl Search {
    /// Whether its scores depend on the other shards' documents.
    pub fn needs_statistics(&self) -> bool {
        let is_scored = self.count > 0 && (self.sort.is_none() || self.shown.score);
        is_scored
            && !matches!(
                self.query.options.scorer,
                Scorer::DisMax | Scorer::DocScore | Scorer::Hamming
            )
    }

    pub fn run(
        &self,
        schema: &Schema,
        snapshot: Arc<Snapshot>,
        reach: Reach,
        host: &mut dyn Host,
    ) -> Result<Hits> {
        let run = &mut Run::new(host);
        let mut plan = Plan::new(&self.query, schema, snapshot, run)?;
        if let Reach::Share(Some(statistics)) = reach {
            plan.score_by(statistics);
        }
        let knn = self.query.knn();
        let most = match (reach, knn) {
            _ if self.count == 0 => 0,
            // Which of a shard's nearest are on the page depends on those of the others.
            (Reach::Share(_), Some((_, count))) => count,
            _ => self.offset + self.count,
        };
        let ranking = self.rank(&plan, schema, most, run)?;
        let has_more = knn.is_some() || ranking.total > ranking.first.len() as u64;
        let (total, top_score, is_cut_short) =
            (ranking.total, ranking.top_score, plan.is_cut_short);
        let mut hits = Hits { total, top_score, is_cut_short, ..Hits::default() };
        let skipped = if matches!(reach, Reach::Page) { self.offset } else { 0 };
        let loader =
            (self.shown.fields || self.shown.payload).then(|| Loader::new(self, schema, &plan));
        let mut held = Held::default();
        for candidate in ranking.first.into_iter().skip(skipped) {
            let part = &*plan.snapshot.slices[candidate.slice].part;
            let place = (candidate.slice, candidate.doc);
            let mut hit = Hit { sort_key: candidate.sort_key, ..Hit::default() };
            if let Some(loader) = &loader {
                let Some(loaded) = loader.load(place, run)? else {
                    hits.total -= 1;
                    hits.has_gaps = has_more;
                    continue;
                };
                hit = loaded;
            }
            hit.key = part.keys.get(candidate.doc).into();
            hit.score = candidate.score;
            hit.distance = knn.and_then(|(knn, _)| plan.distance(knn, place)).unwrap_or(0.0);
            let bytes =
                hit.fields.iter().map(|(name, value)| name.len() + value.bytes()).sum::<usize>();
            held.add(hit.key.len() + bytes)?;
            run.spend(50 + bytes / 4)?;
            hits.hits.push(hit);
        }
        if matches!(reach, Reach::Page) {
            self.finish(&mut hits);
        }
        Ok(hits)
    }

    /// The page, from what each shard has given for [`Reach::Share`].
    pub fn merge(&self, shares: impl IntoIterator<Item = Hits>) -> Hits {
        let mut all = Hits::default();
        for share in shares {
            all.total = all.total.saturating_add(share.total);
            all.hits.extend(share.hits);
            all.is_cut_short |= share.is_cut_short;
            all.top_score = all.top_score.max(share.top_score);
        }
        if let Some((_, count)) = self.query.knn() {
            all.total = all.total.min(count as u64);
            all.hits.sort_by(|a, b| a.distance.total_cmp(&b.distance));
            all.hits.truncate(count);
        }
        self.finish(&mut all);
        all.hits = all.hits.into_iter().skip(self.offset).take(self.count).collect();
        all
    }

    fn finish(&self, hits: &mut Hits) {
        // A key's sort key may have changed by the time it was read.
        hits.hits.sort_by(|a, b| self.order((a.score, &a.sort_key), (b.score, &b.sort_key)));
        if hits.top_score > 0.0 {
            hits.hits.iter_mut().for_each(|hit| hit.score /= hits.top_score);
        }
    }
}

impl crate::query::Query {
    /// This shard's part of what the scores need.
    pub fn statistics(
        &self,
        schema: &Schema,
        snapshot: Arc<Snapshot>,
        host: &mut dyn Host,
    ) -> Result<Statistics> {
        Ok(Plan::of_terms(self, schema, snapshot, &mut Run::new(host))?.statistics())
    }
}

impl Hits {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer::default();
        out.integer(self.total);
        out.integer(self.is_cut_short.into());
        out.number(self.top_score);
        out.list(&self.hits, |out, hit| {
            out.string(&hit.key);
            out.number(hit.score);
            out.number(hit.distance);
            hit.sort_key.write(out);
            hit.payload.write(out);
            Value::write_named(&hit.fields, out);
        });
        out.0
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let input = &mut Reader(bytes);
        let (total, is_cut_short, top_score) =
            (input.integer()?, input.integer()? != 0, input.number()?);
        let hits = input.list(|input| {
            Some(Hit {
                key: input.string()?.into(),
                score: input.number()?,
                distance: input.number()?,
                sort_key: Value::read(input)?,
                payload: Value::read(input)?,
                fields: Value::read_named(input)?,
            })
        })?;
        Some(Self { total, hits, is_cut_short, has_gaps: false, top_score })
    }
}
