//! Creating and changing cuckoo filters.

use std::ops::RangeInclusive;

use config::Config;
use engine::prelude::*;
use keyspace::typed;
use resp::Reply;
use sketch::cuckoo::Settings;
use sketch::{Cuckoo, Refusal};
use smallvec::SmallVec;
use store::parse_integer;

use super::{GROWS, MAX_CAPACITY, family, limit, not_found};
use crate::common::work::expect_work_on_bytes;
use crate::modules::common::{create, refuse_surplus};

const INSERT_SYNTAX: &str = "key [CAPACITY capacity:integer] [NOCREATE] ITEMS item...";

pub(super) static FAMILY: Family = family(
    "cf",
    &[
        Command::new("cf.reserve", -3, GROWS, reserve).key(RW | INSERT).doc(
            "8.0.0",
            "key capacity:integer [BUCKETSIZE bucket-size:integer] \
             [MAXITERATIONS max-iterations:integer] [EXPANSION expansion:integer]",
            "Creates an empty filter.",
        ),
        Command::new("cf.add", 3, GROWS, |ctx, args| add(ctx, args, When::Always, "cf.add"))
            .key(RW | INSERT)
            .member(2)
            .doc("8.0.0", "key item", "Adds an item, even if it is there."),
        Command::new("cf.addnx", 3, GROWS, |ctx, args| add(ctx, args, When::IfAbsent, "cf.addnx"))
            .key(RW | INSERT)
            .member(2)
            .doc("8.0.0", "key item", "Adds an item unless it may be there."),
        Command::new("cf.insert", -4, GROWS, |ctx, args| {
            insert(ctx, args, When::Always, "cf.insert")
        })
        .key(RW | INSERT)
        .doc("8.0.0", INSERT_SYNTAX, "Adds items, to a new filter if there is none."),
        Command::new("cf.insertnx", -4, GROWS, |ctx, args| {
            insert(ctx, args, When::IfAbsent, "cf.insertnx")
        })
        .key(RW | INSERT)
        .doc("8.0.0", INSERT_SYNTAX, "Adds each item unless it may be there."),
        Command::new("cf.del", 3, WRITE | FAST, delete).key(RW | DELETE).member(2).doc(
            "8.0.0",
            "key item",
            "Removes one occurrence of an item.",
        ),
        Command::new("cf.compact", 2, WRITE, compact).key(RW | UPDATE).doc(
            "8.0.0",
            "key",
            "Moves items into earlier tables, and drops the tables that this empties.",
        ),
    ],
);

#[derive(Clone, Copy, PartialEq)]
enum When {
    Always,
    IfAbsent,
}

fn defaults(config: &Config) -> Settings {
    Settings {
        bucket_size: config.cf_bucket_size,
        max_iterations: config.cf_max_iterations,
        expansion: config.cf_expansion_factor,
    }
}

fn least_capacity(settings: Settings) -> u32 {
    2 * u32::from(settings.bucket_size)
}

/// Makes a filter, and logs all its settings.
fn make(ctx: &mut Context, key: Key, capacity: u32, settings: Settings) -> Result {
    let capacity = capacity.max(least_capacity(settings));
    let cuckoo = Cuckoo::new(capacity, settings, limit(ctx.step));
    create(ctx.step, key, cuckoo.map_err(|_| Error::coded("Couldn't create Cuckoo Filter"))?)?;
    ctx.log.instead(|log| {
        log.word("CF.RESERVE").word(key.name).number(capacity);
        log.word("BUCKETSIZE").number(settings.bucket_size);
        log.word("MAXITERATIONS").number(settings.max_iterations);
        log.word("EXPANSION").number(settings.expansion);
    });
    Ok(())
}

fn parse_capacity(word: &[u8]) -> Result<i64> {
    parse_integer(word).ok_or(Error::coded("Bad capacity"))
}

/// `least` says in words what the least capacity is.
fn check_capacity(capacity: i64, settings: Settings, least: &str) -> Result<u32> {
    if !(least_capacity(settings).into()..=MAX_CAPACITY).contains(&capacity) {
        let text = format!("Capacity must be in the range [{least}, {MAX_CAPACITY}]");
        return Err(Error::coded(text));
    }
    Ok(capacity as u32)
}

fn option_within(word: &[u8], name: &str, range: RangeInclusive<i64>) -> Result<i64> {
    let value =
        parse_integer(word).ok_or_else(|| Error::coded(format!("Couldn't parse {name}")))?;
    if !range.contains(&value) {
        let (least, most) = range.into_inner();
        return Err(Error::coded(format!("{name}: value must be in the range [{least}, {most}]")));
    }
    Ok(value)
}

fn reserve(ctx: &mut Context, args: Args) -> Result {
    let (pairs, []) = args[3..].as_chunks() else { return Err(ctx.wrong_arity()) };
    let (capacity, mut settings) = (parse_capacity(args[2])?, defaults(ctx.config));
    for [name, value] in pairs {
        match Keyword::new(name).bytes() {
            b"BUCKETSIZE" => {
                settings.bucket_size = option_within(value, "BUCKETSIZE", 1..=255)? as u8;
            }
            b"MAXITERATIONS" => {
                settings.max_iterations = option_within(value, "MAXITERATIONS", 1..=65535)? as u16;
            }
            b"EXPANSION" => {
                settings.expansion = option_within(value, "EXPANSION", 0..=32768)? as u16;
            }
            _ => refuse_surplus(ctx.step, Error::Syntax)?,
        }
    }
    let (key, capacity) = (args.key(1), check_capacity(capacity, settings, "2 * BUCKETSIZE")?);
    if typed::<Cuckoo>(ctx.step.peek(key)?)?.is_some() {
        return Err(Error::message("item exists"));
    }
    make(ctx, key, capacity, settings)?;
    ctx.step.notify(key, Event::module("cf.reserve"));
    ctx.reply.ok();
    Ok(())
}

fn add(ctx: &mut Context, args: Args, when: When, event: &'static str) -> Result {
    let capacity = Some(ctx.config.cf_initial_size);
    let mut refused = None;
    add_all(ctx, args.key(1), &args[2..], capacity, when, event, |reply, outcome| match outcome {
        Ok(is_added) => reply.boolean(is_added),
        Err(refusal) => refused = Some(refusal),
    })?;
    match refused {
        Some(Refusal::Full) => Err(Error::coded("Filter is full")),
        Some(Refusal::TooLarge) => Err(Error::message("the filter would pass its limit on size")),
        None => Ok(()),
    }
}

fn insert(ctx: &mut Context, args: Args, when: When, event: &'static str) -> Result {
    let (mut capacity, mut creates) = (ctx.config.cf_initial_size, true);
    let mut options = args.options(2);
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"CAPACITY" => {
                let asked = parse_capacity(options.value().map_err(|_| ctx.wrong_arity())?)?;
                // A primary's buckets may be of another size.
                capacity = match ctx.step.source().is_replayed() {
                    true => asked.clamp(0, MAX_CAPACITY) as u32,
                    false => check_capacity(asked, defaults(ctx.config), "cf-bucket-size * 2")?,
                };
            }
            b"NOCREATE" => creates = false,
            b"ITEMS" => break,
            _ => return Err(Error::coded("Unknown argument received")),
        }
    }
    let items = options.rest();
    if items.is_empty() {
        return Err(ctx.wrong_arity());
    }
    expect_work(items.len());
    ctx.reply.array(items.len());
    add_all(ctx, args.key(1), items, creates.then_some(capacity), when, event, |reply, outcome| {
        if when == When::Always && reply.is_resp3() {
            reply.boolean(outcome.is_ok());
        } else {
            reply.integer(outcome.map_or(-1, i64::from));
        }
    })
}

/// Tells `answer` for each item whether it was added. `capacity` is for a filter that does not exist.
#[inline]
fn add_all(
    ctx: &mut Context,
    key: Key,
    items: &[&[u8]],
    capacity: Option<u32>,
    when: When,
    event: &'static str,
    mut answer: impl FnMut(&mut Reply, std::result::Result<bool, Refusal>),
) -> Result {
    let limit = limit(ctx.step);
    let most_tables =
        if ctx.step.source().is_replayed() { usize::MAX } else { ctx.config.cf_max_expansions };
    let mut is_new = false;
    loop {
        if let Some(mut edit) = ctx.step.edit::<Cuckoo>(key)? {
            let cuckoo = &mut *edit;
            if cuckoo.tables() >= most_tables && !is_new {
                return Err(Error::coded("Maximum expansions reached"));
            }
            let mut added = SmallVec::<[&[u8]; 4]>::new();
            for &item in items {
                if when == When::IfAbsent && cuckoo.contains(item) {
                    answer(ctx.reply, Ok(false));
                } else {
                    let outcome = cuckoo.add(item, limit);
                    if outcome.is_ok() {
                        added.push(item);
                    }
                    answer(ctx.reply, outcome.map(|()| true));
                }
            }
            if !added.is_empty() {
                edit.changed(Event::module(event));
            }
            // A replay has a higher limit on size, and so must not be offered what was refused here.
            if is_new || added.len() < items.len() {
                ctx.log.instead(|log| {
                    log.word("CF.INSERT").word(key.name).words(["NOCREATE", "ITEMS"]).words(&added);
                });
            }
            return Ok(());
        }
        make(ctx, key, capacity.ok_or_else(not_found)?, defaults(ctx.config))?;
        is_new = true;
    }
}

fn delete(ctx: &mut Context, args: Args) -> Result {
    let found = ctx.step.edit::<Cuckoo>(args.key(1)).ok().flatten();
    let mut cuckoo = found.ok_or(Error::coded("Not found"))?;
    if cuckoo.compacts_on_removal() {
        expect_work_on_bytes(cuckoo.slots() * 8);
    }
    let is_removed = cuckoo.remove(args[2]);
    if is_removed {
        cuckoo.changed(Event::module("cf.del"));
    }
    ctx.reply.boolean(is_removed);
    Ok(())
}

fn compact(ctx: &mut Context, args: Args) -> Result {
    let found = ctx.step.edit::<Cuckoo>(args.key(1)).ok().flatten();
    let mut cuckoo = found.ok_or(Error::coded("Cuckoo filter was not found"))?;
    expect_work_on_bytes(cuckoo.slots() * 8);
    cuckoo.compact();
    cuckoo.changed(Event::module("cf.compact"));
    ctx.reply.ok();
    Ok(())
}
