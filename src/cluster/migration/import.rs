//! Applies a migration's pieces, off the node's thread.

use std::sync::Arc;

use bytes::Bytes;
use cluster::{Id, Import, Migration, Pending, Slots};
use engine::Importer;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use crate::cluster::adapter::Adapter;

pub struct SlotImport {
    adapter: Adapter,
    migration: Id,
    importer: Arc<Mutex<Importer>>,
    /// They are cleared before the first piece.
    uncleared: Slots,
}

impl SlotImport {
    pub fn new(adapter: &Adapter, migration: &Migration) -> Self {
        let (cluster, id) = (Arc::clone(&adapter.cluster), migration.id);
        let is_wanted =
            move || cluster.view().is_some_and(|view| view.imports().any(|it| it.id == id));
        let importer = Arc::new(Mutex::new(Importer::new(&adapter.engine, Box::new(is_wanted))));
        Self {
            adapter: adapter.clone(),
            migration: id,
            importer,
            uncleared: migration.slots.clone(),
        }
    }
}

impl Import for SlotImport {
    fn take_piece(&mut self, bytes: Bytes) -> Pending<Result<(), String>> {
        let (importer, uncleared) =
            (Arc::clone(&self.importer), std::mem::take(&mut self.uncleared));
        let applied = spawn_blocking(move || {
            let mut importer = importer.lock();
            uncleared.ranges().flatten().try_for_each(|slot| importer.clear_slot(slot))?;
            importer.run(bytes.into())
        });
        Box::pin(async { applied.await.unwrap_or_else(|_| Err("the target is stopping".into())) })
    }

    fn pause(&mut self) -> Pending<()> {
        super::pause(&self.adapter, self.migration)
    }
}
