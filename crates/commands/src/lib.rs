//! The commands. Each family declares its commands beside their handlers, and [`registry`] collects
//! them for the engine.

mod array;
mod bitmap;
mod common;
mod connection;
mod geo;
mod hash;
mod hyperloglog;
mod keys;
mod list;
mod modules;
mod pubsub;
mod script;
mod server;
mod set;
mod sorted_set;
mod stream;
mod string;
mod transaction;

use std::io;
use std::sync::Arc;

use config::Config;
use engine::prelude::Family;
use engine::{Engine, NoHost, Registry};
pub use modules::module_types;

static FAMILIES: &[&Family] = &[
    &string::get_set::FAMILY,
    &string::batch::FAMILY,
    &string::counter::FAMILY,
    &string::range::FAMILY,
    &string::lcs::FAMILY,
    &list::change::FAMILY,
    &list::pop::FAMILY,
    &list::read::FAMILY,
    &list::transfer::FAMILY,
    &array::change::FAMILY,
    &array::insert::FAMILY,
    &array::read::FAMILY,
    &array::aggregate::FAMILY,
    &array::grep::FAMILY,
    &hash::basic::FAMILY,
    &hash::counter::FAMILY,
    &hash::DEADLINES,
    &hash::get_set::FAMILY,
    &set::basic::FAMILY,
    &set::algebra::FAMILY,
    &set::DEADLINES,
    &sorted_set::add::FAMILY,
    &sorted_set::basic::FAMILY,
    &sorted_set::range::FAMILY,
    &sorted_set::pop::FAMILY,
    &sorted_set::algebra::FAMILY,
    &sorted_set::DEADLINES,
    &geo::basic::FAMILY,
    &geo::search::FAMILY,
    &keys::sort::FAMILY,
    &bitmap::bits::FAMILY,
    &bitmap::combine::FAMILY,
    &bitmap::field::FAMILY,
    &hyperloglog::count::FAMILY,
    &hyperloglog::debug::FAMILY,
    &stream::add::FAMILY,
    &stream::idempotence::FAMILY,
    &stream::trim::FAMILY,
    &stream::delete::FAMILY,
    &stream::range::FAMILY,
    &stream::read::FAMILY,
    &stream::group::FAMILY,
    &stream::pending::FAMILY,
    &stream::claim::FAMILY,
    &stream::info::FAMILY,
    &keys::basic::FAMILY,
    &keys::dump::FAMILY,
    &keys::expire::FAMILY,
    &keys::object::FAMILY,
    &keys::search::FAMILY,
    &keys::cluster_scan::FAMILY,
    &pubsub::FAMILY,
    &transaction::FAMILY,
    &script::eval::FAMILY,
    &script::function::FAMILY,
    &connection::basic::FAMILY,
    &connection::client::FAMILY,
    &server::acl::FAMILY,
    &connection::cluster::FAMILY,
    &server::databases::FAMILY,
    &server::admin::FAMILY,
    &server::catalogue::FAMILY,
    &server::debug::FAMILY,
    &server::diagnosis::FAMILY,
    &server::command_log::FAMILY,
    &server::hot_keys::FAMILY,
    &server::memory::FAMILY,
    &server::modules::FAMILY,
    &server::xnotify::FAMILY,
];

/// The commands of a sentinel, beside those that the program adds.
const SENTINEL_COMMANDS: &[&str] = &[
    "acl",
    "auth",
    "client",
    "command",
    "hello",
    "info",
    "ping",
    "psubscribe",
    "punsubscribe",
    "quit",
    "subscribe",
    "unsubscribe",
];

/// The commands, the modules and the sections of INFO that need neither sockets nor files.
pub fn registry(config: &Config) -> Registry {
    let mut registry = Registry::new(module_types());
    FAMILIES.iter().for_each(|family| registry.add(family));
    modules::MODULES.iter().for_each(|module| registry.add_module(module));
    modules::add_search(&mut registry);
    server::info::add_sections(&mut registry);
    if config.is_sentinel() {
        registry.retain(|name| SENTINEL_COMMANDS.contains(&name));
    }
    registry
}

/// An engine with these commands and no sockets or files, as for a benchmark.
pub fn bare_engine(config: Config) -> io::Result<Arc<Engine>> {
    let registry = registry(&config);
    Engine::new(config, registry, Arc::new(NoHost))
}
