//! The XNOTIFY rules in a cluster that belong to a slot, and move with it.

use std::sync::Arc;

use keyspace::{Error, Result, small_form_limits};
use store::{Entry, Key, Stream};

use crate::command::SavedCommand;
use crate::context::{Caller, Context};
use crate::engine::Engine;
use crate::observers::Step;

impl Engine {
    pub fn slots_with_rules(&self) -> Vec<u16> {
        let rules = self.keyspace.rules();
        rules.all().iter().filter(|rule| !rule.is_cluster_wide).map(|rule| rule.slot()).collect()
    }

    /// Whether a stream has a rule that belongs to its slot.
    pub fn is_rule_stream(&self, name: &[u8]) -> bool {
        self.keyspace.rules().of_stream(0, name).is_some_and(|rule| !rule.is_cluster_wide)
    }

    /// Adds those of another node's rules whose streams have none. `step` is alone with the keyspace.
    pub fn add_rules_in(self: &Arc<Self>, step: &mut Step, slot: u16, encoded: &[u8]) -> Result {
        for rule in self.keyspace.decode_rules(encoded)?.in_slot(slot).all() {
            if self.keyspace.rules().of_stream(0, &rule.stream).is_none() {
                let arguments = rule.words();
                let mut words: Vec<&[u8]> = vec![b"XNOTIFY"];
                words.extend(arguments.iter().map(Vec::as_slice));
                self.run_own(step, &words)?;
            }
        }
        Ok(())
    }

    /// `step` is alone with the keyspace.
    pub fn drop_rules_in(self: &Arc<Self>, step: &mut Step, slot: u16) -> Result {
        let rules = self.keyspace.rules().in_slot(slot);
        rules
            .all()
            .iter()
            .try_for_each(|rule| self.run_own(step, &[b"XNOTIFY", b"DELETE", &rule.stream]))
    }

    /// Runs and logs a command of the server's own. `step` is alone with the keyspace.
    pub fn run_own(self: &Arc<Self>, step: &mut Step, words: &[&[u8]]) -> Result {
        let called = self.commands.called_by(words).ok_or(Error::Syntax)?;
        if !called.command.accepts(words.len()) {
            return Err(Error::Arity(called.command.name));
        }
        let saved = SavedCommand::new(called.command, words, step.placement());
        saved.with(|args| Caller::of_server(self, step).with(step).run_handler(called, args))
    }
}

impl Context<'_> {
    /// While a slot moves, both nodes record its events. This adds those from here to the stream
    /// that arrives, or the other way round if the one here has readers. Says whether both are streams.
    pub fn merge_recorded(&mut self, key: Key, arrived: &mut Entry) -> Result<bool> {
        let (now, limits) = (self.step.now().0, small_form_limits(self.config).stream);
        let mut here = self.step.quiet_key_mut(key)?.copy(key);
        let here = here.as_mut().and_then(Entry::get_mut::<Stream>);
        let Some((first, second)) = arrived.get_mut::<Stream>().zip(here) else { return Ok(false) };
        if second.groups().len() > 0 {
            std::mem::swap(first, second);
        }
        for entry in second.entries().iter() {
            let words: Vec<_> = entry.fields.flat_map(|(name, value)| [name, value]).collect();
            let id = first.entries().next_id(now);
            first.append(
                id.ok_or(Error::message("the stream has used its last id"))?,
                &words,
                limits,
            )?;
        }
        Ok(true)
    }
}
