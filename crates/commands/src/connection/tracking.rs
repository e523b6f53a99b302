//! CLIENT TRACKING and the commands around it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use engine::observers::{Choice, TrackingOptions};
use engine::prelude::*;

use super::client::choice;

/// Overlaps are checked pair by pair, and every write is matched against each prefix.
const MAX_PREFIXES: usize = 4096;
const SWITCH_ADVICE: &str =
    "before disabling tracking for this client, and then re-enabling it with a different mode.";

pub(super) fn tracking(ctx: &mut Context, args: Args) -> Result {
    let (mut options, mut new, mut prefixes) =
        (args.options(3), TrackingOptions::default(), Vec::new());
    let [mut broadcast, mut opt_in, mut opt_out] = [false; 3];
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"REDIRECT" if new.redirect.is_some() => {
                return Err(Error::message("A client can only redirect to a single other client"));
            }
            b"REDIRECT" => {
                let handle = ctx.engine.clients.get(options.integer()? as u64);
                let handle = handle
                    .ok_or(Error::message("The client ID you want redirect to does not exist"))?;
                new.redirect = Some((handle.id, Arc::downgrade(&handle)));
            }
            b"PREFIX" => prefixes.push(options.value()?),
            b"BCAST" => broadcast = true,
            b"OPTIN" => opt_in = true,
            b"OPTOUT" => opt_out = true,
            b"NOLOOP" => new.no_loop = true,
            _ => return Err(Error::Syntax),
        }
    }
    let is_on = choice(args[2], b"ON", b"OFF")?;
    if is_on {
        let old = ctx.client.tracker.as_ref().map(|tracker| tracker.options.read().clone());
        if !broadcast && !prefixes.is_empty() {
            return Err(Error::message("PREFIX option requires BCAST mode to be enabled"));
        }
        new.choice = choose(old.as_ref().map(|old| old.choice), broadcast, opt_in, opt_out)?;
        new.prefixes = old.map(|old| old.prefixes).unwrap_or_default();
        check_prefixes(&new, &prefixes)?;
        prefixes.extend((broadcast && prefixes.is_empty()).then_some(&[][..]));
        new.prefixes.extend(prefixes.into_iter().map(Arc::from));
    }
    ctx.set_tracking(is_on.then_some(new));
    ctx.reply.ok();
    Ok(())
}

fn choose(old: Option<Choice>, broadcast: bool, opt_in: bool, opt_out: bool) -> Result<Choice> {
    if old.is_some_and(|old| (old == Choice::Broadcast) != broadcast) {
        return Err(Error::message(format!("You can't switch BCAST mode on/off {SWITCH_ADVICE}")));
    }
    match (broadcast, opt_in, opt_out, old) {
        (true, false, false, _) => Ok(Choice::Broadcast),
        (true, ..) => Err(Error::message("OPTIN and OPTOUT are not compatible with BCAST")),
        (_, true, true, _) => {
            Err(Error::message("You can't specify both OPTIN mode and OPTOUT mode"))
        }
        (_, true, _, Some(Choice::OptOut)) | (_, _, true, Some(Choice::OptIn)) => {
            Err(Error::message(format!("You can't switch OPTIN/OPTOUT mode {SWITCH_ADVICE}")))
        }
        (_, true, ..) => Ok(Choice::OptIn),
        (_, _, true, _) => Ok(Choice::OptOut),
        _ => Ok(Choice::All),
    }
}

fn check_prefixes(existing: &TrackingOptions, added: &[&[u8]]) -> Result {
    if existing.prefixes.len() + added.len() > MAX_PREFIXES {
        return Err(Error::message(format!("a client may track at most {MAX_PREFIXES} prefixes")));
    }
    for (index, prefix) in added.iter().enumerate() {
        let earlier = existing.prefixes.iter().map(|other| ("an existing", &**other));
        let later = added[index + 1..].iter().map(|&other| ("another provided", other));
        let overlaps =
            |(_, other): &(_, &[u8])| other.starts_with(prefix) || prefix.starts_with(other);
        if let Some((which, other)) = earlier.chain(later).find(overlaps) {
            return Err(Error::message(format!(
                "Prefix '{}' overlaps with {which} prefix '{}'. Prefixes for a single client must \
                 not overlap.",
                quoted(prefix),
                quoted(other)
            )));
        }
    }
    Ok(())
}

pub(super) fn caching(ctx: &mut Context, args: Args) -> Result {
    let tracker = ctx.client.tracker.as_ref().ok_or(Error::message(
        "CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or \
         OPTOUT mode enabled",
    ))?;
    let (word, mode, needed) = match choice(args[2], b"YES", b"NO")? {
        true => ("YES", "OPTIN", Choice::OptIn),
        false => ("NO", "OPTOUT", Choice::OptOut),
    };
    if tracker.options.read().choice != needed {
        return Err(Error::message(format!(
            "CLIENT CACHING {word} is only valid when tracking is enabled in {mode} mode."
        )));
    }
    ctx.client.caching = true;
    ctx.reply.ok();
    Ok(())
}

/// The id that messages are sent to; 0 for the client itself, and -1 when tracking is off.
fn redirection(options: Option<&TrackingOptions>) -> i64 {
    options.map_or(-1, TrackingOptions::redirection)
}

pub(super) fn getredir(ctx: &mut Context, _: Args) -> Result {
    let options = ctx.client.tracker.as_ref().map(|tracker| tracker.options.read());
    ctx.reply.integer(redirection(options.as_deref()));
    Ok(())
}

pub(super) fn trackinginfo(ctx: &mut Context, _: Args) -> Result {
    let tracker = ctx.client.tracker.as_ref();
    let options = tracker.map(|tracker| tracker.options.read());
    let is = |choice| options.as_ref().is_some_and(|options| options.choice == choice);
    let flags = [
        (tracker.is_none(), "off"),
        (tracker.is_some(), "on"),
        (is(Choice::Broadcast), "bcast"),
        (is(Choice::OptIn), "optin"),
        (is(Choice::OptIn) && ctx.client.caching, "caching-yes"),
        (is(Choice::OptOut), "optout"),
        (is(Choice::OptOut) && ctx.client.caching, "caching-no"),
        (options.as_ref().is_some_and(|options| options.no_loop), "noloop"),
        (tracker.is_some_and(|it| it.redirect_is_broken.load(Relaxed)), "broken_redirect"),
    ];
    let (reply, flags) = (&mut *ctx.reply, flags.iter().filter(|(is_set, _)| *is_set));
    reply.map(3);
    reply.bulk("flags");
    reply.set(flags.clone().count());
    flags.for_each(|(_, name)| reply.bulk(name));
    reply.bulk("redirect");
    reply.integer(redirection(options.as_deref()));
    reply.bulk("prefixes");
    reply.bulks(options.iter().flat_map(|options| &options.prefixes).collect::<Vec<_>>());
    Ok(())
}
