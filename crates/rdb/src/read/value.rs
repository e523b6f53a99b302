//! Builds values, and checks all that their commands rely on.

use std::borrow::Cow;

use store::{
    End, Entry, Hash, Key, List, ListLimit, MAX_MEMBER_DEADLINE, Set, SetLimits, SortedSet,
    StreamLimits, Text, TimedMembers, Typed,
};

use super::input::{Encoded, Input, score};
use super::packed::{Element, Unpack, intset, listpack, ziplist, zipmap};
use super::{Fault, Result, array, ensure, skip};
use crate::format::{Checksum, Version, kind, opcode};

/// Where the small form of each type ends.
#[derive(Clone, Copy)]
pub struct Limits {
    pub hash: store::Limits,
    pub set: SetLimits,
    pub sorted_set: store::Limits,
    pub list: ListLimit,
    pub stream: StreamLimits,
}

/// The types of the modules that are built in.
pub type ModuleTypes = &'static [&'static store::ModuleType];

pub struct Decoder {
    pub(super) limits: Limits,
    pub(super) module_types: ModuleTypes,
    pub(super) provenance: store::Provenance,
}

fn entry<T: Typed + store::Object>(key: Key, value: T) -> Option<Entry> {
    (!value.is_vacant()).then(|| Entry::with_object(key, value))
}

/// Reads a string that holds a packed form, and visits its elements `N` at a time.
fn each_packed<const N: usize>(
    input: &mut Input,
    unpack: Unpack,
    mut visit: impl FnMut([&[u8]; N]) -> Result<()>,
) -> Result<()> {
    let bytes = input.string()?;
    let elements = unpack(&bytes)?;
    let (groups, []) = elements.as_chunks::<N>() else {
        return Err(Fault::Invalid("an element lacks its partner"));
    };
    groups.iter().try_for_each(|group| {
        let mut digits = [itoa::Buffer::new(); N];
        let mut elements = group.iter();
        visit(
            digits
                .each_mut()
                .map(|digits| elements.next().map_or(&[][..], |it| Element::bytes(*it, digits))),
        )
    })
}

impl Decoder {
    /// For what a client sends.
    pub fn new(limits: Limits, module_types: ModuleTypes) -> Self {
        Self { limits, module_types, provenance: store::Provenance::Client }
    }

    /// For a file or a primary's data, in which a value may be larger than a client could make it.
    pub fn for_stored(limits: Limits, module_types: ModuleTypes) -> Self {
        Self { provenance: store::Provenance::Stored, ..Self::new(limits, module_types) }
    }

    /// Whether DUMP's payload has a version that is known, and the right checksum.
    pub fn is_intact(payload: &[u8], skip_checksum: bool) -> bool {
        let Some((body, checksum)) = payload.split_last_chunk() else { return false };
        let known = body
            .last_chunk()
            .is_some_and(|&version| Version(u16::from_le_bytes(version)).is_known());
        known && (skip_checksum || Checksum::of(body) == u64::from_le_bytes(*checksum))
    }

    /// The value in a payload of DUMP's that [`Self::is_intact`].
    pub fn restore(&mut self, key: Key, payload: &[u8]) -> Result<Entry> {
        let mut entry = self.restore_with_ties(key, payload)?;
        if let Some(value) = entry.module_mut() {
            value.detach();
        }
        Ok(entry)
    }

    /// As [`Self::restore`], and the value keeps what ties it to other keys.
    pub fn restore_with_ties(&mut self, key: Key, payload: &[u8]) -> Result<Entry> {
        let (body, [low, high, ..]) = payload.split_last_chunk::<10>().ok_or(Fault::Checksum)?;
        let mut input = Input::new(body);
        let entry =
            self.value_in_payload(Version(u16::from_le_bytes([*low, *high])), key, &mut input)?;
        entry
            .filter(|_| input.is_empty())
            .ok_or(Fault::Invalid("a value is empty, or more follows it"))
    }

    /// The sources in a payload of FUNCTION DUMP's that [`Self::is_intact`].
    pub fn functions(payload: &[u8]) -> Result<Vec<Cow<'_, [u8]>>> {
        let (body, _) = payload.split_last_chunk::<10>().ok_or(Fault::Checksum)?;
        let (mut input, mut sources) = (Input::new(body), Vec::new());
        while !input.is_empty() {
            ensure(input.byte()? == opcode::FUNCTION, "a record is not a function")?;
            sources.push(input.string()?);
        }
        Ok(sources)
    }

    /// An empty collection, which old versions of Redis could write, gives nothing.
    #[inline]
    pub(super) fn value(
        &mut self,
        kind: u8,
        version: Version,
        key: Key,
        input: &mut Input,
    ) -> Result<Option<Entry>> {
        use kind::*;
        Ok(match kind {
            STRING => Some(match input.encoded()? {
                Encoded::Integer(value) => Entry::with_text(key, Text::Integer(value)),
                string => Entry::with_text(key, Text::compact(&string.decode()?)),
            }),
            LIST | LIST_ZIPLIST | LIST_ZIPLISTS | LIST_LISTPACKS => {
                entry(key, self.list(kind, input)?)
            }
            SET | SET_INTSET | SET_LISTPACK => entry(key, self.set(kind, input)?),
            ZSET | ZSET_TEXT_SCORES | ZSET_ZIPLIST | ZSET_LISTPACK => {
                entry(key, self.sorted_set(kind, input)?)
            }
            HASH
            | HASH_ZIPMAP
            | HASH_ZIPLIST
            | HASH_LISTPACK
            | EARLY_TIMED_HASH..=TIMED_HASH_LISTPACK => {
                entry(key, self.hash(kind, version, input)?)
            }
            STREAM
            | STREAM_WITH_HISTORY
            | STREAM_WITH_ACTIVITY
            | STREAM_WITH_PRODUCERS
            | STREAM_WITH_RELEASED => entry(key, self.stream(kind, input)?),
            ARRAY => entry(key, array::build(input)?),
            MODULE => Some(self.module_value(key, input)?),
            _ => return Err(skip::unsupported(kind, input)),
        })
    }

    fn list(&self, kind: u8, input: &mut Input) -> Result<List> {
        const PLAIN_NODE: u64 = 1;
        const PACKED_NODE: u64 = 2;
        let mut list = List::default();
        let mut push = |[element]: [&[u8]; 1]| {
            list.push(End::Back, element, self.limits.list);
            Ok(())
        };
        match kind {
            kind::LIST => input.repeat(|input| push([&input.string()?])),
            kind::LIST_ZIPLIST => each_packed(input, ziplist, push),
            kind::LIST_ZIPLISTS => input.repeat(|input| each_packed(input, ziplist, &mut push)),
            _ => input.repeat(|input| match input.length()? {
                PLAIN_NODE => push([&input.string()?]),
                PACKED_NODE => each_packed(input, listpack, &mut push),
                _ => Err(Fault::Invalid("a list's node is of an unknown kind")),
            }),
        }?;
        Ok(list)
    }

    fn set(&self, kind: u8, input: &mut Input) -> Result<Set> {
        let mut set = Set::default();
        let mut add = |[member]: [&[u8]; 1]| {
            ensure(set.insert(member, self.limits.set), "a set has a member twice")
        };
        match kind {
            kind::SET => input.repeat(|input| add([&input.string()?])),
            kind::SET_INTSET => each_packed(input, intset, add),
            _ => each_packed(input, listpack, add),
        }?;
        Ok(set)
    }

    fn sorted_set(&self, kind: u8, input: &mut Input) -> Result<SortedSet> {
        let (mut set, mut limits) = (SortedSet::default(), self.limits.sorted_set);
        // A set that will be large starts so, since the small form does not keep the sign of a zero.
        if kind == kind::ZSET && input.clone().length()? > limits.entries as u64 {
            limits.entries = 0;
        }
        let mut add = |member: &[u8], score: f64| {
            ensure(!score.is_nan(), "a score is not a number")?;
            let old = set.insert(member, score, limits);
            ensure(old.is_none(), "a sorted set has a member twice")
        };
        let mut last = (f64::NEG_INFINITY, Vec::new());
        let add_in_order = |[member, text]: [&[u8]; 2]| {
            let score = score(text)?;
            ensure((last.0, &last.1[..]) <= (score, member), "a sorted set is out of order")?;
            last.0 = score;
            member.clone_into(&mut last.1);
            add(member, score)
        };
        match kind {
            kind::ZSET_ZIPLIST => each_packed(input, ziplist, add_in_order),
            kind::ZSET_LISTPACK => each_packed(input, listpack, add_in_order),
            kind::ZSET => {
                input.repeat(|input| add(&input.string()?, f64::from_le_bytes(input.array()?)))
            }
            _ => input.repeat(|input| add(&input.string()?, input.text_score()?)),
        }?;
        Ok(set)
    }

    fn hash(&self, kind: u8, version: Version, input: &mut Input) -> Result<Hash> {
        let mut hash = Hash::default();
        // A deadline of 0 is none.
        let mut add = |field: &[u8], value: &[u8], deadline: u64| {
            ensure(hash.insert(field, value, self.limits.hash), "a hash has a field twice")?;
            if deadline > 0 {
                hash.set_deadline(field, Some(deadline));
            }
            Ok(())
        };
        let checked = |deadline: Option<u64>| {
            let deadline = deadline.filter(|&deadline| deadline <= MAX_MEMBER_DEADLINE);
            deadline.ok_or(Fault::Invalid("a field's deadline is out of range"))
        };
        let has_earliest = matches!(kind, kind::TIMED_HASH | kind::TIMED_HASH_LISTPACK);
        let earliest = if has_earliest { input.signed(8)? as u64 } else { 1 };
        match kind {
            kind::HASH => input.repeat(|input| add(&input.string()?, &input.string()?, 0)),
            kind::HASH_ZIPMAP => each_packed(input, zipmap, |[field, value]| add(field, value, 0)),
            kind::HASH_ZIPLIST => {
                each_packed(input, ziplist, |[field, value]| add(field, value, 0))
            }
            kind::HASH_LISTPACK => {
                each_packed(input, listpack, |[field, value]| add(field, value, 0))
            }
            // Valkey's deadlines may be past the year 10889, where ours end.
            kind::EARLY_TIMED_HASH if version.is_valkey() => input.repeat(|input| {
                add(&input.string()?, &input.string()?, input.signed(8)?.max(0) as u64)
            }),
            kind::EARLY_TIMED_HASH | kind::TIMED_HASH => input.repeat(|input| {
                let deadline = input
                    .length()?
                    .checked_sub(1)
                    .map_or(Some(0), |later| earliest.checked_add(later));
                add(&input.string()?, &input.string()?, checked(deadline)?)
            }),
            _ => each_packed(input, listpack, |[field, value, deadline]| {
                add(field, value, checked(store::parse_integer(deadline).map(|it| it as u64))?)
            }),
        }?;
        Ok(hash)
    }
}
