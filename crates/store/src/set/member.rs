//! A member as a set gives it out.

use std::hash::{Hash, Hasher};
use std::ops::Deref;

/// The length of `i64::MIN` as text.
const MAX_DIGITS: usize = 20;

/// Dereferences to the member's bytes, also when the set keeps it as a number.
#[derive(Clone, Copy, Debug)]
pub struct SetMember<'a>(Text<'a>);

#[derive(Clone, Copy, Debug)]
enum Text<'a> {
    Borrowed(&'a [u8]),
    Digits { digits: [u8; MAX_DIGITS], len: u8 },
}

impl<'a> SetMember<'a> {
    #[inline]
    pub fn borrowed(bytes: &'a [u8]) -> Self {
        Self(Text::Borrowed(bytes))
    }

    #[inline]
    pub(super) fn integer(number: i64) -> Self {
        let (mut buffer, mut digits) = (itoa::Buffer::new(), [0; MAX_DIGITS]);
        let text = buffer.format(number).as_bytes();
        digits[..text.len()].copy_from_slice(text);
        Self(Text::Digits { digits, len: text.len() as u8 })
    }
}

impl Deref for SetMember<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Text::Borrowed(bytes) => bytes,
            Text::Digits { digits, len } => &digits[..usize::from(*len)],
        }
    }
}

impl AsRef<[u8]> for SetMember<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl PartialEq for SetMember<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for SetMember<'_> {}

impl Hash for SetMember<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}
