//! Search indexes, and trying a query on one.

use std::time::Instant;

use analyzer::live::{Error, parsed};
use analyzer::text::{meant, shown};
use serde_json::{Value, json};

use super::Parameters;
use super::reply::{to_json, to_object};
use super::value::{Cell, Pager};
use crate::client::Client;
use crate::failure::{Failure, Result};

const MAX_INDEXES: usize = 100;
const PAGE_HITS: u64 = 10;
const MAX_FIELDS: usize = 50;

pub(super) fn indexes(client: &mut Client, asked: &Parameters) -> Result<Value> {
    client.enter(0)?;
    let names: Vec<redis::Value> = client.ask(&[b"FT._LIST"])?;
    let mut names: Vec<_> = names.iter().filter_map(|it| to_json(it).as_str().map(meant)).collect();
    // The one that the page has chosen comes first, so that it is there however many there are.
    let chosen = meant(&asked.name);
    names.sort_by(|a, b| (*a != chosen, a).cmp(&(*b != chosen, b)));
    let total = names.len();
    names.truncate(MAX_INDEXES);
    names.sort();
    let describe = |name: &Vec<u8>| match client.ask(&[b"FT.INFO", name]) {
        Ok(info) => Ok(json!({ "name": shown(name), "info": to_object(&info) })),
        Err(error @ Error::Refused { .. }) => {
            Ok(json!({ "name": shown(name), "problem": Failure::from(error).1 }))
        }
        Err(error) => Err(error.into()),
    };
    let indexes = names.iter().map(describe).collect::<Result<Vec<_>>>()?;
    Ok(json!({ "total": total, "indexes": indexes }))
}

pub(super) fn query(client: &mut Client, asked: &Parameters) -> Result<Value> {
    client.enter(0)?;
    let number = u64::from(asked.page.max(1));
    let [skip, count] = [(number - 1) * PAGE_HITS, PAGE_HITS].map(|it| it.to_string());
    let (index, query, began) = (meant(&asked.name), asked.query.as_bytes(), Instant::now());
    let start: &[&[u8]] = &[b"FT.SEARCH", &index, query, b"WITHSCORES", b"DIALECT", b"2"];
    let words = [start, &[b"LIMIT", skip.as_bytes(), count.as_bytes()]].concat();
    let reply: Vec<redis::Value> = client.ask(&words).map_err(query_failure)?;
    let micros = began.elapsed().as_micros() as u64;

    let (total, hits) = reply.split_first().ok_or_else(Error::unexpected)?;
    let hit = |[key, score, fields]: &[redis::Value; 3]| {
        let fields = parsed::<Option<Vec<Vec<u8>>>>(fields.clone())?.unwrap_or_default();
        let fields = fields.as_chunks().0.iter().take(MAX_FIELDS);
        let fields: Vec<_> =
            fields.map(|[name, value]| (shown(name), Cell::of(value).cut(String::new()))).collect();
        let key: Vec<u8> = parsed(key.clone())?;
        Ok(json!({ "key": shown(&key), "score": parsed::<f64>(score.clone())?, "fields": fields }))
    };
    let hits = hits.as_chunks().0.iter().map(hit).collect::<Result<Vec<_>>>()?;
    let total: u64 = parsed(total.clone())?;
    let pager = Pager::new(asked.page, PAGE_HITS, total);
    Ok(json!({ "total": total, "micros": micros, "hits": hits, "pager": pager }))
}

/// The query's parser speaks of offsets, which mean little to somebody at a search box.
fn query_failure(error: Error) -> Failure {
    let Error::Refused { code, text } = &error else { return error.into() };
    if code != "SEARCH_SYNTAX" {
        return error.into();
    }
    let near = text.split_once(" near ").map(|it| it.1).filter(|near| !near.is_empty());
    Failure::bad_request(match near {
        Some(field) if text.starts_with("Unknown field") => {
            format!("This index has no field “{field}”.")
        }
        Some(near) => format!("The query is not understood near “{near}”."),
        None => "The query is not understood. Check its brackets and quotes.".into(),
    })
}
