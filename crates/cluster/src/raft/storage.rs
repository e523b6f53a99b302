//! The store as openraft sees it.

use std::io;
use std::ops::RangeBounds;

use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, IOFlushed, RaftLogStorage, RaftStateMachine};
use openraft::type_config::alias::SnapshotOf;
use openraft::{LogState, RaftLogReader, RaftSnapshotBuilder};

use super::journal::{Applied, Record};
use super::{Entry, LogId, Membership, SnapshotData, SnapshotMeta, Store, Types, Vote};

type Snapshot = SnapshotOf<Types, SnapshotData>;

fn as_snapshot(applied: Applied) -> Snapshot {
    let meta = SnapshotMeta { last_log_id: applied.last, last_membership: applied.membership };
    Snapshot { meta, snapshot: applied.topology }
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
                .map(|(_, it)| it.clone())
                .collect()
        }))
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.read(|contents| contents.stored.vote))
    }
}

impl RaftLogStorage<Types> for Store {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        Ok(self.read(|contents| {
            let (entries, purged) = (&contents.stored.entries, contents.stored.purged);
            let last = entries.last_key_value().map(|(_, entry)| entry.log_id);
            LogState { last_purged_log_id: purged, last_log_id: last.or(purged) }
        }))
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.write(Record::Vote(*vote), true).await
    }

    async fn save_committed(&mut self, committed: Option<LogId>) -> io::Result<()> {
        self.write(Record::Commit(committed), false).await
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.read(|contents| contents.stored.committed))
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        self.write(Record::Append(entries.into_iter().collect()), true).await?;
        flushed.io_completed(Ok(()));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.write(Record::TruncateAfter(last), true).await
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        self.write(Record::Purge(last), false).await
    }
}

impl RaftSnapshotBuilder<Types> for Store {
    type SnapshotData = SnapshotData;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let applied = self.read(|contents| contents.applied.clone());
        self.write(Record::Snapshot(applied.clone()), true).await?;
        Ok(as_snapshot(applied))
    }
}

impl RaftStateMachine<Types> for Store {
    type SnapshotData = SnapshotData;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, Membership)> {
        Ok(self.read(|contents| (contents.applied.last, contents.applied.membership.clone())))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let outcome = self.contents.lock().applied.apply(entry);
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
        let membership = meta.last_membership.clone();
        let applied = Applied { last: meta.last_log_id, membership, topology: data };
        self.contents.lock().applied = applied.clone();
        self.changed.notify_one();
        self.write(Record::Snapshot(applied), true).await
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.read(|contents| contents.stored.snapshot.clone()).map(as_snapshot))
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
    use crate::raft::journal::{Damage, Local, Stored};

    #[derive(Default)]
    struct Memory(Mutex<Vec<u8>>);

    impl Disk for Memory {
        fn write(&self, write: DiskWrite) -> Pending<io::Result<()>> {
            match write {
                DiskWrite::Append(bytes, _) => self.0.lock().extend(bytes),
                DiskWrite::Replace(bytes) => *self.0.lock() = bytes,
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

    #[tokio::test]
    async fn a_torn_end_is_dropped_and_any_other_damage_is_refused() {
        let mut checked = Checked::new().await;
        checked.0.save_vote(&Vote::new(1, 7)).await.unwrap();
        let synced = checked.1.0.lock().len();
        checked.0.save_vote(&Vote::new(2, 7)).await.unwrap();
        let bytes = checked.1.0.lock().clone();
        for end in synced..bytes.len() {
            assert_eq!(Stored::decode(&bytes[..end]).unwrap().vote, Some(Vote::new(1, 7)));
        }
        for at in 0..bytes.len() - 1 {
            let mut damaged = bytes.clone();
            damaged[at] ^= 1;
            assert!(matches!(Stored::decode(&damaged), Err(Damage::Header | Damage::Checksum(_))));
        }
    }
}
