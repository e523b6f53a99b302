//! WAIT, and the replicas' part in WAITAOF.

use std::time::{Duration, Instant};

use engine::prelude::*;
use engine::{Engine, Promise};

use super::{Replication, State};

const GETACK: &[u8] = b"*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n";

pub struct Wait {
    offset: u64,
    replicas: usize,
    pub deadline: Option<Instant>,
    pub promise: Promise,
}

/// When a wait of this many milliseconds ends.
pub fn deadline(word: &[u8]) -> Result<Option<Instant>> {
    let millis =
        integer(word).map_err(|_| Error::message("timeout is not an integer or out of range"))?;
    let millis = u64::try_from(millis).map_err(|_| Error::message("timeout is negative"))?;
    Ok(Instant::now().checked_add(Duration::from_millis(millis)).filter(|_| millis > 0))
}

impl State {
    fn count_having(&self, offset: u64) -> usize {
        self.replicas.values().filter(|replica| replica.has(offset)).count()
    }

    /// Answers the clients that have waited long enough.
    pub(super) fn answer_waits(&mut self) {
        for wait in std::mem::take(&mut self.waits) {
            let count = self.count_having(wait.offset);
            let is_late = wait.deadline.is_some_and(|deadline| deadline <= Instant::now());
            if count >= wait.replicas || is_late || wait.promise.is_abandoned() {
                wait.promise.answer(|reply| reply.count(count));
            } else {
                self.waits.push(wait);
            }
        }
    }
}

impl Replication {
    /// Has the replicas say at once when they have the stream up to an offset.
    pub(super) fn ask(&self, state: &mut State, offset: u64) {
        if state.asked_at < offset && state.upstream.is_none() && !state.replicas.is_empty() {
            state.asked_at = state.history.now.offset;
            state.history.append(GETACK);
            self.wake_senders();
        }
    }

    /// The offset that includes a client's writes. With `asks`, replicas are asked to confirm it.
    pub fn offset_of_writes(&self, ctx: &Context, asks: bool) -> u64 {
        let mut state = self.current(&ctx.engine);
        let offset = state.history.offset_after(ctx.last_fed());
        self.ask(&mut state, if asks { offset } else { 0 });
        offset
    }

    /// How many replicas have the stream up to an offset in their append-only files.
    pub fn count_synced(engine: &Engine, offset: u64) -> usize {
        let state = Self::of(engine).state.lock();
        state.replicas.values().filter(|it| it.is_online() && it.synced >= Some(offset)).count()
    }
}

pub fn wait(ctx: &mut Context, args: Args) -> Result {
    let engine = std::sync::Arc::clone(&ctx.engine);
    let replication = Replication::of(&engine);
    let mut state = replication.current(&engine);
    if state.upstream.is_some() {
        return Err(Error::message(
            "WAIT cannot be used with replica instances. Writes to a replica stay on that replica.",
        ));
    }
    let (replicas, deadline) = (args.integer(1)?.max(0) as usize, deadline(args[2])?);
    let offset = state.history.offset_after(ctx.last_fed());
    let count = state.count_having(offset);
    match (count < replicas).then(|| ctx.promise_while_blocked()).flatten() {
        Some(promise) => {
            let is_soonest =
                |it| state.waits.iter().all(|other| other.deadline.is_none_or(|other| it < other));
            if deadline
                .is_some_and(|it| it < Instant::now() + super::keeper::TICK && is_soonest(it))
            {
                replication.changed.notify_all();
            }
            state.waits.push(Wait { offset, replicas, deadline, promise });
            replication.ask(&mut state, offset);
        }
        None => ctx.reply.count(count),
    }
    Ok(())
}
