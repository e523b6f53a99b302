//! Working out which of a part's documents match.
//!
//! An intersection starts with its rarest member, and has each of the others look only within what
//! is left.

use smallvec::SmallVec;

use super::docs::{Docs, extend_with};
use super::matcher::Matcher;
use super::plan::{Clause, Plan};
use crate::error::Result;
use crate::host::Run;
use crate::part::{Bits, Cursor, Part, Postings};
use crate::query::{Query, Region};
use crate::schema::FieldMask;

impl Plan {
    /// The documents of a slice that the query matches.
    pub(crate) fn matches(&self, query: &Query, index: usize, run: &mut Run) -> Result<Docs> {
        match query.knn() {
            Some((knn, _)) => Ok(self.neighbours[knn].docs(index)),
            None => self.passing(query, index, run),
        }
    }

    /// As [`Self::matches`], but without the query's KNN.
    pub(super) fn passing(&self, query: &Query, index: usize, run: &mut Run) -> Result<Docs> {
        let slice = &self.snapshot.slices[index];
        let mut docs = Sets::new(self, index, run).of(&self.root, None)?;
        if slice.has_tombstones() {
            docs = docs.within(&slice.live);
        }
        if let Some(keys) = &query.options.keys {
            run.spend(50 * docs.count())?;
            docs = docs.filtered(|doc| keys.contains(slice.part.keys.get(doc)));
        }
        if let Some(slots) =
            run.host.slots().filter(|it| !docs.is_plainly_empty() && !slice.part.is_within(it))
        {
            docs = docs.filtered(|doc| slots.has_key(slice.part.keys.get(doc)));
            run.spend(50 * docs.count())?;
        }
        Ok(docs)
    }
}

pub(super) struct Sets<'a, 'r, 'h> {
    pub(super) plan: &'a Plan,
    pub(super) slice: usize,
    pub(super) part: &'a Part,
    pub(super) run: &'r mut Run<'h>,
}

impl<'a, 'r, 'h> Sets<'a, 'r, 'h> {
    pub(super) fn new(plan: &'a Plan, slice: usize, run: &'r mut Run<'h>) -> Self {
        Self { plan, slice, part: &plan.snapshot.slices[slice].part, run }
    }

    /// Those of `within`, or of all, that match. Tombstones may be among them.
    pub(super) fn of(&mut self, clause: &Clause, within: Option<&Docs>) -> Result<Docs> {
        let len = self.part.len();
        let everything = || within.cloned().unwrap_or_else(|| Docs::Bits(Bits::full(len)));
        self.run.spend(50 + len as usize / 256)?;
        Ok(match clause {
            _ if within.is_some_and(Docs::is_plainly_empty) => Docs::default(),
            Clause::Everything | Clause::Optional(_) => everything(),
            Clause::Nothing => Docs::default(),
            Clause::Term(term) => match self.plan.postings(*term, self.slice) {
                Some(postings) => {
                    self.with_term(postings, self.plan.terms[*term].fields, within)?
                }
                None => Docs::default(),
            },
            Clause::Region(region) => self.in_region(*region, within)?,
            Clause::Near(clause) => {
                let near = self.plan.neighbours[*clause].docs(self.slice);
                self.run.spend(20 * near.count())?;
                within.map(|within| near.filtered(|doc| within.contains(doc))).unwrap_or(near)
            }
            Clause::Intersection(members, proximity) => {
                let docs = self.in_all(members, within)?.unwrap_or_else(everything);
                if proximity.matters() { self.near(clause, docs)? } else { docs }
            }
            Clause::Union(members) => self.in_any(members, within)?,
            Clause::Not(inner) => match self.of(inner, within)? {
                unwanted if unwanted.is_plainly_empty() => everything(),
                unwanted => {
                    let mut wanted = unwanted.into_bits(len);
                    wanted.0.iter_mut().for_each(|word| *word = !*word);
                    everything().within(&wanted)
                }
            },
            Clause::Weighted(_, inner) => self.of(inner, within)?,
        })
    }

    /// About how many documents match. Regions and negations count as all, and so come last.
    fn estimate(&self, clause: &Clause) -> u64 {
        match clause {
            Clause::Nothing => 0,
            Clause::Term(term) => {
                self.plan.postings(*term, self.slice).map_or(0, |it| it.count.into())
            }
            Clause::Intersection(members, _) => {
                members.iter().map(|member| self.estimate(member)).min().unwrap_or(0)
            }
            Clause::Union(members) => members.iter().map(|member| self.estimate(member)).sum(),
            Clause::Weighted(_, inner) => self.estimate(inner),
            Clause::Region(_) | Clause::Near(_) => self.part.len().into(),
            Clause::Everything | Clause::Not(_) | Clause::Optional(_) => u32::MAX.into(),
        }
    }

    fn in_all(&mut self, members: &[Clause], within: Option<&Docs>) -> Result<Option<Docs>> {
        let required = members.iter().filter(|member| !matches!(member, Clause::Optional(_)));
        let mut order: SmallVec<[_; 8]> = required.map(|it| (self.estimate(it), it)).collect();
        order.sort_by_key(|(estimate, _)| *estimate);
        let mut left: Option<Docs> = None;
        for (_, member) in order {
            left = Some(self.of(member, left.as_ref().or(within))?);
        }
        Ok(left)
    }

    fn in_any(&mut self, members: &[Clause], within: Option<&Docs>) -> Result<Docs> {
        let len = self.part.len();
        // Each member would otherwise go through the whole list.
        let spread = match within {
            Some(Docs::List(list)) if members.len() > 4 && list.len() > 64 => {
                Some(Docs::Bits(Docs::List(list.clone()).into_bits(len)))
            }
            _ => None,
        };
        let (mut all, mut is_sorted) = (Docs::default(), true);
        for member in members {
            let docs = self.of(member, spread.as_ref().or(within))?;
            all = match (all, docs) {
                (all, docs) if docs.is_plainly_empty() => all,
                (all, docs) if all.is_plainly_empty() => docs,
                (Docs::List(mut all), Docs::List(list))
                    if all.len() + list.len() < len as usize / 256 =>
                {
                    is_sorted = false;
                    all.extend(list);
                    Docs::List(all)
                }
                (few @ Docs::List(_), Docs::Bits(mut bits)) => {
                    few.add_to(&mut bits);
                    Docs::Bits(bits)
                }
                (all, docs) => {
                    let mut bits = all.into_bits(len);
                    docs.add_to(&mut bits);
                    Docs::Bits(bits)
                }
            };
        }
        if let (Docs::List(list), false) = (&mut all, is_sorted) {
            list.sort();
            list.dedup();
        }
        Ok(all)
    }

    fn with_term(
        &mut self,
        postings: Postings,
        fields: Option<FieldMask>,
        within: Option<&Docs>,
    ) -> Result<Docs> {
        if postings.has_bitmap() && fields.is_none() {
            return Ok(match within {
                None => Docs::Bits(Bits(postings.bitmap().collect())),
                Some(Docs::Bits(bits)) => Docs::Bits(Bits(
                    postings.bitmap().zip(bits.words()).map(|(a, b)| a & b).collect(),
                )),
                Some(list) => list.filtered(|doc| postings.is_in_bitmap(doc)),
            });
        }
        let (shapes, count) = (&self.part.terms.shapes, postings.count as usize);
        let spread;
        let within = match within {
            // For so few, skipping through the postings beats reading them all.
            Some(Docs::List(list)) if list.len() * 32 < count || list.len() + count < 256 => {
                self.run.spend(100 * list.len())?;
                let mut cursor = Cursor::new(postings, shapes);
                let mut has = |doc: u32| {
                    cursor.seek(doc) == doc
                        && fields.is_none_or(|it| cursor.shape().fields & it != 0)
                };
                return Ok(Docs::List(list.iter().copied().filter(|&doc| has(doc)).collect()));
            }
            Some(list @ Docs::List(_)) => {
                let mut bits = Bits::empty(self.part.len());
                list.add_to(&mut bits);
                spread = bits;
                Some(&spread)
            }
            Some(Docs::Bits(bits)) => Some(bits),
            None => None,
        };
        self.run.spend(2 * count)?;
        let mut found = Vec::with_capacity(if within.is_none() { count } else { count.min(512) });
        postings.for_each_block(fields.is_some(), |docs, numbers| match (within, fields) {
            (None, None) => found.extend_from_slice(docs),
            (Some(bits), None) => extend_with(&mut found, docs, |_, doc| bits.contains(doc)),
            (_, Some(fields)) => extend_with(&mut found, docs, |index, doc| {
                (shapes[numbers[index] as usize].fields & fields != 0)
                    & within.is_none_or(|bits| bits.contains(doc))
            }),
        });
        Ok(Docs::List(found))
    }

    fn in_region(&mut self, region: Region, within: Option<&Docs>) -> Result<Docs> {
        let (Region::Range(field, _) | Region::Circle(field, ..)) = region;
        let Some(column) = self.part.column(field) else { return Ok(Docs::default()) };
        let mut bits;
        match region {
            Region::Range(_, span) => {
                let candidates = within.map_or(usize::MAX, Docs::count);
                // Finding the ends of the range costs as much as looking at this many documents.
                let ranks = (candidates > 512).then(|| column.ranks_in(span));
                let Some(ranks) = ranks.filter(|ranks| ranks.len() / 2 < candidates) else {
                    self.run.spend(4 * candidates)?;
                    let within = within.expect("all documents are never few");
                    return Ok(within.filtered(|doc| column.has_number_in(doc, span)));
                };
                self.run.spend(2 * ranks.len())?;
                bits = Bits::empty(self.part.len());
                column.docs_at(ranks).for_each(|doc| bits.insert(doc));
            }
            Region::Circle(_, centre, metres) => {
                let wanted = within.map(|within| within.clone().into_bits(self.part.len()));
                bits = Bits::empty(self.part.len());
                for &(doc, point) in column.band_around(centre, metres) {
                    self.run.spend(30)?;
                    if wanted.as_ref().is_none_or(|it| it.contains(doc))
                        && centre.metres_to(point) <= metres
                    {
                        bits.insert(doc);
                    }
                }
            }
        }
        Ok(within.map(|within| within.within(&bits)).unwrap_or(Docs::Bits(bits)))
    }

    /// Those of the documents with all members of an intersection in which they are near enough.
    fn near(&mut self, clause: &Clause, docs: Docs) -> Result<Docs> {
        let mut matcher = Matcher::for_positions(self, clause, &docs)?;
        let mut near = Vec::new();
        for doc in docs.into_list() {
            self.run.spend(matcher.take_work())?;
            if matcher.matches(doc) {
                near.push(doc);
            }
        }
        Ok(Docs::List(near))
    }
}
