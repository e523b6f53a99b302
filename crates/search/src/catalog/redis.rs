//! The records in which Redis's snapshots hold indexes and dictionaries.
//!
//! A definition is turned into the words of FT.CREATE, so that one parser checks all definitions.

use std::ops::RangeInclusive;

use rdb::{ModuleAux, ModuleField};

use super::Catalog;
use crate::error::{Error, Result, shown};
use crate::schema::{Element, Metric, Schema};
use crate::text::Language;

const INDEX_VERSIONS: RangeInclusive<u16> = 21..=26;

// The flags of an index.
const HAS_OFFSETS: u64 = 0x1;
const HAS_FIELDS: u64 = 0x2;
const HAS_STOP_WORDS: u64 = 0x8;
const HAS_FREQUENCIES: u64 = 0x10;
const HAS_BYTE_OFFSETS: u64 = 0x40;
const IS_WIDE: u64 = 0x80;
const HAS_SYNONYMS: u64 = 0x100;
const IS_TEMPORARY: u64 = 0x200;
const SKIPS_INITIAL_SCAN: u64 = 0x1000;

/// The options of a field, in an order in which FT.CREATE takes them.
const FIELD_OPTIONS: &[(u64, &str)] = &[
    (0x2, "NOSTEM"),
    (0x8, "PHONETIC dm:en"),
    (0x40, "WITHSUFFIXTRIE"),
    (0x100, "INDEXEMPTY"),
    (0x200, "INDEXMISSING"),
    (0x1, "SORTABLE"),
    (0x21, "UNF"),
    (0x4, "NOINDEX"),
];

struct Input<'a> {
    fields: &'a [ModuleField],
    version: u16,
}

#[derive(Default)]
struct Statement(Vec<Vec<u8>>);

impl Statement {
    fn word(&mut self, word: impl AsRef<[u8]>) -> &mut Self {
        self.0.push(word.as_ref().to_vec());
        self
    }

    /// Keywords and numbers, with spaces between them.
    fn words(&mut self, words: &str) -> &mut Self {
        self.0.extend(words.split(' ').map(Vec::from));
        self
    }

    fn list(&mut self, keyword: &str, items: Vec<&[u8]>) {
        self.words(&format!("{keyword} {}", items.len()))
            .0
            .extend(items.into_iter().map(Vec::from));
    }
}

/// An index as a record has it.
struct Stored<'a> {
    name: &'a [u8],
    statement: Statement,
    synonyms: Vec<(&'a [u8], Vec<&'a [u8]>)>,
    aliases: Vec<&'a [u8]>,
}

impl<'a> Input<'a> {
    fn unsigned(&mut self) -> Option<u64> {
        if let ModuleField::Unsigned(number) = self.fields.split_off_first()? {
            Some(*number)
        } else {
            None
        }
    }

    fn double(&mut self) -> Option<f64> {
        if let ModuleField::Double(number) = self.fields.split_off_first()? {
            Some(*number)
        } else {
            None
        }
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        if let ModuleField::String(bytes) = self.fields.split_off_first()? {
            Some(bytes)
        } else {
            None
        }
    }

    fn terminated(&mut self) -> Option<&'a [u8]> {
        self.string()?.strip_suffix(&[0])
    }

    fn optional(&mut self) -> Option<Option<&'a [u8]>> {
        if self.unsigned()? == 0 { Some(None) } else { self.terminated().map(Some) }
    }

    fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.unsigned()?).map(|_| read(self)).collect()
    }

    fn skip(&mut self, count: usize) -> Option<()> {
        self.fields.split_off(..count).map(drop)
    }

    fn index(&mut self) -> Option<Stored<'a>> {
        let (name, flags) = (self.terminated()?, self.unsigned()?);
        let fields = self.list(Self::field)?;
        let mut statement = Statement::default();
        statement.word("ON").word(self.terminated()?).list("PREFIX", self.list(Self::terminated)?);
        for option in ["FILTER", "LANGUAGE_FIELD", "SCORE_FIELD", "PAYLOAD_FIELD"] {
            if let Some(value) = self.optional()? {
                statement.word(option).word(value);
            }
        }
        let (score, language) = (self.double()?, Language::numbered(self.unsigned()?)?);
        statement.words(&format!("SCORE {score} LANGUAGE {}", language.name()));
        if self.version >= 24 && self.unsigned()? != 0 {
            statement.words("INDEXALL ENABLE");
        }
        if flags & HAS_STOP_WORDS != 0 {
            statement.list("STOPWORDS", self.list(Self::string)?);
        }
        let synonym = |input: &mut Self| Some((input.terminated()?, input.list(Self::terminated)?));
        let synonyms = if flags & HAS_SYNONYMS != 0 { self.list(synonym)? } else { Vec::new() };
        let idle_millis = self.unsigned()?;
        for (is_on, words) in [
            (flags & HAS_OFFSETS == 0, "NOOFFSETS"),
            (flags & HAS_FIELDS == 0, "NOFIELDS"),
            (flags & HAS_FREQUENCIES == 0, "NOFREQS"),
            (flags & HAS_BYTE_OFFSETS == 0, "NOHL"),
            (flags & IS_WIDE != 0, "MAXTEXTFIELDS"),
            (flags & SKIPS_INITIAL_SCAN != 0, "SKIPINITIALSCAN"),
            (flags & IS_TEMPORARY != 0, &format!("TEMPORARY {}", idle_millis.div_ceil(1000))),
        ] {
            if is_on {
                statement.words(words);
            }
        }
        statement.word("SCHEMA").0.extend(fields.into_iter().flat_map(|field| field.0));
        Some(Stored { name, statement, synonyms, aliases: self.list(Self::terminated)? })
    }

    fn field(&mut self) -> Option<Statement> {
        let (name, mut out) = (self.terminated()?, Statement::default());
        out.word(self.optional()?.unwrap_or(name)).word("AS").word(name);
        let (kind, options, _place_among_sortables) =
            (self.unsigned()?, self.unsigned()?, self.unsigned()?);
        match kind {
            1 => self
                .skip(1)
                .and(self.double())
                .map(|weight| out.words(&format!("TEXT WEIGHT {weight}")))?,
            2 => out.word("NUMERIC"),
            4 => out.word("GEO"),
            8 => {
                let (flags, separator) = (self.unsigned()?, self.string()?);
                out.words(if flags & 1 != 0 { "TAG CASESENSITIVE" } else { "TAG" });
                if separator == [0] { &mut out } else { out.word("SEPARATOR").word(separator) }
            }
            16 => out.words(&self.vector()?),
            32 if self.version >= 23 && self.unsigned()? == 0 => out.words("GEOSHAPE FLAT"),
            32 => out.word("GEOSHAPE"),
            _ => return None,
        };
        for (_, words) in FIELD_OPTIONS.iter().filter(|(bits, _)| options & bits == *bits) {
            out.words(words);
        }
        Some(out)
    }

    fn vector(&mut self) -> Option<String> {
        const FLAT: u64 = 0;
        const HNSW: u64 = 1;
        /// It wraps another algorithm.
        const TIERED: u64 = 2;
        const VAMANA: u64 = 3;
        let (_bytes, mut algorithm) = (self.unsigned()?, self.unsigned()?);
        if algorithm == TIERED {
            algorithm = self.unsigned()?;
            self.skip(1)?;
        }
        let element = Element::ALL.get(usize::try_from(self.unsigned()?).ok()?)?.0;
        let dimensions = self.unsigned()?;
        let metric = Metric::ALL.get(usize::try_from(self.unsigned()?).ok()?)?.0;
        let _has_several = self.unsigned()?;
        let core = format!("TYPE {element} DIM {dimensions} DISTANCE_METRIC {metric}");
        let has_capacity = self.version < 25;
        Some(match algorithm {
            FLAT => self
                .skip(if has_capacity { 2 } else { 0 })
                .map(|()| format!("VECTOR FLAT 6 {core}"))?,
            HNSW => {
                self.skip(has_capacity.into())?;
                let (links, building, running) =
                    (self.unsigned()?, self.unsigned()?, self.unsigned()?);
                let epsilon = if has_capacity { 0.01 } else { self.double()? };
                format!(
                    "VECTOR HNSW 14 {core} M {links} EF_CONSTRUCTION {building} EF_RUNTIME {running} \
                     EPSILON {epsilon}"
                )
            }
            VAMANA => {
                let epsilon = self.skip(5).and(self.double())?;
                format!("VECTOR SVS-VAMANA 8 {core} EPSILON {epsilon}")
            }
            _ => return None,
        })
    }
}

impl Catalog {
    /// Adds what a record of Redis's holds. It replaces an index of the same name.
    pub fn take_over(&mut self, record: &ModuleAux) -> Result {
        let damaged = || Error::plain("they are damaged");
        let mut input = Input { fields: &record.fields, version: record.version };
        let _when = input.unsigned().ok_or_else(damaged)?;
        // Redis Stack writes these even if search was never used.
        if let [] | [ModuleField::Unsigned(0)] = input.fields {
            return Ok(());
        }
        match (&*record.name, record.version) {
            ("ft_index0", version) if INDEX_VERSIONS.contains(&version) => {
                let indexes = input.list(Input::index).filter(|_| input.fields.is_empty());
                indexes.ok_or_else(damaged)?.iter().try_for_each(|index| {
                    let blame = |error| {
                        Error::plain(format_args!("index '{}': {error}", shown(index.name)))
                    };
                    self.take_over_index(index).map_err(blame)
                })
            }
            ("scdtype00", 1) => {
                let word = |input: &mut _| {
                    Input::terminated(input).filter(|_| Input::double(input).is_some())
                };
                let dictionaries =
                    input.list(|input| Some((input.terminated()?, input.list(word)?)));
                let dictionaries =
                    dictionaries.filter(|_| input.fields.is_empty()).ok_or_else(damaged)?;
                dictionaries
                    .iter()
                    .try_for_each(|(name, words)| self.add_words(name, words).map(drop))
            }
            (name, version) => {
                Err(Error::plain(format_args!("version {version} of '{name}' is unknown")))
            }
        }
    }

    fn take_over_index(&mut self, stored: &Stored) -> Result {
        let words: Vec<&[u8]> = stored.statement.0.iter().map(Vec::as_slice).collect();
        let mut schema = Schema::parse(&words)?;
        let groups = |groups: &[&[u8]]| groups.iter().map(|&group| group.into()).collect();
        let synonyms = stored.synonyms.iter().map(|(word, own)| ((*word).into(), groups(own)));
        schema.synonyms = std::sync::Arc::new(synonyms.collect());
        if self.indexes.contains_key(stored.name) {
            self.drop_index(stored.name)?;
        }
        self.create(stored.name, schema)?;
        self.aliases.extend(stored.aliases.iter().map(|&alias| (alias.into(), stored.name.into())));
        Ok(())
    }
}
