//! Values that are Rust types, stored in place in their entries.
#![allow(unsafe_code)]

use std::any::Any;

use super::blob::Blob;
use super::entry::Entry;
use super::layout::{FIRST_OBJECT_KIND, OBJECT_SIZE};
use crate::memory::footprint::Block;
use crate::{Array, BoxedValue, Hash, Key, List, ModuleValue, Set, SortedSet, Stream};

/// The types that Redis tells apart in its core. [`Entry::type_name`] has their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    String,
    List,
    Set,
    SortedSet,
    Hash,
    Stream,
    Module,
    Array,
}

/// What the keyspace needs to know of any value.
pub trait Object: Send + Sync + 'static {
    fn value_type(&self) -> Type;
    fn encoding(&self) -> &'static str;
    fn heap_bytes(&self) -> usize;
    /// The bytes of a string or the members of a collection, and for any other type 0.
    fn length(&self) -> usize;
    /// Starts loading what the value points to.
    fn prefetch(&self);
    /// A new entry with a copy that shares what it can with this value.
    fn copy_to(&mut self, key: Key) -> Entry;
    /// The one block that the value points to, if it is of a form that can be moved.
    fn block(&self) -> Option<Block>;
    /// Moves that block into `home`, or to where the allocator turns once that is freed.
    fn relocate(&mut self, home: Vec<u8>);
    /// Whether the key goes, now that the value holds nothing.
    fn is_vacant(&self) -> bool;
    /// The earliest deadline of a part of the value.
    fn next_deadline(&self) -> Option<u64>;
}

/// An object that an entry holds in place.
///
/// # Safety
/// Implemented only by `objects!`, which gives each type its own kind and checks that it fits.
pub unsafe trait Stored: Object {
    const KIND: u8;
    const TYPE: Type;
}

/// A type that commands can ask an entry for: one of the store's own, or a module's.
pub trait Typed: Sized {
    /// The object that holds it.
    type Stored: Stored;

    fn within(stored: &Self::Stored) -> Option<&Self>;
    fn within_mut(stored: &mut Self::Stored) -> Option<&mut Self>;
    fn into_stored(self) -> Self::Stored;
}

impl<T: ModuleValue> Typed for T {
    type Stored = BoxedValue;

    fn within(stored: &BoxedValue) -> Option<&Self> {
        (stored.get() as &dyn Any).downcast_ref()
    }

    fn within_mut(stored: &mut BoxedValue) -> Option<&mut Self> {
        (stored.get_mut() as &mut dyn Any).downcast_mut()
    }

    fn into_stored(self) -> BoxedValue {
        BoxedValue::new(self)
    }
}

macro_rules! objects {
    ($($kind:literal: $object:ident is $type:ident, length $length:expr, block $block:expr, vacant $vacant:expr, deadline $deadline:expr;)*) => {
        $(
            const _: () = assert!(size_of::<$object>() <= OBJECT_SIZE && align_of::<$object>() <= 8);
            const _: () = assert!($kind >= FIRST_OBJECT_KIND);

            // SAFETY: the size is checked above, and a repeated kind is an unreachable pattern below.
            unsafe impl Stored for $object {
                const KIND: u8 = $kind;
                const TYPE: Type = Type::$type;
            }

            impl Typed for $object {
                type Stored = Self;

                #[inline(always)]
                fn within(stored: &Self) -> Option<&Self> {
                    Some(stored)
                }

                #[inline(always)]
                fn within_mut(stored: &mut Self) -> Option<&mut Self> {
                    Some(stored)
                }

                #[inline(always)]
                fn into_stored(self) -> Self {
                    self
                }
            }

            impl Object for $object {
                #[inline]
                fn value_type(&self) -> Type {
                    Self::TYPE
                }
                fn encoding(&self) -> &'static str {
                    $object::encoding(self)
                }
                #[inline]
                fn heap_bytes(&self) -> usize {
                    $object::heap_bytes(self)
                }
                #[inline]
                fn length(&self) -> usize {
                    $length(self)
                }
                fn prefetch(&self) {
                    $object::prefetch(self);
                }
                fn copy_to(&mut self, key: Key) -> Entry {
                    Entry::with_object(key, self.share())
                }
                fn block(&self) -> Option<Block> {
                    $block(self)
                }
                fn relocate(&mut self, home: Vec<u8>) {
                    if let Some(blob) = (self as &mut dyn Any).downcast_mut::<Blob>() {
                        return blob.move_into(home);
                    }
                    drop(home);
                    *self = self.share();
                }
                #[inline]
                fn is_vacant(&self) -> bool {
                    $vacant(self)
                }
                #[inline]
                fn next_deadline(&self) -> Option<u64> {
                    $deadline(self)
                }
            }
        )*

        /// The value at `pointer` as the type that `kind` stands for.
        #[inline]
        #[deny(unreachable_patterns)]
        pub(super) fn erase(kind: u8, pointer: *mut u8) -> Option<*mut dyn Object> {
            match kind {
                $($kind => Some(pointer.cast::<$object>()),)*
                _ => None,
            }
        }
    };
}

objects! {
    3: Blob is String, length Blob::len, block Blob::block,
        vacant |_| false, deadline |_| None;
    4: Hash is Hash, length Hash::stored_len, block Hash::block,
        vacant Hash::is_empty, deadline Hash::next_deadline;
    5: Set is Set, length Set::stored_len, block Set::block,
        vacant Set::is_empty, deadline Set::next_deadline;
    6: SortedSet is SortedSet, length SortedSet::stored_len, block SortedSet::block,
        vacant SortedSet::is_empty, deadline SortedSet::next_deadline;
    7: List is List, length List::len, block |_| None,
        vacant List::is_empty, deadline |_| None;
    8: Stream is Stream, length |_| 0, block |_| None, vacant |_| false, deadline |_| None;
    9: BoxedValue is Module, length |_| 0, block |_| None,
        vacant |_| false, deadline |it: &BoxedValue| it.get().next_deadline();
    10: Array is Array, length |_| 0, block |_| None, vacant Array::is_empty, deadline |_| None;
}
