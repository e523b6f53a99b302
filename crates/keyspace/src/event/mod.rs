//! The names of changes, as keyspace notifications and XNOTIFY give them.

mod members;

use config::EventClasses;
pub use members::{Expiring, MemberNames};

/// A keyspace event: its class in `notify-keyspace-events`, and its name.
#[derive(Clone, Copy)]
pub struct Event(EventClasses, &'static str);

impl Event {
    pub const DEL: Self = Self::generic("del");
    pub const EXPIRE: Self = Self::generic("expire");
    pub const PERSIST: Self = Self::generic("persist");
    pub(crate) const EXPIRED: Self = Self(EventClasses::EXPIRED, "expired");
    pub(crate) const EVICTED: Self = Self(EventClasses::EVICTED, "evicted");
    pub(crate) const KEY_MISS: Self = Self(EventClasses::KEY_MISS, "keymiss");
    pub(crate) const NEW: Self = Self(EventClasses::NEW, "new");
    pub(crate) const OVERWRITTEN: Self = Self(EventClasses::OVERWRITTEN, "overwritten");
    pub(crate) const TYPE_CHANGED: Self = Self(EventClasses::TYPE_CHANGED, "type_changed");

    #[inline(always)]
    pub fn class(self) -> EventClasses {
        self.0
    }

    pub fn name(self) -> &'static str {
        self.1
    }

    pub const fn generic(name: &'static str) -> Self {
        Self(EventClasses::GENERIC, name)
    }

    pub const fn string(name: &'static str) -> Self {
        Self(EventClasses::STRING, name)
    }

    pub const fn list(name: &'static str) -> Self {
        Self(EventClasses::LIST, name)
    }

    pub const fn array(name: &'static str) -> Self {
        Self(EventClasses::ARRAY, name)
    }

    pub const fn set(name: &'static str) -> Self {
        Self(EventClasses::SET, name)
    }

    pub const fn sorted_set(name: &'static str) -> Self {
        Self(EventClasses::ZSET, name)
    }

    pub const fn hash(name: &'static str) -> Self {
        Self(EventClasses::HASH, name)
    }

    pub const fn module(name: &'static str) -> Self {
        Self(EventClasses::MODULE, name)
    }

    pub const fn stream(name: &'static str) -> Self {
        Self(EventClasses::STREAM, name)
    }
}
