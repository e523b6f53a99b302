//! Finding the documents whose vectors are near a query's.
//!
//! A field's loose vectors are scanned. Its graph is walked, each time more widely, until enough of
//! what is found passes the filter. Once a scan of the documents that pass is as quick, it scans.

use vector::NodeId;

use super::docs::Docs;
use super::plan::{Clause, Plan};
use crate::best::Best;
use crate::error::Result;
use crate::host::Run;
use crate::index::{Shelf, Snapshot, Vectors};
use crate::limits::held::Held;
use crate::query::{Policy, Query, VectorQuery};

/// So few vectors are always scanned, which is exact and takes no time.
const FEW_VECTORS: usize = 500;
/// Finding a document's vectors by its id costs as much as measuring about this many in a row.
const LOOKUP_COST: usize = 2;
/// The first walk for a range looks for this many nodes.
const RANGE_WIDTH: usize = 64;
/// A walk of more nanoseconds than this is long work.
const LONG_WALK: usize = 1_000_000;

#[derive(Clone, Copy)]
struct Near {
    distance: f32,
    id: u64,
}

/// Of two at one distance, the older comes first.
fn order(left: &Near, right: &Near) -> std::cmp::Ordering {
    left.distance.total_cmp(&right.distance).then(left.id.cmp(&right.id))
}

/// What a vector clause has found: slices, documents and their distances, by slice and document.
#[derive(Default)]
pub(super) struct Neighbourhood(Vec<(u32, u32, f32)>);

impl Neighbourhood {
    pub(super) fn docs(&self, slice: usize) -> Docs {
        let start = self.0.partition_point(|it| (it.0 as usize) < slice);
        let own = self.0[start..].iter().take_while(|it| it.0 as usize == slice);
        Docs::List(own.map(|it| it.1).collect())
    }
}

impl Plan {
    /// Does the query's ranges, and then its KNN, whose filter may have some of those.
    pub(super) fn find_neighbours(&mut self, query: &Query, run: &mut Run) -> Result {
        let mut held = Held::default();
        for clause in &query.vectors {
            let Some(vectors) = self.snapshot.vectors.get(&clause.field) else {
                self.neighbours.push(Neighbourhood::default());
                continue;
            };
            let filter = clause.count.map_or(Ok(None), |_| self.filter(query, run))?;
            let passing = match &filter {
                Some(slices) => slices.iter().map(Docs::count).sum(),
                None => self.snapshot.documents as usize,
            };
            let finder = Finder { snapshot: &self.snapshot, vectors, clause, filter, passing };
            let found = finder.find(run)?;
            held.add(size_of_val(&*found.0))?;
            self.neighbours.push(found);
        }
        Ok(())
    }

    /// The documents of each slice that pass a KNN's filter, unless all do.
    fn filter(&self, query: &Query, run: &mut Run) -> Result<Option<Vec<Docs>>> {
        let is_open =
            matches!(&self.root, Clause::Weighted(_, it) if matches!(**it, Clause::Everything));
        if is_open && query.options.keys.is_none() && run.host.slots().is_none() {
            return Ok(None);
        }
        let slices = 0..self.snapshot.slices.len();
        slices.map(|slice| self.passing(query, slice, run)).collect::<Result<_>>().map(Some)
    }

    /// A document's distance, if the vector clause with this index has found it.
    pub(crate) fn distance(&self, clause: usize, (slice, doc): (usize, u32)) -> Option<f64> {
        let found = &self.neighbours[clause].0;
        let place = found.binary_search_by_key(&(slice as u32, doc), |it| (it.0, it.1)).ok()?;
        Some(found[place].2.into())
    }
}

struct Finder<'a> {
    snapshot: &'a Snapshot,
    vectors: &'a Vectors,
    clause: &'a VectorQuery,
    filter: Option<Vec<Docs>>,
    /// How many documents pass it, with or without a vector.
    passing: usize,
}

impl Finder<'_> {
    fn find(&self, run: &mut Run) -> Result<Neighbourhood> {
        if self.passing == 0 || self.clause.count == Some(0) {
            return Ok(Neighbourhood::default());
        }
        let mut found = match self.walk(run)? {
            Some(found) => found,
            None => self.scan(&self.vectors.linked, run)?,
        };
        found.extend(self.scan(&self.vectors.loose, run)?);
        run.spend(200 * found.len())?;
        if let Some(count) = self.clause.count.filter(|&count| count < found.len()) {
            found.select_nth_unstable_by(count, order);
            found.truncate(count);
        }
        found.sort_unstable_by_key(|near| near.id);
        let located = found.iter().map(|near| {
            let (slice, doc) = self.snapshot.find(near.id).expect("it has passed");
            (slice as u32, doc, near.distance)
        });
        Ok(Neighbourhood(located.collect()))
    }

    fn passes(&self, id: u64) -> bool {
        self.snapshot.find(id).is_some_and(|(slice, doc)| {
            self.filter.as_ref().is_none_or(|slices| slices[slice].contains(doc))
        })
    }

    /// About the nanoseconds that measuring one vector takes.
    fn work(&self) -> usize {
        20 + self.vectors.definition.bytes() / 8
    }

    /// The nearest linked documents, unless a scan is the better way to them.
    fn walk(&self, run: &mut Run) -> Result<Option<Vec<Near>>> {
        let (clause, shelf) = (self.clause, &*self.vectors.linked);
        let (graph, all) = (&shelf.graph, self.snapshot.documents as usize + self.vectors.dead);
        // Of the nodes that a walk finds, about one in this many is wanted.
        let rarity = all as f64 / self.passing as f64;
        let cost_of_scan = match clause.policy {
            Policy::Either if graph.len() as f64 / rarity <= FEW_VECTORS as f64 => 0,
            Policy::Either => graph.len().min((graph.len() as f64 / rarity) as usize * LOOKUP_COST),
            Policy::Walk => graph.len(),
            Policy::Scan => 0,
        };
        let mut width = match clause.count {
            Some(count) => {
                let usual = (count.max(clause.ef) as f64 * rarity).ceil() as usize;
                clause.batch.map_or(usual, |batch| batch.max(clause.ef))
            }
            None => clause.ef.max(RANGE_WIDTH),
        };
        // A range is searched a little beyond its radius, since near nodes may lie behind farther ones.
        let reach = f64::from(clause.radius) * (1.0 + clause.epsilon);
        while width < graph.len() && graph.cost_of_search(width) < cost_of_scan {
            let work = graph.cost_of_search(width) * self.work();
            if work > LONG_WALK { run.host.expect_long() } else { run.spend(work) }?;
            let nodes = graph.nearest(&clause.probe, width, width);
            let within = nodes.iter().take_while(|node| node.distance <= clause.radius);
            let mut seen = ahash::HashSet::default();
            let found: Vec<_> = within
                .map(|node| Near { distance: node.distance, id: shelf.owner(node.id) })
                .filter(|near| seen.insert(near.id) && self.passes(near.id))
                .collect();
            // The far half of a beam is where a walk misses nodes.
            let has_left_range =
                nodes.get(width / 2).is_none_or(|it| f64::from(it.distance) > reach);
            if has_left_range || clause.count.is_some_and(|count| found.len() >= count) {
                return Ok(Some(found));
            }
            width *= 4;
        }
        Ok(None)
    }

    /// Exactly the nearest documents of a shelf.
    fn scan(&self, shelf: &Shelf, run: &mut Run) -> Result<Vec<Near>> {
        let Some(filter) =
            self.filter.as_ref().filter(|_| self.passing * LOOKUP_COST < shelf.documents)
        else {
            return self.nearest_of(shelf, shelf.nodes(), run);
        };
        let ids = self.snapshot.slices.iter().zip(filter).flat_map(|(slice, docs)| {
            docs.clone().into_list().into_iter().map(|doc| slice.ids[doc as usize])
        });
        run.spend(100 * self.passing)?;
        self.nearest_of(shelf, ids.flat_map(|id| shelf.nodes_of(id).map(move |it| (id, it))), run)
    }

    /// `nodes` come by the ids of their documents. A document is as near as its nearest vector.
    fn nearest_of(
        &self,
        shelf: &Shelf,
        nodes: impl Iterator<Item = (u64, NodeId)>,
        run: &mut Run,
    ) -> Result<Vec<Near>> {
        let (clause, work, mut nodes) = (self.clause, self.work(), nodes.peekable());
        let mut best = Best::new(clause.count.unwrap_or(usize::MAX), order);
        let mut distance = f32::INFINITY;
        while let Some((id, node)) = nodes.next() {
            run.spend(work)?;
            distance = distance.min(shelf.graph.measure(&clause.probe, node).distance);
            if nodes.peek().is_some_and(|&(next, _)| next == id) {
                continue;
            }
            let is_near =
                distance <= clause.radius && best.last().is_none_or(|it| distance < it.distance);
            if is_near && self.passes(id) {
                best.offer(Near { distance, id });
            }
            distance = f32::INFINITY;
        }
        Ok(best.into_sorted())
    }
}
