//! Finding this server's series by their labels, as of one instant.

use std::sync::Arc;

use engine::prelude::*;
use store::{Conflict, STRIPES};
use timeseries::{Filter, LabelIndex, Rows, Sample, Series};

use super::super::request::Request;
use super::super::ties::{Name, glance, latest};
use super::super::{error, existing, expect_work_on_samples};
use super::Finding;

/// So many keys are in most stripes, and taking those in order is quicker than meeting them by chance.
const LOCKS_ALL_FROM: usize = STRIPES;

/// Tries for the stripes of all that the index has for these filters, and gives those keys.
fn lock_candidates(
    step: &mut Step,
    index: &LabelIndex,
    filters: &[Filter],
) -> std::result::Result<Vec<Name>, Conflict> {
    loop {
        let version = index.version();
        let names = index.candidates(filters);
        expect_work(names.len());
        if step.holds_all() {
            return Ok(names);
        }
        let mut had_all = true;
        if names.len() >= LOCKS_ALL_FROM {
            had_all = false;
            step.try_lock_all()?;
        }
        for key in names.iter().map(|name| step.key(name)).collect::<Vec<_>>() {
            had_all &= step.databases(key.hash.stripe()).is_some();
            step.try_lock_key(key)?;
        }
        for stripe in index.unsettled_stripes() {
            had_all &= step.databases(stripe).is_some();
            step.try_lock(stripe)?;
            index.settle(stripe);
        }
        // A step that it has waited for may have listed another series.
        if had_all || index.version() == version {
            return Ok(names);
        }
    }
}

/// The keys of the series that pass every filter, in order. They are locked, with `wants_latest`
/// together with their sources. A conflict comes before anything has changed.
pub(super) fn find_names(
    ctx: &mut Context,
    filters: &[Filter],
    wants_latest: bool,
) -> Result<Vec<Name>> {
    let own_slots = ctx.asked_slots();
    let step = &mut *ctx.step;
    let index = ctx.engine.keyspace.module_indexes.get::<LabelIndex>();
    let mut names = lock_candidates(step, &index, filters)?;
    names.retain(|name| own_slots.as_ref().is_none_or(|own| own.has_key(name)));
    let passes = |series: &Series| filters.iter().all(|filter| filter.accepts(series.labels()));
    names.retain(|name| glance(step, step.key(name)).is_some_and(passes));
    for name in names.iter().filter(|_| wants_latest) {
        if let Some(source) = glance(step, step.key(name)).and_then(Series::source).map(Arc::clone)
        {
            step.try_lock_key(step.key(&source))?;
        }
    }
    // This expires those that are due.
    names.retain(|name| step.quiet_key_mut(step.key(name)).is_ok_and(|guard| guard.exists()));
    Ok(names)
}

/// Leaving some series out would make a wrong sum look right, so the command is refused.
pub(super) fn check_rights(ctx: &Context, args: Args, names: &[Name]) -> Result {
    if names.iter().all(|name| ctx.may_read_key(&args, name)) {
        return Ok(());
    }
    Err(error(
        "current user doesn't have read permission to one or more keys that match the specified filter",
    ))
}

/// `read` gets each series, and the open bucket of the rule that writes it if that is wanted.
pub(super) fn find_rows(
    ctx: &mut Context,
    request: &Request,
    names: Vec<Name>,
    mut read: impl FnMut(&Series, Option<Sample>) -> Result<Rows>,
) -> Result<Vec<Finding>> {
    let (mut findings, mut samples) = (Vec::with_capacity(names.len()), 0);
    for name in names {
        let key = ctx.step.key(&name);
        let latest = if request.wants_latest { latest(ctx.step, key)? } else { None };
        let series = existing(ctx.step.find(key)?)?;
        samples += series.samples_to_scan(&request.query.times);
        expect_work_on_samples(samples);
        let (labels, rows) = (series.labels().clone(), read(series, latest)?);
        findings.push(Finding { key: name, labels, rows });
    }
    Ok(findings)
}
