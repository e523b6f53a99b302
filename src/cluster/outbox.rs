//! The server as a node's [`Outbox`].

use std::collections::BTreeMap;
use std::sync::Arc;

use cluster::{Batch, Blob, Intake, Outbox, OutboxEntry, Pending, Receipts};
use engine::{Engine, Step};
use keyspace::Waiting;
use parking_lot::Mutex;
use store::slot_of;
use tokio::task::spawn_blocking;

use super::adapter::Adapter;

/// Steps that hold nothing, so that a stream whose stripe is held keeps no other waiting.
#[derive(Default)]
pub struct IdleSteps(Mutex<Vec<Step>>);

impl Adapter {
    /// Runs `work` with a step, off the node's thread.
    fn with_step<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine, &mut Step) -> T + Send + 'static,
    ) -> Pending<Option<T>> {
        let (engine, idle) = (Arc::clone(&self.engine), Arc::clone(&self.idle_steps));
        let done = spawn_blocking(move || {
            let kept = idle.0.lock().pop();
            let mut step = kept.unwrap_or_else(|| engine.background_step());
            let result = work(&engine, &mut step);
            idle.0.lock().push(step);
            result
        });
        Box::pin(async { done.await.ok() })
    }
}

impl Outbox for Adapter {
    fn waiting_streams(&self) -> Vec<Blob> {
        self.engine.keyspace.outbox.streams().into_iter().map(Blob).collect()
    }

    fn read_outbox(&self, stream: Blob) -> Pending<Option<Batch>> {
        if self.engine.keyspace.outbox.backlog(&stream) == 0 {
            return Box::pin(async { None });
        }
        let read = self.with_step(move |_, step| {
            let convert = |Waiting { history, number, words }| OutboxEntry {
                history,
                number,
                words: words.into_iter().map(Blob).collect(),
            };
            let entries = Engine::read_outbox(step, &stream).into_iter().map(convert).collect();
            Batch { slot: slot_of(&stream), stream, entries }
        });
        Box::pin(async { read.await.filter(|batch| !batch.entries.is_empty()) })
    }

    fn trim_outbox(&self, stream: Blob, number: u64) -> Pending<bool> {
        let trimmed = self.with_step(move |engine, step| engine.trim_outbox(step, &stream, number));
        Box::pin(async { trimmed.await == Some(true) })
    }

    fn take_in(&self, batch: Batch, is_asking: bool) -> Pending<Intake> {
        let taken = self.with_step(move |engine, step| {
            let convert = |OutboxEntry { history, number, words }| Waiting {
                history,
                number,
                words: words.into_iter().map(|word| word.0).collect(),
            };
            let entries: Vec<_> = batch.entries.into_iter().map(convert).collect();
            engine.take_in(step, &batch.stream, &entries, is_asking)
        });
        Box::pin(async {
            match taken.await {
                Some(engine::Intake::Taken) => Intake::Taken,
                Some(engine::Intake::Gone(receipts)) => Intake::Gone(receipts),
                Some(engine::Intake::Refused) | None => Intake::Refused,
            }
        })
    }

    fn receipts(&self, slot: u16) -> BTreeMap<Blob, Receipts> {
        let receipts = self.engine.keyspace.outbox.receipts(|stream| slot_of(stream) == slot);
        receipts.into_iter().map(|(stream, receipts)| (Blob(stream), receipts)).collect()
    }
}
