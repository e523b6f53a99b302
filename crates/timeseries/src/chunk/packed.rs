//! Samples as a stream of bits, after Facebook's Gorilla.
//!
//! The first sample is kept apart. Each further one is the change in the step between timestamps, and
//! the bits in which its value differs from the one before. Bits fill each word from the lowest.

use crate::Sample;

/// The sizes of a change in the step, by the number of one-bits before it.
const CHANGE_BITS: [u32; 7] = [0, 5, 8, 11, 15, 32, 64];
/// What it costs to describe a new window.
const WINDOW_BITS: u32 = 11;

/// A place in the stream, with all that is needed to read or to write the sample after it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Cursor {
    pub(super) bits: usize,
    pub(super) time: u64,
    pub(super) step: u64,
    pub(super) value: u64,
    /// The window: the zeros at each end of a difference that are not stored.
    pub(super) leading: u32,
    pub(super) trailing: u32,
}

/// One sample's code, as up to four runs of bits with their lengths.
type Code = [(u64, u32); 4];

#[inline(always)]
fn low_bits(word: u64, len: u32) -> u64 {
    word & u64::MAX.checked_shr(64 - len).unwrap_or(0)
}

/// The 64 bits from a place on. Past the end they are zeros.
#[inline(always)]
fn peek(words: &[u64], bit: usize) -> u64 {
    let word = |index: usize| u128::from(words.get(index).copied().unwrap_or(0));
    ((word(bit / 64) | word(bit / 64 + 1) << 64) >> (bit % 64)) as u64
}

impl Cursor {
    /// The place after the first sample.
    pub(super) fn start(first: Sample) -> Self {
        let (time, value) = (first.time, first.value.to_bits());
        Self { bits: 0, time, step: 0, value, leading: 32, trailing: 32 }
    }

    /// The sample before it.
    #[inline(always)]
    pub(super) fn sample(&self) -> Sample {
        Sample { time: self.time, value: f64::from_bits(self.value) }
    }

    #[inline(always)]
    fn window_len(&self) -> u32 {
        64 - self.leading - self.trailing
    }

    /// Moves past a later sample, and gives its code.
    #[inline(always)]
    fn encode(&mut self, sample: Sample) -> Code {
        let step = sample.time - self.time;
        let change = step.wrapping_sub(self.step) as i64;
        let (time_head, time_body) = if change == 0 {
            ((0, 1), (0, 0))
        } else {
            let needed = 65 - (change ^ change >> 63).leading_zeros();
            let class = CHANGE_BITS.iter().position(|&len| len >= needed).expect("64 bits suffice");
            let len = CHANGE_BITS[class];
            (((1 << class) - 1, (class as u32 + 1).min(6)), (low_bits(change as u64, len), len))
        };

        let difference = sample.value.to_bits() ^ self.value;
        let (value_head, value_body) = if difference == 0 {
            ((0, 1), (0, 0))
        } else {
            let (leading, trailing) =
                (difference.leading_zeros().min(31), difference.trailing_zeros());
            let len = 64 - leading - trailing;
            let fits = leading >= self.leading && trailing >= self.trailing;
            let head = if fits && self.window_len() < WINDOW_BITS + len {
                (0b01, 2)
            } else {
                self.leading = leading;
                self.trailing = trailing;
                (u64::from(0b11 | leading << 2 | (len - 1) << 7), 2 + WINDOW_BITS)
            };
            (head, (difference >> self.trailing, self.window_len()))
        };

        let code = [time_head, time_body, value_head, value_body];
        self.bits += code.iter().map(|&(_, len)| len as usize).sum::<usize>();
        self.time = sample.time;
        self.step = step;
        self.value = sample.value.to_bits();
        code
    }

    fn take(&mut self, words: &[u64], len: u32) -> u64 {
        let taken = low_bits(peek(words, self.bits), len);
        self.bits += len as usize;
        taken
    }

    /// Moves past the next sample. Damaged bits give wrong samples, but no panic.
    #[inline(always)]
    fn decode(&mut self, words: &[u64]) {
        let class = peek(words, self.bits).trailing_ones().min(6);
        self.bits += (class as usize + 1).min(6);
        if class > 0 {
            let unused = 64 - CHANGE_BITS[class as usize];
            let change = (self.take(words, 64 - unused) << unused) as i64 >> unused;
            self.step = self.step.wrapping_add_signed(change);
        }
        self.time = self.time.wrapping_add(self.step);

        let head = peek(words, self.bits);
        if head & 1 == 0 {
            self.bits += 1;
            return;
        }
        self.bits += 2;
        if head & 2 != 0 {
            self.bits += WINDOW_BITS as usize;
            self.leading = (head >> 2 & 31) as u32;
            self.trailing = (64 - self.leading).saturating_sub((head >> 7 & 63) as u32 + 1);
        }
        self.value ^= self.take(words, self.window_len()) << self.trailing;
    }

    /// Fills `out` with the samples that follow.
    ///
    /// Most come at the same step as the one before, and take few bits. For those, several are taken
    /// from one word, and no branch depends on whether the value has changed, which no processor
    /// could predict.
    pub(super) fn decode_into(&mut self, words: &[u64], out: &mut [Sample]) {
        /// The bits before a value's, when the step and the window stay.
        const HEAD_BITS: u32 = 3;
        let (mut cursor, mut filled) = (*self, 0);
        while filled < out.len() {
            let len = cursor.window_len();
            let (mask, longest) = (low_bits(u64::MAX, len), HEAD_BITS + len);
            let (mut word, mut used) = (peek(words, cursor.bits), 0);
            while longest < 64 && word & 1 == 0 && word & 0b110 != 0b110 && filled < out.len() {
                let changed = (word >> 1 & 1).wrapping_neg();
                cursor.value ^= (word >> HEAD_BITS & mask & changed) << cursor.trailing;
                cursor.time = cursor.time.wrapping_add(cursor.step);
                out[filled] = cursor.sample();
                filled += 1;
                let taken = 2 + ((len + 1) & changed as u32);
                word >>= taken;
                used += taken;
                if used + longest > 64 {
                    cursor.bits += used as usize;
                    word = peek(words, cursor.bits);
                    used = 0;
                }
            }
            cursor.bits += used as usize;
            if let Some(sample) = out.get_mut(filled) {
                cursor.decode(words);
                *sample = cursor.sample();
                filled += 1;
            }
        }
        *self = cursor;
    }
}

#[derive(Clone)]
pub(super) struct Packed {
    /// Just as many as the bits need. Those past the end are zeros.
    pub(super) words: Vec<u64>,
    pub(super) end: Cursor,
    /// The place before the last sample, if it is known and that is not the first.
    before_last: Option<Cursor>,
}

impl Packed {
    pub(super) fn new(first: Sample) -> Self {
        Self::with_words(Vec::new(), Cursor::start(first))
    }

    pub(super) fn with_words(words: Vec<u64>, end: Cursor) -> Self {
        assert_eq!(words.len(), end.bits.div_ceil(64));
        Self { words, end, before_last: None }
    }

    /// Appends a later sample, unless the stream would then be over `size` bytes.
    #[inline(always)]
    pub(super) fn push(&mut self, sample: Sample, size: usize) -> bool {
        let mut end = self.end;
        let code = end.encode(sample);
        if end.bits > size * 8 {
            return false;
        }
        let words = end.bits.div_ceil(64);
        if words > self.words.len() {
            super::make_room(&mut self.words, words, size / 8);
            self.words.resize(words, 0);
        }
        let mut at = self.end.bits;
        for (bits, len) in code {
            if bits != 0 {
                let shifted = u128::from(bits) << (at % 64);
                self.words[at / 64] |= shifted as u64;
                if shifted >> 64 != 0 {
                    self.words[at / 64 + 1] = (shifted >> 64) as u64;
                }
            }
            at += len as usize;
        }
        self.before_last = Some(self.end);
        self.end = end;
        true
    }

    /// Gives the last sample another value, if that can be done without reading the stream.
    pub(super) fn replace_last(&mut self, sample: Sample, size: usize) -> bool {
        let Some(before) = self.before_last else { return false };
        let mut trial = before;
        trial.encode(sample);
        if trial.bits > size * 8 {
            return false;
        }
        self.words.truncate(before.bits.div_ceil(64));
        clear_past(&mut self.words, before.bits);
        self.end = before;
        self.push(sample, size)
    }
}

/// Clears the bits of the last word that are not among the stream's first `bits`.
pub(super) fn clear_past(words: &mut [u64], bits: usize) {
    if let Some(word) = words.get_mut(bits / 64) {
        *word = low_bits(*word, (bits % 64) as u32);
    }
}
