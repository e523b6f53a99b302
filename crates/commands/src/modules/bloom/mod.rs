//! Bloom filters, with RedisBloom's commands.

mod add;
mod filter;
mod layer;
mod read;
mod transfer;
mod value;

use engine::Module;
use engine::prelude::*;

use self::filter::Bloom;

pub(super) static MODULE: Module = Module {
    name: "bf",
    categories: &[("bloom", &[&add::FAMILY, &read::FAMILY, &transfer::FAMILY])],
    value_types: &[&value::TYPE],
};

const MAX_EXPANSION: i64 = 32768;

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "bf", category: 0, commands }
}

fn not_found() -> Error {
    Error::message("not found")
}

fn existing<'a>(step: &'a mut Step, key: Key<'a>) -> Result<&'a Bloom> {
    step.read(key)?.ok_or_else(not_found)
}
