//! One field of a schema, and its grammar.

use super::vector::Vector;
use crate::error::{Error, Result, shown};
use crate::words::{Name, Words, checked_name};

bitflags::bitflags! {
    /// In the order in which FT.INFO lists them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct FieldFlags: u16 {
        const CASESENSITIVE = 1;
        const SORTABLE = 1 << 1;
        /// A sort key keeps its case.
        const UNF = 1 << 2;
        const NOSTEM = 1 << 3;
        const NOINDEX = 1 << 4;
        const WITHSUFFIXTRIE = 1 << 5;
        const INDEXEMPTY = 1 << 6;
        const INDEXMISSING = 1 << 7;
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// `number` counts the TEXT fields, and is the field's bit in a [`FieldMask`].
    Text {
        number: u8,
        weight: f64,
        is_phonetic: bool,
    },
    Tag {
        separator: Option<u8>,
    },
    Numeric,
    Geo,
    Vector(Vector),
    /// Only an index that comes from Redis has one. Its values are passed over.
    GeoShape {
        is_flat: bool,
    },
}

/// A set of TEXT fields.
pub(crate) type FieldMask = u128;

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// What queries call it.
    pub name: Name,
    /// The field of a hash, or the JSONPath.
    pub path: Name,
    pub kind: Kind,
    pub flags: FieldFlags,
}

impl Kind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Text { .. } => "TEXT",
            Self::Tag { .. } => "TAG",
            Self::Numeric => "NUMERIC",
            Self::Geo => "GEO",
            Self::Vector(_) => "VECTOR",
            Self::GeoShape { .. } => "GEOSHAPE",
        }
    }
}

impl Field {
    pub fn has(&self, flags: FieldFlags) -> bool {
        self.flags.contains(flags)
    }

    /// Whether a word in it is indexed under its stem too.
    #[inline]
    pub(crate) fn stems(&self, word: &[u8]) -> bool {
        const LEAST_STEMMED_BYTES: usize = 4;
        word.len() >= LEAST_STEMMED_BYTES && !self.has(FieldFlags::NOSTEM)
    }

    #[inline]
    pub(crate) fn is_phonetic(&self) -> bool {
        matches!(self.kind, Kind::Text { is_phonetic: true, .. })
    }

    /// Its bit if it is a TEXT field, and otherwise none.
    pub(crate) fn mask(&self) -> FieldMask {
        if let Kind::Text { number, .. } = self.kind { 1 << number } else { 0 }
    }

    /// Reads the field that starts with `path`. `text_fields` is the number of those before it.
    pub(super) fn parse(
        path: &[u8],
        words: &mut Words,
        is_json: bool,
        text_fields: u8,
    ) -> Result<Self> {
        let name = if words.eat("AS") { words.value("AS")? } else { path };
        let about = |problem: &str| Error::arguments(problem.replace("{}", &shown(name)));
        let (keyword, _) =
            words.keyword().ok_or_else(|| about("Field `{}` does not have a type"))?;
        let kind = match &keyword[..] {
            b"TEXT" => Kind::Text { number: text_fields, weight: 1.0, is_phonetic: false },
            b"TAG" => Kind::Tag { separator: (!is_json).then_some(b',') },
            b"NUMERIC" => Kind::Numeric,
            b"GEO" => Kind::Geo,
            b"VECTOR" => Kind::Vector(Vector::parse(words)?),
            b"GEOSHAPE" => Kind::GeoShape { is_flat: !words.eat("SPHERICAL") && words.eat("FLAT") },
            _ => return Err(about("Invalid field type for field `{}`")),
        };
        let (name, path) = (checked_name(name)?, checked_name(path)?);
        let mut field = Self { name, path, kind, flags: FieldFlags::empty() };
        while field.parse_option(words)? {}
        if field.has(FieldFlags::NOINDEX | FieldFlags::INDEXMISSING) {
            return Err(about(
                "'Field cannot be defined with both `NOINDEX` and `INDEXMISSING` `{}` '",
            ));
        }
        let keeps_case =
            is_json || field.kind == Kind::Numeric || field.has(FieldFlags::CASESENSITIVE);
        if keeps_case && field.has(FieldFlags::SORTABLE) {
            field.flags |= FieldFlags::UNF;
        }
        Ok(field)
    }

    /// Says whether an option was next.
    fn parse_option(&mut self, words: &mut Words) -> Result<bool> {
        let mut rest = *words;
        let Some((keyword, _)) = rest.keyword() else { return Ok(false) };
        let is_sortable = self.has(FieldFlags::SORTABLE);
        match (&keyword[..], &mut self.kind) {
            (b"WEIGHT", Kind::Text { weight, .. }) => {
                *weight = rest.number("weight")?;
                if !(0.0..f64::INFINITY).contains(weight) {
                    return Err(Error::arguments("A weight must be finite and not negative"));
                }
            }
            (b"PHONETIC", Kind::Text { is_phonetic, .. }) => {
                if !matches!(rest.value("PHONETIC")?, b"dm:en" | b"dm:fr" | b"dm:pt" | b"dm:es") {
                    return Err(Error::arguments(
                        "The phonetic matcher must be dm:en, dm:fr, dm:pt or dm:es",
                    ));
                }
                *is_phonetic = true;
            }
            (b"SEPARATOR", Kind::Tag { separator }) => match rest.next() {
                Some(&[byte]) => *separator = Some(byte),
                Some(other) => {
                    return Err(Error::arguments(format_args!(
                        "Tag separator must be a single character. Got `{}`",
                        shown(other)
                    )));
                }
                None => return Err(Error::arguments("SEPARATOR requires an argument")),
            },
            (b"UNF", _) if !is_sortable => return Ok(false),
            (b"NOSTEM", Kind::Text { .. })
            | (b"CASESENSITIVE", Kind::Tag { .. })
            | (b"WITHSUFFIXTRIE" | b"INDEXEMPTY", Kind::Text { .. } | Kind::Tag { .. })
            | (b"SORTABLE", Kind::Text { .. } | Kind::Tag { .. } | Kind::Numeric | Kind::Geo)
            | (b"UNF" | b"NOINDEX" | b"INDEXMISSING", _) => {
                let flag = FieldFlags::from_name(&String::from_utf8_lossy(&keyword));
                self.flags |= flag.expect("each of these words names a flag");
            }
            _ => return Ok(false),
        }
        *words = rest;
        Ok(true)
    }
}
