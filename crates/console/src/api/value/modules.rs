//! The modules' types. Each shows what its [`Preview`] names, so a new type needs nothing here. Some
//! add their contents to that.

use analyzer::live::{Described, Link, command, parsed};
use analyzer::text::{meant, shown};
use redis::Value;
use store::Preview;

use super::document;
use super::page::{Cell, Chart, Page, Table};
use super::paging::{self, PAGE_ROWS, Pager};
use crate::api::Parameters;
use crate::api::reply::to_object;
use crate::client::Client;
use crate::failure::Result;

const CHART_POINTS: u64 = 300;
const QUANTILES: [&str; 9] = ["0", "0.01", "0.1", "0.25", "0.5", "0.75", "0.9", "0.99", "1"];

type Bytes = Vec<u8>;

pub fn page(client: &mut Client, key: &Described, asked: &Parameters) -> Result<Page> {
    let types = client.site.backend.module_types();
    let figures: Value = match types.iter().find(|it| it.0 == key.kind).map(|it| it.1) {
        Some(Preview::Json(command)) => return document::page(client, command, key, asked),
        Some(Preview::Figures(command)) => client.ask(&[command.as_bytes(), &key.name])?,
        Some(Preview::Count(command)) => {
            let count = client.ask(&[command.as_bytes(), &key.name])?;
            Value::Array(vec![Value::SimpleString("Entries".into()), count])
        }
        None => {
            return Ok(Page {
                note: Some("The console cannot show this type."),
                ..Page::default()
            });
        }
    };
    let properties = Table::new("Properties", &["Property", "Value"], pairs(&figures));
    let figures = to_object(&figures);
    let figure = |name: &str| figures.get(name).and_then(|it| it.as_u64()).unwrap_or(0);
    let contents = match key.kind.as_str() {
        "TSDB-TYPE" => {
            let span = figure("lastTimestamp").saturating_sub(figure("firstTimestamp"));
            series(client, key, asked, figure("totalSamples"), span)
        }
        "vectorset" => vectors(client, key, asked, figure("size")),
        "TopK-TYPE" => top_items(client, key, asked),
        "TDIS-TYPE" => quantiles(client, key),
        "trietype0" => suggestions(client, key),
        _ => return Ok(Page::table(properties, None)),
    }?;
    Ok(Page { summaries: vec![properties], ..contents })
}

/// A row for each two items of a reply.
fn pairs(reply: &Value) -> Vec<Vec<Cell>> {
    let pairs = reply.as_sequence().unwrap_or_default().chunks(2);
    pairs.map(|pair| pair.iter().map(Cell::of_reply).collect()).collect()
}

fn samples(client: &mut Client, words: &[&[u8]]) -> Result<Vec<(u64, String)>> {
    client.ask::<Vec<Value>>(words)?.into_iter().map(|sample| Ok(parsed(sample)?)).collect()
}

fn series(
    client: &mut Client,
    key: &Described,
    asked: &Parameters,
    total: u64,
    span: u64,
) -> Result<Page> {
    let mut pager = Pager::new(asked.page, PAGE_ROWS, total);
    let rows = paging::walk(&mut pager, asked, "+", |newest, count| {
        let count = count.to_string();
        let words =
            [b"TS.REVRANGE", &key.name[..], b"-", newest.as_bytes(), b"COUNT", count.as_bytes()];
        let row = |(time, value): (u64, String)| {
            (time.to_string(), vec![Cell::Time { time }, Cell::figure(time), Cell::Text(value)])
        };
        Ok(samples(client, &words)?.into_iter().map(row).collect())
    })?;
    let table = Table::new("Samples, newest first", &["Time", "Timestamp", "Sample"], rows);

    let bucket_ms = (total > CHART_POINTS).then(|| span.div_ceil(CHART_POINTS).max(1));
    let bucket = bucket_ms.unwrap_or(1).to_string();
    // An average alone would hide the spikes.
    let names: &[_] = if bucket_ms.is_some() { &["avg", "max", "min"] } else { &["value"] };
    let mut lines = Vec::new();
    for &name in names {
        let mut words = vec![b"TS.RANGE", &key.name[..], b"-", b"+"];
        if bucket_ms.is_some() {
            words.extend([b"AGGREGATION", name.as_bytes(), bucket.as_bytes()]);
        }
        let point = |(time, value): (u64, String)| (time, value.parse().unwrap_or(f64::NAN));
        lines.push((name, samples(client, &words)?.into_iter().map(point).collect()));
    }
    let chart = (total > 0).then_some(Chart { bucket_ms, lines });
    Ok(Page { chart, ..Page::table(table, Some(pager)) })
}

fn vectors(client: &mut Client, key: &Described, asked: &Parameters, total: u64) -> Result<Page> {
    let mut pager = Pager::new(asked.page, PAGE_ROWS / 4, total);
    let mut rows = paging::walk(&mut pager, asked, "-", |first, count| {
        let count = count.to_string();
        let names: Vec<Bytes> =
            client.ask(&[b"VRANGE", &key.name, &meant(first), b"+", count.as_bytes()])?;
        let row = |name: &Bytes| (format!("[{}", shown(name)), vec![Cell::Text(shown(name))]);
        Ok(names.iter().map(row).collect())
    })?;
    for row in &mut rows {
        let Cell::Text(name) = &row[0] else { continue };
        let name = meant(name);
        let questions = [&b"VEMB"[..], b"VGETATTR"].map(|it| command(&[it, &key.name, &name]));
        let (vector, attributes): (Option<Vec<f32>>, Value) =
            parsed(Value::Array(client.pipeline(&questions)?))?;
        let numbers: Vec<_> = vector.iter().flatten().map(f32::to_string).collect();
        row.extend([Cell::Text(numbers.join(" ")), Cell::of_reply(&attributes)]);
    }
    Ok(Page::table(Table::new("Elements", &["Name", "Vector", "Attributes"], rows), Some(pager)))
}

fn top_items(client: &mut Client, key: &Described, asked: &Parameters) -> Result<Page> {
    let rows = pairs(&client.ask(&[b"TOPK.LIST", &key.name, b"WITHCOUNT"])?);
    let pager = Pager::new(asked.page, PAGE_ROWS, rows.len() as u64);
    let rows = rows.into_iter().skip(pager.skipped as usize).take(PAGE_ROWS as usize);
    Ok(Page::table(Table::new("Top items", &["Item", "Count"], rows.collect()), Some(pager)))
}

fn quantiles(client: &mut Client, key: &Described) -> Result<Page> {
    let words = [&[b"TDIGEST.QUANTILE", &key.name[..]][..], &QUANTILES.map(str::as_bytes)].concat();
    let values = QUANTILES.iter().zip(client.ask::<Vec<Value>>(&words)?);
    let rows = values.map(|(quantile, value)| vec![Cell::figure(quantile), Cell::of_reply(&value)]);
    Ok(Page::table(Table::new("Quantiles", &["Quantile", "Value"], rows.collect()), None))
}

fn suggestions(client: &mut Client, key: &Described) -> Result<Page> {
    let most = PAGE_ROWS.to_string();
    let best: Vec<Bytes> = client.ask(&[b"FT.SUGGET", &key.name, b"", b"MAX", most.as_bytes()])?;
    let rows = best.iter().map(|it| vec![Cell::of(it)]).collect();
    Ok(Page::table(Table::new(&format!("The best, up to {most}"), &["Suggestion"], rows), None))
}
