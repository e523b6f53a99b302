//! The stripes that somebody sleeps on.
//!
//! An unlock is a plain store followed by a load of the stripe's `awaited` flag, and the processor
//! may reorder the two. A waiter that raises the flag at that moment can be missed. One thread
//! therefore looks at these stripes again, for as long as there are any.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, Thread};

use crate::key::STRIPES;

/// Stands for the wide token among the stripes' indexes.
pub(super) const TOKEN: usize = STRIPES;

#[derive(Default)]
pub(super) struct Parked {
    /// One bit for each stripe, and one for [`TOKEN`].
    bits: [AtomicU64; STRIPES / 64 + 1],
    /// The watcher will look again soon, so it need not be woken.
    is_watched: AtomicBool,
    watcher: OnceLock<Thread>,
}

impl Parked {
    pub(super) fn add(&self, stripe: usize) {
        self.bits[stripe / 64].fetch_or(1 << (stripe % 64), SeqCst);
        if !self.is_watched.swap(true, SeqCst)
            && let Some(watcher) = self.watcher.get()
        {
            watcher.unpark();
        }
    }

    /// Keeps the stripes that `keep` picks, and says whether there were any to look at. The thread
    /// that calls this is the watcher.
    pub(super) fn retain(&self, mut keep: impl FnMut(usize) -> bool) -> bool {
        self.watcher.get_or_init(thread::current);
        if !self.is_watched.swap(false, SeqCst) {
            return false;
        }
        let mut found_any = false;
        for (index, word) in self.bits.iter().enumerate() {
            let mut bits = word.swap(0, SeqCst);
            found_any |= bits != 0;
            while bits != 0 {
                let bit = bits.trailing_zeros() as usize;
                bits &= bits - 1;
                if keep(index * 64 + bit) {
                    word.fetch_or(1 << bit, SeqCst);
                }
            }
        }
        self.is_watched.fetch_or(found_any, SeqCst);
        found_any
    }
}
