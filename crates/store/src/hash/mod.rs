//! The hash type: fields with values, any of which may have a deadline.

mod large;
mod shape;
mod small;
#[cfg(test)]
mod tests;
mod timed;

use large::LargeHash;
use shape::Shape;
use small::Small;
use smallvec::SmallVec;

use crate::either::Either::{Left, Right};
use crate::key::Key;
use crate::large::{Large, MemberRef};
use crate::limits::Limits;
use crate::memory::footprint::allocated;
use crate::packed::Packed;
use crate::table::Cursor;

/// The deadlines of its fields are set and acted on through [`crate::TimedMembers`].
#[derive(Default)]
pub struct Hash(Form);

enum Form {
    Plain(Small<false>),
    /// Its names are those of many other hashes, so it holds only the values.
    Shaped(Shape, Packed),
    Timed(Small<true>),
    Large(Box<LargeHash>),
}

impl Default for Form {
    fn default() -> Self {
        Self::Plain(Small::default())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    pub name: &'a [u8],
    pub value: &'a [u8],
    /// In Unix milliseconds.
    pub deadline: Option<u64>,
}

impl<'a> Field<'a> {
    #[inline]
    fn of(member: MemberRef<'a>) -> Self {
        let deadline = member.score().map(|score| score as u64);
        Self { name: member.name(), value: member.value(), deadline }
    }

    pub fn is_due(&self, now_ms: u64) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= now_ms)
    }
}

impl Hash {
    /// How many fields it holds, the hidden ones too.
    #[inline]
    pub fn stored_len(&self) -> usize {
        match &self.0 {
            Form::Large(large) => large.members.len(),
            _ => self.len(),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Plain(small) => small.len(),
            Form::Shaped(_, values) => values.len(),
            Form::Timed(small) => small.len(),
            Form::Large(large) => large.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Plain(Small(packed)) | Form::Shaped(_, packed) | Form::Timed(Small(packed)) => {
                packed.heap_bytes()
            }
            Form::Large(large) => {
                let extra = allocated(size_of::<LargeHash>()) - allocated(size_of::<Large>());
                large.members.heap_bytes() + extra
            }
        }
    }

    /// Whether it has left the small form, in which most steps take linear time.
    #[inline]
    pub fn is_large(&self) -> bool {
        matches!(self.0, Form::Large(_))
    }

    /// Whether [`Self::random`] takes constant time.
    pub fn picks_quickly(&self) -> bool {
        matches!(&self.0, Form::Large(large) if !large.is_sparse())
    }

    pub fn encoding(&self) -> &'static str {
        match self.0 {
            Form::Plain(_) | Form::Shaped(..) => "listpack",
            Form::Timed(_) => "listpackex",
            Form::Large(_) => "hashtable",
        }
    }

    /// The first step of a prefetch. It reads nothing outside `self`.
    #[inline]
    pub fn prefetch(&self) {
        match &self.0 {
            Form::Plain(Small(packed)) | Form::Shaped(_, packed) | Form::Timed(Small(packed)) => {
                packed.prefetch()
            }
            Form::Large(large) => large.members.prefetch(),
        }
    }

    #[inline]
    pub fn large(&self) -> Option<&Large> {
        if let Form::Large(large) = &self.0 { Some(&large.members) } else { None }
    }

    /// An independent copy. A large one shares each block until either hash writes to it.
    pub fn share(&mut self) -> Self {
        Self(match &mut self.0 {
            Form::Plain(small) => Form::Plain(small.clone()),
            Form::Shaped(shape, values) => Form::Shaped(*shape, values.clone()),
            Form::Timed(small) => Form::Timed(small.clone()),
            Form::Large(large) => Form::Large(large.share()),
        })
    }

    pub(crate) fn block(&self) -> Option<crate::memory::footprint::Block> {
        match &self.0 {
            Form::Plain(Small(packed)) | Form::Shaped(_, packed) | Form::Timed(Small(packed)) => {
                packed.0.block()
            }
            Form::Large(_) => None,
        }
    }

    #[inline]
    pub fn field(&self, name: &[u8]) -> Option<Field<'_>> {
        match &self.0 {
            Form::Plain(small) => small.get(name),
            Form::Shaped(shape, values) => {
                let index = shape.position(name)?;
                let value = values.iter().nth(index)?;
                Some(Field { name: shape.names()[index], value, deadline: None })
            }
            Form::Timed(small) => small.get(name),
            Form::Large(large) => large.get(name),
        }
    }

    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<&[u8]> {
        self.field(name).map(|field| field.value)
    }

    /// A small hash gives its fields in the order in which they came.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Field<'_>> + Clone {
        match &self.0 {
            Form::Plain(small) => Left(Left(small.iter_from(0))),
            Form::Shaped(shape, values) => {
                let pairs = shape.names().iter().zip(values.iter());
                Left(Right(pairs.map(|(name, value)| Field { name, value, deadline: None })))
            }
            Form::Timed(small) => Right(Left(small.iter_from(0))),
            Form::Large(large) => Right(Right(large.iter())),
        }
    }

    /// Visits a few fields, or all of a small hash, and returns where to go on.
    pub fn scan<'a>(&'a self, cursor: Cursor, visit: impl FnMut(Field<'a>)) -> Cursor {
        if let Form::Large(large) = &self.0 {
            return large.scan(cursor, visit);
        }
        self.iter().for_each(visit);
        Cursor::default()
    }

    /// Any field, each as likely as the next. It takes linear time in a small hash.
    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<Field<'_>> {
        match &self.0 {
            Form::Large(large) => large.random(rng),
            _ => self.iter().nth(rng.usize(..self.len().max(1))),
        }
    }

    /// Sets a value and drops the field's deadline. Returns whether the field is new.
    #[inline]
    pub fn insert(&mut self, name: &[u8], value: &[u8], limits: Limits) -> bool {
        self.set(name, value, false, limits)
    }

    /// Sets a value and keeps the field's deadline. Returns whether the field is new.
    #[inline]
    pub fn insert_keeping_deadline(&mut self, name: &[u8], value: &[u8], limits: Limits) -> bool {
        self.set(name, value, true, limits)
    }

    fn set(&mut self, name: &[u8], value: &[u8], keep_deadline: bool, limits: Limits) -> bool {
        let longest = name.len().max(value.len());
        let fits = |packed: &Packed, fields| {
            limits.allow(fields, longest, packed.end() + name.len() + value.len())
        };
        let added = match &mut self.0 {
            Form::Plain(small) if fits(&small.0, small.len()) => {
                // A set with deadlines is a hash without values, and its members are no names.
                let may_share = small.0.is_empty() && !value.is_empty();
                if may_share && let Some(shape) = Shape::starting_with(name) {
                    let mut values = Packed::default();
                    values.push(value);
                    self.0 = Form::Shaped(shape, values);
                    true
                } else {
                    small.set(name, value, keep_deadline)
                }
            }
            Form::Shaped(shape, values) if fits(values, values.len()) => {
                if let Some(index) = shape.position(name) {
                    values.replace(values.skip(0, index), value);
                    false
                } else if let Some(longer) = shape.followed_by(name) {
                    *shape = longer;
                    values.push(value);
                    true
                } else {
                    self.give_up_shape();
                    return self.set(name, value, keep_deadline, limits);
                }
            }
            Form::Timed(small) if fits(&small.0, small.len()) => {
                small.set(name, value, keep_deadline)
            }
            Form::Large(large) => return large.set(name, value, keep_deadline),
            _ => {
                self.enlarge();
                return self.set(name, value, keep_deadline, limits);
            }
        };
        if self.len() > limits.entries {
            self.enlarge();
        }
        added
    }

    /// Has a shaped hash hold its own names.
    fn give_up_shape(&mut self) {
        let strings: SmallVec<[_; 32]> = self.iter().flat_map(|it| [it.name, it.value]).collect();
        let mut packed = Packed::default();
        packed.splice(0, 0, &strings);
        drop(strings);
        self.0 = Form::Plain(Small(packed));
    }

    #[cold]
    fn enlarge(&mut self) {
        let mut large = Box::<LargeHash>::default();
        for Field { name, value, deadline } in self.iter() {
            large.members.add(Key::new(name), value, deadline.map(|deadline| deadline as f64));
        }
        self.0 = Form::Large(large);
    }

    /// Returns whether the field existed.
    pub fn remove(&mut self, name: &[u8]) -> bool {
        match &mut self.0 {
            Form::Plain(small) => small.remove(name),
            Form::Shaped(shape, _) if shape.position(name).is_none() => false,
            Form::Shaped(..) => {
                self.give_up_shape();
                self.remove(name)
            }
            Form::Timed(small) => small.remove(name),
            Form::Large(large) => large.members_mut().remove(name),
        }
    }

    /// The earliest deadline of any field.
    #[inline]
    pub fn next_deadline(&self) -> Option<u64> {
        match &self.0 {
            Form::Plain(_) | Form::Shaped(..) => None,
            Form::Timed(small) => small.iter_from(0).filter_map(|field| field.deadline).min(),
            Form::Large(large) => large.members.order().first().map(|(_, score)| score as u64),
        }
    }

    /// A hash whose fields are the members of a large set, in constant time.
    pub(crate) fn from_large(members: Large) -> Self {
        Self(Form::Large(LargeHash::of(members)))
    }

    /// The reverse of [`Self::from_large`]. A small hash stays as it is.
    pub(crate) fn take_large(&mut self) -> Option<Large> {
        let Form::Large(large) = &mut self.0 else { return None };
        Some(std::mem::take(large.members_mut()))
    }
}
