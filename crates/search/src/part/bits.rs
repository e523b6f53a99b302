//! A set of a part's documents, as one bit for each.

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Bits(pub(crate) Vec<u64>);

impl Bits {
    pub(crate) fn empty(len: u32) -> Self {
        Self(vec![0; len.div_ceil(64) as usize])
    }

    pub(crate) fn full(len: u32) -> Self {
        let mut words = vec![u64::MAX; len as usize / 64];
        if !len.is_multiple_of(64) {
            words.push((1 << (len % 64)) - 1);
        }
        Self(words)
    }

    #[inline(always)]
    pub(crate) fn contains(&self, doc: u32) -> bool {
        self.0[doc as usize / 64] >> (doc % 64) & 1 != 0
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, doc: u32) {
        self.0[doc as usize / 64] |= 1 << (doc % 64);
    }

    pub(crate) fn remove(&mut self, doc: u32) {
        self.0[doc as usize / 64] &= !(1 << (doc % 64));
    }

    pub(crate) fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Replaces each word with what `combine` makes of it and the other set's.
    #[inline]
    pub(crate) fn combine(
        &mut self,
        other: impl IntoIterator<Item = u64>,
        combine: impl Fn(u64, u64) -> u64,
    ) {
        self.0.iter_mut().zip(other).for_each(|(own, other)| *own = combine(*own, other));
    }

    pub(crate) fn words(&self) -> impl Iterator<Item = u64> {
        self.0.iter().copied()
    }

    /// The first member that is not below `doc`.
    #[inline]
    pub(crate) fn first_from(&self, doc: u32) -> Option<u32> {
        let mut index = doc as usize / 64;
        let mut word = self.0.get(index)? & u64::MAX << (doc % 64);
        while word == 0 {
            index += 1;
            word = *self.0.get(index)?;
        }
        Some(index as u32 * 64 + word.trailing_zeros())
    }

    pub(crate) fn to_list(&self) -> Vec<u32> {
        let mut list = Vec::with_capacity(self.count());
        for (index, mut word) in self.words().enumerate() {
            while word != 0 {
                list.push(index as u32 * 64 + word.trailing_zeros());
                word &= word - 1;
            }
        }
        list
    }
}
