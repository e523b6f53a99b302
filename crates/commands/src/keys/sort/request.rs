//! SORT's options, and the patterns that lead from an element to another key.

use std::ops::Range;

use engine::prelude::*;
use memchr::{memchr, memmem};
use smallvec::SmallVec;
use store::Hash;

pub(super) type Bytes = SmallVec<[u8; 24]>;

#[derive(Clone, Copy)]
pub(super) enum Pattern<'a> {
    /// `#`.
    Element,
    /// Without a `*`, it names nothing.
    Constant,
    /// `prefix*suffix`, and perhaps `->field`.
    Key { prefix: &'a [u8], suffix: &'a [u8], field: Option<&'a [u8]> },
}

impl<'a> Pattern<'a> {
    fn new(word: &'a [u8]) -> Self {
        let Some(star) = memchr(b'*', word) else {
            return if word == b"#" { Self::Element } else { Self::Constant };
        };
        let (prefix, rest) = (&word[..star], &word[star + 1..]);
        match memmem::find(rest, b"->").filter(|arrow| arrow + 2 < rest.len()) {
            Some(arrow) => {
                Self::Key { prefix, suffix: &rest[..arrow], field: Some(&rest[arrow + 2..]) }
            }
            None => Self::Key { prefix, suffix: rest, field: None },
        }
    }

    fn names_keys(&self) -> bool {
        matches!(self, Self::Key { .. })
    }

    /// The string that it leads to from `element`. A key of the wrong type counts as missing.
    pub(super) fn follow(self, step: &mut Step, element: &[u8]) -> Result<Option<Bytes>> {
        let Self::Key { prefix, suffix, field } = self else {
            return Ok(matches!(self, Self::Element).then(|| element.into()));
        };
        let name = [prefix, element, suffix].concat();
        Ok(step.find(step.key(&name))?.and_then(|entry| match field {
            Some(field) => entry.get::<Hash>()?.get(field).map(Bytes::from_slice),
            None => Some(entry.text()?.bytes(&mut itoa::Buffer::new()).into()),
        }))
    }
}

#[derive(Default)]
pub(super) struct Request<'a> {
    /// Always one that names keys.
    pub(super) by: Option<Pattern<'a>>,
    /// BY named no keys, which keeps the elements in their order.
    pub(super) unsorted: bool,
    pub(super) gets: Vec<Pattern<'a>>,
    pub(super) descending: bool,
    pub(super) alphabetic: bool,
    /// The index of the key to store in.
    pub(super) destination: Option<usize>,
    /// The first option that needs the right to read any key.
    pub(super) privileged: Option<&'static str>,
    limit: Option<(i64, i64)>,
}

impl<'a> Request<'a> {
    pub(super) fn parse(mut options: Options<'a>, may_store: bool) -> Result<Self> {
        let mut request = Self::default();
        while let Some(keyword) = options.keyword() {
            match keyword.bytes() {
                b"ASC" => request.descending = false,
                b"DESC" => request.descending = true,
                b"ALPHA" => request.alphabetic = true,
                b"LIMIT" if options.rest().len() >= 2 => {
                    request.limit = Some((options.integer()?, options.integer()?))
                }
                b"STORE" if may_store => {
                    request.destination = Some(options.position());
                    options.value()?;
                }
                b"BY" => {
                    request.by = Some(Pattern::new(options.value()?)).filter(Pattern::names_keys);
                    request.unsorted |= request.by.is_none();
                    request.privileged = request.privileged.or(request.by.map(|_| "BY"));
                }
                b"GET" => {
                    request.gets.push(Pattern::new(options.value()?));
                    request.privileged.get_or_insert("GET");
                }
                _ => return Err(Error::Syntax),
            }
        }
        request.by = request.by.filter(|_| !request.unsorted);
        Ok(request)
    }

    pub(super) fn reads_other_keys(&self) -> bool {
        self.by.iter().chain(&self.gets).any(Pattern::names_keys)
    }

    /// The first option that may lead to a key of another slot.
    pub(super) fn leaving_slot(&self, slot: u16) -> Option<&'static str> {
        let leaves = |pattern: &Pattern| {
            matches!(pattern, Pattern::Key { prefix, .. }
                if store::slot_of_pattern(&[prefix, &b"*"[..]].concat()) != Some(slot))
        };
        self.by.iter().any(leaves).then_some("BY").or(self.gets.iter().any(leaves).then_some("GET"))
    }

    /// The positions that LIMIT keeps of `len` elements.
    pub(super) fn window(&self, len: usize) -> Range<usize> {
        let (offset, count) = self.limit.unwrap_or((0, -1));
        let start = usize::try_from(offset).unwrap_or(0).min(len);
        start..start + usize::try_from(count).unwrap_or(len).min(len - start)
    }
}
