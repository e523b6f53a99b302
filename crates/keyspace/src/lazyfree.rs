//! Frees large values off the workers.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{SyncSender, sync_channel};

use store::Entry;

use crate::threads;

/// Freeing less than this takes about as long as handing it over.
const LARGE: usize = 64 * 1024;
/// With this many waiting, whoever deletes frees too, which keeps garbage from piling up.
const MAX_WAITING: usize = 1024;

/// A string is one block, and so is quick to free, until the system has many pages to take back.
#[inline]
pub(crate) fn is_plain_block(entry: &Entry) -> bool {
    entry.text().is_some() && entry.bytes() < 4 << 20
}

/// What waits to be freed, or is being freed.
#[derive(Default)]
struct Pending {
    values: AtomicUsize,
    bytes: AtomicUsize,
}

impl Pending {
    fn remove(&self, bytes: usize) {
        self.values.fetch_sub(1, Relaxed);
        self.bytes.fetch_sub(bytes, Relaxed);
    }
}

pub struct Lazyfree {
    queue: SyncSender<(usize, Box<dyn Send>)>,
    pending: Arc<Pending>,
}

impl Lazyfree {
    /// Starts the thread, which ends when this is dropped.
    pub(crate) fn start() -> io::Result<Self> {
        let (queue, garbage) = sync_channel(MAX_WAITING);
        let pending = Arc::<Pending>::default();
        let counter = Arc::clone(&pending);
        threads::spawn("lazyfree", move || {
            store::become_lazyfree_thread();
            for (bytes, value) in garbage {
                drop(value);
                counter.remove(bytes);
            }
        })?;
        Ok(Self { queue, pending })
    }

    #[inline]
    pub(crate) fn entry(&self, entry: Entry) {
        if !is_plain_block(&entry) {
            self.value(entry.bytes(), entry);
        }
    }

    /// Frees a value that owns this many bytes.
    #[inline]
    pub fn value(&self, bytes: usize, value: impl Send + 'static) {
        if bytes >= LARGE {
            self.pending.values.fetch_add(1, Relaxed);
            self.pending.bytes.fetch_add(bytes, Relaxed);
            if self.queue.try_send((bytes, Box::new(value))).is_err() {
                self.pending.remove(bytes);
            }
        }
    }

    /// Has the thread give free memory back to the system, after what it has yet to free.
    pub fn return_free_memory(&self) {
        struct Errand;
        impl Drop for Errand {
            fn drop(&mut self) {
                store::return_free_memory();
            }
        }
        self.value(LARGE, Errand);
    }

    pub fn pending(&self) -> usize {
        self.pending.values.load(Relaxed)
    }

    #[inline]
    pub(crate) fn pending_bytes(&self) -> usize {
        self.pending.bytes.load(Relaxed)
    }
}
