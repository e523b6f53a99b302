//! Reading the keys that a query has found.
//!
//! A key may have been written since the query took its snapshot. Its fingerprint tells, and the query
//! is then put to the new value alone. So **what a reply shows of a key matches the query**. A key
//! whose distance has changed no longer matches, since it may not be among the nearest.

use std::sync::Arc;

use super::plan::Plan;
use crate::document::{Document, Sources};
use crate::error::Result;
use crate::host::Run;
use crate::index::Snapshot;
use crate::part::Builder;
use crate::query::Query;
use crate::schema::Schema;

pub(crate) struct Reading<'a> {
    sources: Sources<'a>,
}

impl<'a> Reading<'a> {
    pub(crate) fn new(schema: &'a Schema) -> Self {
        Self { sources: Sources::new(schema) }
    }

    /// What `take` makes of a document, unless that is gone or no longer matches.
    /// `finders` are the queries that have found it, with their plans for one snapshot.
    pub(crate) fn read<T>(
        &self,
        finders: &[(&Query, &Plan)],
        (slice, doc): (usize, u32),
        run: &mut Run,
        mut take: impl FnMut(Document) -> T,
    ) -> Result<Option<T>> {
        let part = &finders[0].1.snapshot.slices[slice].part;
        let (key, schema) = (part.keys.get(doc), self.sources.schema);
        let (mut taken, mut changed) = (None, None);
        run.spend(2000)?;
        run.host.read(key, &mut |document| {
            if matches!(document, Document::Json(_)) != schema.is_json {
                return;
            }
            let values = self.sources.find(document);
            let fingerprint = self.sources.fingerprint(&values);
            if fingerprint != part.fingerprints[doc as usize]
                && !matches!(
                    changed.insert(Builder::new(schema)).add(key, &values, fingerprint),
                    Ok(true)
                )
            {
                return;
            }
            taken = Some(take(document));
        });
        if let Some(builder) = changed.filter(|_| taken.is_some()) {
            run.spend(20_000)?;
            let alone = Arc::new(Snapshot::of(builder.finish()));
            for &(query, earlier) in finders {
                let plan = Plan::new(query, schema, Arc::clone(&alone), run)?;
                let has_moved = |clause| {
                    plan.distance(clause, (0, 0)) != earlier.distance(clause, (slice, doc))
                };
                if plan.matches(query, 0, run)?.count() == 0
                    || (0..query.vectors.len()).any(has_moved)
                {
                    return Ok(None);
                }
            }
        }
        Ok(taken)
    }
}
