//! The server's side of sending an outbox's entries to the shards of their streams.

use keyspace::{Receipts, Waiting};
use store::Key;

use crate::engine::Engine;
use crate::observers::Step;
use crate::restrictions::Route;

/// What has become of another shard's entries.
pub enum Intake {
    Taken,
    /// The slot is migrating, and the stream is not here any more. These are its receipts.
    Gone(Receipts),
    Refused,
}

impl Engine {
    /// Runs `work` as one step with a stream held, if this server is a primary that may write.
    fn write_stream<T>(
        &self,
        step: &mut Step,
        name: &[u8],
        work: impl FnOnce(&mut Step, Key) -> T,
    ) -> Option<T> {
        let stream = step.key(name);
        step.lock_blocking(|step| step.try_lock_key(stream));
        step.refresh_settings();
        step.sync_clock();
        // Routes and roles change only with every stripe held, so these answers last.
        let restrictions = self.restrictions();
        let is_barred = restrictions.loading
            || restrictions.replica.is_some()
            || restrictions.is_paused()
            || restrictions.write_error.is_some();
        let result = (step.begin() && !is_barred).then(|| work(step, stream));
        step.take_changes();
        step.commit();
        result
    }

    /// The oldest entries that wait for a stream. `step` holds nothing.
    pub fn read_outbox(step: &mut Step, name: &[u8]) -> Vec<Waiting> {
        let stream = step.key(name);
        step.with_stripe(stream.hash.stripe(), |step| step.read_outbox(stream))
    }

    /// Removes a stream's entries up to a number, and says whether it could. `step` holds nothing.
    pub fn trim_outbox(&self, step: &mut Step, name: &[u8], number: u64) -> bool {
        self.write_stream(step, name, |step, stream| step.trim_outbox(stream, number)).is_some()
    }

    /// With `is_asking`, the stream's slot may be one that is being imported. `step` holds nothing.
    pub fn take_in(
        &self,
        step: &mut Step,
        name: &[u8],
        entries: &[Waiting],
        is_asking: bool,
    ) -> Intake {
        let take_in = |step: &mut Step, stream: Key| {
            let routing = self.restrictions().routing.0.clone();
            step.set_writes(true);
            match routing.map(|routing| routing.of(stream.hash.slot())) {
                Some(Route::Migrating(_)) if step.exists(stream).is_ok_and(|exists| !exists) => {
                    let receipts = self.keyspace.outbox.receipts(|other| other == name).pop();
                    return Intake::Gone(receipts.map(|(_, it)| it).unwrap_or_default());
                }
                Some(Route::Here | Route::Migrating(_)) => {}
                Some(Route::Importing(_)) if is_asking => {}
                _ => return Intake::Refused,
            }
            step.take_in(stream, entries);
            Intake::Taken
        };
        self.write_stream(step, name, take_in).unwrap_or(Intake::Refused)
    }
}
