//! Hash slots, and how they decide a key's stripe in a cluster.

use crc::{CRC_16_XMODEM, Crc};

use super::{Key, KeyHash, STRIPES};

pub const SLOTS: usize = 16384;
/// Slots that are [`STRIPES`] apart share a stripe.
pub const SLOTS_PER_STRIPE: usize = SLOTS / STRIPES;
const _: () = assert!(SLOTS.is_multiple_of(STRIPES));

static CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_XMODEM);

/// What stands between a name's first `{` and the next `}`, unless that is empty.
#[inline]
fn tag(name: &[u8]) -> Option<std::ops::Range<usize>> {
    let start = name.iter().position(|&byte| byte == b'{')? + 1;
    let len = name[start..].iter().position(|&byte| byte == b'}')?;
    (len > 0).then_some(start..start + len)
}

#[inline]
pub fn slot_of(name: &[u8]) -> u16 {
    CRC.checksum(tag(name).map_or(name, |tag| &name[tag])) % SLOTS as u16
}

/// The stripe that has the keys of a slot.
#[inline]
pub fn stripe_of_slot(slot: u16) -> usize {
    usize::from(slot) % STRIPES
}

/// The slot of every name that a glob pattern matches, if they all have one.
pub fn slot_of_pattern(pattern: &[u8]) -> Option<u16> {
    let decisive = tag(pattern).map_or(pattern, |tag| &pattern[..tag.end]);
    (!decisive.iter().any(|byte| b"*?[\\".contains(byte))).then(|| slot_of(pattern))
}

/// What picks a key's stripe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    ByHash,
    /// All keys of a slot then share a stripe, and [`KeyHash::slot`] tells it.
    BySlot,
}

impl Placement {
    #[inline(always)]
    pub fn key(self, name: &[u8]) -> Key<'_> {
        self.place(Key::new(name))
    }

    #[inline(always)]
    pub fn place(self, key: Key) -> Key {
        match self {
            Self::ByHash => key,
            Self::BySlot => Key { hash: in_slot(key), ..key },
        }
    }
}

#[inline(never)]
fn in_slot(key: Key) -> KeyHash {
    key.hash.with_slot(slot_of(key.name))
}

#[test]
fn tags_decide_slots() {
    assert_eq!([slot_of(b"123456789"), slot_of(b"foo"), slot_of(b"")], [12739, 12182, 0]);
    for (name, hashed) in [("a{b}c{d}", "b"), ("a{{b}}", "{b"), ("{}{b}", "{}{b}"), ("a{b", "a{b")]
    {
        assert_eq!(slot_of(name.as_bytes()), CRC.checksum(hashed.as_bytes()) % 16384, "{name}");
    }
    assert_eq!(slot_of_pattern(b"order:{b}:*"), Some(slot_of(b"b")));
    for pattern in ["*{b}", "{b*}", "{}*", "a\\{b}", "a?"] {
        assert_eq!(slot_of_pattern(pattern.as_bytes()), None, "{pattern}");
    }
    let key = Placement::BySlot.key(b"foo");
    assert_eq!((key.hash.slot(), key.hash.stripe()), (12182, 12182 % STRIPES));
    assert_eq!(key.hash.position(), KeyHash::of(b"foo").position());
}
