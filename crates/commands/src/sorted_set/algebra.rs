//! The commands for unions, intersections and differences.

use engine::Handler;
use engine::prelude::*;
use store::SortedSet;

use super::combine::{self, Aggregate, Combined, Source};
use super::{family, limits, reply_members, store_result};
use crate::common::collection::count_limit;
use crate::common::number::parse_double;

const fn reading(name: &'static str, handler: Handler) -> Command {
    Command::new(name, -3, READONLY | MOVABLE_KEYS, handler)
        .keys(Keys::at(1, RO | ACCESS).counted())
}

const fn storing(name: &'static str, handler: Handler) -> Command {
    Command::new(name, -4, WRITE | DENY_OOM | MOVABLE_KEYS, handler)
        .keys(Keys::at(1, OW | UPDATE))
        .keys(Keys::at(2, RO | ACCESS).counted())
}

const READING_SYNTAX: &str = "numkeys:integer key... [WEIGHTS (weight:integer...)] \
                              [AGGREGATE <SUM|MIN|MAX|COUNT>] [WITHSCORES]";
const STORING_SYNTAX: &str = "destination:key numkeys:integer key... \
                              [WEIGHTS (weight:integer...)] [AGGREGATE <SUM|MIN|MAX|COUNT>]";

pub(crate) static FAMILY: Family = family(&[
    reading("zunion", |ctx, args| list(ctx, args, Operation::Union)).doc(
        "6.2.0",
        READING_SYNTAX,
        "Lists the members that are in any of the sets, by their combined scores.",
    ),
    reading("zinter", |ctx, args| list(ctx, args, Operation::Intersection)).doc(
        "6.2.0",
        READING_SYNTAX,
        "Lists the members that are in all the sets, by their combined scores.",
    ),
    reading("zdiff", |ctx, args| list(ctx, args, Operation::Difference)).doc(
        "6.2.0",
        "numkeys:integer key... [WITHSCORES]",
        "Lists the members that are in the first set only, by score.",
    ),
    reading("zintercard", zintercard).doc(
        "7.0.0",
        "numkeys:integer key... [LIMIT limit:integer]",
        "Counts the members that are in all the sorted sets.",
    ),
    storing("zunionstore", |ctx, args| store(ctx, args, Operation::Union)).doc(
        "2.0.0",
        STORING_SYNTAX,
        "Stores the members that are in any of the sets, with their combined scores.",
    ),
    storing("zinterstore", |ctx, args| store(ctx, args, Operation::Intersection)).doc(
        "2.0.0",
        STORING_SYNTAX,
        "Stores the members that are in all the sets, with their combined scores.",
    ),
    storing("zdiffstore", |ctx, args| store(ctx, args, Operation::Difference)).doc(
        "6.2.0",
        "destination:key numkeys:integer key...",
        "Stores the members that are in the first set only, with their scores.",
    ),
]);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Union,
    Intersection,
    Difference,
}

struct Inputs<'a> {
    /// There is at least one.
    sources: Vec<Source<'a>>,
    options: Options<'a>,
    aggregate: Aggregate,
    with_scores: bool,
}

impl<'a> Inputs<'a> {
    /// Looks up the keys, whose number is the word at `index`.
    fn find(step: &'a mut Step, args: Args<'a>, index: usize, command: &str) -> Result<Self> {
        let end = match args.integer(index)? {
            ..1 => {
                return Err(Error::message(format!(
                    "at least 1 input key is needed for '{command}' command"
                )));
            }
            count if count as usize >= args.len() - index => return Err(Error::Syntax),
            count => index + 1 + count as usize,
        };
        let entries = step.find_all(args.keys(index + 1..end))?;
        let sources = entries.into_iter().map(Source::of).collect::<Result<_>>()?;
        Ok(Self {
            sources,
            options: args.options(end),
            aggregate: Aggregate::Sum,
            with_scores: false,
        })
    }

    fn read_options(&mut self, operation: Operation, stores: bool) -> Result {
        let combines = operation != Operation::Difference;
        while let Some(keyword) = self.options.keyword() {
            match keyword.bytes() {
                b"WEIGHTS" if combines && self.options.rest().len() >= self.sources.len() => {
                    for source in &mut self.sources {
                        let weight = parse_double(self.options.value()?);
                        source.weight =
                            weight.ok_or(Error::message("weight value is not a float"))?;
                    }
                }
                b"AGGREGATE" if combines => {
                    self.aggregate = match Keyword::new(self.options.value()?).bytes() {
                        b"SUM" => Aggregate::Sum,
                        b"MIN" => Aggregate::Min,
                        b"MAX" => Aggregate::Max,
                        b"COUNT" => Aggregate::Count,
                        _ => return Err(Error::Syntax),
                    }
                }
                b"WITHSCORES" if !stores => self.with_scores = true,
                _ => return Err(Error::Syntax),
            }
        }
        Ok(())
    }

    fn combine(self, operation: Operation) -> Vec<Combined<'a>> {
        let mut members = match operation {
            Operation::Union => combine::union(self.sources, self.aggregate),
            Operation::Intersection => {
                combine::intersection(self.sources, self.aggregate).collect()
            }
            Operation::Difference => combine::difference(self.sources),
        };
        combine::sort(&mut members);
        members
    }
}

fn list(ctx: &mut Context, args: Args, operation: Operation) -> Result {
    let command = ctx.command_name();
    let mut inputs = Inputs::find(ctx.step, args, 1, command)?;
    inputs.read_options(operation, false)?;
    let (with_scores, members) = (inputs.with_scores, inputs.combine(operation));
    reply_members(
        ctx.reply,
        members.iter().map(|(member, score)| (&member[..], *score)),
        with_scores,
    );
    Ok(())
}

fn store(ctx: &mut Context, args: Args, operation: Operation) -> Result {
    let command = ctx.command_name();
    let mut inputs = Inputs::find(ctx.step, args, 2, command)?;
    inputs.read_options(operation, true)?;
    let members = inputs.combine(operation);
    let members = members.iter().map(|(member, score)| (&member[..], *score));
    let result = SortedSet::from_members(members, limits(ctx.config));
    store_result(ctx, args.key(1), result, command)
}

fn zintercard(ctx: &mut Context, args: Args) -> Result {
    let inputs = Inputs::find(ctx.step, args, 1, "zintercard")?;
    let limit = count_limit(inputs.options)?;
    ctx.reply.count(combine::intersection(inputs.sources, inputs.aggregate).take(limit).count());
    Ok(())
}
