//! The grammar of FT.HYBRID.

use super::fusion::{Fusion, Method, Score};
use super::parse::{Written, parse_step};
use super::planner::Planner;
use super::{Aggregate, Given, Step};
use crate::error::{Error, Result, shown};
use crate::host::Settings;
use crate::query::{Query, QueryOptions, VectorQuery, check_names};
use crate::schema::{Kind, Schema};
use crate::search::{unknown_argument, without_at};
use crate::words::{OUT_OF_RANGE, Words, bad_arguments};

const USUAL_K: usize = 10;
const USUAL_WINDOW: usize = 20;
const USUAL_ROWS: usize = 10;
const USUAL_RANKS: Method = Method::Ranks(60.0);
const USUAL_LINEAR: Method = Method::Linear(0.3, 0.7);

/// What the request calls its scores.
type Names<'a> = Vec<(Score, &'a [u8])>;

/// VSIM as it is written. It is understood only once PARAMS is known.
struct VectorSide<'a> {
    field: &'a [u8],
    vector: &'a [u8],
    is_range: bool,
    filter: &'a [u8],
    /// Names in upper case, with their values.
    options: Vec<(Vec<u8>, &'a [u8])>,
}

fn eat_name<'a>(words: &mut Words<'a>, score: Score, names: &mut Names<'a>) -> Result<bool> {
    if !words.eat("YIELD_SCORE_AS") {
        return Ok(false);
    }
    names.retain(|(other, _)| *other != score);
    names.push((score, words.value("YIELD_SCORE_AS")?));
    Ok(true)
}

fn expect(words: &mut Words, keyword: &str) -> Result {
    let missing = || Error::arguments(format_args!("{keyword} argument is required"));
    words.eat(keyword).then_some(()).ok_or_else(missing)
}

impl<'a> VectorSide<'a> {
    fn parse(words: &mut Words<'a>, names: &mut Names<'a>) -> Result<Self> {
        expect(words, "VSIM")?;
        let (field, vector) = (without_at(words.value("VSIM")?), words.value("VSIM")?);
        let is_range = words.eat("RANGE");
        let mut side = Self { field, vector, is_range, filter: b"*", options: Vec::new() };
        if is_range || words.eat("KNN") {
            let (method, needed) = if is_range { ("RANGE", "RADIUS") } else { ("KNN", "K") };
            side.add_options(Words(words.list(method)?), names)?;
            if side.options.iter().all(|(option, _)| option != needed.as_bytes()) {
                return Err(Error::arguments(format_args!("Missing required argument {needed}")));
            }
        }
        eat_name(words, Score::Similarity, names)?;
        if words.eat("FILTER") {
            // With a count, the filter is followed by options.
            let mut rest = *words;
            if let Ok([filter, options @ ..]) = rest.list("FILTER") {
                side.filter = filter;
                side.add_options(Words(options), names)?;
                *words = rest;
            } else {
                side.filter = words.value("FILTER")?;
            }
        }
        eat_name(words, Score::Similarity, names)?;
        Ok(side)
    }

    fn add_options(&mut self, mut words: Words<'a>, names: &mut Names<'a>) -> Result {
        while !words.is_empty() {
            if !eat_name(&mut words, Score::Similarity, names)? {
                let (option, _) = words.keyword().expect("there is a word");
                let value = words.value(&shown(&option))?;
                self.options.push((option, value));
            }
        }
        Ok(())
    }

    /// A KNN for at most `window` documents.
    fn into_query(self, options: QueryOptions, schema: &Schema, window: usize) -> Result<Query> {
        let name = shown(self.field);
        let field = match schema.field(self.field) {
            Some((number, field)) if matches!(field.kind, Kind::Vector(_)) => number,
            Some(_) => return Err(Error::syntax(format_args!("Expected a VECTOR field `{name}`"))),
            None => return Err(Error::syntax(format_args!("Unknown field `{name}`"))),
        };
        let value_of =
            |word: &'a [u8]| word.strip_prefix(b"$").map_or(Ok(word), |it| options.parameter(it));
        let mut clause = VectorQuery::new(schema, field, self.vector, value_of(self.vector)?)?;
        clause.count = (!self.is_range).then_some(USUAL_K);
        for (option, value) in self.options {
            let value = value_of(value)?;
            match &option[..] {
                b"K" if !self.is_range => clause.set_count(value)?,
                b"RADIUS" if self.is_range => clause.set_radius(value)?,
                b"POLICY" => clause.set_option(b"HYBRID_POLICY", value)?,
                _ => clause.set_option(&option, value)?,
            }
        }
        clause.count = Some(clause.count.unwrap_or(window).min(window));
        let mut query = without_vectors(Query::parse(self.filter, options, schema)?)?;
        query.vectors.push(clause);
        Ok(query)
    }
}

fn without_vectors(query: Query) -> Result<Query> {
    if !query.vectors.is_empty() {
        return Err(Error::syntax("Vector expressions are not allowed in SEARCH or FILTER"));
    }
    Ok(query)
}

/// What follows COMBINE: the method, and the window.
fn parse_combine<'a>(words: &mut Words<'a>, names: &mut Names<'a>) -> Result<(Method, usize)> {
    let (mut method, title) = match words.keyword().as_ref().map(|(keyword, _)| &keyword[..]) {
        Some(b"RRF") => (USUAL_RANKS, "RRF"),
        Some(b"LINEAR") => (USUAL_LINEAR, "LINEAR"),
        _ => return Err(bad_arguments("COMBINE", "Expected RRF or LINEAR")),
    };
    let (mut window, mut options) = (USUAL_WINDOW, Words(words.list(title)?));
    while !options.is_empty() {
        if eat_name(&mut options, Score::Combined, names)? {
            continue;
        }
        let (keyword, written) = options.keyword().expect("there is a word");
        let option = &shown(&keyword);
        match (&keyword[..], &mut method) {
            (b"WINDOW", _) => window = options.count(option)?,
            (b"CONSTANT", Method::Ranks(number))
            | (b"ALPHA", Method::Linear(number, _))
            | (b"BETA", Method::Linear(_, number)) => {
                *number = options.number(option)?;
                if !number.is_finite() || keyword == b"CONSTANT" && *number < 0.0 {
                    return Err(bad_arguments(option, OUT_OF_RANGE));
                }
            }
            _ => {
                let word = shown(written);
                return Err(Error::unrecognized(format_args!(
                    "Unknown argument `{word}` in {title}"
                )));
            }
        }
    }
    if window == 0 {
        return Err(bad_arguments("WINDOW", OUT_OF_RANGE));
    }
    eat_name(words, Score::Combined, names)?;
    Ok((method, window))
}

impl Aggregate {
    /// From the words after the index.
    pub fn parse_hybrid(all: &[&[u8]], schema: &Schema, settings: Settings) -> Result<Self> {
        let (mut words, mut names) = (Words(all), Names::new());
        let mut options = QueryOptions::new(schema, settings)?;
        options.dialect = options.dialect.max(2);
        expect(&mut words, "SEARCH")?;
        let text = words.value("SEARCH")?;
        loop {
            if words.eat("SCORER") {
                options.parse(b"SCORER", &mut words, schema)?;
            } else if !eat_name(&mut words, Score::Text, &mut names)? {
                break;
            }
        }
        let vector_side = VectorSide::parse(&mut words, &mut names)?;
        let (mut method, mut window, mut written) = (USUAL_RANKS, USUAL_WINDOW, Vec::new());
        while let Some((keyword, word)) = words.keyword() {
            match &keyword[..] {
                b"COMBINE" => (method, window) = parse_combine(&mut words, &mut names)?,
                // It allows any order, and so this one.
                b"NOSORT" => {}
                b"WITHCURSOR" => return Err(Error::lacking("cursors for FT.HYBRID")),
                _ if options.parse(&keyword, &mut words, schema)? => {}
                _ if parse_step(
                    &keyword,
                    &mut words,
                    settings.max_search_results,
                    &mut written,
                )? => {}
                _ => return Err(unknown_argument(word, all, words)),
            }
        }
        if options.dialect < 2 {
            return Err(Error::arguments("FT.HYBRID needs DIALECT 2 or higher"));
        }
        check_names(names.iter().map(|(_, name)| *name), schema)?;
        let window = window.min(settings.max_search_results);
        let query = without_vectors(Query::parse(text, options.clone(), schema)?)?;
        let vector_side = vector_side.into_query(options, schema, window)?;
        let fusion = Fusion { metric: vector_side.vectors[0].metric, vector_side, method, window };
        Self::plan_hybrid(query, fusion, names, written, schema)
    }

    fn plan_hybrid(
        query: Query,
        fusion: Fusion,
        names: Names,
        mut written: Vec<Written>,
        schema: &Schema,
    ) -> Result<Self> {
        let mut plan = Self {
            query,
            fusion: Some(fusion),
            cursor: None,
            given: Vec::new(),
            width: 0,
            steps: vec![Step::Fuse],
            // The places of the text's score and of the distance are not shown.
            names: vec![None, None],
        };
        let mut planner = Planner::new(&mut plan, schema);
        for &(score, name) in &names {
            planner.give(name, Given::Fused(score))?;
        }
        if !written.iter().any(|step| matches!(step, Written::Load(_) | Written::LoadAll)) {
            let usual = [(&b"__key"[..], Given::Key), (b"__score", Given::Fused(Score::Combined))];
            for (name, given) in
                usual.into_iter().filter(|it| names.iter().all(|own| own.1 != it.0))
            {
                planner.give(name, given)?;
            }
        }
        let is_cut =
            |step: &Written| matches!(step, Written::Limit(..) | Written::Sort(_, Some(_)));
        if !written.iter().any(is_cut) {
            written.push(Written::Limit(0, USUAL_ROWS));
        }
        planner.add_all(written)?;
        Ok(plan)
    }
}
