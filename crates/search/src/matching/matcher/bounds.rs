//! Passing over the documents whose values cannot be high enough.
//!
//! The peaks of the terms' blocks bound a whole stretch of documents. Where that bound is too loose,
//! each term must still give at least what the others cannot, and its postings are sieved for that.

use super::{Bench, Matcher, Node, TermNode};
use crate::part::END;

/// Leaves room for what adding the bounds has rounded away.
const ROUNDING: f64 = 1.0 + 1e-12;

impl Matcher<'_> {
    /// A bound on the value of the documents from `doc` on, and the last for which it holds.
    #[inline]
    pub(in crate::matching) fn bound(&mut self, doc: u32) -> (f64, u32) {
        self.root.bound(doc, &self.bench)
    }

    /// The first document of a stretch whose value may be over `needed`, or the one after the stretch.
    /// The stretch must lie within the last one that [`Self::bound`] has given.
    #[inline]
    pub(in crate::matching) fn first_over(&mut self, needed: f64, stretch: (u32, u32)) -> u32 {
        self.root.first_over(needed, stretch, &self.bench)
    }
}

impl TermNode<'_> {
    #[inline]
    fn bound(&mut self, doc: u32, bench: &Bench) -> (f64, u32) {
        if self.is_rare {
            return match self.cursor.seek(doc) {
                next if next > doc => (0.0, next - 1),
                _ => (self.value(doc, bench).unwrap_or(0.0), doc),
            };
        }
        let (block, known) = &mut self.bounded;
        if known.is_none_or(|(last, _)| last < doc) {
            *block = self.cursor.postings.block_for(doc, *block);
            *known = self.cursor.postings.summary(*block).map(|(last, peaks)| {
                (
                    last,
                    peaks.most(|frequency, length| {
                        bench.formula.value(self.factor, frequency, length)
                    }),
                )
            });
        }
        known.map_or((0.0, END), |(last, bound)| (bound, last))
    }
}

impl Node<'_> {
    fn bound(&mut self, doc: u32, bench: &Bench) -> (f64, u32) {
        match self {
            Self::Nothing => (0.0, END),
            Self::Everything(factor) | Self::Set(_, _, factor) => {
                (bench.formula.value(*factor, 1, bench.part.shortest_length), END)
            }
            Self::Term(term) => term.bound(doc, bench),
            Self::Table(_) => (f64::INFINITY, END),
            Self::Intersection(members, ..) | Self::Union(members) => {
                members.iter_mut().fold((0.0, END), |(sum, last), member| {
                    let (own, own_last) = member.bound(doc, bench);
                    (sum + own, last.min(own_last))
                })
            }
            Self::Optional(inner) => inner.bound(doc, bench),
        }
    }

    fn first_over(&mut self, needed: f64, (mut doc, last): (u32, u32), bench: &Bench) -> u32 {
        match self {
            // Then a document needs nothing from this node.
            _ if needed.is_nan() || needed <= 0.0 => doc,
            Self::Term(term) if !term.is_certain && !term.is_rare => {
                let (factor, lengths) = (term.factor, &bench.part.lengths);
                term.cursor.skip_unwanted((doc, last), |doc, shape| {
                    bench.formula.value(factor, shape.frequency, lengths[doc as usize]) > needed
                })
            }
            Self::Intersection(members, ..) | Self::Union(members) => {
                let most: f64 = members.iter_mut().map(|member| member.bound(doc, bench).0).sum();
                for member in members {
                    let from_others = most * ROUNDING - member.bound(doc, bench).0;
                    doc = member.first_over(needed - from_others, (doc, last), bench);
                    if doc > last || doc == END {
                        break;
                    }
                }
                doc
            }
            _ => doc,
        }
    }
}
