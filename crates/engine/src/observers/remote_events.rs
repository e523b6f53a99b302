//! In a cluster: the keyspace events that go to other nodes, and those that come from them.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The events keep coming for this long after a client has asked, so that they do not stop between its
/// asking and its subscribing.
const LINGER: Duration = Duration::from_secs(1);
/// A client waits no longer than this for the other nodes.
const PATIENCE: Duration = Duration::from_secs(3);

/// Takes an event's channel and its message.
type Forward = Box<dyn Fn(&[u8], &[u8]) + Send + Sync>;

#[derive(Default)]
pub struct RemoteEvents {
    /// Some other node has a listener.
    sends: AtomicBool,
    forward: OnceLock<Forward>,
    /// The other nodes know that this one has a listener.
    hears: AtomicBool,
    /// When clients have first and last asked, without a long pause between.
    wanted: Mutex<Option<(Instant, Instant)>>,
}

impl RemoteEvents {
    /// Sets what sends an event to the nodes that listen. It runs under stripes.
    pub fn forward_with(&self, forward: impl Fn(&[u8], &[u8]) + Send + Sync + 'static) {
        assert!(self.forward.set(Box::new(forward)).is_ok(), "events go one way");
    }

    pub fn set_sends(&self, sends: bool) {
        self.sends.store(sends, SeqCst);
    }

    /// What takes this node's events, if any other node wants them.
    #[inline]
    pub(super) fn forward(&self) -> Option<&Forward> {
        self.forward.get().filter(|_| self.sends.load(Relaxed))
    }

    pub fn set_hears(&self, hears: bool) {
        self.hears.store(hears, SeqCst);
    }

    /// Whether a client is about to subscribe.
    pub fn is_wanted(&self) -> bool {
        self.wanted.lock().is_some_and(|(_, last)| last.elapsed() < LINGER)
    }

    /// Notes that a client is about to subscribe, and says whether it may do so now.
    pub(crate) fn want(&self) -> bool {
        let (mut wanted, now) = (self.wanted.lock(), Instant::now());
        let first = wanted.filter(|(_, last)| now - *last < LINGER).map_or(now, |(first, _)| first);
        *wanted = Some((first, now));
        self.hears.load(SeqCst) || now - first > PATIENCE
    }
}
