//! The deadlines that follow a set or a sorted set; see [`MEMBER_DEADLINES_FIELD`].

use store::{Entry, Key, MAX_MEMBER_DEADLINE, Set, SortedSet, TimedMembers, Typed};

use super::input::{Encoded, Input};
use super::{Decoder, Fault, Result, ensure};
use crate::format::{MEMBER_DEADLINES_FIELD, Version, kind, opcode};

/// Reads the aux field with the deadlines of the value that has just been read, if that comes next.
#[inline]
pub(super) fn after_value<'a>(kind: u8, input: &mut Input<'a>) -> Result<Option<Encoded<'a>>> {
    if !matches!(kind, kind::SET | kind::ZSET) {
        return Ok(None);
    }
    let mut ahead = input.clone();
    if ahead.byte()? != opcode::AUX || *ahead.string()? != *MEMBER_DEADLINES_FIELD.as_bytes() {
        return Ok(None);
    }
    *input = ahead;
    input.encoded().map(Some)
}

/// `members` is at the start of the value, in which each name is followed by `score_bytes`.
fn apply<T: TimedMembers + Typed>(
    entry: &mut Entry,
    mut members: Input,
    score_bytes: usize,
    deadlines: &[u8],
) -> Result<()> {
    let collection = entry.get_mut::<T>().expect("it was read as this type");
    let mut deadlines = Input::new(deadlines);
    let mut next = || deadlines.length().map_err(|_| Fault::Invalid("a member lacks its deadline"));
    let earliest = next()?;
    members.repeat(|members| {
        let name = members.string()?;
        members.take(score_bytes)?;
        if let Some(later) = next()?.checked_sub(1) {
            let deadline = earliest.saturating_add(later);
            let is_valid = (1..=MAX_MEMBER_DEADLINE).contains(&deadline);
            ensure(is_valid, "a member's deadline is out of range")?;
            collection.set_deadline(&name, Some(deadline));
        }
        Ok(())
    })?;
    ensure(deadlines.is_empty(), "there are more deadlines than members")
}

impl Decoder {
    /// A key's value in a chunk of a file.
    #[inline]
    pub(super) fn value_in_file(
        &mut self,
        kind: u8,
        version: Version,
        key: Key,
        input: &mut Input,
    ) -> Result<Option<Entry>> {
        // A chunk never ends between a value and its deadlines.
        self.value_with(kind, version, key, input, |input| {
            if input.is_empty() { Ok(None) } else { after_value(kind, input) }
        })
    }

    /// The value in a payload of DUMP's.
    pub(super) fn value_in_payload(
        &mut self,
        version: Version,
        key: Key,
        input: &mut Input,
    ) -> Result<Option<Entry>> {
        let kind = match input.byte()? {
            kind::TIMED_SET => kind::SET,
            kind::TIMED_ZSET => kind::ZSET,
            kind => return self.value(kind, version, key, input),
        };
        self.value_with(kind, version, key, input, |input| input.encoded().map(Some))
    }

    #[inline]
    fn value_with<'a>(
        &mut self,
        kind: u8,
        version: Version,
        key: Key,
        input: &mut Input<'a>,
        read_deadlines: impl FnOnce(&mut Input<'a>) -> Result<Option<Encoded<'a>>>,
    ) -> Result<Option<Entry>> {
        let members = input.clone();
        let mut entry = self.value(kind, version, key, input)?;
        if let Some((deadlines, entry)) = read_deadlines(input)?.zip(entry.as_mut()) {
            let deadlines = deadlines.decode()?;
            match kind {
                kind::SET => apply::<Set>(entry, members, 0, &deadlines)?,
                _ => apply::<SortedSet>(entry, members, size_of::<f64>(), &deadlines)?,
            }
        }
        Ok(entry)
    }
}
