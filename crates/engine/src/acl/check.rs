//! Why a user may not run a command, and the words in which that is told.

use crate::command::Spec;

/// The first three are in the order in which a command is checked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Command,
    Key,
    Channel,
    Password,
    Certificate,
}

/// Of two, the greater has passed more checks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Denial {
    pub reason: Reason,
    /// Of the word that is refused.
    pub index: usize,
}

impl Denial {
    pub(crate) fn object<'a>(self, command: &Spec, words: &[&'a [u8]]) -> &'a [u8] {
        if self.reason == Reason::Command { command.name.as_bytes() } else { words[self.index] }
    }

    pub(crate) fn noun(self) -> &'static str {
        if self.reason == Reason::Key { "key" } else { "channel" }
    }

    /// As ACL DRYRUN tells it, with the key's or the channel's name.
    pub fn in_full(self, user: &[u8], command: &Spec, words: &[&[u8]]) -> Vec<u8> {
        let (verb, noun) = match self.reason {
            Reason::Command => ("run", "command"),
            _ => ("access", self.noun()),
        };
        let (before, after) = (format!(" has no permissions to {verb} the '"), format!("' {noun}"));
        [b"User ", user, before.as_bytes(), self.object(command, words), after.as_bytes()].concat()
    }
}
