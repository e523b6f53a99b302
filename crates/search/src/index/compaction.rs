//! Choosing the parts to merge.
//!
//! Only neighbours are merged, so that ids stay in order. Parts of one magnitude are merged when there
//! are eight, and none grows past a bound, so a merge is short and a document is copied few times.

use std::ops::Range;

use super::snapshot::Slice;

const FAN_IN: usize = 8;
const MOST_DOCUMENTS: usize = 1 << 18;
const MOST_BYTES: usize = 256 << 20;

/// How eagerly to merge.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Only what takes well under a millisecond. A query does this for the parts that it makes.
    Tiny,
    Usual,
    /// For an index that nobody writes to: also fewer than eight parts, if they are alike in size.
    Thorough,
}

/// The share of the largest part that these would make, in thousandths.
fn fill(slices: &[Slice]) -> usize {
    let live_bytes = |it: &Slice| it.part.bytes * it.live_count as usize / it.part.len() as usize;
    let bytes: usize = slices.iter().map(live_bytes).sum();
    (documents(slices) * 1000 / MOST_DOCUMENTS).max(bytes * 1000 / MOST_BYTES)
}

fn documents(slices: &[Slice]) -> usize {
    slices.iter().map(|slice| slice.live_count as usize).sum()
}

fn magnitude(slice: &Slice) -> u32 {
    slice.live_count.max(1).ilog(FAN_IN as u32)
}

pub(super) fn choose(slices: &[Slice], effort: Effort) -> Option<Range<usize>> {
    let is_barrier = |slice: &Slice| slice.is_merging || fill(std::slice::from_ref(slice)) >= 500;
    let (mut choices, mut start) = (Vec::new(), 0);
    for run in slices.split(is_barrier) {
        let shifted = |range: Range<usize>| start + range.start..start + range.end;
        choices.extend(crowded(run).into_iter().map(shifted));
        choices.extend((effort == Effort::Thorough).then(|| alike(run)).flatten().map(shifted));
        start += run.len() + 1;
    }
    // A part is written anew when a fifth of it is tombstones.
    let is_wasteful =
        |slice: &Slice| !slice.is_merging && slice.live_count * 5 <= slice.part.len() * 4;
    if effort != Effort::Tiny {
        choices
            .extend((0..slices.len()).filter(|&at| is_wasteful(&slices[at])).map(|at| at..at + 1));
    }
    let bytes = |range: &Range<usize>| slices[range.clone()].iter().map(|it| it.part.bytes).sum();
    let cheapest = choices.into_iter().min_by_key::<usize, _>(bytes)?;
    (effort != Effort::Tiny || bytes(&cheapest) < 64 << 10).then_some(cheapest)
}

/// A tier reaches from the start to the last part of the highest magnitude, and the next from there.
fn crowded(run: &[Slice]) -> Vec<Range<usize>> {
    let (mut choices, mut start) = (Vec::new(), 0);
    while let Some(last) = (start..run.len()).max_by_key(|&at| magnitude(&run[at])) {
        if last - start + 1 >= FAN_IN {
            let mut ends = (start + 2..=start + FAN_IN).rev();
            choices.extend(ends.find(|&end| fill(&run[start..end]) <= 1000).map(|end| start..end));
        }
        start = last + 1;
    }
    choices
}

/// The longest end of a run whose first part is not much larger than the rest together.
fn alike(run: &[Slice]) -> Option<Range<usize>> {
    let is_worthwhile = |&start: &usize| {
        run[start].live_count as usize <= 4 * documents(&run[start + 1..])
            && fill(&run[start..]) <= 1000
    };
    (0..run.len().saturating_sub(1)).find(is_worthwhile).map(|start| start..run.len())
}
