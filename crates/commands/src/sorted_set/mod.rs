//! Sorted sets.

pub(super) mod add;
pub(super) mod algebra;
pub(super) mod basic;
mod bounds;
mod combine;
pub(super) mod pop;
pub(super) mod range;

use std::ops::Range;

use config::Config;
use engine::Rewrite;
use engine::prelude::*;
use fastrand::Rng;
use keyspace::typed;
use resp::{Double, Reply};
use store::{Cursor, Limits, SortedSet, TimedMembers};

use crate::common::collection::{self, Collection, reply_member, reply_members_header};
use crate::common::member_deadlines;

type Scored<'a> = (&'a [u8], f64);

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "sorted-set", category: acl::SORTED_SET, commands }
}

/// ZEXPIRE and its kin, which Redis lacks.
pub(crate) static DEADLINES: Family = family(member_deadlines::commands!(
    SortedSet, "z", since "8.8.0", "members" in "MEMBERS (nummembers:integer member...)"
));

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
    collection::store(ctx, key, result, Event::sorted_set(event))
}

/// Removes the members at these ranks, which must exist, and sends `event`. Says whether it has logged
/// their names, as it must if a replica would count other members.
#[inline]
fn remove_ranks(
    guard: KeyMut,
    key: &[u8],
    ranks: Range<usize>,
    event: Event,
    log: &mut Rewrite,
) -> Result<bool> {
    let hiding = typed::<SortedSet>(guard.entry())?.filter(|set| set.hides_members());
    let names: Option<Vec<_>> =
        hiding.map(|set| set.range(ranks.clone()).map(|(name, _)| name.to_vec()).collect());
    let Some(mut set) = guard.edit::<SortedSet>()?.filter(|_| !ranks.is_empty()) else {
        return Ok(false);
    };
    if let Some(names) = &names {
        names.iter().for_each(|name| _ = set.remove(name));
        collection::log_removal::<SortedSet>(log, key, names);
    } else {
        set.remove_range(ranks);
    }
    set.changed(event);
    Ok(names.is_some())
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
