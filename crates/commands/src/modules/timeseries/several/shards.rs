//! Findings on their way from each shard of a cluster to the node that was asked.

use engine::Shards;
use engine::args::HashedWords;
use engine::prelude::*;
use resp::{Reply, Value};
use timeseries::{Labels, Rows};

use super::super::request::{Request, ShownLabels};
use super::Finding;

/// Has `work` reply to the running command on another thread, with the words that it was sent.
pub(super) fn gather(
    ctx: &mut Context,
    args: Args,
    work: impl FnOnce(&Shards, Args, &mut Reply) -> Result + Send + 'static,
) -> Result {
    let owned: Vec<_> = args.iter().map(|word| word.to_vec()).collect();
    let placement = ctx.step.placement();
    ctx.gather(move |shards, reply| {
        let words: Vec<_> = owned.iter().map(Vec::as_slice).collect();
        work(shards, HashedWords::new(&words, &[], placement).args(), reply)
    })
}

/// One shard's answer: for each series its key, its rows, and the labels that the merge will need.
pub(super) fn send(reply: &mut Reply, request: &Request, findings: &[Finding]) {
    let is_needed = |name: &[u8]| match request.shown_labels {
        _ if request.grouping.is_some_and(|(label, _)| label == name) => true,
        ShownLabels::None => false,
        ShownLabels::All => true,
        ShownLabels::Selected(names) => names.contains(&name),
    };
    reply.array(findings.len());
    for Finding { key, labels, rows } in findings {
        let labels = labels.iter().filter(|(name, _)| is_needed(name));
        reply.array(2 + 2 * labels.clone().count());
        reply.bulk(key);
        reply.bulk(rows.to_bytes());
        labels.flat_map(<[_; 2]>::from).for_each(|text| reply.bulk(text));
    }
}

fn unreadable() -> Error {
    Error::message("a shard's reply cannot be read")
}

fn items(value: Value) -> Result<Vec<Value>> {
    if let Value::Array(items) = value { Ok(items) } else { Err(unreadable()) }
}

/// A list of strings.
fn texts(value: Value) -> Result<Vec<Vec<u8>>> {
    let text = |item| if let Value::Text(text) = item { Ok(text) } else { Err(unreadable()) };
    items(value)?.into_iter().map(text).collect()
}

/// The keys that all shards give for TS.QUERYINDEX, in order.
pub(super) fn ask_for_names(shards: &Shards, args: Args) -> Result<Vec<Vec<u8>>> {
    let mut names = Vec::new();
    for answer in shards.ask(&args)? {
        names.append(&mut texts(answer)?);
    }
    names.sort_unstable();
    Ok(names)
}

/// The findings of all shards, in the order of their keys.
pub(super) fn ask_for_findings(
    shards: &Shards,
    args: Args,
    request: &Request,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for answer in shards.ask(&args)? {
        for series in items(answer)? {
            let [key, rows, labels @ ..] = &texts(series)?[..] else { return Err(unreadable()) };
            let rows = Rows::from_bytes(rows, request.aggregators().len().max(1))
                .ok_or_else(unreadable)?;
            let labels: Labels =
                labels.as_chunks().0.iter().map(|[name, value]| (name, value)).collect();
            findings.push(Finding { key: key[..].into(), labels, rows });
        }
    }
    findings.sort_unstable_by(|a, b| a.key.cmp(&b.key));
    Ok(findings)
}
