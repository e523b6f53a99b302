//! `rename-command`.
//!
//! Only clients and their scripts go by the new names. The log of effects always holds the declared
//! ones, so that it can be replayed whatever the names are then.

use std::collections::BTreeMap;

use config::Lines;
use keyspace::quoted;

use super::absent::is_absent_command;
use crate::command::Table;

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
