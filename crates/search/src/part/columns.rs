//! Values by document: numbers, places and strings.

use std::ops::Range;

use crate::geo::{Point, degrees_spanned};

/// Strings in a row.
#[derive(Default)]
pub(crate) struct Strings {
    bytes: Vec<u8>,
    ends: Vec<u32>,
}

impl Strings {
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub(crate) fn get(&self, index: u32) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.bytes[start as usize..self.ends[index as usize] as usize]
    }

    #[inline]
    pub(crate) fn push(&mut self, string: &[u8]) {
        self.bytes.extend_from_slice(string);
        self.ends.push(self.bytes.len().try_into().expect("a part is far below 4 GB"));
    }

    pub(super) fn shrink(&mut self) {
        self.bytes.shrink_to_fit();
        self.ends.shrink_to_fit();
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.ends)
    }
}

/// The numbers between two, which are both included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Span {
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl Span {
    #[inline(always)]
    pub(crate) fn contains(self, number: f64) -> bool {
        (self.low <= number) & (number <= self.high)
    }
}

/// All that a part keeps of one field beside its terms. A document may lack any of it.
#[derive(Default)]
pub(crate) struct Column {
    /// Each document's first number, or NaN. It ends with the last document that has one.
    pub(crate) first_numbers: Vec<f64>,
    /// The further numbers of JSON arrays, by document.
    pub(crate) more_numbers: Vec<(u32, f64)>,
    /// The numbers in rising order, as indexes into the two above, one after the other.
    order: Vec<u32>,
    /// By latitude, once it is finished.
    pub(super) points: Vec<(u32, Point)>,
    /// The sort keys of a SORTABLE field that is no number. Each that exists starts with a byte.
    sort_keys: Strings,
}

impl Column {
    /// Documents come in order.
    pub(super) fn add_number(&mut self, doc: u32, number: f64) {
        if self.first_numbers.len() > doc as usize {
            self.more_numbers.push((doc, number));
        } else {
            self.first_numbers.resize(doc as usize, f64::NAN);
            self.first_numbers.push(number);
        }
    }

    pub(super) fn add_sort_key(&mut self, doc: u32, key: &[u8]) {
        while self.sort_keys.len() < doc as usize {
            self.sort_keys.push(&[]);
        }
        self.sort_keys.bytes.push(0);
        self.sort_keys.push(key);
    }

    pub(super) fn finish(&mut self) {
        self.first_numbers.shrink_to_fit();
        self.more_numbers.shrink_to_fit();
        self.points.shrink_to_fit();
        self.sort_keys.shrink();
        self.points.sort_unstable_by(|a, b| a.1.latitude.total_cmp(&b.1.latitude));
        let numbers = self.first_numbers.iter().chain(self.more_numbers.iter().map(|it| &it.1));
        // These bits rise with the number, and integers are sorted faster.
        let rank = |bits: u64| if bits >> 63 == 0 { bits | 1 << 63 } else { !bits };
        let present = numbers.zip(0..).filter(|(number, _)| !number.is_nan());
        let mut ranked: Vec<(u64, u32)> =
            present.map(|(it, at)| (rank(it.to_bits()), at)).collect();
        ranked.sort_unstable_by_key(|(rank, _)| *rank);
        self.order = ranked.iter().map(|(_, at)| *at).collect();
    }

    #[inline]
    pub(crate) fn number(&self, doc: u32) -> Option<f64> {
        self.first_numbers.get(doc as usize).copied().filter(|number| !number.is_nan())
    }

    pub(super) fn more_numbers_of(&self, doc: u32) -> impl Iterator<Item = f64> {
        let from = &self.more_numbers[self.more_numbers.partition_point(|it| it.0 < doc)..];
        from.iter().take_while(move |it| it.0 == doc).map(|it| it.1)
    }

    #[inline]
    pub(crate) fn has_number_in(&self, doc: u32, span: Span) -> bool {
        self.first_numbers.get(doc as usize).is_some_and(|&number| span.contains(number))
            || !self.more_numbers.is_empty()
                && self.more_numbers_of(doc).any(|it| span.contains(it))
    }

    #[inline]
    fn entry(&self, at: u32) -> (u32, f64) {
        match self.first_numbers.get(at as usize) {
            Some(&number) => (at, number),
            None => self.more_numbers[at as usize - self.first_numbers.len()],
        }
    }

    /// The ranks of the numbers in a span.
    pub(crate) fn ranks_in(&self, span: Span) -> Range<usize> {
        let start = self.order.partition_point(|&at| self.entry(at).1 < span.low);
        start..start + self.order[start..].partition_point(|&at| self.entry(at).1 <= span.high)
    }

    /// A document comes once for each of its numbers.
    pub(crate) fn docs_at(&self, ranks: Range<usize>) -> impl Iterator<Item = u32> {
        let firsts = self.first_numbers.len() as u32;
        self.order[ranks].iter().map(move |&at| if at < firsts { at } else { self.entry(at).0 })
    }

    /// The places that are no farther north or south than this.
    pub(crate) fn band_around(&self, centre: Point, metres: f64) -> &[(u32, Point)] {
        let degrees = degrees_spanned(metres);
        let below = |latitude: f64| self.points.partition_point(|it| it.1.latitude < latitude);
        &self.points[below(centre.latitude - degrees)..below(centre.latitude + degrees)]
    }

    #[inline]
    pub(crate) fn sort_key(&self, doc: u32) -> Option<&[u8]> {
        ((doc as usize) < self.sort_keys.len()).then(|| self.sort_keys.get(doc).get(1..))?
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>()
            + size_of_val(&*self.first_numbers)
            + size_of_val(&*self.more_numbers)
            + size_of_val(&*self.order)
            + size_of_val(&*self.points)
            + self.sort_keys.bytes()
    }
}
