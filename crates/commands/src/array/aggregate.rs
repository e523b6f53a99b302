//! AROP, which reduces a range of an array to one number.

use engine::prelude::*;

use super::{SINCE, Span, family};
use crate::common::number::LongDouble;

pub(crate) static FAMILY: Family =
    family(&[Command::new("arop", -5, READONLY, arop).key(RO | ACCESS).doc(
        SINCE,
        "key start:integer end:integer <SUM|MIN|MAX|AND|OR|XOR|MATCH value|USED>",
        "Reduces a range of an array to one number.",
    )]);

/// The first two pass over values that are no numbers.
enum Operation<'a> {
    Arithmetic(fn(LongDouble, LongDouble) -> LongDouble),
    Bitwise(fn(i64, i64) -> i64),
    CountEqualTo(&'a [u8]),
    Count,
}

fn parse<'a>(ctx: &Context, name: &[u8], rest: &[&'a [u8]]) -> Result<Operation<'a>> {
    let operation = match (Keyword::new(name).bytes(), rest) {
        (b"MATCH", [value]) => return Ok(Operation::CountEqualTo(value)),
        (b"MATCH", _) => return Err(Error::message("MATCH requires a value argument")),
        (b"SUM", _) => Operation::Arithmetic(|sum, next| sum + next),
        (b"MIN", _) => Operation::Arithmetic(|least, next| if next < least { next } else { least }),
        (b"MAX", _) => Operation::Arithmetic(|most, next| if next > most { next } else { most }),
        (b"AND", _) => Operation::Bitwise(|bits, next| bits & next),
        (b"OR", _) => Operation::Bitwise(|bits, next| bits | next),
        (b"XOR", _) => Operation::Bitwise(|bits, next| bits ^ next),
        (b"USED", _) => Operation::Count,
        _ => return Err(Error::message("unknown operation")),
    };
    if rest.is_empty() { Ok(operation) } else { Err(ctx.wrong_arity()) }
}

/// A value that Redis keeps as a double has only that precision, which shows in the last digits.
fn number(value: &[u8]) -> Option<LongDouble> {
    rdb::array_value_as_double(value).map(LongDouble::from).or_else(|| LongDouble::parse(value))
}

fn whole_part(value: &[u8]) -> Option<i64> {
    store::parse_integer(value).or_else(|| number(value)?.truncated())
}

fn arop(ctx: &mut Context, args: Args) -> Result {
    let span = Span::parse(args[2], args[3])?;
    let operation = parse(ctx, args[4], &args[5..])?;
    // A sum's rounding depends on its order, which in Redis is always upwards.
    let upwards = Span { start: *span.indexes().start(), end: *span.indexes().end() };
    let values = upwards.values(ctx.step.read(args.key(1))?).map(|(_, value)| value);
    match operation {
        Operation::Arithmetic(combine) => {
            let result = values.filter_map(number).reduce(combine);
            ctx.reply.bulk_or_null(result.map(LongDouble::to_17_digits));
        }
        Operation::Bitwise(combine) => match values.filter_map(whole_part).reduce(combine) {
            Some(bits) => ctx.reply.integer(bits),
            None => ctx.reply.null(),
        },
        Operation::CountEqualTo(wanted) => {
            ctx.reply.count(values.filter(|it| *it == wanted).count())
        }
        Operation::Count => ctx.reply.count(values.count()),
    }
    Ok(())
}
