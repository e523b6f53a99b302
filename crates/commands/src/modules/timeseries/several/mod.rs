//! Reading the series that filters select.
//!
//! Each command is in two parts. `find` gives what this server's own keys have to say, and `merge`
//! makes the reply from such findings. In a cluster, `shards` brings those of every shard to the merge.

mod find;
mod merge;
mod shards;

use engine::prelude::*;
use timeseries::{Labels, Rows};

use self::find::{check_rights, find_names, find_rows};
use super::family;
use super::read::{MAX_VALUES, last_row, run};
use super::request::{Request, Scope, parse_filters};
use super::ties::Name;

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
        .doc(
            "8.0.0",
            RANGES_SYNTAX,
            "Gives such ranges from their latest samples to their earliest.",
        ),
]);

/// What one series has to say.
struct Finding {
    key: Name,
    labels: Labels,
    rows: Rows,
}

/// Whether the running command must ask every shard, and is not itself such a question.
fn spans_shards(ctx: &Context) -> bool {
    ctx.config.cluster_enabled && ctx.asked_slots().is_none()
}

fn query_index(ctx: &mut Context, args: Args) -> Result {
    let filters = parse_filters(&args[1..])?;
    if spans_shards(ctx) {
        return shards::gather(ctx, args, |shards, args, reply| {
            merge::reply_names(reply, &shards::ask_for_names(shards, args)?);
            Ok(())
        });
    }
    let mut names = find_names(ctx, &filters, false)?;
    names.retain(|name| ctx.may_read_key(&args, name));
    merge::reply_names(ctx.reply, &names);
    Ok(())
}

fn mget(ctx: &mut Context, args: Args) -> Result {
    read_several(ctx, args, Scope::LastSamples, false)
}

fn mrange(ctx: &mut Context, args: Args, is_reversed: bool) -> Result {
    read_several(ctx, args, Scope::Ranges, is_reversed)
}

fn read_several(ctx: &mut Context, args: Args, scope: Scope, is_reversed: bool) -> Result {
    let request = Request::parse(args, scope, is_reversed)?;
    let merge =
        if scope == Scope::Ranges { merge::reply_ranges } else { merge::reply_last_samples };
    if spans_shards(ctx) {
        return shards::gather(ctx, args, move |shards, args, reply| {
            let request = Request::parse(args, scope, is_reversed)?;
            merge(reply, &request, &shards::ask_for_findings(shards, args, &request)?);
            Ok(())
        });
    }
    let names = find_names(ctx, &request.filters, request.wants_latest)?;
    check_rights(ctx, args, &names)?;
    let mut room = MAX_VALUES;
    let findings = find_rows(ctx, &request, names, |series, latest| match scope {
        Scope::LastSamples => Ok(last_row(series, latest)),
        _ => run(&request.query, series, latest, room).inspect(|rows| room -= rows.value_count()),
    })?;
    let reply = if ctx.config.cluster_enabled { shards::send } else { merge };
    reply(ctx.reply, &request, &findings);
    Ok(())
}
