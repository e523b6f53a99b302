//! A key with its value: one allocation behind one word.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::slice;

use super::blob::Blob;
use super::layout::{MAX_INLINE, OBJECT_SIZE, Raw, Shape, Timer, block_size};
use super::object::{Object, Stored, Type, Typed, erase};
use super::text::{EDITED, INTEGER, TEXT, Text};
use crate::key::Key;
use crate::memory::footprint::Block;
use crate::memory::prefetch::Address;
use crate::memory::tagged::Tagged;
use crate::table::Item;

const MAX_EMBSTR: usize = 44;

pub struct Entry(Tagged);

// SAFETY: an entry owns its allocation, and every object is `Send`.
unsafe impl Send for Entry {}
// SAFETY: nothing is written through a shared entry, and every object is `Sync`.
unsafe impl Sync for Entry {}

impl Entry {
    #[inline]
    pub fn with_text(key: Key, text: Text) -> Self {
        let (kind, len) = text.storage();
        let raw = Raw::allocate(key.name, Shape::new(kind, len, None));
        // SAFETY: the entry was just made in that shape.
        unsafe { text.write(raw) };
        Self(Tagged::new(raw.pointer(), key.hash.tag()))
    }

    pub fn with_object<T: Typed>(key: Key, object: T) -> Self {
        let raw = Raw::allocate(key.name, Shape::new(T::Stored::KIND, OBJECT_SIZE, None));
        // SAFETY: every `Stored` fits the aligned room for an object.
        unsafe { raw.value().cast::<T::Stored>().write(object.into_stored()) };
        Self(Tagged::new(raw.pointer(), key.hash.tag()))
    }

    /// The same value under another name, without the deadline.
    pub fn renamed(self, key: Key) -> Self {
        let old = ManuallyDrop::new(self).raw();
        let (kind, len) = (old.shape().kind(), old.shape().value_len());
        let new = Raw::allocate(key.name, Shape::new(kind, len, None));
        new.set_clock(old.clock());
        // SAFETY: the value moves between equal shapes, and the old entry is not dropped.
        unsafe {
            new.value().copy_from_nonoverlapping(old.value(), len);
            old.free();
        }
        Self(Tagged::new(new.pointer(), key.hash.tag()))
    }

    /// A copy of the value under `key`, without the deadline.
    pub(super) fn copy_to(&mut self, key: Key) -> Self {
        match self.erased() {
            // SAFETY: the pointer is to this entry's value, which `self` borrows exclusively.
            Some(object) => unsafe { &mut *object }.copy_to(key),
            None => Self::with_text(key, self.text().unwrap_or(Text::Bytes(&[]))),
        }
    }

    #[inline(always)]
    pub(super) fn raw(&self) -> Raw {
        // SAFETY: the entry owns the allocation, and this module writes only through `&mut self`.
        unsafe { Raw::at(self.0.pointer()) }
    }

    #[inline(always)]
    fn erased(&self) -> Option<*mut dyn Object> {
        erase(self.raw().shape().kind(), self.raw().value())
    }

    #[inline(always)]
    pub fn address(&self) -> Address {
        Address::of(self.0.pointer())
    }

    #[inline(always)]
    pub fn key(&self) -> &[u8] {
        // SAFETY: the entry cannot move or be freed while it is borrowed.
        unsafe { self.raw().key() }
    }

    /// The value, if it is a string.
    #[inline(always)]
    pub fn text(&self) -> Option<Text<'_>> {
        let (shape, value) = (self.raw().shape(), self.raw().value());
        // SAFETY: the kind says what the value's bytes are.
        unsafe {
            match shape.kind() {
                TEXT | EDITED => Some(Text::Bytes(slice::from_raw_parts(value, shape.value_len()))),
                INTEGER if shape.value_len() == size_of::<i32>() => {
                    Some(Text::Integer(value.cast::<i32>().read_unaligned().into()))
                }
                INTEGER => Some(Text::Integer(value.cast::<i64>().read_unaligned())),
                _ => self.get::<Blob>().map(|blob| Text::Bytes(blob.bytes())),
            }
        }
    }

    /// The value, if it is a `T`.
    #[inline(always)]
    pub fn get<T: Typed>(&self) -> Option<&T> {
        T::within(self.stored()?)
    }

    #[inline(always)]
    pub fn get_mut<T: Typed>(&mut self) -> Option<&mut T> {
        T::within_mut(self.stored_mut()?)
    }

    /// Its value, if that is of any module's type.
    #[inline(always)]
    pub fn module_mut(&mut self) -> Option<&mut crate::BoxedValue> {
        self.stored_mut()
    }

    #[inline(always)]
    pub fn stored<T: Stored>(&self) -> Option<&T> {
        // SAFETY: only a `T` has this kind.
        (self.raw().shape().kind() == T::KIND).then(|| unsafe { &*self.raw().value().cast() })
    }

    #[inline(always)]
    fn stored_mut<T: Stored>(&mut self) -> Option<&mut T> {
        // SAFETY: only a `T` has this kind, and `self` is borrowed exclusively.
        (self.raw().shape().kind() == T::KIND).then(|| unsafe { &mut *self.raw().value().cast() })
    }

    /// The value, unless it is a string stored in the entry.
    #[inline(always)]
    pub fn object(&self) -> Option<&dyn Object> {
        // SAFETY: the pointer is to this entry's value.
        self.erased().map(|object| unsafe { &*object })
    }

    pub fn value_type(&self) -> Type {
        self.object().map_or(Type::String, Object::value_type)
    }

    /// Redis's name for the form that the value has.
    pub fn encoding(&self) -> &'static str {
        let shape = self.raw().shape();
        match shape.kind() {
            INTEGER => "int",
            TEXT if shape.value_len() <= MAX_EMBSTR => "embstr",
            _ => self.object().map_or("raw", Object::encoding),
        }
    }

    /// When the key goes, in Unix milliseconds.
    #[inline(always)]
    pub fn deadline(&self) -> Option<u64> {
        self.raw().timer().map(|timer| timer.deadline).filter(|&deadline| deadline != 0)
    }

    /// Whether the key, or a part of its value, has a deadline.
    #[inline(always)]
    pub fn has_timer(&self) -> bool {
        self.raw().timer().is_some()
    }

    /// The earliest deadline of the key and the parts of its value.
    #[inline]
    pub fn next_deadline(&self) -> Option<u64> {
        earliest(self.deadline(), self.object().and_then(Object::next_deadline))
    }

    /// The 24 bits that say how recently or how often the key was used.
    #[inline]
    pub fn access_clock(&self) -> u32 {
        self.raw().clock()
    }

    #[inline]
    pub fn set_access_clock(&mut self, clock: u32) {
        self.raw().set_clock(clock);
    }

    /// The entry is in no snapshot of this epoch: it came later, or has been saved.
    #[inline]
    pub fn set_epoch(&mut self, epoch: bool) {
        self.raw().set_epoch(epoch);
    }

    /// All the memory that the entry owns.
    #[inline]
    pub fn bytes(&self) -> usize {
        block_size(self.raw().size()) + self.object().map_or(0, Object::heap_bytes)
    }

    /// The entry's own block, and its value's if that has just one.
    pub(super) fn blocks(&self) -> [Option<Block>; 2] {
        let own = Block(self.raw().pointer().addr().get(), block_size(self.raw().size()));
        [Some(own), self.object().and_then(Object::block)]
    }

    /// Moves the entry, its value's block, or both.
    pub(super) fn relocate(&mut self, own: bool, value_home: Option<Vec<u8>>) {
        if let Some((object, home)) = self.erased().zip(value_home) {
            // SAFETY: the pointer is to this entry's value, which `self` borrows exclusively.
            unsafe { &mut *object }.relocate(home);
        }
        if own {
            // SAFETY: the old address is replaced at once.
            self.0 = Tagged::new(unsafe { self.raw().moved() }.pointer(), self.tag());
        }
    }

    /// # Safety
    /// As for [`Raw::reshape`], and the caller writes the rest of the value.
    #[inline(always)]
    unsafe fn reshape(&mut self, kind: u8, len: usize, keep: usize, timer: Option<Timer>) -> Raw {
        // SAFETY: passed on to the caller. The old address is replaced at once.
        let raw = unsafe { self.raw().reshape(Shape::new(kind, len, timer), keep) };
        self.0 = Tagged::new(raw.pointer(), self.tag());
        if let Some(timer) = timer {
            raw.set_timer(timer);
        }
        raw
    }

    /// Replaces a string with one of the same form and size, and says whether it was such.
    #[inline(always)]
    pub(super) fn overwrite(&mut self, text: Text) -> bool {
        let shape = self.raw().shape();
        if text.storage() != (shape.kind(), shape.value_len()) {
            return false;
        }
        if let Some(blob) = self.get_mut::<Blob>() {
            return blob.overwrite(text.bytes(&mut itoa::Buffer::new()));
        }
        // SAFETY: the shape is the one that the text needs, and the old value needs no dropping.
        unsafe { text.write(self.raw()) };
        true
    }

    /// Replaces the value and the timer, in place if the size allows.
    #[inline(always)]
    pub(super) fn set_text(&mut self, text: Text, timer: Option<Timer>) {
        let (kind, len) = text.storage();
        // SAFETY: the old value is dropped once, and the new one written in its own shape.
        unsafe {
            if let Some(object) = self.erased() {
                object.drop_in_place();
            }
            text.write(self.reshape(kind, len, 0, timer));
        }
    }

    pub(super) fn set_timer(&mut self, timer: Option<Timer>) {
        let shape = self.raw().shape();
        // SAFETY: the value keeps its kind and length, and all of it is kept.
        unsafe { self.reshape(shape.kind(), shape.value_len(), shape.value_len(), timer) };
    }

    /// Makes a string `len` bytes long, padding it with zeros. Other values stay as they are.
    pub(super) fn resize_text(&mut self, len: usize) {
        if let Some(blob) = self.get_mut::<Blob>() {
            blob.resize(len);
            return;
        }
        let timer = self.raw().timer();
        let mut digits = itoa::Buffer::new();
        match self.text() {
            None => {}
            Some(Text::Integer(value)) => {
                self.set_text(Text::Bytes(digits.format(value).as_bytes()), timer);
                self.resize_text(len);
            }
            Some(Text::Bytes(bytes)) if len > MAX_INLINE => {
                let mut blob = Blob::new(bytes);
                blob.resize(len);
                // SAFETY: the old value needs no dropping, and the blob is written in its shape.
                unsafe {
                    self.reshape(Blob::KIND, OBJECT_SIZE, 0, timer)
                        .value()
                        .cast::<Blob>()
                        .write(blob);
                }
            }
            Some(Text::Bytes(bytes)) => {
                let keep = bytes.len().min(len);
                // SAFETY: inline text starts at the same offset, and the rest is zeroed.
                unsafe {
                    self.reshape(EDITED, len, keep, timer)
                        .value()
                        .add(keep)
                        .write_bytes(0, len - keep);
                }
            }
        }
    }

    /// The bytes of a string that [`Self::resize_text`] has prepared.
    pub(super) fn text_mut(&mut self) -> &mut [u8] {
        let shape = self.raw().shape();
        if shape.kind() == EDITED {
            // SAFETY: these are the value's bytes, and `self` is borrowed exclusively.
            return unsafe { slice::from_raw_parts_mut(self.raw().value(), shape.value_len()) };
        }
        self.get_mut::<Blob>().map(|blob| blob.resize(blob.bytes().len())).unwrap_or_default()
    }
}

#[inline(always)]
pub(super) fn earliest(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.zip(b).map(|(a, b)| a.min(b)).or(a).or(b)
}

impl Drop for Entry {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the entry owns the value and the allocation, and neither is used again.
        unsafe {
            if let Some(object) = self.erased() {
                object.drop_in_place();
            }
            self.raw().free();
        }
    }
}

impl Item for Entry {
    #[inline(always)]
    fn name(&self) -> &[u8] {
        self.key()
    }

    #[inline(always)]
    fn word(&self) -> u64 {
        self.0.word()
    }

    #[inline(always)]
    fn prefetch(&self) {
        self.address().prefetch_unaligned();
    }
}
