//! Counting a query's matches, and choosing the first.

use std::cmp::Ordering;

use super::Search;
use super::request::SortBy;
use crate::best::Best;
use crate::document::Locator;
use crate::error::Result;
use crate::expression::Value;
use crate::host::Run;
use crate::limits::held::Held;
use crate::matching::{Docs, Plan, Scores};
use crate::part::Part;
use crate::query::{Query, Scorer};
use crate::schema::{FieldFlags, Kind, Schema};

pub(crate) struct Candidate {
    pub(crate) slice: usize,
    pub(crate) doc: u32,
    pub(crate) score: f64,
    pub(super) sort_key: Value,
}

pub(super) struct Ranking {
    pub(super) total: u64,
    pub(super) first: Vec<Candidate>,
    /// For BM25STD.NORM, the best score of any match.
    pub(super) top_score: f64,
}

/// The matches with the highest scores, the best first. BM25STD.NORM has yet to be divided by that.
pub(crate) fn best_matches(
    plan: &Plan,
    (query, schema): (&Query, &Schema),
    most: usize,
    run: &mut Run,
) -> Result<Vec<Candidate>> {
    let best = Best::new(most, |a: &Candidate, b: &Candidate| b.score.total_cmp(&a.score));
    let mut ranker = Ranker { schema, best, held: Held::default(), top_score: 0.0 };
    for slice in 0..plan.snapshot.slices.len() {
        let docs = plan.matches(query, slice, run)?;
        let scores = Scores::new(plan, (query, schema), slice, &docs, run)?;
        ranker.by_score(slice, &docs, scores, run)?;
    }
    Ok(ranker.best.into_sorted())
}

impl Search {
    /// The order of two hits, each given as its score and its sort key.
    #[inline]
    pub(super) fn order(&self, left: (f64, &Value), right: (f64, &Value)) -> Ordering {
        match self.sort {
            Some((_, is_descending)) => left.1.sort_order(right.1, is_descending),
            None => right.0.total_cmp(&left.0),
        }
    }

    /// Keeps the first `most` matches.
    pub(super) fn rank(
        &self,
        plan: &Plan,
        schema: &Schema,
        most: usize,
        run: &mut Run,
    ) -> Result<Ranking> {
        let order = |a: &Candidate, b: &Candidate| {
            self.order((a.score, &a.sort_key), (b.score, &b.sort_key))
        };
        let mut ranker =
            Ranker { schema, best: Best::new(most, order), held: Held::default(), top_score: 0.0 };
        let mut total = 0;
        for (index, slice) in plan.snapshot.slices.iter().enumerate() {
            let docs = plan.matches(&self.query, index, run)?;
            let count = docs.count();
            total += count as u64;
            if count == 0 || most == 0 {
                continue;
            }
            let mut scores = || Scores::new(plan, (&self.query, schema), index, &docs, run);
            match self.sort {
                None => ranker.by_score(index, &docs, scores()?, run)?,
                Some((SortBy::Field(field), is_descending)) => {
                    let scores = self.shown.score.then(scores).transpose()?;
                    let part = (index, &*slice.part);
                    ranker.by_field((field, is_descending), part, docs, scores, run)?;
                }
                Some((SortBy::Distance(clause), _)) => {
                    let scores = self.shown.score.then(scores).transpose()?;
                    ranker.by_distance((plan, clause), index, docs, scores, run)?;
                }
            }
        }
        let first = ranker.best.into_sorted();
        let top_score = first.iter().map(|it| it.score).fold(ranker.top_score, f64::max);
        let is_normalized = self.query.options.scorer == Scorer::Bm25Normalized;
        Ok(Ranking { total, first, top_score: if is_normalized { top_score } else { 0.0 } })
    }
}

struct Ranker<'a, F> {
    schema: &'a Schema,
    best: Best<Candidate, F>,
    held: Held,
    top_score: f64,
}

impl<F: Fn(&Candidate, &Candidate) -> Ordering> Ranker<'_, F> {
    /// Passes over the stretches in which no document can beat the last of the best so far.
    fn by_score(&mut self, slice: usize, docs: &Docs, mut scores: Scores, run: &mut Run) -> Result {
        let floor =
            |best: &Best<Candidate, F>| best.last().map_or(f64::NEG_INFINITY, |it| it.score);
        let (mut least, mut from, mut hint) = (floor(&self.best), 0, 0);
        while let Some(mut doc) = docs.first_from(from, &mut hint) {
            let (bound, last) = scores.bound(doc);
            run.spend(20)?;
            // A bound that is NaN is none.
            while doc <= last && bound.partial_cmp(&least).is_none_or(Ordering::is_gt) {
                let mut next = scores.first_over(least, (doc, last));
                run.spend(100)?;
                if next == doc {
                    let score = scores.of(doc, run)?;
                    if score > least {
                        self.best.offer(Candidate { slice, doc, score, sort_key: Value::Missing });
                        least = floor(&self.best);
                    }
                    next += 1;
                }
                let Some(matching) = docs.first_from(next, &mut hint) else { return Ok(()) };
                doc = matching;
            }
            let Some(next) = last.checked_add(1) else { break };
            from = next.max(doc);
        }
        Ok(())
    }

    fn by_distance(
        &mut self,
        (plan, clause): (&Plan, usize),
        slice: usize,
        docs: Docs,
        mut scores: Option<Scores>,
        run: &mut Run,
    ) -> Result {
        for doc in docs.into_list() {
            run.spend(100)?;
            let score = scores.as_mut().map_or(Ok(0.0), |scores| scores.of(doc, run))?;
            self.top_score = self.top_score.max(score);
            let sort_key =
                plan.distance(clause, (slice, doc)).map_or(Value::Missing, Value::Number);
            self.best.offer(Candidate { slice, doc, score, sort_key });
        }
        Ok(())
    }

    fn by_field(
        &mut self,
        (number, is_descending): (usize, bool),
        (slice, part): (usize, &Part),
        docs: Docs,
        mut scores: Option<Scores>,
        run: &mut Run,
    ) -> Result {
        let (field, column) = (&self.schema.fields[number], part.column(number));
        let has_column = field.kind == Kind::Numeric || field.has(FieldFlags::SORTABLE);
        let locator = Locator::new(&field.path, self.schema);
        let loses = |order: Ordering| if is_descending { order.is_le() } else { order.is_ge() };
        for doc in docs.into_list() {
            run.spend(if has_column { 5 } else { 500 })?;
            let score = scores.as_mut().map_or(Ok(0.0), |scores| scores.of(doc, run))?;
            self.top_score = self.top_score.max(score);
            let last = self.best.last().map(|last| &last.sort_key);
            let mut sort_key = Value::Missing;
            if !has_column {
                run.host.read(part.keys.get(doc), &mut |it| {
                    sort_key = locator.find(it).sort_key(field)
                });
            } else if let Some(number) = column.and_then(|column| column.number(doc)) {
                if matches!(last, Some(Value::Number(last)) if number.partial_cmp(last).is_some_and(loses))
                {
                    continue;
                }
                sort_key = Value::Number(number);
            } else if let Some(text) = column.and_then(|column| column.sort_key(doc)) {
                if matches!(last, Some(Value::Text(last)) if loses(text.cmp(last))) {
                    continue;
                }
                sort_key = text.into();
            }
            let bytes = sort_key.bytes();
            if self.best.offer(Candidate { slice, doc, score, sort_key }) {
                self.held.add_among(bytes, self.best.items(), |it| it.sort_key.bytes())?;
            }
        }
        Ok(())
    }
}
