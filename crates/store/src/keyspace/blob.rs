//! A string too long to be stored in its entry.

use std::sync::Arc;

use bytes::Bytes;

use super::big_argument::Buffer;
use crate::memory::footprint::Block;
use crate::memory::footprint::allocated;
use crate::memory::prefetch::{CACHE_LINE, prefetch};

/// From this size on, replies and snapshots share a string instead of copying it.
const SHARE_FROM: usize = 16 * 1024;

pub struct Blob(Form);

enum Form {
    Exact(Box<[u8]>),
    /// Large, or grown in place and so with room to spare.
    Counted(Arc<Buffer>),
}

struct Lent(Arc<Buffer>);

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        self.0.string()
    }
}

impl Default for Blob {
    fn default() -> Self {
        Self(Form::Exact(Box::default()))
    }
}

impl Blob {
    pub(super) fn new(bytes: &[u8]) -> Self {
        Self(match bytes.len() {
            ..SHARE_FROM => Form::Exact(bytes.into()),
            _ => Form::Counted(Buffer::of(bytes.to_vec())),
        })
    }

    pub(super) fn counted(buffer: Arc<Buffer>) -> Self {
        Self(Form::Counted(buffer))
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        match &self.0 {
            Form::Exact(bytes) => bytes,
            Form::Counted(buffer) => buffer.string(),
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.bytes().len()
    }

    /// Takes on other bytes if they are as long and nobody shares the old, and says whether it did.
    pub(super) fn overwrite(&mut self, new: &[u8]) -> bool {
        let bytes = match &mut self.0 {
            Form::Exact(bytes) => Some(&mut **bytes),
            Form::Counted(buffer) => Arc::get_mut(buffer).map(Buffer::string_mut),
        };
        bytes.filter(|it| it.len() == new.len()).map(|it| it.copy_from_slice(new)).is_some()
    }

    /// A handle on the bytes as they are now, if that is cheaper than a copy.
    pub fn lend(&self) -> Option<Bytes> {
        match &self.0 {
            Form::Counted(buffer) if buffer.string().len() >= SHARE_FROM => {
                Some(Bytes::from_owner(Lent(Arc::clone(buffer))))
            }
            _ => None,
        }
    }

    /// The bytes to change in place, cut or padded with zeros to `len`.
    pub(super) fn resize(&mut self, len: usize) -> &mut [u8] {
        if let Form::Exact(bytes) = &mut self.0
            && bytes.len() != len
        {
            self.0 = Form::Counted(Buffer::of(std::mem::take(bytes).into()));
        }
        match &mut self.0 {
            Form::Exact(bytes) => bytes,
            Form::Counted(buffer) => {
                let bytes = Arc::make_mut(buffer).trim();
                if len > bytes.capacity() {
                    // Enough spare room to keep appends linear, without doubling a large value.
                    bytes.reserve_exact(allocated(len.max(bytes.len() * 5 / 4)) - bytes.len());
                }
                bytes.resize(len, 0);
                bytes
            }
        }
    }

    pub(super) fn encoding(&self) -> &'static str {
        "raw"
    }

    pub(super) fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Exact(bytes) => allocated(bytes.len()),
            Form::Counted(buffer) => {
                allocated(size_of::<(usize, usize, Buffer)>()) + allocated(buffer.whole.capacity())
            }
        }
    }

    pub(super) fn prefetch(&self) {
        match &self.0 {
            Form::Exact(bytes) => {
                (0..4).for_each(|line| prefetch(bytes.as_ptr().wrapping_add(line * CACHE_LINE)));
            }
            Form::Counted(buffer) => prefetch(Arc::as_ptr(buffer)),
        }
    }

    pub(super) fn block(&self) -> Option<Block> {
        let (start, capacity) = match &self.0 {
            Form::Exact(bytes) => (bytes.as_ptr(), bytes.len()),
            Form::Counted(buffer) => (buffer.whole.as_ptr(), buffer.whole.capacity()),
        };
        Some(Block(start.addr(), allocated(capacity)))
    }

    /// Moves into an empty buffer that has room for it.
    pub(super) fn move_into(&mut self, mut home: Vec<u8>) {
        home.extend_from_slice(self.bytes());
        self.0 = match self.0 {
            Form::Exact(_) => Form::Exact(home.into()),
            Form::Counted(_) => Form::Counted(Buffer::of(home)),
        };
    }

    pub(super) fn share(&mut self) -> Self {
        Self(match &self.0 {
            Form::Exact(bytes) => Form::Exact(bytes.clone()),
            Form::Counted(buffer) => Form::Counted(Arc::clone(buffer)),
        })
    }
}
