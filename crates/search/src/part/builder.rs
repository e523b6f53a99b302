//! Making a part of documents.

use std::mem;
use std::ops::Range;

use hashbrown::HashTable;

use super::Part;
use super::columns::{Column, Strings};
use super::extract::{Item, Refusal, extract};
use super::postings::Shape;
use super::terms::{TermKind, TermsWriter, hash_of, is_of_text};
use super::vectors::{NewVectors, vectors_in};
use crate::bytes::put_varint;
use crate::document::Found;
use crate::expression::Value;
use crate::limits;
use crate::schema::{Field, FieldFlags, IndexOptions, Kind, Schema};
use crate::text::{Language, push_lowered, sound_of, tokenize};
use crate::words::parse_number;

/// The positions between two values of one field, so that no phrase spans them.
const VALUE_GAP: u32 = 100;
/// A shorter word is not indexed under its stem, and one shorter than the second not under its sound.
const LEAST_STEMMED_BYTES: usize = 4;
const LEAST_SOUNDED_BYTES: usize = 3;
/// A builder that has taken this many bytes, or made this many terms of them, is full.
const FULL_BYTES: usize = 32 << 20;
const FULL_OCCURRENCES: usize = 4 << 20;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Occurrence {
    term: u32,
    doc: u32,
    position: u32,
    /// The number among the TEXT fields.
    field: u8,
}

/// What else a word is indexed under. It is worked out once for each part, not for each occurrence.
#[derive(Clone, Default)]
struct Relatives {
    /// `None` until the word has been met by itself.
    is_stop_word: Option<bool>,
    stem: Option<(Language, u32)>,
    sound: Option<u32>,
    /// Ranges of [`Builder::listed`]: its groups of synonyms, and the Chinese words within it.
    groups: Range<u32>,
    within: Option<Range<u32>>,
}

pub(crate) struct Builder<'a> {
    schema: &'a Schema,
    /// For each field, its place among [`Schema::sources`].
    places: Vec<usize>,
    part: Part,
    /// The terms' keys, by number.
    keys: Strings,
    numbers: HashTable<u32>,
    relatives: Vec<Relatives>,
    listed: Vec<u32>,
    occurrences: Vec<Occurrence>,
    taken_bytes: usize,
    key: Vec<u8>,
}

/// How often an occurrence counts, in a field of this weight.
fn frequency_for(weight: f64) -> u32 {
    (weight as u32).max(1)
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
            keys: Strings::default(),
            numbers: HashTable::new(),
            relatives: Vec::new(),
            listed: Vec::new(),
            occurrences: Vec::new(),
            taken_bytes: 0,
            key: Vec::new(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.part.len() == 0
    }

    pub(crate) fn is_full(&self) -> bool {
        self.taken_bytes >= FULL_BYTES || self.occurrences.len() >= FULL_OCCURRENCES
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
        let first = self.occurrences.len();
        self.taken_bytes += bytes;
        let Some(length) = self.add_terms(&items, language) else {
            self.occurrences.truncate(first);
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
                let term = self.number_of(TermKind::Missing(number), &[]);
                self.occurrences.push(Occurrence { term, doc, ..Occurrence::default() });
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

    /// A document's own that make no sense give way to the index's.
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

    /// Adds the words and tags of the next document. Returns its length, unless they are too many.
    fn add_terms(&mut self, items: &[(usize, Item)], language: Language) -> Option<u32> {
        let (schema, doc) = (self.schema, self.part.len());
        let most = self.occurrences.len() + limits::DOCUMENT_TERMS;
        let (mut position, mut length, mut last_field) = (0_u32, 0_u32, None);
        for &(number, item) in items {
            let (field, Item::Text(text)) = (&schema.fields[number], item) else { continue };
            match field.kind {
                _ if field.has(FieldFlags::NOINDEX) => {}
                Kind::Tag { separator } => {
                    for tag in text.split(|&byte| Some(byte) == separator) {
                        if self.occurrences.len() <= most {
                            self.add_tag(number, field, tag.trim_ascii());
                        }
                    }
                }
                Kind::Text { number: text_number, weight, .. } => {
                    if last_field.replace(number) == Some(number) {
                        position += VALUE_GAP;
                    }
                    let mut add = |word: &[u8], _| {
                        let at =
                            Occurrence { term: 0, doc, position: position + 1, field: text_number };
                        if self.occurrences.len() <= most
                            && self.add_word(word, at, field, language)
                        {
                            position += 1;
                            length = length.saturating_add(frequency_for(weight));
                        }
                    };
                    if text.is_empty() && field.has(FieldFlags::INDEXEMPTY) {
                        add(text, 0..0);
                    }
                    tokenize(text, language, add);
                }
                _ => {}
            }
        }
        (self.occurrences.len() <= most).then_some(length)
    }

    fn add_tag(&mut self, number: usize, field: &Field, tag: &[u8]) {
        if tag.is_empty() && !field.has(FieldFlags::INDEXEMPTY) {
            return;
        }
        TermKind::Tag(number).start_key(&mut self.key);
        if field.has(FieldFlags::CASESENSITIVE) {
            self.key.extend_from_slice(tag);
        } else {
            push_lowered(&mut self.key, tag);
        }
        let term = self.number_of_key();
        self.occurrences.push(Occurrence { term, doc: self.part.len(), ..Occurrence::default() });
    }

    /// Says whether the word counts.
    #[inline]
    fn add_word(&mut self, word: &[u8], at: Occurrence, field: &Field, language: Language) -> bool {
        let term = self.number_of(TermKind::Word, word);
        if self.relatives[term as usize].is_stop_word.is_none() {
            self.meet_word(term as usize, word);
        }
        let Relatives { is_stop_word, stem, sound, groups, within } =
            self.relatives[term as usize].clone();
        if is_stop_word == Some(true) {
            return false;
        }
        self.occurrences.push(Occurrence { term, ..at });
        if word.len() >= LEAST_STEMMED_BYTES && !field.has(FieldFlags::NOSTEM) {
            let stem = match stem {
                Some((known, stem)) if known == language => stem,
                _ => {
                    let stem = self.number_if_any(TermKind::Stem, language.stem(word));
                    self.relatives[term as usize].stem = Some((language, stem));
                    stem
                }
            };
            self.add_relative(stem, at);
        }
        let is_phonetic = matches!(field.kind, Kind::Text { is_phonetic: true, .. });
        if is_phonetic && word.len() >= LEAST_SOUNDED_BYTES {
            let sound =
                sound.unwrap_or_else(|| self.number_if_any(TermKind::Sound, sound_of(word)));
            self.relatives[term as usize].sound = Some(sound);
            self.add_relative(sound, at);
        }
        let within = match within {
            _ if language != Language::CHINESE => 0..0,
            Some(within) => within,
            None => {
                let words = language.words_within(word).into_iter().map(|range| &word[range]);
                let within = self.list(TermKind::Word, words);
                self.relatives[term as usize].within.insert(within).clone()
            }
        };
        for index in groups.chain(within) {
            self.add_relative(self.listed[index as usize], at);
        }
        true
    }

    fn meet_word(&mut self, term: usize, word: &[u8]) {
        let groups = self.schema.groups_of(word).iter().map(|group| &**group);
        self.relatives[term].groups = self.list(TermKind::Group, groups);
        self.relatives[term].is_stop_word = Some(self.schema.stop_words.contains(word));
    }

    /// Adds terms to [`Self::listed`], and returns where they are.
    fn list<'t>(&mut self, kind: TermKind, texts: impl Iterator<Item = &'t [u8]>) -> Range<u32> {
        let start = self.listed.len() as u32;
        for text in texts {
            let number = self.number_of(kind, text);
            self.listed.push(number);
        }
        start..self.listed.len() as u32
    }

    #[inline]
    fn add_relative(&mut self, term: u32, at: Occurrence) {
        if term != NONE {
            self.occurrences.push(Occurrence { term, ..at });
        }
    }

    fn number_if_any(&mut self, kind: TermKind, text: Option<Vec<u8>>) -> u32 {
        text.map_or(NONE, |text| self.number_of(kind, &text))
    }

    #[inline]
    fn number_of(&mut self, kind: TermKind, text: &[u8]) -> u32 {
        kind.start_key(&mut self.key);
        self.key.extend_from_slice(text);
        self.number_of_key()
    }

    #[inline]
    fn number_of_key(&mut self) -> u32 {
        let (key, keys) = (&self.key[..], &mut self.keys);
        let hash = hash_of(key);
        if let Some(&number) = self.numbers.find(hash, |&number| keys.get(number) == key) {
            return number;
        }
        let number = keys.len() as u32;
        keys.push(key);
        self.relatives.push(Relatives::default());
        self.numbers.insert_unique(hash, number, |&number| hash_of(keys.get(number)));
        number
    }

    /// The terms' numbers in the order of their keys.
    fn sorted_terms(&self) -> Vec<u32> {
        let start_of = |key: &[u8]| {
            let mut start = [0; 8];
            start.iter_mut().zip(key).for_each(|(to, from)| *to = *from);
            u64::from_be_bytes(start)
        };
        let numbers = 0..self.keys.len() as u32;
        let mut terms: Vec<_> = numbers.map(|it| (start_of(self.keys.get(it)), it)).collect();
        terms.sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then_with(|| self.keys.get(a.1).cmp(self.keys.get(b.1)))
        });
        terms.into_iter().map(|(_, number)| number).collect()
    }

    /// The occurrences by term, in this order of terms, and otherwise as they came.
    fn sorted_occurrences(&mut self, order: &[u32]) -> Vec<Occurrence> {
        let occurrences = mem::take(&mut self.occurrences);
        let mut places = vec![0_u32; order.len()];
        occurrences.iter().for_each(|it| places[it.term as usize] += 1);
        let mut start = 0;
        for &term in order {
            start += mem::replace(&mut places[term as usize], start);
        }
        let mut sorted = vec![Occurrence::default(); occurrences.len()];
        for occurrence in occurrences {
            let place = &mut places[occurrence.term as usize];
            sorted[*place as usize] = occurrence;
            *place += 1;
        }
        sorted
    }

    pub(crate) fn finish(mut self) -> Part {
        let occurrences = self.sorted_occurrences(&self.sorted_terms());
        let weight_of = |field: &Field| match field.kind {
            Kind::Text { weight, .. } => Some([frequency_for(weight), frequency_for(weight / 5.0)]),
            _ => None,
        };
        let weights: Vec<[u32; 2]> = self.schema.fields.iter().filter_map(weight_of).collect();
        let has_positions = !self.schema.options.contains(IndexOptions::NOOFFSETS);
        let has_frequencies = !self.schema.options.contains(IndexOptions::NOFREQS);
        let mut tops = vec![0_u16; self.part.lengths.len()];
        let mut writer = TermsWriter::with_capacity(4 * occurrences.len());
        let stem_key = TermKind::Stem.key(&[]);
        for of_term in occurrences.chunk_by(|a, b| a.term == b.term) {
            let key = self.keys.get(of_term[0].term);
            let is_stem = usize::from(key.starts_with(&stem_key));
            for of_doc in of_term.chunk_by(|a, b| a.doc == b.doc) {
                let doc = of_doc[0].doc;
                if !is_of_text(key) {
                    let number = writer.number_of(Shape { frequency: 1, fields: 1, varints: 0 });
                    writer.postings.add(doc, number);
                    continue;
                }
                let mut shape = Shape { frequency: 0, fields: 0, varints: 0 };
                for field in of_doc.iter().map(|it| usize::from(it.field)) {
                    shape.frequency = shape.frequency.saturating_add(weights[field][is_stem]);
                    shape.fields |= 1 << field;
                }
                let top = &mut tops[doc as usize];
                *top = shape.frequency.clamp((*top).into(), u16::MAX.into()) as u16;
                if !has_frequencies {
                    shape.frequency = 1;
                }
                let names_fields = !shape.fields.is_power_of_two();
                let placed = if has_positions { of_doc } else { &[] };
                shape.varints = (placed.len() as u32) << u32::from(names_fields);
                let number = writer.number_of(shape);
                writer.postings.add(doc, number);
                let mut last = 0;
                for occurrence in placed {
                    put_varint(&mut writer.postings.positions, occurrence.position - last);
                    last = occurrence.position;
                    if names_fields {
                        writer.postings.positions.push(occurrence.field);
                    }
                }
            }
            writer.end_term(key, &self.part.lengths);
        }
        Part { terms: writer.finish(), top_frequencies: tops, ..self.part }.finish()
    }
}
