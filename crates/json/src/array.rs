//! Arrays.

use std::ops::{Deref, Range};

use crate::value::shared_bytes;
use crate::{Value, make_room, release_room};

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    content_bytes: usize,
    items: Vec<Value>,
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
        Self { content_bytes: bytes_of(&items), items }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        shared_bytes::<Self>() + self.content_bytes
    }

    pub fn insert(&mut self, at: usize, values: &[Value]) {
        self.content_bytes += bytes_of(values);
        make_room(&mut self.items, values.len());
        self.items.splice(at..at, values.iter().cloned());
    }

    pub fn remove(&mut self, range: Range<usize>) {
        self.content_bytes -= bytes_of(&self.items[range.clone()]);
        self.items.drain(range);
        release_room(&mut self.items);
    }

    /// Removes the items at ascending positions, moving each of the others at most once.
    pub(crate) fn remove_each(&mut self, positions: impl Iterator<Item = usize>) {
        let mut positions = positions.peekable();
        let Some(&first) = positions.peek() else { return };
        let mut kept = first;
        for position in first..self.len() {
            if positions.next_if_eq(&position).is_none() {
                self.items.swap(kept, position);
                kept += 1;
            }
        }
        self.remove(kept..self.len());
    }

    pub(crate) fn update<T>(
        &mut self,
        at: usize,
        change: impl FnOnce(&mut Value) -> T,
    ) -> Option<T> {
        let item = self.items.get_mut(at)?;
        self.content_bytes -= item.heap_bytes();
        let result = change(item);
        self.content_bytes += item.heap_bytes();
        Some(result)
    }
}
