//! The list of clients.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::{ClientHandle, Origin};

/// All open connections.
#[derive(Default)]
pub struct Clients {
    by_id: Mutex<BTreeMap<u64, Arc<ClientHandle>>>,
    opened: AtomicU64,
}

impl Clients {
    /// A handle that is not listed.
    pub fn create(&self, origin: Origin) -> Arc<ClientHandle> {
        Arc::new(ClientHandle::new(self.opened.fetch_add(1, Relaxed) + 1, origin))
    }

    /// Lists a handle, unless there are `most` already.
    pub fn admit(&self, handle: &Arc<ClientHandle>, most: usize) -> bool {
        let mut clients = self.by_id.lock();
        clients.len() < most && clients.insert(handle.id, Arc::clone(handle)).is_none()
    }

    pub fn remove(&self, id: u64) {
        self.by_id.lock().remove(&id);
    }

    pub fn get(&self, id: u64) -> Option<Arc<ClientHandle>> {
        self.by_id.lock().get(&id).cloned()
    }

    /// Those that have not been killed, oldest first.
    pub fn all(&self) -> Vec<Arc<ClientHandle>> {
        self.by_id.lock().values().filter(|handle| !handle.is_killed()).cloned().collect()
    }
}
