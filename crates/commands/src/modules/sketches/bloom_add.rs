//! Creating Bloom filters and adding to them.

use config::modules::MAX_ERROR_RATE;
use engine::prelude::*;
use keyspace::typed;
use resp::Reply;
use sketch::bloom::{MAX_EXPANSION, Settings, Sizing};
use sketch::{Bloom, Refusal};

use super::{GROWS, MAX_CAPACITY, family, limit, not_found};
use crate::common::number::parse_double;
use crate::modules::common::{create, refuse_surplus};

pub(super) static FAMILY: Family = family(
    "bf",
    &[
        Command::new("bf.reserve", -4, GROWS, reserve).key(RW | INSERT).doc(
            "8.0.0",
            "key error-rate:double capacity:integer [EXPANSION expansion:integer] [NONSCALING]",
            "Creates an empty filter.",
        ),
        Command::new("bf.add", 3, GROWS, add).key(RW | INSERT).member(2).doc(
            "8.0.0",
            "key item",
            "Adds an item, and says whether it is new.",
        ),
        Command::new("bf.madd", -3, GROWS, madd).key(RW | INSERT).doc(
            "8.0.0",
            "key item...",
            "Adds several items.",
        ),
        Command::new("bf.insert", -4, GROWS, insert).key(RW | INSERT).doc(
            "8.0.0",
            "key [CAPACITY capacity:integer] [ERROR error-rate:double] \
             [EXPANSION expansion:integer] [NOCREATE] [NONSCALING] ITEMS item...",
            "Adds items, to a new filter of a given size if there is none.",
        ),
    ],
);

#[inline]
fn sizing(ctx: &Context) -> Sizing {
    if ctx.client.replays_release_0_1 {
        Sizing::Release0_1
    } else {
        Sizing::Current(limit(ctx.step))
    }
}

fn defaults(ctx: &Context) -> Settings {
    if ctx.client.replays_release_0_1 {
        return Settings { capacity: 100, error_rate: 0.01, expansion: 2, scales: true };
    }
    Settings {
        capacity: ctx.config.bf_initial_size,
        error_rate: ctx.config.bf_error_rate,
        expansion: ctx.config.bf_expansion_factor,
        scales: true,
    }
}

fn error_rate(word: &[u8]) -> Result<f64> {
    match parse_double(word).ok_or(Error::message("bad error rate"))? {
        rate if rate > 0.0 && rate < 1.0 => Ok(rate.min(MAX_ERROR_RATE)),
        _ => Err(Error::message("error rate must be in the range (0.000000, 1.000000)")),
    }
}

fn capacity(word: &[u8]) -> Result<u64> {
    match integer(word).map_err(|_| Error::message("bad capacity"))? {
        capacity @ 1..=MAX_CAPACITY => Ok(capacity as u64),
        _ => Err(Error::message("capacity must be in the range [1, 1073741824]")),
    }
}

fn expansion(word: &[u8]) -> Result<u32> {
    let expansion = integer(word).map_err(|_| Error::message("bad expansion"))?;
    let expansion = u32::try_from(expansion).ok().filter(|&it| it <= MAX_EXPANSION);
    expansion.ok_or(Error::message("expansion must be in the range [0, 32768]"))
}

/// Makes a filter, and logs all its settings.
fn make(ctx: &mut Context, key: Key, settings: Settings) -> Result {
    let bloom = Bloom::new(settings, sizing(ctx));
    create(ctx.step, key, bloom.map_err(|_| Error::message("could not create filter"))?)?;
    ctx.log.instead(|log| {
        log.word("BF.RESERVE").word(key.name).word(format!("{:e}", settings.error_rate));
        log.number(settings.capacity);
        if settings.scales {
            log.word("EXPANSION").number(settings.expansion);
        } else {
            log.word("NONSCALING");
        }
    });
    Ok(())
}

fn reserve(ctx: &mut Context, args: Args) -> Result {
    let (error_rate, capacity) = (error_rate(args[2])?, capacity(args[3])?);
    let mut settings = Settings { error_rate, capacity, ..defaults(ctx) };
    let (mut asks_to_expand, mut has_surplus, mut options) = (false, false, args.options(4));
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"EXPANSION" => {
                let word = options.value().map_err(|_| Error::message("no expansion"))?;
                settings.expansion = expansion(word)?;
                asks_to_expand = settings.expansion > 0;
            }
            b"NONSCALING" => settings.scales = false,
            _ => has_surplus = true,
        }
    }
    if asks_to_expand && !settings.scales {
        return Err(Error::coded("Nonscaling filters cannot expand"));
    }
    let key = args.key(1);
    if typed::<Bloom>(ctx.step.peek(key)?)?.is_some() {
        return Err(Error::message("item exists"));
    }
    if has_surplus {
        refuse_surplus(ctx.step, Error::Syntax)?;
    }
    make(ctx, key, settings)?;
    ctx.step.notify(key, Event::module("bf.reserve"));
    ctx.reply.ok();
    Ok(())
}

fn add(ctx: &mut Context, args: Args) -> Result {
    match add_all(ctx, args.key(1), &args[2..], |ctx| Some(defaults(ctx)), "bf.add")? {
        // A Redis primary sends the command on even when its filter has refused the item.
        Some((_, Refusal::Full)) if ctx.step.source().is_replayed() => {
            ctx.reply.boolean(false);
            Ok(())
        }
        Some((_, refusal)) => Err(error_for(refusal)),
        None => Ok(()),
    }
}

fn madd(ctx: &mut Context, args: Args) -> Result {
    add_several(ctx, args.key(1), &args[2..], Some(defaults(ctx)), "bf.madd")
}

fn insert(ctx: &mut Context, args: Args) -> Result {
    let (mut settings, mut creates, mut options) = (defaults(ctx), true, args.options(2));
    let bad = |text: &'static str| move |_| Error::coded(text);
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"CAPACITY" => {
                settings.capacity =
                    options.value().and_then(capacity).map_err(bad("Bad capacity"))?;
            }
            b"ERROR" => {
                settings.error_rate =
                    options.value().and_then(error_rate).map_err(bad("Bad error rate"))?;
            }
            b"EXPANSION" => {
                settings.expansion =
                    options.value().and_then(expansion).map_err(bad("Bad expansion"))?;
            }
            b"NOCREATE" => creates = false,
            b"NONSCALING" => settings.scales = false,
            b"ITEMS" => break,
            _ => return Err(Error::coded("Unknown argument received")),
        }
    }
    if options.rest().is_empty() {
        return Err(ctx.wrong_arity());
    }
    add_several(ctx, args.key(1), options.rest(), creates.then_some(settings), "bf.insert")
}

fn error_for(refusal: Refusal) -> Error {
    Error::message(match refusal {
        Refusal::Full => "non scaling filter is full",
        Refusal::TooLarge => "problem inserting into filter",
    })
}

/// The reply is an array that ends with the first item that is refused.
fn add_several(
    ctx: &mut Context,
    key: Key,
    items: &[&[u8]],
    settings: Option<Settings>,
    event: &'static str,
) -> Result {
    expect_work(items.len());
    let (mark, mut len) = (ctx.reply.mark(), items.len());
    if let Some((taken, refusal)) = add_all(ctx, key, items, |_| settings, event)? {
        ctx.reply_error(&error_for(refusal));
        len = taken + 1;
    }
    ctx.reply.insert(mark, |reply| reply.array(len));
    Ok(())
}

/// How many items came before one that was refused, and why it was.
type Refused = Option<(usize, Refusal)>;

/// Replies for each item whether it is new. `settings` are for a filter that does not exist.
#[inline]
fn add_all(
    ctx: &mut Context,
    key: Key,
    items: &[&[u8]],
    settings: impl FnOnce(&Context) -> Option<Settings>,
    event: &'static str,
) -> Result<Refused> {
    let sizing = sizing(ctx);
    let add = |step: &mut Step, reply: &mut Reply| -> Result<Option<Refused>> {
        Ok(step.edit(key)?.map(|bloom| add_to(bloom, items, sizing, reply, event)))
    };
    let refused = match add(ctx.step, ctx.reply)? {
        Some(None) => return Ok(None),
        Some(refused) => refused,
        None => {
            make(ctx, key, settings(ctx).ok_or_else(not_found)?)?;
            add(ctx.step, ctx.reply)?.expect("it was just made")
        }
    };
    // A replay has a higher limit on size, and so must not be offered what was refused here.
    let taken = &items[..refused.as_ref().map_or(items.len(), |(taken, _)| *taken)];
    ctx.log.instead(|log| _ = log.word("BF.MADD").word(key.name).words(taken));
    Ok(refused)
}

#[inline]
fn add_to(
    mut edit: Edit<Bloom>,
    items: &[&[u8]],
    sizing: Sizing,
    reply: &mut Reply,
    event: &'static str,
) -> Refused {
    let (bloom, mut has_changed, mut refused) = (&mut *edit, false, None);
    for (index, item) in items.iter().enumerate() {
        match bloom.add(item, sizing) {
            Ok(is_new) => {
                has_changed |= is_new;
                reply.boolean(is_new);
            }
            Err(refusal) => {
                refused = Some((index, refusal));
                break;
            }
        }
    }
    if has_changed {
        edit.changed(Event::module(event));
    }
    refused
}
