//! Rules in a cluster, where each belongs to a slot and moves with it.

use store::{Entry, Key, Stream, slot_of_pattern};

use super::{Rule, Rules};
use crate::context::Context;
use crate::effects::Record;
use crate::engine::Engine;
use crate::error::{Error, Result};

impl Rule {
    pub(crate) fn check_slot(&self) -> Result {
        if slot_of_pattern(&self.pattern) == Some(self.hash.slot()) {
            return Ok(());
        }
        Err(Error::coded(
            "CROSSSLOT A rule's pattern and stream must share a hash tag, with no wildcard in it or \
             before it",
        ))
    }
}

impl Engine {
    pub fn slots_with_rules(&self) -> Vec<u16> {
        self.rules().0.iter().map(|rule| rule.hash.slot()).collect()
    }

    fn rules_in(&self, slot: u16) -> Rules {
        Rules(self.rules().0.iter().filter(|rule| rule.hash.slot() == slot).cloned().collect())
    }

    pub fn encode_rules_in(&self, slot: u16) -> Vec<u8> {
        self.rules_in(slot).encode()
    }

    pub fn is_rule_stream(&self, name: &[u8]) -> bool {
        self.rules().search(0, name).is_ok()
    }
}

impl Context {
    /// Adds those of another node's rules whose streams have none. The caller is alone.
    pub fn add_rules_in(&mut self, slot: u16, encoded: &[u8]) -> Result {
        for rule in Rules::decode(encoded, &self.config)?.0 {
            if rule.hash.slot() == slot && !self.engine.is_rule_stream(&rule.stream) {
                let mut command = resp::Reply::unlimited();
                Record::write(&mut command, |record| rule.write(record));
                let mut words = super::first_record(command.buffer())?.0;
                words[0] = b"XNOTIFY";
                self.run_own(&words)?;
            }
        }
        Ok(())
    }

    /// The caller is alone.
    pub fn drop_rules_in(&mut self, slot: u16) -> Result {
        let rules = self.engine.rules_in(slot);
        rules.0.iter().try_for_each(|rule| self.run_own(&[b"XNOTIFY", b"DELETE", &rule.stream]))
    }

    /// While a slot moves, both nodes record its events. This adds those from here to the stream
    /// that arrives, or the other way round if the one here has readers. Says whether both are streams.
    pub(crate) fn merge_recorded(&mut self, key: Key, arrived: &mut Entry) -> Result<bool> {
        let (now, limits) = (self.db.now().0, self.config.limits().stream);
        let mut here = self.db.quiet_slot(key)?.copy(key);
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
