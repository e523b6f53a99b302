//! Creating filters and adding to them.

use engine::prelude::*;

use crate::common::number::parse_double;
use super::filter::{Bloom, BloomError};
use super::{MAX_EXPANSION, family, not_found};

const ADDS: u32 = WRITE | DENY_OOM;

pub(super) static FAMILY: Family = family(&[
    Command::new("bf.reserve", -4, ADDS, reserve).key(RW | INSERT).doc("8.0.0", "key error-rate:double capacity:integer [EXPANSION expansion:integer] [NONSCALING]", "Creates an empty filter."),
    Command::new("bf.add", 3, ADDS, add).key(RW | INSERT).doc("8.0.0", "key item", "Adds an item, and says whether it is new."),
    Command::new("bf.madd", -3, ADDS, madd).key(RW | INSERT).doc("8.0.0", "key item...", "Adds several items."),
    Command::new("bf.insert", -4, ADDS, insert).key(RW | INSERT).doc("8.0.0", "key [CAPACITY capacity:integer] [ERROR error-rate:double] [EXPANSION expansion:integer] [NOCREATE] [NONSCALING] ITEMS item...", "Adds items, to a new filter of a given size if there is none."),
]);

#[derive(Clone, Copy)]
struct Settings {
    capacity: u64,
    error_rate: f64,
    expansion: Option<u32>,
    scales: bool,
}

const DEFAULTS: Settings =
    Settings { capacity: 100, error_rate: 0.01, expansion: None, scales: true };

impl Settings {
    fn create(self) -> Result<Bloom> {
        let expansion = if self.scales { self.expansion.unwrap_or(2) } else { 0 };
        let bloom = Bloom::new(self.capacity, self.error_rate, expansion);
        bloom.map_err(|_| Error::message("could not create filter"))
    }
}

fn error_rate(word: &[u8]) -> Result<f64> {
    match parse_double(word).ok_or(Error::message("bad error rate"))? {
        rate if rate > 0.0 && rate < 1.0 => Ok(rate.min(0.25)),
        _ => Err(Error::message("error rate must be in the range (0.000000, 1.000000)")),
    }
}

fn capacity(word: &[u8]) -> Result<u64> {
    match integer(word).map_err(|_| Error::message("bad capacity"))? {
        capacity @ 1..=0x4000_0000 => Ok(capacity as u64),
        _ => Err(Error::message("capacity must be in the range [1, 1073741824]")),
    }
}

fn expansion(word: &[u8]) -> Result<u32> {
    match integer(word).map_err(|_| Error::message("bad expansion"))? {
        expansion @ 0..=MAX_EXPANSION => Ok(expansion as u32),
        _ => Err(Error::message("expansion must be in the range [0, 32768]")),
    }
}

fn reserve(ctx: &mut Context, args: Args) -> Result {
    let mut settings =
        Settings { error_rate: error_rate(args[2])?, capacity: capacity(args[3])?, ..DEFAULTS };
    let mut options = args.options(4);
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"EXPANSION" => settings.expansion = Some(expansion(options.value()?)?),
            b"NONSCALING" => settings.scales = false,
            _ => return Err(Error::Syntax),
        }
    }
    if !settings.scales && settings.expansion > Some(0) {
        return Err(Error::coded("Nonscaling filters cannot expand"));
    }
    let mut bloom = ctx.step.edit_or_create::<Bloom>(args.key(1))?;
    if !bloom.is_new() {
        return Err(Error::message("item exists"));
    }
    *bloom = settings.create()?;
    bloom.changed(Event::module("bf.reserve"));
    ctx.reply.ok();
    Ok(())
}

fn add(ctx: &mut Context, args: Args) -> Result {
    let (added, failure) = add_all(ctx, args.key(1), &args[2..], Some(DEFAULTS), "bf.add")?;
    failure.map_or(Ok(()), Err)?;
    ctx.reply.boolean(added == [true]);
    Ok(())
}

fn madd(ctx: &mut Context, args: Args) -> Result {
    let outcome = add_all(ctx, args.key(1), &args[2..], Some(DEFAULTS), "bf.madd")?;
    reply_all(ctx, outcome);
    Ok(())
}

fn insert(ctx: &mut Context, args: Args) -> Result {
    let (mut settings, mut creates, mut options) = (DEFAULTS, true, args.options(2));
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"CAPACITY" => settings.capacity = capacity(options.value()?)?,
            b"ERROR" => settings.error_rate = error_rate(options.value()?)?,
            b"EXPANSION" => settings.expansion = Some(expansion(options.value()?)?),
            b"NOCREATE" => creates = false,
            b"NONSCALING" => settings.scales = false,
            b"ITEMS" => break,
            _ => return Err(Error::coded("Unknown argument received")),
        }
    }
    if options.rest().is_empty() {
        return Err(ctx.wrong_arity());
    }
    let outcome =
        add_all(ctx, args.key(1), options.rest(), creates.then_some(settings), "bf.insert")?;
    reply_all(ctx, outcome);
    Ok(())
}

/// Whether each item was new, up to one that could not be added.
type Outcome = (Vec<bool>, Option<Error>);

fn add_all(
    ctx: &mut Context,
    key: Key,
    items: &[&[u8]],
    settings: Option<Settings>,
    event: &'static str,
) -> Result<Outcome> {
    let mut bloom = ctx.step.edit_or_create::<Bloom>(key)?;
    if bloom.is_new() {
        *bloom = settings.ok_or_else(not_found)?.create()?;
    }
    let mut added = Vec::new();
    let result = items.iter().try_for_each(|item| bloom.add(item).map(|is_new| added.push(is_new)));
    if added.contains(&true) {
        bloom.changed(Event::module(event));
    }
    let failure = result.err().map(|error| match error {
        BloomError::Full => Error::message("non scaling filter is full"),
        BloomError::BadLayer => Error::message("problem inserting into filter"),
    });
    Ok((added, failure))
}

fn reply_all(ctx: &mut Context, (added, failure): Outcome) {
    ctx.reply.array(added.len() + usize::from(failure.is_some()));
    added.into_iter().for_each(|is_new| ctx.reply.boolean(is_new));
    if let Some(error) = failure {
        ctx.reply_error(&error);
    }
}
