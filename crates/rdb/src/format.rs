//! The numbers that the format gives to things.

use crc_fast::CrcAlgorithm::Crc64Redis;

/// What a record in a file starts with, unless it is a key's value type.
pub(crate) mod opcode {
    pub const SLOT_INFO: u8 = 244;
    pub const FUNCTION: u8 = 245;
    pub const MODULE_AUX: u8 = 247;
    pub const IDLE: u8 = 248;
    pub const FREQUENCY: u8 = 249;
    pub const AUX: u8 = 250;
    pub const RESIZE_DB: u8 = 251;
    pub const DEADLINE_MILLIS: u8 = 252;
    pub const DEADLINE_SECONDS: u8 = 253;
    pub const SELECT_DB: u8 = 254;
    pub const END: u8 = 255;
}

/// The types of values.
pub(crate) mod kind {
    pub const STRING: u8 = 0;
    pub const LIST: u8 = 1;
    pub const SET: u8 = 2;
    pub const ZSET_TEXT_SCORES: u8 = 3;
    pub const HASH: u8 = 4;
    pub const ZSET: u8 = 5;
    pub const OLD_MODULE: u8 = 6;
    pub const MODULE: u8 = 7;
    pub const HASH_ZIPMAP: u8 = 9;
    pub const LIST_ZIPLIST: u8 = 10;
    pub const SET_INTSET: u8 = 11;
    pub const ZSET_ZIPLIST: u8 = 12;
    pub const HASH_ZIPLIST: u8 = 13;
    pub const LIST_ZIPLISTS: u8 = 14;
    pub const STREAM: u8 = 15;
    pub const HASH_LISTPACK: u8 = 16;
    pub const ZSET_LISTPACK: u8 = 17;
    pub const LIST_LISTPACKS: u8 = 18;
    pub const STREAM_WITH_HISTORY: u8 = 19;
    pub const SET_LISTPACK: u8 = 20;
    pub const STREAM_WITH_ACTIVITY: u8 = 21;
    /// Valkey and the release candidates of Redis 7.4 lay this one out differently.
    pub const EARLY_TIMED_HASH: u8 = 22;
    pub const EARLY_TIMED_HASH_LISTPACK: u8 = 23;
    pub const TIMED_HASH: u8 = 24;
    pub const TIMED_HASH_LISTPACK: u8 = 25;
    pub const STREAM_WITH_PRODUCERS: u8 = 26;
    pub const STREAM_WITH_RELEASED: u8 = 27;
    pub const ARRAY: u8 = 28;
    /// Russet's own, and only in DUMP's payloads: a `SET` or a `ZSET`, and then a string with the
    /// deadlines of its members.
    pub const TIMED_SET: u8 = 200;
    pub const TIMED_ZSET: u8 = 201;
}

/// In a file, the deadlines of a set's or a sorted set's members are in this aux field, right after
/// the value. Redis passes over it.
///
/// It holds RDB lengths: the earliest deadline, and then one for each member in the order of the
/// value. That is 0 for no deadline, and otherwise 1 more than the milliseconds after the earliest.
pub(crate) const MEMBER_DEADLINES_FIELD: &str = "russet-member-deadlines";

/// The ids of modules' types, whose low ten bits are a version, and what starts each field.
pub(crate) mod module {
    const LETTERS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    const NAME_LETTERS: u64 = 9;
    const VERSION_BITS: u64 = 10;

    /// A type's id is its name, at six bits a letter, and then the version of its encoding.
    pub fn id(name: &str, version: u16) -> u64 {
        assert!(name.len() as u64 == NAME_LETTERS && version >> VERSION_BITS == 0, "{name}");
        let index = |letter| LETTERS.iter().position(|&it| it == letter).expect("a name's letter");
        let name = name.bytes().fold(0, |bits, letter| bits << 6 | index(letter) as u64);
        name << VERSION_BITS | u64::from(version)
    }

    pub fn name_in(id: u64) -> String {
        let shifts = (0..NAME_LETTERS).rev().map(|index| VERSION_BITS + 6 * index);
        shifts.map(|shift| char::from(LETTERS[(id >> shift) as usize & 63])).collect()
    }

    pub fn version_in(id: u64) -> u16 {
        (id % (1 << VERSION_BITS)) as u16
    }

    pub const END: u64 = 0;
    pub const SIGNED: u64 = 1;
    pub const UNSIGNED: u64 = 2;
    pub const FLOAT: u64 = 3;
    pub const DOUBLE: u64 = 4;
    pub const STRING: u64 = 5;
}

/// How an array's value is stored. Whatever its tag, it is read back as the same text.
pub(crate) mod array {
    use std::ops::Range;

    pub const STRING: u64 = 0;
    pub const INTEGER: u64 = 1;
    pub const DOUBLE: u64 = 2;
    pub const SHORT_STRING: u64 = 3;

    /// What Redis fits into a word beside the two bits of the tag.
    pub const INTEGERS: Range<i64> = -(1 << 61)..1 << 61;
    pub const MAX_SHORT_STRING: usize = 7;
    const TAG_MASK: u64 = 3;
    /// No double is written with more characters.
    const MAX_DOUBLE_LEN: usize = 32;

    /// The double that Redis keeps in an array in place of this text, if it does.
    pub fn array_value_as_double(text: &[u8]) -> Option<f64> {
        if text.len() > MAX_DOUBLE_LEN || !text.contains(&b'.') || text.contains(&b'e') {
            return None;
        }
        let value: f64 = str::from_utf8(text).ok()?.parse().ok()?;
        (value.to_bits() & TAG_MASK == 0 && text_of_double(value) == text).then_some(value)
    }

    /// A whole number ends in `.0`.
    pub fn text_of_double(value: f64) -> Vec<u8> {
        let mut text = resp::Double::new(value).as_ref().to_vec();
        if text.iter().all(|byte| matches!(byte, b'-' | b'0'..=b'9')) {
            text.extend(b".0");
        }
        text
    }
}

/// The flags of an entry in a stream's listpack.
pub(crate) mod stream_flag {
    pub const DELETED: i64 = 1;
    pub const SAME_FIELDS: i64 = 2;
}

/// A version of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u16);

impl Version {
    /// Redis 5's, which is the oldest that is written.
    pub(crate) const REDIS_5: Self = Self(9);
    /// Functions, and streams that know what has been added to them and deleted.
    pub const REDIS_7_0: Self = Self(10);
    /// Consumers that know when they last got an entry.
    pub(crate) const REDIS_7_2: Self = Self(11);
    pub(crate) const FIELD_DEADLINES: Self = Self(12);
    /// Arrays, and streams with released entries or IDMP records.
    pub(crate) const REDIS_8_8: Self = Self(14);
    /// Valkey 9's, which has its own layout for fields' deadlines.
    pub const VALKEY: Self = Self(80);
    pub const HEADER_LEN: usize = 9;

    pub(crate) fn is_valkey(self) -> bool {
        self == Self::VALKEY
    }

    pub(crate) fn is_known(self) -> bool {
        (Self(1)..=Self::REDIS_8_8).contains(&self) || self.is_valkey()
    }

    /// The first bytes of a file.
    pub fn header(self) -> String {
        if self.is_valkey() {
            format!("VALKEY{:03}", self.0)
        } else {
            format!("REDIS{:04}", self.0)
        }
    }

    /// The version of a file that starts with these bytes, if it is an RDB file.
    pub fn of_file(start: &[u8]) -> Option<Self> {
        let header = str::from_utf8(start.get(..Self::HEADER_LEN)?).ok()?;
        header.strip_prefix("REDIS").or(header.strip_prefix("VALKEY"))?.parse().ok().map(Self)
    }
}

/// Redis's CRC-64.
pub struct Checksum(crc_fast::Digest);

impl Default for Checksum {
    fn default() -> Self {
        Self(crc_fast::Digest::new(Crc64Redis))
    }
}

impl Checksum {
    pub(crate) fn of(bytes: &[u8]) -> u64 {
        crc_fast::checksum(Crc64Redis, bytes)
    }

    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn value(&self) -> u64 {
        self.0.finalize()
    }

    /// The value if `header` had been added first. A file's version is known only at its end.
    pub fn value_after(&self, header: &[u8]) -> u64 {
        crc_fast::checksum_combine(Crc64Redis, Self::of(header), self.value(), self.0.get_amount())
    }
}

/// The size of the length that follows a listpack's element, for walking backwards.
pub(crate) fn back_length_size(len: usize) -> usize {
    1 + [127, 16382, 2_097_150, 268_435_454].iter().filter(|&&longest| len > longest).count()
}
