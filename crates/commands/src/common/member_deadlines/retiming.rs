//! Gives members one deadline, or none, and then announces and logs that as one change.

use engine::Rewrite;
use engine::prelude::*;
use keyspace::{Expiring, MemberNames, Now, Record};
use smallvec::SmallVec;
use store::Removed;

/// What a reply says of one member.
pub(super) const NO_MEMBER: i64 = -2;
pub(super) const NO_DEADLINE: i64 = -1;
const REFUSED: i64 = 0;
const CHANGED: i64 = 1;
const DELETED: i64 = 2;

pub(crate) struct Retiming<'a> {
    deadline: Option<u64>,
    /// The deadline has passed, so the members go at once.
    deletes: bool,
    changed: SmallVec<[&'a [u8]; 8]>,
    deleted: Vec<Removed>,
}

impl<'a> Retiming<'a> {
    pub(crate) fn new(deadline: Option<u64>, now: Now) -> Self {
        let deletes = deadline.is_some_and(|deadline| now.has_reached(deadline));
        Self { deadline, deletes, changed: SmallVec::new(), deleted: Vec::new() }
    }

    /// `allows` sees the member's present deadline. Returns what to say of the member.
    pub(crate) fn apply<T: Expiring>(
        &mut self,
        collection: &mut T,
        name: &'a [u8],
        allows: impl Fn(Option<u64>) -> bool,
    ) -> i64 {
        match collection.deadline_of(name) {
            None => return NO_MEMBER,
            Some(None) if self.deadline.is_none() => return NO_DEADLINE,
            Some(old) if !allows(old) => return REFUSED,
            Some(_) => self.changed.push(name),
        }
        if self.deletes {
            self.deleted.extend(collection.take(name));
            DELETED
        } else {
            collection.set_deadline(name, self.deadline);
            CHANGED
        }
    }

    pub(crate) fn finish<T: Expiring>(self, edit: &mut Edit<T>, key: &[u8], log: &mut Rewrite) {
        let names = T::NAMES;
        if self.changed.is_empty() {
            return;
        }
        if self.deletes {
            edit.expired_at_once(&self.deleted);
            log.instead(|log| _ = log.word(names.remove_command).word(key).words(&self.changed));
            return;
        }
        let event = if self.deadline.is_some() { names.expire } else { names.persist };
        edit.changed_members(event, self.changed.iter().copied());
        log_deadline(log, names, key, self.deadline, &self.changed);
    }
}

/// Logs that these members have a deadline, or none.
pub(crate) fn log_deadline(
    log: &mut Rewrite,
    names: &MemberNames,
    key: &[u8],
    deadline: Option<u64>,
    members: &[impl AsRef<[u8]>],
) {
    let write = |log: &mut Record| {
        match deadline {
            Some(deadline) => log.word(names.expire_command).word(key).number(deadline),
            None => log.word(names.persist_command).word(key),
        };
        log.word(names.keyword).number(members.len()).words(members);
    };
    if names.are_own_commands { log.instead_own(write) } else { log.instead(write) }
}
