//! A query with its words and patterns turned into the terms of one snapshot.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smallvec::SmallVec;

use super::nearest::Neighbourhood;
use crate::bytes::{Reader, Writer};
use crate::error::{Error, Result};
use crate::host::Run;
use crate::index::{Slice, Snapshot};
use crate::limits;
use crate::part::{BLOCK, Postings, TermAt, TermKind, hash_of};
use crate::query::{Node, Pattern, Proximity, Query, Region};
use crate::schema::{FieldMask, Schema};

pub(super) enum Clause {
    Everything,
    Nothing,
    /// An index into [`Plan::terms`].
    Term(usize),
    Region(Region),
    /// An index into [`Plan::neighbours`].
    Near(usize),
    Intersection(Vec<Clause>, Proximity),
    Union(Vec<Clause>),
    Not(Box<Clause>),
    Optional(Box<Clause>),
    Weighted(f64, Box<Clause>),
}

pub(crate) struct Term {
    pub(crate) key: Vec<u8>,
    /// The fields in which it must be, unless any will do.
    pub(super) fields: Option<FieldMask>,
    /// A document is not wanted for having it.
    pub(crate) is_negated: bool,
    /// Where each slice has it.
    places: SmallVec<[Option<TermAt>; 16]>,
    /// How many documents have it.
    pub(super) documents: u64,
}

pub(crate) struct Plan {
    pub(crate) snapshot: Arc<Snapshot>,
    pub(super) root: Clause,
    pub(crate) terms: Vec<Term>,
    /// For each of the query's vector clauses.
    pub(super) neighbours: Vec<Neighbourhood>,
    /// How many documents the whole index has, and the sum of their lengths.
    pub(super) documents: u64,
    pub(super) length: u64,
    /// A pattern fits more terms than may be taken.
    pub(crate) is_cut_short: bool,
}

/// What scores need to know of a whole index. In a cluster, it is the sum over the shards.
#[derive(Default)]
pub struct Statistics {
    documents: u64,
    length: u64,
    terms: BTreeMap<Vec<u8>, u64>,
}

impl Statistics {
    pub fn add(&mut self, other: Self) {
        self.documents = self.documents.saturating_add(other.documents);
        self.length = self.length.saturating_add(other.length);
        for (key, documents) in other.terms {
            let sum = self.terms.entry(key).or_default();
            *sum = sum.saturating_add(documents);
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer::default();
        out.integer(self.documents);
        out.integer(self.length);
        out.list(&self.terms, |out, (key, documents)| {
            out.string(key);
            out.integer(*documents);
        });
        out.0
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let input = &mut Reader(bytes);
        let (documents, length) = (input.integer()?, input.integer()?);
        let terms = input.list(|input| Some((input.string()?.to_vec(), input.integer()?)))?;
        Some(Self { documents, length, terms })
    }
}

impl Plan {
    pub(crate) fn new(
        query: &Query,
        schema: &Schema,
        snapshot: Arc<Snapshot>,
        run: &mut Run,
    ) -> Result<Self> {
        let mut plan = Self::of_terms(query, schema, snapshot, run)?;
        plan.find_neighbours(query, run)?;
        Ok(plan)
    }

    /// Without the vector clauses, so it is good only for its statistics.
    pub(crate) fn of_terms(
        query: &Query,
        schema: &Schema,
        snapshot: Arc<Snapshot>,
        run: &mut Run,
    ) -> Result<Self> {
        let (documents, length) = (snapshot.documents, snapshot.length);
        let (root, terms, neighbours) = (Clause::Nothing, Vec::new(), Vec::new());
        let mut plan =
            Self { snapshot, root, terms, neighbours, documents, length, is_cut_short: false };
        let all_fields = schema.mask_of(|_| true);
        let mut planner =
            Planner { plan: &mut plan, query, schema, run, all_fields, is_negated: false };
        plan.root = match planner.clause(&query.root)? {
            // Before a KNN, `*` is no filter and adds nothing to the score.
            all @ Clause::Everything if query.knn().is_some() => Clause::Weighted(0.0, all.into()),
            root => root,
        };
        Ok(plan)
    }

    pub(crate) fn statistics(&self) -> Statistics {
        let terms = self.terms.iter().map(|term| (term.key.clone(), term.documents)).collect();
        Statistics { documents: self.documents, length: self.length, terms }
    }

    pub(crate) fn score_by(&mut self, whole: &Statistics) {
        self.documents = whole.documents;
        self.length = whole.length;
        for term in &mut self.terms {
            term.documents = whole.terms.get(&term.key).copied().unwrap_or(term.documents);
        }
    }

    #[inline]
    pub(crate) fn postings(&self, term: usize, slice: usize) -> Option<Postings<'_>> {
        Some(self.snapshot.slices[slice].part.terms.postings(self.terms[term].places[slice]?))
    }
}

/// Counting a long list would take as long as the query, so its tombstones are estimated.
fn documents_with(postings: Postings, slice: &Slice) -> u64 {
    if postings.count as usize <= 4 * BLOCK {
        return slice.count_live(postings).into();
    }
    (u64::from(postings.count) * u64::from(slice.live_count)).div_ceil(slice.part.len().into())
}

struct Planner<'a, 'h> {
    plan: &'a mut Plan,
    query: &'a Query,
    schema: &'a Schema,
    run: &'a mut Run<'h>,
    all_fields: FieldMask,
    is_negated: bool,
}

impl Planner<'_, '_> {
    fn clause(&mut self, node: &Node) -> Result<Clause> {
        Ok(match node {
            Node::Everything => Clause::Everything,
            Node::Nothing => Clause::Nothing,
            Node::Word(word) => self.any_of(self.query.terms_of(word, self.schema), word.fields)?,
            Node::Term(kind, text) => self.any_of([kind.key(text)], FieldMask::MAX)?,
            Node::Pattern(kind, pattern, fields) => {
                let fields = if *kind == TermKind::Word { *fields } else { FieldMask::MAX };
                let keys = self.expand(*kind, pattern, fields)?;
                self.any_of(keys, fields)?
            }
            Node::Region(region) => Clause::Region(*region),
            Node::Near(clause) => Clause::Near(*clause),
            Node::Intersection(members, proximity) => {
                Clause::Intersection(self.clauses(members)?, *proximity)
            }
            Node::Union(members) => Clause::Union(self.clauses(members)?),
            Node::Not(inner) => {
                self.is_negated ^= true;
                let inner = self.clause(inner)?;
                self.is_negated ^= true;
                Clause::Not(inner.into())
            }
            Node::Optional(inner) => Clause::Optional(self.clause(inner)?.into()),
            Node::Weighted(weight, inner) => Clause::Weighted(*weight, self.clause(inner)?.into()),
        })
    }

    fn clauses(&mut self, nodes: &[Node]) -> Result<Vec<Clause>> {
        nodes.iter().map(|node| self.clause(node)).collect()
    }

    /// The union of those of some terms that any document has.
    fn any_of(
        &mut self,
        keys: impl IntoIterator<Item = Vec<u8>>,
        fields: FieldMask,
    ) -> Result<Clause> {
        let (slices, mut members) = (&self.plan.snapshot.slices, Vec::new());
        for key in keys {
            self.run.spend(500 + 100 * slices.len())?;
            let hash = hash_of(&key);
            let places: SmallVec<_> =
                slices.iter().map(|it| it.part.terms.find(&key, hash)).collect();
            let counts = slices.iter().zip(&places).filter_map(|(slice, at): (_, &Option<_>)| {
                Some(documents_with(slice.part.terms.postings((*at)?), slice))
            });
            let documents = counts.sum();
            if documents == 0 {
                continue;
            }
            if self.plan.terms.len() == limits::QUERY_TERMS {
                return Err(Error::limit("A query may expand to at most 100000 terms"));
            }
            let is_anywhere = fields == FieldMask::MAX || self.all_fields & !fields == 0;
            let fields = (!is_anywhere).then_some(fields);
            members.push(Clause::Term(self.plan.terms.len()));
            self.plan.terms.push(Term {
                key,
                fields,
                is_negated: self.is_negated,
                places,
                documents,
            });
        }
        Ok(if members.len() > 1 {
            Clause::Union(members)
        } else {
            members.pop().unwrap_or(Clause::Nothing)
        })
    }

    /// The first terms that fit, of those that a document has in these fields.
    fn expand(
        &mut self,
        kind: TermKind,
        pattern: &Pattern,
        fields: FieldMask,
    ) -> Result<BTreeSet<Vec<u8>>> {
        let most = self.query.options.settings.max_expansions.min(limits::QUERY_TERMS + 1);
        let mut keys = BTreeSet::<Vec<u8>>::new();
        for slice in &self.plan.snapshot.slices {
            let terms = &slice.part.terms;
            pattern.find(kind, terms, self.run, |at| {
                let key = terms.key(at);
                // One more than may be taken tells that there are more.
                if keys.len() > most && keys.last().is_some_and(|last| key > &last[..]) {
                    return false;
                }
                if !keys.contains(key) && is_in_use(terms.postings(at), slice, fields) {
                    keys.insert(key.to_vec());
                }
                if keys.len() > most + 1 {
                    keys.pop_last();
                }
                true
            })?;
        }
        if keys.len() > most {
            keys.pop_last();
            self.plan.is_cut_short = true;
        }
        Ok(keys)
    }
}

fn is_in_use(postings: Postings, slice: &Slice, fields: FieldMask) -> bool {
    if fields == FieldMask::MAX && !slice.has_tombstones() {
        return true;
    }
    let (mut docs, mut numbers, shapes) = ([0; BLOCK], [0; BLOCK], &slice.part.terms.shapes);
    (0..postings.block_count()).any(|block| {
        let len = postings.decode(block, &mut docs, Some(&mut numbers));
        (docs[..len].iter().zip(numbers))
            .any(|(&doc, it)| slice.live.contains(doc) && shapes[it as usize].fields & fields != 0)
    })
}
