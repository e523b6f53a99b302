//! The commands that save, rewrite, reload and stop.

use std::sync::Arc;

use engine::prelude::*;

use super::load::{LoadError, Loader};
use super::{Job, Persistence, aof};
use crate::replication::{self, Replication};

const FLAGS: u32 = ADMIN | NO_SCRIPT | NO_ASYNC_LOADING;

pub static FAMILY: Family = Family {
    group: "server",
    category: 0,
    commands: &[
        Command::new("save", 1, FLAGS | NO_MULTI, save).locks_everything().doc(
            "1.0.0",
            "",
            "Saves a snapshot and answers when it is on disk. Other clients go on.",
        ),
        Command::new("bgsave", -1, FLAGS, bgsave).locks_everything().doc(
            "1.0.0",
            "[SCHEDULE|CANCEL]",
            "Starts saving a snapshot of this instant, or cancels that.",
        ),
        Command::new("bgrewriteaof", 1, FLAGS, bgrewriteaof).doc(
            "1.0.0",
            "",
            "Starts replacing the append-only file with a snapshot.",
        ),
        Command::new("lastsave", 1, LOADING | STALE | FAST, lastsave)
            .acl(acl::ADMIN | acl::DANGEROUS)
            .tips("nondeterministic_output")
            .doc("1.0.0", "", "Gives the Unix time of the last snapshot."),
        Command::new("shutdown", -1, ADMIN | ANY_STATE | NO_MULTI | ALLOW_BUSY, shutdown).doc(
            "1.0.0",
            "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]",
            "Saves what the settings ask for, and stops.",
        ),
    ],
};

pub static WAITING: Family = Family {
    group: "generic",
    category: acl::CONNECTION,
    commands: &[Command::new("waitaof", 4, BLOCKING, waitaof)
        .tips("request_policy:all_shards response_policy:agg_min")
        .doc(
            "7.2.0",
            "numlocal:integer numreplicas:integer timeout:integer",
            "Waits until this connection's writes are synced to the append-only file.",
        )],
};

fn already_saving() -> Error {
    Error::message("Background save already in progress")
}

/// Cuts a snapshot for the background thread, unless that is busy, in which case it says with what.
fn start_saving(ctx: &mut Context, waits: bool) -> Option<Job> {
    let engine = Arc::clone(&ctx.engine);
    let persistence = Persistence::of(&engine);
    let mut state = persistence.state.lock();
    if state.running.is_some() {
        return state.job();
    }
    state.handed_over =
        ctx.cut().map(|snapshot| (snapshot, if waits { ctx.promise() } else { None }));
    persistence.begin(&mut state, Job::Save);
    persistence.bell.notify_one();
    None
}

fn save(ctx: &mut Context, _: Args) -> Result {
    match start_saving(ctx, true) {
        None => return Ok(()),
        Some(Job::Save) => return Err(already_saving()),
        Some(Job::Rewrite | Job::Sync) => save_now(ctx)?,
    }
    ctx.reply.ok();
    Ok(())
}

pub fn save_now(ctx: &mut Context) -> Result {
    let engine = Arc::clone(&ctx.engine);
    Persistence::of(&engine).save_now(ctx).map_err(|error| Error::message(error.to_string()))
}

fn bgsave(ctx: &mut Context, args: Args) -> Result {
    let engine = Arc::clone(&ctx.engine);
    let persistence = Persistence::of(&engine);
    let schedule = match args.options(1).keyword().as_ref().map(Keyword::bytes) {
        None => false,
        Some(b"SCHEDULE") if args.len() == 2 => true,
        Some(b"CANCEL") if args.len() == 2 => {
            let mut state = persistence.state.lock();
            if !(std::mem::take(&mut state.saves.scheduled) | persistence.cancel(&state, Job::Save))
            {
                return Err(Error::message(
                    "Background saving is currently not in progress or scheduled",
                ));
            }
            ctx.reply.status("Background saving cancelled");
            return Ok(());
        }
        Some(_) => return Err(Error::Syntax),
    };
    // A cut in the middle of a transaction would save half of it.
    let in_transaction = !ctx.can_block();
    let busy =
        if in_transaction { persistence.state.lock().job() } else { start_saving(ctx, false) };
    match busy {
        None if !in_transaction => ctx.reply.status("Background saving started"),
        Some(Job::Save) => return Err(already_saving()),
        Some(Job::Rewrite) if !schedule && !in_transaction => {
            return Err(Error::message(
                "Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE SCHEDULE \
                 in order to schedule a BGSAVE whenever possible.",
            ));
        }
        _ => {
            persistence.state.lock().saves.scheduled = true;
            persistence.bell.notify_one();
            ctx.reply.status("Background saving scheduled");
        }
    }
    Ok(())
}

fn bgrewriteaof(ctx: &mut Context, _: Args) -> Result {
    let persistence = Persistence::of(&ctx.engine);
    let mut state = persistence.state.lock();
    let outcome = match state.job() {
        Some(Job::Rewrite) => {
            return Err(Error::message(
                "Background append only file rewriting already in progress",
            ));
        }
        None if ctx.can_block() => "started",
        _ => "scheduled",
    };
    state.rewrites.scheduled = true;
    persistence.bell.notify_one();
    ctx.reply.status(&format!("Background append only file rewriting {outcome}"));
    Ok(())
}

fn lastsave(ctx: &mut Context, _: Args) -> Result {
    ctx.reply.count(Persistence::of(&ctx.engine).state.lock().last_save as usize);
    Ok(())
}

fn shutdown(ctx: &mut Context, args: Args) -> Result {
    const FAILED: &str = "Errors trying to SHUTDOWN. Check logs.";
    let (mut options, mut save, mut force, mut now) = (args.options(1), None, false, false);
    let engine = Arc::clone(&ctx.engine);
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"SAVE" if save != Some(false) => save = Some(true),
            b"NOSAVE" if save != Some(true) => save = Some(false),
            b"FORCE" => force = true,
            b"NOW" => now = true,
            b"ABORT" if args.len() == 2 => {
                if !Replication::of(&engine).abort_shutdown(&engine) {
                    return Err(Error::message("No shutdown in progress."));
                }
                ctx.reply.ok();
                return Ok(());
            }
            _ => return Err(Error::Syntax),
        }
    }
    match engine.check_not_busy() {
        Err(_) if save == Some(false) => {
            Persistence::of(&engine).abort(&engine);
            return Ok(());
        }
        not_busy => not_busy?,
    }
    ctx.db.try_lock_all()?;
    tracing::warn!("User requested shutdown...");
    // The connection closes with all others, once the server has stopped listening.
    let waits = !now && Replication::of(&engine).has_online_replicas();
    let Some(promise) = waits.then(|| ctx.promise()).flatten() else {
        let stops = Persistence::of(&engine).shut_down(ctx, save, force);
        return if stops { Ok(()) } else { Err(Error::message(FAILED)) };
    };
    // If the thread cannot start, the promise gives an error.
    _ = engine::threads::spawn("shutdown", move || {
        let stop = |ctx: &mut Context| Persistence::of(&engine).shut_down(ctx, save, force);
        let stops =
            Replication::of(&engine).before_stopping(&mut Context::background(&engine), stop);
        promise.answer(|reply| {
            if !stops {
                reply.error(&format!("ERR {FAILED}"))
            }
        });
    });
    Ok(())
}

fn waitaof(ctx: &mut Context, args: Args) -> Result {
    let (local, replicas) = (integer_within(args[1], 0..=1)? == 1, args.integer(2)?);
    let deadline = replication::deadline(args[3])?;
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
    let (engine, sequence) = (Arc::clone(&ctx.engine), ctx.last_written());
    let aof = &Persistence::of(&engine).aof;
    let offset = Replication::of(&engine).offset_of_writes(ctx, replicas > 0);
    let request =
        aof::SyncRequest { sequence, local, replicas: replicas as usize, offset, deadline };
    match (!aof.satisfies(&engine, &request)).then(|| ctx.promise_while_blocked()).flatten() {
        Some(promise) => aof.answer_later(request, promise),
        None => aof.answer(&engine, &request, &mut ctx.reply),
    }
    Ok(())
}

/// DEBUG RELOAD and DEBUG LOADAOF.
pub fn debug(ctx: &mut Context, args: Args) -> Result {
    let engine = Arc::clone(&ctx.engine);
    let persistence = Persistence::of(&engine);
    let is_reload = match (Keyword::new(args[1]).bytes(), args.len()) {
        (b"RELOAD", _) => true,
        (b"LOADAOF", 2) => false,
        _ => return Err(Error::subcommand_syntax(args)),
    };
    if engine.restrictions().loading {
        return Err(Error::coded("LOADING Redis is loading the dataset in memory"));
    }
    let (mut options, mut saves, mut clears, mut merges) =
        (args.options(2), is_reload, true, false);
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"NOSAVE" => saves = false,
            b"NOFLUSH" => clears = false,
            b"MERGE" => merges = true,
            _ => {
                return Err(Error::message(
                    "DEBUG RELOAD only supports the MERGE, NOFLUSH and NOSAVE options.",
                ));
            }
        }
    }
    if saves {
        save_now(ctx)?;
    }
    // No rewrite may remove files, or switch to new ones, while they are read.
    let _files = (!is_reload).then(|| persistence.aof.hold_files(&engine));
    if clears {
        ctx.clear_for_loading();
    }
    let file = if is_reload { "RDB dump" } else { "AOF" };
    let failed =
        |error: LoadError| Error::message(format!("Error trying to load the {file}: {error}"));
    let mut loader = Loader::new(persistence, ctx, 1);
    if !if is_reload { loader.snapshot(merges) } else { aof::load(&mut loader) }.map_err(failed)? {
        return Err(Error::message("there is no file to load"));
    }
    ctx.reply.ok();
    Ok(())
}
