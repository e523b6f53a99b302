//! The grammar of FT.AGGREGATE.

use super::planner::Planner;
use super::{Aggregate, CursorOptions, Given, Step};
use crate::error::{Error, Result, shown};
use crate::host::Settings;
use crate::limits;
use crate::query::{Query, QueryOptions};
use crate::schema::Schema;
use crate::search::{parse_limit, unknown_argument};
use crate::words::{Name, Words};

/// A step as it is written. It is understood only once the options that follow it are known.
pub(super) enum Written<'a> {
    LoadAll,
    Load(Words<'a>),
    Apply(&'a [u8], &'a [u8]),
    Filter(&'a [u8]),
    Group(&'a [&'a [u8]], Vec<WrittenReducer<'a>>),
    Sort(Words<'a>, Option<usize>),
    Limit(usize, usize),
}

pub(super) struct WrittenReducer<'a> {
    pub(super) function: &'a [u8],
    pub(super) arguments: &'a [&'a [u8]],
    pub(super) name: Option<&'a [u8]>,
}

fn alias<'a>(words: &mut Words<'a>) -> Result<Option<&'a [u8]>> {
    words.eat("AS").then(|| words.value("AS")).transpose()
}

/// Adds the step that `keyword` starts, and says whether it starts one.
pub(super) fn parse_step<'a>(
    keyword: &[u8],
    words: &mut Words<'a>,
    most_rows: usize,
    steps: &mut Vec<Written<'a>>,
) -> Result<bool> {
    let step = match keyword {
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
        _ => return Ok(false),
    };
    if steps.len() == limits::STEPS {
        return Err(Error::limit("An aggregation may have at most 128 steps"));
    }
    steps.push(step);
    Ok(true)
}

impl Aggregate {
    /// From the query and the words after it.
    pub fn parse(all: &[&[u8]], schema: &Schema, settings: Settings) -> Result<Self> {
        let mut words = Words(all);
        let text = words.value("the query")?;
        let mut options = QueryOptions::new(schema, settings)?;
        let (mut written, mut cursor, mut adds_scores) = (Vec::new(), None, false);
        let most_rows = settings.max_aggregate_results;
        while let Some((keyword, word)) = words.keyword() {
            match (&keyword[..], &mut cursor) {
                (b"ADDSCORES", _) => adds_scores = true,
                (b"WITHCURSOR", _) => cursor = Some(CursorOptions::default()),
                (b"COUNT", Some(cursor)) => cursor.count = Some(words.count("COUNT")?),
                (b"MAXIDLE", Some(cursor)) => {
                    cursor.idle_millis = Some(words.count("MAXIDLE")? as u64)
                }
                _ if options.parse(&keyword, &mut words, schema)? => {}
                _ if parse_step(&keyword, &mut words, most_rows, &mut written)? => {}
                _ => return Err(unknown_argument(word, all, words)),
            }
        }
        let query = Query::parse(text, options, schema)?;
        let distances: Vec<(_, Name)> = query.distances().map(|it| (it.0, it.1.into())).collect();
        let knn = query.knn();
        let mut plan = Aggregate {
            query,
            fusion: None,
            cursor,
            given: Vec::new(),
            width: 0,
            steps: Vec::new(),
            names: Vec::new(),
        };
        let mut planner = Planner::new(&mut plan, schema);
        for (clause, name) in distances {
            let place = planner.give(&name, Given::Distance(clause))?;
            // This puts the nearest first, and in a cluster it chooses among those of all shards.
            if let Some((_, count)) = knn.filter(|&(own, _)| own == clause) {
                planner.plan.steps.push(Step::Sort(vec![(place, false)], count));
            }
        }
        if adds_scores {
            planner.give(b"__score", Given::Score)?;
        }
        planner.add_all(written)?;
        Ok(plan)
    }
}
