//! An entry's value, in a form that can be matched exhaustively.

use super::entry::Entry;
use super::object::Type;
use super::text::Text;
use crate::array::Array;
use crate::hash::Hash;
use crate::list::List;
use crate::module::{BoxedValue, ModuleValue};
use crate::set::Set;
use crate::sorted_set::SortedSet;
use crate::stream::Stream;
use crate::timed::TimedMembers;

/// Code that must handle every type matches on this, so that it cannot skip one in silence.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    String(Text<'a>),
    List(&'a List),
    Set(&'a Set),
    SortedSet(&'a SortedSet),
    Hash(&'a Hash),
    Stream(&'a Stream),
    Array(&'a Array),
    Module(&'a dyn ModuleValue),
}

impl Entry {
    #[inline]
    pub fn value(&self) -> Value<'_> {
        let value = match self.value_type() {
            Type::String => self.text().map(Value::String),
            Type::List => self.get().map(Value::List),
            Type::Set => self.get().map(Value::Set),
            Type::SortedSet => self.get().map(Value::SortedSet),
            Type::Hash => self.get().map(Value::Hash),
            Type::Stream => self.get().map(Value::Stream),
            Type::Array => self.get().map(Value::Array),
            Type::Module => self.stored::<BoxedValue>().map(|boxed| Value::Module(boxed.get())),
        };
        value.expect("an entry holds a value of its type")
    }

    /// Whether it is a collection that hides its due members.
    pub fn hides_members(&self) -> bool {
        match self.value() {
            Value::Set(set) => set.hides_members(),
            Value::SortedSet(set) => set.hides_members(),
            Value::Hash(hash) => hash.hides_members(),
            Value::String(_)
            | Value::List(_)
            | Value::Stream(_)
            | Value::Array(_)
            | Value::Module(_) => false,
        }
    }

    /// Whether it is a collection in which some member has a deadline.
    #[inline]
    pub fn has_timed_members(&self) -> bool {
        let may_have = matches!(self.value_type(), Type::Set | Type::SortedSet | Type::Hash);
        may_have && self.object().is_some_and(|object| object.next_deadline().is_some())
    }

    /// Visits each member of a collection with its deadline, in the order in which it lists them.
    pub fn for_each_member_deadline(&self, visit: impl FnMut(&[u8], Option<u64>)) {
        match self.value() {
            Value::Set(set) => set.for_each_deadline(visit),
            Value::SortedSet(set) => set.for_each_deadline(visit),
            Value::Hash(hash) => hash.for_each_deadline(visit),
            Value::String(_)
            | Value::List(_)
            | Value::Stream(_)
            | Value::Array(_)
            | Value::Module(_) => {}
        }
    }

    /// What TYPE answers.
    pub fn type_name(&self) -> &'static str {
        match self.value() {
            Value::String(_) => "string",
            Value::List(_) => "list",
            Value::Set(_) => "set",
            Value::SortedSet(_) => "zset",
            Value::Hash(_) => "hash",
            Value::Stream(_) => "stream",
            Value::Array(_) => "array",
            Value::Module(value) => value.module_type().name,
        }
    }
}
