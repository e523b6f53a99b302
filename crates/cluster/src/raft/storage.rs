//! The store as openraft sees it.

use std::io;
use std::ops::RangeBounds;

use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, IOFlushed, RaftLogStorage, RaftStateMachine};
use openraft::type_config::alias::{EntryOf, LogIdOf, SnapshotMetaOf, StoredMembershipOf, VoteOf};
use openraft::{EntryPayload, LogState, RaftLogReader, RaftSnapshotBuilder};

use super::{Snapshot, SnapshotData, Types};
use crate::journal::{Applied, Record, Store};
use crate::topology::{Change, Slots};

type Entry = EntryOf<Types>;
type LogId = LogIdOf<Types>;
type Membership = StoredMembershipOf<Types>;
type SnapshotMeta = SnapshotMetaOf<Types>;
type Vote = VoteOf<Types>;

impl From<Applied> for Snapshot {
    fn from(applied: Applied) -> Self {
        let last_log_id = applied.last.map(Into::into);
        let meta = SnapshotMeta { last_log_id, last_membership: applied.membership.into() };
        Self { meta, snapshot: applied.topology }
    }
}

impl RaftLogReader<Types> for Store {
    async fn try_get_log_entries<R: RangeBounds<u64>>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<Entry>> {
        Ok(self.read(|contents| {
            let entries =
                contents.stored.entries.range((range.start_bound(), std::ops::Bound::Unbounded));
            entries
                .take_while(|(index, _)| range.contains(index))
                .map(|(_, it)| it.clone().into())
                .collect()
        }))
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.read(|contents| contents.stored.vote.map(Into::into)))
    }
}

impl RaftLogStorage<Types> for Store {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        Ok(self.read(|contents| {
            let (entries, purged) = (&contents.stored.entries, contents.stored.purged);
            let last = entries.last_key_value().map(|(_, entry)| entry.log_id);
            LogState {
                last_purged_log_id: purged.map(Into::into),
                last_log_id: last.or(purged).map(Into::into),
            }
        }))
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.write(Record::Vote((*vote).into()), true).await
    }

    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        self.write(Record::Commit(committed.map(Into::into)), false).await
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.read(|contents| contents.stored.committed.map(Into::into)))
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        self.write(Record::Append(entries.into_iter().map(Into::into).collect()), true).await?;
        flushed.io_completed(Ok(()));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.write(Record::TruncateAfter(last.map(Into::into)), true).await
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        self.write(Record::Purge(last.into()), false).await
    }
}

impl RaftSnapshotBuilder<Types> for Store {
    type SnapshotData = SnapshotData;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let applied = self.read(|contents| contents.applied.clone());
        self.write(Record::Snapshot(applied.clone()), true).await?;
        Ok(applied.into())
    }
}

impl RaftStateMachine<Types> for Store {
    type SnapshotData = SnapshotData;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, Membership)> {
        let applied = self.read(|contents| contents.applied.clone());
        Ok((applied.last.map(Into::into), applied.membership.into()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let mut contents = self.contents.lock();
            if let EntryPayload::Normal(Change::DropSlots(slots)) = &entry.payload {
                contents.dropped.add(slots);
            }
            let outcome = contents.applied.apply(entry.into());
            drop(contents);
            self.changed.notify_one();
            if let Some(responder) = responder {
                responder.send(outcome);
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(
        &mut self,
        meta: &SnapshotMeta,
        data: SnapshotData,
    ) -> io::Result<()> {
        let membership = (&meta.last_membership).into();
        let applied =
            Applied { last: meta.last_log_id.map(Into::into), membership, topology: data };
        self.contents.lock().applied = applied.clone();
        self.contents.lock().dropped = Slots::all();
        self.changed.notify_one();
        self.write(Record::Snapshot(applied), true).await
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.read(|contents| contents.stored.snapshot.clone()).map(Into::into))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use openraft::StorageError;
    use openraft::testing::log::{StoreBuilder, Suite};
    use parking_lot::Mutex;

    use super::*;
    use crate::host::{Disk, DiskWrite, Pending};
    use crate::journal::{Damage, Local, Stored};

    #[derive(Default)]
    struct Memory(Mutex<Vec<u8>>);

    impl Disk for Memory {
        fn write(&self, write: DiskWrite) -> Pending<io::Result<()>> {
            match write {
                DiskWrite::Append(bytes) => self.0.lock().extend(bytes),
                DiskWrite::Replace(bytes) => *self.0.lock() = bytes,
                DiskWrite::Conf(_) => unreachable!("Raft writes only the journal"),
            }
            Box::pin(async { Ok(()) })
        }
    }

    /// When it is dropped, the journal must read back as the store's state.
    struct Checked(Store, Arc<Memory>);

    impl Checked {
        async fn new() -> Self {
            let disk = Arc::new(Memory::default());
            let store = Store::new(Stored::joining(Local::new()), disk.clone(), Arc::default());
            store.change_local(|_| ()).await.unwrap();
            Self(store, disk)
        }
    }

    impl Drop for Checked {
        fn drop(&mut self) {
            drop(self.0.change_local(|_| ()));
            let read = Stored::decode(&self.1.0.lock()).unwrap();
            assert_eq!(read.encode(), self.0.read(|contents| contents.stored.encode()));
        }
    }

    struct Builder;

    impl StoreBuilder<Types, Store, Store, Checked> for Builder {
        async fn build(&self) -> Result<(Checked, Store, Store), StorageError<Types>> {
            let checked = Checked::new().await;
            let store = checked.0.clone();
            Ok((checked, store.clone(), store))
        }
    }

    #[tokio::test]
    async fn it_passes_the_suite_of_openraft() {
        Suite::test_all(Builder).await.unwrap();
    }

    /// A journal, and where its second vote, its unsynced end and its last line start.
    async fn journal() -> (Vec<u8>, [usize; 3]) {
        let mut checked = Checked::new().await;
        let length = |checked: &Checked| checked.1.0.lock().len();
        checked.0.save_vote(&Vote::new(1, 7)).await.unwrap();
        let second_vote = length(&checked);
        checked.0.save_vote(&Vote::new(2, 7)).await.unwrap();
        let unsynced = length(&checked);
        for _ in 0..3 {
            checked.0.save_committed(None).await.unwrap();
        }
        // The power may fail before this one's sync has returned.
        checked.0.save_vote(&Vote::new(3, 7)).await.unwrap();
        let bytes = checked.1.0.lock().clone();
        let last = bytes[..bytes.len() - 1].iter().rposition(|&byte| byte == b'\n').unwrap() + 1;
        (bytes, [second_vote, unsynced, last])
    }

    fn term(journal: &[u8]) -> Result<u64, Damage> {
        Stored::decode(journal).map(|stored| stored.vote.unwrap().leader_id.term)
    }

    #[tokio::test]
    async fn a_torn_end_is_dropped_and_a_changed_bit_is_refused() {
        let (bytes, [.., last]) = journal().await;
        for end in last..bytes.len() {
            assert_eq!(term(&bytes[..end]).unwrap(), 2);
        }
        for at in 0..bytes.len() - 1 {
            let mut damaged = bytes.clone();
            damaged[at] ^= 1;
            assert!(matches!(term(&damaged), Err(Damage::Header | Damage::Checksum(_))));
        }
    }

    #[tokio::test]
    async fn a_hole_is_damage_only_in_what_was_synced() {
        let (bytes, [second_vote, unsynced, _]) = journal().await;
        let with_hole = |hole: std::ops::Range<usize>| {
            let mut bytes = bytes.clone();
            bytes[hole].fill(0);
            bytes
        };
        for start in unsynced..bytes.len() {
            for end in start + 1..=bytes.len() {
                assert_eq!(term(&with_hole(start..end)).unwrap(), 2);
            }
        }
        for start in 0..unsynced {
            assert!(term(&with_hole(start..start + 1)).is_err());
        }
        assert!(term(&with_hole(second_vote..unsynced)).is_err());
    }
}
