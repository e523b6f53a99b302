//! The options of the commands that read ranges or several series.

use std::ops::RangeInclusive;

use engine::prelude::*;
use store::parse_integer;
use timeseries::{Aggregation, Aggregator, Buckets, Filter, MAX_TIME, Query};

use super::error;
use crate::common::number::parse_double;

const MAX_AGGREGATORS: usize = 16;
/// Each is tried on, or looked up in, each series that is found.
const MAX_FILTERS: usize = 1024;
const MAX_SELECTED_LABELS: usize = 1024;

/// A list of labels or filters ends at any of these.
const KEYWORDS: [&str; 12] = [
    "LATEST",
    "FILTER_BY_TS",
    "FILTER_BY_VALUE",
    "WITHLABELS",
    "SELECTED_LABELS",
    "COUNT",
    "ALIGN",
    "AGGREGATION",
    "BUCKETTIMESTAMP",
    "EMPTY",
    "FILTER",
    "GROUPBY",
];

/// Which options a command has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// TS.RANGE and TS.REVRANGE.
    OneRange,
    /// TS.MRANGE and TS.MREVRANGE.
    Ranges,
    /// TS.MGET.
    LastSamples,
}

#[derive(Clone, Copy, Default)]
pub(super) enum ShownLabels<'a> {
    #[default]
    None,
    All,
    Selected(&'a [&'a [u8]]),
}

pub(super) struct Request<'a> {
    pub(super) query: Query,
    /// A rule's target also shows the bucket that is still open.
    pub(super) wants_latest: bool,
    pub(super) shown_labels: ShownLabels<'a>,
    pub(super) filters: Vec<Filter<'a>>,
    /// The label to group by, and what reduces each group.
    pub(super) grouping: Option<(&'a [u8], Aggregator)>,
}

fn parse_time(word: &[u8]) -> Option<u64> {
    parse_integer(word)?.try_into().ok()
}

pub(super) fn parse_range(from: &[u8], to: &[u8]) -> Result<RangeInclusive<u64>> {
    let from = if from == b"-" { Some(0) } else { parse_time(from) };
    let to = if to == b"+" { Some(MAX_TIME) } else { parse_time(to) };
    Ok(from.ok_or_else(|| error("wrong fromTimestamp"))?
        ..=to.ok_or_else(|| error("wrong toTimestamp"))?)
}

pub(super) fn parse_aggregators(word: &[u8]) -> Result<Vec<Aggregator>> {
    let parse = |(index, name): (usize, &[u8])| match name {
        _ if index == MAX_AGGREGATORS => Err(error("Too many aggregation types")),
        [] => Err(error("Empty aggregation type in list")),
        name => Aggregator::named(name).ok_or_else(|| error("Unknown aggregation type")),
    };
    word.split(|&byte| byte == b',').enumerate().map(parse).collect()
}

pub(super) fn parse_duration(word: &[u8]) -> Result<u64> {
    match parse_integer(word).ok_or_else(|| error("Couldn't parse AGGREGATION"))? {
        ..=0 => Err(error("bucketDuration must be greater than zero")),
        duration => Ok(duration as u64),
    }
}

pub(super) fn parse_filters<'a>(words: &[&'a [u8]]) -> Result<Vec<Filter<'a>>> {
    if words.len() > MAX_FILTERS {
        return Err(error("a query may have at most 1024 filters"));
    }
    let filters: Option<Vec<_>> = words.iter().map(|word| Filter::parse(word)).collect();
    let filters = filters.ok_or_else(|| error("failed parsing labels"))?;
    if !filters.iter().any(Filter::is_matcher) {
        return Err(error("please provide at least one matcher"));
    }
    Ok(filters)
}

/// Takes the words for which `is_wanted` holds.
fn take_while<'a>(options: &mut Options<'a>, is_wanted: impl Fn(&[u8]) -> bool) -> &'a [&'a [u8]] {
    let count = options.rest().iter().take_while(|word| is_wanted(word)).count();
    options.take(count).expect("they have just been counted")
}

fn take_list<'a>(options: &mut Options<'a>) -> &'a [&'a [u8]] {
    take_while(options, |word| !KEYWORDS.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes())))
}

/// The options that shape an aggregation. They may come before it.
#[derive(Default)]
struct Shaping<'a> {
    align: Option<&'a [u8]>,
    bucket_timestamp: Option<&'a [u8]>,
    reports_empty: bool,
}

impl<'a> Request<'a> {
    pub(super) fn parse(args: Args<'a>, scope: Scope, is_reversed: bool) -> Result<Self> {
        let (first, bounds) = match scope {
            Scope::OneRange => (4, [args[2], args[3]]),
            Scope::Ranges => (3, [args[1], args[2]]),
            Scope::LastSamples => (1, [&b"-"[..], b"+"]),
        };
        let query = Query {
            times: parse_range(bounds[0], bounds[1])?,
            only_times: None,
            only_values: None,
            aggregation: None,
            count: usize::MAX,
            is_reversed,
        };
        let mut request = Self {
            query,
            wants_latest: false,
            shown_labels: ShownLabels::None,
            filters: Vec::new(),
            grouping: None,
        };
        let (mut options, mut shaping) = (args.options(first), Shaping::default());
        while let Some(keyword) = options.keyword() {
            let (name, options) = (keyword.bytes(), &mut options);
            match name {
                b"LATEST" => request.wants_latest = true,
                b"GROUPBY" if scope == Scope::Ranges => request.parse_grouping(options)?,
                b"WITHLABELS" | b"SELECTED_LABELS" | b"FILTER" if scope != Scope::OneRange => {
                    request.parse_selection(name, options)?;
                }
                _ if scope == Scope::LastSamples => return Err(Error::Syntax),
                b"ALIGN" => shaping.align = Some(options.value().unwrap_or_default()),
                b"BUCKETTIMESTAMP" => {
                    shaping.bucket_timestamp = Some(options.value().unwrap_or_default());
                }
                b"EMPTY" => shaping.reports_empty = true,
                _ => parse_query_option(&mut request.query, name, options)?,
            }
        }
        shaping.apply(&mut request.query, bounds)?;
        if scope != Scope::OneRange && request.filters.is_empty() {
            return Err(error("missing FILTER argument"));
        }
        if request.grouping.is_some() && request.aggregators().len() > 1 {
            return Err(error("GROUPBY is not allowed when multiple aggregators are specified"));
        }
        Ok(request)
    }

    pub(super) fn aggregators(&self) -> &[Aggregator] {
        self.query.aggregation.as_ref().map_or(&[], |it| &it.aggregators)
    }

    fn parse_selection(&mut self, name: &[u8], options: &mut Options<'a>) -> Result {
        if name == b"FILTER" {
            self.filters = match take_list(options) {
                [] => return Err(error("missing labels for filter argument")),
                words => parse_filters(words)?,
            };
            return Ok(());
        }
        self.shown_labels = match (name, self.shown_labels) {
            (b"WITHLABELS", ShownLabels::None | ShownLabels::All) => ShownLabels::All,
            (_, ShownLabels::None) => match take_list(options) {
                [] => return Err(error("SELECT_LABELS should have at least 1 parameter")),
                names if names.len() <= MAX_SELECTED_LABELS => ShownLabels::Selected(names),
                _ => return Err(error("a query may select at most 1024 labels")),
            },
            _ => return Err(error("cannot accept WITHLABELS and SELECT_LABELS together")),
        };
        Ok(())
    }

    fn parse_grouping(&mut self, options: &mut Options<'a>) -> Result {
        let command = if self.query.is_reversed { "ts.mrevrange" } else { "ts.mrange" };
        let mut word = || options.value().map_err(|_| Error::Arity(command));
        let (label, keyword, name) = (word()?, word()?, word()?);
        if !keyword.eq_ignore_ascii_case(b"REDUCE") {
            return Err(Error::Syntax);
        }
        let reducer = Aggregator::named(name).filter(|reducer| reducer.can_reduce());
        self.grouping = Some((label, reducer.ok_or_else(|| error("Invalid reducer type"))?));
        Ok(())
    }
}

fn parse_query_option(query: &mut Query, name: &[u8], options: &mut Options) -> Result {
    match name {
        b"COUNT" => {
            let word = options.value().map_err(|_| error("COUNT argument is missing"))?;
            query.count = match parse_integer(word).ok_or_else(|| error("Couldn't parse COUNT"))? {
                ..=0 => return Err(error("Invalid COUNT value")),
                count => count as usize,
            };
        }
        b"FILTER_BY_TS" => {
            let words = take_while(options, |word| parse_time(word).is_some());
            if words.is_empty() {
                return Err(error("FILTER_BY_TS one or more arguments are missing"));
            }
            let times = words.iter().filter_map(|word| parse_time(word)).collect();
            query.only_times.insert(times).sort_unstable();
        }
        b"FILTER_BY_VALUE" => {
            let (Ok(min), Ok(max)) = (options.value(), options.value()) else {
                return Err(error("FILTER_BY_VALUE one or more arguments are missing"));
            };
            let min = parse_double(min).ok_or_else(|| error("Couldn't parse MIN"))?;
            let max = parse_double(max).ok_or_else(|| error("Couldn't parse MAX"))?;
            query.only_values = Some(min..=max);
        }
        b"AGGREGATION" => {
            let (Ok(names), Ok(duration)) = (options.value(), options.value()) else {
                return Err(error("Couldn't parse AGGREGATION"));
            };
            query.aggregation = Some(Aggregation {
                aggregators: parse_aggregators(names)?,
                buckets: Buckets { duration: parse_duration(duration)?, alignment: 0 },
                time_offset: 0,
                reports_empty: false,
            });
        }
        _ => return Err(Error::Syntax),
    }
    Ok(())
}

impl Shaping<'_> {
    /// `bounds` are the words that gave the range.
    fn apply(self, query: &mut Query, bounds: [&[u8]; 2]) -> Result {
        let Some(aggregation) = &mut query.aggregation else {
            let name = match self {
                Self { align: Some(_), .. } => "ALIGN parameter",
                Self { bucket_timestamp: Some(_), .. } => "BUCKETTIMESTAMP flag",
                Self { reports_empty: true, .. } => "EMPTY flag",
                _ => return Ok(()),
            };
            return Err(error(&format!("{name} can only be used with AGGREGATION")));
        };
        let implicit =
            |end| error(&format!("{end} alignment can only be used with explicit {end} timestamp"));
        let align = self.align.unwrap_or(b"0");
        aggregation.buckets.alignment = match Keyword::new(align).bytes() {
            b"START" | b"-" if bounds[0] == b"-" => return Err(implicit("start")),
            b"END" | b"+" if bounds[1] == b"+" => return Err(implicit("end")),
            b"START" | b"-" => *query.times.start(),
            b"END" | b"+" => *query.times.end(),
            _ => parse_time(align).ok_or_else(|| error("unknown ALIGN parameter"))?,
        };
        aggregation.time_offset = match Keyword::new(self.bucket_timestamp.unwrap_or(b"-")).bytes()
        {
            b"START" | b"LOW" | b"-" => 0,
            b"MID" | b"~" => aggregation.buckets.duration / 2,
            b"END" | b"HIGH" | b"+" => aggregation.buckets.duration,
            _ => return Err(error("unknown BUCKETTIMESTAMP parameter")),
        };
        aggregation.reports_empty = self.reports_empty;
        Ok(())
    }
}
