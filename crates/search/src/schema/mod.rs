//! What FT.CREATE, FT.ALTER and FT.SYNUPDATE say about an index.

mod field;
mod parse;
mod vector;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use field::FieldMask;
pub use field::{Field, FieldFlags, Kind};
pub use vector::{Algorithm, Element, Metric, Vector};

use crate::expression::Expression;
use crate::text::{Language, StopWords};
use crate::words::Name;

bitflags::bitflags! {
    /// In the order in which FT.INFO lists them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct IndexOptions: u8 {
        const NOFREQS = 1;
        const NOFIELDS = 1 << 1;
        const NOOFFSETS = 1 << 2;
        const NOHL = 1 << 3;
        const MAXTEXTFIELDS = 1 << 4;
    }
}

/// Which documents an index takes.
#[derive(Clone)]
pub struct Filter {
    pub text: Name,
    pub(crate) expression: Expression,
    /// The names of the values that the expression takes, in their order.
    pub(crate) properties: Vec<Name>,
}

/// For each word, the groups that it is in.
pub type Synonyms = BTreeMap<Name, Vec<Name>>;

#[derive(Clone, Default)]
pub struct Schema {
    pub is_json: bool,
    /// There is at least one, which may be empty.
    pub prefixes: Vec<Name>,
    pub filter: Option<Filter>,
    pub language: Language,
    pub language_field: Option<Name>,
    pub score: f64,
    pub score_field: Option<Name>,
    pub payload_field: Option<Name>,
    pub options: IndexOptions,
    pub indexes_all: bool,
    pub skips_initial_scan: bool,
    /// TEMPORARY: the index and its documents go after this many seconds without use.
    pub idle_seconds: Option<u64>,
    pub stop_words: StopWords,
    pub has_own_stop_words: bool,
    pub fields: Vec<Field>,
    pub synonyms: Arc<Synonyms>,
    /// It counts the changes since FT.CREATE.
    pub revision: u64,
    /// The fields of a hash, or the JSONPaths, that indexing reads.
    pub sources: Vec<Name>,
    /// The words of FT.CREATE, and then the fields of each FT.ALTER. A snapshot holds these.
    pub(crate) statements: Vec<Vec<Name>>,
}

impl Schema {
    /// A field and its number.
    pub fn field(&self, name: &[u8]) -> Option<(usize, &Field)> {
        self.fields.iter().enumerate().find(|(_, field)| *field.name == *name)
    }

    /// Where a document has the value that is called `name`.
    pub(crate) fn path_of<'a>(&'a self, name: &'a [u8]) -> &'a [u8] {
        self.field(name).map_or(name, |(_, field)| &field.path)
    }

    /// Whether it is `earlier`, or what FT.ALTER and FT.SYNUPDATE can have made of that.
    pub fn follows_from(&self, earlier: &Self) -> bool {
        let is_same = || self.statements == earlier.statements && self.synonyms == earlier.synonyms;
        match self.revision.cmp(&earlier.revision) {
            Ordering::Less => false,
            Ordering::Equal => is_same(),
            Ordering::Greater => self.statements.starts_with(&earlier.statements),
        }
    }

    pub fn covers(&self, key: &[u8]) -> bool {
        self.prefixes.iter().any(|prefix| key.starts_with(prefix))
    }

    /// The TEXT fields that `picks` picks.
    pub(crate) fn mask_of(&self, picks: impl Fn(&Field) -> bool) -> FieldMask {
        self.fields.iter().filter(|field| picks(field)).fold(0, |mask, field| mask | field.mask())
    }

    pub(crate) fn groups_of(&self, word: &[u8]) -> &[Name] {
        self.synonyms.get(word).map_or(&[], |groups| groups)
    }
}
