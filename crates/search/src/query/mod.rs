//! The query language.

mod clauses;
mod explain;
mod options;
mod parse;
mod pattern;
mod scanner;
mod vector;

pub(crate) use options::QueryOptions;
pub use options::Scorer;
pub(crate) use pattern::Pattern;

pub(crate) use self::vector::{Policy, VectorQuery, check_names};
use crate::error::Result;
use crate::geo::Point;
use crate::part::{Span, TermKind};
use crate::schema::{Field, FieldFlags, FieldMask, Schema};
use crate::text::sound_of;

/// How near each other the members of an intersection must be.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Proximity {
    /// How many other words may lie between them.
    pub(crate) slop: Option<u32>,
    pub(crate) is_in_order: bool,
    /// They are in quotes, and so must be in one field.
    pub(crate) is_phrase: bool,
}

impl Proximity {
    pub(crate) fn matters(self) -> bool {
        self.slop.is_some() || self.is_in_order
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Word {
    /// In lower case.
    pub(crate) text: Vec<u8>,
    pub(crate) fields: FieldMask,
    /// It stands only for itself, and not for its stem, its synonyms or its sound.
    pub(crate) is_exact: bool,
    pub(crate) is_sounded: bool,
}

/// A test of a column. The number is the field's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Region {
    Range(usize, Span),
    /// The radius is in metres.
    Circle(usize, Point, f64),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Node {
    Everything,
    Nothing,
    Word(Word),
    /// A tag, or the lack of a field.
    Term(TermKind, Vec<u8>),
    /// Any word or tag that fits.
    Pattern(TermKind, Pattern, FieldMask),
    Region(Region),
    /// A VECTOR_RANGE, as an index into [`Query::vectors`].
    Near(usize),
    Intersection(Vec<Node>, Proximity),
    Union(Vec<Node>),
    Not(Box<Node>),
    Optional(Box<Node>),
    Weighted(f64, Box<Node>),
}

impl Node {
    pub(crate) fn members(&self) -> &[Self] {
        match self {
            Self::Intersection(members, _) | Self::Union(members) => members,
            Self::Not(inner) | Self::Optional(inner) | Self::Weighted(_, inner) => {
                std::slice::from_ref(inner)
            }
            _ => &[],
        }
    }

    /// Visits it and all below it, in the order of the text.
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.members().iter().for_each(|member| member.walk(visit));
    }
}

/// What of a schema a request relies on. While documents are indexed again for a new field or
/// synonym, only the requests that use one must wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// So many of the first fields.
    pub fields: usize,
    pub synonyms: bool,
}

impl Coverage {
    pub fn includes(self, other: Self) -> bool {
        self.fields >= other.fields && self.synonyms >= other.synonyms
    }

    pub(crate) fn add_field(&mut self, number: usize) {
        self.fields = self.fields.max(number + 1);
    }
}

/// A query with the options that decide what it matches and how that is scored.
#[derive(Clone)]
pub struct Query {
    /// With a KNN, it is the filter.
    pub(crate) root: Node,
    /// The ranges, and last the KNN if there is one.
    pub(crate) vectors: Vec<VectorQuery>,
    pub(crate) options: QueryOptions,
}

impl Query {
    pub(crate) fn parse(text: &[u8], options: QueryOptions, schema: &Schema) -> Result<Self> {
        let (mut root, vectors) = parse::parse(text, &options, schema)?;
        if !options.regions.is_empty() {
            let regions = options.regions.iter().map(|region| Node::Region(*region));
            root = Node::Intersection(
                [root].into_iter().chain(regions).collect(),
                Proximity::default(),
            );
        }
        Ok(Self { root, vectors, options })
    }

    /// Its KNN, as an index into [`Self::vectors`], and K.
    pub(crate) fn knn(&self) -> Option<(usize, usize)> {
        Some((self.vectors.len().checked_sub(1)?, self.vectors.last()?.count?))
    }

    /// The distances that results have, each with its index into [`Self::vectors`].
    pub(crate) fn distances(&self) -> impl Iterator<Item = (usize, &[u8])> {
        self.vectors.iter().enumerate().filter_map(|(index, it)| Some((index, it.name.as_deref()?)))
    }

    pub(crate) fn distance_named(&self, name: &[u8]) -> Option<usize> {
        self.distances().find(|(_, own)| *own == name).map(|(index, _)| index)
    }

    /// The keys of the terms that a word stands for, with its own first.
    pub(crate) fn terms_of(&self, word: &Word, schema: &Schema) -> Vec<Vec<u8>> {
        let mut keys = vec![TermKind::Word.key(&word.text)];
        if word.is_exact {
            return keys;
        }
        if word.fields & schema.mask_of(|field| !field.has(FieldFlags::NOSTEM)) != 0 {
            let stem = self.options.language.stem(&word.text);
            keys.push(TermKind::Stem.key(stem.as_ref().unwrap_or(&word.text)));
            keys.extend(stem.map(|stem| TermKind::Word.key(&stem)));
        }
        let phonetic = schema.mask_of(Field::is_phonetic);
        if word.is_sounded && word.fields & phonetic != 0 {
            keys.extend(sound_of(&word.text).map(|sound| TermKind::Sound.key(&sound)));
        }
        keys.extend(schema.groups_of(&word.text).iter().map(|group| TermKind::Group.key(group)));
        keys
    }

    pub fn dialect(&self) -> u8 {
        self.options.dialect
    }

    /// The milliseconds that TIMEOUT gives it.
    pub fn timeout(&self) -> Option<u64> {
        self.options.timeout
    }

    pub fn coverage(&self, schema: &Schema) -> Coverage {
        let (mut coverage, mut text_fields) = (Coverage::default(), 0);
        self.root.walk(&mut |node| match node {
            Node::Word(word) => {
                text_fields |= word.fields;
                coverage.synonyms |= !schema.groups_of(&word.text).is_empty();
            }
            Node::Pattern(TermKind::Word, _, fields) => text_fields |= fields,
            Node::Term(TermKind::Tag(field) | TermKind::Missing(field), _)
            | Node::Pattern(TermKind::Tag(field), ..)
            | Node::Region(Region::Range(field, _) | Region::Circle(field, ..)) => {
                coverage.add_field(*field);
            }
            _ => {}
        });
        self.vectors.iter().for_each(|it| coverage.add_field(it.field));
        if let Some(last) = schema.fields.iter().rposition(|it| it.mask() & text_fields != 0) {
            coverage.add_field(last);
        }
        coverage
    }
}
