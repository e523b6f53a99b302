//! The state of a connection that only its own commands touch.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use keyspace::AofWatermark;
use parking_lot::Mutex;
use resp::Reply;
use stats::Counters;
use store::Conflict;

use crate::acl::Login;
use crate::args::Args;
use crate::clients::{ClientHandle, Waiter};
use crate::command::{ChannelKind, Registered, SavedCommand, Spec};
use crate::observers::Tracker;
use crate::restrictions::{LeaseProof, Restrictions, Routing};

/// What CLIENT REPLY has set.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Replies {
    #[default]
    On,
    Off,
    SkipThisAndNext,
    SkipThis,
}

/// All that a connection can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// More input, or a signal.
    Input,
    /// Its next turn, once the worker's other connections have had theirs.
    Turn,
    /// A stripe or the token. It must await [`crate::Connection::resolve`], and then go on at once.
    Lock(Conflict),
    /// A signal, or this long. A client that hangs up meanwhile is to be killed.
    Blocked(Option<Duration>),
    /// A signal, or this long. What the client has sent is run even if it hangs up meanwhile.
    Signal(Option<Duration>),
    /// This much of the AOF log to be durable, before its replies may leave.
    Aof(AofWatermark),
    /// The node's lease and its in-sync replicas, likewise.
    Lease(LeaseProof),
    /// Nothing more. It closes once its replies are sent.
    Close,
}

impl From<Conflict> for Wait {
    fn from(conflict: Conflict) -> Self {
        Self::Lock(conflict)
    }
}

/// The commands between MULTI and EXEC.
#[derive(Default)]
pub struct Transaction {
    pub(crate) queued: Vec<(Registered, SavedCommand)>,
    /// A command was refused while queueing.
    pub(crate) is_spoiled: bool,
}

impl Transaction {
    pub(crate) fn any(&self, mut test: impl FnMut(&Spec, Args) -> bool) -> bool {
        self.queued.iter().any(|(called, words)| words.with(|args| test(called.command, args)))
    }
}

/// What has come of running a blocked command again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Woken {
    Served,
    BlockedAgain { retry_at: Option<u64> },
}

/// The clients that a pause kept waiting until this client ended it.
pub(crate) struct Resumption {
    pub(crate) clients: Vec<Arc<ClientHandle>>,
    pub(crate) began_nanos: u64,
}

/// What a client has said of itself with REPLCONF, on its way to being a replica.
#[derive(Clone, Default)]
pub struct ReplicaHandshake {
    pub host: Option<String>,
    pub port: u16,
    /// It takes a snapshot that ends with a mark, instead of starting with its length.
    pub takes_marks: bool,
    /// It follows a change of the stream's id.
    pub takes_new_ids: bool,
    pub is_russet: bool,
    /// It has given a version of 9 or later, as Valkey does and Redis does not.
    pub reads_valkey_9: bool,
    pub only_snapshot: bool,
    /// With a filter, the snapshot has no keys, and has the functions only if this says so.
    pub filter: Option<bool>,
    /// It has sent SYNC, and so acknowledges nothing.
    pub is_mute: bool,
    /// In a cluster: who it is and which primary it wants, as `node:boot:primary`.
    pub member: Option<Vec<u8>>,
}

/// The half of a client that only its own commands touch. The other half is its [`ClientHandle`].
pub struct Client {
    pub handle: Arc<ClientHandle>,
    /// The connection closes once its replies are sent.
    pub closing: bool,
    pub login: Login,
    pub replies: Replies,
    pub is_subscribed: bool,
    /// ASKING applies to the next command.
    pub is_asking: bool,
    /// It has sent READONLY.
    pub reads_replicas: bool,
    /// It replays an AOF of Russet 0.1.0, whose commands must do what they did in that release.
    pub replays_release_0_1: bool,
    /// CLIENT CACHING applies to the next command.
    pub caching: bool,
    pub transaction: Option<Box<Transaction>>,
    /// Keys with their databases, and whether each was due but not yet removed when it was watched.
    pub(crate) watched: BTreeMap<(u32, Box<[u8]>), bool>,
    /// By [`ChannelKind`].
    pub(crate) subscriptions: [BTreeSet<Arc<[u8]>>; 3],
    pub tracker: Option<Arc<Tracker>>,
    pub replica_handshake: Option<Box<ReplicaHandshake>>,
    /// The value of the RESTORE that runs next, if it has been decoded before its stripe was taken.
    pub(crate) decoded_payload: Option<store::Entry>,

    // What keeps its next command waiting.
    pub(crate) waiter: Option<Arc<Waiter>>,
    pub(crate) deferred_reply: Option<Arc<Mutex<Option<Reply>>>>,
    pub(crate) resumption: Option<Box<Resumption>>,
    /// It closed its connection while a pause kept a command waiting, and so must pop nothing.
    pub(crate) left_during_pause: bool,
    /// In a cluster, what its replies so far rest on.
    pub(crate) lease: LeaseProof,

    // The running command.
    pub running: Option<Registered>,
    /// It is part of a transaction or a script, and so cannot block or be run again.
    pub is_nested: bool,
    /// It comes from a script.
    pub is_scripted: bool,
    /// It is a blocked command, which is being run again.
    pub(crate) woken: Option<Woken>,
    /// Eviction has had its turn for this command, and with what outcome.
    pub(crate) has_sought_room: bool,
    pub(crate) found_no_room: bool,
    /// Invalidations that came while a script took its keys, and so go before its reply.
    pub(crate) earlier_pushes: Vec<u8>,
    /// What monitors are to see of the running script's commands.
    pub(crate) script_lines: Vec<String>,
    /// Its worker's counters, while it runs on a thread that has left the worker.
    pub(crate) worker_counters: Option<Arc<Counters>>,

    // Its copies of what all share, as of `settings_version`, and what follows from them.
    pub(crate) settings_version: u64,
    pub restrictions: Arc<Restrictions>,
    /// In a cluster, that of the restrictions.
    pub routing: Option<Arc<Routing>>,
    /// There are restrictions that any command may meet.
    pub(crate) is_restricted: bool,
    /// A command with one of these flags needs checks all the same.
    pub(crate) checked_flags: u32,
    pub(crate) is_monitored: bool,
    /// A command that takes less is only counted.
    pub(crate) observed_nanos: u64,
    /// From this size of its request or its reply on, a command may belong in the command log.
    pub(crate) observed_bytes: usize,
    pub(crate) tracks_hot_keys: bool,
    /// `cluster-slot-stats-enabled` asks for the time or the bytes of its commands.
    pub(crate) counts_slots: bool,
    /// It has sent CLIENT CAPA REDIRECT, so a replica sends it to the primary.
    pub(crate) follows_redirects: bool,
    pub(crate) keeps_histograms: bool,
}

impl Client {
    pub(crate) fn new(
        handle: Arc<ClientHandle>,
        login: Login,
        restrictions: Arc<Restrictions>,
    ) -> Self {
        Self {
            handle,
            login,
            restrictions,
            closing: false,
            is_subscribed: false,
            is_asking: false,
            reads_replicas: false,
            replays_release_0_1: false,
            caching: false,
            left_during_pause: false,
            is_nested: false,
            is_scripted: false,
            has_sought_room: false,
            found_no_room: false,
            is_restricted: false,
            is_monitored: false,
            keeps_histograms: false,
            transaction: None,
            tracker: None,
            replica_handshake: None,
            decoded_payload: None,
            waiter: None,
            deferred_reply: None,
            resumption: None,
            running: None,
            woken: None,
            worker_counters: None,
            routing: None,
            replies: Replies::On,
            watched: BTreeMap::new(),
            subscriptions: Default::default(),
            lease: LeaseProof::default(),
            earlier_pushes: Vec::new(),
            script_lines: Vec::new(),
            settings_version: 0,
            checked_flags: 0,
            observed_nanos: 0,
            observed_bytes: 0,
            tracks_hot_keys: false,
            counts_slots: false,
            follows_redirects: false,
        }
    }

    /// In a cluster, that of its routing.
    pub(crate) fn tenure(&self) -> u64 {
        self.routing.as_ref().map_or(0, |routing| routing.tenure)
    }

    /// Takes up the user's latest rights, and says whether the client may stay.
    pub(crate) fn renew_login(&mut self) -> bool {
        let renewed = Login::new(&self.login.account, self.login.is_admitted);
        let has_changed = !Arc::ptr_eq(&renewed.user, &self.login.user);
        self.login = renewed;
        let Login { account, user, .. } = &self.login;
        let keeps = |kind: ChannelKind| {
            let mut names = self.subscriptions[kind as usize].iter();
            names.all(|name| user.allows_channel(kind, name))
        };
        !account.is_deleted() && (!has_changed || ChannelKind::ALL.into_iter().all(keeps))
    }
}
