//! Arrays.

use std::ops::{Deref, Range};

use crate::value::shared_bytes;
use crate::{Precision, Value, make_room, release_room};

/// A further word would make each array take a third more.
const PRECISION_SHIFT: u32 = usize::BITS - 2;

#[derive(Clone, Debug)]
pub struct Array {
    /// The size of its content, below the number of its precision.
    bytes_and_precision: usize,
    items: Vec<Value>,
}

impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        self.items == other.items
    }
}

impl Deref for Array {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.items
    }
}

fn bytes_of(items: &[Value]) -> usize {
    items.iter().map(Value::total_bytes).sum()
}

impl Array {
    pub(crate) fn new(mut items: Vec<Value>) -> Self {
        items.shrink_to_fit();
        Self { bytes_and_precision: bytes_of(&items), items }
    }

    fn content_bytes(&self) -> usize {
        self.bytes_and_precision % (1 << PRECISION_SHIFT)
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        shared_bytes::<Self>() + self.content_bytes()
    }

    /// Unless it is that of a double, every item is a float that this holds exactly.
    pub(crate) fn precision(&self) -> Precision {
        Precision::ALL[self.bytes_and_precision >> PRECISION_SHIFT]
    }

    fn set_precision(&mut self, precision: Precision) {
        self.bytes_and_precision = self.content_bytes() | (precision as usize) << PRECISION_SHIFT;
    }

    /// Takes this precision, or a wider one if the items need that.
    pub(crate) fn narrow_to(&mut self, precision: Precision) {
        self.set_precision(self.iter().fold(precision, Precision::admitting));
    }

    pub fn insert(&mut self, at: usize, values: &[Value]) {
        self.set_precision(values.iter().fold(self.precision(), Precision::admitting));
        self.bytes_and_precision += bytes_of(values);
        make_room(&mut self.items, values.len());
        self.items.splice(at..at, values.iter().cloned());
    }

    pub fn remove(&mut self, range: Range<usize>) {
        self.bytes_and_precision -= bytes_of(&self.items[range.clone()]);
        self.items.drain(range);
        release_room(&mut self.items);
    }

    /// Removes the items at ascending positions, moving each of the others at most once. A position
    /// that comes again takes the next item that is left. Returns how many it has removed.
    pub(crate) fn remove_each(&mut self, positions: impl Iterator<Item = usize>) -> usize {
        let mut positions = positions.peekable();
        let Some(&first) = positions.peek() else { return 0 };
        let (mut kept, len) = (first.min(self.len()), self.len());
        for position in first..len {
            if positions.next_if(|&wanted| wanted <= position).is_none() {
                self.items.swap(kept, position);
                kept += 1;
            }
        }
        self.remove(kept..len);
        len - kept
    }

    pub(crate) fn update<T>(
        &mut self,
        at: usize,
        change: impl FnOnce(&mut Value) -> T,
    ) -> Option<T> {
        let precision = self.precision();
        let item = self.items.get_mut(at)?;
        self.bytes_and_precision -= item.heap_bytes();
        let result = change(item);
        self.bytes_and_precision += item.heap_bytes();
        let precision = precision.admitting(item);
        self.set_precision(precision);
        Some(result)
    }
}
