//! Stopping a server, by SHUTDOWN or for a signal.

use std::sync::Arc;

use engine::Engine;
use engine::prelude::*;
use keyspace::threads;
use persistence::Persistence;
use replication::Replication;

use crate::process::Process;

pub static FAMILY: Family<Shutdown> = Family {
    group: "server",
    category: 0,
    commands: &[Command::with_state(
        "shutdown",
        -1,
        ADMIN | ANY_STATE | NO_MULTI | ALLOW_BUSY,
        shutdown,
    )
    .doc(
        "1.0.0",
        "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]",
        "Saves what the settings ask for, and stops.",
    )],
};

const FAILED: &str = "Errors trying to SHUTDOWN. Check logs.";

/// The options of SHUTDOWN.
#[derive(Clone, Copy, Default)]
pub struct Manner {
    /// Without a choice, the save points decide.
    pub save: Option<bool>,
    /// It stops even if the files cannot be written.
    pub force: bool,
    /// It does not wait for replicas.
    pub now: bool,
}

/// The parts that a stop goes through.
pub struct Shutdown {
    process: Arc<Process>,
    persistence: Arc<Persistence>,
    replication: Arc<Replication>,
}

impl Shutdown {
    pub fn new(
        process: &Arc<Process>,
        persistence: &Arc<Persistence>,
        replication: &Arc<Replication>,
    ) -> Self {
        Self {
            process: Arc::clone(process),
            persistence: Arc::clone(persistence),
            replication: Arc::clone(replication),
        }
    }

    /// Does as SHUTDOWN does, on a thread that holds nothing. Says whether the server is then stopping.
    pub fn run(&self, engine: &Arc<Engine>, manner: Manner) -> bool {
        if engine.check_not_busy().is_err() {
            let aborts = manner.force || !manner.save.unwrap_or(!engine.config().save.is_empty());
            if aborts {
                self.abort(engine);
            }
            return aborts;
        }
        let step = &mut engine.background_step();
        let stop = |step: &mut Step| self.stop(engine, step, manner);
        if manner.now { stop(step) } else { self.replication.before_stopping(engine, step, stop) }
    }

    fn stop(&self, engine: &Engine, step: &mut Step, manner: Manner) -> bool {
        let stops = self.persistence.shut_down(engine, step, manner.save, manner.force);
        if stops {
            self.process.stop();
        }
        stops
    }

    fn abort(&self, engine: &Engine) {
        self.persistence.abort(engine);
        self.process.stop();
    }
}

fn shutdown(this: &Arc<Shutdown>, ctx: &mut Context, args: Args) -> Result {
    let (mut options, mut manner) = (args.options(1), Manner::default());
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"SAVE" if manner.save != Some(false) => manner.save = Some(true),
            b"NOSAVE" if manner.save != Some(true) => manner.save = Some(false),
            b"FORCE" => manner.force = true,
            b"NOW" => manner.now = true,
            b"ABORT" if args.len() == 2 => {
                if !this.replication.abort_shutdown(ctx.engine) {
                    return Err(Error::message("No shutdown in progress."));
                }
                ctx.reply.ok();
                return Ok(());
            }
            _ => return Err(Error::Syntax),
        }
    }
    match ctx.engine.check_not_busy() {
        Err(_) if manner.save == Some(false) => {
            this.abort(ctx.engine);
            return Ok(());
        }
        not_busy => not_busy?,
    }
    ctx.step.try_lock_all()?;
    tracing::warn!("User requested shutdown...");
    // The connection closes with all others, once the server has stopped listening.
    let waits = !manner.now && this.replication.has_online_replicas();
    let Some(deferred) = waits.then(|| ctx.defer_reply()).flatten() else {
        let stops = this.stop(ctx.engine, ctx.step, manner);
        return if stops { Ok(()) } else { Err(Error::message(FAILED)) };
    };
    let (this, engine) = (Arc::clone(this), Arc::clone(ctx.engine));
    // If the thread cannot start, the dropped reply gives an error.
    _ = threads::spawn("shutdown", move || {
        let stop = |step: &mut Step| this.stop(&engine, step, manner);
        let stops = this.replication.before_stopping(&engine, &mut engine.background_step(), stop);
        deferred.answer(|reply| {
            if !stops {
                reply.error(&format!("ERR {FAILED}"));
            }
        });
    });
    Ok(())
}
