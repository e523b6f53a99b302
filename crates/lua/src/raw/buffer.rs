//! The one byte buffer of a state, for building strings in frames that may be skipped.

use std::cell::RefCell;
use std::fmt;
use std::io::Write;

use super::Lua;
use crate::limits;

/// Valid until the next one is started, so no Lua code may run while it is in use.
#[derive(Clone, Copy)]
pub struct Buffer<'a> {
    lua: Lua<'a>,
    bytes: &'a RefCell<Vec<u8>>,
}

impl<'a> Lua<'a> {
    pub fn start_buffer(self) -> Buffer<'a> {
        let bytes = &self.shared().buffer;
        bytes.borrow_mut().clear();
        Buffer { lua: self, bytes }
    }

    pub fn push_format(self, text: fmt::Arguments) {
        let buffer = self.start_buffer();
        buffer.format(text);
        buffer.push();
    }
}

impl Buffer<'_> {
    pub fn len(self) -> usize {
        self.bytes.borrow().len()
    }

    #[inline]
    pub fn put(self, bytes: &[u8]) {
        if self.len() + bytes.len() > limits::MEMORY {
            self.lua.raise(format_args!("not enough memory"));
        }
        self.edit(|buffer| buffer.extend_from_slice(bytes));
    }

    pub fn format(self, text: fmt::Arguments) {
        self.edit(|buffer| buffer.write_fmt(text).expect("a vector takes all bytes"));
    }

    /// Lends the bytes to a change that is small and does not call Lua.
    #[inline]
    pub fn edit<T>(self, change: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        change(&mut self.bytes.borrow_mut())
    }

    /// Pushes the contents as a string.
    pub fn push(self) {
        // SAFETY: pushing a string runs no code of ours that could change the buffer. A guard
        // would stay locked if the push raised.
        self.lua.push_bytes(unsafe { &*self.bytes.as_ptr() });
    }
}
