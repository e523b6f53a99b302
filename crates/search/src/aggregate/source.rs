//! Where an aggregation's rows come from: the matches of its query, and their keys.

use std::collections::btree_map;
use std::sync::Arc;
use std::vec;

use super::fusion::{DISTANCE, TEXT_SCORE};
use super::{Aggregate, Given, Load, Row};
use crate::document::{Document, Locator};
use crate::error::Result;
use crate::expression::Value;
use crate::host::Run;
use crate::limits::held::Held;
use crate::matching::{Plan, Reading, Scores};
use crate::part::{Cursor, is_of_text, text_of};
use crate::query::Scorer;
use crate::schema::{Field, Schema};

/// Goes through the matches a slice at a time.
pub(super) struct Matches {
    pub(super) plan: Plan,
    /// How many slices it has begun.
    begun: usize,
    /// What is left of the last of those, with the scores if they are wanted.
    docs: vec::IntoIter<u32>,
    scores: vec::IntoIter<f64>,
    /// What BM25STD.NORM divides by.
    top_score: Option<f64>,
    /// Of FT.HYBRID, once the first row has been asked for.
    sides: Option<Sides>,
}

struct Sides {
    vector_plan: Plan,
    candidates: btree_map::IntoIter<(usize, u32), [Value; 2]>,
}

impl Matches {
    pub(super) fn new(plan: Plan) -> Self {
        Self {
            plan,
            begun: 0,
            docs: Default::default(),
            scores: Default::default(),
            top_score: None,
            sides: None,
        }
    }

    fn of_slice(
        &self,
        slice: usize,
        request: &Aggregate,
        schema: &Schema,
        run: &mut Run,
    ) -> Result<(Vec<u32>, Vec<f64>)> {
        let docs = self.plan.matches(&request.query, slice, run)?;
        let scores = request
            .has(Given::Score)
            .then(|| Scores::new(&self.plan, (&request.query, schema), slice, &docs, run));
        let (scores, docs) = (scores.transpose()?, docs.into_list());
        let scores =
            scores.map(|mut it| docs.iter().map(|&doc| it.of(doc, run)).collect::<Result<_>>());
        Ok((docs, scores.transpose()?.unwrap_or_default()))
    }

    /// Fills in the next match, and says whether there is one. `total` counts those that it has found.
    #[inline]
    pub(super) fn next(
        &mut self,
        row: &mut Row,
        (request, schema): (&Aggregate, &Schema),
        total: &mut u64,
        run: &mut Run,
    ) -> Result<bool> {
        if let Some(fusion) = &request.fusion {
            if self.sides.is_none() {
                let snapshot = Arc::clone(&self.plan.snapshot);
                let vector_plan = Plan::new(&fusion.vector_side, schema, snapshot, run)?;
                let plans = [&self.plan, &vector_plan];
                let candidates = fusion.candidates(plans, (&request.query, schema), run)?;
                self.sides = Some(Sides { vector_plan, candidates: candidates.into_iter() });
            }
            let next = self.sides.as_mut().and_then(|sides| sides.candidates.next());
            let Some((place, values)) = next else { return Ok(false) };
            self.fill(row, request, place, 0.0, run)?;
            row.values[..values.len()].clone_from_slice(&values);
            return Ok(true);
        }
        let doc = loop {
            if let Some(doc) = self.docs.next() {
                break doc;
            }
            if self.begun == self.plan.snapshot.slices.len() {
                return Ok(false);
            }
            if request.query.options.scorer == Scorer::Bm25Normalized && self.top_score.is_none() {
                let mut top = f64::MIN_POSITIVE;
                for slice in 0..self.plan.snapshot.slices.len() {
                    top = self
                        .of_slice(slice, request, schema, run)?
                        .1
                        .into_iter()
                        .fold(top, f64::max);
                }
                self.top_score = Some(top);
            }
            let (docs, scores) = self.of_slice(self.begun, request, schema, run)?;
            *total += docs.len() as u64;
            self.docs = docs.into_iter();
            self.scores = scores.into_iter();
            self.begun += 1;
        };
        let score = self.scores.next().unwrap_or(0.0);
        self.fill(row, request, (self.begun - 1, doc), score, run).map(|()| true)
    }

    /// Makes a document's row, with what it has from the start.
    #[inline]
    fn fill(
        &self,
        row: &mut Row,
        request: &Aggregate,
        (slice, doc): (usize, u32),
        score: f64,
        run: &mut Run,
    ) -> Result {
        let part = &self.plan.snapshot.slices[slice].part;
        run.spend(20 + 5 * request.width)?;
        row.origin = Some((slice, doc));
        row.extras.clear();
        row.values.clear();
        row.values.resize(request.width, Value::Missing);
        for &(place, given) in &request.given {
            row.values[place] = match given {
                Given::Key => part.keys.get(doc).into(),
                Given::Score => Value::Number(score / self.top_score.unwrap_or(1.0)),
                Given::MatchedTerms => self.matched_terms(slice, doc, run)?,
                Given::Column(field) => (part.column(field))
                    .and_then(|it| {
                        it.number(doc)
                            .map(Value::Number)
                            .or_else(|| it.sort_key(doc).map(Value::from))
                    })
                    .unwrap_or_default(),
                Given::Distance(clause) => {
                    self.plan.distance(clause, (slice, doc)).map_or(Value::Missing, Value::Number)
                }
                Given::Fused(_) => Value::Missing,
            };
        }
        Ok(())
    }

    fn matched_terms(&self, slice: usize, doc: u32, run: &mut Run) -> Result<Value> {
        let (shapes, mut found) = (&self.plan.snapshot.slices[slice].part.terms.shapes, Vec::new());
        for (index, term) in self.plan.terms.iter().enumerate() {
            run.spend(500)?;
            let postings = self
                .plan
                .postings(index, slice)
                .filter(|_| !term.is_negated && is_of_text(&term.key));
            if found.len() < 100
                && postings.is_some_and(|it| Cursor::new(it, shapes).seek(doc) == doc)
            {
                found.push(Value::from(text_of(&term.key)));
            }
        }
        found.dedup();
        Ok(if found.is_empty() { Value::Null } else { Value::List(found.into()) })
    }
}

/// Does one LOAD.
pub(super) struct Loader<'a> {
    load: &'a Load,
    /// For each of its values.
    locators: Vec<(Locator<'a>, Option<&'a Field>)>,
    request: &'a Aggregate,
    schema: &'a Schema,
    reading: Reading<'a>,
}

impl<'a> Loader<'a> {
    pub(super) fn new(load: &'a Load, request: &'a Aggregate, schema: &'a Schema) -> Self {
        let locate = |source: &'a [u8]| {
            (Locator::new(schema.path_of(source), schema), schema.field(source).map(|it| it.1))
        };
        let locators = load.values.iter().map(|(_, wanted)| locate(&wanted.source)).collect();
        Self { load, locators, request, schema, reading: Reading::new(schema) }
    }

    /// Says whether the row's document still matches.
    pub(super) fn fill(&self, row: &mut Row, matches: &Matches, run: &mut Run) -> Result<bool> {
        let Some((slice, doc)) = row.origin else { return Ok(true) };
        let key = matches.plan.snapshot.slices[slice].part.keys.get(doc);
        let own = (&self.request.query, &matches.plan);
        let finders = match (&self.request.fusion, &matches.sides) {
            (Some(fusion), Some(sides)) => {
                let other = (&fusion.vector_side, &sides.vector_plan);
                match [TEXT_SCORE, DISTANCE].map(|place| row.values[place].is_absent()) {
                    [false, false] => &[own, other][..],
                    [true, _] => &[other],
                    [_, true] => &[own],
                }
            }
            _ => &[own],
        };
        let taken = self.reading.read(finders, (slice, doc), run, |it| self.take(it, key, row))?;
        let Some(bytes) = taken.transpose()? else { return Ok(false) };
        run.spend(bytes / 4).map(|()| true)
    }

    /// Returns how much it has copied.
    fn take(&self, document: Document, key: &[u8], row: &mut Row) -> Result<usize> {
        let shows_all_matches = self.schema.is_json && self.request.query.dialect() >= 3;
        let mut held = Held::default();
        for ((place, wanted), (locator, field)) in self.load.values.iter().zip(&self.locators) {
            let found = locator.find(document);
            row.values[*place] =
                if *wanted.source == *b"__key" { key.into() } else { found.first(*field) };
            held.add(row.values[*place].bytes())?;
            if shows_all_matches && let all @ Value::Text(_) = found.all(*field) {
                row.extras.push((wanted.name.clone(), all));
            }
        }
        match document {
            _ if !self.load.is_whole => {}
            Document::Hash(fields) => fields.for_each(&mut |name, value| {
                if self.schema.payload_field.as_deref() != Some(name) {
                    row.extras.push((name.into(), value.into()));
                }
            }),
            Document::Json(_) => {
                let root = Locator::new(b"$", self.schema).find(document);
                let text = if shows_all_matches { root.all(None) } else { root.first(None) };
                row.extras.push((b"$"[..].into(), text));
            }
        }
        Ok(row.bytes())
    }
}
