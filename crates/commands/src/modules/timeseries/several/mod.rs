//! Reading the series that filters select.
//!
//! Each command is in two parts. `find` gives what this server's own keys have to say, and `merge`
//! makes the reply from such findings.

mod find;
mod merge;

use engine::prelude::*;
use timeseries::{Labels, Rows};

use self::find::{check_rights, find_names, find_rows};
use super::read::{MAX_VALUES, last_row, run};
use super::request::{Request, Scope, parse_filters};
use super::ties::Name;
use super::family;
use crate::common::lock_all_if_nested;

const RANGES_SYNTAX: &str = "from-timestamp:integer to-timestamp:integer [LATEST] \
    [FILTER_BY_TS timestamp:integer...] [FILTER_BY_VALUE (min:double max:double)] \
    [WITHLABELS|SELECTED_LABELS label...] [COUNT count:integer] [ALIGN align] \
    [AGGREGATION (aggregators bucket-duration:integer)] [BUCKETTIMESTAMP <START|MID|END>] [EMPTY] \
    FILTER filter... [(GROUPBY label REDUCE reducer)]";

pub(super) static FAMILY: Family = family(&[
    Command::new("ts.queryindex", -2, READONLY, query_index).locks(lock_all_if_nested).doc(
        "8.0.0",
        "filter...",
        "Gives the keys of the series that have certain labels.",
    ),
    Command::new("ts.mget", -3, READONLY, mget).locks(lock_all_if_nested).doc(
        "8.0.0",
        "[LATEST] [WITHLABELS|SELECTED_LABELS label...] FILTER filter...",
        "Gives the last sample of each series that has certain labels.",
    ),
    Command::new("ts.mrange", -4, READONLY, |ctx, args| mrange(ctx, args, false))
        .locks(lock_all_if_nested)
        .doc("8.0.0", RANGES_SYNTAX, "Gives a range of each series that has certain labels."),
    Command::new("ts.mrevrange", -4, READONLY, |ctx, args| mrange(ctx, args, true))
        .locks(lock_all_if_nested)
        .doc("8.0.0", RANGES_SYNTAX, "Gives such ranges from their latest samples to their earliest."),
]);

/// What one series has to say.
struct Finding {
    key: Name,
    labels: Labels,
    rows: Rows,
}

fn query_index(ctx: &mut Context, args: Args) -> Result {
    let mut names = find_names(ctx, &parse_filters(&args[1..])?, false)?;
    names.retain(|name| ctx.may_read_key(&args, name));
    ctx.reply.set(names.len());
    names.iter().for_each(|name| ctx.reply.bulk(name));
    Ok(())
}

fn mget(ctx: &mut Context, args: Args) -> Result {
    let request = Request::parse(ctx, args, Scope::LastSamples, false)?;
    let names = find_names(ctx, &request.filters, request.wants_latest)?;
    check_rights(ctx, args, &names)?;
    let findings = find_rows(ctx, &request, names, |series, latest| Ok(last_row(series, latest)))?;
    merge::reply_last_samples(ctx.reply, &request, &findings);
    Ok(())
}

fn mrange(ctx: &mut Context, args: Args, is_reversed: bool) -> Result {
    let request = Request::parse(ctx, args, Scope::Ranges, is_reversed)?;
    let names = find_names(ctx, &request.filters, request.wants_latest)?;
    check_rights(ctx, args, &names)?;
    let mut room = MAX_VALUES;
    let findings = find_rows(ctx, &request, names, |series, latest| {
        run(&request.query, series, latest, room).inspect(|rows| room -= rows.value_count())
    })?;
    merge::reply_ranges(ctx.reply, &request, &findings);
    Ok(())
}
