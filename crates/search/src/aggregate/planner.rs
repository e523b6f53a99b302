//! Turning written steps into those that run, and giving each property its place in a row.

use super::fusion::Score;
use super::parse::{Written, WrittenReducer};
use super::reducer::{Function, Reducer};
use super::{Aggregate, Given, Grouping, Load, Step};
use crate::error::{Error, Result, shown};
use crate::expression::{Expression, Scope, Value};
use crate::limits;
use crate::schema::{FieldFlags, Kind, Schema};
use crate::search::{Wanted, not_in_schema, without_at};
use crate::words::{Name, Words, bad_arguments, parse_number};

/// The rows that SORTBY keeps unless it is told otherwise.
const USUAL_SORTED_ROWS: usize = 10;

pub(super) struct Planner<'a> {
    pub(super) plan: &'a mut Aggregate,
    schema: &'a Schema,
    /// The rows are groups, and no longer documents.
    is_grouped: bool,
    loads_all: bool,
}

impl Scope for Planner<'_> {
    fn property(&mut self, name: &[u8]) -> Result<usize> {
        let is_sortable =
            self.schema.field(name).is_some_and(|(_, it)| it.has(FieldFlags::SORTABLE));
        let is_built_in = self.plan.is_hybrid() && self.built_in(name).is_some();
        let known = if is_sortable || is_built_in || self.loads_all {
            self.implied(name)?
        } else {
            self.place_of(name)
        };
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

impl<'a> Planner<'a> {
    pub(super) fn new(plan: &'a mut Aggregate, schema: &'a Schema) -> Self {
        Self { plan, schema, is_grouped: false, loads_all: false }
    }

    pub(super) fn add_all(&mut self, mut written: Vec<Written>) -> Result {
        put_limits_after_sorts(&mut written);
        for index in 0..written.len() {
            self.add(&written[index], &written[index + 1..])?;
        }
        self.end_documents();
        Ok(())
    }

    /// What a row can have though it is no field.
    fn built_in(&self, name: &[u8]) -> Option<Given> {
        match name {
            b"__key" => Some(Given::Key),
            b"__score" if self.plan.is_hybrid() => Some(Given::Fused(Score::Combined)),
            _ => None,
        }
    }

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

    pub(super) fn give(&mut self, name: &[u8], given: Given) -> Result<usize> {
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
        match (self.schema.field(name), self.built_in(name)) {
            (Some((number, field)), _)
                if field.kind == Kind::Numeric || field.has(FieldFlags::SORTABLE) =>
            {
                self.give(name, Given::Column(number)).map(Some)
            }
            (None, Some(given)) => self.give(name, given).map(Some),
            (None, None) if !self.loads_all => Ok(None),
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
        // A distance or a score is in the row already, and the key does not have it.
        let is_computed =
            |it: &Given| matches!(it, Given::Distance(_) | Given::Fused(_) | Given::Score);
        let place = self.place_of(source);
        let of_source = self.plan.given.iter().find(|it| Some(it.0) == place);
        let computed = of_source.map(|it| it.1).filter(is_computed);
        match (self.schema.field(source), computed.or(self.built_in(source))) {
            (None, Some(given)) if is_new => self.give(name, given),
            (None, Some(_)) if computed.is_some() => return Ok(()),
            (Some((number, field)), _)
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
