//! A query as a tree that looks at one document after another, in rising order.

mod bounds;

use smallvec::SmallVec;

use super::docs::Docs;
use super::plan::Clause;
use super::positions::{are_near, least_distance};
use super::scoring::Formula;
use super::sets::Sets;
use crate::error::Result;
use crate::part::{BLOCK, Cursor, Part, Place, is_of_text};
use crate::query::Proximity;
use crate::schema::FieldMask;

/// The values of a union of more terms than this are added up term by term, ahead of the documents.
const MOST_CURSORS: usize = 8;

struct TermNode<'a> {
    cursor: Cursor<'a>,
    fields: Option<FieldMask>,
    /// Its weight times its rarity.
    factor: f64,
    /// It is a tag that every document to come has, so its postings need not be read.
    is_certain: bool,
    is_of_text: bool,
    /// So few documents have it that reading them bounds the score better than their blocks do.
    is_rare: bool,
    /// The block whose peaks were last read, its last document, and the bound from them.
    bounded: (usize, Option<(u32, f64)>),
}

enum Node<'a> {
    Nothing,
    /// Every document matches, as if it had a term once with this factor.
    Everything(f64),
    Term(Box<TermNode<'a>>),
    /// As `Everything`, for these documents alone. The number is a hint for [`Docs::first_from`].
    Set(Docs, usize, f64),
    /// The value for each document of the part, or NaN.
    Table(Vec<f64>),
    Intersection(Vec<Node<'a>>, Proximity, Vec<Vec<Place>>),
    Union(Vec<Node<'a>>),
    Optional(Box<Node<'a>>),
}

/// What the nodes share.
struct Bench<'a> {
    formula: Formula,
    part: &'a Part,
    /// About the nanoseconds that reading positions has taken.
    work: usize,
}

pub(super) struct Matcher<'a> {
    root: Node<'a>,
    bench: Bench<'a>,
    nodes: usize,
}

/// What holds for a clause because of those around it.
#[derive(Clone, Copy)]
struct Setting {
    weight: f64,
    /// Every document to come matches it.
    is_certain: bool,
    needs_places: bool,
}

struct Maker<'s, 'a, 'r, 'h> {
    sets: &'s mut Sets<'a, 'r, 'h>,
    formula: Formula,
    /// The documents to come, and their number.
    docs: (&'s Docs, usize),
    nodes: usize,
}

impl<'a> Maker<'_, 'a, '_, '_> {
    fn node(&mut self, clause: &Clause, setting: Setting) -> Result<Node<'a>> {
        self.nodes += 1;
        let uncertain = Setting { is_certain: false, ..setting };
        Ok(match clause {
            Clause::Nothing => Node::Nothing,
            Clause::Everything => Node::Everything(setting.weight),
            Clause::Term(term) => self.term(*term, setting),
            Clause::Region(_) | Clause::Near(_) | Clause::Not(_) => {
                let counts = matches!(clause, Clause::Region(_)) && self.formula.counts_regions();
                let factor = if counts { setting.weight } else { 0.0 };
                match setting.is_certain {
                    true => Node::Everything(factor),
                    false => Node::Set(self.sets.of(clause, Some(self.docs.0))?, 0, factor),
                }
            }
            Clause::Intersection(members, proximity) => {
                let proximity = if setting.is_certain { Proximity::default() } else { *proximity };
                let needs_places = setting.needs_places || proximity.matters();
                let members = self.nodes(members, Setting { needs_places, ..setting })?;
                Node::Intersection(members, proximity, Vec::new())
            }
            Clause::Union(members) => {
                let are_terms = members.iter().all(|member| matches!(member, Clause::Term(_)));
                let is_worthwhile = members.len() > MOST_CURSORS
                    && members.len() * self.docs.1 > self.sets.part.len() as usize;
                if are_terms && is_worthwhile && !setting.needs_places {
                    return self.table(members, uncertain);
                }
                let mut members = self.nodes(members, uncertain)?;
                members.retain(|member| !matches!(member, Node::Nothing));
                match &members[..] {
                    [Node::Term(_)] => members.remove(0),
                    _ => Node::Union(members),
                }
            }
            Clause::Optional(inner) => Node::Optional(self.node(inner, uncertain)?.into()),
            Clause::Weighted(weight, inner) => self
                .node(inner, Setting { weight: (setting.weight * weight).min(1e100), ..setting })?,
        })
    }

    fn nodes(&mut self, clauses: &[Clause], setting: Setting) -> Result<Vec<Node<'a>>> {
        clauses.iter().map(|clause| self.node(clause, setting)).collect()
    }

    fn term(&self, index: usize, setting: Setting) -> Node<'a> {
        let Sets { plan, slice, part, .. } = *self.sets;
        let Some(postings) = plan.postings(index, slice) else { return Node::Nothing };
        let (term, count) = (&plan.terms[index], postings.count as usize);
        let is_of_text = is_of_text(&term.key);
        Node::Term(Box::new(TermNode {
            cursor: Cursor::new(postings, &part.terms.shapes),
            fields: term.fields,
            factor: setting.weight * self.formula.rarity(term.documents),
            is_certain: setting.is_certain && !is_of_text,
            is_of_text,
            is_rare: count < BLOCK || count * 32 < self.docs.1,
            bounded: (0, None),
        }))
    }

    fn table(&mut self, terms: &[Clause], setting: Setting) -> Result<Node<'a>> {
        let (part, formula) = (self.sets.part, self.formula);
        let mut values = vec![f64::NAN; part.len() as usize];
        for term in terms {
            let Node::Term(term) = self.node(term, setting)? else { continue };
            self.nodes -= 1;
            self.sets.run.spend(100 + 6 * term.cursor.postings.count as usize)?;
            term.cursor.postings.for_each_block(true, |docs, numbers| {
                for (&doc, &number) in docs.iter().zip(numbers) {
                    let shape = &part.terms.shapes[number as usize];
                    if term.fields.is_none_or(|fields| shape.fields & fields != 0) {
                        let own =
                            formula.value(term.factor, shape.frequency, part.lengths[doc as usize]);
                        let sum = &mut values[doc as usize];
                        *sum = if sum.is_nan() { own } else { formula.unite(*sum, own) };
                    }
                }
            });
        }
        Ok(Node::Table(values))
    }
}

impl<'a> Matcher<'a> {
    /// For documents that are known to match.
    pub(super) fn for_scores(
        sets: &mut Sets<'a, '_, '_>,
        formula: Formula,
        docs: &Docs,
    ) -> Result<Self> {
        let setting =
            Setting { weight: 1.0, is_certain: true, needs_places: formula.needs_spread() };
        Self::new(sets, &sets.plan.root, formula, docs, setting)
    }

    /// For documents that match an intersection, but for how near its members are.
    pub(super) fn for_positions(
        sets: &mut Sets<'a, '_, '_>,
        clause: &Clause,
        docs: &Docs,
    ) -> Result<Self> {
        let Clause::Intersection(_, proximity) = clause else { unreachable!("only it has one") };
        let setting = Setting { weight: 1.0, is_certain: true, needs_places: true };
        let mut matcher = Self::new(sets, clause, Formula::NONE, docs, setting)?;
        if let Node::Intersection(_, unchecked, _) = &mut matcher.root {
            *unchecked = *proximity;
        }
        Ok(matcher)
    }

    fn new(
        sets: &mut Sets<'a, '_, '_>,
        clause: &Clause,
        formula: Formula,
        docs: &Docs,
        setting: Setting,
    ) -> Result<Self> {
        let bench = Bench { formula, part: sets.part, work: 0 };
        let mut maker = Maker { sets, formula, docs: (docs, docs.count()), nodes: 0 };
        let root = maker.node(clause, setting)?;
        Ok(Self { root, bench, nodes: maker.nodes })
    }

    /// About the nanoseconds that the last document has taken.
    #[inline]
    pub(super) fn take_work(&mut self) -> usize {
        10 * self.nodes + std::mem::take(&mut self.bench.work)
    }

    pub(super) fn matches(&mut self, doc: u32) -> bool {
        self.root.value(doc, &mut self.bench).is_some()
    }

    /// The sum of the values of the terms that match.
    #[inline]
    pub(super) fn value(&mut self, doc: u32) -> f64 {
        self.root.value(doc, &mut self.bench).unwrap_or(0.0)
    }

    /// How far apart the outermost members that match are.
    pub(super) fn spread(&mut self, doc: u32) -> f64 {
        let (Node::Intersection(members, ..) | Node::Union(members)) = &mut self.root else {
            return 1.0;
        };
        let (mut matched, mut squares, mut before) = (0_u32, 0.0, Vec::new());
        for member in members {
            if member.value(doc, &mut self.bench).is_none() {
                continue;
            }
            matched += 1;
            let mut places = Vec::new();
            member.sorted_places(doc, false, &mut places, &mut self.bench);
            if !places.is_empty() {
                if !before.is_empty() {
                    squares += f64::from(least_distance(&before, &places)).powi(2);
                }
                before = places;
            }
        }
        if squares > 0.0 { squares.sqrt().floor() } else { (matched.max(2) - 1).into() }
    }
}

impl TermNode<'_> {
    #[inline(always)]
    fn value(&mut self, doc: u32, bench: &Bench) -> Option<f64> {
        let mut frequency = 1;
        if !self.is_certain {
            let shape = (self.cursor.seek(doc) == doc).then(|| self.cursor.shape())?;
            if self.fields.is_some_and(|fields| shape.fields & fields == 0) {
                return None;
            }
            frequency = shape.frequency;
        }
        Some(bench.formula.value(self.factor, frequency, bench.part.lengths[doc as usize]))
    }
}

impl Node<'_> {
    /// `None` if the document does not match.
    #[inline(always)]
    fn value(&mut self, doc: u32, bench: &mut Bench) -> Option<f64> {
        match self {
            Self::Term(term) => term.value(doc, bench),
            _ => self.value_of_other(doc, bench),
        }
    }

    fn value_of_other(&mut self, doc: u32, bench: &mut Bench) -> Option<f64> {
        let once = |factor: f64| bench.formula.value(factor, 1, bench.part.lengths[doc as usize]);
        match self {
            Self::Nothing => None,
            Self::Everything(0.0) => Some(0.0),
            Self::Everything(factor) => Some(once(*factor)),
            Self::Term(term) => term.value(doc, bench),
            Self::Set(docs, hint, factor) => {
                let is_member = match docs {
                    Docs::Bits(bits) => bits.contains(doc),
                    Docs::List(_) => docs.first_from(doc, hint) == Some(doc),
                };
                is_member.then(|| once(*factor))
            }
            Self::Table(values) => Some(values[doc as usize]).filter(|value| !value.is_nan()),
            Self::Intersection(members, proximity, lists) => {
                let mut sum = 0.0;
                for member in &mut *members {
                    sum += member.value(doc, bench)?;
                }
                if !proximity.matters() {
                    return Some(sum);
                }
                lists.resize_with(members.len(), Vec::new);
                for (member, places) in members.iter_mut().zip(&mut *lists) {
                    places.clear();
                    // An optional word may be anywhere.
                    if !matches!(member, Self::Optional(_)) {
                        member.sorted_places(doc, true, places, bench);
                    }
                }
                let placed = lists.iter().map(Vec::as_slice).filter(|places| !places.is_empty());
                are_near(&placed.collect::<SmallVec<[_; 8]>>(), *proximity).then_some(sum)
            }
            Self::Union(members) => {
                let mut united = None;
                for member in members {
                    if let Some(value) = member.value(doc, bench) {
                        united = Some(united.map_or(value, |sum| bench.formula.unite(sum, value)));
                    }
                }
                united
            }
            Self::Optional(inner) => Some(inner.value(doc, bench).unwrap_or(0.0)),
        }
    }

    /// Where a document that matches has the words, within the named fields or in all.
    fn sorted_places(
        &mut self,
        doc: u32,
        is_scoped: bool,
        out: &mut Vec<Place>,
        bench: &mut Bench,
    ) {
        self.places(doc, is_scoped, out, bench);
        if !matches!(self, Self::Term(_)) {
            out.sort_unstable();
        }
        bench.work += 10 * out.len();
    }

    /// An intersection that lacks one of its own words gives none.
    fn places(&mut self, doc: u32, is_scoped: bool, out: &mut Vec<Place>, bench: &Bench) {
        match self {
            Self::Term(term) => {
                if !term.is_of_text || term.value(doc, bench).is_none() {
                    return;
                }
                let fields = term.fields.filter(|_| is_scoped).unwrap_or(FieldMask::MAX);
                term.cursor.places(fields, out);
            }
            Self::Intersection(members, ..) => {
                let start = out.len();
                for member in members {
                    let before = out.len();
                    member.places(doc, is_scoped, out, bench);
                    if out.len() == before && matches!(member, Self::Term(term) if term.is_of_text)
                    {
                        return out.truncate(start);
                    }
                }
            }
            Self::Union(members) => {
                members.iter_mut().for_each(|member| member.places(doc, is_scoped, out, bench));
            }
            Self::Optional(inner) => inner.places(doc, is_scoped, out, bench),
            _ => {}
        }
    }
}
