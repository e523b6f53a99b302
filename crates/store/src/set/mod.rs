//! The set type.

mod integers;
mod member;
#[cfg(test)]
mod tests;
mod timed;

use integers::Integers;
pub use member::SetMember;

use crate::either::Either::{Left, Right};
use crate::hash::Hash;
use crate::integer::parse_integer;
use crate::key::Key;
use crate::large::Large;
use crate::limits::{Limits, MAX_SMALL_BYTES, SetLimits};
use crate::memory::footprint::allocated;
use crate::memory::prefetch::prefetch;
use crate::packed::Packed;
use crate::table::Cursor;

#[derive(Default)]
pub struct Set(Form);

enum Form {
    Integers(Integers),
    Packed(Packed),
    Large(Box<Large>),
    /// Some member has a deadline. The members are the fields of a hash, with empty values.
    Timed(Box<Hash>),
}

impl Default for Form {
    fn default() -> Self {
        Self::Integers(Integers::default())
    }
}

impl Set {
    /// How many members it holds, the hidden ones too.
    #[inline]
    pub fn stored_len(&self) -> usize {
        if let Form::Timed(hash) = &self.0 { hash.stored_len() } else { self.len() }
    }

    /// The earliest deadline of any member.
    #[inline]
    pub fn next_deadline(&self) -> Option<u64> {
        if let Form::Timed(hash) = &self.0 { hash.next_deadline() } else { None }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Integers(integers) => integers.len(),
            Form::Packed(packed) => packed.len(),
            Form::Large(large) => large.len(),
            Form::Timed(hash) => hash.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Integers(Integers(bytes)) => bytes.heap_bytes(),
            Form::Packed(packed) => packed.heap_bytes(),
            Form::Large(large) => large.heap_bytes(),
            Form::Timed(hash) => allocated(size_of::<Hash>()) + hash.heap_bytes(),
        }
    }

    /// Whether it has left the small form, in which most steps take linear time.
    #[inline]
    pub fn is_large(&self) -> bool {
        self.large().is_some()
    }

    /// Whether [`Self::random`] takes constant time.
    pub fn picks_quickly(&self) -> bool {
        if let Form::Timed(hash) = &self.0 { hash.picks_quickly() } else { self.is_large() }
    }

    pub fn encoding(&self) -> &'static str {
        match self.0 {
            Form::Integers(_) => "intset",
            Form::Packed(_) => "listpack",
            Form::Large(_) => "hashtable",
            Form::Timed(ref hash) => hash.encoding(),
        }
    }

    /// The first step of a prefetch. It reads nothing outside `self`.
    #[inline]
    pub fn prefetch(&self) {
        match &self.0 {
            Form::Integers(Integers(bytes)) => bytes.prefetch(),
            Form::Packed(packed) => packed.prefetch(),
            Form::Large(large) => large.prefetch(),
            Form::Timed(hash) => prefetch(&raw const **hash),
        }
    }

    #[inline]
    pub fn large(&self) -> Option<&Large> {
        match &self.0 {
            Form::Integers(_) | Form::Packed(_) => None,
            Form::Large(large) => Some(large),
            Form::Timed(hash) => hash.large(),
        }
    }

    /// An independent copy. A large one shares each block until either set writes to it.
    pub fn share(&mut self) -> Self {
        Self(match &mut self.0 {
            Form::Integers(integers) => Form::Integers(integers.clone()),
            Form::Packed(packed) => Form::Packed(packed.clone()),
            Form::Large(large) => Form::Large(large.share()),
            Form::Timed(hash) => Form::Timed(Box::new(hash.share())),
        })
    }

    pub(crate) fn block(&self) -> Option<crate::memory::footprint::Block> {
        match &self.0 {
            Form::Integers(Integers(bytes)) | Form::Packed(Packed(bytes)) => bytes.block(),
            Form::Large(_) => None,
            Form::Timed(hash) => hash.block(),
        }
    }

    #[inline]
    pub fn contains(&self, member: &[u8]) -> bool {
        match &self.0 {
            Form::Integers(integers) => index_of(integers, member).is_some(),
            Form::Packed(packed) => packed.find(member, 1).is_some(),
            Form::Large(large) => large.get(member).is_some(),
            Form::Timed(hash) => hash.field(member).is_some(),
        }
    }

    /// A small set of integers ascends, and any other small set keeps the order of arrival.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = SetMember<'_>> + Clone {
        match &self.0 {
            Form::Integers(integers) => Left(Left(integers.iter().map(SetMember::integer))),
            Form::Packed(packed) => Left(Right(packed.iter().map(SetMember::borrowed))),
            Form::Large(large) => Right(Left(large.iter().map(|m| SetMember::borrowed(m.name())))),
            Form::Timed(hash) => Right(Right(hash.iter().map(|it| SetMember::borrowed(it.name)))),
        }
    }

    /// Visits a few members, or all of a small set, and returns where to go on.
    pub fn scan<'a>(&'a self, cursor: Cursor, mut visit: impl FnMut(SetMember<'a>)) -> Cursor {
        match &self.0 {
            Form::Large(large) => large.scan(cursor, |it| visit(SetMember::borrowed(it.name()))),
            Form::Timed(hash) => hash.scan(cursor, |field| visit(SetMember::borrowed(field.name))),
            Form::Integers(_) | Form::Packed(_) => {
                self.iter().for_each(visit);
                Cursor::default()
            }
        }
    }

    /// Any member, each as likely as the next. It takes linear time in a packed set.
    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<SetMember<'_>> {
        match &self.0 {
            Form::Integers(integers) => {
                rng.choice(0..integers.len()).map(|index| SetMember::integer(integers.get(index)))
            }
            Form::Packed(packed) => {
                packed.iter().nth(rng.choice(0..packed.len())?).map(SetMember::borrowed)
            }
            Form::Large(large) => {
                large.random(rng).map(|member| SetMember::borrowed(member.name()))
            }
            Form::Timed(hash) => hash.random(rng).map(|field| SetMember::borrowed(field.name)),
        }
    }

    /// Returns whether the member is new. One that is there keeps its deadline.
    pub fn insert(&mut self, member: &[u8], limits: SetLimits) -> bool {
        match &mut self.0 {
            Form::Integers(integers) => {
                let room = limits.integers.min(MAX_SMALL_BYTES / size_of::<i64>());
                match parse_integer(member).map(|number| (number, integers.search(number))) {
                    Some((_, Ok(_))) => return false,
                    Some((number, Err(index))) if integers.len() < room => {
                        integers.insert(index, number);
                    }
                    Some(_) if integers.len() > 0 => self.enlarge_with(member),
                    _ => self.pack_with(member, limits.packed),
                }
            }
            Form::Packed(packed) => {
                if packed.find(member, 1).is_some() {
                    return false;
                }
                if limits.packed.allow(packed.len() + 1, member.len(), packed.end() + member.len())
                {
                    packed.push(member);
                } else {
                    self.enlarge_with(member);
                }
            }
            Form::Large(large) => {
                let key = Key::new(member);
                if large.find(key).is_some() {
                    return false;
                }
                large.add(key, b"", None);
            }
            Form::Timed(hash) => return hash.insert_keeping_deadline(member, b"", limits.packed),
        }
        true
    }

    /// Leaves the integer form, for the packed one if it can hold the members and the new one.
    fn pack_with(&mut self, new: &[u8], limits: Limits) {
        let members: Vec<_> = self.iter().collect();
        let longest = members.iter().map(|member| member.len()).fold(new.len(), usize::max);
        let bytes = members.iter().map(|member| 1 + member.len()).sum::<usize>() + new.len();
        if !limits.allow(members.len() + 1, longest, bytes) {
            return self.enlarge_with(new);
        }
        let mut packed = Packed::default();
        members.iter().for_each(|member| packed.push(member));
        packed.push(new);
        self.0 = Form::Packed(packed);
    }

    #[cold]
    fn enlarge_with(&mut self, new: &[u8]) {
        let mut large = Box::<Large>::default();
        for member in self.iter().chain([SetMember::borrowed(new)]) {
            large.add(Key::new(&member), b"", None);
        }
        self.0 = Form::Large(large);
    }

    /// Returns whether the member existed.
    pub fn remove(&mut self, member: &[u8]) -> bool {
        match &mut self.0 {
            Form::Integers(integers) => {
                index_of(integers, member).map(|index| integers.remove(index)).is_some()
            }
            Form::Packed(packed) => {
                packed.find(member, 1).map(|offset| packed.remove(offset, 1)).is_some()
            }
            Form::Large(large) => large.remove(member),
            Form::Timed(_) => self.change_timed(|hash| hash.remove(member)).unwrap_or(false),
        }
    }
}

#[inline]
fn index_of(integers: &Integers, member: &[u8]) -> Option<usize> {
    integers.search(parse_integer(member)?).ok()
}
