//! A set of a part's documents, in the form that suits its size.

use crate::part::Bits;

#[derive(Clone)]
pub(crate) enum Docs {
    /// In rising order.
    List(Vec<u32>),
    Bits(Bits),
}

impl Default for Docs {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

/// Keeps those that pass, without a branch that depends on them.
#[inline(always)]
pub(super) fn extend_with(out: &mut Vec<u32>, docs: &[u32], passes: impl Fn(usize, u32) -> bool) {
    let mut len = out.len();
    out.resize(len + docs.len(), 0);
    for (index, &doc) in docs.iter().enumerate() {
        out[len] = doc;
        len += usize::from(passes(index, doc));
    }
    out.truncate(len);
}

impl Docs {
    pub(crate) fn count(&self) -> usize {
        match self {
            Self::List(list) => list.len(),
            Self::Bits(bits) => bits.count(),
        }
    }

    pub(super) fn contains(&self, doc: u32) -> bool {
        match self {
            Self::List(list) => list.binary_search(&doc).is_ok(),
            Self::Bits(bits) => bits.contains(doc),
        }
    }

    /// It may be false for a set without members.
    pub(super) fn is_plainly_empty(&self) -> bool {
        matches!(self, Self::List(list) if list.is_empty())
    }

    pub(crate) fn into_list(self) -> Vec<u32> {
        match self {
            Self::List(list) => list,
            Self::Bits(bits) => bits.to_list(),
        }
    }

    /// `len` is the number of documents in the part.
    pub(super) fn into_bits(self, len: u32) -> Bits {
        match self {
            Self::Bits(bits) => bits,
            Self::List(_) => {
                let mut bits = Bits::empty(len);
                self.add_to(&mut bits);
                bits
            }
        }
    }

    pub(super) fn add_to(&self, bits: &mut Bits) {
        match self {
            Self::List(list) => list.iter().for_each(|&doc| bits.insert(doc)),
            Self::Bits(own) => bits.combine(own.words(), |a, b| a | b),
        }
    }

    #[inline(always)]
    pub(super) fn filtered(&self, passes: impl Fn(u32) -> bool) -> Self {
        let listed;
        let list = match self {
            Self::List(list) => list,
            Self::Bits(bits) => {
                listed = bits.to_list();
                &listed
            }
        };
        let mut kept = Vec::new();
        extend_with(&mut kept, list, |_, doc| passes(doc));
        Self::List(kept)
    }

    /// Those that are also in `bits`.
    pub(super) fn within(&self, bits: &Bits) -> Self {
        match self {
            Self::List(_) => self.filtered(|doc| bits.contains(doc)),
            Self::Bits(own) => {
                Self::Bits(Bits(own.words().zip(bits.words()).map(|(a, b)| a & b).collect()))
            }
        }
    }

    /// The first member that is not below `doc`. `hint` starts at 0, and `doc` must never fall.
    #[inline(always)]
    pub(crate) fn first_from(&self, doc: u32, hint: &mut usize) -> Option<u32> {
        match self {
            Self::Bits(bits) => bits.first_from(doc),
            Self::List(list) => {
                while list.get(*hint + 16).is_some_and(|&ahead| ahead < doc) {
                    *hint += 16;
                }
                while *list.get(*hint)? < doc {
                    *hint += 1;
                }
                Some(list[*hint])
            }
        }
    }
}
