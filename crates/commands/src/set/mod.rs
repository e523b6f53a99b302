//! Sets.

pub(super) mod algebra;
pub(super) mod basic;

use config::Config;
use engine::prelude::*;
use fastrand::Rng;
use resp::Reply;
use store::{Cursor, Set, SetLimits, SetMember};

use crate::common::collection::Collection;
use crate::common::member_deadlines;

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "set", category: acl::SET, commands }
}

/// SEXPIRE and its kin, which Redis lacks.
pub(crate) static DEADLINES: Family = family(member_deadlines::commands!(
    Set, "s", since "8.8.0", "members" in "MEMBERS (nummembers:integer member...)"
));

#[inline]
fn limits(config: &Config) -> SetLimits {
    keyspace::small_form_limits(config).set
}

fn reply_set(reply: &mut Reply, set: Option<&Set>) {
    expect_work(set.map_or(0, Set::len));
    reply.set(set.map_or(0, Set::len));
    set.into_iter().flat_map(Set::iter).for_each(|member| reply.bulk(member));
}

impl Collection for Set {
    type Member<'a> = SetMember<'a>;

    fn len(&self) -> usize {
        self.len()
    }
    fn picks_quickly(&self) -> bool {
        self.picks_quickly()
    }
    fn members(&self) -> impl Iterator<Item = SetMember<'_>> {
        self.iter()
    }
    fn random(&self, rng: &mut Rng) -> Option<SetMember<'_>> {
        self.random(rng)
    }
    fn scan<'a>(&'a self, cursor: Cursor, visit: impl FnMut(SetMember<'a>)) -> Cursor {
        self.scan(cursor, visit)
    }
    fn remove(&mut self, name: &[u8]) -> bool {
        self.remove(name)
    }
    fn name<'m>(member: &'m SetMember<'_>) -> &'m [u8] {
        member
    }
}
