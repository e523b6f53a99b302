//! Making a part of documents.

use super::Part;
use super::columns::Column;
use super::extract::{Item, Refusal, extract};
use super::inverter::Inverter;
use super::vectors::{NewVectors, vectors_in};
use crate::document::Found;
use crate::expression::Value;
use crate::limits;
use crate::schema::{Field, FieldFlags, Kind, Schema};
use crate::text::Language;
use crate::words::parse_number;

/// A builder that has taken this many bytes, or made this many terms of them, is full.
const FULL_BYTES: usize = 32 << 20;
const FULL_OCCURRENCES: usize = 4 << 20;

pub(crate) struct Builder<'a> {
    schema: &'a Schema,
    /// For each field, its place among [`Schema::sources`].
    places: Vec<usize>,
    part: Part,
    inverter: Inverter<'a>,
    taken_bytes: usize,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(schema: &'a Schema) -> Self {
        // The fields' paths come first among the sources, in their order.
        let mut seen = 0;
        let mut place_of = |field: &Field| {
            let earlier = schema.sources[..seen].iter().position(|path| *path == field.path);
            seen += usize::from(earlier.is_none());
            earlier.unwrap_or(seen - 1)
        };
        let columns = schema.fields.iter().map(|_| Column::default()).collect();
        Self {
            schema,
            places: schema.fields.iter().map(&mut place_of).collect(),
            part: Part { columns, ..Part::default() },
            inverter: Inverter::new(schema),
            taken_bytes: 0,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.part.len() == 0
    }

    pub(crate) fn is_full(&self) -> bool {
        self.taken_bytes >= FULL_BYTES || self.inverter.occurrences() >= FULL_OCCURRENCES
    }

    fn value_at<'v, 'd>(&self, values: &'v [Found<'d>], path: &[u8]) -> &'v Found<'d> {
        let place = self.schema.sources.iter().position(|source| **source == *path);
        &values[place.expect("the schema lists all that it reads")]
    }

    /// Whether the index's FILTER lets a document in. One for which it fails stays out.
    fn passes_filter(&self, key: &[u8], values: &[Found]) -> bool {
        let Some(filter) = &self.schema.filter else { return true };
        let value_of = |name: &[u8]| match name {
            b"__key" => key.into(),
            _ => (self.value_at(values, self.schema.path_of(name)))
                .first(self.schema.field(name).map(|(_, field)| field)),
        };
        let row: Vec<Value> = filter.properties.iter().map(|name| value_of(name)).collect();
        filter.expression.evaluate(&row).is_ok_and(|value| value.is_true())
    }

    /// Adds a document with the values of the schema's sources, and says whether the filter let it in.
    pub(crate) fn add(
        &mut self,
        key: &[u8],
        values: &[Found],
        fingerprint: u64,
    ) -> Result<bool, Refusal> {
        if !self.passes_filter(key, values) {
            return Ok(false);
        }
        let (schema, doc) = (self.schema, self.part.len());
        let mut items = smallvec::SmallVec::<[(usize, Item); 16]>::new();
        let (mut bytes, mut vectors) = (key.len(), Vec::new());
        for (number, field) in schema.fields.iter().enumerate() {
            let found = &values[self.places[number]];
            let refusal = |reason| Refusal { field: Some(number), reason };
            if let Kind::Vector(definition) = field.kind
                && bytes <= limits::DOCUMENT_BYTES
            {
                let probes = vectors_in(found, &definition).map_err(refusal)?;
                bytes += probes.len() * (64 + definition.bytes());
                if !probes.is_empty() && !field.has(FieldFlags::NOINDEX) {
                    vectors.push(NewVectors { doc, field: number, definition, probes });
                }
            }
            extract(field, found, |item| {
                bytes += 16 + if let Item::Text(text) = item { text.len() } else { 0 };
                if bytes <= limits::DOCUMENT_BYTES {
                    items.push((number, item));
                }
            })
            .map_err(refusal)?;
        }
        let too_large =
            |what: &str| Refusal { field: None, reason: format!("The document has {what}") };
        if bytes > limits::DOCUMENT_BYTES {
            return Err(too_large("more than 64 MB to index"));
        }
        let (language, score) = self.language_and_score(values);
        self.taken_bytes += bytes;
        let Some(length) = self.inverter.add_terms(doc, &items, language) else {
            return Err(too_large("more than 8 million terms"));
        };
        for &(number, item) in &items {
            match item {
                Item::Number(value) => self.part.columns[number].add_number(doc, value),
                Item::Point(point) => self.part.columns[number].points.push((doc, point)),
                Item::Text(_) => {}
            }
        }
        for (number, field) in schema.fields.iter().enumerate() {
            let found = &values[self.places[number]];
            if field.has(FieldFlags::INDEXMISSING) && matches!(found, Found::Nothing) {
                self.inverter.add_missing(doc, number);
            }
            if field.has(FieldFlags::SORTABLE)
                && field.kind != Kind::Numeric
                && let Value::Text(key) = found.sort_key(field)
            {
                self.part.columns[number].add_sort_key(doc, &key);
            }
        }
        self.part.vectors.append(&mut vectors);
        self.part.keys.push(key);
        self.part.fingerprints.push(fingerprint);
        self.part.lengths.push(length);
        self.part.scores.push(score as f32);
        Ok(true)
    }

    /// A document's own language and score, or the index's where it has none that makes sense.
    fn language_and_score(&self, values: &[Found]) -> (Language, f64) {
        let schema = self.schema;
        let text_at = |path: &Option<Box<[u8]>>| {
            Some(self.value_at(values, path.as_ref()?).first(None).text()?.into_owned())
        };
        let language = text_at(&schema.language_field).and_then(|name| Language::named(&name));
        let score = text_at(&schema.score_field).and_then(|text| parse_number(&text));
        let score = score.filter(|score| (0.0..=f32::MAX.into()).contains(score));
        (language.unwrap_or(schema.language), score.unwrap_or(schema.score))
    }

    pub(crate) fn finish(self) -> Part {
        let (terms, top_frequencies) = self.inverter.finish(&self.part.lengths);
        Part { terms, top_frequencies, ..self.part }.finish()
    }
}
