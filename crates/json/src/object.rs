//! Objects, which keep their members in order.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use hashbrown::HashTable;

use crate::value::shared_bytes;
use crate::{Text, Value, make_room, release_room};

/// Up to here, a search is as fast as an index.
const MAX_UNINDEXED: usize = 16;
/// What a member takes in the index, at its average load.
const INDEX_BYTES: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Object {
    content_bytes: usize,
    members: Vec<(Text, Value)>,
    /// The members' positions, by name.
    index: Option<Box<HashTable<u32>>>,
}

fn hash(name: &[u8]) -> u64 {
    static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEYS.hash_one(name)
}

/// The order of members does not count.
impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        let is_in_other = |(name, value): &(Text, Value)| {
            other.position(name.bytes()).is_some_and(|at| other.members[at].1 == *value)
        };
        self.members.len() == other.members.len() && self.members.iter().all(is_in_other)
    }
}

impl Object {
    pub fn members(&self) -> &[(Text, Value)] {
        &self.members
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        shared_bytes::<Self>() + self.content_bytes
    }

    pub(crate) fn member_bytes(name: &Text, value: &Value) -> usize {
        size_of::<Text>() + name.heap_bytes() + value.total_bytes() + INDEX_BYTES
    }

    pub(crate) fn position(&self, name: &[u8]) -> Option<usize> {
        let is_at = |at: usize| self.members[at].0.bytes() == name;
        match &self.index {
            Some(index) => index.find(hash(name), |&at| is_at(at as usize)).map(|&at| at as usize),
            None => (0..self.members.len()).find(|&at| is_at(at)),
        }
    }

    /// A member that is there keeps its place.
    pub fn insert(&mut self, name: Text, value: Value) {
        if let Some(at) = self.position(name.bytes()) {
            self.update(at, |old| *old = value);
            return;
        }
        self.content_bytes += Self::member_bytes(&name, &value);
        make_room(&mut self.members, 1);
        self.members.push((name, value));
        if self.index.is_some() || self.members.len() > MAX_UNINDEXED {
            let index = self.index.get_or_insert_default();
            let hash_at = |&at: &u32| hash(self.members[at as usize].0.bytes());
            for at in index.len() as u32..self.members.len() as u32 {
                index.insert_unique(hash_at(&at), at, hash_at);
            }
        }
    }

    /// The last member moves into the gap, as in RedisJSON.
    pub(crate) fn remove(&mut self, at: usize) {
        let (name, value) = self.members.swap_remove(at);
        self.content_bytes -= Self::member_bytes(&name, &value);
        release_room(&mut self.members);
        let Some(index) = &mut self.index else { return };
        if let Ok(entry) = index.find_entry(hash(name.bytes()), |&it| it as usize == at) {
            entry.remove();
        }
        let last = self.members.len() as u32;
        if let Some((moved, _)) = self.members.get(at)
            && let Some(position) = index.find_mut(hash(moved.bytes()), |&it| it == last)
        {
            *position = at as u32;
        }
        if index.len() < index.capacity() / 4 {
            index.shrink_to_fit(|&at| hash(self.members[at as usize].0.bytes()));
        }
    }

    pub(crate) fn update<T>(
        &mut self,
        at: usize,
        change: impl FnOnce(&mut Value) -> T,
    ) -> Option<T> {
        let (_, value) = self.members.get_mut(at)?;
        self.content_bytes -= value.heap_bytes();
        let result = change(value);
        self.content_bytes += value.heap_bytes();
        Some(result)
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.members.shrink_to_fit();
    }
}
