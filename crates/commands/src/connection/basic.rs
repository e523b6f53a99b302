//! Greeting, logging in, and choosing a database.

use engine::REDIS_VERSION;
use engine::Replies;
use engine::acl::DEFAULT_USER;
use engine::prelude::*;
use resp::Protocol;

use super::client::printable;
use crate::common::database_index;
use crate::common::tips::ON_EVERY_SHARD;
use crate::server::modules;
use crate::transaction::lock_watched;

const ALWAYS: u32 = ANY_STATE | FAST | NO_AUTH | ALLOW_BUSY;

pub(crate) static FAMILY: Family = Family {
    group: "connection",
    category: acl::CONNECTION,
    commands: &[
        Command::new("ping", -1, FAST | WHILE_SUBSCRIBED, ping)
            .traits(Traits::FAILS_WITH_DISK.union(Traits::IN_LOGS))
            .tips(ON_EVERY_SHARD)
            .doc("1.0.0", "[message]", "Answers PONG, or with the message."),
        Command::new("echo", 2, LOADING | STALE | FAST, echo).doc(
            "1.0.0",
            "message",
            "Answers with the message.",
        ),
        Command::new("hello", -1, ALWAYS, hello).secrets(follows_auth).doc(
            "6.0.0",
            "[protover:integer [AUTH (username password)] [SETNAME clientname]]",
            "Chooses the protocol, logs in, and describes the server.",
        ),
        Command::new("auth", -2, ALWAYS, auth).secrets(|_, index| index > 0).doc(
            "1.0.0",
            "[username] password",
            "Logs in.",
        ),
        Command::new("select", 2, LOADING | STALE | FAST, select)
            .traits(Traits::SELECTS.union(Traits::IN_LOGS))
            .doc("1.0.0", "index:integer", "Chooses the database for this connection."),
        Command::new("quit", -1, ALWAYS | UNQUEUED | WHILE_SUBSCRIBED, quit).doc(
            "1.0.0",
            "",
            "Closes the connection.",
        ),
        Command::new("reset", 1, ALWAYS | UNQUEUED | WHILE_SUBSCRIBED, reset)
            .locks(lock_watched)
            .doc("6.2.0", "", "Makes the connection as good as new."),
    ],
};

fn follows_auth(words: &[&[u8]], index: usize) -> bool {
    words[index.saturating_sub(2)..index].iter().any(|word| word.eq_ignore_ascii_case(b"auth"))
}

fn ping(ctx: &mut Context, args: Args) -> Result {
    match args[1..] {
        [_, _, ..] => return Err(ctx.wrong_arity()),
        _ if ctx.client.is_subscribed && !ctx.reply.is_resp3() => {
            ctx.reply.bulks([b"pong", args.get(1).copied().unwrap_or_default()]);
        }
        [message] => ctx.reply.bulk(message),
        [] => ctx.reply.status("PONG"),
    }
    Ok(())
}

fn echo(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.bulk(args[1]);
    Ok(())
}

fn auth(ctx: &mut Context, args: Args) -> Result {
    match args[1..] {
        [_] if !ctx.engine.acl.default_user_needs_password() => {
            return Err(Error::message(
                "AUTH <password> called without any password configured for the default user. \
                 Are you sure your configuration is correct?",
            ));
        }
        [password] => ctx.log_in(args[0], DEFAULT_USER, password)?,
        [user, password] => ctx.log_in(args[0], user, password)?,
        _ => return Err(Error::Syntax),
    }
    ctx.reply.ok();
    Ok(())
}

fn set_protocol(ctx: &mut Context, protocol: Protocol) {
    ctx.client.handle.set_protocol(protocol);
    ctx.reply.protocol = protocol;
}

fn hello(ctx: &mut Context, args: Args) -> Result {
    let protocol = match args.get(1).map(|word| integer(word)) {
        None => ctx.reply.protocol,
        Some(Ok(2)) => Protocol::Resp2,
        Some(Ok(3)) => Protocol::Resp3,
        Some(Ok(_)) => return Err(Error::coded("NOPROTO unsupported protocol version")),
        Some(Err(_)) => {
            return Err(Error::message("Protocol version is not an integer or out of range"));
        }
    };
    let (mut options, mut login, mut name) = (args.options(2), None, None);
    while let Some(keyword) = options.keyword() {
        match (keyword.bytes(), options.rest().len()) {
            (b"AUTH", 2..) => login = Some((options.value()?, options.value()?)),
            (b"SETNAME", 1..) => name = Some(printable(options.value()?, "Client names")?),
            _ => {
                let option = quoted(options.last());
                return Err(Error::message(format!("Syntax error in HELLO option '{option}'")));
            }
        }
    }
    if let Some((user, password)) = login {
        ctx.log_in(args[0], user, password)?;
    }
    if !ctx.client.login.is_authenticated() {
        return Err(Error::coded(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the \
             HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and \
             select the RESP protocol version at the same time",
        ));
    }
    if let Some(name) = name {
        ctx.client.handle.profile.lock().name = name;
    }
    set_protocol(ctx, protocol);
    let role = if ctx.client.restrictions.replica.is_some() { "replica" } else { "master" };
    let (reply, zone) = (&mut *ctx.reply, &ctx.config.availability_zone);
    reply.map(if ctx.config.is_sentinel() { 6 } else { 7 + usize::from(!zone.is_empty()) });
    ["server", "redis", "version", REDIS_VERSION, "proto"].iter().for_each(|word| reply.bulk(word));
    reply.count(protocol as usize);
    reply.bulk("id");
    reply.count(ctx.client.handle.id as usize);
    if ctx.config.is_sentinel() {
        ["mode", "sentinel", "modules"].iter().for_each(|word| reply.bulk(word));
        reply.array(0);
        return Ok(());
    }
    ["mode", ctx.config.mode(), "role", role, "modules"].iter().for_each(|word| reply.bulk(word));
    modules::describe(reply, ctx.engine);
    if !zone.is_empty() {
        reply.bulk("availability_zone");
        reply.bulk(zone);
    }
    Ok(())
}

fn choose_database(ctx: &mut Context, index: u32) {
    ctx.step.select(index);
    ctx.client.handle.activity.db.set(index.into());
}

fn select(ctx: &mut Context, args: Args) -> Result {
    if args.integer(1).is_ok_and(|index| index != 0) {
        ctx.check_standalone("SELECT")?;
    }
    choose_database(ctx, database_index(ctx, args[1])?);
    ctx.reply.ok();
    Ok(())
}

fn quit(ctx: &mut Context, _: Args) -> Result {
    ctx.client.closing = true;
    ctx.reply.ok();
    Ok(())
}

fn reset(ctx: &mut Context, _: Args) -> Result {
    ctx.abandon_transaction();
    ctx.stop_listening();
    ctx.flush_pushes();
    choose_database(ctx, 0);
    set_protocol(ctx, Protocol::Resp2);
    ctx.log_out();
    ctx.client.replies = Replies::On;
    ctx.client.reads_replicas = false;
    ctx.step.set_no_touch(false);
    let mut profile = ctx.client.handle.profile.lock();
    profile.name = String::new();
    profile.no_touch = false;
    profile.no_evict = false;
    profile.reads_replicas = false;
    ctx.reply.status("RESET");
    Ok(())
}
