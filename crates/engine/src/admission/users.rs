//! Logging in, and changing users while clients are logged in as them.

use std::collections::BTreeMap;
use std::sync::Arc;

use keyspace::{Error, Result};

use crate::acl::{Login, Reason, read_file};
use crate::context::Context;
use crate::engine::Engine;

impl Engine {
    /// Replaces all users with those of an ACL file, or changes nothing. The error starts with
    /// `name`, and holds no password.
    pub fn load_users(&self, name: &str, text: &[u8]) -> std::result::Result<(), String> {
        self.acl.replace_users(read_file(name, text, &self.config(), &self.commands)?);
        Ok(())
    }

    /// Whether a client's user may run the command that is declared under `name`, such as
    /// `slowlog|get`, with these arguments. Nothing is logged.
    pub fn lets_client_run(&self, id: u64, name: &str, arguments: &[&[u8]]) -> bool {
        let words: Vec<_> =
            name.split('|').map(str::as_bytes).chain(arguments.iter().copied()).collect();
        let account = self.clients.get(id).and_then(|handle| handle.account());
        let asked = account.zip(self.commands.declared_as(name.as_bytes()));
        asked.is_some_and(|(account, called)| account.user().check(called, &words).is_ok())
    }
}

impl Context<'_> {
    fn set_login(&mut self, login: Login) {
        self.client.handle.profile.lock().account = Some(Arc::clone(&login.account));
        self.client.login = login;
    }

    /// Makes the client the default user, as it was when it came.
    pub fn log_out(&mut self) {
        self.set_login(Login::of_newcomer(&self.engine.acl));
    }

    /// Makes a new client the user that its certificate names, or else the default one.
    pub(crate) fn greet(&mut self) {
        self.log_out();
        if let Some(name) = &self.client.handle.origin.asking_user {
            match self.engine.acl.account(name).filter(|it| it.user().is_enabled) {
                Some(account) => self.set_login(Login::new(&account, true)),
                None => self.client.handle.kill(),
            }
            return;
        }
        let Some(name) = self.client.handle.origin.certificate_user.clone() else { return };
        match self.engine.acl.account(name.as_bytes()).filter(|it| it.user().is_enabled) {
            Some(account) => self.set_login(Login::new(&account, true)),
            None => self.log_denial(Reason::Certificate, name.as_bytes(), name.as_bytes()),
        }
    }

    /// `command` is the word that ACL LOG is to show for a failure.
    pub fn log_in(&mut self, command: &[u8], name: &[u8], password: &[u8]) -> Result {
        let account = self.engine.acl.account(name);
        // An unknown name costs a hash too, so that the time does not tell which names exist.
        let is_right = account.as_ref().map(|it| it.user()).unwrap_or_default().accepts(password);
        let Some(account) = account.filter(|_| is_right) else {
            self.log_denial(Reason::Password, name, command);
            return Err(Error::coded(
                "WRONGPASS invalid username-password pair or user is disabled.",
            ));
        };
        self.set_login(Login::new(&account, true));
        Ok(())
    }

    /// Makes or changes a user, by all of the rules or none.
    pub fn set_user(&mut self, name: &[u8], rules: &[&[u8]]) -> Result {
        self.engine.acl.set_user(name, rules, self.config, &self.engine.commands)?;
        self.review_clients();
        Ok(())
    }

    /// Deletes the users that exist among these, and counts them.
    pub fn delete_users(&mut self, names: &[&[u8]]) -> Result<usize> {
        let deleted = self.engine.acl.delete_users(names)?;
        self.review_clients();
        Ok(deleted)
    }

    /// As [`Engine::load_users`], while there are clients.
    pub fn load_users(&mut self, name: &str, text: &[u8]) -> std::result::Result<(), String> {
        self.engine.load_users(name, text)?;
        self.review_clients();
        Ok(())
    }

    /// Closes the clients of deleted users, and subscribers that have lost a channel.
    fn review_clients(&mut self) {
        self.engine.keyspace.announce_change();
        // This client is to get its reply before it is closed.
        self.client.closing |= !self.client.renew_login();
        let mut users = BTreeMap::new();
        for handle in self.engine.clients.all().iter().filter(|it| it.id != self.client.handle.id) {
            let Some(account) = handle.account() else { continue };
            if account.is_deleted() {
                handle.kill();
            } else if handle.is_subscribed() {
                users.insert(handle.id, account.user());
                // It checks for itself a subscription that it is making just now.
                handle.signal();
            }
        }
        let barred = self.engine.audience.channels.barred(|handle, kind, name| {
            users.get(&handle.id).is_some_and(|user| !user.allows_channel(kind, name))
        });
        barred.iter().for_each(|handle| handle.kill());
    }
}
