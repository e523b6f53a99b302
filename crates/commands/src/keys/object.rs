//! OBJECT: how a value is stored and used.

use engine::prelude::*;
use resp::Reply;
use store::Entry;

use super::family;

const fn subcommand(name: &'static str, handler: engine::Handler) -> Command {
    Command::new(name, 3, READONLY, handler).keys(Keys::at(2, RO)).tips("nondeterministic_output")
}

pub(crate) static FAMILY: Family = family(&[Command::container(
    "object",
    &[
        subcommand("object|encoding", encoding).doc(
            "2.2.3",
            "key",
            "Names the form in which a value is stored.",
        ),
        subcommand("object|freq", freq).doc(
            "4.0.0",
            "key",
            "Gives a key's logarithmic count of uses.",
        ),
        subcommand("object|idletime", idletime).doc(
            "2.2.3",
            "key",
            "Gives the seconds since a key was last used.",
        ),
        subcommand("object|refcount", refcount).doc(
            "2.2.3",
            "key",
            "Gives 1 for a key that exists.",
        ),
        Command::help("object|help", "6.2.0"),
    ],
)
.doc("2.2.3", "", "Tells how values are stored and used.")]);

fn describe(
    ctx: &mut Context,
    args: Args,
    write: impl FnOnce(&mut Reply, &Entry) -> Result,
) -> Result {
    match ctx.step.quiet_key_mut(args.key(2))?.entry() {
        Some(entry) => write(ctx.reply, entry),
        None => {
            ctx.reply.null();
            Ok(())
        }
    }
}

fn encoding(ctx: &mut Context, args: Args) -> Result {
    describe(ctx, args, |reply, entry| {
        reply.bulk(entry.encoding());
        Ok(())
    })
}

fn refcount(ctx: &mut Context, args: Args) -> Result {
    describe(ctx, args, |reply, _| {
        reply.count(1);
        Ok(())
    })
}

fn not_tracked(what: &str) -> Error {
    Error::message(format!(
        "An LFU maxmemory policy is {what} not tracked. Please note that when switching between \
         policies at runtime LRU and LFU data will take some time to adjust."
    ))
}

fn freq(ctx: &mut Context, args: Args) -> Result {
    let (access, now) = (ctx.step.access(), ctx.step.now());
    describe(ctx, args, |reply, entry| {
        let frequency = access.frequency(entry.access_clock(), now);
        reply.integer(
            frequency.ok_or_else(|| not_tracked("not selected, access frequency"))?.into(),
        );
        Ok(())
    })
}

fn idletime(ctx: &mut Context, args: Args) -> Result {
    let (access, now) = (ctx.step.access(), ctx.step.now());
    describe(ctx, args, |reply, entry| {
        let idle = access.idle_seconds(entry.access_clock(), now);
        reply.integer(idle.ok_or_else(|| not_tracked("selected, idle time"))?.into());
        Ok(())
    })
}
