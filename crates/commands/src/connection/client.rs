//! CLIENT: naming, listing and ending connections.

use std::sync::Arc;

use engine::prelude::*;
use engine::restrictions::Pause;
use engine::{ClientHandle, Handler, Link, Replies, Timeout};

use super::tracking;

const ON_EVERY_NODE: &str = "request_policy:all_nodes response_policy:all_succeeded";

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
    subcommand("client|info", 2, ANY_STATE, info).tips("nondeterministic_output").doc(
        "6.2.0",
        "",
        "Describes this connection.",
    ),
    subcommand("client|list", -2, ADMIN | ANY_STATE, list).tips("nondeterministic_output").doc(
        "2.4.0",
        "[TYPE <NORMAL|MASTER|REPLICA|PUBSUB>] [ID (client-id:integer...)]",
        "Describes the connections.",
    ),
    subcommand("client|kill", -3, ADMIN | ANY_STATE, kill).doc(
        "2.4.0",
        "<address|<ID client-id:integer|TYPE <NORMAL|MASTER|SLAVE|REPLICA|PUBSUB>|USER username|\
         ADDR address|LADDR address|SKIPME <YES|NO>|MAXAGE seconds:integer>...>",
        "Closes the connections that match.",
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

fn keep_type(clients: &mut Vec<Arc<ClientHandle>>, name: &[u8]) -> Result {
    match Keyword::new(name).bytes() {
        b"NORMAL" => clients.retain(|handle| !handle.is_subscribed() && handle.link().is_none()),
        b"PUBSUB" => clients.retain(|handle| handle.is_subscribed()),
        b"MASTER" => clients.retain(|handle| handle.link() == Some(Link::Primary)),
        b"REPLICA" | b"SLAVE" => clients.retain(|handle| handle.link() == Some(Link::Replica)),
        _ => return Err(Error::message(format!("Unknown client type '{}'", quoted(name)))),
    }
    Ok(())
}

fn list(ctx: &mut Context, args: Args) -> Result {
    let (mut clients, mut options) = (ctx.engine.clients.all(), args.options(2));
    match (options.keyword().as_ref().map(Keyword::bytes), options.rest()) {
        (None, _) => {}
        (Some(b"TYPE"), [name]) => keep_type(&mut clients, name)?,
        (Some(b"ID"), ids @ [_, ..]) => {
            clients.clear();
            for id in ids {
                let id = integer(id).map_err(|_| Error::message("Invalid client ID"))?;
                clients.extend(ctx.engine.clients.get(id as u64));
            }
        }
        _ => return Err(Error::Syntax),
    }
    ctx.reply
        .verbatim(clients.iter().map(|handle| ctx.describe_client(handle)).collect::<String>());
    Ok(())
}

/// Keeps the clients that match all the options. Of one that comes twice, the last counts.
fn filter(ctx: &Context, clients: &mut Vec<Arc<ClientHandle>>, mut options: Options) -> Result {
    let (mut id, mut kind, mut address, mut local_address) = (None, None, None, None);
    let (mut account, mut age, mut skip_me) = (None, 0, true);
    while let Some(keyword) = options.keyword() {
        let value = options.value()?;
        match keyword.bytes() {
            b"ID" => id = Some(at_least(value, 1, "client-id should be greater than 0")? as u64),
            b"TYPE" => {
                // This only checks the name, as a later option may replace it.
                keep_type(&mut Vec::new(), value)?;
                kind = Some(value);
            }
            b"ADDR" => address = Some(value),
            b"LADDR" => local_address = Some(value),
            b"USER" => {
                let missing = || Error::message(format!("No such user '{}'", quoted(value)));
                account = Some(ctx.engine.acl.account(value).ok_or_else(missing)?);
            }
            b"SKIPME" => skip_me = choice(value, b"YES", b"NO")?,
            b"MAXAGE" => {
                integer(value)
                    .map_err(|_| Error::message("maxage is not an integer or out of range"))?;
                age = at_least(value, 1, "maxage should be greater than 0")? as u64;
            }
            _ => return Err(Error::Syntax),
        }
    }
    clients.retain(|handle| {
        let is_of = |account| handle.account().is_some_and(|own| Arc::ptr_eq(&own, account));
        id.is_none_or(|id| handle.id == id)
            && address.is_none_or(|it| it == handle.origin.address.as_bytes())
            && local_address.is_none_or(|it| it == handle.origin.local_address.as_bytes())
            && account.as_ref().is_none_or(is_of)
            && ctx.step.now().0.saturating_sub(handle.created) / 1000 >= age
            && !(skip_me && handle.id == ctx.client.handle.id)
    });
    kind.map_or(Ok(()), |kind| keep_type(clients, kind))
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
        filter(ctx, &mut clients, args.options(2))?;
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
