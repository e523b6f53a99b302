//! What is known of a script before its command is let in.

use super::header::{self, Flags, Writes};
use crate::args::Args;
use crate::command::Command;
use crate::context::Context;

impl Context {
    /// The flags of the script that a command would run, if there is such a script.
    pub(crate) fn script_flags(&self, command: &Command, args: Args) -> Option<Flags> {
        let scripting = &self.engine.scripting;
        match command.name {
            "eval" | "eval_ro" => header::of_script(args[1]).ok().map(|(_, flags)| flags),
            "evalsha" | "evalsha_ro" => scripting.cache.get(args[1]).map(|script| script.flags),
            "fcall" | "fcall_ro" => {
                let function = scripting.functions.libraries.read().function(args[1]);
                function.map(|(library, index)| library.flags(index))
            }
            _ => None,
        }
    }

    /// Whether the command runs a script that has not promised to only read.
    pub(crate) fn script_may_write(&self, command: &Command, args: Args) -> bool {
        matches!(command.name, "eval" | "evalsha" | "fcall")
            && self.script_flags(command, args).is_none_or(|flags| flags.writes != Writes::No)
    }
}
