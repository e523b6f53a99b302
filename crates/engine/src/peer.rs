//! A connection as other threads see it: its signals, its limits, and what CLIENT LIST shows.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use parking_lot::Mutex;

use crate::acl::Account;
use crate::blocking::Waiter;
use crate::clock::unix_time;
use crate::config::OutputBufferLimit;
use crate::mailbox::Mailbox;
use crate::stats::{Counter, Counters, Stat};

/// The most memory that one client's watched keys may take, and likewise its subscriptions.
pub(crate) const MAX_NAME_BYTES: usize = 1 << 30;

/// Where a connection comes from.
#[derive(Clone, Default)]
pub struct Origin {
    pub address: String,
    pub local_address: String,
    pub descriptor: i32,
    pub is_unix_socket: bool,
    pub is_tls: bool,
    /// Over loopback or a Unix socket.
    pub is_local: bool,
    pub worker: usize,
    /// The common name in its verified TLS certificate, under `tls-auth-clients-user CN`.
    pub certificate_user: Option<String>,
}

/// Who is at the other end of a replication link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Primary,
    Replica,
}

/// What a client has said of itself, and other things that seldom change.
#[derive(Default)]
pub(crate) struct Profile {
    pub(crate) account: Option<Arc<Account>>,
    pub(crate) name: String,
    pub(crate) library_name: String,
    pub(crate) library_version: String,
    pub(crate) no_touch: bool,
    pub(crate) no_evict: bool,
    pub(crate) reads_replicas: bool,
    pub(crate) is_monitor: bool,
    pub(crate) waiter: Option<Arc<Waiter>>,
    /// It is blocked on something other than keys.
    pub(crate) awaits_promise: bool,
}

impl Profile {
    fn bytes(&self) -> usize {
        let names = self.name.len() + self.library_name.len() + self.library_version.len();
        names + self.waiter.as_ref().map_or(0, |waiter| waiter.bytes())
    }
}

/// Figures that only the connection's own task writes, or the courier that sends for it.
#[derive(Default)]
pub struct Activity {
    pub bytes_read: Counter,
    pub bytes_written: Counter,
    /// Read, but not run yet.
    pub input_bytes: Counter,
    /// Computed, but not taken by the socket yet.
    pub output_bytes: Counter,
    pub(crate) commands: Counter,
    pub(crate) last_active: Counter,
    /// The command's id plus one.
    pub(crate) last_command: Counter,
    pub(crate) db: Counter,
    /// The number of queued commands plus one, inside MULTI.
    pub(crate) queued: Counter,
    pub(crate) queued_bytes: Counter,
    pub(crate) watched: Counter,
    /// The memory of what it has left with the server: watched keys, subscriptions and prefixes.
    pub(crate) watched_bytes: Counter,
    pub(crate) subscribed_bytes: Counter,
    pub(crate) prefix_bytes: Counter,
    /// Not 0 from when a pause keeps its next command waiting until that has run.
    pub(crate) postponement: Counter,
    /// By [`crate::pubsub::Kind`].
    pub(crate) subscriptions: [Counter; 3],
}

pub struct Peer {
    pub id: u64,
    pub origin: Origin,
    pub activity: Activity,
    pub(crate) created: u64,
    pub(crate) profile: Mutex<Profile>,
    /// A key that it watches has changed.
    pub(crate) watch_broken: AtomicBool,
    pub(crate) mailbox: Mutex<Mailbox>,
    /// When its output passed the soft limit, or 0.
    over_soft_limit_since: AtomicU64,
    killed: AtomicBool,
    /// It closes once its replies are sent.
    leaving: AtomicBool,
    signalled: AtomicBool,
    waker: OnceLock<Waker>,
    pub(crate) link: OnceLock<Link>,
}

impl Peer {
    /// Has the connection's task look at its mailbox, its waiter and whether it was killed.
    pub(crate) fn signal(&self) {
        let is_news = !self.signalled.swap(true, AcqRel) || self.is_killed();
        if is_news && let Some(waker) = self.waker.get() {
            waker.wake_by_ref();
        }
    }

    #[inline(always)]
    pub fn is_signalled(&self) -> bool {
        self.signalled.load(Acquire)
    }

    pub(crate) fn clear_signal(&self) {
        self.signalled.swap(false, AcqRel);
    }

    /// Sets the task that signals wake.
    #[inline]
    pub fn wake_on_signal(&self, waker: &Waker) {
        self.waker.get_or_init(|| waker.clone());
    }

    /// Closes the connection, without sending what is pending.
    pub fn kill(&self) {
        self.killed.store(true, Release);
        let waiter = self.profile.lock().waiter.clone();
        if let Some(waiter) = waiter {
            waiter.abandon();
        }
        self.signal();
    }

    #[inline]
    pub fn is_killed(&self) -> bool {
        self.killed.load(Acquire)
    }

    pub(crate) fn leave(&self) {
        self.leaving.store(true, Release);
    }

    /// Whether a push could still reach it.
    pub(crate) fn takes_mail(&self) -> bool {
        !self.is_killed() && !self.leaving.load(Acquire)
    }

    /// Counts input that no session has read.
    pub fn note_heard(&self, bytes: usize) {
        self.activity.bytes_read.add(bytes as u64);
        self.activity.last_active.set(unix_time().as_millis() as u64);
    }

    pub fn link(&self) -> Option<Link> {
        self.link.get().copied()
    }

    pub fn is_subscribed(&self) -> bool {
        self.activity.subscriptions.iter().any(|count| count.get() > 0)
    }

    /// Kills the connection if this much unsent output breaks its limit.
    pub fn enforce(&self, limit: OutputBufferLimit, bytes: usize, by: &Counters) {
        let mut broken = limit.hard > 0 && bytes >= limit.hard;
        if limit.soft > 0 && bytes >= limit.soft {
            let now = unix_time().as_millis() as u64;
            let since = self.over_soft_limit_since.compare_exchange(0, now, Relaxed, Relaxed);
            let allowed = limit.soft_seconds.saturating_mul(1000);
            broken |= since.is_err_and(|since| now.saturating_sub(since) > allowed);
        } else {
            self.over_soft_limit_since.store(0, Relaxed);
        }
        if broken {
            self.kill_for_output(by);
        }
    }

    pub(crate) fn kill_for_output(&self, by: &Counters) {
        self.kill_for("its output buffer limit", Stat::OutputLimitDisconnections, by);
    }

    /// Closes a connection that is over a limit. Any thread may, whatever it holds.
    #[cold]
    pub(crate) fn kill_for(&self, limit: &str, stat: Stat, by: &Counters) {
        if !self.killed.swap(true, AcqRel) {
            by.add(stat, 1);
            let (id, address) = (self.id, &self.origin.address);
            tracing::warn!("Closing client id={id} addr={address}: it is over {limit}");
            self.signal();
        }
    }

    pub(crate) fn may_be_evicted(&self) -> bool {
        !self.profile.lock().no_evict && self.link().is_none()
    }

    /// The memory of the connection's state and buffers.
    pub(crate) fn buffer_bytes(&self) -> usize {
        let own = &self.activity;
        let buffers = [&own.input_bytes, &own.output_bytes, &own.queued_bytes];
        let names = [&own.watched_bytes, &own.subscribed_bytes, &own.prefix_bytes];
        let counted: u64 = buffers.into_iter().chain(names).map(Counter::get).sum();
        let profile_bytes = self.profile.lock().bytes();
        size_of::<(Self, crate::Session, crate::context::Context)>()
            + counted as usize
            + profile_bytes
            + self.mail_bytes()
    }
}

/// All open connections.
#[derive(Default)]
pub(crate) struct Peers {
    by_id: Mutex<BTreeMap<u64, Arc<Peer>>>,
    opened: AtomicUsize,
}

impl Peers {
    /// A peer that is not listed.
    pub(crate) fn create(&self, origin: Origin) -> Arc<Peer> {
        let peer = Peer {
            id: self.opened.fetch_add(1, Relaxed) as u64 + 1,
            origin,
            activity: Activity::default(),
            created: unix_time().as_millis() as u64,
            profile: Mutex::default(),
            watch_broken: AtomicBool::new(false),
            mailbox: Mutex::default(),
            over_soft_limit_since: AtomicU64::new(0),
            killed: AtomicBool::new(false),
            leaving: AtomicBool::new(false),
            signalled: AtomicBool::new(false),
            waker: OnceLock::new(),
            link: OnceLock::new(),
        };
        peer.activity.last_active.set(peer.created);
        Arc::new(peer)
    }

    /// Lists a peer, unless there are `most` already.
    pub(crate) fn admit(&self, peer: &Arc<Peer>, most: usize) -> bool {
        let mut peers = self.by_id.lock();
        peers.len() < most && peers.insert(peer.id, Arc::clone(peer)).is_none()
    }

    pub(crate) fn remove(&self, id: u64) {
        self.by_id.lock().remove(&id);
    }

    pub(crate) fn get(&self, id: u64) -> Option<Arc<Peer>> {
        self.by_id.lock().get(&id).cloned()
    }

    /// Those that have not been killed, oldest first.
    pub(crate) fn all(&self) -> Vec<Arc<Peer>> {
        self.by_id.lock().values().filter(|peer| !peer.is_killed()).cloned().collect()
    }
}
