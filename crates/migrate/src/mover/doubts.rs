//! The keys of one shard to which its stream must not simply be applied.

use std::collections::{HashMap, HashSet};

use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, Result};

/// Of keys that are in doubt or ahead, and apart from those of vector sets.
pub const MAX_KEYS: usize = 2_000_000;

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct KeyInDb {
    pub db: u32,
    pub name: Vec<u8>,
}

impl KeyInDb {
    pub fn new(db: u32, name: &[u8]) -> Self {
        Self { db, name: name.to_vec() }
    }
}

/// How a key on the target stands to a command of the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is as the source had it just before the command.
    InStep,
    /// It may be wrong, and will be read again.
    InDoubt,
    /// It has been read again, after the source had run the command.
    Ahead,
}

#[derive(Default)]
pub struct Doubts {
    in_doubt: HashSet<KeyInDb>,
    /// Each with the offset of the stream at which it was read.
    ahead: HashMap<KeyInDb, u64>,
}

impl Doubts {
    /// For the command that ends at `offset`.
    pub fn standing(&self, db: u32, name: &[u8], offset: u64) -> Standing {
        if self.in_doubt.is_empty() && self.ahead.is_empty() {
            return Standing::InStep;
        }
        let key = KeyInDb::new(db, name);
        if self.in_doubt.contains(&key) {
            Standing::InDoubt
        } else if self.ahead.get(&key).is_some_and(|&read_at| offset <= read_at) {
            Standing::Ahead
        } else {
            Standing::InStep
        }
    }

    pub fn is_in_doubt(&self, db: u32, name: &[u8]) -> bool {
        !self.in_doubt.is_empty() && self.in_doubt.contains(&KeyInDb::new(db, name))
    }

    pub fn count(&self) -> usize {
        self.in_doubt.len()
    }

    pub fn doubt(&mut self, key: KeyInDb) {
        self.ahead.remove(&key);
        self.in_doubt.insert(key);
    }

    /// The caller reads them again, and notes each as read or doubts it anew.
    pub fn take(&mut self) -> Vec<KeyInDb> {
        std::mem::take(&mut self.in_doubt).into_iter().collect()
    }

    pub fn note_read(&mut self, key: KeyInDb, offset: u64) -> Result<()> {
        self.ahead.insert(key, offset);
        if self.ahead.len() > MAX_KEYS {
            let reason = "too many keys had to be read again while the target was behind";
            return Err(Error::StartOver(reason.into()));
        }
        Ok(())
    }

    /// Forgets the keys that the stream has caught up with.
    pub fn pass(&mut self, offset: u64) {
        self.ahead.retain(|_, &mut read_at| offset < read_at);
        // Or each later pass would walk through all the room that it has ever needed.
        self.ahead.shrink_to(2 * self.ahead.len());
    }

    /// For when what was read early no longer holds: after a flush or a failover.
    pub fn doubt_all_ahead(&mut self) {
        self.in_doubt.extend(self.ahead.drain().map(|(key, _)| key));
    }

    pub fn swap_databases(&mut self, first: u32, second: u32) {
        self.doubt_all_ahead();
        add_mirrors(&mut self.in_doubt, first, second);
    }
}

/// Adds each name of one of two databases to the other.
pub fn add_mirrors(keys: &mut HashSet<KeyInDb>, first: u32, second: u32) {
    let swapped = keys.iter().filter(|key| key.db == first || key.db == second);
    let mirrors: Vec<_> =
        swapped.map(|key| KeyInDb::new(key.db ^ first ^ second, &key.name)).collect();
    keys.extend(mirrors);
}

/// A set of names in a fixed size. It may claim to have a name that it was never given.
#[derive(Default)]
pub struct NameFilter {
    /// None until the first name comes.
    words: Vec<u64>,
}

impl NameFilter {
    /// That takes 8 MB.
    const BITS: u64 = 1 << 26;

    fn place(name: &[u8]) -> (usize, u64) {
        let bit = xxh3_64(name) % Self::BITS;
        ((bit / 64) as usize, 1 << (bit % 64))
    }

    pub fn insert(&mut self, name: &[u8]) {
        if self.is_empty() {
            self.words = vec![0; (Self::BITS / 64) as usize];
        }
        let (word, mask) = Self::place(name);
        self.words[word] |= mask;
    }

    pub fn may_have(&self, name: &[u8]) -> bool {
        !self.is_empty() && {
            let (word, mask) = Self::place(name);
            self.words[word] & mask != 0
        }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }
}

#[test]
fn a_key_that_was_read_again_skips_the_stream_up_to_there() {
    let mut doubts = Doubts::default();
    doubts.doubt(KeyInDb::new(1, b"a"));
    assert_eq!(doubts.standing(1, b"a", 5), Standing::InDoubt);
    assert_eq!(doubts.standing(0, b"a", 5), Standing::InStep);
    let key = doubts.take().remove(0);
    doubts.note_read(key, 10).unwrap();
    doubts.pass(9);
    assert_eq!(doubts.standing(1, b"a", 10), Standing::Ahead);
    assert_eq!(doubts.standing(1, b"a", 11), Standing::InStep);
    doubts.swap_databases(2, 1);
    assert!(doubts.is_in_doubt(1, b"a") && doubts.is_in_doubt(2, b"a") && doubts.count() == 2);
}
