//! The aggregations that clients read a page at a time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ahash::HashMap;
use parking_lot::Mutex;
use search::{Pipeline, Snapshot};

use super::roster::Listed;

pub(in crate::modules::search) struct Cursor {
    pub(in crate::modules::search) pipeline: Pipeline,
    /// The rows of a page, unless a read names another number.
    pub(in crate::modules::search) count: usize,
    pub(in crate::modules::search) timeout: Option<u64>,
    pub(in crate::modules::search) idle: Duration,
}

struct Place {
    listed: Arc<Listed>,
    /// `None` while a client reads from it.
    cursor: Option<(Box<Cursor>, Instant)>,
    bytes: usize,
    snapshot: Option<Arc<Snapshot>>,
}

impl Place {
    fn is_of(&self, listed: &Listed) -> bool {
        Arc::ptr_eq(&self.listed.running, &listed.running)
    }
}

#[derive(Default)]
pub(in crate::modules::search) struct Cursors(Mutex<HashMap<u64, Place>>);

impl Cursors {
    /// Gives the id for a new cursor, unless the index has `most` already. [`Self::put`] or
    /// [`Self::close`] must follow.
    pub(in crate::modules::search) fn open(
        &self,
        listed: &Arc<Listed>,
        most: usize,
    ) -> Option<u64> {
        let mut places = self.0.lock();
        if places.values().filter(|place| place.is_of(listed)).count() >= most {
            return None;
        }
        // JavaScript's numbers hold these exactly.
        let id = std::iter::repeat_with(|| fastrand::u64(1..1 << 53))
            .find(|id| !places.contains_key(id))?;
        places.insert(
            id,
            Place { listed: Arc::clone(listed), cursor: None, bytes: 0, snapshot: None },
        );
        Some(id)
    }

    /// Takes a cursor to read from it. [`Self::put`] or [`Self::close`] must follow.
    pub(in crate::modules::search) fn take(&self, id: u64, listed: &Listed) -> Option<Box<Cursor>> {
        let mut places = self.0.lock();
        let place = places.get_mut(&id).filter(|place| place.is_of(listed))?;
        place
            .cursor
            .take_if(|(cursor, used)| used.elapsed() <= cursor.idle)
            .map(|(cursor, _)| cursor)
    }

    /// One that has been closed meanwhile is dropped.
    pub(in crate::modules::search) fn put(&self, id: u64, cursor: Box<Cursor>) {
        if let Some(place) = self.0.lock().get_mut(&id) {
            place.bytes = cursor.pipeline.bytes();
            place.snapshot = cursor.pipeline.snapshot();
            place.cursor = Some((cursor, Instant::now()));
        }
    }

    /// Says whether it was there.
    pub(in crate::modules::search) fn close(&self, id: u64, listed: &Listed) -> bool {
        !self.remove_where(|own, place| own == id && place.is_of(listed)).is_empty()
    }

    pub(super) fn close_all_of(&self, listed: &Listed) {
        self.remove_where(|_, place| place.is_of(listed));
    }

    pub(super) fn close_idle(&self) {
        self.remove_where(|_, place| {
            place.cursor.as_ref().is_some_and(|(it, used)| used.elapsed() > it.idle)
        });
    }

    /// The caller frees them, without the lock.
    fn remove_where(&self, picks: impl Fn(u64, &Place) -> bool) -> Vec<(u64, Place)> {
        self.0.lock().extract_if(|id, place| picks(*id, place)).collect()
    }

    /// How many there are, of one index or of all, and how many of those nobody is reading from.
    pub(in crate::modules::search) fn count(&self, listed: Option<&Listed>) -> (usize, usize) {
        let places = self.0.lock();
        let own = places.values().filter(|place| listed.is_none_or(|listed| place.is_of(listed)));
        own.fold((0, 0), |(all, idle), place| (all + 1, idle + usize::from(place.cursor.is_some())))
    }

    /// With the parts that the indexes have replaced and cursors still keep. Each of those counts once.
    pub(super) fn bytes(&self) -> usize {
        let (places, mut kept_parts) = (self.0.lock(), HashMap::default());
        for place in places.values() {
            if let Some(snapshot) = &place.snapshot {
                kept_parts.extend(snapshot.parts_gone_from(&place.listed.running.index.snapshot()));
            }
        }
        places.values().map(|place| place.bytes).chain(kept_parts.into_values()).sum()
    }
}
