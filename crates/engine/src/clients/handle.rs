//! A connection as other threads see it: its signals, its limits, and what CLIENT LIST shows.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use config::OutputBufferLimit;
use keyspace::unix_time;
use parking_lot::Mutex;
use stats::{Counter, Counters, Stat};

use super::Waiter;
use super::pushes::Pushes;
use crate::acl::Account;

/// The most memory that one client's watched keys may take, and likewise its subscriptions.
pub const MAX_NAME_BYTES: usize = 1 << 30;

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
    /// It serves a request to the HTTP port, and so stays out of the figures that it reads.
    pub is_console: bool,
    pub worker: usize,
    /// The common name in its verified TLS certificate, under `tls-auth-clients-user CN`.
    pub certificate_user: Option<String>,
    /// The connection carries a question for all shards, which this user has asked on some node.
    pub asking_user: Option<Vec<u8>>,
}

/// Who is at the other end of a replication link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Primary,
    Replica,
}

/// What a client has said of itself, and other things that seldom change.
#[derive(Default)]
pub struct Profile {
    pub account: Option<Arc<Account>>,
    pub name: String,
    pub library_name: String,
    pub library_version: String,
    pub no_touch: bool,
    pub no_evict: bool,
    pub reads_replicas: bool,
    pub follows_redirects: bool,
    pub(crate) is_monitor: bool,
    pub waiter: Option<Arc<Waiter>>,
    /// It is blocked on something other than keys.
    pub(crate) awaits_deferred_reply: bool,
}

impl Profile {
    fn bytes(&self) -> usize {
        let names = self.name.len() + self.library_name.len() + self.library_version.len();
        names + self.waiter.as_ref().map_or(0, |waiter| waiter.bytes())
    }
}

/// Figures that only the connection's own task writes, or the push writer that sends for it.
#[derive(Default)]
pub struct Activity {
    pub bytes_read: Counter,
    pub bytes_written: Counter,
    /// Read, but not run yet.
    pub input_bytes: Counter,
    /// Computed, but not taken by the socket yet.
    pub output_bytes: Counter,
    pub commands: Counter,
    pub last_active: Counter,
    /// The command's id plus one.
    pub(crate) last_command: Counter,
    pub db: Counter,
    /// The number of queued commands plus one, inside MULTI.
    pub queued: Counter,
    pub(crate) queued_bytes: Counter,
    pub watched: Counter,
    /// The memory of what it has left with the server: watched keys, subscriptions and prefixes.
    pub(crate) watched_bytes: Counter,
    pub(crate) subscribed_bytes: Counter,
    pub(crate) prefix_bytes: Counter,
    /// Not 0 from when a pause keeps its next command waiting until that has run.
    pause: Counter,
    /// By [`crate::command::ChannelKind`].
    pub(crate) subscriptions: [Counter; 3],
}

/// The half of a client that any thread may use: to send it a push, to end its wait, to kill it, or
/// to describe it. The other half is [`crate::Client`].
pub struct ClientHandle {
    pub id: u64,
    pub origin: Origin,
    pub activity: Activity,
    pub created: u64,
    /// The memory of its state, which it has even when idle.
    pub(crate) fixed_bytes: Counter,
    pub profile: Mutex<Profile>,
    /// A key that it watches has changed.
    pub(crate) watch_broken: AtomicBool,
    pub(super) pushes: Mutex<Pushes>,
    /// When its output passed the soft limit, or 0.
    over_soft_limit_since: AtomicU64,
    killed: AtomicBool,
    /// It closes once its replies are sent.
    leaving: AtomicBool,
    signalled: AtomicBool,
    waker: OnceLock<Waker>,
    pub link: OnceLock<Link>,
}

/// The values of [`Activity::pause`].
const PAUSED: u64 = 1;
const RESUMING: u64 = 2;

impl ClientHandle {
    pub(crate) fn new(id: u64, origin: Origin) -> Self {
        let handle = Self {
            id,
            origin,
            activity: Activity::default(),
            created: unix_time().as_millis() as u64,
            fixed_bytes: Counter::default(),
            profile: Mutex::default(),
            watch_broken: AtomicBool::new(false),
            pushes: Mutex::default(),
            over_soft_limit_since: AtomicU64::new(0),
            killed: AtomicBool::new(false),
            leaving: AtomicBool::new(false),
            signalled: AtomicBool::new(false),
            waker: OnceLock::new(),
            link: OnceLock::new(),
        };
        handle.activity.last_active.set(handle.created);
        handle
    }

    pub fn account(&self) -> Option<Arc<Account>> {
        self.profile.lock().account.clone()
    }

    /// What it is blocked on, if on keys.
    pub fn waiter(&self) -> Option<Arc<Waiter>> {
        self.profile.lock().waiter.clone()
    }

    /// Whether it waits for a key, for replicas or the like, or for the end of a pause.
    pub fn is_blocked(&self) -> bool {
        let awaits_reply = self.profile.lock().awaits_deferred_reply;
        awaits_reply || self.is_paused() || self.waiter().is_some_and(|it| it.is_waiting())
    }

    /// A pause keeps its next command waiting.
    pub(crate) fn pause(&self) {
        self.activity.pause.set(PAUSED);
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        self.activity.pause.get() == PAUSED
    }

    /// It is about to try the command that a pause has kept waiting.
    pub(crate) fn resume(&self) {
        self.activity.pause.set(RESUMING);
    }

    /// Its connection has run a command, or has none that it could run.
    #[inline]
    pub(crate) fn end_turn(&self) {
        if self.activity.pause.get() == RESUMING {
            self.activity.pause.set(0);
        }
    }

    pub(crate) fn has_resumed(&self) -> bool {
        self.activity.pause.get() == 0 || self.is_killed()
    }

    /// Has the connection's task look at its pushes, its waiter and whether it was killed.
    pub fn signal(&self) {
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
        if let Some(waiter) = self.waiter() {
            waiter.abandon();
        }
        self.signal();
    }

    #[inline]
    pub fn is_killed(&self) -> bool {
        self.killed.load(Acquire)
    }

    pub fn leave(&self) {
        self.leaving.store(true, Release);
    }

    /// Whether a push could still reach it.
    pub(crate) fn takes_pushes(&self) -> bool {
        !self.is_killed() && !self.leaving.load(Acquire)
    }

    /// Counts input that no [`crate::Connection`] has read.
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

    /// The memory of its buffers, and of what it has left with the server.
    pub(crate) fn buffer_bytes(&self) -> usize {
        let own = &self.activity;
        let buffers = [&own.input_bytes, &own.output_bytes, &own.queued_bytes];
        let names = [&own.watched_bytes, &own.subscribed_bytes, &own.prefix_bytes];
        let counted: u64 = buffers.into_iter().chain(names).map(Counter::get).sum();
        let profile_bytes = self.profile.lock().bytes();
        self.fixed_bytes.get() as usize + counted as usize + profile_bytes + self.push_bytes()
    }
}
