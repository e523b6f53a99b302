//! FT.SEARCH: the hits of one shard, and making one page of those of several.

mod highlight;
mod rank;
mod request;

use std::sync::Arc;

use highlight::Marker;
pub use request::{Search, Shown};
pub(crate) use request::{Wanted, not_in_schema, parse_limit, unknown_argument, without_at};

use crate::best::Held;
use crate::bytes::{Reader, Writer};
use crate::document::{Document, Locator};
use crate::error::Result;
use crate::expression::Value;
use crate::host::{Host, Run};
use crate::index::Snapshot;
use crate::matching::Reading;
use crate::matching::{Plan, Statistics};
use crate::query::Scorer;
use crate::schema::{Field, Schema};
use crate::text::Language;
use crate::words::Name;

#[derive(Default)]
pub struct Hit {
    pub key: Name,
    pub score: f64,
    pub sort_key: Value,
    pub payload: Value,
    pub fields: Vec<(Name, Value)>,
}

#[derive(Default)]
pub struct Hits {
    /// How many documents match.
    pub total: u64,
    pub hits: Vec<Hit>,
    /// A pattern fits more terms than were taken.
    pub is_cut_short: bool,
    /// Some of the page's documents stopped matching while it was read, and others might take their
    /// places. Asking again is worth it.
    pub has_gaps: bool,
    top_score: f64,
}

/// Which hits a shard gives.
#[derive(Clone, Copy)]
pub enum Reach<'a> {
    /// It has the whole index, and gives the page.
    Page,
    /// It is one of several, and gives all up to the end of the page.
    Share(Option<&'a Statistics>),
}

impl Search {
    /// Whether its scores depend on the other shards' documents.
    pub fn needs_statistics(&self) -> bool {
        let is_scored = self.count > 0 && (self.sort.is_none() || self.shown.score);
        is_scored
            && !matches!(
                self.query.options.scorer,
                Scorer::DisMax | Scorer::DocScore | Scorer::Hamming
            )
    }

    pub fn run(
        &self,
        schema: &Schema,
        snapshot: Arc<Snapshot>,
        reach: Reach,
        host: &mut dyn Host,
    ) -> Result<Hits> {
        let run = &mut Run::new(host);
        let mut plan = Plan::new(&self.query, schema, snapshot, run)?;
        if let Reach::Share(Some(statistics)) = reach {
            plan.score_by(statistics);
        }
        let ranking = self.rank(&plan, schema, run)?;
        let has_more = ranking.total > ranking.first.len() as u64;
        let (total, top_score, is_cut_short) =
            (ranking.total, ranking.top_score, plan.is_cut_short);
        let mut hits = Hits { total, top_score, is_cut_short, ..Hits::default() };
        let skipped = if matches!(reach, Reach::Page) { self.offset } else { 0 };
        let loader =
            (self.shown.fields || self.shown.payload).then(|| Loader::new(self, schema, &plan));
        let mut held = Held::default();
        for candidate in ranking.first.into_iter().skip(skipped) {
            let part = &*plan.snapshot.slices[candidate.slice].part;
            let mut hit = Hit { sort_key: candidate.sort_key, ..Hit::default() };
            if let Some(loader) = &loader {
                let Some(loaded) = loader.load(part, candidate.doc, run)? else {
                    hits.total -= 1;
                    hits.has_gaps = has_more;
                    continue;
                };
                hit = loaded;
            }
            hit.key = part.keys.get(candidate.doc).into();
            hit.score = candidate.score;
            let bytes =
                hit.fields.iter().map(|(name, value)| name.len() + value.bytes()).sum::<usize>();
            held.add(hit.key.len() + bytes)?;
            run.spend(50 + bytes / 4)?;
            hits.hits.push(hit);
        }
        if matches!(reach, Reach::Page) {
            self.finish(&mut hits);
        }
        Ok(hits)
    }

    /// The page, from what each shard has given for [`Reach::Share`].
    pub fn merge(&self, shares: impl IntoIterator<Item = Hits>) -> Hits {
        let mut all = Hits::default();
        for share in shares {
            all.total = all.total.saturating_add(share.total);
            all.hits.extend(share.hits);
            all.is_cut_short |= share.is_cut_short;
            all.top_score = all.top_score.max(share.top_score);
        }
        self.finish(&mut all);
        all.hits = all.hits.into_iter().skip(self.offset).take(self.count).collect();
        all
    }

    fn finish(&self, hits: &mut Hits) {
        // A key's sort key may have changed by the time it was read.
        hits.hits.sort_by(|a, b| self.order((a.score, &a.sort_key), (b.score, &b.sort_key)));
        if hits.top_score > 0.0 {
            hits.hits.iter_mut().for_each(|hit| hit.score /= hits.top_score);
        }
    }
}

impl crate::query::Query {
    /// This shard's part of what the scores need.
    pub fn statistics(
        &self,
        schema: &Schema,
        snapshot: Arc<Snapshot>,
        host: &mut dyn Host,
    ) -> Result<Statistics> {
        Ok(Plan::new(self, schema, snapshot, &mut Run::new(host))?.statistics())
    }
}

/// A value that a reply is to have.
struct Returned<'a> {
    name: &'a [u8],
    locator: Locator<'a>,
    field: Option<&'a Field>,
}

/// Reads what a reply shows of each hit.
struct Loader<'a> {
    search: &'a Search,
    schema: &'a Schema,
    reading: Reading<'a>,
    returned: Vec<Returned<'a>>,
    sort: Option<(Locator<'a>, &'a Field)>,
    payload: Option<Locator<'a>>,
    language: Option<Locator<'a>>,
    marker: Option<Marker<'a>>,
}

impl<'a> Loader<'a> {
    fn new(search: &'a Search, schema: &'a Schema, plan: &'a Plan) -> Self {
        let returned_as = |source: &'a [u8], name: &'a [u8]| {
            let field = schema.field(source).map(|(_, field)| field);
            Returned { name, locator: Locator::new(schema.path_of(source), schema), field }
        };
        let sort = search.sort.map(|(number, _)| &schema.fields[number]);
        let returned = match &search.returned {
            _ if !search.shown.fields => Vec::new(),
            Some(list) => list.iter().map(|it| returned_as(&it.source, &it.name)).collect(),
            None => {
                let names = sort.map(|field| &*field.name).into_iter();
                names
                    .chain(schema.is_json.then_some(&b"$"[..]))
                    .map(|it| returned_as(it, it))
                    .collect()
            }
        };
        let locator = |path: &'a Option<Name>| path.as_ref().map(|path| Locator::new(path, schema));
        let marker = Marker::new(search.highlight.as_ref(), search.summary.as_ref(), schema, plan);
        Self {
            search,
            schema,
            reading: Reading::new(&search.query, schema),
            returned,
            sort: sort.map(|field| (Locator::new(&field.path, schema), field)),
            payload: locator(&schema.payload_field).filter(|_| search.shown.payload),
            language: locator(&schema.language_field).filter(|_| marker.is_some()),
            marker,
        }
    }

    /// A hit without its key and score, unless the document no longer matches.
    fn load(&self, part: &crate::part::Part, doc: u32, run: &mut Run) -> Result<Option<Hit>> {
        let read = self.reading.read((part, doc), run, |document| {
            let name = self.language.as_ref().map(|locator| locator.find(document).first(None));
            let language = name.and_then(|name| Language::named(&name.text()?));
            self.take(document).map(|hit| (hit, language.unwrap_or(self.schema.language)))
        })?;
        let Some((mut hit, language)) = read.transpose()? else { return Ok(None) };
        let Some(marker) = &self.marker else { return Ok(Some(hit)) };
        for (name, value) in &mut hit.fields {
            let field = match self.returned.iter().find(|it| *it.name == **name) {
                Some(returned) => returned.field,
                None => self.schema.fields.iter().find(|it| it.path == *name && it.mask() != 0),
            };
            if let (Some(field), Value::Text(text)) = (field, &*value) {
                run.spend(50 * text.len())?;
                if let Some(marked) = marker.rewrite(text, field, language)? {
                    *value = marked[..].into();
                }
            }
        }
        Ok(Some(hit))
    }

    fn take(&self, document: Document) -> Result<Hit> {
        let (mut hit, mut held) = (Hit::default(), Held::default());
        for Returned { name, locator, field } in &self.returned {
            let found = locator.find(document);
            let value = if self.search.query.dialect() >= 3 {
                found.all(*field)
            } else {
                found.first(*field)
            };
            held.add(value.bytes())?;
            if !matches!(value, Value::Missing) {
                hit.fields.push(((*name).into(), value));
            }
        }
        if let (Document::Hash(fields), None, true) =
            (document, &self.search.returned, self.search.shown.fields)
        {
            let hidden =
                [self.schema.payload_field.as_deref(), self.returned.first().map(|it| it.name)];
            fields.for_each(&mut |name, value| {
                if !hidden.contains(&Some(name)) {
                    hit.fields.push((name.into(), value.into()));
                }
            });
        }
        if let Some((locator, field)) = &self.sort {
            hit.sort_key = locator.find(document).sort_key(field);
        }
        if let Some(locator) = &self.payload {
            hit.payload = locator.find(document).first(None);
        }
        Ok(hit)
    }
}

impl Hits {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer::default();
        out.integer(self.total);
        out.integer(self.is_cut_short.into());
        out.number(self.top_score);
        out.list(&self.hits, |out, hit| {
            out.string(&hit.key);
            out.number(hit.score);
            hit.sort_key.write(out);
            hit.payload.write(out);
            out.list(&hit.fields, |out, (name, value)| {
                out.string(name);
                value.write(out);
            });
        });
        out.0
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let input = &mut Reader(bytes);
        let (total, is_cut_short, top_score) =
            (input.integer()?, input.integer()? != 0, input.number()?);
        let hits = input.list(|input| {
            Some(Hit {
                key: input.string()?.into(),
                score: input.number()?,
                sort_key: Value::read(input)?,
                payload: Value::read(input)?,
                fields: input.list(|input| Some((input.string()?.into(), Value::read(input)?)))?,
            })
        })?;
        Some(Self { total, hits, is_cut_short, has_gaps: false, top_score })
    }
}
