//! The commands, a family to a file, each declared beside its handler.

mod acl;
mod bitmap;
mod bloom;
pub(crate) mod client;
mod cluster;
mod collection;
mod connection;
pub(crate) mod deadline;
mod geo;
mod hash;
mod hyperloglog;
mod json;
mod keys;
mod list;
mod pubsub;
pub(crate) mod scan;
mod script;
pub(crate) mod server;
mod set;
mod sort;
mod sorted_set;
mod stream;
mod string;
mod tracking;
pub(crate) mod transaction;
mod xnotify;

use crate::command::Family;

pub(crate) static FAMILIES: &[&Family] = &[
    &string::get_set::FAMILY,
    &string::batch::FAMILY,
    &string::counter::FAMILY,
    &string::range::FAMILY,
    &string::lcs::FAMILY,
    &list::change::FAMILY,
    &list::pop::FAMILY,
    &list::read::FAMILY,
    &list::transfer::FAMILY,
    &hash::basic::FAMILY,
    &hash::counter::FAMILY,
    &hash::expire::FAMILY,
    &hash::get_set::FAMILY,
    &set::basic::FAMILY,
    &set::algebra::FAMILY,
    &sorted_set::add::FAMILY,
    &sorted_set::basic::FAMILY,
    &sorted_set::range::FAMILY,
    &sorted_set::pop::FAMILY,
    &sorted_set::algebra::FAMILY,
    &geo::basic::FAMILY,
    &geo::search::FAMILY,
    &sort::FAMILY,
    &bitmap::bits::FAMILY,
    &bitmap::combine::FAMILY,
    &bitmap::field::FAMILY,
    &hyperloglog::count::FAMILY,
    &hyperloglog::debug::FAMILY,
    &stream::add::FAMILY,
    &stream::trim::FAMILY,
    &stream::delete::FAMILY,
    &stream::range::FAMILY,
    &stream::read::FAMILY,
    &stream::group::FAMILY,
    &stream::pending::FAMILY,
    &stream::claim::FAMILY,
    &stream::info::FAMILY,
    &json::set::FAMILY,
    &json::get::FAMILY,
    &json::inspect::FAMILY,
    &json::array::FAMILY,
    &json::scalar::FAMILY,
    &bloom::add::FAMILY,
    &bloom::read::FAMILY,
    &bloom::transfer::FAMILY,
    &keys::basic::FAMILY,
    &keys::dump::FAMILY,
    &keys::expire::FAMILY,
    &keys::object::FAMILY,
    &keys::search::FAMILY,
    &pubsub::FAMILY,
    &transaction::FAMILY,
    &script::eval::FAMILY,
    &script::function::FAMILY,
    &connection::FAMILY,
    &client::FAMILY,
    &acl::FAMILY,
    &cluster::FAMILY,
    &server::databases::FAMILY,
    &server::admin::FAMILY,
    &server::catalogue::FAMILY,
    &server::debug::FAMILY,
    &server::diagnosis::FAMILY,
    &server::memory::FAMILY,
    &server::modules::FAMILY,
    &xnotify::FAMILY,
];

/// What nearly every family needs.
pub mod prelude {
    pub use store::{Key, Text, Type};

    pub use crate::args::{Args, Keyword, Options, at_least, integer, integer_within};
    pub use crate::command::flags::*;
    pub use crate::command::{Command, Family, Keys};
    pub use crate::context::Context;
    pub use crate::db::Event;
    pub use crate::error::{Error, Result, quoted};
}
