//! The text of docs/commands.md.

use std::fmt::Write;

use super::{Table, syntax};

const HEAD: &str = "\
# Commands

This page is generated from the command table; `UPDATE_DOCS=1 cargo test --workspace` rewrites it.
`[a]` is optional, `<a|b>` a choice, and `a...` may repeat. [compatibility.md](compatibility.md)
lists what is missing and what differs from Redis.
";

impl Table {
    /// The command reference, in Markdown.
    pub fn reference(&self) -> String {
        let mut commands: Vec<_> =
            self.all().filter(|it| !it.command.name.ends_with("|help")).collect();
        commands.retain(|it| !it.command.has_subcommands || it.command.accepts(1));
        commands.sort_by_key(|&it| (self.group(it), it.command.name));
        let mut page = HEAD.to_owned();
        for group in commands.chunk_by(|&a, &b| self.group(a) == self.group(b)) {
            _ = writeln!(
                page,
                "\n## {}\n\n| command | what it does |\n|---|---|",
                self.group(group[0])
            );
            for it in group {
                let usage = syntax::usage(it.command).replace('|', "\\|");
                _ = writeln!(page, "| `{usage}` | {} |", it.command.summary);
            }
        }
        page
    }
}
