//! What a page of a value is made of. The browser draws these parts without knowing the type.

use std::hash::{DefaultHasher, Hash, Hasher};

use analyzer::text::{plain, shown};
use redis::Value;
use serde::Serialize;

use super::paging::{Pager, TEXT_BYTES, whole_letters};
use crate::failure::{Failure, Result};

const MAX_CELL_BYTES: usize = 512;

#[derive(Hash, Serialize)]
#[serde(untagged)]
pub enum Cell {
    Text(String),
    /// The start of a long text, and the id under which to ask for all of it.
    Cut {
        start: String,
        bytes: usize,
        id: String,
    },
    /// The time that is left, if there is a deadline.
    Ttl {
        ttl_ms: Option<i64>,
    },
    /// A Unix millisecond.
    Time {
        time: u64,
    },
    Span {
        millis: u64,
    },
    Size {
        size: u64,
    },
    /// A part of a document.
    Link {
        label: String,
        path: String,
    },
}

impl Cell {
    pub fn of(bytes: &[u8]) -> Self {
        Self::Text(text_of(bytes))
    }

    pub fn figure(figure: impl ToString) -> Self {
        Self::Text(figure.to_string())
    }

    pub fn of_reply(reply: &Value) -> Self {
        Self::Text(reply_text(reply))
    }

    pub fn cut(self, id: String) -> Self {
        match self {
            Self::Text(text) if text.len() > MAX_CELL_BYTES => {
                let start = text[..text.floor_char_boundary(MAX_CELL_BYTES)].into();
                Self::Cut { start, bytes: text.len(), id }
            }
            cell => cell,
        }
    }
}

/// Text as it is, and anything else with escapes.
pub fn text_of(bytes: &[u8]) -> String {
    plain(bytes).map_or_else(|| shown(bytes), String::from)
}

fn reply_text(reply: &Value) -> String {
    match reply {
        Value::Int(number) => number.to_string(),
        Value::SimpleString(text) => text.clone(),
        Value::BulkString(bytes) => text_of(bytes),
        Value::Array(items) if !items.is_empty() => {
            let separator = if matches!(items[0], Value::Array(_)) { ", " } else { " " };
            items.iter().map(reply_text).collect::<Vec<_>>().join(separator)
        }
        _ => "none".into(),
    }
}

#[derive(Default, Serialize)]
pub struct Table {
    pub title: String,
    pub columns: Vec<&'static str>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(title: &str, columns: &[&'static str], rows: Vec<Vec<Cell>>) -> Self {
        Self { title: title.into(), columns: columns.into(), rows }
    }

    /// Each cell with an id. That depends on what starts the row rather than on its position, which
    /// a write may have changed by the time that the cell is asked for.
    fn cells(&mut self) -> impl Iterator<Item = (String, &mut Cell)> {
        let title = &self.title;
        self.rows.iter_mut().flat_map(move |row| {
            let mut hasher = DefaultHasher::new();
            (title, row.first()).hash(&mut hasher);
            let hash = hasher.finish();
            row.iter_mut()
                .enumerate()
                .map(move |(column, cell)| (format!("{hash:x}-{column}"), cell))
        })
    }
}

#[derive(Serialize)]
pub struct Chart {
    /// The time that each point covers, or none if the points are the samples.
    pub bucket_ms: Option<u64>,
    /// Each with its name, and its times and values.
    pub lines: Vec<(&'static str, Vec<(u64, f64)>)>,
}

#[derive(Default, Serialize)]
pub struct Page {
    pub chart: Option<Chart>,
    /// Tables about the whole value, which are the same on every page.
    pub summaries: Vec<Table>,
    pub text: Option<String>,
    /// The text is binary, and so is in escapes.
    pub is_escaped: bool,
    /// It is a document, and so takes a path.
    pub is_json: bool,
    #[serde(flatten)]
    pub table: Table,
    pub note: Option<&'static str>,
    pub pager: Option<Pager>,
}

impl Page {
    pub fn table(table: Table, pager: Option<Pager>) -> Self {
        Self { table, pager, ..Self::default() }
    }

    /// One page of a text that is at hand.
    pub fn text(text: &str, number: u32) -> Self {
        let pager = Pager::new(number, TEXT_BYTES, text.len() as u64);
        let part = whole_letters(&text.as_bytes()[pager.skipped as usize..], pager.skipped == 0);
        Self {
            text: Some(String::from_utf8_lossy(part).into()),
            pager: Some(pager),
            ..Self::default()
        }
    }

    fn cells(&mut self) -> impl Iterator<Item = (String, &mut Cell)> {
        self.summaries.iter_mut().chain([&mut self.table]).flat_map(Table::cells)
    }

    pub fn with_long_cells_cut(mut self) -> Self {
        for (id, cell) in self.cells() {
            *cell = std::mem::replace(cell, Cell::Text(String::new())).cut(id);
        }
        self
    }

    /// A part of the full text of one of its cells.
    pub fn cell(mut self, wanted: &str, part: u32) -> Result<Self> {
        match self.cells().find(|(id, _)| id == wanted) {
            Some((_, Cell::Text(text))) => Ok(Self::text(text, part)),
            _ => Err(Failure::not_found("This field is no longer on its page.")),
        }
    }
}
