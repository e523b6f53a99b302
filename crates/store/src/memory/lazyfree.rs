//! Freeing a large value without keeping a core from a worker for a whole time slice.

use std::cell::Cell;

thread_local! {
    static IS_LAZYFREE_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Has this thread offer its core to others now and then while it frees large tables.
pub fn become_lazyfree_thread() {
    IS_LAZYFREE_THREAD.set(true);
}

pub(crate) fn offer_the_core() {
    if IS_LAZYFREE_THREAD.get() {
        std::thread::yield_now();
    }
}
