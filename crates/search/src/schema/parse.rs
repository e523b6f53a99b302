//! The grammar of FT.CREATE and FT.ALTER.

use super::field::{Field, Kind};
use super::{Filter, IndexOptions, Schema};
use crate::error::{Error, Result, shown};
use crate::expression::{Expression, Scope};
use crate::limits;
use crate::text::{Language, StopWords};
use crate::words::{Name, Words, checked_name};

/// A filter may name any property.
impl Scope for Vec<Name> {
    fn property(&mut self, name: &[u8]) -> Result<usize> {
        Ok(self.iter().position(|known| **known == *name).unwrap_or_else(|| {
            self.push(name.into());
            self.len() - 1
        }))
    }
}

impl Schema {
    /// From the words of FT.CREATE that follow the name.
    pub fn parse(statement: &[&[u8]]) -> Result<Self> {
        let mut schema = Self { score: 1.0, ..Self::default() };
        let mut words = Words(statement);
        while !words.eat("SCHEMA") {
            schema.parse_option(&mut words)?;
        }
        if schema.prefixes.is_empty() {
            schema.prefixes.push(Name::default());
        }
        schema.parse_fields(words)?;
        schema.statements.push(statement.iter().map(|&word| word.into()).collect());
        Ok(schema)
    }

    /// The schema with the fields that follow FT.ALTER's SCHEMA ADD.
    pub fn with_fields(&self, statement: &[&[u8]]) -> Result<Self> {
        let mut schema = self.clone();
        schema.parse_fields(Words(statement))?;
        schema.statements.push(statement.iter().map(|&word| word.into()).collect());
        Ok(schema)
    }

    fn parse_option(&mut self, words: &mut Words) -> Result {
        let (keyword, written) = words.keyword().ok_or(Error::arguments("No schema found"))?;
        let option = &*String::from_utf8_lossy(&keyword);
        let list = |words: &mut Words| -> Result<Vec<Name>> {
            let items = words.list(option)?;
            if items.len() > limits::LIST_ITEMS {
                return Err(Error::limit(format_args!("{option} takes at most 100000 words")));
            }
            items.iter().map(|item| checked_name(item)).collect()
        };
        match option {
            "ON" if words.eat("HASH") => self.is_json = false,
            "ON" if words.eat("JSON") => self.is_json = true,
            "ON" => {
                let kind = shown(words.value(option)?);
                return Err(Error::bad_value(format_args!("Invalid rule type: {kind}")));
            }
            "PREFIX" => self.prefixes = list(words)?,
            "FILTER" => {
                let (text, mut properties) = (words.value(option)?, Vec::new());
                let expression = Expression::parse(text, &mut properties)?;
                self.filter = Some(Filter { text: text.into(), expression, properties });
            }
            "LANGUAGE" => {
                let language = Language::named(words.value(option)?);
                self.language = language.ok_or(Error::bad_value("Invalid language"))?;
            }
            "SCORE" => {
                let score = words.number(option).ok().filter(|it| (0.0..=1.0).contains(it));
                self.score = score.ok_or(Error::bad_value("Invalid score"))?;
            }
            "LANGUAGE_FIELD" => self.language_field = Some(checked_name(words.value(option)?)?),
            "SCORE_FIELD" => self.score_field = Some(checked_name(words.value(option)?)?),
            "PAYLOAD_FIELD" => self.payload_field = Some(checked_name(words.value(option)?)?),
            "TEMPORARY" => self.idle_seconds = Some(words.count(option)? as u64),
            "STOPWORDS" => {
                self.stop_words = StopWords::new(list(words)?.iter().map(|word| &**word));
                self.has_own_stop_words = true;
            }
            "INDEXALL" if words.eat("ENABLE") => self.indexes_all = true,
            "INDEXALL" if words.eat("DISABLE") => self.indexes_all = false,
            "INDEXALL" => return Err(Error::bad_value("INDEXALL takes ENABLE or DISABLE")),
            "SKIPINITIALSCAN" => self.skips_initial_scan = true,
            "NOOFFSETS" => self.options |= IndexOptions::NOOFFSETS | IndexOptions::NOHL,
            // Old clients send this, and Redis ignores it.
            "ASYNC" => {}
            _ => {
                self.options |= IndexOptions::from_name(option).ok_or_else(|| {
                    Error::unrecognized(format_args!("Unknown argument `{}`", shown(written)))
                })?;
            }
        }
        Ok(())
    }

    fn parse_fields(&mut self, mut words: Words) -> Result {
        if words.is_empty() {
            return Err(Error::arguments("Fields arguments are missing"));
        }
        while let Some(path) = words.next() {
            let text_fields = self.mask_of(|_| true).count_ones() as usize;
            let field = Field::parse(path, &mut words, self.is_json, text_fields as u8)?;
            if self.field(&field.name).is_some() {
                let name = shown(&field.name);
                return Err(Error::bad_query(format_args!("Duplicate field in schema - {name}")));
            }
            if self.fields.len() == limits::FIELDS {
                return Err(Error::limit("Schema is limited to 1024 fields"));
            }
            if text_fields == limits::TEXT_FIELDS && matches!(field.kind, Kind::Text { .. }) {
                return Err(Error::limit("Schema is limited to 128 TEXT fields"));
            }
            if self.is_json && json::Path::parse(path).is_err() {
                let (path, name) = (shown(path), shown(&field.name));
                return Err(Error::bad_query(format_args!(
                    "Invalid JSONPath '{path}' in attribute '{name}'"
                )));
            }
            self.fields.push(field);
        }
        self.list_sources();
        Ok(())
    }

    fn list_sources(&mut self) {
        let filtered = self.filter.iter().flat_map(|filter| &filter.properties);
        let paths = (self.fields.iter().map(|field| &*field.path))
            .chain(self.language_field.as_deref())
            .chain(self.score_field.as_deref())
            .chain(filtered.map(|name| self.path_of(name)));
        let mut seen = ahash::HashSet::default();
        self.sources = paths.filter(|path| seen.insert(*path)).map(Name::from).collect();
    }
}
