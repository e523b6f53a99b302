//! Fields as numbers.

use engine::prelude::*;
use store::{Field, parse_integer};

use super::{edit, family, limits};
use crate::common::number::LongDouble;

const FLAGS: u32 = WRITE | DENY_OOM | FAST;

pub(crate) static FAMILY: Family = family(&[
    Command::new("hincrby", 4, FLAGS, hincrby).key(RW | ACCESS | UPDATE).member(2).doc(
        "2.0.0",
        "key field increment:integer",
        "Adds to the integer in a field.",
    ),
    Command::new("hincrbyfloat", 4, FLAGS, hincrbyfloat).key(RW | ACCESS | UPDATE).doc(
        "2.6.0",
        "key field increment:double",
        "Adds to the decimal number in a field.",
    ),
]);

fn hincrby(ctx: &mut Context, args: Args) -> Result {
    let increment = args.integer(3)?;
    let mut hash = edit(ctx.step, args)?;
    let old = hash.get(args[2]).map_or(Some(0), parse_integer);
    let old = old.ok_or(Error::message("hash value is not an integer"))?;
    let sum = old.checked_add(increment).ok_or(Error::Overflow)?;
    let mut digits = itoa::Buffer::new();
    hash.insert_keeping_deadline(args[2], digits.format(sum).as_bytes(), limits(ctx.config));
    hash.changed_members(Event::hash("hincrby"), [args[2]]);
    ctx.reply.integer(sum);
    Ok(())
}

fn hincrbyfloat(ctx: &mut Context, args: Args) -> Result {
    let increment = LongDouble::parse(args[3]).ok_or(Error::NotFloat)?;
    if !increment.is_finite() {
        return Err(Error::message("value is NaN or Infinity"));
    }
    let mut hash = edit(ctx.step, args)?;
    let field = hash.field(args[2]);
    let has_deadline = matches!(field, Some(Field { deadline: Some(_), .. }));
    let old = field.map_or(Some(LongDouble::ZERO), |field| LongDouble::parse(field.value));
    let sum = old.ok_or(Error::message("hash value is not a float"))? + increment;
    if !sum.is_finite() {
        return Err(Error::NotFinite);
    }
    let text = sum.to_string();
    hash.insert_keeping_deadline(args[2], text.as_bytes(), limits(ctx.config));
    hash.changed_members(Event::hash("hincrbyfloat"), [args[2]]);
    ctx.reply.bulk(&text);
    ctx.log.instead(|log| {
        if has_deadline {
            log.word("HSETEX").word(args[1]).words(["KEEPTTL", "FIELDS", "1"]);
        } else {
            log.word("HSET").word(args[1]);
        }
        log.word(args[2]).word(&text);
    });
    Ok(())
}
