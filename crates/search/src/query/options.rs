//! The options that FT.SEARCH and FT.AGGREGATE share.

use ahash::{HashMap, HashSet};

use super::{Proximity, Region};
use crate::error::{Error, Result, shown};
use crate::host::Settings;
use crate::limits;
use crate::schema::{FieldMask, Schema};
use crate::text::Language;
use crate::words::{Name, Words, choice};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scorer {
    Bm25Standard,
    Bm25Tanh,
    /// The standard one, divided by the best score.
    Bm25Normalized,
    Bm25,
    TfIdf,
    TfIdfByLength,
    DisMax,
    DocScore,
    /// By the bits in which a document's payload differs from the query's.
    Hamming,
}

const SCORERS: &[(&str, Scorer)] = &[
    ("BM25STD", Scorer::Bm25Standard),
    ("BM25STD.TANH", Scorer::Bm25Tanh),
    ("BM25STD.NORM", Scorer::Bm25Normalized),
    ("BM25", Scorer::Bm25),
    ("TFIDF", Scorer::TfIdf),
    ("TFIDF.DOCNORM", Scorer::TfIdfByLength),
    ("DISMAX", Scorer::DisMax),
    ("DOCSCORE", Scorer::DocScore),
    ("HAMMING", Scorer::Hamming),
];

impl Scorer {
    fn named(name: &[u8]) -> Result<Self> {
        choice(SCORERS, name)
            .ok_or_else(|| Error::bad_query(format_args!("No such scorer {}", shown(name))))
    }
}

#[derive(Clone)]
pub(crate) struct QueryOptions {
    pub(crate) settings: Settings,
    pub(crate) dialect: u8,
    pub(crate) parameters: HashMap<Name, Name>,
    pub(crate) language: Language,
    pub(crate) is_verbatim: bool,
    pub(crate) keeps_stop_words: bool,
    /// For the intersections that have none of their own.
    pub(crate) proximity: Proximity,
    /// INFIELDS.
    pub(crate) fields: FieldMask,
    /// INKEYS.
    pub(crate) keys: Option<HashSet<Name>>,
    /// FILTER and GEOFILTER.
    pub(crate) regions: Vec<Region>,
    pub(crate) scorer: Scorer,
    pub(crate) payload: Name,
    pub(crate) timeout: Option<u64>,
}

impl QueryOptions {
    pub(crate) fn new(schema: &Schema, settings: Settings) -> Result<Self> {
        Ok(Self {
            settings,
            dialect: settings.dialect,
            parameters: HashMap::default(),
            language: schema.language,
            is_verbatim: false,
            keeps_stop_words: false,
            proximity: Proximity::default(),
            fields: FieldMask::MAX,
            keys: None,
            regions: Vec::new(),
            scorer: Scorer::named(settings.scorer.as_bytes())?,
            payload: Name::default(),
            timeout: None,
        })
    }

    pub(crate) fn parameter(&self, name: &[u8]) -> Result<&[u8]> {
        let missing = || Error::no_parameter(format_args!("Parameter not found `{}`", shown(name)));
        self.parameters.get(name).map(|value| &**value).ok_or_else(missing)
    }

    /// Reads the option that `keyword` starts, and says whether it is one of these.
    pub(crate) fn parse(
        &mut self,
        keyword: &[u8],
        words: &mut Words,
        schema: &Schema,
    ) -> Result<bool> {
        match keyword {
            b"VERBATIM" => self.is_verbatim = true,
            b"NOSTOPWORDS" => self.keeps_stop_words = true,
            b"INORDER" => self.proximity.is_in_order = true,
            b"SLOP" => self.proximity.slop = slop_of(words.integer("SLOP")?),
            b"LANGUAGE" => {
                let language = Language::named(words.value("LANGUAGE")?);
                self.language = language.ok_or(Error::bad_query("No such language"))?;
            }
            b"SCORER" => self.scorer = Scorer::named(words.value("SCORER")?)?,
            b"BM25STD_TANH_FACTOR" => match words.count("BM25STD_TANH_FACTOR")? {
                factor @ 1..=10_000 => self.settings.tanh_factor = factor as f64,
                _ => return Err(Error::arguments("BM25STD_TANH_FACTOR must be from 1 to 10000")),
            },
            b"PAYLOAD" => self.payload = words.value("PAYLOAD")?.into(),
            b"TIMEOUT" => {
                let invalid = |_| Error::arguments("TIMEOUT requires a non negative integer");
                self.timeout = Some(words.count("TIMEOUT").map_err(invalid)? as u64);
            }
            b"DIALECT" => match words.integer("DIALECT") {
                Ok(dialect @ 1..=4) => self.dialect = dialect as u8,
                _ => {
                    return Err(Error::arguments(
                        "DIALECT requires a non negative integer >=1 and <= 4",
                    ));
                }
            },
            b"PARAMS" => self.parse_parameters(words.list("PARAMS")?)?,
            b"INKEYS" => {
                self.keys = Some(words.list("INKEYS")?.iter().map(|&key| key.into()).collect());
            }
            b"INFIELDS" => {
                let names: HashSet<&[u8]> = words.list("INFIELDS")?.iter().copied().collect();
                if !names.is_empty() {
                    self.fields = schema.mask_of(|field| names.contains(&*field.name));
                }
            }
            // Stems, synonyms and sounds are always looked for, and the total is always counted.
            b"EXPANDER" => _ = words.value("EXPANDER")?,
            b"WITHCOUNT" | b"WITHOUTCOUNT" => {}
            b"FORMAT" if words.eat("STRING") => {}
            b"FORMAT" => return Err(Error::lacking("a FORMAT other than STRING")),
            b"EXPLAINSCORE" => return Err(Error::lacking("EXPLAINSCORE")),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn parse_parameters(&mut self, list: &[&[u8]]) -> Result {
        let (pairs @ [_, ..], []) = list.as_chunks() else {
            return Err(Error::bad_value("Parameters must be specified in PARAM VALUE pairs"));
        };
        if self.parameters.len() + pairs.len() > limits::QUERY_TERMS {
            return Err(Error::limit("A query may have at most 100000 parameters"));
        }
        for &[name, value] in pairs {
            if self.parameters.insert(name.into(), value.into()).is_some() {
                return Err(Error::bad_value(format_args!(
                    "Duplicate parameter `{}`",
                    shown(name)
                )));
            }
        }
        Ok(())
    }
}

/// A negative slop sets no bound.
pub(super) fn slop_of(number: i64) -> Option<u32> {
    (number >= 0).then(|| number.try_into().unwrap_or(u32::MAX))
}
