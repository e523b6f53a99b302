//! DEBUG DIGEST's hash of the data. It is the one that Redis computes, so that the two servers
//! can be compared.

use std::collections::BTreeMap;
use std::fmt;

use resp::Double;
use store::{Bloom, Document, End, Entry, Hash, List, Set, SortedSet, Stream, Type};

use crate::db::Db;

#[derive(Clone, Copy, Default)]
pub(crate) struct Digest([u8; 20]);

fn sha1(bytes: &[u8]) -> [u8; 20] {
    sha1_smol::Sha1::from(bytes).digest().bytes()
}

impl Digest {
    /// Adds something whose order among others does not count.
    fn add(&mut self, bytes: impl AsRef<[u8]>) {
        self.combine(Self(sha1(bytes.as_ref())));
    }

    fn combine(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own ^= other);
    }

    /// Adds something whose order counts.
    fn then(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.add(bytes);
        Self(sha1(&self.0))
    }

    /// Every stripe must be held.
    pub(crate) fn of_everything(db: &Db) -> Self {
        let mut by_db = BTreeMap::<u32, Self>::new();
        for (index, shard) in db.locks.iter().flat_map(|stripe| stripe.databases.iter()) {
            let is_live =
                |entry: &&Entry| !entry.deadline().is_some_and(|it| db.now().has_reached(it));
            for entry in shard.table().iter().filter(is_live) {
                let key = Self::default().then(entry.key()).with_value(entry);
                by_db.entry(index).or_default().add(key.0);
            }
        }
        by_db.into_iter().fold(Self::default(), |all, (index, keys)| {
            let mut all = all.then(index.to_be_bytes());
            all.combine(keys);
            all
        })
    }

    pub(crate) fn of_value(entry: &Entry) -> Self {
        Self::default().with_value(entry)
    }

    fn with_value(self, entry: &Entry) -> Self {
        let type_number: u32 = match entry.value_type() {
            Type::String => 0,
            Type::List => 1,
            Type::Set => 2,
            Type::SortedSet => 3,
            Type::Hash => 4,
            Type::Json | Type::Bloom => 5,
            Type::Stream => 6,
        };
        let mut digest = self.then(type_number.to_be_bytes());
        if let Some(text) = entry.text() {
            digest = digest.then(text.bytes(&mut itoa::Buffer::new()));
        } else if let Some(list) = entry.get::<List>() {
            digest = list.iter(End::Front).fold(digest, Self::then);
        } else if let Some(set) = entry.get::<Set>() {
            set.iter().for_each(|member| digest.add(&*member));
        } else if let Some(set) = entry.get::<SortedSet>() {
            set.iter().for_each(|(member, score)| {
                digest.add(Self::default().then(member).then(Double::shortest(score)).0)
            });
        } else if let Some(hash) = entry.get::<Hash>() {
            for field in hash.iter() {
                let mut pair = Self::default().then(field.name).then(field.value);
                field.deadline.inspect(|_| pair.add("!!hexpire!!"));
                digest.add(pair.0);
            }
        } else if let Some(document) = entry.get::<Document>() {
            digest = digest.then(document.root.to_text());
        } else if let Some(bloom) = entry.get::<Bloom>() {
            let pieces = bloom.layers().iter().flat_map(|layer| layer.read(0));
            digest = pieces.fold(digest.then(bloom.items().to_be_bytes()), Self::then);
        } else if let Some(stream) = entry.get::<Stream>() {
            for item in stream.entries().iter() {
                let id = digest.then(format!("{}.{}", item.id.ms, item.id.seq));
                digest =
                    item.fields.fold(id, |digest, (name, value)| digest.then(name).then(value));
            }
        }
        entry.deadline().inspect(|_| digest.add("!!expire!!"));
        digest
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}
