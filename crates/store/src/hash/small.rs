//! A small hash: fields and values in one buffer, in the order in which they came.

use std::iter;

use super::Field;
use crate::packed::Packed;
use crate::timed::Removed;

const DEADLINE_BYTES: usize = 6;

/// The strings go field, value, field, value. In a `TIMED` buffer each value is followed by a
/// deadline, which is empty for a field that has none.
#[derive(Clone, Default)]
pub(super) struct Small<const TIMED: bool>(pub(super) Packed);

impl<const TIMED: bool> Small<TIMED> {
    const STRIDE: usize = 2 + TIMED as usize;

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.len() / Self::STRIDE
    }

    #[inline]
    pub(super) fn iter_from(&self, offset: usize) -> impl Iterator<Item = Field<'_>> + Clone {
        let mut strings = self.0.iter_from(offset);
        iter::from_fn(move || {
            let (name, value) = (strings.next()?, strings.next()?);
            let deadline = if TIMED { decode(strings.next()?) } else { None };
            Some(Field { name, value, deadline })
        })
    }

    #[inline]
    pub(super) fn find(&self, name: &[u8]) -> Option<usize> {
        self.0.find(name, Self::STRIDE)
    }

    #[inline]
    pub(super) fn get(&self, name: &[u8]) -> Option<Field<'_>> {
        self.iter_from(self.find(name)?).next()
    }

    /// Returns whether the field is new.
    #[inline]
    pub(super) fn set(&mut self, name: &[u8], value: &[u8], keep_deadline: bool) -> bool {
        let Some(offset) = self.find(name) else {
            self.0.splice(self.0.end(), 0, &[name, value, b""][..Self::STRIDE]);
            return true;
        };
        let replaced = if keep_deadline { 1 } else { Self::STRIDE - 1 };
        self.0.splice(
            offset + Packed::size_of_string(name.len()),
            replaced,
            &[value, b""][..replaced],
        );
        false
    }

    pub(super) fn remove(&mut self, name: &[u8]) -> bool {
        self.find(name).map(|offset| self.0.remove(offset, Self::STRIDE)).is_some()
    }
}

impl Small<false> {
    pub(super) fn to_timed(&self) -> Small<true> {
        let strings: Vec<_> = self.iter_from(0).flat_map(|f| [f.name, f.value, b""]).collect();
        let mut timed = Packed::default();
        timed.splice(0, 0, &strings);
        Small(timed)
    }
}

impl Small<true> {
    /// Removes up to `most` due fields, earliest first.
    pub(super) fn take_due(&mut self, now_ms: u64, most: usize) -> Vec<Removed> {
        let fields = self.iter_from(0).enumerate();
        let mut due: Vec<_> = fields.filter(|(_, field)| field.is_due(now_ms)).collect();
        due.sort_by_key(|(_, field)| field.deadline);
        due.truncate(most);
        let mut is_taken = vec![false; self.len()];
        due.iter().for_each(|&(index, _)| is_taken[index] = true);
        let due = due.iter().map(|(_, it)| it.to_removed()).collect();

        let strings = self.0.iter_from(0).enumerate();
        let kept = strings.filter(|(index, _)| !is_taken[index / Self::STRIDE]);
        let mut packed = Packed::default();
        packed.splice(0, 0, &kept.map(|(_, string)| string).collect::<Vec<_>>());
        self.0 = packed;
        due
    }

    /// Returns whether the field exists.
    pub(super) fn set_deadline(&mut self, name: &[u8], deadline: Option<u64>) -> bool {
        let Some(offset) = self.find(name) else { return false };
        let bytes = deadline.map(u64::to_le_bytes);
        let encoded = bytes.as_ref().map_or(&[][..], |bytes| &bytes[..DEADLINE_BYTES]);
        self.0.replace(self.0.skip(offset, 2), encoded);
        true
    }
}

#[inline]
fn decode(deadline: &[u8]) -> Option<u64> {
    let mut bytes = [0; 8];
    bytes[..DEADLINE_BYTES].copy_from_slice(deadline.first_chunk::<DEADLINE_BYTES>()?);
    Some(u64::from_le_bytes(bytes))
}
