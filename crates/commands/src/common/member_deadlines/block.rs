//! The `FIELDS numfields …` or `MEMBERS nummembers …` block, and the deadlines that come with it. Each
//! command that has one words its complaints a little differently.

use engine::prelude::*;
use keyspace::{Expiring, Now, Source};
use store::parse_integer;

use crate::common::deadline::Unit;

/// The latest that Redis accepts, so that a hash can move there.
const MAX_DEADLINE: u64 = (1 << 46) - 1;

pub(crate) fn deadline(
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

/// One of Redis's complaints about fields, in the words of the type.
fn complaint<T: Expiring>(about_fields: &str) -> Error {
    if T::TYPE == Type::Hash {
        return Error::message(about_fields.to_owned());
    }
    let upper = about_fields.replace("FIELDS", "MEMBERS");
    Error::message(upper.replace("Field", "Member").replace("field", "member"))
}

/// The names in a block that is all that follows the key.
pub(crate) fn after_key<'a, T: Expiring>(args: Args<'a>) -> Result<&'a [&'a [u8]]> {
    if !args[2].eq_ignore_ascii_case(T::NAMES.keyword.as_bytes()) {
        return Err(complaint::<T>(
            "Mandatory argument FIELDS is missing or not at the right position",
        ));
    }
    let names = args.options(4).rest();
    let count = parse_integer(args[3]).filter(|&count| count > 0);
    let count =
        count.ok_or_else(|| complaint::<T>("Number of fields must be a positive integer"))?;
    if count as usize != names.len() {
        return Err(complaint::<T>("The `numfields` parameter must match the number of arguments"));
    }
    Ok(names)
}

/// A block that may stand anywhere among a command's options.
pub(crate) struct Block {
    pub(crate) words_per_field: usize,
    pub(crate) bad_count: &'static str,
    /// The complaint when the command ends before the first field, if there is a special one.
    pub(crate) cut_short: Option<&'static str>,
}

impl Block {
    /// Returns the words of the fields. `option` reads any other option, and says whether it is one.
    pub(crate) fn read<'a, T: Expiring>(
        &self,
        args: Args<'a>,
        first: usize,
        mut option: impl FnMut(Keyword, &mut Options<'a>) -> Result<bool>,
    ) -> Result<&'a [&'a [u8]]> {
        let (mut options, mut fields) = (args.options(first), None);
        while let Some(keyword) = options.keyword() {
            if keyword.bytes() == T::NAMES.keyword.as_bytes() {
                if fields.is_some() {
                    return Err(complaint::<T>("FIELDS keyword specified multiple times"));
                }
                let words = self.counted::<T>(options.rest())?;
                options = args.options(options.position() + 1 + words.len());
                fields = Some(words);
            } else if !option(keyword, &mut options)? {
                return Err(Error::message(format!(
                    "unknown argument: {}",
                    quoted(options.last())
                )));
            }
        }
        fields.ok_or_else(|| complaint::<T>("missing FIELDS argument"))
    }

    fn counted<'a, T: Expiring>(&self, words: &'a [&'a [u8]]) -> Result<&'a [&'a [u8]]> {
        let too_few = || Error::message("wrong number of arguments");
        if let (Some(cut_short), ..2) = (self.cut_short, words.len()) {
            return Err(complaint::<T>(cut_short));
        }
        let (count, rest) = words.split_first().ok_or_else(too_few)?;
        let count = parse_integer(count).filter(|count| (1..=i32::MAX.into()).contains(count));
        let count = count.ok_or_else(|| complaint::<T>(self.bad_count))? as usize;
        rest.get(..count * self.words_per_field).ok_or_else(too_few)
    }
}
