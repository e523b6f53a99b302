//! Telling the engine of long work, so that the worker's other clients do not wait for it.

use engine::expect_work;

/// About as many bytes are copied, counted or encoded in the time that one element takes.
const BYTES_PER_ELEMENT: usize = 64;

#[inline(always)]
pub(crate) fn expect_work_on_bytes(bytes: usize) {
    expect_work(bytes / BYTES_PER_ELEMENT);
}

/// For a loop that cannot know how far it will go. `done` counts its turns so far.
#[inline(always)]
pub(crate) fn note_progress(done: usize) {
    if done > 1024 && done.is_power_of_two() {
        expect_work(done);
    }
}

/// The same items, for a consumer that may stop early or run through all of them.
#[inline(always)]
pub(crate) fn noting_progress<T>(items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    items.enumerate().map(|(done, item)| {
        note_progress(done);
        item
    })
}
