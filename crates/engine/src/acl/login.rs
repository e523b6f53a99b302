//! Which user a client is.

use std::sync::Arc;

use super::{Account, Acl, User};

/// A client's user, with its copy of that user's rights.
pub struct Login {
    /// It is authenticated and its user may do anything. The hot path looks at nothing else.
    pub(crate) needs_no_check: bool,
    pub account: Arc<Account>,
    pub user: Arc<User>,
    /// It has proved who it is, or has come while the default user asked for no proof.
    pub(crate) is_admitted: bool,
}

impl Login {
    pub(crate) fn new(account: &Arc<Account>, is_admitted: bool) -> Self {
        let (account, user) = (Arc::clone(account), account.user());
        let mut login = Self { needs_no_check: false, account, user, is_admitted };
        login.needs_no_check = login.is_authenticated() && login.user.may_do_anything;
        login
    }

    /// For work that is no client's.
    pub fn of_server(acl: &Acl) -> Self {
        Self::new(&acl.server, true)
    }

    pub(crate) fn of_newcomer(acl: &Acl) -> Self {
        let login = Self::new(&acl.default, false);
        Self { is_admitted: login.is_authenticated(), ..login }
    }

    #[inline(always)]
    pub fn is_authenticated(&self) -> bool {
        self.is_admitted || self.user.is_enabled && self.user.takes_any_password
    }
}
