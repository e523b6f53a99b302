//! BITOP.

use engine::prelude::*;
use keyspace::{Ttl, text};

use super::kernels::{Operation, combine};
use super::{bytes_of, family};
use crate::common::work::expect_work_on_bytes;

pub(crate) static FAMILY: Family = family(&[Command::new("bitop", -4, WRITE | DENY_OOM, bitop)
    .keys(Keys::at(2, OW | UPDATE))
    .keys(Keys::at(3, RO | ACCESS).through(-1))
    .doc(
        "2.6.0",
        "<AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE> destkey:key key...",
        "Combines strings bit by bit, and stores the result.",
    )]);

fn parse_operation(word: &[u8], sources: usize) -> Result<Operation> {
    let name = Keyword::new(word);
    let refusal = |needs| format!("BITOP {} must be called with {needs}.", quoted(name.bytes()));
    Ok(match name.bytes() {
        b"NOT" if sources > 1 => return Err(Error::message(refusal("a single source key"))),
        b"DIFF" | b"DIFF1" | b"ANDOR" if sources < 2 => {
            return Err(Error::message(refusal("at least two source keys")));
        }
        b"AND" => Operation::And,
        b"OR" => Operation::Or,
        b"XOR" => Operation::Xor,
        b"NOT" => Operation::Not,
        b"DIFF" => Operation::OnlyFirst,
        b"DIFF1" => Operation::OnlyOthers,
        b"ANDOR" => Operation::FirstAndOthers,
        b"ONE" => Operation::ExactlyOne,
        _ => return Err(Error::Syntax),
    })
}

fn bitop(ctx: &mut Context, args: Args) -> Result {
    let keys = args.keys(3..args.len());
    let operation = parse_operation(args[1], keys.len())?;
    let mut digits = vec![itoa::Buffer::new(); keys.len()];
    let entries = ctx.step.find_all(keys)?.into_iter().zip(&mut digits);
    let sources = entries.map(|(entry, digits)| Ok(bytes_of(text(entry)?, digits)));
    let sources = sources.collect::<Result<Vec<_>>>()?;
    expect_work_on_bytes(sources.iter().map(|source| source.len()).sum());
    let result = combine(operation, &sources);
    let mut destination = ctx.step.key_mut(args.key(2))?;
    if result.is_empty() {
        destination.delete();
    } else {
        destination.set_text(Text::Bytes(&result), Ttl::None);
        destination.notify(Event::string("set"));
    }
    ctx.reply.count(result.len());
    Ok(())
}
