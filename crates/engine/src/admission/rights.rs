//! Checking a client's command against its user's rights, and logging a refusal.

use std::sync::Arc;

use config::Access;
use keyspace::{Error, Result, quoted};
use stats::Stat;

use crate::acl::{Denial, Reason, Refusal};
use crate::command::{Registered, Spec, Traits};
use crate::context::Context;

impl Context<'_> {
    /// Whether the client may run a command, which must accept this many words.
    #[inline(never)]
    pub(crate) fn is_permitted(&self, called: Registered, words: &[&[u8]]) -> bool {
        self.client.login.is_authenticated() && self.client.login.user.check(called, words).is_ok()
    }

    /// What a log holds was allowed when it was written.
    #[inline]
    pub fn denial(&self, called: Registered, words: &[&[u8]]) -> Option<Denial> {
        let login = &self.client.login;
        if login.needs_no_check || self.step.source().is_replayed() {
            return None;
        }
        login.user.check(called, words).err()
    }

    /// Logs a denial, and gives its text.
    #[cold]
    fn report(&self, denial: Denial, command: &Spec, words: &[&[u8]]) -> String {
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

    pub fn refuse(&self, denial: Denial, called: Registered, words: &[&[u8]]) -> Error {
        self.client.handle.activity.last_command.set(u64::from(called.id) + 1);
        Error::coded(format!("NOPERM {}", self.report(denial, called.command, words)))
    }

    /// For a command as the client sends it.
    pub(crate) fn check_rights(&self, called: Registered, words: &[&[u8]]) -> Result {
        let access = self.config.enable_debug_command;
        let is_local = access == Access::Local && self.client.handle.origin.is_local;
        // Its handler would refuse too, but only after the rest of a transaction had run.
        if called.command.is(Traits::DEBUGS) && access != Access::Yes && !is_local {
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
        self.counters().of_command(called.id).rejected.add(1);
        false
    }

    /// Whether a selector that allows the running command also lets it read any key.
    pub fn may_read_every_key(&self, words: &[&[u8]]) -> bool {
        let login = &self.client.login;
        let mut readers = login.user.each().filter(|selector| selector.may_read_every_key());
        login.needs_no_check
            || self.step.source().is_replayed()
            || self
                .client
                .running
                .is_some_and(|called| readers.any(|it| it.check(called, words).is_ok()))
    }

    /// For a command that finds keys by itself: whether a selector that allows the running command
    /// also lets it read this key.
    pub fn may_read_key(&self, words: &[&[u8]], name: &[u8]) -> bool {
        let login = &self.client.login;
        let mut readers = login.user.each().filter(|selector| selector.may_read_key(name));
        login.needs_no_check
            || self
                .client
                .running
                .is_some_and(|called| readers.any(|it| it.check(called, words).is_ok()))
    }

    /// Refuses the running command unless one selector that allows it also lets it read every key with
    /// these prefixes, and with `writes` change them. Its first argument names what stands for the keys.
    pub fn check_prefixes(&self, prefixes: &[Box<[u8]>], writes: bool, words: &[&[u8]]) -> Result {
        let login = &self.client.login;
        let is_checked = !(login.needs_no_check || self.step.source().is_replayed());
        let Some(called) = self.client.running.filter(|_| is_checked) else { return Ok(()) };
        let mut selectors = login.user.each().filter(|it| it.check(called, words).is_ok());
        if selectors.any(|it| prefixes.iter().all(|prefix| it.allows_prefix(prefix, writes))) {
            return Ok(());
        }
        self.log_denial(Reason::Key, &login.account.name, words[1]);
        Err(Error::coded("NOPERM User does not have the required permissions to query the index"))
    }

    /// Whether the name by which a command was found counts here. Only a log may use a hidden one.
    #[inline]
    pub(crate) fn knows(&self, called: Registered) -> bool {
        !called.is_hidden || Arc::ptr_eq(&self.client.login.account, &self.engine.acl.server)
    }

    /// Counts a refusal of this client, and adds it to the log.
    #[cold]
    pub(super) fn log_denial(&self, reason: Reason, username: &[u8], object: &[u8]) {
        let (reason, stat) = match reason {
            Reason::Command => ("command", Stat::DeniedCommands),
            Reason::Key => ("key", Stat::DeniedKeys),
            Reason::Channel => ("channel", Stat::DeniedChannels),
            Reason::Password => ("auth", Stat::FailedLogins),
            Reason::Certificate => ("tls-cert", Stat::DeniedCertificates),
        };
        self.counters().add(stat, 1);
        let client = &self.client;
        let context = match (client.is_scripted, client.is_nested || client.transaction.is_some()) {
            (true, _) => "lua",
            (false, true) => "multi",
            (false, false) => "toplevel",
        };
        let refusal = Refusal::new(reason, context, object, username);
        let client = self.describe_client(&client.handle);
        self.engine.acl.log.add(refusal, client.trim_end().as_bytes(), self.config.acllog_max_len);
    }
}
