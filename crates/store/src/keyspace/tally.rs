//! Counting a database's keys, their deadlines, their memory and their sizes.

use smallvec::SmallVec;

use super::entry::Entry;
use super::object::{Object, Type};
use super::text::Text;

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

/// What a database holds, or by how much some changes have altered that.
///
/// Every change to a [`super::Partition`] is added to a tally that the caller brings. The totals can
/// so be kept apart from the partitions, and read without their locks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub keys: isize,
    /// The keys that have a deadline.
    pub expiring: isize,
    /// The sum of those deadlines, each in whole Unix seconds.
    pub deadline_seconds: i64,
    /// The memory of the keys and values.
    pub entry_bytes: isize,
    /// The memory of the tables, and of the heaps that keep deadlines in order.
    pub overhead_bytes: isize,
    /// The heaps' part of that.
    pub deadline_bytes: isize,
    /// Few classes are in use at once, so a list is the quickest form. No count in it is 0.
    pub sizes: SmallVec<[(Class, isize); 2]>,
}

impl Tally {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        let counts = self.keys | self.expiring | self.entry_bytes | self.overhead_bytes;
        (counts | self.deadline_bytes) == 0 && self.deadline_seconds == 0 && self.sizes.is_empty()
    }

    #[inline]
    pub fn bytes(&self) -> isize {
        self.entry_bytes + self.overhead_bytes
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.add_times(other, 1);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.add_times(other, -1);
    }

    #[inline(always)]
    fn add_times(&mut self, other: &Self, sign: isize) {
        self.keys += sign * other.keys;
        self.expiring += sign * other.expiring;
        self.deadline_seconds =
            self.deadline_seconds.wrapping_add(other.deadline_seconds.wrapping_mul(sign as i64));
        self.entry_bytes += sign * other.entry_bytes;
        self.overhead_bytes += sign * other.overhead_bytes;
        self.deadline_bytes += sign * other.deadline_bytes;
        for &(class, count) in &other.sizes {
            self.count_size(class, sign * count);
        }
    }

    #[inline]
    pub(super) fn count_size(&mut self, class: Class, count: isize) {
        match self.sizes.iter().position(|(listed, _)| *listed == class) {
            Some(index) if self.sizes[index].1 == -count => _ = self.sizes.swap_remove(index),
            Some(index) => self.sizes[index].1 += count,
            None => self.sizes.push((class, count)),
        }
    }

    #[inline(always)]
    pub(super) fn change_size(&mut self, old: Class, new: Class) {
        if old != new {
            self.move_between(old, new);
        }
    }

    #[inline(never)]
    fn move_between(&mut self, old: Class, new: Class) {
        self.count_size(old, -1);
        self.count_size(new, 1);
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
