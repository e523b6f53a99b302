//! The commands that save, rewrite and reload.

use std::sync::Arc;

use engine::prelude::*;

use super::load::{LoadError, Loader};
use super::{Job, Persistence, Picture, aof};

const FLAGS: u32 = ADMIN | NO_SCRIPT | NO_ASYNC_LOADING;

pub static FAMILY: Family<Persistence> = Family {
    group: "server",
    category: 0,
    commands: &[
        Command::with_state("save", 1, FLAGS | NO_MULTI, save).locks_everything().doc(
            "1.0.0",
            "",
            "Saves a snapshot and answers when it is on disk. Other clients go on.",
        ),
        Command::with_state("bgsave", -1, FLAGS, bgsave).locks_everything().doc(
            "1.0.0",
            "[SCHEDULE|CANCEL]",
            "Starts saving a snapshot of this instant, or cancels that.",
        ),
        Command::with_state("bgrewriteaof", 1, FLAGS, bgrewriteaof).doc(
            "1.0.0",
            "",
            "Starts replacing the append-only file with a snapshot.",
        ),
        Command::with_state("lastsave", 1, LOADING | STALE | FAST, lastsave)
            .acl(acl::ADMIN | acl::DANGEROUS)
            .tips("nondeterministic_output")
            .doc("1.0.0", "", "Gives the Unix time of the last snapshot."),
    ],
};

fn already_saving() -> Error {
    Error::message("Background save already in progress")
}

/// Cuts a snapshot for the background thread, unless that is busy, in which case it says with what.
fn start_saving(persistence: &Arc<Persistence>, ctx: &mut Context, waits: bool) -> Option<Job> {
    let mut state = persistence.state.lock();
    if state.running.is_some() {
        return state.job();
    }
    let snapshot = ctx.engine.cut(ctx.step).expect("no job has a snapshot");
    let picture = Picture { snapshot, number: persistence.number_picture() };
    state.handed_over = Some((picture, if waits { ctx.defer_reply() } else { None }));
    persistence.begin(&mut state, Job::Save);
    persistence.bell.notify_one();
    None
}

fn save(persistence: &Arc<Persistence>, ctx: &mut Context, _: Args) -> Result {
    match start_saving(persistence, ctx, true) {
        None => {}
        Some(Job::Save) => return Err(already_saving()),
        // To save beside that job, it would have to hold every stripe until the file is written.
        Some(Job::Rewrite | Job::Sync) => {
            persistence.state.lock().awaiting_save.extend(ctx.defer_reply());
            persistence.bell.notify_one();
        }
    }
    Ok(())
}

fn bgsave(persistence: &Arc<Persistence>, ctx: &mut Context, args: Args) -> Result {
    let schedule = match args.options(1).keyword().as_ref().map(Keyword::bytes) {
        None => false,
        Some(b"SCHEDULE") if args.len() == 2 => true,
        Some(b"CANCEL") if args.len() == 2 => {
            let mut state = persistence.state.lock();
            let was_scheduled = std::mem::take(&mut state.saves.scheduled);
            let was_running = persistence.cancel(&state, Job::Save);
            if !was_scheduled && !was_running {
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
    let busy = if in_transaction {
        persistence.state.lock().job()
    } else {
        start_saving(persistence, ctx, false)
    };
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

fn bgrewriteaof(persistence: &Arc<Persistence>, ctx: &mut Context, _: Args) -> Result {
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

fn lastsave(persistence: &Arc<Persistence>, ctx: &mut Context, _: Args) -> Result {
    ctx.reply.count(persistence.state.lock().last_save as usize);
    Ok(())
}

/// DEBUG RELOAD and DEBUG LOADAOF.
pub fn debug(persistence: &Persistence, ctx: &mut Context, args: Args) -> Result {
    let is_reload = match (Keyword::new(args[1]).bytes(), args.len()) {
        (b"RELOAD", _) => true,
        (b"LOADAOF", 2) => false,
        _ => return Err(Error::subcommand_syntax(&args)),
    };
    if ctx.engine.restrictions().loading {
        return Err(Error::coded("LOADING Redis is loading the dataset in memory"));
    }
    let mut options = args.options(2);
    let mut saves = is_reload;
    let mut clears = true;
    let mut merges = false;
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
        let saved = persistence.save_now(ctx.engine, ctx.step);
        saved.map_err(|error| Error::message(error.to_string()))?;
    }
    // No rewrite may remove files, or switch to new ones, while they are read.
    let _files = (!is_reload).then(|| persistence.aof.hold_files(ctx.engine));
    if clears {
        ctx.engine.clear_for_loading(ctx.step);
    }
    let file = if is_reload { "RDB dump" } else { "AOF" };
    let failed =
        |error: LoadError| Error::message(format!("Error trying to load the {file}: {error}"));
    let mut loader = Loader::new(persistence, ctx.engine, ctx.step, 1);
    let has_file = if is_reload { loader.snapshot(merges) } else { aof::load(&mut loader) };
    if !has_file.map_err(failed)? {
        return Err(Error::message("there is no file to load"));
    }
    ctx.reply.ok();
    Ok(())
}
