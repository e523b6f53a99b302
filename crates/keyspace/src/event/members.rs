//! What the deadlines of members are called in each type that has them.

use store::{Hash, Object, Set, SortedSet, TimedMembers, Type, Typed};

use super::Event;

/// The events and the logged commands of one type.
pub struct MemberNames {
    /// What an XNOTIFY entry calls a member.
    pub noun: &'static str,
    /// The keyword before a command's list of members.
    pub keyword: &'static str,
    pub expire: Event,
    pub persist: Event,
    pub expired: Event,
    pub removed: Event,
    pub expire_command: &'static str,
    pub persist_command: &'static str,
    pub remove_command: &'static str,
    /// Redis lacks the first two commands.
    pub are_own_commands: bool,
}

impl MemberNames {
    pub fn of(value_type: Type) -> Option<&'static Self> {
        match value_type {
            Type::Hash => Some(Hash::NAMES),
            Type::Set => Some(Set::NAMES),
            Type::SortedSet => Some(SortedSet::NAMES),
            Type::String | Type::List | Type::Stream | Type::Array | Type::Module => None,
        }
    }
}

/// A type of value whose members may have deadlines.
pub trait Expiring: TimedMembers + Object + Typed<Stored = Self> + store::Stored {
    const NAMES: &'static MemberNames;
}

impl Expiring for Hash {
    const NAMES: &'static MemberNames = &MemberNames {
        noun: "field",
        keyword: "FIELDS",
        expire: Event::hash("hexpire"),
        persist: Event::hash("hpersist"),
        expired: Event::hash("hexpired"),
        removed: Event::hash("hdel"),
        expire_command: "HPEXPIREAT",
        persist_command: "HPERSIST",
        remove_command: "HDEL",
        are_own_commands: false,
    };
}

impl Expiring for Set {
    const NAMES: &'static MemberNames = &MemberNames {
        noun: "member",
        keyword: "MEMBERS",
        expire: Event::set("sexpire"),
        persist: Event::set("spersist"),
        expired: Event::set("sexpired"),
        removed: Event::set("srem"),
        expire_command: "SPEXPIREAT",
        persist_command: "SPERSIST",
        remove_command: "SREM",
        are_own_commands: true,
    };
}

impl Expiring for SortedSet {
    const NAMES: &'static MemberNames = &MemberNames {
        noun: "member",
        keyword: "MEMBERS",
        expire: Event::sorted_set("zexpire"),
        persist: Event::sorted_set("zpersist"),
        expired: Event::sorted_set("zexpired"),
        removed: Event::sorted_set("zrem"),
        expire_command: "ZPEXPIREAT",
        persist_command: "ZPERSIST",
        remove_command: "ZREM",
        are_own_commands: true,
    };
}
