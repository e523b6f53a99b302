//! The scorers.

use super::docs::Docs;
use super::matcher::Matcher;
use super::plan::Plan;
use super::sets::Sets;
use crate::document::Locator;
use crate::error::Result;
use crate::host::Run;
use crate::part::Part;
use crate::query::{Query, Scorer};
use crate::schema::Schema;

/// A scorer with what it needs of the whole index.
#[derive(Clone, Copy)]
pub(super) struct Formula {
    scorer: Scorer,
    documents: f64,
    /// A term's value is its factor times `f / (f + saturation + per_word * length)`, if these are
    /// there, and otherwise its factor times `f`.
    damping: Option<(f64, f64)>,
}

impl Formula {
    /// For a matcher whose values nobody reads.
    pub(super) const NONE: Self = Self { scorer: Scorer::DocScore, documents: 0.0, damping: None };

    fn new(scorer: Scorer, plan: &Plan) -> Self {
        let documents = plan.documents as f64;
        let mean_length = plan.length as f64 / documents.max(1.0);
        let mut formula = Self { scorer, documents, damping: None };
        formula.damping = match scorer {
            // Without any words, every document is as long as the mean.
            _ if formula.is_standard() && plan.length == 0 => Some((1.2, 0.0)),
            _ if formula.is_standard() => Some((1.2 * 0.25, 1.2 * 0.75 / mean_length)),
            Scorer::Bm25 => Some((1.2 * (0.5 + 0.5 * mean_length), 0.0)),
            _ => None,
        };
        formula
    }

    fn is_standard(self) -> bool {
        matches!(self.scorer, Scorer::Bm25Standard | Scorer::Bm25Tanh | Scorer::Bm25Normalized)
    }

    pub(super) fn needs_spread(self) -> bool {
        matches!(self.scorer, Scorer::Bm25 | Scorer::TfIdf | Scorer::TfIdfByLength)
    }

    pub(super) fn counts_regions(self) -> bool {
        !self.is_standard()
    }

    /// The inverse document frequency of a term that so many documents have.
    pub(super) fn rarity(self, having: u64) -> f64 {
        let having = (having as f64).min(self.documents).max(1.0);
        match self.scorer {
            _ if self.is_standard() => {
                (1.0 + (self.documents - having + 0.5) / (having + 0.5)).ln().max(0.0)
            }
            _ if self.needs_spread() => (1.0 + (self.documents + 1.0) / having).log2().floor(),
            _ => 1.0,
        }
    }

    #[inline(always)]
    pub(super) fn value(self, factor: f64, frequency: u32, length: u32) -> f64 {
        let frequency = f64::from(frequency);
        match self.damping {
            Some((saturation, per_word)) => {
                factor * frequency / (frequency + saturation + per_word * f64::from(length))
            }
            None => factor * frequency,
        }
    }

    /// The value of a union, from those of two members.
    #[inline(always)]
    pub(super) fn unite(self, left: f64, right: f64) -> f64 {
        if self.scorer == Scorer::DisMax { left.max(right) } else { left + right }
    }
}

/// What the standard BM25 multiplies each term's value by.
const STANDARD_GAIN: f64 = 2.2;

/// Scores the matches of one slice, in rising order.
pub(crate) struct Scores<'a> {
    matcher: Matcher<'a>,
    formula: Formula,
    part: &'a Part,
    query: &'a Query,
    schema: &'a Schema,
}

impl<'a> Scores<'a> {
    pub(crate) fn new(
        plan: &'a Plan,
        (query, schema): (&'a Query, &'a Schema),
        slice: usize,
        docs: &Docs,
        run: &mut Run,
    ) -> Result<Self> {
        let formula = Formula::new(query.options.scorer, plan);
        let matcher = Matcher::for_scores(&mut Sets::new(plan, slice, run), formula, docs)?;
        Ok(Self { matcher, formula, part: &plan.snapshot.slices[slice].part, query, schema })
    }

    /// BM25STD.NORM has yet to be divided by the best.
    #[inline]
    pub(crate) fn of(&mut self, doc: u32, run: &mut Run) -> Result<f64> {
        run.spend(self.matcher.take_work())?;
        let (index, part) = (doc as usize, self.part);
        let own = f64::from(part.scores[index]);
        let mut spread_out = |divisor: u32| {
            own * self.matcher.value(doc) / f64::from(divisor.max(1)) / self.matcher.spread(doc)
        };
        Ok(match self.formula.scorer {
            Scorer::Bm25 => spread_out(1),
            Scorer::TfIdf => spread_out(part.top_frequencies[index].into()),
            Scorer::TfIdfByLength => spread_out(part.lengths[index]),
            Scorer::DisMax => self.matcher.value(doc),
            Scorer::DocScore => own,
            Scorer::Hamming => self.likeness(doc, run)?,
            Scorer::Bm25Standard | Scorer::Bm25Tanh | Scorer::Bm25Normalized => {
                let value = self.matcher.value(doc);
                self.standard(own, value)
            }
        })
    }

    #[inline(always)]
    fn standard(&self, own: f64, value: f64) -> f64 {
        let score = own * STANDARD_GAIN * value;
        match self.formula.scorer {
            Scorer::Bm25Tanh => (score / self.query.options.settings.tanh_factor).tanh(),
            _ => score,
        }
    }

    /// A bound on the scores from `doc` on, and the last document for which it holds.
    #[inline]
    pub(crate) fn bound(&mut self, doc: u32) -> (f64, u32) {
        if !self.formula.is_standard() {
            return (f64::INFINITY, u32::MAX);
        }
        let (value, last) = self.matcher.bound(doc);
        (self.standard(self.part.best_score.into(), value), last)
    }

    /// The first document of a stretch whose score may be over `least`, or the one after the stretch.
    /// The stretch must lie within the last one that [`Self::bound`] has given.
    #[inline]
    pub(crate) fn first_over(&mut self, least: f64, stretch: (u32, u32)) -> u32 {
        /// Leaves room for rounding.
        const MARGIN: f64 = 1.0 - 1e-9;
        if !matches!(self.formula.scorer, Scorer::Bm25Standard | Scorer::Bm25Normalized) {
            return stretch.0;
        }
        let gain = f64::from(self.part.best_score) * STANDARD_GAIN;
        self.matcher.first_over(least / gain * MARGIN, stretch)
    }

    fn likeness(&self, doc: u32, run: &mut Run) -> Result<f64> {
        let (wanted, mut score) = (&self.query.options.payload, 0.0);
        let Some(field) = &self.schema.payload_field else { return Ok(score) };
        run.spend(500 + wanted.len())?;
        run.host.read(self.part.keys.get(doc), &mut |document| {
            let payload = Locator::new(field, self.schema).find(document).first(None);
            if let Some(payload) = payload.text().filter(|it| it.len() == wanted.len()) {
                let bits = payload.iter().zip(wanted).map(|(a, b)| f64::from((a ^ b).count_ones()));
                score = 1.0 / (1.0 + bits.sum::<f64>());
            }
        });
        Ok(score)
    }
}
