//! The thread that copies a migration's slots, and cuts its commands into pieces.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use bytes::Bytes;
use cluster::{Export, Id, Migration, Migrations, Pending, Piece, Slots};
use engine::{Engine, Exporter};
use keyspace::threads;
use tokio::sync::oneshot;
use tokio::time::sleep;

use crate::cluster::adapter::Adapter;

/// The target applies a piece within a few milliseconds.
const PIECE_BYTES: usize = 512 * 1024;
/// The migration fails when the writes that wait for the target take more memory than this.
const MAX_WAITING_BYTES: usize = 1 << 30;
/// How often the thread looks at that while nobody asks for a piece.
const LOOK_EVERY: Duration = Duration::from_millis(50);
const ENDED: &str = "the migration has ended";

/// The error is for the operator.
type Outcome<T> = Result<T, String>;
type Request = oneshot::Sender<Outcome<Piece>>;

/// The thread ends soon after this is dropped.
pub struct SlotExport {
    adapter: Adapter,
    migration: Id,
    requests: Sender<Request>,
}

impl SlotExport {
    pub fn start(adapter: &Adapter, migration: &Migration) -> Self {
        let (requests, receiver) = mpsc::channel();
        let cutter = Cutter { engine: Arc::clone(&adapter.engine), requests: receiver };
        let (slots, patience) = (migration.slots.clone(), adapter.migration_limits().catching_up);
        let started = threads::spawn("export", move || {
            if let Err(reason) = cutter.run(&slots, patience) {
                cutter.requests.iter().for_each(|request| _ = request.send(Err(reason.clone())));
            }
        });
        if let Err(error) = started {
            tracing::warn!("Cannot start the thread for a slot migration: {error}");
        }
        Self { adapter: adapter.clone(), migration: migration.id, requests }
    }
}

impl Export for SlotExport {
    fn next_piece(&mut self) -> Pending<Outcome<Piece>> {
        let (request, answer) = oneshot::channel();
        _ = self.requests.send(request);
        Box::pin(async {
            answer.await.unwrap_or_else(|_| Err("the source has no thread for it".into()))
        })
    }

    fn pause(&mut self) -> Pending<()> {
        let (adapter, migration) = (self.adapter.clone(), self.migration);
        Box::pin(async move {
            // A question for all shards would have to start over.
            while !adapter.engine.migration_holds.admit() {
                sleep(Duration::from_millis(1)).await;
            }
            super::pause(&adapter, migration).await;
        })
    }
}

struct Cutter {
    engine: Arc<Engine>,
    requests: Receiver<Request>,
}

impl Cutter {
    /// It goes on until nobody wants its pieces.
    fn run(&self, slots: &Slots, patience: Duration) -> Outcome<()> {
        let mut exporter = Exporter::start(&self.engine);
        let mut send_if_full = |commands: &mut Vec<u8>| {
            if commands.len() < PIECE_BYTES {
                return Ok(());
            }
            let full = std::mem::replace(commands, Vec::with_capacity(PIECE_BYTES * 5 / 4));
            self.send(self.next_request()?, full.into(), false)
        };
        for slot in slots.ranges().flatten() {
            exporter.copy_slot(slot, patience, &mut send_if_full)?;
        }
        loop {
            // A level piece must have every write from before it was asked for.
            let request = self.next_request()?;
            match exporter.catch_up() {
                Ok(commands) => self.send(request, commands.into(), true)?,
                Err(reason) => {
                    _ = request.send(Err(reason.clone()));
                    return Err(reason);
                }
            }
        }
    }

    /// Answers this request, and further ones until all the bytes are sent.
    fn send(&self, mut request: Request, mut bytes: Bytes, is_level: bool) -> Outcome<()> {
        while bytes.len() > 2 * PIECE_BYTES {
            _ = request.send(Ok(Piece { bytes: bytes.split_to(PIECE_BYTES), is_level: false }));
            request = self.next_request()?;
        }
        _ = request.send(Ok(Piece { bytes, is_level }));
        Ok(())
    }

    fn next_request(&self) -> Outcome<Request> {
        loop {
            if self.engine.keyspace.export.log.waiting_bytes() > MAX_WAITING_BYTES {
                return Err("over 1 GB of writes is waiting for the target".into());
            }
            match self.requests.recv_timeout(LOOK_EVERY) {
                Ok(request) => return Ok(request),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(ENDED.into()),
            }
        }
    }
}
