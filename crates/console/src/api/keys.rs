//! Finding keys.

use std::time::{Duration, Instant};

use analyzer::live::{Described, Link, describe};
use analyzer::text::{meant, shown};
use axum::http::StatusCode;
use serde_json::{Value, json};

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

/// Looking at a key is not to save it from eviction.
fn enter(client: &mut Client, db: u32) -> Result<()> {
    client.try_ask::<()>(&[b"CLIENT", b"NO-TOUCH", b"ON"])?;
    client.read_locally()?;
    Ok(client.select(db)?)
}

pub(super) fn list(client: &mut Client, asked: &Parameters) -> Result<Value> {
    enter(client, asked.db)?;
    let (began, mut names) = (Instant::now(), Vec::new());
    let mut cursor = if asked.cursor.is_empty() { "0".into() } else { asked.cursor.clone() };
    let pattern = if asked.pattern.is_empty() { b"*".into() } else { meant(&asked.pattern) };
    loop {
        let mut words = vec![b"SCAN", cursor.as_bytes(), b"COUNT", b"100", b"MATCH", &pattern];
        if !asked.r#type.is_empty() {
            words.extend([b"TYPE", asked.r#type.as_bytes()]);
        }
        let found: Vec<Vec<u8>>;
        (cursor, found) = client.ask(&words)?;
        names.extend(found.into_iter().filter(|name| client.may_see(name)));
        if cursor == "0" || names.len() >= PAGE_KEYS || began.elapsed() > PAGE_TIME {
            break;
        }
    }
    names.sort();
    let mut refusal = None;
    let keys = describe(client, names, |error| refusal = Some(error))?;
    if let Some(error) = refusal.filter(|error| keys.is_empty() && error.has_code(&["NOPERM"])) {
        return Err(error.into());
    }
    let keys: Vec<_> = keys.iter().map(facts).collect();
    Ok(json!({ "keys": keys, "cursor": (cursor != "0").then_some(cursor) }))
}

pub(super) fn one(client: &mut Client, asked: &Parameters) -> Result<Value> {
    enter(client, asked.db)?;
    let mut failure = Failure(StatusCode::NOT_FOUND, "There is no such key.".into());
    let key = describe(client, vec![meant(&asked.name)], |error| failure = error.into())?.pop();
    let key = key.ok_or(failure)?;
    Ok(json!({ "key": facts(&key), "page": value::page(client, &key, asked)? }))
}
