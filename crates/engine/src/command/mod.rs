//! What is known of a command without running it. Dispatch, locking, ACL, COMMAND and the reference
//! all go by this. The handlers are in [`crate::declaration`].

pub mod flags;
pub mod keys;
mod reference;
mod saved;
pub mod syntax;
mod table;
mod traits;

use std::ops::Range;

pub use keys::Keys;
pub use saved::SavedCommand;
use store::{KeyHash, Placement};
pub use table::{Registered, Table};
pub use traits::{ChannelKind, Channels, Traits};

use self::flags::{NOT_KEY, acl};

/// Reports the index and the flags of each key among the words.
pub type KeyFinder = fn(&[&[u8]], &mut dyn FnMut(usize, u32));

/// Says whether the word at an index is a password or the like.
pub type SecretFinder = fn(&[&[u8]], usize) -> bool;

/// A command's declaration without its handler. The fields that every call reads come first.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Spec {
    pub flags: u32,
    /// The number of words, with the name. A negative one is the least number.
    pub arity: i32,
    pub(crate) traits: Traits,
    /// The common case, which needs no look at `keys`.
    pub(crate) only_first_is_key: bool,
    /// The index of the member that it looks for, from the end if negative, or 0.
    pub(crate) member_at: i8,
    pub(crate) has_subcommands: bool,
    pub(crate) channels: Option<Channels>,
    /// Lower case; a subcommand's is `container|name`.
    pub name: &'static str,
    pub(crate) keys: [Option<Keys>; 3],
    pub(crate) key_finder: Option<KeyFinder>,
    pub(crate) secret_finder: Option<SecretFinder>,
    pub(crate) categories: u32,
    pub tips: &'static str,
    pub since: &'static str,
    pub syntax: &'static str,
    pub summary: &'static str,
}

impl Spec {
    pub(crate) const fn new(name: &'static str, arity: i32, flags: u32) -> Self {
        Self {
            flags,
            arity,
            traits: Traits::empty(),
            only_first_is_key: false,
            member_at: 0,
            has_subcommands: false,
            channels: None,
            name,
            keys: [None; 3],
            key_finder: None,
            secret_finder: None,
            categories: 0,
            tips: "",
            since: "",
            syntax: "",
            summary: "",
        }
    }

    /// Whether it has any of these traits.
    #[inline(always)]
    pub fn is(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    /// The kind and the indexes of the channels that it publishes or subscribes to.
    pub(crate) fn channels_in(&self, words: &[&[u8]]) -> Option<(ChannelKind, Range<usize>)> {
        self.channels.map(|channels| match channels {
            Channels::First(kind) => (kind, 1..2),
            Channels::All(kind) => (kind, 1..words.len()),
        })
    }

    #[inline]
    pub(crate) fn member_in<'a>(&self, words: &[&'a [u8]]) -> Option<&'a [u8]> {
        let index = match self.member_at {
            0 => return None,
            index @ 1.. => index as usize,
            index => words.len().checked_add_signed(index.into())?,
        };
        words.get(index).copied()
    }

    pub fn without_secrets<'a>(&self, words: &[&'a [u8]]) -> impl Iterator<Item = &'a [u8]> {
        let is_secret = |index| self.secret_finder.is_some_and(|finder| finder(words, index));
        (0..words.len())
            .map(move |index| if is_secret(index) { b"(redacted)" } else { words[index] })
    }

    #[inline(always)]
    pub fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    #[inline(always)]
    pub fn accepts(&self, words: usize) -> bool {
        let least = self.arity.unsigned_abs() as usize;
        words == least || self.arity < 0 && words > least
    }

    /// Whether a log can hold it. Redis logs PFCOUNT, which only reads, for its cached count.
    pub(crate) fn is_logged(&self) -> bool {
        self.has(flags::WRITE | flags::READONLY) || self.is(Traits::IN_LOGS)
    }

    pub(crate) fn wrong_arity(&self) -> keyspace::Error {
        let error = keyspace::Error::Arity(self.name);
        if !self.is(Traits::NAMED_IN_CAPITALS) {
            return error;
        }
        keyspace::Error::coded(error.to_string().replace(self.name, &self.name.to_uppercase()))
    }

    /// Whether it may add to a log.
    pub(crate) fn has_effects(&self) -> bool {
        self.has(flags::WRITE) || self.is(Traits::REPLICATES)
    }

    pub fn key_specs(&self) -> impl Iterator<Item = &Keys> + Clone {
        self.keys.iter().flatten()
    }

    /// Reports the index and the flags of each key. Says whether the words fit the declaration.
    pub fn each_key(&self, words: &[&[u8]], mut visit: impl FnMut(usize, u32)) -> bool {
        if let Some(finder) = self.key_finder {
            finder(words, &mut visit);
            return true;
        }
        self.key_specs().filter(|spec| spec.flags & NOT_KEY == 0).all(|spec| {
            let indexes = spec.indexes(words);
            indexes.map(|indexes| indexes.for_each(|index| visit(index, spec.flags))).is_some()
        })
    }

    /// Puts each key's hash at its index. The number of words must be one that it accepts.
    #[inline(always)]
    pub(crate) fn hash_keys(
        &self,
        words: &[&[u8]],
        hashes: &mut [Option<KeyHash>],
        placement: Placement,
    ) {
        if self.only_first_is_key {
            hashes[1] = Some(placement.key(words[1]).hash);
        } else {
            self.each_key(words, |index, _| hashes[index] = Some(placement.key(words[index]).hash));
        }
    }

    fn categories_in(&self, family_category: u32) -> u32 {
        let implied = [
            (flags::WRITE, acl::WRITE),
            (flags::READONLY, acl::READ),
            (flags::ADMIN, acl::ADMIN | acl::DANGEROUS),
            (flags::PUBSUB, acl::PUBSUB),
            (flags::BLOCKING, acl::BLOCKING),
        ];
        let speed = if self.has(flags::FAST) { acl::FAST } else { acl::SLOW };
        let own = if self.has_subcommands { 0 } else { family_category };
        // A script's reads are not the command's own.
        let implied = implied
            .into_iter()
            .filter(|(flag, _)| *flag != flags::READONLY || own != acl::SCRIPTING);
        let implied = implied.filter(|(flag, _)| self.has(*flag));
        implied.fold(self.categories | speed | own, |all, (_, category)| all | category)
    }
}
