//! Checking a client's command, and the words in which it is refused.

use crate::command::{Command, Registered};
use crate::config::Access;
use crate::context::Context;
use crate::engine::Engine;
use crate::error::{Error, Result, quoted};

/// The first three are in the order in which a command is checked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    Command,
    Key,
    Channel,
    Password,
    Certificate,
}

/// Of two, the greater has passed more checks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Denial {
    pub(crate) reason: Reason,
    /// Of the word that is refused.
    pub(crate) index: usize,
}

impl Denial {
    fn object<'a>(self, command: &Command, words: &[&'a [u8]]) -> &'a [u8] {
        if self.reason == Reason::Command { command.name.as_bytes() } else { words[self.index] }
    }

    fn noun(self) -> &'static str {
        if self.reason == Reason::Key { "key" } else { "channel" }
    }

    /// As ACL DRYRUN tells it, with the key's or the channel's name.
    pub(crate) fn in_full(self, user: &[u8], command: &Command, words: &[&[u8]]) -> Vec<u8> {
        let (verb, noun) = match self.reason {
            Reason::Command => ("run", "command"),
            _ => ("access", self.noun()),
        };
        let (before, after) = (format!(" has no permissions to {verb} the '"), format!("' {noun}"));
        [b"User ", user, before.as_bytes(), self.object(command, words), after.as_bytes()].concat()
    }
}

impl Engine {
    /// Whether a client's user may ask what a key is. Nothing is logged.
    pub fn lets_client_see(&self, id: u64, key: &[u8]) -> bool {
        let account = self.peers.get(id).and_then(|peer| peer.account());
        let asked = account.zip(self.commands.declared_as(b"type"));
        asked.is_some_and(|(account, called)| account.user().check(called, &[b"type", key]).is_ok())
    }
}

impl Context {
    /// Whether the client may run a command, which must accept this many words.
    #[inline(never)]
    pub(crate) fn is_permitted(&self, called: Registered, words: &[&[u8]]) -> bool {
        self.is_authenticated() && self.client.login.user.check(called, words).is_ok()
    }

    /// What a log holds was allowed when it was written.
    #[inline]
    pub(crate) fn denial(&self, called: Registered, words: &[&[u8]]) -> Option<Denial> {
        let login = &self.client.login;
        if login.needs_no_check || self.db.now().is_replaying() {
            return None;
        }
        login.user.check(called, words).err()
    }

    /// Logs a denial, and gives its text.
    #[cold]
    fn report(&self, denial: Denial, command: &Command, words: &[&[u8]]) -> String {
        let user = &self.client.login.account.name;
        self.log_denial(denial.reason, user, denial.object(command, words));
        match denial.reason {
            Reason::Command => {
                let (user, name) = (quoted(user), command.name);
                format!("User {user} has no permissions to run the '{name}' command")
            }
            _ => format!("No permissions to access a {}", denial.noun()),
        }
    }

    pub(crate) fn refuse(&self, denial: Denial, called: Registered, words: &[&[u8]]) -> Error {
        self.client.peer.activity.last_command.set(u64::from(called.id) + 1);
        Error::coded(format!("NOPERM {}", self.report(denial, called.command, words)))
    }

    /// For a command as the client sends it.
    pub(crate) fn check_rights(&self, called: Registered, words: &[&[u8]]) -> Result {
        let access = self.config.enable_debug_command;
        let is_local = access == Access::Local && self.client.peer.origin.is_local;
        // Its handler would refuse too, but only after the rest of a transaction had run.
        if called.command.name == "debug" && access != Access::Yes && !is_local {
            return Err(Error::message(
                "DEBUG command not allowed. If the enable-debug-command option is set to \"local\", \
                 you can run it from a local connection, otherwise you need to set this option in \
                 the configuration file, and then restart the server.",
            ));
        }
        self.denial(called, words).map_or(Ok(()), |denial| Err(self.refuse(denial, called, words)))
    }

    /// For a command that a script calls.
    #[inline]
    pub(crate) fn check_script_rights(&self, called: Registered, words: &[&[u8]]) -> Result {
        let Some(denial) = self.denial(called, words) else { return Ok(()) };
        let text = self.report(denial, called.command, words);
        Err(Error::message(format!("ACL failure in script: {text}")))
    }

    /// For a queued command at its turn in EXEC. If it may not run, that has been its reply.
    #[inline]
    pub(crate) fn recheck_rights(&mut self, called: Registered, words: &[&[u8]]) -> bool {
        let Some(denial) = self.denial(called, words) else { return true };
        self.report(denial, called.command, words);
        let lack = match denial.reason {
            Reason::Command => "execute the command or subcommand",
            Reason::Key => "touch the specified keys",
            _ => "access one of the channels used as arguments",
        };
        self.reply_error(&Error::coded(format!(
            "NOPERM ACLs rules changed between the moment the transaction was accumulated and the \
             EXEC call. This command is no longer allowed for the following reason: no permission \
             to {lack}"
        )));
        self.counters().commands[usize::from(called.id)].rejected.add(1);
        false
    }

    /// Whether a selector that allows the running command also lets it read any key.
    pub(crate) fn may_read_every_key(&self, words: &[&[u8]]) -> bool {
        let login = &self.client.login;
        let mut readers = login.user.each().filter(|selector| selector.may_read_every_key());
        login.needs_no_check
            || self.db.now().is_replaying()
            || self.running.is_some_and(|called| readers.any(|it| it.check(called, words).is_ok()))
    }
}
