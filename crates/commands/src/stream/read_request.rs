//! The arguments of XREAD and XREADGROUP.

use std::ops::Range;

use engine::Timeout;
use engine::prelude::*;
use keyspace::Now;

use super::{all_if_zero, integer_or, non_negative};

pub(super) struct Request<'a> {
    /// The indexes of the keys. As many ids follow them.
    pub(super) keys: Range<usize>,
    /// The most entries from each stream.
    pub(super) most: usize,
    pub(super) timeout: Option<Timeout>,
    /// The group and the consumer.
    pub(super) member: Option<(&'a [u8], &'a [u8])>,
    pub(super) claim_after_idle: Option<u64>,
    pub(super) no_ack: bool,
}

impl<'a> Request<'a> {
    pub(super) fn parse(args: Args<'a>, in_group: bool, now: Now) -> Result<Self> {
        let mut request = Self {
            keys: 0..0,
            most: usize::MAX,
            timeout: None,
            member: None,
            claim_after_idle: None,
            no_ack: false,
        };
        let mut options = args.options(1);
        while request.keys.is_empty() {
            let name = options.keyword().ok_or(Error::Syntax)?;
            match (name.bytes(), options.rest().len()) {
                (b"GROUP", 2..) | (b"CLAIM", 1..) | (b"NOACK", _) if !in_group => {
                    return Err(Error::message(format!(
                        "The {} option is only supported by XREADGROUP. You called XREAD instead.",
                        quoted(name.bytes())
                    )));
                }
                (b"GROUP", _) => request.member = Some((options.value()?, options.value()?)),
                (b"CLAIM", _) => request.claim_after_idle = Some(parse_idle(options.value()?)?),
                (b"NOACK", _) => request.no_ack = true,
                (b"COUNT", _) => request.most = all_if_zero(non_negative(options.integer()?)),
                (b"BLOCK", _) => {
                    request.timeout = Some(Timeout::from_millis(options.value()?, now)?)
                }
                (b"STREAMS", left @ 1..) if left.is_multiple_of(2) => {
                    request.keys = options.position()..options.position() + left / 2;
                }
                (b"STREAMS", 1..) => return Err(unbalanced(in_group)),
                _ => return Err(Error::Syntax),
            }
        }
        Ok(request)
    }

    /// Each key's index, with its id's.
    pub(super) fn streams(&self) -> impl Iterator<Item = (usize, usize)> {
        self.keys.clone().zip(self.keys.end..)
    }
}

fn parse_idle(word: &[u8]) -> Result<u64> {
    let idle = integer_or(word, "min-idle-time is not an integer or out of range")?;
    u64::try_from(idle).map_err(|_| Error::message("min-idle-time must be a positive integer"))
}

fn unbalanced(in_group: bool) -> Error {
    let (name, ids) =
        if in_group { ("xreadgroup", "an ID or '>'") } else { ("xread", "an ID, '+', or '$'") };
    Error::message(format!(
        "Unbalanced '{name}' list of streams: for each stream key {ids} must be specified."
    ))
}

/// A search for the keyword would be fooled by a group or a consumer that is named STREAMS.
pub(super) fn find_keys(words: &[&[u8]], visit: &mut dyn FnMut(usize, u32)) {
    let mut next = 1;
    while let Some(word) = words.get(next) {
        next += match Keyword::new(word).bytes() {
            b"NOACK" => 1,
            b"COUNT" | b"BLOCK" | b"CLAIM" => 2,
            b"GROUP" => 3,
            b"STREAMS" => {
                let keys = (next + 1..).take((words.len() - next - 1) / 2);
                return keys.for_each(|index| visit(index, RO | ACCESS));
            }
            _ => return,
        };
    }
}
