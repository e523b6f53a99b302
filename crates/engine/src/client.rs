//! The state of a connection that only its own commands touch.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use crate::acl::Login;
use crate::blocking::Waiter;
use crate::commands::transaction::{Transaction, Watched};
use crate::peer::Peer;
use crate::postponement::Resumption;
use crate::promise::Answer;
use crate::tracking::Tracker;

/// What CLIENT REPLY has set.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Replies {
    #[default]
    On,
    Off,
    SkipThisAndNext,
    SkipThis,
}

pub struct Client {
    pub peer: Arc<Peer>,
    /// The connection closes once its replies are sent.
    pub closing: bool,
    /// What the program keeps for it.
    pub attachment: Option<Box<dyn Any + Send + Sync>>,
    /// It is a connection's, and not one of the server's own threads'.
    pub(crate) is_connected: bool,
    pub(crate) login: Login,
    pub(crate) replies: Replies,
    pub(crate) subscribed: bool,
    /// ASKING applies to the next command.
    pub(crate) is_asking: bool,
    /// It has sent READONLY.
    pub(crate) reads_replicas: bool,
    /// The command is part of a transaction or a script, and so cannot block or be run again.
    pub(crate) nested: bool,
    /// The command comes from a script.
    pub(crate) scripted: bool,
    pub(crate) waiter: Option<Arc<Waiter>>,
    pub(crate) promised: Option<Arc<Answer>>,
    pub(crate) resumption: Option<Box<Resumption>>,
    pub(crate) transaction: Option<Box<Transaction>>,
    pub(crate) watched: Watched,
    /// By [`crate::pubsub::Kind`].
    pub(crate) subscriptions: [BTreeSet<Arc<[u8]>>; 3],
    pub(crate) tracker: Option<Arc<Tracker>>,
    /// It closed its connection while a pause kept a command waiting, and so must pop nothing.
    pub(crate) left_during_pause: bool,
    /// CLIENT CACHING applies to the next command.
    pub(crate) caching: bool,
    /// Invalidations that came while a script took its keys, and so go before its reply.
    pub(crate) earlier_pushes: Vec<u8>,
    /// Since when it has been waiting for a snapshot that its writes have outrun.
    pub(crate) throttled_since: Option<Instant>,
    /// What monitors are to see of the running script's commands.
    pub(crate) script_lines: Vec<String>,
}

impl Client {
    pub(crate) fn new(peer: Arc<Peer>, login: Login) -> Self {
        Self {
            peer,
            closing: false,
            attachment: None,
            is_connected: false,
            login,
            replies: Replies::On,
            subscribed: false,
            is_asking: false,
            reads_replicas: false,
            nested: false,
            scripted: false,
            waiter: None,
            promised: None,
            resumption: None,
            transaction: None,
            watched: Watched::default(),
            subscriptions: Default::default(),
            tracker: None,
            left_during_pause: false,
            caching: false,
            earlier_pushes: Vec::new(),
            throttled_since: None,
            script_lines: Vec::new(),
        }
    }
}
