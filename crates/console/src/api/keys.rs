//! Finding keys.

use std::time::{Duration, Instant};

use analyzer::live::{Described, Link, describe};
use analyzer::text::{meant, shown};
use serde_json::{Value, json};

use super::pattern::KeyPattern;
use super::{Parameters, value};
use crate::client::Client;
use crate::failure::{Failure, Result};

/// A page ends with the batch that brings it to this many keys, or that passes this time.
const PAGE_KEYS: usize = 100;
const PAGE_TIME: Duration = Duration::from_millis(500);

fn facts(key: &Described) -> Value {
    let Described { name, kind, bytes, length, ttl_ms } = key;
    json!({ "name": shown(name), "type": kind, "bytes": bytes, "length": length, "ttl_ms": ttl_ms })
}

/// Returns the names, and the cursor that follows them.
fn scan(
    client: &mut Client,
    asked: &Parameters,
    pattern: &KeyPattern,
) -> Result<(Vec<Vec<u8>>, String)> {
    let (began, mut names, glob) = (Instant::now(), Vec::new(), pattern.for_server());
    let mut cursor = if asked.cursor.is_empty() { "0".into() } else { asked.cursor.clone() };
    loop {
        let mut words = vec![b"SCAN", cursor.as_bytes(), b"COUNT", b"100", b"MATCH", &glob];
        if !asked.r#type.is_empty() {
            words.extend([b"TYPE", asked.r#type.as_bytes()]);
        }
        let found: Vec<Vec<u8>>;
        (cursor, found) = client.ask(&words)?;
        names
            .extend(found.into_iter().filter(|name| pattern.matches(name) && client.may_see(name)));
        if cursor == "0" || names.len() >= PAGE_KEYS || began.elapsed() > PAGE_TIME {
            return Ok((names, cursor));
        }
    }
}

pub(super) fn list(client: &mut Client, asked: &Parameters) -> Result<Value> {
    client.enter(asked.db)?;
    let (pattern, typed) = (KeyPattern::new(&asked.pattern), meant(&asked.pattern));
    let (mut names, cursor) = if pattern.is_one_name() {
        (Vec::new(), "0".into())
    } else {
        scan(client, asked, &pattern)?
    };
    names.sort();
    // Among millions of keys, the scan would take long to come to the one with this very name.
    let is_first_page = matches!(&*asked.cursor, "" | "0");
    if is_first_page && !typed.is_empty() && !names.contains(&typed) && client.may_see(&typed) {
        names.insert(0, typed);
    }
    let mut refusal = None;
    let mut keys = describe(client, names, |error| refusal = Some(error))?;
    let is_telling = |error: &analyzer::live::Error| {
        error.has_code(&["NOPERM"]) || pattern.is_one_name() && error.has_code(&["MOVED", "ASK"])
    };
    if let Some(error) = refusal.filter(|error| keys.is_empty() && is_telling(error)) {
        return Err(error.into());
    }
    keys.retain(|key| asked.r#type.is_empty() || key.kind.eq_ignore_ascii_case(&asked.r#type));
    let keys: Vec<_> = keys.iter().map(facts).collect();
    Ok(json!({ "keys": keys, "cursor": (cursor != "0").then_some(cursor) }))
}

pub(super) fn one(client: &mut Client, asked: &Parameters) -> Result<Value> {
    client.enter(asked.db)?;
    let mut failure = Failure::not_found("There is no such key.");
    let key = describe(client, vec![meant(&asked.name)], |error| failure = error.into())?.pop();
    let key = key.ok_or(failure)?;
    Ok(json!({ "key": facts(&key), "page": value::page(client, &key, asked)? }))
}
