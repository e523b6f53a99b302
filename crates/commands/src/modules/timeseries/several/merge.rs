//! The reply to a command on several series, from findings in the order of their keys.

use std::collections::BTreeMap;

use engine::expect_work;
use resp::Reply;
use timeseries::{Aggregator, Labels, reduce};

use super::super::replies::{
    reply_labels, reply_last_row, reply_rows, start_entry, start_nested_map,
};
use super::super::request::{Request, ShownLabels};
use super::Finding;

fn reply_shown(reply: &mut Reply, shown: ShownLabels, labels: &Labels) {
    match shown {
        ShownLabels::None => start_nested_map(reply, 0),
        ShownLabels::All => reply_labels(reply, labels.iter().map(|(name, it)| (name, Some(it)))),
        ShownLabels::Selected(names) => {
            reply_labels(reply, names.iter().map(|&name| (name, labels.get(name))));
        }
    }
}

/// RESP3 has each fact about a result as a map of one list.
fn reply_fact<T: AsRef<[u8]>>(reply: &mut Reply, name: &str, list: &[T]) {
    reply.map(1);
    reply.bulk(name);
    reply.bulks(list.iter());
}

pub(super) fn reply_names(reply: &mut Reply, names: &[impl AsRef<[u8]>]) {
    reply.set(names.len());
    names.iter().for_each(|name| reply.bulk(name));
}

pub(super) fn reply_last_samples(reply: &mut Reply, request: &Request, findings: &[Finding]) {
    start_nested_map(reply, findings.len());
    for Finding { key, labels, rows } in findings {
        start_entry(reply, key, 2);
        reply_shown(reply, request.shown_labels, labels);
        reply_last_row(reply, rows);
    }
}

pub(super) fn reply_ranges(reply: &mut Reply, request: &Request, findings: &[Finding]) {
    expect_work(findings.iter().map(|finding| finding.rows.value_count()).sum());
    if let Some((label, reducer)) = request.grouping {
        return reply_groups(reply, request, findings, label, reducer);
    }
    let aggregators: Vec<_> = request.aggregators().iter().map(|it| it.name()).collect();
    start_nested_map(reply, findings.len());
    for Finding { key, labels, rows } in findings {
        start_entry(reply, key, if reply.is_resp3() { 3 } else { 2 });
        reply_shown(reply, request.shown_labels, labels);
        if reply.is_resp3() {
            reply_fact(reply, "aggregators", &aggregators);
        }
        reply_rows(reply, rows, request.query.is_reversed);
    }
}

/// A series without the label is in no group.
fn reply_groups(
    reply: &mut Reply,
    request: &Request,
    findings: &[Finding],
    label: &[u8],
    reducer: Aggregator,
) {
    let mut groups = BTreeMap::<_, (Vec<&[u8]>, Vec<_>)>::new();
    for finding in findings {
        if let Some(value) = finding.labels.get(label) {
            let (keys, series) = groups.entry(value).or_default();
            keys.push(&finding.key);
            series.push(&finding.rows);
        }
    }
    start_nested_map(reply, groups.len());
    for (value, (keys, series)) in groups {
        let mut rows = reduce(&series, reducer);
        rows.keep(request.query.count, request.query.is_reversed);
        start_entry(reply, &[label, b"=", value].concat(), if reply.is_resp3() { 4 } else { 2 });
        if reply.is_resp3() {
            reply_shown(reply, request.shown_labels, &[(label, value)].into_iter().collect());
            reply_fact(reply, "reducers", &[reducer.name()]);
            reply_fact(reply, "sources", &keys);
        } else {
            let (name, sources) = (reducer.name().as_bytes(), keys.join(&b','));
            let labels = [(label, value), (b"__reducer__", name), (b"__source__", &sources)];
            reply_shown(reply, request.shown_labels, &labels.into_iter().collect());
        }
        reply_rows(reply, &rows, request.query.is_reversed);
    }
}
