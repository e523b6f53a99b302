//! The thread that applies a migration's pieces.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use bytes::Bytes;
use cluster::{Id, Import, Migration, Pending};
use engine::Importer;
use keyspace::threads;
use tokio::sync::oneshot;

use crate::cluster::adapter::Adapter;

/// The error is for the operator.
type Outcome = Result<(), String>;

/// The thread ends soon after this is dropped.
pub struct SlotImport {
    adapter: Adapter,
    migration: Id,
    /// The source sends a piece only when at most one other waits here.
    pieces: Sender<(Bytes, oneshot::Sender<Outcome>)>,
}

impl SlotImport {
    pub fn start(adapter: &Adapter, migration: &Migration) -> Self {
        let (cluster, engine) = (Arc::clone(&adapter.cluster), Arc::clone(&adapter.engine));
        let (id, slots) = (migration.id, migration.slots.clone());
        let is_wanted =
            move || cluster.view().is_some_and(|view| view.imports().any(|it| it.id == id));
        let (pieces, receiver) = mpsc::channel::<(Bytes, oneshot::Sender<Outcome>)>();
        let started = threads::spawn("import", move || {
            let mut importer = Importer::new(&engine, Box::new(is_wanted));
            let mut outcome =
                slots.ranges().flatten().try_for_each(|slot| importer.clear_slot(slot));
            for (bytes, answer) in receiver {
                outcome = outcome.and_then(|()| importer.run(bytes.into()));
                _ = answer.send(outcome.clone());
            }
        });
        if let Err(error) = started {
            tracing::warn!("Cannot start the thread for a slot migration: {error}");
        }
        Self { adapter: adapter.clone(), migration: id, pieces }
    }
}

impl Import for SlotImport {
    fn take_piece(&mut self, bytes: Bytes) -> Pending<Outcome> {
        let (answer, outcome) = oneshot::channel();
        _ = self.pieces.send((bytes, answer));
        Box::pin(async {
            outcome.await.unwrap_or_else(|_| Err("the target has no thread for it".into()))
        })
    }

    fn pause(&mut self) -> Pending<()> {
        super::pause(&self.adapter, self.migration)
    }
}
