//! Finds the end of a value without building it.

use super::input::Input;
use super::{Fault, Result, array, module};
use crate::format::{Version, kind};

/// The parts that values are made of.
#[derive(Clone, Copy)]
enum Part {
    String,
    Length,
    TextScore,
    Bytes(usize),
    /// A count, and then these parts that often.
    Repeated(&'static [Part]),
}

use Part::{Bytes, Length, Repeated, String, TextScore};

const ID: Part = Bytes(16);
const TIME: Part = Bytes(8);

#[inline]
fn skip(parts: &[Part], input: &mut Input) -> Result<()> {
    parts.iter().try_for_each(|part| match *part {
        String => input.encoded().map(drop),
        Length => input.length().map(drop),
        TextScore => input.text_score().map(drop),
        Bytes(len) => input.take(len).map(drop),
        Repeated(parts) => input.repeat(|input| skip(parts, input)),
    })
}

#[inline]
pub(super) fn value(kind: u8, version: Version, input: &mut Input) -> Result<()> {
    use kind::*;
    let parts: &[Part] = match kind {
        STRING
        | HASH_ZIPMAP..=HASH_ZIPLIST
        | HASH_LISTPACK
        | ZSET_LISTPACK
        | SET_LISTPACK
        | EARLY_TIMED_HASH_LISTPACK => &[String],
        LIST | SET | LIST_ZIPLISTS => &[Repeated(&[String])],
        LIST_LISTPACKS => &[Repeated(&[Length, String])],
        HASH => &[Repeated(&[String, String])],
        ZSET => &[Repeated(&[String, Bytes(8)])],
        ZSET_TEXT_SCORES => &[Repeated(&[String, TextScore])],
        EARLY_TIMED_HASH if version.is_valkey() => &[Repeated(&[String, String, TIME])],
        EARLY_TIMED_HASH => &[Repeated(&[Length, String, String])],
        TIMED_HASH => &[TIME, Repeated(&[Length, String, String])],
        TIMED_HASH_LISTPACK => &[TIME, String],
        STREAM
        | STREAM_WITH_HISTORY
        | STREAM_WITH_ACTIVITY
        | STREAM_WITH_PRODUCERS
        | STREAM_WITH_RELEASED => {
            return stream(kind, input);
        }
        ARRAY => return array::skip(input),
        MODULE => return module::skip(input),
        _ => return Err(unsupported(kind, input)),
    };
    skip(parts, input)
}

fn stream(kind: u8, input: &mut Input) -> Result<()> {
    let since = |first: u8, parts: &'static [Part]| if kind >= first { parts } else { &[] };
    skip(&[Repeated(&[String, String]), Length, Length, Length], input)?;
    skip(since(kind::STREAM_WITH_HISTORY, &[Length; 5]), input)?;
    input.repeat(|input| {
        skip(&[String, Length, Length], input)?;
        skip(since(kind::STREAM_WITH_HISTORY, &[Length]), input)?;
        skip(&[Repeated(&[ID, TIME, Length])], input)?;
        input.repeat(|input| {
            skip(&[String, TIME], input)?;
            skip(since(kind::STREAM_WITH_ACTIVITY, &[TIME]), input)?;
            skip(&[Repeated(&[ID])], input)
        })?;
        skip(since(kind::STREAM_WITH_RELEASED, &[Repeated(&[ID])]), input)
    })?;
    const PRODUCER: &[Part] = &[String, Repeated(&[String, Length, Length])];
    const IDMP: &[Part] = &[Length, Length, Repeated(PRODUCER), Length, Length];
    skip(since(kind::STREAM_WITH_PRODUCERS, IDMP), input)
}

/// Names a type that cannot be read.
pub(super) fn unsupported(kind: u8, input: &mut Input) -> Fault {
    match kind {
        kind::OLD_MODULE | kind::MODULE => {
            input.module_name().map_or_else(|fault| fault, Fault::Module)
        }
        _ => Fault::UnknownType(kind),
    }
}
