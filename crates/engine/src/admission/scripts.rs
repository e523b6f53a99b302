//! What is known of a script before its command is let in.

use crate::args::Args;
use crate::command::flags::READONLY;
use crate::command::{Spec, Traits};
use crate::context::Context;
use crate::scripting::header::{self, Flags, Writes};

impl Context<'_> {
    /// The flags of the script that a command would run, if there is such a script.
    pub(crate) fn script_flags(&self, command: &Spec, args: Args) -> Option<Flags> {
        let scripting = &self.engine.scripting;
        if command.is(Traits::RUNS_SOURCE) {
            header::of_script(args[1]).ok().map(|(_, flags)| flags)
        } else if command.is(Traits::RUNS_SHA) {
            scripting.cache.get(args[1], self.step.worker()).map(|script| script.flags)
        } else if command.is(Traits::RUNS_FUNCTION) {
            let function = scripting.functions.libraries.read().function(args[1]);
            function.map(|(library, index)| library.flags(index))
        } else {
            None
        }
    }

    /// Whether the command runs a script that has not promised to only read.
    pub(crate) fn script_may_write(&self, command: &Spec, args: Args) -> bool {
        command.is(Traits::RUNS_SCRIPT)
            && !command.has(READONLY)
            && self.script_flags(command, args).is_none_or(|flags| flags.writes != Writes::No)
    }
}
