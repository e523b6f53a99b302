//! Samples and labels in replies.

use resp::{Double, Reply};
use timeseries::{MAX_TIME, Rows};

/// RESP2 has a value as a simple string, with an exponent if it is below 1 or very large.
#[inline]
fn reply_value(reply: &mut Reply, value: f64) {
    match value.abs() {
        _ if reply.is_resp3() => reply.double(value),
        0.0 | 1.0..1e17 => {
            reply.status(str::from_utf8(Double::new(value).as_ref()).expect("digits are text"));
        }
        f64::INFINITY => reply.status(if value > 0.0 { "Infinity" } else { "-Infinity" }),
        _ => reply.status(&format!("{value:E}")),
    }
}

#[inline]
pub(super) fn reply_row(reply: &mut Reply, (time, values): (u64, &[f64])) {
    reply.array(1 + values.len());
    reply.integer(time.min(MAX_TIME) as i64);
    values.iter().for_each(|&value| reply_value(reply, value));
}

/// The one row of TS.GET, which may be missing.
pub(super) fn reply_last_row(reply: &mut Reply, rows: &Rows) {
    match rows.iter().next_back() {
        Some(row) => reply_row(reply, row),
        None => reply.array(0),
    }
}

pub(super) fn reply_rows(reply: &mut Reply, rows: &Rows, is_reversed: bool) {
    reply.array(rows.len());
    if is_reversed {
        rows.iter().rev().for_each(|row| reply_row(reply, row));
    } else {
        rows.iter().for_each(|row| reply_row(reply, row));
    }
}

/// A map, which RESP2 has as an array of arrays.
pub(super) fn start_nested_map(reply: &mut Reply, len: usize) {
    if reply.is_resp3() { reply.map(len) } else { reply.array(len) }
}

/// Starts one entry of such a map, whose value is a list of `len` replies.
pub(super) fn start_entry(reply: &mut Reply, name: &[u8], len: usize) {
    if reply.is_resp3() {
        reply.bulk(name);
        reply.array(len);
    } else {
        reply.array(1 + len);
        reply.bulk(name);
    }
}

pub(super) fn reply_labels<'a>(
    reply: &mut Reply,
    labels: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> + Clone,
) {
    start_nested_map(reply, labels.clone().count());
    for (name, value) in labels {
        if !reply.is_resp3() {
            reply.array(2);
        }
        reply.bulk(name);
        reply.bulk_or_null(value);
    }
}
