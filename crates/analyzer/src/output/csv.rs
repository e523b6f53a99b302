//! One table, in which the first column says what a row is about.

use std::io::{self, Write};

use csv::{QuoteStyle, WriterBuilder};
use serde::Serialize;

use crate::Report;
use crate::report::{ListedKey, Totals};

#[derive(Default, Serialize)]
struct Row {
    section: String,
    name: String,
    db: Option<u32>,
    r#type: String,
    keys: Option<u64>,
    bytes: Option<u64>,
    keys_without_ttl: Option<u64>,
    length: Option<u64>,
    ttl_ms: Option<i64>,
}

/// A spreadsheet takes what follows an apostrophe as text.
fn inert(text: &str) -> String {
    let could_be_formula =
        text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠', '\'']);
    if could_be_formula { format!("'{text}") } else { text.into() }
}

impl Row {
    fn named(section: &str, name: &str) -> Self {
        Self { section: section.into(), name: inert(name), ..Self::default() }
    }

    fn of_totals(section: &str, name: &str, totals: Totals) -> Self {
        let (keys, bytes) = (Some(totals.keys), Some(totals.bytes));
        let keys_without_ttl = Some(totals.keys_without_ttl);
        Self { keys, bytes, keys_without_ttl, ..Self::named(section, name) }
    }

    fn of_key(section: &str, key: &ListedKey) -> Self {
        let ListedKey { length, ttl_ms, .. } = *key;
        let (db, r#type, bytes) = (Some(key.db), inert(&key.r#type), Some(key.bytes));
        Self { db, r#type, bytes, length, ttl_ms, ..Self::named(section, &key.name) }
    }
}

pub fn csv(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut rows = vec![Row::of_totals("total", &report.source, report.totals)];
    rows.extend(report.notes.iter().map(|note| Row::named("note", note)));
    for (section, groups) in
        [("type", &report.types), ("size", &report.sizes), ("expiry", &report.expiry)]
    {
        rows.extend(groups.iter().map(|it| Row::of_totals(section, &it.name, it.totals)));
    }
    rows.extend(report.biggest.iter().map(|key| Row::of_key("biggest", key)));
    for prefix in &report.prefixes {
        let section = if prefix.is_lower_bound { "prefix-lower-bound" } else { "prefix" };
        rows.push(Row::of_totals(section, &prefix.name, prefix.totals));
    }
    for finding in &report.findings {
        rows.push(Row::of_totals("finding", finding.id, finding.totals));
        rows.extend(finding.examples.iter().map(|key| Row::of_key(finding.id, key)));
    }
    // Without this mark, Excel reads the names in the local code page.
    out.write_all("\u{feff}".as_bytes())?;
    let mut writer = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(out);
    rows.into_iter().try_for_each(|row| writer.serialize(row))?;
    writer.flush()
}
