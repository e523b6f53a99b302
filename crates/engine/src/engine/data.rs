//! Saving and loading all that a server stores: the keyspace, and the libraries of functions.

use keyspace::{Extras, Loaded, Policy, Result, Rules, Sink, Snapshot};
use rdb::{Chunk, Encoder, FileError};

use super::Engine;
use crate::observers::{Staging, Step};
use crate::scripting::functions::{Libraries, Source};

impl Engine {
    fn extras(&self, step: &Step) -> Extras {
        // In the middle of a step, the data is at no offset of the stream.
        let aux =
            if step.is_between_steps() { self.host.describe_position(self) } else { Vec::new() };
        Extras { aux, libraries: self.scripting.functions.sources() }
    }

    /// Starts a snapshot of the data as it is, unless one is running. Every stripe must be held.
    pub fn cut(&self, step: &mut Step) -> Option<Snapshot> {
        let extras = self.extras(step);
        step.cut(extras)
    }

    /// Writes the data as it is, with every stripe held throughout. A snapshot may be running.
    pub fn write_everything(&self, step: &Step, encoder: &mut Encoder, sink: &mut dyn Sink) {
        step.write_everything(self.extras(step), encoder, sink);
    }

    /// Drops the keys and the functions, without that counting as a change or being logged.
    pub fn drop_data(&self, step: &mut Step) {
        step.with_everything(|step| {
            step.flush(None);
            step.forget_changes();
            self.scripting.functions.clear();
        });
    }

    /// As [`Self::drop_data`], and XNOTIFY's rules and outbox go too.
    pub fn clear_for_loading(&self, step: &mut Step) {
        step.with_everything(|step| {
            self.drop_data(step);
            self.keyspace.set_rules(Rules::default());
            self.keyspace.clear_outbox();
            self.distrust_definitions();
        });
    }

    /// Adds a chunk of a snapshot, without events and without logging it.
    pub fn load(
        &self,
        step: &mut Step,
        chunk: &Chunk,
        policy: Policy,
    ) -> std::result::Result<Loaded, FileError> {
        step.load(chunk, policy, |source| {
            self.scripting.functions.change(|libraries, machine| {
                machine.load(libraries, source, policy.replace, Source::Stored).map(drop)
            })
        })
    }

    /// Replaces all the data with what has been staged, or fails and changes nothing. Every stripe
    /// must be held, and no loader be left. Nothing of it is logged.
    pub fn adopt(&self, step: &mut Step, staging: &Staging) -> Result {
        self.scripting.functions.change(|libraries, machine| {
            let mut new = Libraries::default();
            for source in &*staging.libraries.lock() {
                machine.load(&mut new, source, false, Source::Stored)?;
            }
            *libraries = new;
            Ok(())
        })?;
        step.adopt(staging);
        self.distrust_definitions();
        self.install_definitions(step);
        Ok(())
    }
}
