//! The grammar of FT.SEARCH.

use super::highlight::{Highlight, Summary};
use crate::error::{Error, Result, shown};
use crate::host::Settings;
use crate::limits;
use crate::query::{Coverage, Query, QueryOptions, Region};
use crate::schema::Schema;
use crate::words::{Name, Words, parse_integer};

/// A value to return, and what the reply calls it.
pub(crate) struct Wanted {
    /// A field of the schema or of a hash, or a JSONPath.
    pub(crate) source: Name,
    pub(crate) name: Name,
}

impl Wanted {
    /// Each may be followed by `AS` and a name. Of two with one name, the first counts.
    pub(crate) fn list(
        mut words: Words,
        option: &str,
        bare: fn(&[u8]) -> &[u8],
    ) -> Result<Vec<Self>> {
        if words.0.len() > 3 * limits::PROPERTIES {
            return Err(Error::limit(format_args!("{option} takes at most 4096 fields")));
        }
        let (mut list, mut names) = (Vec::new(), ahash::HashSet::default());
        while let Some(source) = words.next().map(bare) {
            let lacks_name = || {
                Error::arguments(format_args!(
                    "{option} path AS name - must be accompanied with NAME"
                ))
            };
            let name = if words.eat("AS") { words.next().ok_or_else(lacks_name)? } else { source };
            if names.insert(name) {
                list.push(Self { source: source.into(), name: name.into() });
            }
        }
        Ok(list)
    }
}

/// What a reply has for each hit beside its key.
#[derive(Clone, Copy, Default)]
pub struct Shown {
    pub score: bool,
    pub payload: bool,
    pub sort_key: bool,
    pub fields: bool,
}

#[derive(Clone, Copy)]
pub(super) enum SortBy {
    Field(usize),
    /// With the index of the vector clause.
    Distance(usize),
}

/// One FT.SEARCH.
pub struct Search {
    pub query: Query,
    pub shown: Shown,
    /// `None` for the whole document.
    pub(super) returned: Option<Vec<Wanted>>,
    /// With whether the order falls.
    pub(super) sort: Option<(SortBy, bool)>,
    pub(super) offset: usize,
    pub(super) count: usize,
    pub(super) highlight: Option<Highlight>,
    pub(super) summary: Option<Summary>,
}

/// What follows LIMIT.
pub(crate) fn parse_limit(words: &mut Words, most: usize) -> Result<(usize, usize)> {
    let pair = words.0.split_off(..2).ok_or(Error::arguments("LIMIT requires two arguments"))?;
    let [Some(offset @ 0..), Some(count @ 0..)] = [pair[0], pair[1]].map(parse_integer) else {
        return Err(Error::arguments("LIMIT needs two numeric arguments"));
    };
    let (offset, count) = (offset as usize, count as usize);
    match (offset, count) {
        (1.., 0) => Err(Error::limit("The `offset` of the LIMIT must be 0 when `num` is 0")),
        _ if count > most => Err(Error::limit(format_args!("LIMIT exceeds maximum of {most}"))),
        _ if offset > most => Err(Error::limit(format_args!("OFFSET exceeds maximum of {most}"))),
        _ => Ok((offset, count)),
    }
}

/// For a word that is no option. `all` are the words from the query on.
pub(crate) fn unknown_argument(word: &[u8], all: &[&[u8]], rest: Words) -> Error {
    let (word, position) = (shown(word), all.len() - rest.0.len() - 1);
    Error::unrecognized(format_args!("Unknown argument `{word}` at position {position} for <main>"))
}

pub(crate) fn not_in_schema(name: &[u8]) -> Error {
    Error::no_property(format_args!("Property `{}` not loaded nor in schema", shown(name)))
}

pub(crate) fn without_at(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"@").unwrap_or(name)
}

impl Search {
    /// From the query and the words after it.
    pub fn parse(all: &[&[u8]], schema: &Schema, settings: Settings) -> Result<Self> {
        let mut words = Words(all);
        let text = words.value("the query")?;
        let mut options = QueryOptions::new(schema, settings)?;
        let mut shown = Shown { fields: true, ..Shown::default() };
        let (mut returned, mut sort, mut highlight, mut summary) = (None, None, None, None);
        let (mut offset, mut count) = (0, 10);
        while let Some((keyword, written)) = words.keyword() {
            match &keyword[..] {
                b"NOCONTENT" => shown.fields = false,
                b"WITHSCORES" => shown.score = true,
                b"WITHPAYLOADS" => shown.payload = true,
                b"WITHSORTKEYS" => shown.sort_key = true,
                b"LIMIT" => (offset, count) = parse_limit(&mut words, settings.max_search_results)?,
                b"RETURN" => {
                    let list = Wanted::list(Words(words.list("RETURN")?), "RETURN", |name| name)?;
                    shown.fields &= !list.is_empty();
                    returned = Some(list);
                }
                b"SORTBY" => {
                    let name = without_at(words.value("SORTBY")?);
                    sort = Some((name, !words.eat("ASC") && words.eat("DESC")));
                }
                b"FILTER" | b"GEOFILTER" => {
                    options.regions.push(parse_region(&keyword, &mut words, schema)?)
                }
                b"HIGHLIGHT" => highlight = Some(Highlight::parse(&mut words, schema)?),
                b"SUMMARIZE" => summary = Some(Summary::parse(&mut words, schema)?),
                _ if options.parse(&keyword, &mut words, schema)? => {}
                _ => return Err(unknown_argument(written, all, words)),
            }
        }
        count = count.min(settings.max_search_results.saturating_sub(offset));
        let query = Query::parse(text, options, schema)?;
        let resolve = |(name, is_descending)| {
            let field = schema.field(name).map(|(field, _)| SortBy::Field(field));
            let by = field.or_else(|| query.distance_named(name).map(SortBy::Distance));
            by.map(|by| (by, is_descending)).ok_or_else(|| not_in_schema(name))
        };
        let sort = sort.map(resolve).transpose()?;
        Ok(Self { query, shown, returned, sort, offset, count, highlight, summary })
    }

    pub fn coverage(&self, schema: &Schema) -> Coverage {
        let mut coverage = self.query.coverage(schema);
        if let Some((SortBy::Field(field), _)) = self.sort {
            coverage.add_field(field);
        }
        coverage
    }
}

/// The old options that do what a range or a circle in the query does.
fn parse_region(keyword: &[u8], words: &mut Words, schema: &Schema) -> Result<Region> {
    let (option, kind) =
        if keyword == b"FILTER" { ("FILTER", "NUMERIC") } else { ("GEOFILTER", "GEO") };
    let name = words.value(option)?;
    let field = schema.field(name).filter(|(_, field)| field.kind.name() == kind);
    let (field, _) = field.ok_or_else(|| {
        Error::syntax(format_args!("Field '{}' is not a {kind} field", shown(name)))
    })?;
    let mut next = || words.value(option);
    match kind {
        "NUMERIC" => Region::range(field, next()?, next()?),
        _ => Region::circle(field, [next()?, next()?, next()?, next()?]),
    }
}
