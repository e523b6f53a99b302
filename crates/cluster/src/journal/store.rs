//! A node's log and topology within one group: all in memory, and journalled.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::records::{Entry, Membership, Payload};
use super::stored::{Applied, Local, Record, Stored};
use crate::host::{Disk, DiskWrite, Pending};
use crate::topology::{Refusal, Seat, Slots};

/// After this many records, or this many bytes of them, the journal is written anew.
const MOST_RECORDS: usize = 2000;
const MOST_BYTES: usize = 16 << 20;

pub(crate) struct Contents {
    pub stored: Stored,
    pub applied: Applied,
    /// The latest in the log, committed or not.
    pub logged: Membership,
    /// Counts the changes of `logged`'s voters.
    pub voter_changes: u64,
    /// The slots that may have been unassigned at some point since the last view was made.
    pub(crate) dropped: Slots,
    /// How many records have been appended to the journal, and their size.
    records: usize,
    appended_bytes: usize,
    /// The lines that need no sync. They go to the disk with the next one that does, as a crash may
    /// lose them anyway.
    unsynced: Vec<u8>,
    /// The node has left the group, and the file is another store's.
    is_retired: bool,
}

#[derive(Clone)]
pub(crate) struct Store {
    pub(crate) contents: Arc<Mutex<Contents>>,
    disk: Arc<dyn Disk>,
    /// Told when the topology or the local state has changed.
    pub(crate) changed: Arc<Notify>,
}

impl Applied {
    pub(crate) fn index(&self) -> u64 {
        self.last.map_or(0, |last| last.index)
    }

    pub(crate) fn apply(&mut self, entry: Entry) -> Result<(), Refusal> {
        self.last = Some(entry.log_id);
        match (entry.payload, &mut self.topology) {
            (Payload::Normal(change), Some(topology)) => {
                return Arc::make_mut(topology).apply(change, entry.log_id.index);
            }
            (Payload::Membership(seats), _) => {
                self.membership = Membership { log_id: self.last, seats };
            }
            _ => {}
        }
        Ok(())
    }
}

impl Contents {
    pub(crate) fn voters(&self) -> &Vec<BTreeSet<Seat>> {
        &self.logged.seats.voters
    }

    pub(crate) fn membership_index(&self) -> u64 {
        self.logged.log_id.map_or(0, |id| id.index)
    }

    fn review_membership(&mut self) {
        let mut unapplied = self.stored.entries.range(self.applied.index()..).rev();
        let logged = unapplied.find_map(|(_, entry)| match &entry.payload {
            Payload::Membership(it) => {
                Some(Membership { log_id: Some(entry.log_id), seats: it.clone() })
            }
            _ => None,
        });
        let logged = logged.as_ref().unwrap_or(&self.applied.membership);
        if logged.log_id != self.logged.log_id {
            self.voter_changes += u64::from(logged.seats.voters != *self.voters());
            self.logged = logged.clone();
        }
    }
}

impl Store {
    /// The first write replaces the file.
    pub(crate) fn new(stored: Stored, disk: Arc<dyn Disk>, changed: Arc<Notify>) -> Self {
        let applied = stored.applied();
        let (logged, records) = (Membership::default(), MOST_RECORDS);
        let mut contents = Contents {
            stored,
            applied,
            logged,
            voter_changes: 0,
            dropped: Slots::default(),
            records,
            appended_bytes: 0,
            unsynced: Vec::new(),
            is_retired: false,
        };
        contents.review_membership();
        Self { contents: Arc::new(Mutex::new(contents)), disk, changed }
    }

    pub(crate) fn read<T>(&self, look: impl FnOnce(&Contents) -> T) -> T {
        look(&self.contents.lock())
    }

    /// The record takes effect at once. With `syncs`, the result tells when it is on disk.
    pub(crate) fn write(&self, record: Record, syncs: bool) -> Pending<io::Result<()>> {
        let mut contents = self.contents.lock();
        if contents.is_retired {
            return Box::pin(async { Err(io::Error::other("the node has left this group")) });
        }
        let line = record.encode(contents.unsynced.len());
        contents.stored.apply(record);
        contents.review_membership();
        contents.records += 1;
        contents.appended_bytes += line.len();
        if contents.records < MOST_RECORDS && contents.appended_bytes < MOST_BYTES {
            contents.unsynced.extend(line);
            return match syncs {
                true => self.disk.write(DiskWrite::Append(std::mem::take(&mut contents.unsynced))),
                false => Box::pin(async { Ok(()) }),
            };
        }
        contents.records = 0;
        contents.appended_bytes = 0;
        contents.unsynced.clear();
        self.disk.write(DiskWrite::Replace(contents.stored.encode()))
    }

    pub(crate) fn change_local(&self, change: impl FnOnce(&mut Local)) -> Pending<io::Result<()>> {
        let mut local = self.read(|contents| contents.stored.local.clone());
        change(&mut local);
        self.changed.notify_one();
        self.write(Record::Local(local), true)
    }

    /// Writes `nodes.conf` so that no crash leaves a text that the journal does not know.
    pub(crate) fn write_conf(&self, text: Arc<str>) -> Pending<io::Result<()>> {
        let writes = [
            self.write(Record::WritingConf(Arc::clone(&text)), true),
            self.disk.write(DiskWrite::Conf(text)),
            self.write(Record::WroteConf, true),
        ];
        Box::pin(async { try_join_all(writes).await.map(drop) })
    }

    /// Makes sure that a restart comes back with all that has been applied.
    pub(crate) fn sync(&self) -> Pending<io::Result<()>> {
        self.write(Record::Commit(self.read(|it| it.stored.committed.max(it.applied.last))), true)
    }

    pub(crate) fn take_dropped_slots(&self) -> Slots {
        std::mem::take(&mut self.contents.lock().dropped)
    }

    pub(crate) fn retire(&self) {
        self.contents.lock().is_retired = true;
    }
}
