//! A node's log and topology within one group: all in memory, and journalled.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use openraft::EntryPayload;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::journal::{Applied, Local, Record, Stored};
use super::{Entry, Membership};
use crate::bus::Contact;
use crate::host::{Disk, DiskWrite, Pending};
use crate::topology::{Change, Refusal, Seat};

/// After this many records, the journal is written anew.
const MOST_RECORDS: usize = 2000;

pub(crate) struct Contents {
    pub stored: Stored,
    pub applied: Applied,
    /// The latest in the log, committed or not.
    pub logged: Membership,
    /// Counts the changes of `logged`'s voters.
    pub voter_changes: u64,
    records: usize,
    /// The node has left the group, and the file is another store's.
    is_retired: bool,
}

#[derive(Clone)]
pub(crate) struct Store {
    pub(super) contents: Arc<Mutex<Contents>>,
    disk: Arc<dyn Disk>,
    /// Told when the topology or the local state has changed.
    pub(super) changed: Arc<Notify>,
}

impl Applied {
    pub(crate) fn index(&self) -> u64 {
        self.last.map_or(0, |last| last.index())
    }

    pub(super) fn apply(&mut self, entry: Entry) -> Result<(), Refusal> {
        self.last = Some(entry.log_id);
        match (entry.payload, &mut self.topology) {
            (EntryPayload::Normal(change), Some(topology)) => {
                return Arc::make_mut(topology).apply(change, entry.log_id.index());
            }
            (EntryPayload::Membership(members), _) => {
                self.membership = Membership::new(self.last, members);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Contents {
    pub(crate) fn voters(&self) -> &Vec<BTreeSet<Seat>> {
        self.logged.get_joint_config()
    }

    pub(crate) fn membership_index(&self) -> u64 {
        self.logged.log_id().map_or(0, |id| id.index())
    }

    /// The addresses in the log, committed or not: a power cut may lose the note of a commit.
    pub(crate) fn announced(&self) -> impl Iterator<Item = Contact> {
        self.stored.entries.range(self.applied.index()..).filter_map(|(_, entry)| {
            let EntryPayload::Normal(Change::Announce { seat, boot, profile, .. }) = &entry.payload
            else {
                return None;
            };
            Some(Contact { seat: *seat, boot: *boot, address: profile.into() })
        })
    }

    fn review_membership(&mut self) {
        let mut unapplied = self.stored.entries.range(self.applied.index()..).rev();
        let logged = unapplied.find_map(|(_, entry)| match &entry.payload {
            EntryPayload::Membership(it) => Some(Membership::new(Some(entry.log_id), it.clone())),
            _ => None,
        });
        let logged = logged.as_ref().unwrap_or(&self.applied.membership);
        if logged.log_id() != self.logged.log_id() {
            self.voter_changes += u64::from(logged.get_joint_config() != self.voters());
            self.logged = logged.clone();
        }
    }
}

impl Store {
    /// The first write replaces the file.
    pub(crate) fn new(stored: Stored, disk: Arc<dyn Disk>, changed: Arc<Notify>) -> Self {
        let mut applied = stored.snapshot.clone().unwrap_or_default();
        for entry in stored.entries.values() {
            if applied.last < Some(entry.log_id) && Some(entry.log_id) <= stored.committed {
                _ = applied.apply(entry.clone());
            }
        }
        let (logged, records) = (Membership::default(), MOST_RECORDS);
        let mut contents =
            Contents { stored, applied, logged, voter_changes: 0, records, is_retired: false };
        contents.review_membership();
        Self { contents: Arc::new(Mutex::new(contents)), disk, changed }
    }

    pub(crate) fn read<T>(&self, look: impl FnOnce(&Contents) -> T) -> T {
        look(&self.contents.lock())
    }

    /// The record takes effect at once. The result tells when it is written.
    pub(super) fn write(&self, record: Record, syncs: bool) -> Pending<io::Result<()>> {
        let mut contents = self.contents.lock();
        if contents.is_retired {
            return Box::pin(async { Err(io::Error::other("the node has left this group")) });
        }
        let line = record.encode();
        contents.stored.apply(record);
        contents.review_membership();
        contents.records += 1;
        if contents.records < MOST_RECORDS {
            return self.disk.write(DiskWrite::Append(line, syncs));
        }
        contents.records = 0;
        self.disk.write(DiskWrite::Replace(contents.stored.encode()))
    }

    pub(crate) fn change_local(&self, change: impl FnOnce(&mut Local)) -> Pending<io::Result<()>> {
        let mut local = self.read(|contents| contents.stored.local.clone());
        change(&mut local);
        self.changed.notify_one();
        self.write(Record::Local(local), true)
    }

    /// Makes sure that a restart comes back with all that has been applied.
    pub(crate) fn sync(&self) -> Pending<io::Result<()>> {
        self.write(Record::Commit(self.read(|it| it.stored.committed.max(it.applied.last))), true)
    }

    pub(crate) fn retire(&self) {
        self.contents.lock().is_retired = true;
    }
}
