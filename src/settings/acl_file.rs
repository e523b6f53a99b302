//! The `aclfile`: reading it at the start and for ACL LOAD, and writing it for ACL SAVE.

use std::path::{Path, PathBuf};

use config::{Config, text};
use engine::Engine;
use engine::prelude::*;
use keyspace::threads::step_aside;
use parking_lot::Mutex;

use super::rewrite::{remove_leftovers_of, replace_file};

pub static FAMILY: Family = Family {
    group: "server",
    category: 0,
    commands: &[
        Command::new("acl|load", 2, ADMIN | ANY_STATE, acl_load).locks(lock_all_if_nested).doc(
            "6.0.0",
            "",
            "Replaces the users with those of the ACL file.",
        ),
        Command::new("acl|save", 2, ADMIN | ANY_STATE, acl_save)
            .tips("request_policy:all_nodes response_policy:all_succeeded")
            .doc("6.0.0", "", "Writes the users into the ACL file."),
    ],
};

fn path_in(config: &Config) -> Option<PathBuf> {
    config.aclfile.as_ref().map(|path| config.dir.join(path))
}

fn no_file() -> Error {
    Error::message(
        "This Redis instance is not configured to use an ACL file. You may want to specify users \
         via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis \
         configuration file set) in order to store users in the Redis configuration.",
    )
}

fn read(path: &Path) -> std::result::Result<Vec<u8>, String> {
    text::read_file(path)
        .map_err(|error| format!("Error loading ACLs, opening file '{}': {error}", path.display()))
}

/// Loads the file, if there is one. No client may have been served yet.
pub fn load_at_start(engine: &Engine) -> std::result::Result<(), String> {
    let Some(path) = path_in(&engine.config()) else { return Ok(()) };
    remove_leftovers_of(&path);
    engine.load_users(&path.to_string_lossy(), &read(&path)?)
}

fn acl_load(ctx: &mut Context, _: Args) -> Result {
    let path = path_in(ctx.config).ok_or_else(no_file)?;
    let text = step_aside(|| read(&path)).map_err(Error::message)?;
    // The disk is read with no stripe held. After a conflict here, it is read again.
    ctx.step.try_lock_all()?;
    ctx.load_users(&path.to_string_lossy(), &text).map_err(|faults| {
        Error::message(format!(
            "{faults} WARNING: ACL errors detected, no change to the previously active ACL rules \
             was performed"
        ))
    })?;
    ctx.reply.ok();
    Ok(())
}

fn acl_save(ctx: &mut Context, _: Args) -> Result {
    /// Older users must not be written last.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let path = path_in(ctx.config).ok_or_else(no_file)?;
    let saved = step_aside(|| {
        let _turn = ONE_AT_A_TIME.lock();
        let text = ctx.engine.acl.users_as_file();
        text::check_size(&text).and_then(|()| replace_file(&path, &text))
    });
    if let Err(error) = saved {
        tracing::warn!("Cannot save the users in {}: {error}", path.display());
        return Err(Error::message(
            "There was an error trying to save the ACLs. Please check the server logs for more \
             information",
        ));
    }
    ctx.reply.ok();
    Ok(())
}
