//! The sparse format: runs of registers with one value. Each length and value is stored less one.
//!
//! `00llllll` is up to 64 zeros, `01llllll llllllll` up to 16,384 zeros, and `1vvvvvll` up to four
//! registers with a value of up to 32. A body comes from a client, so it may be anything.

use std::ops::Range;

use engine::prelude::*;
use smallvec::SmallVec;

use super::registers::{Observation, REGISTERS, Registers};

pub(super) const MAX_VALUE: u8 = 32;
const MAX_VALUE_RUN: usize = 4;
const MAX_SHORT_RUN: usize = 64;
const VALUE_MARK: u8 = 0x80;
const LONG_MARK: u8 = 0x40;
/// How many steps of joining follow an edit. With Redis's number, the bytes come out the same.
const JOIN_STEPS: usize = 5;

fn corrupt() -> Error {
    Error::coded("INVALIDOBJ Corrupted HLL object detected")
}

#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) value: u8,
    pub(super) len: usize,
}

impl Run {
    /// The run at the start of `bytes`, and its size, which a truncated body falls short of.
    #[inline(always)]
    fn read(bytes: &[u8]) -> Option<(Self, usize)> {
        let first = *bytes.first()?;
        let (value, len, size) = match first {
            ..LONG_MARK => (0, usize::from(first), 1),
            LONG_MARK..VALUE_MARK => {
                let low = bytes.get(1).copied().unwrap_or(0);
                (0, usize::from(u16::from_be_bytes([first - LONG_MARK, low])), 2)
            }
            VALUE_MARK.. => ((first - VALUE_MARK) / 4 + 1, usize::from(first % 4), 1),
        };
        Some((Self { value, len: len + 1 }, size))
    }

    /// Writes as many codes as it takes, which is none for an empty run.
    fn write(self, out: &mut impl Extend<u8>) {
        match (self.value, self.len) {
            (_, 0) => {}
            (0, ..=MAX_SHORT_RUN) => out.extend([self.len as u8 - 1]),
            (0, _) => out.extend(((self.len as u16 - 1) | u16::from(LONG_MARK) << 8).to_be_bytes()),
            (value, len) => {
                let lens = (0..len).step_by(MAX_VALUE_RUN).map(|at| (len - at).min(MAX_VALUE_RUN));
                out.extend(lens.map(|len| value_code(value, len)));
            }
        }
    }
}

fn value_code(value: u8, len: usize) -> u8 {
    VALUE_MARK | (value - 1) << 2 | (len as u8 - 1)
}

/// Each run, with where it is in the body.
#[inline(always)]
pub(super) fn runs(body: &[u8]) -> impl Iterator<Item = (Run, Range<usize>)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let (start, (run, size)) = (end, Run::read(body.get(end..)?)?);
        end += size;
        Some((run, start..end.min(body.len())))
    })
}

/// Shows each run's value and registers, and fails unless the runs cover exactly all of them.
#[inline]
pub(super) fn visit(body: &[u8], mut visit: impl FnMut(u8, Range<usize>)) -> Result {
    let mut covered = 0;
    for (run, _) in runs(body) {
        if covered + run.len > REGISTERS {
            return Err(corrupt());
        }
        visit(run.value, covered..covered + run.len);
        covered += run.len;
    }
    if covered == REGISTERS { Ok(()) } else { Err(corrupt()) }
}

/// The body for these registers, unless a value is too large for the format.
pub(super) fn encode(registers: &Registers) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    for equal in registers.chunk_by(|a, b| a == b) {
        let value = Some(equal[0]).filter(|&value| value <= MAX_VALUE)?;
        Run { value, len: equal.len() }.write(&mut body);
    }
    Some(body)
}

pub(super) const EMPTY: [u8; 2] = [LONG_MARK | 0x3f, 0xff];

/// The edit that raises one register: its run becomes up to three.
pub(super) struct Split {
    previous_run: usize,
    old: Range<usize>,
    new: SmallVec<[u8; 8]>,
}

impl Split {
    /// There is none if the register is high enough already. The value must fit the format.
    #[inline]
    pub(super) fn plan(
        body: &[u8],
        Observation { index, value }: Observation,
    ) -> Result<Option<Self>> {
        let (mut before, mut previous_run) = (index, 0);
        for (run, old) in runs(body) {
            if before >= run.len {
                before -= run.len;
                previous_run = old.start;
                continue;
            }
            if run.value >= value {
                return Ok(None);
            }
            let mut new = SmallVec::new();
            Run { len: before, ..run }.write(&mut new);
            Run { value, len: 1 }.write(&mut new);
            Run { len: run.len - before - 1, ..run }.write(&mut new);
            return Ok(Some(Self { previous_run, old, new }));
        }
        Err(corrupt())
    }

    pub(super) fn growth(&self) -> usize {
        self.new.len().saturating_sub(self.old.len())
    }

    /// Edits a body that has been lengthened by [`Self::growth`], and returns its new length.
    pub(super) fn apply(&self, body: &mut [u8]) -> usize {
        let (old_len, new_end) = (body.len() - self.growth(), self.old.start + self.new.len());
        body.copy_within(self.old.end..old_len, new_end);
        body[self.old.start..new_end].copy_from_slice(&self.new);
        join_runs(&mut body[..new_end + old_len - self.old.end], self.previous_run)
    }
}

/// Joins neighbours of one value near `at`, and returns the body's new length.
fn join_runs(body: &mut [u8], mut at: usize) -> usize {
    let mut len = body.len();
    for _ in 0..JOIN_STEPS {
        let read = |at: usize| Run::read(body.get(at..len)?);
        let Some((run, size)) = read(at) else { break };
        match read(at + size) {
            Some((next, _))
                if run.value > 0
                    && next.value == run.value
                    && run.len + next.len <= MAX_VALUE_RUN =>
            {
                body[at] = value_code(run.value, run.len + next.len);
                body.copy_within(at + 2..len, at + 1);
                len -= 1;
            }
            _ => at += size,
        }
    }
    len
}
