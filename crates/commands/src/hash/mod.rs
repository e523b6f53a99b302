//! Hashes.

pub(super) mod basic;
pub(super) mod counter;
pub(super) mod get_set;

use config::Config;
use engine::prelude::*;
use fastrand::Rng;
use resp::Reply;
use store::{Cursor, Field, Hash, Limits};

use crate::common::collection::{self, Collection};
use crate::common::member_deadlines;

const HSET: Event = Event::hash("hset");
const HDEL: Event = Event::hash("hdel");

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "hash", category: acl::HASH, commands }
}

/// HEXPIRE and its kin.
pub(crate) static DEADLINES: Family = family(member_deadlines::commands!(
    Hash, "h", since "7.4.0", "fields" in "FIELDS (numfields:integer field...)"
));

#[inline]
fn limits(config: &Config) -> Limits {
    keyspace::small_form_limits(config).hash
}

/// The hash of a command that touches only the fields that it names, or an empty one.
#[inline(always)]
fn edit<'a>(step: &'a mut Step, args: Args<'a>) -> Result<Edit<'a, Hash>> {
    collection::edit(step, args)
}

impl Collection for Hash {
    type Member<'a> = Field<'a>;

    fn len(&self) -> usize {
        self.len()
    }
    fn picks_quickly(&self) -> bool {
        self.picks_quickly()
    }
    fn members(&self) -> impl Iterator<Item = Field<'_>> {
        self.iter()
    }
    fn random(&self, rng: &mut Rng) -> Option<Field<'_>> {
        self.random(rng)
    }
    fn scan<'a>(&'a self, cursor: Cursor, visit: impl FnMut(Field<'a>)) -> Cursor {
        self.scan(cursor, visit)
    }
    fn remove(&mut self, name: &[u8]) -> bool {
        self.remove(name)
    }
    fn name<'m>(field: &'m Field<'_>) -> &'m [u8] {
        field.name
    }
    fn reply_value(reply: &mut Reply, field: &Field) {
        reply.bulk(field.value);
    }
}
