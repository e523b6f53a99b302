//! What a reply waits for in a cluster: the lease, and in strong mode the in-sync replicas.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use engine::LeaseProof;
use nix::time::ClockId;
use tokio::sync::Notify;

/// Added to the node timeout, within which a silent replica is put out of the in-sync set.
const GRACE: Duration = Duration::from_secs(2);

/// Holds a cluster node's replies back until they are safe to send.
pub struct Gate {
    /// In nanoseconds of [`lease_clock`].
    lease: AtomicU64,
    /// Rises when this node stops being a primary. No reply of an earlier tenure may leave.
    tenure: AtomicU64,
    /// The first step of the replication log that a reply may not show.
    pub(crate) readable: AtomicU64,
    /// The first step that a reply may not acknowledge.
    pub(crate) writable: AtomicU64,
    moved: Notify,
}

/// A clock that goes on while the machine is suspended.
pub fn lease_clock() -> Duration {
    ClockId::CLOCK_BOOTTIME.now().map_or(Duration::MAX, Duration::from)
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            lease: AtomicU64::new(0),
            tenure: AtomicU64::new(1),
            readable: AtomicU64::new(u64::MAX),
            writable: AtomicU64::new(u64::MAX),
            moved: Notify::new(),
        }
    }
}

impl Gate {
    /// Whether replies may leave, if that can be told yet.
    #[inline]
    pub fn verdict(&self, proof: LeaseProof) -> Option<bool> {
        let limit = if proof.has_changed { &self.writable } else { &self.readable };
        let is_open = proof.replication_watermark < limit.load(SeqCst)
            && (!proof.needs_lease
                || lease_clock() < Duration::from_nanos(self.lease.load(SeqCst)));
        // Read last, as the end of a tenure opens the limits.
        if proof.tenure == self.tenure() { is_open.then_some(true) } else { Some(false) }
    }

    pub async fn pass(&self, proof: LeaseProof, node_timeout: u64) -> bool {
        let decided = async {
            loop {
                let moved = self.moved.notified();
                match self.verdict(proof) {
                    Some(verdict) => return verdict,
                    None => moved.await,
                }
            }
        };
        let patience = Duration::from_millis(node_timeout).saturating_add(GRACE);
        tokio::time::timeout(patience, decided).await.unwrap_or(false)
    }

    pub fn tenure(&self) -> u64 {
        self.tenure.load(SeqCst)
    }

    pub fn end_tenure(&self) {
        self.tenure.fetch_add(1, SeqCst);
        self.wake();
    }

    pub fn set_lease(&self, until: Duration) {
        let until = until.as_nanos().try_into().unwrap_or(u64::MAX);
        if Duration::from_nanos(self.lease.swap(until, SeqCst)) <= lease_clock() {
            self.wake();
        }
    }

    pub(crate) fn reset(&self, limit: u64) {
        self.writable.store(limit, SeqCst);
        self.readable.store(limit, SeqCst);
        self.wake();
    }

    pub(crate) fn wake(&self) {
        self.moved.notify_waiters();
    }
}
