//! Which user a client is.

use std::sync::Arc;

use super::{Account, Acl, Reason, User};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::peer::Peer;
use crate::pubsub::Kind;

pub(crate) struct Login {
    /// It is authenticated and its user may do anything. The hot path looks at nothing else.
    pub(crate) needs_no_check: bool,
    pub(crate) account: Arc<Account>,
    pub(crate) user: Arc<User>,
    /// It has proved who it is, or has come while the default user asked for no proof.
    is_admitted: bool,
}

impl Login {
    fn new(account: &Arc<Account>, is_admitted: bool) -> Self {
        let (account, user) = (Arc::clone(account), account.user());
        let mut login = Self { needs_no_check: false, account, user, is_admitted };
        login.needs_no_check = login.is_authenticated() && login.user.may_do_anything;
        login
    }

    /// For work that is no client's.
    pub(crate) fn of_server(acl: &Acl) -> Self {
        Self::new(&acl.server, true)
    }

    pub(crate) fn of_newcomer(acl: &Acl) -> Self {
        let login = Self::new(&acl.default, false);
        Self { is_admitted: login.is_authenticated(), ..login }
    }

    #[inline(always)]
    pub(crate) fn is_authenticated(&self) -> bool {
        self.is_admitted || self.user.is_enabled && self.user.takes_any_password
    }
}

impl Peer {
    pub(crate) fn account(&self) -> Option<Arc<Account>> {
        self.profile.lock().account.clone()
    }
}

impl Context {
    fn set_login(&mut self, login: Login) {
        self.client.peer.profile.lock().account = Some(Arc::clone(&login.account));
        self.client.login = login;
    }

    /// Makes the client the default user, as it was when it came.
    pub(crate) fn log_out(&mut self) {
        self.set_login(Login::of_newcomer(&self.engine.acl));
    }

    /// Makes a new client the user that its certificate names, or else the default one.
    pub(crate) fn greet(&mut self) {
        self.log_out();
        let Some(name) = self.client.peer.origin.certificate_user.clone() else { return };
        match self.engine.acl.account(name.as_bytes()).filter(|it| it.user().is_enabled) {
            Some(account) => self.set_login(Login::new(&account, true)),
            None => self.log_denial(Reason::Certificate, name.as_bytes(), name.as_bytes()),
        }
    }

    /// `command` is the word that ACL LOG is to show for a failure.
    pub(crate) fn log_in(&mut self, command: &[u8], name: &[u8], password: &[u8]) -> Result {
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

    /// Takes up the user's latest rights, and says whether the client may stay.
    pub(crate) fn renew_login(&mut self) -> bool {
        let renewed = Login::new(&self.client.login.account, self.client.login.is_admitted);
        let has_changed = !Arc::ptr_eq(&renewed.user, &self.client.login.user);
        self.client.login = renewed;
        let Login { account, user, .. } = &self.client.login;
        let keeps = |kind: Kind| {
            let mut names = self.client.subscriptions[kind as usize].iter();
            names.all(|name| user.allows_channel(kind, name))
        };
        !account.is_deleted() && (!has_changed || Kind::ALL.into_iter().all(keeps))
    }
}
