//! `rename-command`.
//!
//! Only clients and their scripts go by the new names. The log of effects always holds the declared
//! ones, so that it can be replayed whatever the names are then.

use std::collections::BTreeMap;
use std::sync::Arc;

use smallvec::SmallVec;

use super::absent::is_absent_command;
use crate::args::{Args, HashedWords};
use crate::command::{Registered, Table};
use crate::config::Lines;
use crate::context::Context;
use crate::error::{Error, Result, quoted};

/// Follows the directives in order. An error shows no new name, as that may be a secret.
pub(crate) fn rename_commands(table: &mut Table, lines: &Lines) -> std::result::Result<(), String> {
    let declared = table.top_level().map(|it| (it.command.name.as_bytes().to_vec(), Some(it)));
    let mut by_name: BTreeMap<_, _> = declared.collect();
    let mut renamed = BTreeMap::new();
    for (index, line) in lines.iter().enumerate() {
        let refuse =
            |fault: &str| Err(format!("'rename-command' directive {}: {fault}", index + 1));
        let [old, new] = &line[..] else { return refuse("wrong number of arguments") };
        let (old, new) = (old.to_ascii_lowercase(), new.to_ascii_lowercase());
        let Some(command) = by_name.remove(&old).or(is_absent_command(&old).then_some(None)) else {
            return refuse("no such command");
        };
        if !new.is_empty() && by_name.insert(new.clone(), command).is_some() {
            return refuse("the new name is another command's");
        }
        renamed.extend(command.map(|command| (command.id, (command, new))));
    }
    for (command, new) in renamed.into_values() {
        match table.declared_as(&new) {
            None => table.rename(command, &new),
            Some(owner) if owner.id == command.id => {}
            Some(_) => {
                return Err(format!(
                    "rename-command: '{}' cannot take the name '{}', which in an append-only file \
                     means another command",
                    command.command.name,
                    quoted(&new)
                ));
            }
        }
    }
    Ok(())
}

/// The handler of a command that has been renamed or removed.
pub(crate) fn run_renamed(ctx: &mut Context, args: Args) -> Result {
    let called = ctx.running.ok_or(Error::Syntax)?;
    if !ctx.knows(called) {
        return Err(ctx.engine.commands.unknown(&args));
    }
    let command = ctx.engine.commands.declaration(called);
    let mut words = SmallVec::<[_; 16]>::from_slice(&args);
    words[0] = command.name.split_once('|').map_or(command.name, |(name, _)| name).as_bytes();
    let mut hashes = SmallVec::<[_; 16]>::from_elem(None, words.len());
    command.hash_keys(&words, &mut hashes, ctx.engine.placement);
    let hashed = HashedWords::new(&words, &hashes, ctx.engine.placement);
    let args = hashed.args();
    let result = (command.handler)(ctx, args);
    // This leaves nothing for the caller to log under the name that was sent.
    if ctx.log.enabled {
        ctx.record_effects(args);
    }
    result
}

impl Context {
    /// Whether the name by which a command was found counts here. Only a log may use a hidden one.
    #[inline]
    pub(crate) fn knows(&self, called: Registered) -> bool {
        !called.is_hidden
            || self.db.now().is_replaying()
            || Arc::ptr_eq(&self.client.login.account, &self.engine.acl.server)
    }
}
