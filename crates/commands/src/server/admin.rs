//! Settings, statistics and the time.

use config::Setting;
use engine::prelude::*;

use super::allows;
use super::info;
use crate::common::tips::ON_EVERY_NODE;

pub(crate) static FAMILY: Family =
    Family {
        group: "server",
        category: 0,
        commands: &[
            Command::container(
                "config",
                &[
                    Command::new("config|get", -3, ADMIN | ANY_STATE, config_get).doc(
                        "2.0.0",
                        "parameter...",
                        "Gives the settings that match patterns.",
                    ),
                    Command::new("config|set", -4, ADMIN | ANY_STATE, config_set)
                        .secrets(is_secret_value)
                        .tips(ON_EVERY_NODE)
                        .doc("2.0.0", "(parameter value)...", "Changes settings, all or none."),
                    Command::new("config|resetstat", 2, ADMIN | ANY_STATE, resetstat)
                        .tips(ON_EVERY_NODE)
                        .doc("2.0.0", "", "Sets INFO's counters back to zero."),
                    Command::help("config|help", "5.0.0"),
                ],
            )
            .doc("2.0.0", "", "Reads and changes settings."),
            Command::new("info", -1, LOADING | STALE, info)
                .locks(|ctx, _| ctx.step.try_lock_for_totals())
                .acl(acl::DANGEROUS)
                .tips("nondeterministic_output request_policy:all_shards response_policy:special")
                .doc("1.0.0", "[section...]", "Reports the server's state and statistics."),
            Command::new("time", 1, LOADING | STALE | FAST, time)
                .tips("nondeterministic_output")
                .doc("2.6.0", "", "Gives the Unix time in seconds and microseconds."),
        ],
    };

fn is_secret_value(words: &[&[u8]], index: usize) -> bool {
    let names_secret = |name: &[u8]| {
        let name = name.to_ascii_lowercase();
        let is_known_secret = Setting::find(&name).is_some_and(|setting| setting.is_secret);
        is_known_secret || name.ends_with(b"pass") || name.ends_with(b"auth")
    };
    index > 2 && names_secret(words[index - 1])
}

fn config_get(ctx: &mut Context, args: Args) -> Result {
    let settings = ctx.config.matching(&args[2..]);
    ctx.reply.map(settings.len());
    for (name, value) in settings {
        ctx.reply.bulk(name);
        ctx.reply.bulk(value);
    }
    Ok(())
}

fn config_set(ctx: &mut Context, args: Args) -> Result {
    let (pairs, []) = args[2..].as_chunks() else { return Err(Error::Syntax) };
    let pairs: Vec<_> = pairs.iter().map(|&[name, value]| (name, value)).collect();
    let may_change_protected = allows(ctx.config.enable_protected_configs, ctx);
    ctx.engine.reconfigure(|config| Ok(config.with_changes(&pairs, may_change_protected)?))?;
    // The new settings decide whether this very command is slow.
    ctx.refresh_settings();
    ctx.reply.ok();
    Ok(())
}

fn resetstat(ctx: &mut Context, _: Args) -> Result {
    ctx.engine.slot_stats.forget(|_| true);
    ctx.engine.keyspace.stats.reset();
    ctx.engine.keyspace.totals.reset_peak();
    ctx.engine.scripting.cache.evicted.store(0, std::sync::atomic::Ordering::Relaxed);
    ctx.reply.ok();
    Ok(())
}

fn info(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.verbatim(info::report(ctx, &args[1..]));
    Ok(())
}

fn time(ctx: &mut Context, _: Args) -> Result {
    let micros = ctx.step.began_nanos() / 1000;
    ctx.reply.array(2);
    ctx.reply.bulk_integer(micros / 1_000_000);
    ctx.reply.bulk_integer(micros % 1_000_000);
    Ok(())
}
