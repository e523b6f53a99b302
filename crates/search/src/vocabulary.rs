//! What an index's terms tell: its tags, and corrections of spelling.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::bytes::{Reader, Writer};
use crate::catalog::Dictionary;
use crate::error::{Error, Result, shown};
use crate::host::{Host, Run, Settings};
use crate::index::Snapshot;
use crate::limits;
use crate::limits::held::Held;
use crate::part::{TermKind, hash_of, text_of};
use crate::query::{Node, Pattern, Query, QueryOptions};
use crate::schema::{Kind, Schema};
use crate::text::{EditRows, Verdict, characters};
use crate::words::{Name, Words};

/// The number of a TAG field, for [`Snapshot::tags`].
pub fn tag_field(schema: &Schema, name: &[u8]) -> Result<usize> {
    match schema.field(name) {
        Some((number, field)) if matches!(field.kind, Kind::Tag { .. }) => Ok(number),
        Some(_) => Err(Error::bad_attribute("Not a tag field")),
        None => Err(Error::bad_attribute("No such field")),
    }
}

pub type Tags = BTreeSet<Name>;

pub fn encode_tags(tags: &Tags) -> Vec<u8> {
    let mut out = Writer::default();
    out.list(tags, |out, tag| out.string(tag));
    out.0
}

pub fn decode_tags(bytes: &[u8]) -> Option<Tags> {
    Reader(bytes).list(|input| input.string().map(Name::from))
}

impl Snapshot {
    /// The tags that its documents have in a field.
    pub fn tags(&self, field: usize, host: &mut dyn Host) -> Result<Tags> {
        let (run, mut tags, mut held) = (&mut Run::new(host), BTreeSet::new(), Held::default());
        for slice in &self.slices {
            let terms = &slice.part.terms;
            for &at in terms.starting_with(&TermKind::Tag(field).key(&[])) {
                let tag = text_of(terms.key(at));
                run.spend(200)?;
                if !tags.contains(tag) && slice.count_live(terms.postings(at)) > 0 {
                    held.add(32 + tag.len())?;
                    tags.insert(tag.into());
                }
            }
        }
        Ok(tags)
    }
}

/// One FT.SPELLCHECK.
pub struct Spellcheck {
    /// The query's, once each.
    words: Vec<Name>,
    pub query: Query,
    distance: u8,
    included: Vec<Arc<Dictionary>>,
    excluded: Vec<Arc<Dictionary>>,
}

/// Words, each with the number of documents that have it.
type Counts = BTreeMap<Name, u64>;

/// What one shard, or all, have of the words to check.
#[derive(Default)]
pub struct Neighbours {
    documents: u64,
    /// For each word, those that are near it. A word that a document has stands alone.
    counts: Vec<Counts>,
}

impl Neighbours {
    pub fn add(&mut self, other: Self) {
        self.documents = self.documents.saturating_add(other.documents);
        self.counts.resize_with(self.counts.len().max(other.counts.len()), Counts::new);
        for (own, other) in self.counts.iter_mut().zip(other.counts) {
            for (word, count) in other {
                let sum = own.entry(word).or_default();
                *sum = sum.saturating_add(count);
            }
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer::default();
        out.integer(self.documents);
        out.list(&self.counts, |out, counts| {
            out.list(counts, |out, (word, count)| {
                out.string(word);
                out.integer(*count);
            });
        });
        out.0
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let input = &mut Reader(bytes);
        let read_counts =
            |input: &mut Reader| input.list(|it| Some((it.string()?.into(), it.integer()?)));
        Some(Self { documents: input.integer()?, counts: input.list(read_counts)? })
    }
}

/// A word that is in no document, and what may have been meant, each with its share of the documents.
pub type Correction = (Name, Vec<(Name, f64)>);

impl Spellcheck {
    /// From the query and the words after it.
    pub fn parse(
        all: &[&[u8]],
        schema: &Schema,
        dictionary: impl Fn(&[u8]) -> Option<Arc<Dictionary>>,
        settings: Settings,
    ) -> Result<Self> {
        let mut words = Words(all);
        let text = words.value("the query")?;
        let mut options = QueryOptions::new(schema, settings)?;
        let (mut distance, mut included, mut excluded) = (1, Vec::new(), Vec::new());
        while let Some((keyword, written)) = words.keyword() {
            match &keyword[..] {
                b"DISTANCE" => match words.integer("DISTANCE") {
                    Ok(given @ 1..=4) => distance = given as u8,
                    _ => {
                        return Err(Error::plain(
                            "bad distance given, distance must be a natural number between 1 to 4",
                        ));
                    }
                },
                b"TERMS" => {
                    let list = match words.keyword().map(|(keyword, _)| keyword).as_deref() {
                        Some(b"INCLUDE") => &mut included,
                        Some(b"EXCLUDE") => &mut excluded,
                        _ => {
                            return Err(Error::plain(
                                "bad format, exclude/include operation was not given",
                            ));
                        }
                    };
                    let name = words.value("TERMS")?;
                    let absent =
                        || Error::plain(format_args!("Dict does not exist: {}", shown(name)));
                    list.push(dictionary(name).ok_or_else(absent)?);
                }
                b"DIALECT" | b"PARAMS" => _ = options.parse(&keyword, &mut words, schema)?,
                _ => {
                    return Err(Error::unrecognized(format_args!(
                        "Unknown argument `{}`",
                        shown(written)
                    )));
                }
            }
        }
        let (query, mut seen) = (Query::parse(text, options, schema)?, BTreeSet::new());
        let mut words = Vec::<Name>::new();
        query.root.walk(&mut |node| match node {
            Node::Word(word) if seen.insert(&word.text) => words.push(word.text[..].into()),
            _ => {}
        });
        if words.iter().any(|word| characters(word).count() > limits::PATTERN_LENGTH) {
            return Err(Error::limit("A word to check may have at most 256 characters"));
        }
        Ok(Self { words, query, distance, included, excluded })
    }

    pub fn neighbours(&self, snapshot: &Snapshot, host: &mut dyn Host) -> Result<Neighbours> {
        let (run, mut held) = (&mut Run::new(host), Held::default());
        let mut of_word = |word: &Name| {
            let key = TermKind::Word.key(word);
            let own = snapshot.slices.iter().filter_map(|slice| {
                Some(slice.count_live(
                    slice.part.terms.postings(slice.part.terms.find(&key, hash_of(&key))?),
                ))
            });
            run.spend(200 * snapshot.slices.len())?;
            if let count @ 1.. = own.map(u64::from).sum() {
                return Ok(Counts::from([(word.clone(), count)]));
            }
            let (pattern, mut counts) =
                (Pattern::Fuzzy(word.to_vec(), self.distance), Counts::new());
            for slice in &snapshot.slices {
                let terms = &slice.part.terms;
                pattern.find(TermKind::Word, terms, run, |at| {
                    if let count @ 1.. = slice.count_live(terms.postings(at)) {
                        *counts.entry(text_of(terms.key(at)).into()).or_default() +=
                            u64::from(count);
                    }
                    true
                })?;
            }
            held.add(64 * counts.len()).map(|()| counts)
        };
        let counts = self.words.iter().map(&mut of_word).collect::<Result<_>>()?;
        Ok(Neighbours { documents: snapshot.documents, counts })
    }

    pub fn corrections(
        &self,
        neighbours: Neighbours,
        host: &mut dyn Host,
    ) -> Result<Vec<Correction>> {
        let (run, mut corrections) = (&mut Run::new(host), Vec::new());
        for (word, mut counts) in self.words.iter().zip(neighbours.counts) {
            run.spend(100 * self.excluded.len())?;
            if counts.contains_key(word) || self.excluded.iter().any(|it| it.contains(word)) {
                continue;
            }
            let mut rows = EditRows::new(word, self.distance);
            for other in self.included.iter().flat_map(|dictionary| dictionary.iter()) {
                run.spend(50)?;
                if matches!(rows.judge(other), Verdict::Near) {
                    counts.entry(other.clone()).or_default();
                }
            }
            let share = |(word, count): (Name, u64)| {
                (word, count as f64 / neighbours.documents.max(1) as f64)
            };
            let mut suggestions: Vec<_> =
                counts.into_iter().filter(|it| !it.0.is_empty()).map(share).collect();
            suggestions.sort_by(|a, b| b.1.total_cmp(&a.1));
            corrections.push((word.clone(), suggestions));
        }
        Ok(corrections)
    }
}
