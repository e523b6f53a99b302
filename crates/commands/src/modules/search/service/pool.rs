//! Bounds how many long queries run at once. Each has left its worker, and keeps its thread.

use std::collections::VecDeque;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

/// More than this many are refused, since each that waits keeps a thread.
const MOST_WAITING: usize = 256;

#[derive(Default)]
struct Queue {
    running: usize,
    /// The tickets of those that wait, in order of arrival.
    waiting: VecDeque<u64>,
    last_ticket: u64,
}

#[derive(Default)]
pub(in crate::modules::search) struct Pool {
    queue: Mutex<Queue>,
    has_moved: Condvar,
}

pub(super) enum Refusal {
    Crowded,
    Late,
}

/// The right to run.
pub(super) struct Seat<'a>(&'a Pool);

impl Pool {
    pub(super) fn enter(
        &self,
        seats: usize,
        deadline: Option<Instant>,
    ) -> Result<Seat<'_>, Refusal> {
        let mut queue = self.queue.lock();
        if queue.waiting.len() >= MOST_WAITING {
            return Err(Refusal::Crowded);
        }
        queue.last_ticket += 1;
        let ticket = queue.last_ticket;
        queue.waiting.push_back(ticket);
        let must_wait = |queue: &mut Queue| queue.running >= seats || queue.waiting[0] != ticket;
        match deadline {
            Some(deadline) => _ = self.has_moved.wait_while_until(&mut queue, must_wait, deadline),
            None => self.has_moved.wait_while(&mut queue, must_wait),
        }
        let is_late = must_wait(&mut queue);
        queue.waiting.retain(|&other| other != ticket);
        self.has_moved.notify_all();
        if is_late {
            return Err(Refusal::Late);
        }
        queue.running += 1;
        Ok(Seat(self))
    }

    /// How many run, and how many wait.
    pub(in crate::modules::search) fn load(&self) -> (usize, usize) {
        let queue = self.queue.lock();
        (queue.running, queue.waiting.len())
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.queue.lock().running -= 1;
        self.0.has_moved.notify_all();
    }
}
