//! Making and deleting compaction rules.

use engine::prelude::*;
use store::parse_integer;
use timeseries::{Buckets, Rule, Series};

use super::request::{parse_aggregators, parse_duration};
use super::ties::{holding_rules, keep_rules, lock_ties_of_keys, source_of};
use super::{edit_existing, error, existing, family};

pub(super) static FAMILY: Family = family(&[
    Command::new("ts.createrule", -6, WRITE, create)
        .keys(Keys::at(1, RW | ACCESS | UPDATE).through(1))
        .locks(lock_ties_of_keys)
        .doc(
            "8.0.0",
            "source:key destination:key AGGREGATION (aggregator bucket-duration:integer) \
             [align-timestamp:integer]",
            "Has each bucket of one series aggregated into another.",
        ),
    Command::new("ts.deleterule", 3, WRITE, delete)
        .keys(Keys::at(1, RW | UPDATE).through(1))
        .locks(lock_ties_of_keys)
        .doc("8.0.0", "source:key destination:key", "Deletes a compaction rule."),
]);

fn parse_rule(ctx: &Context, args: Args) -> Result<Rule> {
    if args.len() > 7 {
        return Err(ctx.wrong_arity());
    }
    if !args[3].eq_ignore_ascii_case(b"AGGREGATION") {
        return Err(error("Couldn't parse AGGREGATION"));
    }
    let [aggregator] = parse_aggregators(args[4])?[..] else {
        return Err(error("CREATERULE requires exactly one aggregation type"));
    };
    let duration = parse_duration(args[5])?;
    let alignment = args.get(6).map_or(Some(0), |word| parse_integer(word)?.try_into().ok());
    let alignment = alignment.ok_or_else(|| error("Couldn't parse alignTimestamp"))?;
    Ok(Rule::new(args[2], aggregator, Buckets { duration, alignment }))
}

/// Rules do not chain: a series is a source or a target, and never both.
fn create(ctx: &mut Context, args: Args) -> Result {
    let (from, to, rule) = (args.key(1), args.key(2), parse_rule(ctx, args)?);
    if from == to {
        return Err(error("the source key and destination key should be different"));
    }
    existing(ctx.step.peek(from)?)?;
    existing(ctx.step.peek(to)?)?;
    if source_of(ctx.step, from)?.is_some() {
        return Err(error("the source key already has a source rule"));
    }
    if holding_rules(ctx.step, to)?.contains(&true) {
        return Err(error("the destination key already has a dst rule"));
    }
    if source_of(ctx.step, to)?.is_some() {
        return Err(error("the destination key already has a src rule"));
    }
    let holding = holding_rules(ctx.step, from)?;
    let is_full = holding.iter().filter(|&&holds| holds).count() >= Series::MAX_RULES;
    if is_full && !ctx.step.source().is_replayed() {
        return Err(error("a series may have at most 1024 rules"));
    }

    let mut source = edit_existing(ctx.step, from)?;
    keep_rules(&mut source, &holding);
    source.change_rules(|rules| rules.push(rule));
    source.set_source(None);
    source.changed(Event::module("ts.createrule:src"));
    drop(source);
    let mut target = edit_existing(ctx.step, to)?;
    target.change_rules(Vec::clear);
    target.set_source(Some(from.name));
    target.changed(Event::module("ts.createrule:dest"));
    ctx.reply.ok();
    Ok(())
}

fn delete(ctx: &mut Context, args: Args) -> Result {
    let (from, to) = (args.key(1), args.key(2));
    existing(ctx.step.peek(from)?)?;
    if source_of(ctx.step, to)?.is_none_or(|source| *source != *from.name) {
        return Err(error("compaction rule does not exist"));
    }
    let mut source = edit_existing(ctx.step, from)?;
    source.change_rules(|rules| rules.retain(|rule| *rule.target != *to.name));
    source.changed(Event::module("ts.deleterule:src"));
    drop(source);
    let mut target = edit_existing(ctx.step, to)?;
    target.set_source(None);
    target.changed(Event::module("ts.deleterule:dest"));
    ctx.reply.ok();
    Ok(())
}
