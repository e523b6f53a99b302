//! Sorted sets.

pub(super) mod add;
pub(super) mod algebra;
pub(super) mod basic;
mod bounds;
mod combine;
pub(super) mod pop;
pub(super) mod range;

use config::Config;
use engine::prelude::*;
use fastrand::Rng;
use resp::{Double, Reply};
use store::{Cursor, Limits, SortedSet};

use crate::common::collection::{Collection, reply_member, reply_members_header};

type Scored<'a> = (&'a [u8], f64);

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "sorted-set", category: acl::SORTED_SET, commands }
}

#[inline]
pub(super) fn limits(config: &Config) -> Limits {
    keyspace::small_form_limits(config).sorted_set
}

#[inline]
fn reply_members<'a>(
    reply: &mut Reply,
    members: impl ExactSizeIterator<Item = Scored<'a>>,
    with_scores: bool,
) {
    reply_members_header(reply, members.len(), with_scores);
    members.for_each(|member| reply_member::<SortedSet>(reply, &member, with_scores));
}

/// Ends a command that stores its result, and replies with the size.
pub(super) fn store_result(
    ctx: &mut Context,
    key: Key,
    result: SortedSet,
    event: &'static str,
) -> Result {
    ctx.reply.count(result.len());
    ctx.step.key_mut(key)?.store(result, Event::sorted_set(event));
    Ok(())
}

impl Collection for SortedSet {
    type Member<'a> = Scored<'a>;

    fn len(&self) -> usize {
        self.len()
    }
    fn picks_quickly(&self) -> bool {
        self.is_large()
    }
    fn members(&self) -> impl Iterator<Item = Scored<'_>> {
        self.iter()
    }
    fn random(&self, rng: &mut Rng) -> Option<Scored<'_>> {
        self.random(rng)
    }
    fn scan<'a>(&'a self, cursor: Cursor, visit: impl FnMut(Scored<'a>)) -> Cursor {
        self.scan(cursor, visit)
    }
    fn remove(&mut self, name: &[u8]) -> bool {
        self.remove(name)
    }
    #[inline]
    fn name<'m>(member: &'m Scored<'_>) -> &'m [u8] {
        member.0
    }
    #[inline]
    fn reply_value(reply: &mut Reply, member: &Scored) {
        reply.double(member.1);
    }
    fn reply_value_as_text(reply: &mut Reply, member: &Scored) {
        reply.bulk(Double::new(member.1));
    }
}
