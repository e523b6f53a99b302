//! Search, with RediSearch's commands. The `search` crate has the indexes and the languages.

mod commands;
mod service;
mod suggest;

use std::sync::Arc;

use engine::prelude::*;
use engine::{HandlerWith, Module, Registry};

use self::service::{Agreed, Service};

const NAME: &str = "search";

pub(super) static MODULE: Module = Module {
    name: NAME,
    categories: &[(NAME, &[&suggest::FAMILY, &commands::config::FAMILY])],
    value_types: &[&suggest::TYPE],
};

const fn family<S>(commands: &'static [Command<S>]) -> Family<S> {
    Family { group: NAME, category: 0, commands }
}

const fn command(
    name: &'static str,
    arity: i32,
    flags: u32,
    handler: HandlerWith<Service>,
) -> Command<Service> {
    Command::with_state(name, arity, flags, handler).traits(Traits::NAMED_IN_CAPITALS)
}

/// Adds the commands that need a server's indexes, and what keeps those.
pub(crate) fn add_service(registry: &mut Registry) {
    let service = Arc::new(Service::default());
    commands::FAMILIES.iter().for_each(|family| registry.add_to_module(NAME, family, &service));
    registry.add_section_with("Search", &service, commands::info::section);
    registry.add_definitions(Arc::new(Agreed(Arc::clone(&service))));
    registry.when_made(move |engine| service.attach(engine));
}
