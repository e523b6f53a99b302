//! Reading what a reply shows of each hit.

use super::highlight::Marker;
use super::request::SortBy;
use super::{Hit, Search};
use crate::document::{Document, Locator};
use crate::error::Result;
use crate::expression::Value;
use crate::host::Run;
use crate::limits::held::Held;
use crate::matching::{Plan, Reading};
use crate::schema::{Field, Schema};
use crate::text::Language;
use crate::words::Name;

/// A value that a reply is to have.
struct Returned<'a> {
    name: &'a [u8],
    locator: Locator<'a>,
    field: Option<&'a Field>,
    /// It is not the document's, but the distance of the vector clause with this index.
    clause: Option<usize>,
}

pub(super) struct Loader<'a> {
    search: &'a Search,
    schema: &'a Schema,
    plan: &'a Plan,
    reading: Reading<'a>,
    returned: Vec<Returned<'a>>,
    sort: Option<(Locator<'a>, &'a Field)>,
    payload: Option<Locator<'a>>,
    language: Option<Locator<'a>>,
    marker: Option<Marker<'a>>,
}

impl<'a> Loader<'a> {
    pub(super) fn new(search: &'a Search, schema: &'a Schema, plan: &'a Plan) -> Self {
        let returned_as = |source: &'a [u8], name: &'a [u8]| {
            let field = schema.field(source).map(|(_, field)| field);
            let locator = Locator::new(schema.path_of(source), schema);
            Returned { name, locator, field, clause: search.query.distance_named(source) }
        };
        let sort = match search.sort {
            Some((SortBy::Field(number), _)) => Some(&schema.fields[number]),
            _ => None,
        };
        let returned = match &search.returned {
            _ if !search.shown.fields => Vec::new(),
            Some(list) => list.iter().map(|it| returned_as(&it.source, &it.name)).collect(),
            None => {
                let distances = search.query.distances().map(|(_, name)| name);
                distances
                    .chain(sort.map(|field| &*field.name))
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
            plan,
            reading: Reading::new(schema),
            returned,
            sort: sort.map(|field| (Locator::new(&field.path, schema), field)),
            payload: locator(&schema.payload_field).filter(|_| search.shown.payload),
            language: locator(&schema.language_field).filter(|_| marker.is_some()),
            marker,
        }
    }

    /// A hit without its key and score, unless the document no longer matches.
    pub(super) fn load(&self, place: (usize, u32), run: &mut Run) -> Result<Option<Hit>> {
        let read =
            self.reading.read(&[(&self.search.query, self.plan)], place, run, |document| {
                let name = self.language.as_ref().map(|locator| locator.find(document).first(None));
                let language = name.and_then(|name| Language::named(&name.text()?));
                self.take(document, place)
                    .map(|hit| (hit, language.unwrap_or(self.schema.language)))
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

    fn take(&self, document: Document, place: (usize, u32)) -> Result<Hit> {
        let (mut hit, mut held) = (Hit::default(), Held::default());
        let distance =
            |clause| self.plan.distance(clause, place).map_or(Value::Missing, Value::Number);
        for Returned { name, locator, field, clause } in &self.returned {
            let value = match clause {
                Some(clause) => distance(*clause),
                None if self.search.query.dialect() >= 3 => locator.find(document).all(*field),
                None => locator.find(document).first(*field),
            };
            held.add(value.bytes())?;
            if !matches!(value, Value::Missing) {
                hit.fields.push(((*name).into(), value));
            }
        }
        if let (Document::Hash(fields), None, true) =
            (document, &self.search.returned, self.search.shown.fields)
        {
            fields.for_each(&mut |name, value| {
                let is_payload = self.schema.payload_field.as_deref() == Some(name);
                if !is_payload && self.returned.iter().all(|it| it.name != name) {
                    hit.fields.push((name.into(), value.into()));
                }
            });
        }
        if let Some((locator, field)) = &self.sort {
            hit.sort_key = locator.find(document).sort_key(field);
        }
        if let Some((SortBy::Distance(clause), _)) = self.search.sort {
            hit.sort_key = distance(clause);
        }
        if let Some(locator) = &self.payload {
            hit.payload = locator.find(document).first(None);
        }
        Ok(hit)
    }
}
