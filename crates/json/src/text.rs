//! Strings and members' names.

use std::sync::Arc;

use crate::make_room;
use crate::value::shared_bytes;

const INLINE: usize = 14;

/// UTF-8, which needs no allocation while it is short.
#[derive(Clone, Debug, PartialEq)]
pub struct Text(Form);

#[derive(Clone, Debug, PartialEq)]
enum Form {
    Short(u8, [u8; INLINE]),
    Long(Arc<Vec<u8>>),
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::of(text.as_bytes())
    }
}

impl Text {
    fn of(bytes: &[u8]) -> Self {
        if bytes.len() > INLINE {
            return Self(Form::Long(Arc::new(bytes.to_vec())));
        }
        let mut inline = [0; INLINE];
        inline[..bytes.len()].copy_from_slice(bytes);
        Self(Form::Short(bytes.len() as u8, inline))
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.0 {
            Form::Short(len, bytes) => &bytes[..usize::from(*len)],
            Form::Long(bytes) => bytes,
        }
    }

    pub fn append(&mut self, tail: &Self) {
        if let Form::Long(bytes) = &mut self.0 {
            let bytes = Arc::make_mut(bytes);
            make_room(bytes, tail.bytes().len());
            bytes.extend_from_slice(tail.bytes());
        } else {
            *self = Self::of(&[self.bytes(), tail.bytes()].concat());
        }
    }

    /// The most that appending this to another text can add to a document's size.
    pub fn appended_bytes(&self) -> usize {
        shared_bytes::<Vec<u8>>() + INLINE + self.bytes().len()
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        Self::heap_bytes_for(self.bytes().len())
    }

    pub(crate) fn heap_bytes_for(len: usize) -> usize {
        if len > INLINE { shared_bytes::<Vec<u8>>() + len } else { 0 }
    }
}
