//! CLIENT: naming, listing and ending connections.

use engine::prelude::*;
use engine::restrictions::Pause;
use engine::{Handler, Replies, Timeout};

use super::client_filter::Filter;
use super::tracking;
use crate::common::tips::ON_EVERY_NODE;

pub(crate) static FAMILY: Family = Family {
    group: "connection",
    category: acl::CONNECTION,
    commands: &[Command::container("client", SUBCOMMANDS).doc(
        "2.4.0",
        "",
        "Names, lists and ends connections.",
    )],
};

const fn subcommand(name: &'static str, arity: i32, flags: u32, handler: Handler) -> Command {
    Command::new(name, arity, flags, handler).traits(Traits::KEEPS_CACHING)
}

const SUBCOMMANDS: &[Command] = &[
    subcommand("client|id", 2, ANY_STATE, id).doc("5.0.0", "", "Gives this connection's id."),
    subcommand("client|getname", 2, ANY_STATE, getname).doc(
        "2.6.9",
        "",
        "Gives this connection's name.",
    ),
    subcommand("client|setname", 3, ANY_STATE, setname).tips(ON_EVERY_NODE).doc(
        "2.6.9",
        "connection-name",
        "Names this connection.",
    ),
    subcommand("client|setinfo", 4, ANY_STATE, setinfo).tips(ON_EVERY_NODE).doc(
        "7.2.0",
        "<LIB-NAME libname|LIB-VER libver>",
        "Says which library is connected.",
    ),
    subcommand("client|capa", -3, ANY_STATE | ALLOW_BUSY, capa).doc("8.0.0", "capability...", "With `redirect`, has a replica send this connection to its primary, as in Valkey."),
    subcommand("client|info", 2, ANY_STATE, info).tips("nondeterministic_output").doc(
        "6.2.0",
        "",
        "Describes this connection.",
    ),
    subcommand("client|list", -2, ADMIN | ANY_STATE, list).tips("nondeterministic_output").doc(
        "2.4.0",
        "[TYPE <NORMAL|MASTER|REPLICA|PUBSUB>] [ID (client-id:integer...)] [(filter value)...]",
        "Describes the connections that match. It has the filters of CLIENT KILL.",
    ),
    subcommand("client|kill", -3, ADMIN | ANY_STATE, kill).doc(
        "2.4.0",
        "<address|<ID client-id:integer|TYPE <NORMAL|MASTER|SLAVE|REPLICA|PUBSUB>|USER username|\
         ADDR address|LADDR address|SKIPME <YES|NO>|MAXAGE seconds:integer|\
         NAME name|IDLE seconds:integer|FLAGS flags|LIB-NAME name|LIB-VER version|DB db:integer|\
         CAPA capabilities|IP ip>...>",
        "Closes the connections that match. NOT- before a filter's name turns it round.",
    ),
    subcommand("client|unblock", -3, ADMIN | ANY_STATE, unblock).doc(
        "5.0.0",
        "client-id:integer [TIMEOUT|ERROR]",
        "Ends another connection's blocking command.",
    ),
    subcommand("client|reply", 3, ANY_STATE | SILENCES, reply).doc(
        "3.2.0",
        "<ON|OFF|SKIP>",
        "Turns this connection's replies on or off.",
    ),
    subcommand("client|no-touch", 3, ANY_STATE, no_touch).doc(
        "7.2.0",
        "<ON|OFF>",
        "Keeps this connection's commands from counting as uses of keys.",
    ),
    subcommand("client|no-evict", 3, ADMIN | ANY_STATE, no_evict).doc(
        "7.0.0",
        "<ON|OFF>",
        "Exempts this connection from client eviction.",
    ),
    subcommand("client|pause", -3, ADMIN | ANY_STATE, pause).locks_all_writers().doc(
        "3.0.0",
        "timeout:integer [WRITE|ALL]",
        "Keeps all commands, or those that write, waiting for some milliseconds.",
    ),
    subcommand("client|unpause", 2, ADMIN | ANY_STATE, unpause).doc(
        "6.2.0",
        "",
        "Ends a pause early.",
    ),
    subcommand("client|tracking", -3, ANY_STATE, tracking::tracking).doc(
        "6.0.0",
        "<ON|OFF> [REDIRECT client-id:integer] [PREFIX prefix...] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
        "Asks to be told when keys that this connection may have cached change.",
    ),
    subcommand("client|caching", 3, ANY_STATE, tracking::caching).doc(
        "6.0.0",
        "<YES|NO>",
        "Says whether the next command's keys are tracked.",
    ),
    subcommand("client|getredir", 2, ANY_STATE, tracking::getredir).doc(
        "6.0.0",
        "",
        "Gives the id of the connection that is told instead.",
    ),
    subcommand("client|trackinginfo", 2, ANY_STATE, tracking::trackinginfo).doc(
        "6.2.0",
        "",
        "Describes this connection's tracking.",
    ),
    Command::help("client|help", "5.0.0").traits(Traits::KEEPS_CACHING),
];

/// A word that can stand in CLIENT LIST's lines.
pub(super) fn printable(word: &[u8], what: &str) -> Result<String> {
    if word.iter().all(u8::is_ascii_graphic) {
        Ok(String::from_utf8_lossy(word).into_owned())
    } else {
        Err(Error::message(format!(
            "{what} cannot contain spaces, newlines or special characters."
        )))
    }
}

fn id(ctx: &mut Context, _: Args) -> Result {
    ctx.reply.count(ctx.client.handle.id as usize);
    Ok(())
}

fn getname(ctx: &mut Context, _: Args) -> Result {
    let name = &ctx.client.handle.profile.lock().name;
    ctx.reply.bulk_or_null(Some(name).filter(|name| !name.is_empty()));
    Ok(())
}

fn setname(ctx: &mut Context, args: Args) -> Result {
    ctx.client.handle.profile.lock().name = printable(args[2], "Client names")?;
    ctx.reply.ok();
    Ok(())
}

fn setinfo(ctx: &mut Context, args: Args) -> Result {
    let (mut profile, attribute) = (ctx.client.handle.profile.lock(), quoted(args[2]));
    let field = match Keyword::new(args[2]).bytes() {
        b"LIB-NAME" => &mut profile.library_name,
        b"LIB-VER" => &mut profile.library_version,
        _ => return Err(Error::message(format!("Unrecognized option '{attribute}'"))),
    };
    *field = printable(args[3], &attribute)?;
    ctx.reply.ok();
    Ok(())
}

fn info(ctx: &mut Context, _: Args) -> Result {
    ctx.reply.verbatim(ctx.describe_client(&ctx.client.handle));
    Ok(())
}

fn capa(ctx: &mut Context, args: Args) -> Result {
    // As in Valkey, a capability that the server does not know is passed over.
    if args[2..].iter().any(|name| name.eq_ignore_ascii_case(b"redirect")) {
        ctx.follow_redirects();
    }
    ctx.reply.ok();
    Ok(())
}

fn list(ctx: &mut Context, args: Args) -> Result {
    let is_id = |word: &&[u8]| store::parse_integer(word).is_some();
    let clients = match &args[2..] {
        // Redis's form, which answers in the order of the ids.
        [name, ids @ ..]
            if name.eq_ignore_ascii_case(b"ID")
                && !ids.is_empty()
                && ids[1..].iter().all(is_id) =>
        {
            let ids =
                ids.iter().map(|id| integer(id).map_err(|_| Error::message("Invalid client ID")));
            let ids = ids.collect::<Result<Vec<_>>>()?;
            ids.into_iter().filter_map(|id| ctx.engine.clients.get(id as u64)).collect()
        }
        _ => Filter::parse(ctx, args.options(2))?.matching(ctx),
    };
    ctx.reply
        .verbatim(clients.iter().map(|handle| ctx.describe_client(handle)).collect::<String>());
    Ok(())
}

fn kill(ctx: &mut Context, args: Args) -> Result {
    let mut clients = ctx.engine.clients.all();
    if let [_, _, address] = args[..] {
        clients.retain(|handle| handle.origin.address.as_bytes() == address);
        if clients.is_empty() {
            return Err(Error::message("No such client"));
        }
        ctx.reply.ok();
    } else {
        let mut filter = Filter::parse(ctx, args.options(2))?;
        filter.skips_caller.get_or_insert(true);
        clients = filter.matching(ctx);
        ctx.reply.count(clients.len());
    }
    for handle in clients {
        if handle.id == ctx.client.handle.id {
            ctx.client.closing = true;
        } else {
            handle.kill();
        }
    }
    Ok(())
}

fn unblock(ctx: &mut Context, args: Args) -> Result {
    let with_error = match args[3..] {
        [] => false,
        [reason] => choice(reason, b"ERROR", b"TIMEOUT")
            .map_err(|_| Error::message("CLIENT UNBLOCK reason should be TIMEOUT or ERROR"))?,
        _ => return Err(Error::subcommand_syntax(&args)),
    };
    let handle = ctx.engine.clients.get(args.integer(2)? as u64);
    let unblocked = match handle.and_then(|handle| handle.waiter()) {
        Some(waiter) if with_error => waiter
            .interrupt(ctx.step, &Error::coded("UNBLOCKED client unblocked via CLIENT UNBLOCK")),
        Some(waiter) => waiter.time_out(ctx.step),
        None => false,
    };
    ctx.reply.flag(unblocked);
    Ok(())
}

pub(super) fn choice(word: &[u8], yes: &[u8], no: &[u8]) -> Result<bool> {
    let is_yes = word.eq_ignore_ascii_case(yes);
    if is_yes || word.eq_ignore_ascii_case(no) { Ok(is_yes) } else { Err(Error::Syntax) }
}

fn pause(ctx: &mut Context, args: Args) -> Result {
    let reads_too = match args[3..] {
        [] => true,
        [mode] => choice(mode, b"ALL", b"WRITE")
            .map_err(|_| Error::message("CLIENT PAUSE mode must be WRITE or ALL"))?,
        _ => return Err(Error::subcommand_syntax(&args)),
    };
    let until = Timeout::from_millis(args[2], ctx.step.now())?.deadline().unwrap_or(0);
    let now = ctx.step.now().0;
    ctx.engine.restrict(|restrictions| {
        // A pause whose time is up adds nothing to this one.
        restrictions.client_pause.take_if(|pause| pause.until <= now);
        let pause = restrictions.client_pause.get_or_insert(Pause { until, reads_too });
        pause.until = pause.until.max(until);
        pause.reads_too |= reads_too;
    });
    ctx.reply.ok();
    Ok(())
}

fn unpause(ctx: &mut Context, _: Args) -> Result {
    ctx.engine.restrict(|restrictions| restrictions.client_pause = None);
    ctx.yield_to_paused_clients();
    ctx.reply.ok();
    Ok(())
}

fn reply(ctx: &mut Context, args: Args) -> Result {
    ctx.client.replies = match (Keyword::new(args[2]).bytes(), ctx.client.replies) {
        (b"ON", _) => Replies::On,
        (b"OFF", _) | (b"SKIP", Replies::Off) => Replies::Off,
        (b"SKIP", _) => Replies::SkipThisAndNext,
        _ => return Err(Error::Syntax),
    };
    ctx.reply.ok();
    Ok(())
}

fn no_touch(ctx: &mut Context, args: Args) -> Result {
    let no_touch = choice(args[2], b"ON", b"OFF")?;
    ctx.step.set_no_touch(no_touch);
    ctx.client.handle.profile.lock().no_touch = no_touch;
    ctx.reply.ok();
    Ok(())
}

fn no_evict(ctx: &mut Context, args: Args) -> Result {
    ctx.client.handle.profile.lock().no_evict = choice(args[2], b"ON", b"OFF")?;
    ctx.reply.ok();
    Ok(())
}
