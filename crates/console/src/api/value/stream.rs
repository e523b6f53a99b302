//! A stream's entries, newest first, and how far its consumers are.

use std::collections::HashMap;

use analyzer::live::{Described, parsed};
use redis::Value;

use super::page::{Cell, Page, Table, text_of};
use super::paging::{self, Pager};
use crate::api::Parameters;
use crate::client::Client;
use crate::failure::Result;

/// For the groups, and for the consumers of all of them.
const MAX_ROWS: usize = 100;
const PENDING_OF_A_GROUP: &str = "10";

type Bytes = Vec<u8>;
type Fields = HashMap<String, Value>;

pub fn page(client: &mut Client, key: &Described, asked: &Parameters) -> Result<Page> {
    let mut pager = Pager::of_rows(key, asked, paging::length(client, key, b"XLEN")?);
    let rows = paging::walk(&mut pager, asked, "+", |newest, count| {
        let count = count.to_string();
        let words =
            [b"XREVRANGE", &key.name[..], newest.as_bytes(), b"-", b"COUNT", count.as_bytes()];
        client.ask::<Vec<Value>>(&words)?.into_iter().map(entry).collect()
    })?;
    let table = Table::new("Entries, newest first", &["ID", "Fields"], rows);
    Ok(Page { summaries: consumption(client, &key.name)?, ..Page::table(table, Some(pager)) })
}

fn entry(reply: Value) -> Result<paging::Placed> {
    let (id, fields): (String, Vec<Bytes>) = parsed(reply)?;
    let pairs = fields.as_chunks().0.iter();
    let lines = pairs.map(|[field, value]| format!("{}: {}", text_of(field), text_of(value)));
    let cells = vec![Cell::figure(&id), Cell::Text(lines.collect::<Vec<_>>().join("\n"))];
    Ok((id, cells))
}

/// What a user may not read is left out.
fn list(client: &mut Client, command: &str, arguments: &[&[u8]]) -> Result<Vec<Value>> {
    if !client.may(command, arguments) {
        return Ok(Vec::new());
    }
    let words: Vec<_> =
        command.split('|').map(str::as_bytes).chain(arguments.iter().copied()).collect();
    Ok(client.try_ask(&words)?.unwrap_or_default())
}

fn cell(fields: &Fields, name: &str) -> Cell {
    match fields.get(name) {
        // That is the lag after entries have been deleted from the middle.
        None | Some(Value::Nil) => Cell::figure("unknown"),
        Some(value) => Cell::of_reply(value),
    }
}

fn consumption(client: &mut Client, stream: &[u8]) -> Result<Vec<Table>> {
    let mut groups =
        Table::new("Groups", &["Group", "Consumers", "Pending", "Lag", "Last delivered"], vec![]);
    let mut consumers =
        Table::new("Consumers", &["Consumer", "Of group", "Pending", "Idle"], vec![]);
    let title = format!("Pending entries, the oldest {PENDING_OF_A_GROUP} of each group");
    let mut pending =
        Table::new(&title, &["ID", "Of group", "Consumer", "Idle", "Deliveries"], vec![]);

    for (index, group) in list(client, "xinfo|groups", &[stream])?.into_iter().enumerate() {
        let group: Fields = parsed(group)?;
        let figures = ["name", "consumers", "pending", "lag", "last-delivered-id"];
        groups.rows.push(figures.map(|name| cell(&group, name)).into());
        if index >= MAX_ROWS {
            continue;
        }
        let name: Bytes = parsed(group.get("name").cloned().unwrap_or_default())?;
        for consumer in list(client, "xinfo|consumers", &[stream, &name])? {
            let consumer: Fields = parsed(consumer)?;
            let idle =
                Cell::Span { millis: parsed(consumer.get("idle").cloned().unwrap_or_default())? };
            consumers.rows.push(vec![
                cell(&consumer, "name"),
                Cell::of(&name),
                cell(&consumer, "pending"),
                idle,
            ]);
        }
        for entry in
            list(client, "xpending", &[stream, &name, b"-", b"+", PENDING_OF_A_GROUP.as_bytes()])?
        {
            let (id, consumer, millis, deliveries): (String, Bytes, u64, u64) = parsed(entry)?;
            let (idle, deliveries) = (Cell::Span { millis }, Cell::figure(deliveries));
            pending.rows.push(vec![
                Cell::Text(id),
                Cell::of(&name),
                Cell::of(&consumer),
                idle,
                deliveries,
            ]);
        }
    }
    for table in [&mut groups, &mut consumers].into_iter().filter(|it| it.rows.len() > MAX_ROWS) {
        table.title += &format!(", the first {MAX_ROWS} of {}", table.rows.len());
        table.rows.truncate(MAX_ROWS);
    }
    Ok([groups, consumers, pending].into_iter().filter(|table| !table.rows.is_empty()).collect())
}
