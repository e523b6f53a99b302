//! One page of a value of any type.

use analyzer::live::{Described, parsed};
use analyzer::text::{plain, shown, start_of};
use axum::http::StatusCode;
use redis::Value;
use serde::Serialize;
use store::Preview;

use super::Parameters;
use crate::client::Client;
use crate::failure::{Failure, Result};

const PAGE_ROWS: u64 = 100;
const PAGE_BYTES: usize = 64 * 1024;
const MAX_CELL_BYTES: usize = 2048;
/// Of the memory that a document, or a part of one, takes.
const MAX_JSON_BYTES: u64 = 1 << 20;

type Bytes = Vec<u8>;

/// Text or a table.
#[derive(Default, Serialize)]
pub(super) struct Page {
    text: Option<String>,
    /// The text is binary, and so is in escapes.
    is_escaped: bool,
    columns: Vec<&'static str>,
    rows: Vec<Vec<String>>,
    /// Why something is not shown.
    note: Option<&'static str>,
    /// For the next page, if there is one.
    cursor: Option<String>,
}

impl Page {
    fn text(bytes: &[u8], cursor: Option<String>) -> Self {
        let text = Some(plain(bytes).map_or_else(|| shown(bytes), String::from));
        Self { text, is_escaped: plain(bytes).is_none(), cursor, ..Self::default() }
    }

    fn table(
        columns: &[&'static str],
        rows: impl Iterator<Item = Vec<String>>,
        cursor: Option<String>,
    ) -> Self {
        Self { columns: columns.into(), rows: rows.collect(), cursor, ..Self::default() }
    }

    fn note(note: &'static str) -> Self {
        Self { note: Some(note), ..Self::default() }
    }
}

fn cell(bytes: &[u8]) -> String {
    let start = start_of(bytes, MAX_CELL_BYTES);
    let text = plain(start).map_or_else(|| shown(start), String::from);
    if start.len() < bytes.len() { format!("{text}… ({} bytes)", bytes.len()) } else { text }
}

pub(super) fn page(client: &mut Client, key: &Described, asked: &Parameters) -> Result<Page> {
    let (name, cursor) = (&key.name[..], Some(&*asked.cursor).filter(|it| !it.is_empty()));
    let position = || {
        let bad = |_| Failure(StatusCode::BAD_REQUEST, "The cursor is not a position.".into());
        cursor.map_or(Ok(0), |cursor| cursor.parse::<u32>().map(u64::from).map_err(bad))
    };
    match key.kind.as_str() {
        "string" => string(client, name, position()?),
        "list" | "zset" => ranked(client, key, position()?),
        "set" | "hash" => scanned(client, key, cursor.unwrap_or("0")),
        "stream" => stream(client, name, cursor.unwrap_or("-")),
        "array" => array(client, name, cursor.unwrap_or("0")),
        module_type => match client.backend.preview_of(module_type) {
            Some(Preview::Json(command)) => document(client, command, key, &asked.path),
            Some(Preview::Count(command)) => {
                let count: u64 = client.ask(&[command.as_bytes(), name])?;
                Ok(Page::table(&["Entries"], [vec![count.to_string()]].into_iter(), None))
            }
            Some(Preview::Figures(command)) => figures(client, command, name),
            None => Ok(Page::note("The console cannot show this type.")),
        },
    }
}

fn string(client: &mut Client, name: &[u8], first: u64) -> Result<Page> {
    let [from, to] = [first, first + PAGE_BYTES as u64].map(|it| it.to_string());
    let bytes: Bytes = client.ask(&[b"GETRANGE", name, from.as_bytes(), to.as_bytes()])?;
    let start = start_of(&bytes, PAGE_BYTES);
    let next = (start.len() < bytes.len()).then(|| (first + start.len() as u64).to_string());
    Ok(Page::text(start, next))
}

fn ranked(client: &mut Client, key: &Described, first: u64) -> Result<Page> {
    let end = first + PAGE_ROWS;
    let [from, to] = [first, end - 1].map(|it| it.to_string().into_bytes());
    let (words, columns): (&[&[u8]], &[_]) = match key.kind.as_str() {
        "list" => (&[b"LRANGE", &key.name, &from, &to], &["Index", "Element"]),
        _ => (&[b"ZRANGE", &key.name, &from, &to, b"WITHSCORES"], &["Rank", "Member", "Score"]),
    };
    let items: Vec<Bytes> = client.ask(words)?;
    let rows = items.chunks(columns.len() - 1).zip(first..).map(|(cells, index)| {
        [index.to_string()].into_iter().chain(cells.iter().map(|it| cell(it))).collect()
    });
    let has_more = key.length.map_or(!items.is_empty(), |len| len > end);
    Ok(Page::table(columns, rows, has_more.then(|| end.to_string())))
}

fn scanned(client: &mut Client, key: &Described, cursor: &str) -> Result<Page> {
    let (command, columns): (&[u8], &[_]) = match key.kind.as_str() {
        "set" => (b"SSCAN", &["Member"]),
        _ => (b"HSCAN", &["Field", "Value"]),
    };
    let count = PAGE_ROWS.to_string();
    let (next, items): (String, Vec<Bytes>) =
        client.ask(&[command, &key.name, cursor.as_bytes(), b"COUNT", count.as_bytes()])?;
    let rows = items.chunks(columns.len()).map(|row| row.iter().map(|it| cell(it)).collect());
    let mut page = Page::table(columns, rows, (next != "0").then_some(next));
    if key.kind == "hash" && !items.is_empty() {
        let count = page.rows.len().to_string();
        let mut words = vec![&b"HTTL"[..], &key.name, b"FIELDS", count.as_bytes()];
        words.extend(items.iter().step_by(2).map(Vec::as_slice));
        let ttls = client.try_ask::<Vec<i64>>(&words)?.unwrap_or_default();
        if ttls.iter().any(|&ttl| ttl >= 0) {
            page.columns.push("TTL");
            for (row, ttl) in page.rows.iter_mut().zip(ttls) {
                row.push(if ttl >= 0 { format!("{ttl} s") } else { "none".into() });
            }
        }
    }
    Ok(page)
}

fn stream(client: &mut Client, name: &[u8], first: &str) -> Result<Page> {
    let count = (PAGE_ROWS + 1).to_string();
    let entries: Vec<Value> =
        client.ask(&[b"XRANGE", name, first.as_bytes(), b"+", b"COUNT", count.as_bytes()])?;
    let mut rows = Vec::new();
    for entry in entries {
        let (id, fields): (String, Vec<Bytes>) = parsed(entry)?;
        let pairs = fields.as_chunks().0.iter();
        let lines = pairs.map(|[field, value]| format!("{}: {}", cell(field), cell(value)));
        rows.push(vec![id, lines.collect::<Vec<_>>().join("\n")]);
    }
    let next = rows.split_off(rows.len().min(PAGE_ROWS as usize)).pop().map(|row| row[0].clone());
    Ok(Page::table(&["ID", "Fields"], rows.into_iter(), next))
}

fn array(client: &mut Client, name: &[u8], first: &str) -> Result<Page> {
    const LAST_INDEX: &[u8] = b"18446744073709551614";
    let count = (PAGE_ROWS + 1).to_string();
    let pairs: Vec<Value> =
        client.ask(&[b"ARSCAN", name, first.as_bytes(), LAST_INDEX, b"LIMIT", count.as_bytes()])?;
    let mut rows = Vec::new();
    for pair in pairs {
        let (index, value): (u64, Bytes) = parsed(pair)?;
        rows.push(vec![index.to_string(), cell(&value)]);
    }
    let next = rows.split_off(rows.len().min(PAGE_ROWS as usize)).pop().map(|row| row[0].clone());
    Ok(Page::table(&["Index", "Value"], rows.into_iter(), next))
}

fn document(client: &mut Client, command: &str, key: &Described, path: &str) -> Result<Page> {
    let (name, path) = (&key.name[..], if path.is_empty() { "." } else { path }.as_bytes());
    if key.bytes.is_some_and(|bytes| bytes > MAX_JSON_BYTES) {
        let sizes: Vec<u64> = match client.ask(&[b"JSON.DEBUG", b"MEMORY", name, path])? {
            Value::Int(size) => vec![size as u64],
            sizes => parsed(sizes)?,
        };
        if sizes.iter().sum::<u64>() > MAX_JSON_BYTES {
            return Ok(Page::note("This is too large to show at once. Give the path of a part."));
        }
    }
    let words: &[&[u8]] =
        &[command.as_bytes(), name, b"INDENT", b"  ", b"NEWLINE", b"\n", b"SPACE", b" ", path];
    let text: Bytes = client.ask(words)?;
    let lines = String::from_utf8_lossy(&text);
    // JSON has escapes of its own for what must not be shown as it is.
    let letters =
        lines.chars().map(|letter| match plain(letter.encode_utf8(&mut [0; 4]).as_bytes()) {
            Some(text) => text.to_owned(),
            None => format!("\\u{:04x}", u32::from(letter)),
        });
    Ok(Page { text: Some(letters.collect()), ..Page::default() })
}

fn figures(client: &mut Client, command: &str, name: &[u8]) -> Result<Page> {
    let figures: Vec<(String, Value)> = client.ask(&[command.as_bytes(), name])?;
    let rows = figures.into_iter().map(|(property, figure)| vec![property, figure_text(&figure)]);
    Ok(Page::table(&["Property", "Value"], rows, None))
}

fn figure_text(figure: &Value) -> String {
    match figure {
        Value::Int(number) => number.to_string(),
        Value::SimpleString(text) => text.clone(),
        Value::BulkString(bytes) => cell(bytes),
        Value::Array(items) if !items.is_empty() => {
            let separator = if matches!(items[0], Value::Array(_)) { ", " } else { " " };
            items
                .iter()
                .take(PAGE_ROWS as usize)
                .map(figure_text)
                .collect::<Vec<_>>()
                .join(separator)
        }
        _ => "none".into(),
    }
}
