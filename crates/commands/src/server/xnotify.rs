//! XNOTIFY, which is Russet's own.

use engine::prelude::*;
use keyspace::typed;
use keyspace::{Rules, Source};
use store::Stream;

const CHANGES: u32 = WRITE | ADMIN | NO_SCRIPT;

pub(crate) static FAMILY: Family = Family {
    group: "server",
    category: 0,
    commands: &[Command::container(
        "xnotify",
        &[
            Command::new("xnotify|create", -8, CHANGES, create).traits(Traits::CHANGES_RULES)
                .keys(Keys::at(2, RW | INSERT))
                .locks_all_writers()
                .doc(
                    "8.8.0",
                    "stream:key (MATCH pattern:pattern)... EVENTS numevents:integer event... [WITHVALUE] [MAXLEN n:integer]",
                    "Has keyspace events recorded in a stream. Redis does not have it.",
                ),
            Command::new("xnotify|delete", 3, CHANGES, delete).traits(Traits::CHANGES_RULES)
                .keys(Keys::at(2, RW | UPDATE))
                .locks_all_writers()
                .doc("8.8.0", "stream:key", "Removes a stream's rule, and leaves the stream."),
            Command::new("xnotify|list", 2, ADMIN | NO_SCRIPT, list).doc("8.8.0", "", "Gives the rules of this database."),
            Command::help("xnotify|help", "8.8.0"),
        ],
    )
    .doc("8.8.0", "", "Records keyspace events in streams.")],
};

fn create(ctx: &mut Context, args: Args) -> Result {
    let rule = ctx.engine.keyspace.parse_rule(ctx.step.db(), &args)?;
    if ctx.config.cluster_enabled && !ctx.step.source().is_replayed() {
        rule.check_slot()?;
    }
    // In a log, the rule may come before the transaction that has removed such a key.
    if !ctx.step.source().is_replayed() && typed::<Stream>(ctx.step.peek(args.key(2))?).is_err() {
        return Err(Error::coded(format!(
            "WRONGTYPE The key '{}' is not a stream",
            quoted(args[2])
        )));
    }
    let mut rules = Rules::clone(&ctx.engine.keyspace.rules());
    rules.put(rule)?;
    if ctx.step.source() != Source::File {
        ctx.engine.keyspace.rules().log_losses(&rules, "XNOTIFY CREATE");
    }
    ctx.engine.keyspace.set_rules(rules);
    ctx.log_apart(args);
    ctx.reply.ok();
    Ok(())
}

fn delete(ctx: &mut Context, args: Args) -> Result {
    let mut rules = Rules::clone(&ctx.engine.keyspace.rules());
    let existed = rules.remove(ctx.step.db(), args[2]);
    if existed {
        ctx.engine.keyspace.set_rules(rules);
        ctx.log_apart(args);
    }
    ctx.reply.flag(existed);
    Ok(())
}

fn list(ctx: &mut Context, _: Args) -> Result {
    let (rules, reply) = (ctx.engine.keyspace.rules(), &mut *ctx.reply);
    let rules = rules.in_database(ctx.step.db());
    reply.array(rules.len());
    for rule in rules {
        reply.map(5);
        [&b"stream"[..], &rule.stream, b"match"].iter().for_each(|it| reply.bulk(it));
        match &rule.patterns[..] {
            [pattern] => reply.bulk(pattern),
            several => reply.bulks(several),
        }
        reply.bulk("events");
        reply.bulks(&rule.events);
        reply.bulk("withvalue");
        reply.flag(rule.with_value);
        reply.bulk("maxlen");
        match rule.max_len {
            Some(len) => reply.count(len),
            None => reply.null(),
        }
    }
    Ok(())
}
