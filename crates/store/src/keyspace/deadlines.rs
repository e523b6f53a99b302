//! A partition's deadlines in order: a 4-ary heap of 12-byte nodes that point at their entries.
//!
//! A node may be earlier than its entry's deadline, never later, so extending a TTL leaves the
//! heap alone. Each entry knows its node's position.
#![allow(unsafe_code)]

use std::ptr;

use super::layout::{MAX_NEAR_DEADLINE, Raw};
use crate::memory::footprint::allocated;

const ARITY: usize = 4;

/// A 48-bit time and a 48-bit address.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Node {
    time_and_high_address: u64,
    low_address: u32,
}

impl Node {
    #[inline]
    fn new(time: u64, entry: Raw) -> Self {
        let address = entry.pointer().as_ptr().expose_provenance() as u64;
        let time_and_high_address = time.min(MAX_NEAR_DEADLINE) << 16 | address >> 32;
        Self { time_and_high_address, low_address: address as u32 }
    }

    #[inline]
    fn time(self) -> u64 {
        self.time_and_high_address >> 16
    }

    #[inline]
    fn entry(self) -> Raw {
        let address = (self.time_and_high_address & 0xffff) << 32 | u64::from(self.low_address);
        // SAFETY: `Deadlines::push` and `repoint` require every node's entry to be alive.
        unsafe { Raw::at(ptr::with_exposed_provenance_mut(address as usize)) }
    }
}

#[derive(Default)]
pub(super) struct Deadlines(Vec<Node>);

impl Deadlines {
    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        allocated(self.0.capacity() * size_of::<Node>())
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn entry(&self, position: usize) -> Raw {
        self.0[position].entry()
    }

    #[inline]
    pub(super) fn first(&self) -> Option<(u64, Raw)> {
        self.0.first().map(|node| (node.time(), node.entry()))
    }

    /// Adds a node, and writes its position into the entry.
    ///
    /// # Safety
    /// The entry has a timer, and stays where it is until its node is removed or repointed.
    #[inline]
    pub(super) unsafe fn push(&mut self, time: u64, entry: Raw) {
        if self.0.len() == self.0.capacity() {
            // Doubling would cost up to twelve more bytes a key.
            let bytes = allocated((self.0.len() * 9 / 8 + 4) * size_of::<Node>());
            self.0.reserve_exact(bytes / size_of::<Node>() - self.0.len());
        }
        let node = Node::new(time, entry);
        self.0.push(node);
        self.sift_up(self.0.len() - 1, node);
    }

    /// Follows an entry that has moved.
    ///
    /// # Safety
    /// As for [`Self::push`].
    #[inline]
    pub(super) unsafe fn repoint(&mut self, position: u32, entry: Raw) {
        let node = &mut self.0[position as usize];
        *node = Node::new(node.time(), entry);
    }

    /// Makes sure that a node is no later than `time`.
    #[inline]
    pub(super) fn advance(&mut self, position: u32, time: u64) {
        let node = self.0[position as usize];
        if time < node.time() {
            self.sift_up(position as usize, Node::new(time, node.entry()));
        }
    }

    /// Moves the first node to where its entry's later deadline belongs.
    pub(super) fn postpone_first(&mut self, time: u64) {
        self.sift_down(0, Node::new(time, self.0[0].entry()));
    }

    /// Removes a node without touching its entry, which may be gone already.
    pub(super) fn remove(&mut self, position: u32) {
        let (position, Some(last)) = (position as usize, self.0.pop()) else { return };
        if position < self.0.len() {
            if position > 0 && last.time() < self.0[(position - 1) / ARITY].time() {
                self.sift_up(position, last);
            } else {
                self.sift_down(position, last);
            }
        }
        if self.0.len() * 4 <= self.0.capacity() {
            self.0.shrink_to(self.0.len() * 2);
        }
    }

    #[inline]
    fn place(&mut self, position: usize, node: Node) {
        self.0[position] = node;
        node.entry().set_position(position as u32);
    }

    #[inline]
    fn sift_up(&mut self, mut position: usize, node: Node) {
        while position > 0 {
            let parent = (position - 1) / ARITY;
            if self.0[parent].time() <= node.time() {
                break;
            }
            self.place(position, self.0[parent]);
            position = parent;
        }
        self.place(position, node);
    }

    fn sift_down(&mut self, mut position: usize, node: Node) {
        loop {
            let first = position * ARITY + 1;
            let children = first..self.0.len().min(first + ARITY);
            match children.min_by_key(|&child| self.0[child].time()) {
                Some(child) if self.0[child].time() < node.time() => {
                    self.place(position, self.0[child]);
                    position = child;
                }
                _ => return self.place(position, node),
            }
        }
    }
}
