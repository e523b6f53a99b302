//! Pages of lists, sorted sets, sets, hashes and arrays.

use std::time::Instant;

use analyzer::live::{Described, parsed};

use super::page::{Cell, Page, Table};
use super::paging::{self, Pager};
use crate::api::Parameters;
use crate::client::Client;
use crate::failure::{Failure, Result};

type Bytes = Vec<u8>;

pub fn ranked(client: &mut Client, key: &Described, asked: &Parameters) -> Result<Page> {
    let is_list = key.kind == "list";
    let total = paging::length(client, key, if is_list { b"LLEN" } else { b"ZCARD" })?;
    let pager = Pager::of_rows(key, asked, total);
    let [from, to] =
        [pager.skipped, pager.skipped + pager.size - 1].map(|it| it.to_string().into_bytes());
    let (words, columns): (&[&[u8]], &[_]) = match is_list {
        true => (&[b"LRANGE", &key.name, &from, &to], &["Index", "Element"]),
        false => (&[b"ZRANGE", &key.name, &from, &to, b"WITHSCORES"], &["Rank", "Member", "Score"]),
    };
    let items: Vec<Bytes> = client.ask(words)?;
    let rows = items.chunks(columns.len() - 1).zip(pager.skipped..).map(|(cells, index)| {
        [Cell::figure(index)].into_iter().chain(cells.iter().map(|it| Cell::of(it))).collect()
    });
    let mut table = Table::new("", columns, rows.collect());
    if !is_list {
        add_deadlines(client, key, items.iter().step_by(2), &mut table)?;
    }
    Ok(Page::table(table, Some(pager)))
}

pub fn scanned(client: &mut Client, key: &Described, asked: &Parameters) -> Result<Page> {
    let (length, scan, columns): (&[u8], &[u8], &[_]) = match key.kind.as_str() {
        "set" => (b"SCARD", b"SSCAN", &["Member"]),
        _ => (b"HLEN", b"HSCAN", &["Field", "Value"]),
    };
    let mut pager = Pager::of_rows(key, asked, paging::length(client, key, length)?);
    // A batch may have any size, so a position is a cursor and how many of its rows to pass over.
    let (mut cursor, mut skip) = match &*asked.from {
        "" => (0, pager.skipped),
        from => position(from).ok_or(Failure::bad_request("This is not the address of a page."))?,
    };
    let (began, count, mut rows) = (Instant::now(), pager.size.to_string(), Vec::new());
    while pager.next.is_none() {
        paging::check_time(began)?;
        let (next, items): (u64, Vec<Bytes>) = client.ask(&[
            scan,
            &key.name,
            cursor.to_string().as_bytes(),
            b"COUNT",
            count.as_bytes(),
        ])?;
        let batch = items.chunks(columns.len());
        let passed = skip.min(batch.len() as u64);
        for (index, row) in batch.enumerate().skip(passed as usize) {
            let here = || format!("{cursor}.{index}");
            if rows.len() as u64 == pager.size {
                pager.next = Some(here());
                break;
            }
            pager.from.get_or_insert_with(here);
            rows.push(row.to_vec());
        }
        cursor = next;
        skip -= passed;
        if cursor == 0 {
            break;
        }
    }
    let cells = rows.iter().map(|row| row.iter().map(|it| Cell::of(it)).collect());
    let mut table = Table::new("", columns, cells.collect());
    add_deadlines(client, key, rows.iter().map(|row| &row[0]), &mut table)?;
    Ok(Page::table(table, Some(pager)))
}

fn position(text: &str) -> Option<(u64, u64)> {
    let (cursor, skip) = text.split_once('.')?;
    cursor.parse().ok().zip(skip.parse().ok())
}

/// Adds a column if any of the rows' members has a deadline.
fn add_deadlines<'a>(
    client: &mut Client,
    key: &'a Described,
    members: impl Iterator<Item = &'a Bytes>,
    table: &mut Table,
) -> Result<()> {
    let (command, keyword) = match key.kind.as_str() {
        "hash" => ("hpttl", "FIELDS"),
        "set" => ("spttl", "MEMBERS"),
        _ => ("zpttl", "MEMBERS"),
    };
    let count = table.rows.len().to_string();
    let mut words = vec![command.as_bytes(), &key.name, keyword.as_bytes(), count.as_bytes()];
    for member in members {
        words.push(member);
    }
    if table.rows.is_empty() || !client.may(command, &words[1..]) {
        return Ok(());
    }
    let ttls = client.try_ask::<Vec<i64>>(&words)?.unwrap_or_default();
    if ttls.iter().any(|&ttl| ttl >= 0) {
        table.columns.push("TTL");
        for (row, ttl) in table.rows.iter_mut().zip(ttls) {
            row.push(Cell::Ttl { ttl_ms: (ttl >= 0).then_some(ttl) });
        }
    }
    Ok(())
}

pub fn array(client: &mut Client, key: &Described, asked: &Parameters) -> Result<Page> {
    const LAST_INDEX: &[u8] = b"18446744073709551614";
    let mut pager = Pager::of_rows(key, asked, paging::length(client, key, b"ARCOUNT")?);
    let rows = paging::walk(&mut pager, asked, "0", |first, count| {
        let count = count.to_string();
        let words =
            [b"ARSCAN", &key.name[..], first.as_bytes(), LAST_INDEX, b"LIMIT", count.as_bytes()];
        let row = |pair| {
            let (index, value): (u64, Bytes) = parsed(pair)?;
            Ok((index.to_string(), vec![Cell::figure(index), Cell::of(&value)]))
        };
        client.ask::<Vec<redis::Value>>(&words)?.into_iter().map(row).collect()
    })?;
    Ok(Page::table(Table::new("", &["Index", "Value"], rows), Some(pager)))
}
