//! How many of a shard's values there are of each type and order of size.

use smallvec::SmallVec;

use super::entry::{Entry, Text};
use super::object::{Object, Type};

/// A type, and the number of bits in a value's length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Class(pub Type, u8);

impl Class {
    #[inline(always)]
    pub(super) fn new(value_type: Type, len: usize) -> Self {
        Self(value_type, (usize::BITS - len.leading_zeros()) as u8)
    }

    #[inline(always)]
    pub(super) fn of_text(text: Text) -> Self {
        let len = match text {
            Text::Bytes(bytes) => bytes.len(),
            // Lengths 2 and 3 are of one class, as are 4 to 7, and most counters are among them.
            Text::Integer(value @ 0..10_000_000) => {
                1 << (u8::from(value > 9) + u8::from(value > 999))
            }
            Text::Integer(value) => {
                value.unsigned_abs().checked_ilog10().unwrap_or(0) as usize
                    + 1
                    + usize::from(value < 0)
            }
        };
        Self::new(Type::String, len)
    }

    #[inline(always)]
    pub(super) fn of_object(object: &(impl Object + ?Sized)) -> Self {
        Self::new(object.value_type(), object.length())
    }

    #[inline(always)]
    pub(super) fn of(entry: &Entry) -> Self {
        match entry.object() {
            Some(object) => Self::of_object(object),
            None => Self::of_text(entry.text().unwrap_or(Text::Bytes(&[]))),
        }
    }

    /// The least length in the class: 0, or a power of two.
    pub fn least(self) -> u64 {
        (1 << self.1) >> 1
    }
}

/// Few classes are in use at once, so a list is both the smallest and the quickest form.
#[derive(Default)]
pub(super) struct Sizes(SmallVec<[(Class, u32); 2]>);

impl Sizes {
    #[inline]
    pub(super) fn add(&mut self, class: Class) {
        match self.0.iter_mut().find(|(listed, _)| *listed == class) {
            Some((_, count)) => *count += 1,
            None => self.0.push((class, 1)),
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, class: Class) {
        if let Some(index) = self.0.iter().position(|(listed, _)| *listed == class) {
            self.0[index].1 -= 1;
            if self.0[index].1 == 0 {
                self.0.swap_remove(index);
            }
        }
    }

    #[inline(always)]
    pub(super) fn change(&mut self, old: Class, new: Class) {
        if old != new {
            self.remove(old);
            self.add(new);
        }
    }

    pub(super) fn counts(&self) -> &[(Class, u32)] {
        &self.0
    }
}

#[test]
fn an_integer_is_classed_by_its_digits() {
    let powers = (0..19).map(|exponent| 10_i64.pow(exponent));
    for value in powers.flat_map(|power| [power - 1, power, -power, 1 - power]) {
        let digits = value.to_string();
        assert_eq!(Class::of_text(Text::Integer(value)), Class::new(Type::String, digits.len()));
    }
}
