//! The thread that syncs the append-only file, and answers WAITAOF.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

use config::Config;
use engine::{DeferredReply, Engine};
use parking_lot::MutexGuard;
use resp::Reply;

use super::Aof;
use crate::Replicas;

/// How often the records that no reply waits for are written, and a failed write is tried again.
pub(super) const TICK: Duration = Duration::from_millis(100);
const SECOND: Duration = Duration::from_secs(1);

/// What WAITAOF asks for.
pub struct SyncRequest {
    pub sequence: u64,
    pub local: bool,
    pub replicas: usize,
    /// How much of the stream those must have.
    pub offset: u64,
    pub deadline: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Syncer {
    policy: &'static str,
    rests_during_jobs: bool,
    resting: bool,
    rung: bool,
    waiting: Vec<(SyncRequest, DeferredReply)>,
}

impl Syncer {
    pub(super) fn configure(&mut self, config: &Config) {
        self.policy = config.appendfsync;
        self.rests_during_jobs = config.no_appendfsync_on_rewrite;
    }

    pub(super) fn always(&self) -> bool {
        self.policy == "always" && !self.resting
    }
}

impl Aof {
    pub(super) fn ring(&self, mut syncer: MutexGuard<Syncer>) {
        syncer.rung = true;
        self.bell.notify_one();
    }

    pub(crate) fn stop(&self) {
        self.stopping.store(true, Release);
        self.wake_writer();
        self.ring(self.syncer.lock());
    }

    /// Runs until [`crate::Persistence::stop`].
    pub(crate) fn run_syncer(
        &self,
        engine: &Engine,
        replicas: &dyn Replicas,
        is_job_running: impl Fn() -> bool,
    ) {
        let mut last_sync = Instant::now();
        loop {
            let mut syncer = self.syncer.lock();
            if !syncer.rung {
                let deadlines = syncer.waiting.iter().filter_map(|(request, _)| request.deadline);
                let until = deadlines.fold(Instant::now() + TICK, Instant::min);
                self.bell.wait_until(&mut syncer, until);
            }
            if self.stopping.load(Acquire) {
                return;
            }
            syncer.rung = false;
            syncer.resting = syncer.rests_during_jobs && is_job_running();
            self.follow_policy(&syncer);
            let is_due = syncer.policy == "everysec"
                && !syncer.resting
                && last_sync.elapsed() >= SECOND - TICK;
            let is_awaited = syncer
                .waiting
                .iter()
                .any(|(request, _)| request.local && !self.has_synced(request));
            let syncs = syncer.always() || is_due || is_awaited;
            drop(syncer);
            if syncs {
                last_sync = Instant::now();
                self.sync(engine);
            }
            self.answer_finished_requests(replicas);
        }
    }

    /// Has replies wait for what the policy now asks for.
    pub(super) fn follow_policy(&self, syncer: &Syncer) {
        if self.always.swap(syncer.always(), Release) != syncer.always() {
            self.progress.notify_waiters();
        }
    }

    /// Answers each WAITAOF that is satisfied or whose time is up.
    pub fn answer_finished_requests(&self, replicas: &dyn Replicas) {
        let now = Instant::now();
        let is_over = |(request, deferred): &mut (SyncRequest, DeferredReply)| {
            self.satisfies(replicas, request)
                || deferred.is_abandoned()
                || request.deadline.is_some_and(|it| it <= now)
        };
        for (request, deferred) in self.syncer.lock().waiting.extract_if(.., is_over) {
            deferred.answer(|reply| self.answer(replicas, &request, reply));
        }
    }

    fn has_synced(&self, request: &SyncRequest) -> bool {
        self.is_whole() && self.synced.load(Acquire) >= request.sequence
    }

    pub fn satisfies(&self, replicas: &dyn Replicas, request: &SyncRequest) -> bool {
        (!request.local || self.has_synced(request))
            && replicas.count_synced(request.offset) >= request.replicas
    }

    pub fn answer(&self, replicas: &dyn Replicas, request: &SyncRequest, reply: &mut Reply) {
        reply.array(2);
        reply.flag(self.has_synced(request));
        reply.count(replicas.count_synced(request.offset));
    }

    /// A replica has synced more.
    pub fn review_requests(&self) {
        let syncer = self.syncer.lock();
        if !syncer.waiting.is_empty() {
            self.ring(syncer);
        }
    }

    pub fn interrupt_requests(&self, error: &str) {
        for (_, deferred) in std::mem::take(&mut self.syncer.lock().waiting) {
            deferred.answer(|reply| reply.error(error));
        }
    }

    pub fn answer_later(&self, request: SyncRequest, deferred: DeferredReply) {
        let mut syncer = self.syncer.lock();
        syncer.waiting.push((request, deferred));
        self.ring(syncer);
    }
}
