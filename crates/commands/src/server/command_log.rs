//! SLOWLOG, and Valkey's COMMANDLOG, which has the same log and two more for large requests and replies.

use engine::diagnostics::command_log::Excess;
use engine::prelude::*;

use crate::common::tips::ON_EVERY_NODE;

const ASKS: u32 = ADMIN | LOADING | STALE;
const GET_TIPS: &str = "request_policy:all_nodes nondeterministic_output";
const LEN_TIPS: &str = "request_policy:all_nodes response_policy:agg_sum nondeterministic_output";
const KINDS: &str = "<SLOW|LARGE-REQUEST|LARGE-REPLY>";

pub(crate) static FAMILY: Family = Family {
    group: "server",
    category: 0,
    commands: &[
        Command::container("slowlog", SLOWLOG).doc("2.2.12", "", "Tells of slow commands."),
        Command::container("commandlog", COMMANDLOG).doc(
            "8.1.0",
            "",
            "Tells of slow commands, and of large requests and replies, as in Valkey.",
        ),
    ],
};

const SLOWLOG: &[Command] = &[
    Command::new("slowlog|get", -2, ASKS, slowlog_get).tips(GET_TIPS).doc(
        "2.2.12",
        "[count:integer]",
        "Gives the latest slow commands; -1 gives all.",
    ),
    Command::new("slowlog|len", 2, ASKS, |ctx, _| len(ctx, Excess::Slow)).tips(LEN_TIPS).doc(
        "2.2.12",
        "",
        "Counts the slow commands that are remembered.",
    ),
    Command::new("slowlog|reset", 2, ASKS, |ctx, _| reset(ctx, Excess::Slow))
        .tips(ON_EVERY_NODE)
        .doc("2.2.12", "", "Forgets the slow commands."),
    Command::help("slowlog|help", "6.2.0"),
];

const COMMANDLOG: &[Command] = &[
    Command::new("commandlog|get", 4, ASKS, commandlog_get).tips(GET_TIPS).doc(
        "8.1.0",
        "count:integer <SLOW|LARGE-REQUEST|LARGE-REPLY>",
        "Gives the latest commands of a log; -1 gives all.",
    ),
    Command::new("commandlog|len", 3, ASKS, |ctx, args| len(ctx, parse_kind(args[2])?))
        .tips(LEN_TIPS)
        .doc("8.1.0", KINDS, "Counts the commands in a log."),
    Command::new("commandlog|reset", 3, ASKS, |ctx, args| reset(ctx, parse_kind(args[2])?))
        .tips(ON_EVERY_NODE)
        .doc("8.1.0", KINDS, "Empties a log."),
    Command::help("commandlog|help", "8.1.0"),
];

fn parse_kind(word: &[u8]) -> Result<Excess> {
    match Keyword::new(word).bytes() {
        b"SLOW" => Ok(Excess::Slow),
        b"LARGE-REQUEST" => Ok(Excess::LargeRequest),
        b"LARGE-REPLY" => Ok(Excess::LargeReply),
        _ => Err(Error::message(
            "type should be one of the following: slow, large-request, large-reply",
        )),
    }
}

fn parse_count(word: &[u8]) -> Result<usize> {
    let count = integer_within(word, -1..=i64::MAX)
        .map_err(|_| Error::message("count should be greater than or equal to -1"))?;
    Ok(usize::try_from(count).unwrap_or(usize::MAX))
}

fn slowlog_get(ctx: &mut Context, args: Args) -> Result {
    match args[2..] {
        [] => get(ctx, 10, Excess::Slow),
        [count] => get(ctx, parse_count(count)?, Excess::Slow),
        _ => Err(Error::subcommand_syntax(&args)),
    }
}

fn commandlog_get(ctx: &mut Context, args: Args) -> Result {
    get(ctx, parse_count(args[2])?, parse_kind(args[3])?)
}

fn get(ctx: &mut Context, count: usize, kind: Excess) -> Result {
    let (log, reply) = (ctx.engine.command_log.of(kind), &mut *ctx.reply);
    let entries = log.newest_first.iter().take(count);
    reply.array(entries.len());
    for entry in entries {
        reply.array(6);
        [entry.id, entry.unix_seconds, entry.amount]
            .iter()
            .for_each(|&it| reply.integer(it as i64));
        reply.bulks(&entry.words);
        reply.bulk(&entry.address);
        reply.bulk(&entry.client_name);
    }
    Ok(())
}

fn len(ctx: &mut Context, kind: Excess) -> Result {
    ctx.reply.count(ctx.engine.command_log.of(kind).newest_first.len());
    Ok(())
}

fn reset(ctx: &mut Context, kind: Excess) -> Result {
    ctx.engine.command_log.of(kind).newest_first.clear();
    ctx.reply.ok();
    Ok(())
}
