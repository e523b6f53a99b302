//! Replies as JSON, for those that the page reads by their fields' names.

use analyzer::text::shown;
use redis::Value as Reply;
use serde_json::{Map, Value};

pub(super) fn to_json(reply: &Reply) -> Value {
    match reply {
        Reply::Int(number) => (*number).into(),
        Reply::SimpleString(text) => shown(text.as_bytes()).into(),
        Reply::BulkString(bytes) => shown(bytes).into(),
        Reply::Okay => "OK".into(),
        Reply::Array(items) => items.iter().map(to_json).collect(),
        _ => Value::Null,
    }
}

/// A map, which RESP2 sends as names and values in turn.
pub(super) fn to_object(reply: &Reply) -> Map<String, Value> {
    let pairs = reply.as_sequence().unwrap_or_default().as_chunks().0.iter();
    pairs
        .filter_map(|[name, value]| Some((to_json(name).as_str()?.into(), to_json(value))))
        .collect()
}
