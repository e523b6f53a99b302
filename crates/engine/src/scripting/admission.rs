//! What is known of a script before its command is let in.

use super::header::{self, Writes};
use crate::args::Args;
use crate::command::Command;
use crate::context::Context;

impl Context {
    /// Whether the command runs a script that has not promised to only read.
    pub(crate) fn script_may_write(&self, command: &Command, args: Args) -> bool {
        let scripting = &self.engine.scripting;
        let writes = match command.name {
            "eval" => header::of_script(args[1]).ok().map(|(_, writes)| writes),
            "evalsha" => scripting.cache.get(args[1]).map(|script| script.writes),
            "fcall" => {
                let function = scripting.functions.libraries.read().function(args[1]);
                function.map(|(library, index)| library.writes(index))
            }
            _ => return false,
        };
        writes != Some(Writes::No)
    }
}
