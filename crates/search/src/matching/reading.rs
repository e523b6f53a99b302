//! Reading the keys that a query has found.
//!
//! A key may have been written since the query took its snapshot. Its fingerprint tells, and the query
//! is then put to the new value alone. So **what a reply shows of a key matches the query**.

use std::sync::Arc;

use super::plan::Plan;
use crate::document::{Document, Sources};
use crate::error::Result;
use crate::host::Run;
use crate::index::Snapshot;
use crate::part::{Builder, Part};
use crate::query::Query;
use crate::schema::Schema;

pub(crate) struct Reading<'a> {
    query: &'a Query,
    sources: Sources<'a>,
}

impl<'a> Reading<'a> {
    pub(crate) fn new(query: &'a Query, schema: &'a Schema) -> Self {
        Self { query, sources: Sources::new(schema) }
    }

    /// What `take` makes of a document, unless that is gone or no longer matches.
    pub(crate) fn read<T>(
        &self,
        (part, doc): (&Part, u32),
        run: &mut Run,
        mut take: impl FnMut(Document) -> T,
    ) -> Result<Option<T>> {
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
            let plan =
                Plan::new(self.query, schema, Arc::new(Snapshot::of(builder.finish())), run)?;
            if plan.matches(self.query, 0, run)?.count() == 0 {
                return Ok(None);
            }
        }
        Ok(taken)
    }
}
