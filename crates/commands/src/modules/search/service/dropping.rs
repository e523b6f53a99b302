//! Dropping an index together with its documents: on request, or when a TEMPORARY one has been idle.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use engine::Engine;
use engine::prelude::*;
use keyspace::{Logs, threads};

use super::Service;
use super::indexers::now;
use super::roster::Listed;

impl Service {
    /// Drops a TEMPORARY index with its documents, if its time is up.
    pub(super) fn drop_if_idle(&self, listed: &Listed, engine: &Arc<Engine>) {
        if is_idle(listed) && may_write(engine) {
            engine
                .background_step()
                .alone(|step| self.drop_if_still_idle(&listed.name, engine, step));
        }
    }

    fn drop_if_still_idle(&self, name: &[u8], engine: &Engine, step: &mut Step) {
        let Ok(listed) = self.find(name) else { return };
        if !(is_idle(&listed) && may_write(engine) && step.refresh_mode()) {
            return;
        }
        let mut log = |step: &mut Step, words: &[&[u8]]| {
            step.log_encoded(Logs::all(), 1, |out| out.bulks(words))
        };
        step.set_writes(true);
        if let Err(error) = self.drop_with_documents(&listed, step, &mut log) {
            tracing::warn!("Cannot drop the temporary index '{}': {error}", name.escape_ascii());
        }
        step.take_changes();
    }

    /// Every stripe must be held. `log` gets the commands that do the same.
    pub(in crate::modules::search) fn drop_with_documents(
        &self,
        listed: &Listed,
        step: &mut Step,
        log: &mut dyn FnMut(&mut Step, &[&[u8]]),
    ) -> Result {
        listed.delete_documents(step, log)?;
        self.change(step, |catalog| catalog.drop_index(&listed.name))?;
        step.count_change();
        log(step, &[b"FT.DROPINDEX", &listed.name]);
        Ok(())
    }
}

impl Listed {
    /// As [`Service::drop_with_documents`], but the index stays.
    pub(in crate::modules::search) fn delete_documents(
        &self,
        step: &mut Step,
        log: &mut dyn FnMut(&mut Step, &[&[u8]]),
    ) -> Result {
        step.leave_notes();
        self.scan_all_held(step);
        let snapshot = self.running.index.catch_up(&mut Unhurried, 0).map_err(Error::of)?;
        step.within(0, |step| {
            snapshot.keys().try_for_each(|name| {
                let key = step.key(name);
                if step.key_mut(key)?.delete() {
                    log(step, &[b"DEL", name]);
                }
                Ok(())
            })
        })
    }
}

fn is_idle(listed: &Listed) -> bool {
    let idle_millis = now().saturating_sub(listed.running.used.load(Relaxed));
    let has_new_writes =
        || listed.running.index.backlog_notes() > 0 || listed.running.scan.is_running();
    listed.schema().idle_seconds.is_some_and(|seconds| idle_millis / 1000 >= seconds)
        && !has_new_writes()
}

fn may_write(engine: &Engine) -> bool {
    let restrictions = engine.restrictions();
    // No node of a cluster knows how long an index has been idle on all.
    !(engine.config().cluster_enabled
        || restrictions.loading
        || restrictions.replica.is_some()
        || restrictions.is_paused())
}

/// For catching up without a time limit, on a thread that may block.
struct Unhurried;

impl search::Host for Unhurried {
    fn check_time(&mut self) -> search::Result {
        Ok(())
    }

    fn expect_long(&mut self) -> search::Result {
        threads::leave_worker();
        Ok(())
    }

    fn read(&mut self, _: &[u8], _: &mut dyn FnMut(search::Document)) {
        unreachable!("catching up reads no key");
    }
}
