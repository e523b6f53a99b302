//! The queue of notification and reconfiguration scripts.

use std::mem;

use resp::Reply;

use crate::io::{Action, Ending, Level, Millis, Words};
use crate::shared::Shared;

/// Past this, the oldest job that is not running is dropped.
const MAX_JOBS: usize = 256;
const MAX_RUNNING: usize = 16;
const MAX_ATTEMPTS: u32 = 10;
/// By this exit code a script asks to be run again.
const TRY_AGAIN: i32 = 1;

#[derive(Default)]
pub(crate) struct Scripts(Vec<Job>);

struct Job {
    id: u64,
    words: Words,
    attempts: u32,
    state: State,
}

enum State {
    Waiting { until: Millis },
    Running { since: Millis, pid: u32, is_killed: bool },
}

impl Job {
    fn is_running(&self) -> bool {
        matches!(self.state, State::Running { .. })
    }

    fn path(&self) -> String {
        String::from_utf8_lossy(&self.words[0]).into_owned()
    }
}

impl Scripts {
    pub fn queued(&self) -> usize {
        self.0.len()
    }

    pub fn running(&self) -> usize {
        self.0.iter().filter(|job| job.is_running()).count()
    }

    pub fn note_pid(&mut self, id: u64, started: u32) {
        let job = self.0.iter_mut().find(|job| job.id == id);
        if let Some(Job { state: State::Running { pid, .. }, .. }) = job {
            *pid = started;
        }
    }

    /// The reply to SENTINEL PENDING-SCRIPTS.
    pub fn describe(&self, now: Millis, reply: &mut Reply) {
        reply.array(self.0.len());
        for job in &self.0 {
            let (flags, pid, clock, time) = match job.state {
                State::Waiting { until } => {
                    ("scheduled", 0, "run-delay", until.saturating_sub(now))
                }
                State::Running { since, pid, .. } => ("running", pid, "run-time", now - since),
            };
            reply.map(5);
            reply.bulk("argv");
            reply.bulks(&job.words);
            reply.bulk("flags");
            reply.bulk(flags);
            let numbers = [("pid", pid.into()), (clock, time), ("retry-num", job.attempts.into())];
            for (name, number) in numbers {
                reply.bulk(name);
                reply.bulk_integer(number);
            }
        }
    }
}

impl Shared {
    /// Does nothing if the path is empty.
    pub fn schedule_script(&mut self, path: &[u8], mut words: Words) {
        if path.is_empty() {
            return;
        }
        if self.scripts.queued() == MAX_JOBS
            && let Some(oldest) = self.scripts.0.iter().position(|job| !job.is_running())
        {
            let path = self.scripts.0.remove(oldest).path();
            self.warn(format!("Too many scripts are waiting, so a run of {path} is dropped"));
        }
        words.insert(0, path.to_vec());
        let id = self.serial();
        self.scripts.0.push(Job { id, words, attempts: 0, state: State::Waiting { until: 0 } });
    }

    pub fn advance_scripts(&mut self) {
        let mut running = self.scripts.running();
        let mut jobs = mem::take(&mut self.scripts.0);
        for job in &mut jobs {
            if let State::Waiting { until } = job.state
                && running < MAX_RUNNING
                && self.has_come(until)
            {
                running += 1;
                job.attempts += 1;
                job.state = State::Running { since: self.now, pid: 0, is_killed: false };
                self.actions.push_back(Action::RunScript { id: job.id, words: job.words.clone() });
            }
            if let State::Running { since, pid, is_killed: false } = job.state
                && self.has_come(since + self.periods.script_runtime)
            {
                job.state = State::Running { since, pid, is_killed: true };
                let detail = format!("{} {pid}", job.path());
                self.announce(Level::Warning, "-script-timeout", detail, b"");
                self.actions.push_back(Action::KillScript { id: job.id });
            }
        }
        self.scripts.0 = jobs;
    }

    pub fn end_script(&mut self, id: u64, ending: Ending) {
        let Some(index) = self.scripts.0.iter().position(|job| job.id == id) else { return };
        let job = &mut self.scripts.0[index];
        let (signal, code) = match ending {
            Ending::Code(code) => (0, code),
            Ending::Signal(signal) => (signal, 0),
        };
        if (signal != 0 || code == TRY_AGAIN) && job.attempts < MAX_ATTEMPTS {
            let delay = self.periods.script_retry << (job.attempts - 1);
            job.state = State::Waiting { until: self.now + delay };
            return;
        }
        let path = self.scripts.0.remove(index).path();
        if (signal, code) != (0, 0) {
            self.announce(Level::Warning, "-script-error", format!("{path} {signal} {code}"), b"");
        }
    }
}
