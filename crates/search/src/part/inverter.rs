//! Turning the words and tags of documents into terms with their postings.

use std::mem;
use std::ops::Range;

use hashbrown::HashTable;

use super::columns::Strings;
use super::extract::Item;
use super::postings::Shape;
use super::terms::{TermKind, Terms, TermsWriter, hash_of, is_of_text};
use crate::bytes::put_varint;
use crate::limits;
use crate::schema::{Field, FieldFlags, IndexOptions, Kind, Schema};
use crate::text::{Language, push_lowered, sound_of, tokenize};

/// The positions between two values of one field, so that no phrase spans them.
const VALUE_GAP: u32 = 100;
/// A shorter word is not indexed under its sound.
const LEAST_SOUNDED_BYTES: usize = 3;
/// Stands for the stem or the sound of a word that has none.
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
    /// Ranges of [`Inverter::listed`]: its groups of synonyms, and the Chinese words within it.
    groups: Range<u32>,
    within: Option<Range<u32>>,
}

/// Collects occurrences document by document, and in the end sorts them by term.
pub(super) struct Inverter<'a> {
    schema: &'a Schema,
    /// The terms' keys, by number.
    keys: Strings,
    numbers: HashTable<u32>,
    relatives: Vec<Relatives>,
    listed: Vec<u32>,
    occurrences: Vec<Occurrence>,
    /// The key of the term that is being looked up.
    key: Vec<u8>,
}

/// How often an occurrence counts, in a field of this weight.
fn frequency_for(weight: f64) -> u32 {
    (weight as u32).max(1)
}

impl<'a> Inverter<'a> {
    pub(super) fn new(schema: &'a Schema) -> Self {
        Self {
            schema,
            keys: Strings::default(),
            numbers: HashTable::new(),
            relatives: Vec::new(),
            listed: Vec::new(),
            occurrences: Vec::new(),
            key: Vec::new(),
        }
    }

    pub(super) fn occurrences(&self) -> usize {
        self.occurrences.len()
    }

    /// Records that a document lacks a field.
    pub(super) fn add_missing(&mut self, doc: u32, field: usize) {
        let term = self.number_of(TermKind::Missing(field), &[]);
        self.occurrences.push(Occurrence { term, doc, ..Occurrence::default() });
    }

    /// Adds the words and tags of the next document, and returns its length. If they are too many, it
    /// adds none.
    pub(super) fn add_terms(
        &mut self,
        doc: u32,
        items: &[(usize, Item)],
        language: Language,
    ) -> Option<u32> {
        let (schema, first) = (self.schema, self.occurrences.len());
        let most = first + limits::DOCUMENT_TERMS;
        let (mut position, mut length, mut last_field) = (0_u32, 0_u32, None);
        for &(number, item) in items {
            let (field, Item::Text(text)) = (&schema.fields[number], item) else { continue };
            match field.kind {
                _ if field.has(FieldFlags::NOINDEX) => {}
                Kind::Tag { separator } => {
                    for tag in text.split(|&byte| Some(byte) == separator) {
                        if self.occurrences.len() <= most {
                            self.add_tag(doc, number, field, tag.trim_ascii());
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
        if self.occurrences.len() > most {
            self.occurrences.truncate(first);
            return None;
        }
        Some(length)
    }

    fn add_tag(&mut self, doc: u32, number: usize, field: &Field, tag: &[u8]) {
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
        self.occurrences.push(Occurrence { term, doc, ..Occurrence::default() });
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
        if field.stems(word) {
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
        if field.is_phonetic() && word.len() >= LEAST_SOUNDED_BYTES {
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

    /// The terms, and each document's largest frequency. `lengths` has every document.
    pub(super) fn finish(mut self, lengths: &[u32]) -> (Terms, Vec<u16>) {
        let occurrences = self.sorted_occurrences(&self.sorted_terms());
        // What an occurrence counts in each TEXT field: as the word itself, and as its stem.
        let weight_of = |field: &Field| match field.kind {
            Kind::Text { weight, .. } => Some([frequency_for(weight), frequency_for(weight / 5.0)]),
            _ => None,
        };
        let weights: Vec<[u32; 2]> = self.schema.fields.iter().filter_map(weight_of).collect();
        let has_positions = !self.schema.options.contains(IndexOptions::NOOFFSETS);
        let has_frequencies = !self.schema.options.contains(IndexOptions::NOFREQS);
        let mut tops = vec![0_u16; lengths.len()];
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
            writer.end_term(key, lengths);
        }
        (writer.finish(), tops)
    }
}
