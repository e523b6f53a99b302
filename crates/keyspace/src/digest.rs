//! DEBUG DIGEST's hash of the data. It is the one that Redis computes, so that the two servers
//! can be compared.

use std::collections::BTreeMap;
use std::fmt;

use resp::Double;
use store::{Array, End, Entry, Type, Value};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Digest([u8; 20]);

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

    /// Adds which members of a set or a sorted set have deadlines. Redis has no such members.
    fn add_timed_members(&mut self, entry: &Entry) {
        if entry.has_timed_members() {
            entry.for_each_member_deadline(|name, deadline| {
                if deadline.is_some() {
                    self.add(Self::default().then(name).then("!!expire!!").0);
                }
            });
        }
    }

    /// Redis hashes a placeholder for every index without a value, which for a high index would never
    /// end. Past a length that it can manage, the indexes themselves are hashed instead.
    fn then_array(mut self, array: &Array) -> Self {
        const MAX_LEN_AS_REDIS: u64 = 1 << 24;
        let (is_as_redis, mut next) = (array.len() <= MAX_LEN_AS_REDIS, 0);
        for (index, value) in array.iter(0..=Array::MAX_INDEX, End::Front) {
            self = match is_as_redis {
                true => (next..index).fold(self, |digest, _| digest.then("(null)")),
                false => self.then(index.to_be_bytes()),
            };
            self = self.then(value);
            next = index + 1;
        }
        self
    }

    /// Of entries with their databases, in any order.
    pub(crate) fn of_all<'a>(entries: impl Iterator<Item = (u32, &'a Entry)>) -> Self {
        let mut by_db = BTreeMap::<u32, Self>::new();
        for (db, entry) in entries {
            let key = Self::default().then(entry.key()).with_value(entry);
            by_db.entry(db).or_default().add(key.0);
        }
        by_db.into_iter().fold(Self::default(), |all, (index, keys)| {
            let mut all = all.then(index.to_be_bytes());
            all.combine(keys);
            all
        })
    }

    pub fn of_value(entry: &Entry) -> Self {
        Self::default().with_value(entry)
    }

    fn with_value(self, entry: &Entry) -> Self {
        let type_number: u32 = match entry.value_type() {
            Type::String => 0,
            Type::List => 1,
            Type::Set => 2,
            Type::SortedSet => 3,
            Type::Hash => 4,
            Type::Module => 5,
            Type::Stream => 6,
            Type::Array => 7,
        };
        let mut digest = self.then(type_number.to_be_bytes());
        match entry.value() {
            Value::String(text) => digest = digest.then(text.bytes(&mut itoa::Buffer::new())),
            Value::List(list) => digest = list.iter(End::Front).fold(digest, Self::then),
            Value::Set(set) => {
                set.iter().for_each(|member| digest.add(&*member));
                digest.add_timed_members(entry);
            }
            Value::SortedSet(set) => {
                for (member, score) in set.iter() {
                    digest.add(Self::default().then(member).then(Double::shortest(score)).0);
                }
                digest.add_timed_members(entry);
            }
            Value::Hash(hash) => {
                for field in hash.iter() {
                    let mut pair = Self::default().then(field.name).then(field.value);
                    if field.deadline.is_some() {
                        pair.add("!!hexpire!!");
                    }
                    digest.add(pair.0);
                }
            }
            Value::Stream(stream) => {
                for item in stream.entries().iter() {
                    digest = digest.then(format!("{}.{}", item.id.ms, item.id.seq));
                    for (name, value) in item.fields {
                        digest = digest.then(name).then(value);
                    }
                }
            }
            Value::Array(array) => digest = digest.then_array(array),
            Value::Module(value) => value.digest(&mut |part| digest = digest.then(part)),
        }
        if entry.deadline().is_some() {
            digest.add("!!expire!!");
        }
        digest
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}
