//! WAIT and WAITAOF.

use std::sync::Arc;
use std::time::{Duration, Instant};

use engine::DeferredReply;
use engine::prelude::*;
use persistence::aof;

use super::{Replication, State};

const GETACK: &[u8] = b"*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n";

pub struct Wait {
    offset: u64,
    replicas: usize,
    pub deadline: Option<Instant>,
    pub deferred: DeferredReply,
}

/// When a wait of this many milliseconds ends.
fn deadline(word: &[u8]) -> Result<Option<Instant>> {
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
            if count >= wait.replicas || is_late || wait.deferred.is_abandoned() {
                wait.deferred.answer(|reply| reply.count(count));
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
    fn offset_of_writes(&self, ctx: &Context, asks: bool) -> u64 {
        let mut state = self.current(ctx.engine);
        let offset = state.history.offset_after(ctx.step.last_in_replication_log());
        if asks {
            self.ask(&mut state, offset);
        }
        offset
    }
}

pub fn wait(replication: &Arc<Replication>, ctx: &mut Context, args: Args) -> Result {
    let mut state = replication.current(ctx.engine);
    if state.upstream.is_some() {
        return Err(Error::message(
            "WAIT cannot be used with replica instances. Writes to a replica stay on that replica.",
        ));
    }
    let (replicas, deadline) = (args.integer(1)?.max(0) as usize, deadline(args[2])?);
    let offset = state.history.offset_after(ctx.step.last_in_replication_log());
    let count = state.count_having(offset);
    match (count < replicas).then(|| ctx.defer_reply_while_blocked()).flatten() {
        Some(deferred) => {
            let is_soonest =
                |it| state.waits.iter().all(|other| other.deadline.is_none_or(|other| it < other));
            if deadline.is_some_and(|it| it < Instant::now() + super::cron::TICK && is_soonest(it))
            {
                replication.changed.notify_all();
            }
            state.waits.push(Wait { offset, replicas, deadline, deferred });
            replication.ask(&mut state, offset);
        }
        None => ctx.reply.count(count),
    }
    Ok(())
}

pub fn waitaof(replication: &Arc<Replication>, ctx: &mut Context, args: Args) -> Result {
    let (local, replicas) = (integer_within(args[1], 0..=1)? == 1, args.integer(2)?);
    let deadline = deadline(args[3])?;
    if replicas < 0 {
        return Err(Error::NotPositive);
    }
    if ctx.engine.restrictions().replica.is_some() {
        return Err(Error::message(
            "WAITAOF cannot be used with replica instances. Writes to a replica stay on that replica.",
        ));
    }
    if local && !ctx.config.appendonly {
        return Err(Error::message(
            "WAITAOF cannot be used when numlocal is set but appendonly is disabled.",
        ));
    }
    let sequence = ctx.step.last_in_aof_log();
    let aof = &replication.persistence.aof;
    let offset = replication.offset_of_writes(ctx, replicas > 0);
    let request =
        aof::SyncRequest { sequence, local, replicas: replicas as usize, offset, deadline };
    match (!aof.satisfies(&**replication, &request))
        .then(|| ctx.defer_reply_while_blocked())
        .flatten()
    {
        Some(deferred) => aof.answer_later(request, deferred),
        None => aof.answer(&**replication, &request, ctx.reply),
    }
    Ok(())
}
