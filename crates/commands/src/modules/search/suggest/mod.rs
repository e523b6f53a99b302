//! FT.SUGADD and its like: a dictionary for autocomplete as a key's value.

mod value;

use engine::prelude::*;
use search::limits::SUGGESTION_BYTES;
use search::{parse_integer, parse_number, print_digits};

use self::value::Dictionary;
pub(super) use self::value::TYPE;

/// Each edit of a longer prefix is a walk of its own.
const LONGEST_FUZZY_PREFIX: usize = 256;

pub(super) static FAMILY: Family = super::family(&[
    Command::new("ft.sugadd", -4, WRITE | DENY_OOM, add)
        .traits(Traits::NAMED_IN_CAPITALS)
        .key(RW | UPDATE)
        .doc(
            "1.0.0",
            "key string score:double [INCR] [PAYLOAD payload]",
            "Adds a suggestion, and gives the size of the dictionary.",
        ),
    Command::new("ft.sugget", -3, READONLY, get)
        .traits(Traits::NAMED_IN_CAPITALS)
        .key(RO | ACCESS)
        .doc(
            "1.0.0",
            "key prefix [FUZZY] [WITHSCORES] [WITHPAYLOADS] [MAX max:integer]",
            "Gives the best suggestions for a prefix.",
        ),
    Command::new("ft.sugdel", 3, WRITE, delete)
        .traits(Traits::NAMED_IN_CAPITALS)
        .key(RW | DELETE)
        .doc("1.0.0", "key string", "Removes a suggestion."),
    Command::new("ft.suglen", 2, READONLY, len).traits(Traits::NAMED_IN_CAPITALS).key(RO).doc(
        "1.0.0",
        "key",
        "Counts the suggestions.",
    ),
]);

fn unknown(word: &[u8]) -> Error {
    Error::coded(format!("Unknown argument `{}`", quoted(word)))
}

fn add(ctx: &mut Context, args: Args) -> Result {
    let (mut options, mut increments, mut payload) = (args.options(4), false, None);
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"INCR" => increments = true,
            b"PAYLOAD" => payload = Some(options.value()?),
            _ => return Err(unknown(options.last())),
        }
    }
    let (text, weight) = (args[2], parse_number(args[3]).ok_or(Error::message("invalid score"))?);
    if text.len() > SUGGESTION_BYTES {
        return Err(Error::message("a suggestion may take at most 4 KB"));
    }
    let mut dictionary = ctx.step.edit_or_create::<Dictionary>(args.key(1))?;
    let old = dictionary.0.get(text);
    let weight = weight as f32 + old.filter(|_| increments).map_or(0.0, |old| old.weight);
    if weight.is_nan() {
        return Err(Error::message("invalid score"));
    }
    if !text.is_empty() {
        let payload = payload.or(old.map(|old| old.payload())).unwrap_or_default().to_vec();
        dictionary.0.insert(text, weight, &payload);
        dictionary.changed(Event::module("ft.sugadd"));
    }
    ctx.reply.count(dictionary.0.len());
    Ok(())
}

fn get(ctx: &mut Context, args: Args) -> Result {
    let (mut options, mut most) = (args.options(3), 5);
    let (mut is_fuzzy, mut with_scores, mut with_payloads) = (false, false, false);
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"FUZZY" => is_fuzzy = true,
            b"WITHSCORES" => with_scores = true,
            b"WITHPAYLOADS" => with_payloads = true,
            b"MAX" => {
                let given = parse_integer(options.value()?).filter(|&most| most > 0);
                most = given.ok_or(Error::message("MAX must be a positive integer"))? as usize;
            }
            _ => return Err(unknown(options.last())),
        }
    }
    if is_fuzzy && args[2].len() > LONGEST_FUZZY_PREFIX {
        return Err(Error::message("a fuzzy prefix may take at most 256 bytes"));
    }
    let dictionary = ctx.step.read::<Dictionary>(args.key(1))?;
    let found = dictionary.filter(|_| args[2].len() <= SUGGESTION_BYTES).map(|Dictionary(all)| {
        expect_work(all.len().min(most) + all.len() / if is_fuzzy { 8 } else { 64 });
        all.complete(args[2], is_fuzzy, most)
    });
    let found = found.unwrap_or_default();
    ctx.reply.array(found.len() * (1 + usize::from(with_scores) + usize::from(with_payloads)));
    for (entry, score) in found {
        ctx.reply.bulk(entry.text());
        if with_scores {
            ctx.reply.decimal(print_digits(score.into(), 17).as_bytes());
        }
        if with_payloads {
            ctx.reply.bulk_or_null(Some(entry.payload()).filter(|payload| !payload.is_empty()));
        }
    }
    Ok(())
}

fn delete(ctx: &mut Context, args: Args) -> Result {
    let (mut existed, mut is_emptied) = (false, false);
    if let Some(mut dictionary) = ctx.step.edit::<Dictionary>(args.key(1))? {
        existed = dictionary.0.remove(args[2]);
        is_emptied = existed && dictionary.0.is_empty();
        if existed {
            dictionary.changed(Event::module("ft.sugdel"));
        }
    }
    if is_emptied {
        ctx.step.key_mut(args.key(1))?.delete();
    }
    ctx.reply.flag(existed);
    Ok(())
}

fn len(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.count(ctx.step.read::<Dictionary>(args.key(1))?.map_or(0, |it| it.0.len()));
    Ok(())
}
