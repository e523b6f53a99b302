//! The `FIELDS numfields …` block and the deadlines that come with it. Each command that has them
//! words its complaints a little differently.

use engine::prelude::*;
use keyspace::{Now, Source};
use store::parse_integer;

use crate::common::deadline::Unit;

/// The latest that Redis accepts, so that a hash can move there.
const MAX_DEADLINE: u64 = (1 << 46) - 1;

pub(super) fn deadline(
    unit: Unit,
    word: &[u8],
    now: Now,
    source: Source,
    command: &'static str,
) -> Result<u64> {
    let amount = integer(word)?;
    if amount < 0 {
        return Err(Error::message("invalid expire time, must be >= 0"));
    }
    let deadline = unit.deadline(amount, now).map(|deadline| deadline as u64);
    // Valkey logs later ones, which the hash cuts to its own limit.
    deadline
        .filter(|&deadline| deadline <= MAX_DEADLINE || source.is_replayed())
        .ok_or(Error::InvalidExpireTime(command))
}

/// The names in a block that is all that follows the key.
pub(super) fn after_key<'a>(args: Args<'a>) -> Result<&'a [&'a [u8]]> {
    if !args[2].eq_ignore_ascii_case(b"FIELDS") {
        return Err(Error::message(
            "Mandatory argument FIELDS is missing or not at the right position",
        ));
    }
    let names = args.options(4).rest();
    if at_least(args[3], 1, "Number of fields must be a positive integer")? != names.len() {
        return Err(Error::message("The `numfields` parameter must match the number of arguments"));
    }
    Ok(names)
}

/// A block that may stand anywhere among a command's options.
pub(super) struct Block {
    pub(super) words_per_field: usize,
    pub(super) bad_count: &'static str,
    /// The complaint when the command ends before the first field, if there is a special one.
    pub(super) cut_short: Option<&'static str>,
}

impl Block {
    /// Returns the words of the fields. `option` reads any other option, and says whether it is one.
    pub(super) fn read<'a>(
        &self,
        args: Args<'a>,
        first: usize,
        mut option: impl FnMut(Keyword, &mut Options<'a>) -> Result<bool>,
    ) -> Result<&'a [&'a [u8]]> {
        let (mut options, mut fields) = (args.options(first), None);
        while let Some(keyword) = options.keyword() {
            if keyword.bytes() == b"FIELDS" {
                if fields.is_some() {
                    return Err(Error::message("FIELDS keyword specified multiple times"));
                }
                let words = self.counted(options.rest())?;
                options = args.options(options.position() + 1 + words.len());
                fields = Some(words);
            } else if !option(keyword, &mut options)? {
                return Err(Error::message(format!(
                    "unknown argument: {}",
                    quoted(options.last())
                )));
            }
        }
        fields.ok_or(Error::message("missing FIELDS argument"))
    }

    fn counted<'a>(&self, words: &'a [&'a [u8]]) -> Result<&'a [&'a [u8]]> {
        let too_few = || Error::message("wrong number of arguments");
        if let (Some(complaint), ..2) = (self.cut_short, words.len()) {
            return Err(Error::message(complaint));
        }
        let (count, rest) = words.split_first().ok_or_else(too_few)?;
        let count = parse_integer(count).filter(|count| (1..=i32::MAX.into()).contains(count));
        let count = count.ok_or(Error::message(self.bad_count))? as usize;
        rest.get(..count * self.words_per_field).ok_or_else(too_few)
    }
}
