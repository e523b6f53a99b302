//! The functions of expressions.

use std::borrow::Cow;

use chrono::{DateTime, Datelike, Utc};
use memchr::memmem;

use super::{Value, time};
use crate::error::{Error, Result, shown};
use crate::geo::Point;
use crate::limits;

#[derive(Clone, Copy)]
enum Body {
    /// What is no number gives NaN.
    Math(fn(f64) -> f64),
    /// What is no time gives null.
    Time(fn(DateTime<Utc>) -> i64),
    General(fn(&[Value]) -> Result<Value>),
}

use Body::{General, Math, Time};

pub(super) struct Function {
    name: &'static str,
    /// How many it takes at least and at most.
    pub(super) arguments: (usize, usize),
    body: Body,
}

const fn unary(name: &'static str, body: Body) -> Function {
    Function { name, arguments: (1, 1), body }
}

const fn function(name: &'static str, least: usize, most: usize, body: Body) -> Function {
    Function { name, arguments: (least, most), body }
}

static FUNCTIONS: &[Function] = &[
    unary("abs", Math(f64::abs)),
    unary("ceil", Math(f64::ceil)),
    unary("exp", Math(f64::exp)),
    unary("floor", Math(f64::floor)),
    unary("log", Math(f64::ln)),
    unary("log2", Math(f64::log2)),
    unary("sqrt", Math(f64::sqrt)),
    unary("minute", Time(|time| time::rounded_down(time, 60))),
    unary("hour", Time(|time| time::rounded_down(time, 3600))),
    unary("day", Time(|time| time::rounded_down(time, time::DAY))),
    unary("month", Time(time::start_of_month)),
    unary("year", Time(|time| time.year().into())),
    unary("monthofyear", Time(|time| time.month0().into())),
    unary("dayofmonth", Time(|time| time.day().into())),
    unary("dayofweek", Time(|time| time.weekday().num_days_from_sunday().into())),
    unary("dayofyear", Time(|time| time.ordinal0().into())),
    function("timefmt", 1, 2, General(time::print)),
    function("parsetime", 2, 2, General(time::parse)),
    unary("lower", General(|it| Ok(recased(&it[0], <[u8]>::to_ascii_lowercase)))),
    unary("upper", General(|it| Ok(recased(&it[0], <[u8]>::to_ascii_uppercase)))),
    unary("strlen", General(|it| Ok(Value::Number(text(&it[0])?.len() as f64)))),
    unary("to_str", General(|it| Ok((*it[0].text().unwrap_or_default()).into()))),
    unary("to_number", General(to_number)),
    function(
        "startswith",
        2,
        2,
        General(|it| Ok(text(&it[0])?.starts_with(&text(&it[1])?).into())),
    ),
    function("contains", 2, 2, General(contains)),
    function("substr", 3, 3, General(substring)),
    function("split", 1, 3, General(split)),
    function("format", 1, 1024, General(format)),
    function("geodistance", 2, 4, General(distance)),
];

/// `matched_terms`, whose first argument the parser adds.
pub(super) static FIRST_TERMS: Function = function("matched_terms", 1, 2, General(first_terms));

impl Function {
    pub(super) fn named(name: &[u8]) -> Option<&'static Self> {
        FUNCTIONS.iter().find(|function| function.name.as_bytes() == name)
    }

    pub(super) fn call(&self, arguments: &[Value]) -> Result<Value> {
        match self.body {
            Math(apply) => Ok(Value::Number(arguments[0].number().map_or(f64::NAN, apply))),
            Time(apply) => {
                let time = time::of(&arguments[0]);
                Ok(time.map_or(Value::Null, |time| Value::Number(apply(time) as f64)))
            }
            General(apply) => apply(arguments),
        }
    }
}

pub(super) fn text(value: &Value) -> Result<Cow<'_, [u8]>> {
    value.text().ok_or_else(|| Error::arguments("Invalid type for an argument: expected a string"))
}

fn number(value: &Value) -> Result<f64> {
    let number = value.number();
    number.ok_or_else(|| Error::arguments("Invalid type for an argument: expected a number"))
}

fn recased(value: &Value, recase: fn(&[u8]) -> Vec<u8>) -> Value {
    if let Value::Text(text) = value { recase(text)[..].into() } else { Value::Null }
}

fn to_number(arguments: &[Value]) -> Result<Value> {
    arguments[0].number().map(Value::Number).ok_or_else(|| {
        let text = arguments[0].text().unwrap_or_default();
        Error::arguments(format_args!("to_number: cannot convert string '{}'", shown(&text)))
    })
}

fn contains(arguments: &[Value]) -> Result<Value> {
    let (whole, part) = (text(&arguments[0])?, text(&arguments[1])?);
    let (finder, mut from, mut count) = (memmem::Finder::new(&part), 0, 0);
    // Occurrences may overlap, but counting those of a long part would take quadratic time.
    let stride = if part.len() <= 64 { 1 } else { part.len() };
    while let Some(at) = whole.get(from..).and_then(|rest| finder.find(rest)) {
        count += 1;
        from += at + stride;
    }
    Ok(Value::Number(count.into()))
}

fn substring(arguments: &[Value]) -> Result<Value> {
    let whole = text(&arguments[0])?;
    let (start, count) = (number(&arguments[1])? as i64, number(&arguments[2])? as i64);
    let from_end = |offset: i64, len: usize| match offset {
        0.. => len.min(offset as usize),
        _ => len.saturating_sub(offset.unsigned_abs() as usize),
    };
    let rest = &whole[from_end(start, whole.len())..];
    Ok(rest[..from_end(count, rest.len())].into())
}

fn split(arguments: &[Value]) -> Result<Value> {
    let set_of = |index: usize, default: u8| {
        let mut is_member = [false; 256];
        match arguments.get(index) {
            Some(value) => text(value)?.iter().for_each(|&it| is_member[usize::from(it)] = true),
            None => is_member[usize::from(default)] = true,
        }
        Ok(move |byte: &u8| is_member[usize::from(*byte)])
    };
    let (whole, is_cut, is_stripped) = (text(&arguments[0])?, set_of(1, b',')?, set_of(2, b' ')?);
    check_length(whole.len())?;
    let items = whole.split(is_cut).filter_map(|item| {
        let start = item.iter().position(|byte| !is_stripped(byte))?;
        let end = item.iter().rposition(|byte| !is_stripped(byte))?;
        Some(item[start..=end].into())
    });
    Ok(Value::List(items.collect()))
}

pub(super) fn check_length(bytes: usize) -> Result {
    if bytes > limits::STRING_BYTES {
        return Err(Error::limit("An expression may make or split a string of at most 16 MB"));
    }
    Ok(())
}

fn format(arguments: &[Value]) -> Result<Value> {
    let (pattern, mut values) = (text(&arguments[0])?, arguments[1..].iter());
    let (mut bytes, mut out) = (pattern.iter(), Vec::new());
    while let Some(&byte) = bytes.next() {
        match (byte == b'%').then(|| bytes.next()) {
            None | Some(Some(b'%')) => out.push(byte),
            Some(Some(b's')) => {
                let value =
                    values.next().ok_or(Error::arguments("Not enough arguments for format"))?;
                let text = value.text().unwrap_or(b"(null)".into());
                check_length(out.len() + text.len())?;
                out.extend_from_slice(&text);
            }
            Some(Some(_)) => return Err(Error::arguments("Unknown format specifier passed")),
            Some(None) => return Err(Error::arguments("Bad format string!")),
        }
    }
    Ok(out[..].into())
}

/// Each of the two places is a text, or two numbers.
fn distance(mut arguments: &[Value]) -> Result<Value> {
    let mut place = || {
        let first = arguments.split_off_first()?;
        match first.number() {
            Some(longitude) => Point::new(longitude, arguments.split_off_first()?.number()?),
            None => Point::parse(&first.text()?),
        }
    };
    let metres = place().zip(place()).map_or(f64::NAN, |(from, to)| from.metres_to(to));
    Ok(Value::Number((metres * 100.0).round() / 100.0))
}

fn first_terms(arguments: &[Value]) -> Result<Value> {
    let most = arguments.get(1).map_or(Ok(100.0), number)?.clamp(1.0, 100.0) as usize;
    Ok(match &arguments[0] {
        Value::List(terms) => Value::List(terms.iter().take(most).cloned().collect()),
        _ => Value::Null,
    })
}
