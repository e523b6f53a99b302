//! The grammar of FT.AGGREGATE, and giving each property its place in a row.

use super::reducer::{Function, Reducer};
use super::{Aggregate, CursorOptions, Given, Grouping, Load, Step};
use crate::error::{Error, Result, shown};
use crate::expression::{Expression, Scope, Value};
use crate::host::Settings;
use crate::limits;
use crate::query::{Query, QueryOptions};
use crate::schema::{FieldFlags, Kind, Schema};
use crate::search::{Wanted, not_in_schema, parse_limit, unknown_argument, without_at};
use crate::words::{Name, Words, bad_arguments, parse_number};

/// The rows that SORTBY keeps unless it is told otherwise.
const USUAL_SORTED_ROWS: usize = 10;

/// A step as it is written. It is understood only once the options that follow it are known.
enum Written<'a> {
    LoadAll,
    Load(Words<'a>),
    Apply(&'a [u8], &'a [u8]),
    Filter(&'a [u8]),
    Group(&'a [&'a [u8]], Vec<WrittenReducer<'a>>),
    Sort(Words<'a>, Option<usize>),
    Limit(usize, usize),
}

struct WrittenReducer<'a> {
    function: &'a [u8],
    arguments: &'a [&'a [u8]],
    name: Option<&'a [u8]>,
}

fn alias<'a>(words: &mut Words<'a>) -> Result<Option<&'a [u8]>> {
    words.eat("AS").then(|| words.value("AS")).transpose()
}

fn parse_step<'a>(
    keyword: &[u8],
    words: &mut Words<'a>,
    most_rows: usize,
) -> Result<Option<Written<'a>>> {
    Ok(Some(match keyword {
        b"LOAD" if words.eat("*") => Written::LoadAll,
        b"LOAD" => Written::Load(Words(words.list("LOAD")?)),
        b"APPLY" => {
            let text = words.value("APPLY")?;
            Written::Apply(text, alias(words)?.unwrap_or(text))
        }
        b"FILTER" => Written::Filter(words.value("FILTER")?),
        b"GROUPBY" => {
            let (keys, mut reducers) = (words.list("GROUPBY")?, Vec::new());
            while words.eat("REDUCE") && reducers.len() <= limits::PROPERTIES {
                let function = words.value("REDUCE")?;
                let arguments = words.list(&shown(function))?;
                reducers.push(WrittenReducer { function, arguments, name: alias(words)? });
            }
            Written::Group(keys, reducers)
        }
        b"SORTBY" => {
            let keys = Words(words.list("SORTBY")?);
            let most = words.eat("MAX").then(|| words.count("MAX")).transpose()?;
            Written::Sort(keys, most.filter(|&most| most > 0))
        }
        b"LIMIT" => {
            parse_limit(words, most_rows).map(|(offset, count)| Written::Limit(offset, count))?
        }
        _ => return Ok(None),
    }))
}

impl Aggregate {
    /// From the query and the words after it.
    pub fn parse(all: &[&[u8]], schema: &Schema, settings: Settings) -> Result<Self> {
        let mut words = Words(all);
        let text = words.value("the query")?;
        let mut options = QueryOptions::new(schema, settings)?;
        let (mut written, mut cursor, mut adds_scores) = (Vec::new(), None, false);
        while let Some((keyword, word)) = words.keyword() {
            match (&keyword[..], &mut cursor) {
                (b"ADDSCORES", _) => adds_scores = true,
                (b"WITHCURSOR", _) => cursor = Some(CursorOptions::default()),
                (b"COUNT", Some(cursor)) => cursor.count = Some(words.count("COUNT")?),
                (b"MAXIDLE", Some(cursor)) => {
                    cursor.idle_millis = Some(words.count("MAXIDLE")? as u64)
                }
                _ if options.parse(&keyword, &mut words, schema)? => {}
                _ => match parse_step(&keyword, &mut words, settings.max_aggregate_results)? {
                    Some(_) if written.len() == limits::STEPS => {
                        return Err(Error::limit("An aggregation may have at most 128 steps"));
                    }
                    Some(step) => written.push(step),
                    None => return Err(unknown_argument(word, all, words)),
                },
            }
        }
        let query = Query::parse(text, options, schema)?;
        let (names, given, steps) = Default::default();
        let mut plan = Aggregate { query, cursor, given, width: 0, steps, names };
        let mut planner = Planner { plan: &mut plan, schema, is_grouped: false, loads_all: false };
        if adds_scores {
            planner.give(b"__score", Given::Score)?;
        }
        put_limits_after_sorts(&mut written);
        for index in 0..written.len() {
            planner.add(&written[index], &written[index + 1..])?;
        }
        planner.end_documents();
        Ok(plan)
    }
}

/// Clients write `LIMIT … SORTBY …` too, and mean the first rows in that order.
fn put_limits_after_sorts(written: &mut [Written]) {
    let mut is_sorted = false;
    for index in 0..written.len() {
        match written[index..] {
            [Written::Limit(..), Written::Sort(..), ..] if !is_sorted => {
                written.swap(index, index + 1);
                is_sorted = true;
            }
            [Written::Sort(..), ..] => is_sorted = true,
            [Written::Group(..), ..] => is_sorted = false,
            _ => {}
        }
    }
}

struct Planner<'a> {
    plan: &'a mut Aggregate,
    schema: &'a Schema,
    /// The rows are groups, and no longer documents.
    is_grouped: bool,
    loads_all: bool,
}

impl Scope for Planner<'_> {
    fn property(&mut self, name: &[u8]) -> Result<usize> {
        let is_sortable =
            self.schema.field(name).is_some_and(|(_, it)| it.has(FieldFlags::SORTABLE));
        let known =
            if is_sortable || self.loads_all { self.implied(name)? } else { self.place_of(name) };
        known.ok_or_else(|| {
            Error::no_property(format_args!(
                "Property not loaded nor in pipeline: `{}`",
                shown(name)
            ))
        })
    }

    fn parameter(&self, name: &[u8]) -> Result<Value> {
        self.plan.query.options.parameter(name).map(Value::from)
    }

    fn matched_terms(&mut self) -> Result<usize> {
        if self.is_grouped {
            return Err(Error::expression("matched_terms must come before GROUPBY"));
        }
        let place = self.add_place(None)?;
        self.plan.given.push((place, Given::MatchedTerms));
        Ok(place)
    }
}

impl Planner<'_> {
    fn place_of(&self, name: &[u8]) -> Option<usize> {
        self.plan.names.iter().position(|known| known.as_deref() == Some(name))
    }

    fn add_place(&mut self, name: Option<&[u8]>) -> Result<usize> {
        if self.plan.names.len() == limits::PROPERTIES {
            return Err(Error::limit("A row may have at most 4096 properties"));
        }
        self.plan.names.push(name.map(Name::from));
        Ok(self.plan.names.len() - 1)
    }

    fn place_for(&mut self, name: &[u8]) -> Result<usize> {
        self.place_of(name).map_or_else(|| self.add_place(Some(name)), Ok)
    }

    fn give(&mut self, name: &[u8], given: Given) -> Result<usize> {
        let place = self.add_place(Some(name))?;
        self.plan.given.push((place, given));
        Ok(place)
    }

    /// Loads that follow each other read the key once.
    fn load_step(&mut self) -> &mut Load {
        if !matches!(self.plan.steps.last(), Some(Step::Load(_))) {
            self.plan.steps.push(Step::Load(Load::default()));
        }
        let Some(Step::Load(load)) = self.plan.steps.last_mut() else {
            unreachable!("it was added")
        };
        load
    }

    fn load(&mut self, source: &[u8], name: &[u8]) -> Result<usize> {
        let place = self.place_for(name)?;
        self.load_step().values.push((place, Wanted { source: source.into(), name: name.into() }));
        Ok(place)
    }

    /// The place of a property, which is fetched from the index or the key if it is not there yet.
    fn implied(&mut self, name: &[u8]) -> Result<Option<usize>> {
        let known = self.place_of(name);
        if known.is_some() || self.is_grouped {
            return Ok(known);
        }
        match self.schema.field(name) {
            Some((number, field))
                if field.kind == Kind::Numeric || field.has(FieldFlags::SORTABLE) =>
            {
                self.give(name, Given::Column(number)).map(Some)
            }
            None if name == b"__key" => self.give(name, Given::Key).map(Some),
            None if !self.loads_all => Ok(None),
            _ => self.load(name, name).map(Some),
        }
    }

    fn add(&mut self, written: &Written, later: &[Written]) -> Result {
        let step = match *written {
            Written::LoadAll | Written::Load(_) if self.is_grouped => {
                return Err(Error::bad_query(
                    "LOAD cannot be applied after projectors or reducers",
                ));
            }
            Written::LoadAll => {
                self.loads_all = true;
                self.load_step().is_whole = true;
                return Ok(());
            }
            Written::Load(words) => {
                return Wanted::list(words, "LOAD", without_at)?
                    .iter()
                    .try_for_each(|it| self.add_load(it));
            }
            Written::Apply(text, name) => {
                let expression = Expression::parse(text, self)?;
                Step::Apply(expression, self.place_for(name)?, name.into())
            }
            Written::Filter(text) => Step::Filter(Expression::parse(text, self)?),
            Written::Group(keys, ref reducers) => self.group(keys, reducers)?,
            Written::Sort(keys, most) => {
                Step::Sort(self.sort_keys(keys)?, rows_to_sort(most, later))
            }
            Written::Limit(offset, count) => Step::Limit(offset, count),
        };
        self.plan.steps.push(step);
        Ok(())
    }

    /// What the index has just as the key does is taken from there.
    fn add_load(&mut self, Wanted { source, name }: &Wanted) -> Result {
        let is_new = self.place_of(name).is_none();
        match self.schema.field(source) {
            None if is_new && **source == *b"__key" => self.give(name, Given::Key),
            Some((number, field))
                if is_new && field.kind == Kind::Numeric && !self.schema.is_json =>
            {
                self.give(name, Given::Column(number))
            }
            _ => self.load(source, name),
        }
        .map(drop)
    }

    fn sort_keys(&mut self, mut words: Words) -> Result<Vec<(usize, bool)>> {
        let mut keys = Vec::new();
        while let Some(word) = words.next() {
            let Some(name) = word.strip_prefix(b"@") else {
                let word = shown(word);
                return Err(Error::arguments(format_args!(
                    "MISSING ASC or DESC after sort field ({word})"
                )));
            };
            let place = self.implied(name)?.ok_or_else(|| not_in_schema(name))?;
            let is_descending = !words.eat("ASC") && words.eat("DESC");
            if !keys.iter().any(|&(known, _)| known == place) {
                keys.push((place, is_descending));
            }
        }
        Ok(keys)
    }

    fn group(&mut self, keys: &[&[u8]], reducers: &[WrittenReducer]) -> Result<Step> {
        let (mut grouping, mut names) = (Grouping::default(), Vec::<Name>::new());
        for key in keys {
            let Some(name) = key.strip_prefix(b"@") else {
                let problem = format!("Unknown property `{0}`. Did you mean `@{0}`?", shown(key));
                return Err(bad_arguments("GROUPBY", &problem));
            };
            let unknown = || Error::no_property(format_args!("No such property `{}`", shown(name)));
            grouping.keys.push(self.implied(name)?.ok_or_else(unknown)?);
            names.push(name.into());
        }
        for written in reducers {
            grouping.reducers.push(self.reducer(written)?);
            names.push(written.name.map_or_else(|| generated_name(written), Name::from));
        }
        self.end_documents();
        self.plan.names.clear();
        for name in names {
            if self.place_of(&name).is_some() {
                let name = shown(&name);
                return Err(Error::duplicate(format_args!(
                    "Property `{name}` specified more than once"
                )));
            }
            self.add_place(Some(&name))?;
        }
        Ok(Step::Group(grouping))
    }

    fn end_documents(&mut self) {
        if !std::mem::replace(&mut self.is_grouped, true) {
            self.plan.width = self.plan.names.len();
        }
    }

    fn reducer(&mut self, written: &WrittenReducer) -> Result<Reducer> {
        let title = shown(written.function).to_ascii_uppercase();
        let mut words = Words(written.arguments);
        let missing = || Error::arguments(format_args!("Missing arguments for {title}"));
        let mut property = |words: &mut Words| {
            let name = without_at(words.next().ok_or_else(missing)?);
            self.implied(name)?.ok_or_else(|| not_in_schema(name))
        };
        let mut function = match &*title {
            "COUNT" if words.is_empty() => {
                return Ok(Reducer { function: Function::Count, source: None });
            }
            "COUNT" => return Err(Error::arguments("Count accepts 0 values only")),
            "SUM" => Function::Sum,
            "AVG" => Function::Average,
            "MIN" => Function::Least,
            "MAX" => Function::Greatest,
            "STDDEV" => Function::Deviation,
            "COUNT_DISTINCT" | "COUNT_DISTINCTISH" => Function::CountDistinct,
            "TOLIST" => Function::Distinct,
            "QUANTILE" => Function::Quantile(0.0),
            "RANDOM_SAMPLE" => Function::Sample(0),
            "FIRST_VALUE" => Function::First(None),
            _ => {
                return Err(Error::no_reducer(format_args!(
                    "No such reducer: {}",
                    shown(written.function)
                )));
            }
        };
        let source = Some(property(&mut words)?);
        match &mut function {
            Function::Quantile(share) => {
                let given = parse_number(words.next().ok_or_else(missing)?);
                *share = (given.filter(|share| (0.0..=1.0).contains(share)))
                    .ok_or(Error::arguments("Percentage must be between 0.0 and 1.0"))?;
                // Redis takes the resolution of its estimate here. This is exact.
                words.next();
            }
            Function::Sample(size) => {
                *size = words.count("RANDOM_SAMPLE")?;
                if *size > limits::SAMPLE_SIZE {
                    return Err(Error::arguments("Sample size too large"));
                }
            }
            Function::First(by) if words.eat("BY") => {
                *by = Some((property(&mut words)?, !words.eat("ASC") && words.eat("DESC")));
            }
            _ => {}
        }
        match words.next() {
            Some(word) => Err(Error::unrecognized(format_args!(
                "Unknown argument `{}` for {title}",
                shown(word)
            ))),
            None => Ok(Reducer { function, source }),
        }
    }
}

fn generated_name(written: &WrittenReducer) -> Name {
    let arguments: Vec<&[u8]> = written.arguments.iter().map(|word| without_at(word)).collect();
    [b"__generated_alias", written.function, &arguments.join(&b',')]
        .concat()
        .to_ascii_lowercase()
        .into()
}

/// How many rows a SORTBY must keep, given its MAX and the steps after it.
fn rows_to_sort(most: Option<usize>, later: &[Written]) -> usize {
    let mut is_filtered = false;
    for step in later {
        match *step {
            Written::Limit(offset, count) if !is_filtered => return offset + count,
            Written::Limit(..) => return most.unwrap_or(usize::MAX),
            Written::Filter(_) => is_filtered = true,
            Written::Group(..) | Written::Sort(..) => break,
            Written::Load(_) | Written::LoadAll | Written::Apply(..) => {}
        }
    }
    most.unwrap_or(USUAL_SORTED_ROWS)
}
