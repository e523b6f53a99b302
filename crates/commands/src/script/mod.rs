//! Running and managing Lua scripts and functions.

pub(super) mod eval;
pub(super) mod function;

use std::ops::Range;

use engine::Handler;
use engine::prelude::*;

const ONE_SUCCEEDS: &str = "request_policy:all_shards response_policy:one_succeeded";

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "scripting", category: acl::SCRIPTING, commands }
}

/// One of the six commands that run something.
const fn runner(name: &'static str, read_only: bool, runs: Traits, handler: Handler) -> Command {
    let (flags, keys) = if read_only { (READONLY, RO | ACCESS) } else { (0, RW | ACCESS | UPDATE) };
    Command::new(name, -3, flags | NO_SCRIPT | STALE | SKIP_MONITOR | NO_MANDATORY_KEYS, handler)
        .keys(Keys::at(2, keys).counted())
        .traits(runs)
        // Whether a script needs the token shows only when it runs.
        .locks(token_if_nested)
}

/// The indexes of the keys, of which there are `count`.
fn key_range(args: Args, count: i64) -> Result<Range<usize>> {
    match usize::try_from(count) {
        Err(_) => Err(Error::message("Number of keys can't be negative")),
        Ok(count) if count > args.len() - 3 => {
            Err(Error::message("Number of keys can't be greater than number of args"))
        }
        Ok(count) => Ok(3..3 + count),
    }
}
