//! Cutting a value into numbered pages, also where its commands only go on from a position.

use std::time::{Duration, Instant};

use analyzer::live::Described;
use serde::Serialize;

use super::page::Cell;
use crate::api::Parameters;
use crate::client::Client;
use crate::failure::{Failure, Result};

pub const TEXT_BYTES: u64 = 64 * 1024;
pub const PAGE_ROWS: u64 = 100;
/// About how much one reply should have. A value with large elements gets shorter pages.
const REPLY_BYTES: u64 = 4 << 20;
const MAX_JUMP_TIME: Duration = Duration::from_secs(8);

#[derive(Serialize)]
pub struct Pager {
    /// Of this page, from 1.
    pub number: u64,
    pub pages: u64,
    /// These three count rows, or the bytes of a text.
    pub size: u64,
    pub skipped: u64,
    pub total: u64,
    /// Where this page and the next begin. With that, no walk from the start is needed.
    pub from: Option<String>,
    pub next: Option<String>,
}

impl Pager {
    /// A page past either end is the page at that end.
    pub fn new(asked: u32, size: u64, total: u64) -> Self {
        let pages = total.div_ceil(size).max(1);
        let number = u64::from(asked).clamp(1, pages);
        Self { number, pages, size, skipped: (number - 1) * size, total, from: None, next: None }
    }

    pub fn of_rows(key: &Described, asked: &Parameters, total: u64) -> Self {
        let row_bytes = key.bytes.unwrap_or(0) / total.max(1);
        let size = [PAGE_ROWS, 10].into_iter().find(|rows| rows * row_bytes <= REPLY_BYTES);
        Self::new(asked.page, size.unwrap_or(1), total)
    }
}

/// If the key's length is not known, its command has been refused. Asking again tells why.
pub fn length(client: &mut Client, key: &Described, command: &[u8]) -> Result<u64> {
    key.length.map_or_else(|| Ok(client.ask(&[command, &key.name])?), Ok)
}

/// A page of text from the start of `bytes`. A letter on a boundary belongs to the earlier page.
pub fn whole_letters(bytes: &[u8], is_first: bool) -> &[u8] {
    let boundary = |at: usize| {
        let rest = bytes.iter().skip(at).take(3).take_while(|&byte| byte & 0xc0 == 0x80);
        bytes.len().min(at + rest.count())
    };
    &bytes[if is_first { 0 } else { boundary(0) }..boundary(TEXT_BYTES as usize)]
}

/// A row, with the position from which a walk would give it first.
pub type Placed = (String, Vec<Cell>);

/// The rows of a page, for a value that is read from a position on. `read` gives up to so many rows
/// from a position, and `start` is that of the first row.
pub fn walk(
    pager: &mut Pager,
    asked: &Parameters,
    start: &str,
    mut read: impl FnMut(&str, u64) -> Result<Vec<Placed>>,
) -> Result<Vec<Vec<Cell>>> {
    let (mut position, mut skip) = match &*asked.from {
        "" => (start.to_owned(), pager.skipped),
        from => (from.to_owned(), 0),
    };
    let began = Instant::now();
    while skip > 0 {
        check_time(began)?;
        let stride = skip.min(pager.size * 5);
        let Some((next, _)) = read(&position, stride + 1)?.into_iter().nth(stride as usize) else {
            return Ok(Vec::new());
        };
        position = next;
        skip -= stride;
    }
    let mut rows = read(&position, pager.size + 1)?;
    pager.from = rows.first().map(|row| row.0.clone());
    pager.next = rows.get(pager.size as usize).map(|row| row.0.clone());
    rows.truncate(pager.size as usize);
    Ok(rows.into_iter().map(|row| row.1).collect())
}

pub fn check_time(began: Instant) -> Result<()> {
    if began.elapsed() > MAX_JUMP_TIME {
        let advice =
            "This page is too far in to jump to. Choose a nearer one, and go on from there.";
        return Err(Failure::bad_request(advice));
    }
    Ok(())
}

#[test]
fn pages_of_text_add_up_to_it() {
    for text in ["é", "文", "😀", "a😀文"].map(|it| it.repeat(70_000)) {
        let starts = (0..text.len()).step_by(TEXT_BYTES as usize);
        let parts = starts.map(|at| whole_letters(&text.as_bytes()[at..], at == 0));
        assert_eq!(parts.map(|part| str::from_utf8(part).unwrap()).collect::<String>(), text);
    }
}
