//! Times in expressions: Unix seconds, in UTC.

use std::fmt::Write;

use chrono::format::{Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, Utc};

use super::Value;
use crate::error::{Error, Result};

pub(super) const DAY: i64 = 86_400;
const LONGEST_FORMAT: usize = 1024;

pub(super) fn of(value: &Value) -> Option<DateTime<Utc>> {
    let seconds = value.number().filter(|seconds| seconds.is_finite())?;
    DateTime::from_timestamp(seconds.floor() as i64, 0)
}

pub(super) fn rounded_down(time: DateTime<Utc>, seconds: i64) -> i64 {
    time.timestamp() - time.timestamp().rem_euclid(seconds)
}

pub(super) fn start_of_month(time: DateTime<Utc>) -> i64 {
    rounded_down(time, DAY) - i64::from(time.day0()) * DAY
}

fn format_in(value: &Value) -> Result<&str> {
    let format = match value {
        Value::Text(text) if text.len() <= LONGEST_FORMAT => str::from_utf8(text).ok(),
        _ => None,
    };
    format.ok_or_else(|| Error::arguments("A time's format must be a string of at most 1 KB"))
}

pub(super) fn print(arguments: &[Value]) -> Result<Value> {
    let format = arguments.get(1).map_or(Ok("%FT%TZ"), format_in)?;
    let mut text = String::new();
    let printed = of(&arguments[0]).and_then(|it| write!(text, "{}", it.format(format)).ok());
    Ok(printed.map_or(Value::Null, |()| text.as_bytes().into()))
}

pub(super) fn parse(arguments: &[Value]) -> Result<Value> {
    let format = format_in(&arguments[1])?;
    let seconds =
        arguments[0].text().and_then(|text| seconds_in(str::from_utf8(&text).ok()?, format));
    Ok(seconds.map_or(Value::Null, |seconds| Value::Number(seconds as f64)))
}

/// What the format leaves out is the first of its kind, as it is for C's `strptime`.
fn seconds_in(text: &str, format: &str) -> Option<i64> {
    let mut parsed = Parsed::new();
    chrono::format::parse_and_remainder(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    if let Some(seconds) = parsed.timestamp() {
        return Some(seconds);
    }
    // Setting what has been parsed as something else fails, and leaves that.
    if parsed.to_naive_date().is_err() {
        _ = (parsed.set_month(1), parsed.set_day(1));
    }
    if parsed.to_naive_date().is_err() {
        _ = parsed.set_year(1900);
    }
    if parsed.hour_mod_12().is_none() {
        _ = parsed.set_hour(0);
    }
    _ = (parsed.set_ampm(false), parsed.set_minute(0), parsed.set_offset(0));
    Some(parsed.to_datetime().ok()?.timestamp())
}
