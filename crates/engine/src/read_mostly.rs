//! A value that every worker reads on its hot path, and that seldom changes.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::{RwLock, RwLockReadGuard};
use stats::OwnLine;

/// A reader takes only its worker's lock, and so writes no cache line that another core writes. A
/// writer takes the locks of all workers.
pub(crate) struct ReadMostly<T>(Box<[OwnLine<Reference<T>>]>);

/// One worker's way to the value. It is `None` only while a writer has the lock.
type Reference<T> = RwLock<Option<Arc<T>>>;

impl<T: Default> ReadMostly<T> {
    pub(crate) fn new(workers: usize) -> Self {
        let value = Arc::<T>::default();
        Self((0..workers).map(|_| OwnLine(RwLock::new(Some(Arc::clone(&value))))).collect())
    }

    #[inline]
    pub(crate) fn read(&self, worker: usize) -> impl Deref<Target = T> {
        RwLockReadGuard::map(self.0[worker].0.read(), |value| value.as_deref().expect("no writer"))
    }

    pub(crate) fn write<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let mut guards: Vec<_> = self.0.iter().map(|lock| lock.0.write()).collect();
        let mut references: Vec<_> = guards.iter_mut().filter_map(|guard| guard.take()).collect();
        references.truncate(1);
        let mut value = references.pop().expect("there is a worker");
        let result = change(Arc::get_mut(&mut value).expect("readers only borrow it"));
        for guard in &mut guards {
            **guard = Some(Arc::clone(&value));
        }
        result
    }
}
