//! The list of what would not arrive.

use std::collections::BTreeMap;

use analyzer::text::count;

use crate::error::{Error, Result};
use crate::progress::{Progress, keys};

const MAX_EXAMPLES: usize = 3;

#[derive(Default)]
struct Tally {
    count: u64,
    examples: Vec<String>,
}

#[derive(Default)]
pub struct Findings {
    /// How many keys have been looked at.
    pub keys: u64,
    /// By what they are.
    obstacles: BTreeMap<String, Tally>,
    /// Obstacles of which there is nothing to count.
    refusals: Vec<String>,
    /// What the operator should know, and does not stop the move.
    pub notes: Vec<String>,
    /// The commands that make the source's search indexes.
    pub index_commands: Vec<Vec<search::Name>>,
}

impl Findings {
    pub fn add(&mut self, what: String, count: u64, examples: impl IntoIterator<Item = String>) {
        let tally = self.obstacles.entry(what).or_default();
        tally.count += count;
        tally.examples.extend(examples.into_iter().take(MAX_EXAMPLES - tally.examples.len()));
    }

    /// Adds things that all have names, if there are any.
    pub fn add_all(&mut self, what: &str, names: Vec<String>) {
        if !names.is_empty() {
            self.add(what.into(), names.len() as u64, names);
        }
    }

    pub fn refuse(&mut self, sentence: String) {
        if !self.refusals.contains(&sentence) {
            self.refusals.push(sentence);
        }
    }

    /// Adds those of another shard, which has the same indexes.
    pub fn merge(&mut self, other: Self) {
        self.keys += other.keys;
        other.obstacles.into_iter().for_each(|(what, it)| self.add(what, it.count, it.examples));
        other.refusals.into_iter().for_each(|sentence| self.refuse(sentence));
        if self.index_commands.is_empty() {
            self.index_commands = other.index_commands;
        }
    }

    /// Prints them, and fails if there is an obstacle.
    pub fn report(&self, progress: &Progress) -> Result<()> {
        self.notes.iter().for_each(|note| progress.say(format!("Note: {note}")));
        if self.obstacles.is_empty() && self.refusals.is_empty() {
            progress.say(format!("Checked {}: everything can arrive.", keys(self.keys)));
            return Ok(());
        }
        progress.say(format!("Checked {}. These stand in the way:", keys(self.keys)));
        self.refusals.iter().for_each(|sentence| progress.say(format!("- {sentence}")));
        for (what, tally) in &self.obstacles {
            let examples = tally.examples.join(", ");
            let more = if tally.count > tally.examples.len() as u64 { ", ..." } else { "" };
            progress.say(format!("- {what}: {} ({examples}{more})", count(tally.count)));
        }
        Err(Error::Failed("the check has failed, and has changed nothing".into()))
    }
}
