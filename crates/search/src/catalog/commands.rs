//! A catalog as the commands that make it on another server.

use super::Catalog;
use crate::words::Name;

fn command(start: &[&[u8]], rest: &[Name]) -> Vec<Name> {
    start.iter().map(|&word| word.into()).chain(rest.iter().cloned()).collect()
}

impl Catalog {
    /// The words of each command, in the order in which they must run.
    pub fn commands(&self) -> Vec<Vec<Name>> {
        let mut commands = Vec::new();
        for (name, definition) in &self.indexes {
            for (at, statement) in definition.schema.statements.iter().enumerate() {
                commands.push(match at {
                    0 => command(&[b"FT.CREATE", name], statement),
                    _ => command(&[b"FT.ALTER", name, b"SCHEMA", b"ADD"], statement),
                });
            }
            for (word, groups) in definition.schema.synonyms.iter() {
                let update = |group: &Name| command(&[b"FT.SYNUPDATE", name, group, word], &[]);
                commands.extend(groups.iter().map(update));
            }
        }
        for (alias, index) in &self.aliases {
            commands.push(command(&[b"FT.ALIASADD", alias, index], &[]));
        }
        for (name, words) in &self.dictionaries {
            let words: Vec<_> = words.iter().cloned().collect();
            commands.extend(words.chunks(1000).map(|words| command(&[b"FT.DICTADD", name], words)));
        }
        commands
    }
}
