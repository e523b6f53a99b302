//! CLIENT: naming, listing and ending connections.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::prelude::*;
use super::tracking;
use crate::blocking::Timeout;
use crate::client::Replies;
use crate::peer::{Link, Peer};
use crate::restrictions::Pause;
use crate::tracking::Choice;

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

const SUBCOMMANDS: &[Command] = &[
    Command::new("client|id", 2, ANY_STATE, id).doc("5.0.0", "", "Gives this connection's id."),
    Command::new("client|getname", 2, ANY_STATE, getname).doc(
        "2.6.9",
        "",
        "Gives this connection's name.",
    ),
    Command::new("client|setname", 3, ANY_STATE, setname).tips(ON_EVERY_NODE).doc(
        "2.6.9",
        "connection-name",
        "Names this connection.",
    ),
    Command::new("client|setinfo", 4, ANY_STATE, setinfo).tips(ON_EVERY_NODE).doc(
        "7.2.0",
        "<LIB-NAME libname|LIB-VER libver>",
        "Says which library is connected.",
    ),
    Command::new("client|info", 2, ANY_STATE, info).tips("nondeterministic_output").doc(
        "6.2.0",
        "",
        "Describes this connection.",
    ),
    Command::new("client|list", -2, ADMIN | ANY_STATE, list).tips("nondeterministic_output").doc(
        "2.4.0",
        "[TYPE <NORMAL|MASTER|REPLICA|PUBSUB>] [ID (client-id:integer...)]",
        "Describes the connections.",
    ),
    Command::new("client|kill", -3, ADMIN | ANY_STATE, kill).doc(
        "2.4.0",
        "<address|<ID client-id:integer|TYPE <NORMAL|MASTER|SLAVE|REPLICA|PUBSUB>|USER username|\
         ADDR address|LADDR address|SKIPME <YES|NO>|MAXAGE seconds:integer>...>",
        "Closes the connections that match.",
    ),
    Command::new("client|unblock", -3, ADMIN | ANY_STATE, unblock).doc(
        "5.0.0",
        "client-id:integer [TIMEOUT|ERROR]",
        "Ends another connection's blocking command.",
    ),
    Command::new("client|reply", 3, ANY_STATE | SILENCES, reply).doc(
        "3.2.0",
        "<ON|OFF|SKIP>",
        "Turns this connection's replies on or off.",
    ),
    Command::new("client|no-touch", 3, ANY_STATE, no_touch).doc(
        "7.2.0",
        "<ON|OFF>",
        "Keeps this connection's commands from counting as uses of keys.",
    ),
    Command::new("client|no-evict", 3, ADMIN | ANY_STATE, no_evict).doc(
        "7.0.0",
        "<ON|OFF>",
        "Exempts this connection from client eviction.",
    ),
    Command::new("client|pause", -3, ADMIN | ANY_STATE, pause).locks_all_writers().doc(
        "3.0.0",
        "timeout:integer [WRITE|ALL]",
        "Keeps all commands, or those that write, waiting for some milliseconds.",
    ),
    Command::new("client|unpause", 2, ADMIN | ANY_STATE, unpause).doc(
        "6.2.0",
        "",
        "Ends a pause early.",
    ),
    Command::new("client|tracking", -3, ANY_STATE, tracking::tracking).doc(
        "6.0.0",
        "<ON|OFF> [REDIRECT client-id:integer] [PREFIX prefix...] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
        "Asks to be told when keys that this connection may have cached change.",
    ),
    Command::new("client|caching", 3, ANY_STATE, tracking::caching).doc(
        "6.0.0",
        "<YES|NO>",
        "Says whether the next command's keys are tracked.",
    ),
    Command::new("client|getredir", 2, ANY_STATE, tracking::getredir).doc(
        "6.0.0",
        "",
        "Gives the id of the connection that is told instead.",
    ),
    Command::new("client|trackinginfo", 2, ANY_STATE, tracking::trackinginfo).doc(
        "6.2.0",
        "",
        "Describes this connection's tracking.",
    ),
    Command::help("client|help", "5.0.0"),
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
    ctx.reply.count(ctx.client.peer.id as usize);
    Ok(())
}

fn getname(ctx: &mut Context, _: Args) -> Result {
    let name = &ctx.client.peer.profile.lock().name;
    ctx.reply.bulk_or_null(Some(name).filter(|name| !name.is_empty()));
    Ok(())
}

fn setname(ctx: &mut Context, args: Args) -> Result {
    ctx.client.peer.profile.lock().name = printable(args[2], "Client names")?;
    ctx.reply.ok();
    Ok(())
}

fn setinfo(ctx: &mut Context, args: Args) -> Result {
    let (mut profile, attribute) = (ctx.client.peer.profile.lock(), quoted(args[2]));
    let field = match Keyword::new(args[2]).bytes() {
        b"LIB-NAME" => &mut profile.library_name,
        b"LIB-VER" => &mut profile.library_version,
        _ => return Err(Error::message(format!("Unrecognized option '{attribute}'"))),
    };
    *field = printable(args[3], &attribute)?;
    ctx.reply.ok();
    Ok(())
}

/// One line of CLIENT LIST.
pub(crate) fn describe(ctx: &Context, peer: &Peer) -> String {
    let (activity, origin, now) = (&peer.activity, &peer.origin, ctx.db.now().0);
    let (protocol, mail, memory) =
        (peer.protocol() as u8, peer.mail_bytes() as u64, peer.buffer_bytes());
    let waiter = peer.profile.lock().waiter.clone();
    let is_blocked = waiter.is_some_and(|it| it.is_waiting()) || peer.is_postponed();
    let tracker = ctx.engine.tracking.of(peer.id);
    let tracking = tracker.as_ref().map(|tracker| tracker.options.read().clone());
    let redirection = tracking::redirection(tracking.as_ref());
    let profile = peer.profile.lock();
    let user = String::from_utf8_lossy(profile.account.as_ref().map_or(&[], |it| &it.name));
    let flags = [
        (profile.is_monitor, 'O'),
        (peer.link() == Some(Link::Replica), 'S'),
        (peer.link() == Some(Link::Primary), 'M'),
        (peer.is_subscribed(), 'P'),
        (activity.queued.get() > 0, 'x'),
        (is_blocked || profile.awaits_promise, 'b'),
        (tracker.is_some(), 't'),
        (tracker.is_some_and(|it| it.redirect_is_broken.load(Relaxed)), 'R'),
        (tracking.is_some_and(|it| it.choice == Choice::Broadcast), 'B'),
        (peer.watch_broken.load(Relaxed), 'd'),
        (origin.is_unix_socket, 'U'),
        (profile.reads_replicas, 'r'),
        (profile.no_evict, 'e'),
        (profile.no_touch, 'T'),
    ];
    let flags: String = flags.iter().filter(|(set, _)| *set).map(|(_, letter)| letter).collect();
    let last = activity.last_command.get().checked_sub(1);
    let last = last.and_then(|id| ctx.engine.commands.all().nth(id as usize));
    let active = if peer.id == ctx.client.peer.id { now } else { activity.last_active.get() };
    let output = activity.output_bytes.get() + mail;
    let [channels, patterns, shards] = activity.subscriptions.each_ref().map(|count| count.get());
    // Buffers are lent per batch and output is one queue, so Redis's other buffers are all empty.
    format!(
        "id={} addr={} laddr={} fd={} name={} age={} idle={} flags={} db={} sub={channels} \
         psub={patterns} ssub={shards} multi={} watch={} qbuf={} qbuf-free=0 argv-mem=0 multi-mem={} \
         rbs=0 rbp=0 obl=0 oll={} omem={output} tot-mem={} events={} cmd={} user={user} redir={redirection} \
         resp={protocol} lib-name={} lib-ver={} io-thread={} tot-net-in={} tot-net-out={} tot-cmds={}\n",
        peer.id,
        origin.address,
        origin.local_address,
        origin.descriptor,
        profile.name,
        now.saturating_sub(peer.created) / 1000,
        now.saturating_sub(active) / 1000,
        if flags.is_empty() { "N" } else { &flags },
        activity.db.get(),
        activity.queued.get() as i64 - 1,
        activity.watched.get(),
        activity.input_bytes.get(),
        activity.queued_bytes.get(),
        u8::from(output > 0),
        memory,
        if output > 0 { "rw" } else { "r" },
        last.map_or("NULL", |last| last.command.name),
        profile.library_name,
        profile.library_version,
        origin.worker,
        activity.bytes_read.get(),
        activity.bytes_written.get(),
        activity.commands.get(),
    )
}

fn info(ctx: &mut Context, _: Args) -> Result {
    ctx.reply.verbatim(describe(ctx, &ctx.client.peer));
    Ok(())
}

fn keep_type(peers: &mut Vec<Arc<Peer>>, name: &[u8]) -> Result {
    match Keyword::new(name).bytes() {
        b"NORMAL" => peers.retain(|peer| !peer.is_subscribed() && peer.link().is_none()),
        b"PUBSUB" => peers.retain(|peer| peer.is_subscribed()),
        b"MASTER" => peers.retain(|peer| peer.link() == Some(Link::Primary)),
        b"REPLICA" | b"SLAVE" => peers.retain(|peer| peer.link() == Some(Link::Replica)),
        _ => return Err(Error::message(format!("Unknown client type '{}'", quoted(name)))),
    }
    Ok(())
}

fn list(ctx: &mut Context, args: Args) -> Result {
    let (mut peers, mut options) = (ctx.engine.peers.all(), args.options(2));
    match (options.keyword().as_ref().map(Keyword::bytes), options.rest()) {
        (None, _) => {}
        (Some(b"TYPE"), [name]) => keep_type(&mut peers, name)?,
        (Some(b"ID"), ids @ [_, ..]) => {
            peers.clear();
            for id in ids {
                let id = integer(id).map_err(|_| Error::message("Invalid client ID"))?;
                peers.extend(ctx.engine.peers.get(id as u64));
            }
        }
        _ => return Err(Error::Syntax),
    }
    ctx.reply.verbatim(peers.iter().map(|peer| describe(ctx, peer)).collect::<String>());
    Ok(())
}

/// Keeps the clients that match all the options. Of one that comes twice, the last counts.
fn filter(ctx: &Context, peers: &mut Vec<Arc<Peer>>, mut options: Options) -> Result {
    let (mut id, mut kind, mut address, mut local_address) = (None, None, None, None);
    let (mut account, mut age, mut skip_me) = (None, 0, true);
    while let Some(keyword) = options.keyword() {
        let value = options.value()?;
        match keyword.bytes() {
            b"ID" => id = Some(at_least(value, 1, "client-id should be greater than 0")? as u64),
            b"TYPE" => kind = keep_type(&mut Vec::new(), value).map(|()| Some(value))?,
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
    peers.retain(|peer| {
        let is_of = |account| peer.account().is_some_and(|own| Arc::ptr_eq(&own, account));
        id.is_none_or(|id| peer.id == id)
            && address.is_none_or(|it| it == peer.origin.address.as_bytes())
            && local_address.is_none_or(|it| it == peer.origin.local_address.as_bytes())
            && account.as_ref().is_none_or(is_of)
            && ctx.db.now().0.saturating_sub(peer.created) / 1000 >= age
            && !(skip_me && peer.id == ctx.client.peer.id)
    });
    kind.map_or(Ok(()), |kind| keep_type(peers, kind))
}

fn kill(ctx: &mut Context, args: Args) -> Result {
    let mut peers = ctx.engine.peers.all();
    if let [_, _, address] = args[..] {
        peers.retain(|peer| peer.origin.address.as_bytes() == address);
        if peers.is_empty() {
            return Err(Error::message("No such client"));
        }
        ctx.reply.ok();
    } else {
        filter(ctx, &mut peers, args.options(2))?;
        ctx.reply.count(peers.len());
    }
    for peer in peers {
        if peer.id == ctx.client.peer.id {
            ctx.client.closing = true;
        } else {
            peer.kill();
        }
    }
    Ok(())
}

fn unblock(ctx: &mut Context, args: Args) -> Result {
    let with_error = match args[3..] {
        [] => false,
        [reason] => choice(reason, b"ERROR", b"TIMEOUT")
            .map_err(|_| Error::message("CLIENT UNBLOCK reason should be TIMEOUT or ERROR"))?,
        _ => return Err(Error::subcommand_syntax(args)),
    };
    let peer = ctx.engine.peers.get(args.integer(2)? as u64);
    let unblocked = match peer.and_then(|peer| peer.profile.lock().waiter.clone()) {
        Some(waiter) if with_error => {
            waiter.interrupt(ctx, &Error::coded("UNBLOCKED client unblocked via CLIENT UNBLOCK"))
        }
        Some(waiter) => waiter.time_out(ctx),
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
        _ => return Err(Error::subcommand_syntax(args)),
    };
    let until = Timeout::from_millis(args[2], ctx.db.now())?.deadline().unwrap_or(0);
    ctx.engine.review_pause();
    ctx.engine.restrict(|restrictions| {
        let pause = restrictions.client_pause.get_or_insert(Pause { until, reads_too });
        (pause.until, pause.reads_too) = (pause.until.max(until), pause.reads_too || reads_too);
    });
    ctx.reply.ok();
    Ok(())
}

fn unpause(ctx: &mut Context, _: Args) -> Result {
    ctx.engine.restrict(|restrictions| restrictions.client_pause = None);
    ctx.yield_to_the_postponed();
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
    ctx.db.scope.no_touch = choice(args[2], b"ON", b"OFF")?;
    ctx.client.peer.profile.lock().no_touch = ctx.db.scope.no_touch;
    ctx.reply.ok();
    Ok(())
}

fn no_evict(ctx: &mut Context, args: Args) -> Result {
    ctx.client.peer.profile.lock().no_evict = choice(args[2], b"ON", b"OFF")?;
    ctx.reply.ok();
    Ok(())
}
