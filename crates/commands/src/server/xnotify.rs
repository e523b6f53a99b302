//! XNOTIFY, which is Russet's own.

use engine::prelude::*;
use engine::{Definition, RULES_KIND};
use keyspace::{Rules, Source, typed};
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
            Command::new("xnotify|enqueue", -7, CHANGES, enqueue).keys(Keys::at(2, RW | UPDATE)).doc(
                "8.8.0",
                "stream:key history:integer number:integer (field value)...",
                "Only in a log: adds an entry to the outbox.",
            ),
            Command::new("xnotify|dequeue", 4, CHANGES, dequeue).keys(Keys::at(2, RW | UPDATE)).doc(
                "8.8.0",
                "stream:key number:integer",
                "Only in a log: removes the entries that have been sent from the outbox.",
            ),
            Command::new("xnotify|receipt", 5, CHANGES, receipt).keys(Keys::at(2, RW | UPDATE)).doc(
                "8.8.0",
                "stream:key history:integer number:integer",
                "Only in a log: notes how much of an outbox a stream has had.",
            ),
            Command::help("xnotify|help", "8.8.0"),
        ],
    )
    .doc("8.8.0", "", "Records keyspace events in streams.")],
};

fn definition(stream: Key) -> Definition {
    Definition { kind: RULES_KIND, name: stream.name.to_vec(), slot: Some(stream.hash.slot()) }
}

fn create(ctx: &mut Context, args: Args) -> Result {
    let rule = ctx.engine.keyspace.parse_rule(ctx.step.db(), &args)?;
    // In a log, the rule may come before the transaction that has removed such a key.
    if !ctx.step.source().is_replayed() && typed::<Stream>(ctx.step.peek(args.key(2))?).is_err() {
        return Err(Error::coded(format!(
            "WRONGTYPE The key '{}' is not a stream",
            quoted(args[2])
        )));
    }
    let mut rules = Rules::clone(&ctx.engine.keyspace.rules());
    let (is_cluster_wide, body) = (rule.is_cluster_wide, rule.encode());
    let was_cluster_wide = rules.of_stream(rule.db, args[2]).map(|old| old.is_cluster_wide);
    rules.put(rule)?;
    if !ctx.step.source().is_replayed() {
        if was_cluster_wide == Some(!is_cluster_wide) {
            return Err(Error::message(
                "A rule of one slot and a rule of the whole cluster cannot replace each other. \
                 Delete this stream's rule first",
            ));
        }
        if is_cluster_wide {
            let change = Box::new(move |_: Option<&[u8]>| Ok(Some(body.clone())));
            return ctx.redefine(definition(args.key(2)), change, |_, reply| reply.ok());
        }
    }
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
    let is_cluster_wide =
        rules.of_stream(ctx.step.db(), args[2]).is_some_and(|it| it.is_cluster_wide);
    if is_cluster_wide && !ctx.step.source().is_replayed() {
        let answer = |existed, reply: &mut resp::Reply| reply.flag(existed);
        return ctx.redefine(definition(args.key(2)), Box::new(|_| Ok(None)), answer);
    }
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

/// A history or a number, in a subcommand that no client may send.
fn logged_number(ctx: &Context, word: &[u8]) -> Result<u64> {
    if !ctx.step.source().is_replayed() {
        return Err(Error::message("This subcommand is only for the AOF and for replicas"));
    }
    str::from_utf8(word).ok().and_then(|digits| digits.parse().ok()).ok_or(Error::NotInteger)
}

fn enqueue(ctx: &mut Context, args: Args) -> Result {
    let (history, number) = (logged_number(ctx, args[3])?, logged_number(ctx, args[4])?);
    if !args[5..].len().is_multiple_of(2) {
        return Err(ctx.wrong_arity());
    }
    ctx.step.replay_enqueue(args.key(2), history, number, &args[5..])?;
    ctx.reply.ok();
    Ok(())
}

fn dequeue(ctx: &mut Context, args: Args) -> Result {
    let number = logged_number(ctx, args[3])?;
    ctx.step.replay_dequeue(args.key(2), number);
    ctx.reply.ok();
    Ok(())
}

fn receipt(ctx: &mut Context, args: Args) -> Result {
    let (history, number) = (logged_number(ctx, args[3])?, logged_number(ctx, args[4])?);
    ctx.step.replay_receipt(args.key(2), history, number);
    ctx.reply.ok();
    Ok(())
}
