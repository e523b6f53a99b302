//! A series' labels, and the filters that select series by them.

use std::sync::Arc;

use store::allocated_in_arc;

/// Names and values in the order in which they were given, each after its length.
#[derive(Clone, Default)]
pub struct Labels(Option<Arc<[u8]>>);

impl<N: AsRef<[u8]>, V: AsRef<[u8]>> FromIterator<(N, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut bytes = Vec::new();
        for (name, value) in pairs {
            append_pair(&mut bytes, name.as_ref(), value.as_ref());
        }
        Self((!bytes.is_empty()).then(|| bytes.into()))
    }
}

pub(crate) fn append_pair(bytes: &mut Vec<u8>, name: &[u8], value: &[u8]) {
    for text in [name, value] {
        bytes.extend(u32::try_from(text.len()).expect("a label is under 4 GB").to_le_bytes());
        bytes.extend(text);
    }
}

fn take_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (len, rest) = bytes.split_first_chunk()?;
    let (text, rest) = rest.split_at(u32::from_le_bytes(*len) as usize);
    *bytes = rest;
    Some(text)
}

impl Labels {
    /// The most that a client may give one series.
    pub const MAX_COUNT: usize = 4096;
    pub const MAX_BYTES: usize = 4 << 20;

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> + Clone {
        let mut rest = self.0.as_deref().unwrap_or_default();
        std::iter::from_fn(move || Some((take_text(&mut rest)?, take_text(&mut rest)?)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn get(&self, name: &[u8]) -> Option<&[u8]> {
        self.iter().find(|label| label.0 == name).map(|(_, value)| value)
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |bytes| allocated_in_arc(bytes.len()))
    }
}

/// One condition on labels, such as `room=1`, `kind!=(a,b)` or `owner=`.
pub struct Filter<'a> {
    pub(crate) name: &'a [u8],
    /// Sorted. With none, the filter is about whether there is such a label at all.
    pub(crate) values: Vec<&'a [u8]>,
    is_negated: bool,
}

impl<'a> Filter<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let equals = text.iter().position(|&byte| byte == b'=')?;
        let (name, values) = (&text[..equals], &text[equals + 1..]);
        let (name, is_negated) = name.strip_suffix(b"!").map_or((name, false), |name| (name, true));
        let mut values = match values {
            [] => Vec::new(),
            [b'(', list @ .., b')'] => list.split(|&byte| byte == b',').collect(),
            [b'(', ..] => return None,
            value => vec![value],
        };
        values.sort_unstable();
        values.dedup();
        (!name.is_empty()).then_some(Self { name, values, is_negated })
    }

    /// Whether it names values that a series must have, and so can be looked up in the index.
    pub fn is_matcher(&self) -> bool {
        !self.is_negated && !self.values.is_empty()
    }

    pub fn accepts(&self, labels: &Labels) -> bool {
        let mut own = labels.iter().filter(|label| label.0 == self.name).map(|(_, value)| value);
        let holds = if self.values.is_empty() {
            own.next().is_none()
        } else {
            own.any(|value| self.values.binary_search(&value).is_ok())
        };
        holds != self.is_negated
    }
}
