//! Access control: who the users are, and what each may do.
//!
//! A [`User`] never changes. An [`Account`] holds its latest one, and each client keeps a copy that
//! it renews with its settings.

mod absent;
mod check;
mod file;
mod log;
mod login;
mod rename;
mod rule;
mod selector;
mod user;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::RwLock;

pub use self::check::{Denial, Reason};
pub(crate) use self::file::read_file;
pub use self::log::Log;
pub(crate) use self::log::Refusal;
pub use self::login::Login;
pub(crate) use self::rename::rename_commands;
use self::rule::{Fault, Vocabulary};
pub use self::selector::Selector;
pub use self::user::User;
use crate::command::Table;
use config::Config;
use keyspace::{Error, Result};

pub const DEFAULT_USER: &[u8] = b"default";
const MAX_USERS: usize = 100_000;
const MAX_NAME_BYTES: usize = 1024;

/// A user through all its changes. One that is deleted and made again is another account.
pub struct Account {
    pub name: Box<[u8]>,
    user: RwLock<Arc<User>>,
    is_deleted: AtomicBool,
}

impl Account {
    fn new(name: &[u8], user: User) -> Arc<Self> {
        let user = RwLock::new(Arc::new(user));
        Arc::new(Self { name: name.into(), user, is_deleted: AtomicBool::new(false) })
    }

    pub fn user(&self) -> Arc<User> {
        Arc::clone(&self.user.read())
    }

    fn set(&self, user: User) {
        *self.user.write() = Arc::new(user);
    }

    fn delete(&self) {
        self.set(User::default());
        self.is_deleted.store(true, Release);
    }

    pub(crate) fn is_deleted(&self) -> bool {
        self.is_deleted.load(Acquire)
    }
}

pub(crate) type Users = BTreeMap<Box<[u8]>, User>;

/// All users, and the log of their refusals.
pub struct Acl {
    accounts: RwLock<BTreeMap<Box<[u8]>, Arc<Account>>>,
    pub(crate) default: Arc<Account>,
    /// For work that is no client's. It is not listed, so nothing takes its rights away.
    pub(crate) server: Arc<Account>,
    pub log: Log,
}

impl Acl {
    /// The users that `requirepass` and the `user` directives describe.
    pub fn new(config: &Config, commands: &Table) -> std::result::Result<Self, String> {
        let users = file::read_directives(config, commands)?;
        let accounts: BTreeMap<_, _> = users
            .into_iter()
            .map(|(name, user)| (name.clone(), Account::new(&name, user)))
            .collect();
        Ok(Self {
            default: Arc::clone(&accounts[DEFAULT_USER]),
            accounts: RwLock::new(accounts),
            server: Account::new(b"(superuser)", User::unlimited(commands, b"")),
            log: Log::default(),
        })
    }

    pub fn account(&self, name: &[u8]) -> Option<Arc<Account>> {
        self.accounts.read().get(name).cloned()
    }

    /// Each user with its name, in the order of the names.
    pub fn users(&self) -> Vec<(Box<[u8]>, Arc<User>)> {
        self.accounts.read().iter().map(|(name, it)| (name.clone(), it.user())).collect()
    }

    /// Makes `requirepass` the default user's only password, or if it is empty asks for none.
    pub(crate) fn require_password(&self, password: &[u8]) {
        let _alone = self.accounts.write();
        let mut user = User::clone(&self.default.user());
        user.require_password(password);
        self.default.set(user);
    }
}

fn check_name(name: &[u8]) -> std::result::Result<(), Fault> {
    match name.len() {
        1..=MAX_NAME_BYTES if rule::is_one_word(name) => Ok(()),
        1..=MAX_NAME_BYTES => Err(Fault::SpaceInName),
        _ => Err(Fault::NameLength),
    }
}

/// Who could log in and run some command.
pub struct Entrants {
    /// A new connection needs no password.
    pub is_default_user_open: bool,
    /// And it may run the command.
    pub is_open_to_anyone: bool,
    /// The SHA-256 of each password of the users that may, with the default user's first.
    pub password_hashes: Vec<[u8; 32]>,
}

impl Acl {
    /// Makes or changes a user, by all of the rules or none.
    pub(crate) fn set_user(
        &self,
        name: &[u8],
        rules: &[&[u8]],
        config: &Config,
        commands: &Table,
    ) -> Result {
        let refuse = |fault: Fault| Error::message(fault.to_string());
        check_name(name).map_err(refuse)?;
        let vocabulary = Vocabulary::new(config, commands);
        let mut accounts = self.accounts.write();
        let account = accounts.get(name).cloned();
        let mut user = account.as_ref().map_or(User::new(vocabulary), |it| User::clone(&it.user()));
        user.apply(rules, vocabulary).map_err(|error| Error::message(error.for_client()))?;
        match account {
            Some(account) => account.set(user),
            None if accounts.len() == MAX_USERS => return Err(refuse(Fault::TooManyUsers)),
            None => _ = accounts.insert(name.into(), Account::new(name, user)),
        }
        Ok(())
    }

    /// Deletes the users that exist among these, and counts them.
    pub(crate) fn delete_users(&self, names: &[&[u8]]) -> Result<usize> {
        if names.contains(&DEFAULT_USER) {
            return Err(Error::message("The 'default' user cannot be removed"));
        }
        let mut accounts = self.accounts.write();
        let deleted: Vec<_> = names.iter().filter_map(|&name| accounts.remove(name)).collect();
        deleted.iter().for_each(|account| account.delete());
        Ok(deleted.len())
    }

    pub(crate) fn replace_users(&self, users: Users) {
        let mut accounts = self.accounts.write();
        let gone = accounts.extract_if(.., |name, _| !users.contains_key(name));
        gone.for_each(|(_, account)| account.delete());
        for (name, user) in users {
            match accounts.get(&name) {
                Some(account) => account.set(user),
                None => _ = accounts.insert(name.clone(), Account::new(&name, user)),
            }
        }
    }

    /// `name` is the command's declared name, whatever it has been renamed to.
    pub fn who_may_run(&self, commands: &Table, name: &str, most_passwords: usize) -> Entrants {
        let called = commands.declared_as(name.as_bytes());
        let words: Vec<_> = name.split('|').map(str::as_bytes).collect();
        let may_run = |user: &Arc<User>| {
            user.is_enabled && called.is_some_and(|called| user.check(called, &words).is_ok())
        };
        let (default, accounts) = (self.default.user(), self.accounts.read());
        let is_default_user_open = default.is_enabled && default.takes_any_password;
        let is_open_to_anyone = is_default_user_open && may_run(&default);
        let others = accounts.values().filter(|it| *it.name != *DEFAULT_USER).map(|it| it.user());
        let users = [default].into_iter().chain(others).filter(may_run);
        let password_hashes =
            users.flat_map(|it| it.passwords.clone()).take(most_passwords).collect();
        Entrants { is_default_user_open, is_open_to_anyone, password_hashes }
    }

    /// Whether a client must give a password to be the default user.
    pub fn default_user_needs_password(&self) -> bool {
        !self.default.user().takes_any_password
    }
}
