//! XNOTIFY, which is Russet's own.

use store::Stream;

use super::prelude::*;
use crate::db::typed;
use crate::rules::{Rule, Rules};

const CHANGES: u32 = WRITE | ADMIN | NO_SCRIPT;

pub(crate) static FAMILY: Family = Family {
    group: "server",
    category: 0,
    commands: &[Command::container(
        "xnotify",
        &[
            Command::new("xnotify|create", -8, CHANGES, create)
                .keys(Keys::at(2, RW | INSERT))
                .locks_all_writers()
                .doc(
                    "8.8.0",
                    "stream:key MATCH pattern:pattern EVENTS numevents:integer event... [WITHVALUE] [MAXLEN n:integer]",
                    "Has keyspace events recorded in a stream. Redis does not have it.",
                ),
            Command::new("xnotify|delete", 3, CHANGES, delete)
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
    let rule = Rule::parse(ctx.db.index(), args)?;
    if ctx.config.cluster_enabled && !ctx.db.now().is_replaying() {
        rule.check_slot()?;
    }
    // In a log, the rule may come before the transaction that has removed such a key.
    if !ctx.db.now().is_replaying() && typed::<Stream>(ctx.db.peek(args.key(2))?).is_err() {
        return Err(Error::coded(format!(
            "WRONGTYPE The key '{}' is not a stream",
            quoted(args[2])
        )));
    }
    let mut rules = Rules::clone(&ctx.engine.rules());
    rules.put(rule)?;
    if !ctx.db.scope.is_loading() {
        ctx.engine.rules().log_losses(&rules, "XNOTIFY CREATE");
    }
    ctx.engine.set_rules(rules);
    ctx.log_apart(args);
    ctx.reply.ok();
    Ok(())
}

fn delete(ctx: &mut Context, args: Args) -> Result {
    let mut rules = Rules::clone(&ctx.engine.rules());
    let existed = rules.remove(ctx.db.index(), args[2]);
    if existed {
        ctx.engine.set_rules(rules);
        ctx.log_apart(args);
    }
    ctx.reply.flag(existed);
    Ok(())
}

fn list(ctx: &mut Context, _: Args) -> Result {
    let (rules, reply) = (ctx.engine.rules(), &mut ctx.reply);
    let rules = rules.in_database(ctx.db.index());
    reply.array(rules.len());
    for rule in rules {
        reply.map(5);
        [&b"stream"[..], &rule.stream, b"match", &rule.pattern, b"events"]
            .iter()
            .for_each(|it| reply.bulk(it));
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
