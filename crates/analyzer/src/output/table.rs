//! Columns for a terminal. Names come last, as nobody can tell how wide they will be drawn.

use std::io::{self, Write};

use crate::Report;
use crate::report::{Group, ListedKey, Totals};
use crate::text::count;

const BAR_WIDTH: u128 = 30;
const MAX_NAME_LETTERS: usize = 120;

fn size(bytes: u64) -> String {
    let unit = (bytes.checked_ilog2().unwrap_or(0) / 10).min(4) as usize;
    let scaled = bytes as f64 / (1_u64 << (10 * unit)) as f64;
    format!("{scaled:.*} {}", unit.min(1), ["B", "KB", "MB", "GB", "TB"][unit])
}

fn share(part: u64, whole: u64) -> String {
    format!("{:.1}%", part as f64 * 100.0 / whole.max(1) as f64)
}

fn lifetime(ttl_ms: Option<i64>) -> String {
    match ttl_ms.map(|millis| (millis, millis / 1000)) {
        None => "none".into(),
        Some((..=0, _)) => "overdue".into(),
        Some((_, seconds @ ..120)) => format!("{seconds} s"),
        Some((_, seconds @ ..7200)) => format!("{} min", seconds / 60),
        Some((_, seconds @ ..172_800)) => format!("{} h", seconds / 3600),
        Some((_, seconds)) => format!("{} d", seconds / 86_400),
    }
}

fn keys_and_size(totals: Totals) -> String {
    let noun = if totals.keys == 1 { "key" } else { "keys" };
    format!("{} {noun}, {}", count(totals.keys), size(totals.bytes))
}

fn groups(out: &mut dyn Write, title: &str, groups: &[Group], whole: Totals) -> io::Result<()> {
    writeln!(out, "\n{title:<18}{:>11}{:>8}{:>13}", "bytes", "share", "keys")?;
    let most = groups.iter().map(|group| group.totals.keys).max().unwrap_or(0);
    for Group { name, totals } in groups.iter().filter(|group| group.totals.keys > 0) {
        let bar = "■".repeat((u128::from(totals.keys) * BAR_WIDTH).div_ceil(most.into()) as usize);
        let (keys, bytes) = (count(totals.keys), size(totals.bytes));
        let share = share(totals.bytes, whole.bytes);
        writeln!(out, "  {name:<16}{bytes:>11}{share:>8}{keys:>13}  {bar}")?;
    }
    Ok(())
}

fn keys(out: &mut dyn Write, keys: &[ListedKey]) -> io::Result<()> {
    let mut row = |[bytes, length, ttl, db, kind, name]: [&str; 6]| {
        let cut = if name.chars().count() > MAX_NAME_LETTERS { "…" } else { "" };
        let name = format!("{name:.MAX_NAME_LETTERS$}{cut}");
        writeln!(out, "{bytes:>11}{length:>13}{ttl:>9}{db:>4}  {kind:<9}  {name}")
    };
    row(["bytes", "length", "TTL", "db", "type", "name"])?;
    keys.iter().try_for_each(|key| {
        let (length, db) = (key.length.map_or("-".into(), count), key.db.to_string());
        row([&size(key.bytes), &length, &lifetime(key.ttl_ms), &db, &key.r#type, &key.name])
    })
}

pub fn table(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let whole = report.totals;
    let lasting = share(whole.keys_without_ttl, whole.keys);
    writeln!(out, "{}: {}, {lasting} without a TTL", report.source, keys_and_size(whole))?;
    if !report.cluster.is_empty() {
        let primaries = report.cluster.iter().filter(|node| !node.slots.is_empty()).count();
        writeln!(out, "A cluster. Primaries read: {primaries}.")?;
    }
    report.notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
    if whole.keys == 0 {
        return Ok(());
    }
    groups(out, "By type", &report.types, whole)?;
    groups(out, "By size", &report.sizes, whole)?;
    groups(out, "By expiry", &report.expiry, whole)?;
    writeln!(out, "\nBiggest keys")?;
    keys(out, &report.biggest)?;

    if !report.prefixes.is_empty() {
        writeln!(out, "\nPrefixes\n{:>11}{:>8}{:>13}{:>8}", "bytes", "share", "keys", "no TTL")?;
    }
    for prefix in &report.prefixes {
        let (totals, mark) = (prefix.totals, if prefix.is_lower_bound { "≥" } else { "" });
        let [bytes, keys] =
            [size(totals.bytes), count(totals.keys)].map(|it| format!("{mark}{it}"));
        let lasting = share(totals.keys_without_ttl, totals.keys);
        let (share, indent) = (share(totals.bytes, whole.bytes), "  ".repeat(prefix.depth));
        writeln!(out, "{bytes:>11}{share:>8}{keys:>13}{lasting:>8}{indent}{}", prefix.name)?;
    }
    for finding in &report.findings {
        writeln!(out, "\n! {}: {}", finding.title, keys_and_size(finding.totals))?;
        writeln!(out, "  {}", finding.advice)?;
        keys(out, &finding.examples)?;
    }
    if report.findings.is_empty() {
        writeln!(out, "\nNo bad habits were found.")?;
    }
    Ok(())
}
