//! A keyspace that no client sees, in which a replica builds its primary's snapshot.

use parking_lot::Mutex;
use store::Stripes;

use super::indexes::StoredIndexes;
use super::stripe::Stripe;
use crate::rules::Rules;
use crate::rules::outbox::Contents;
use crate::totals::Totals;

/// Steps made by [`crate::Step::for_staging`] fill it, and [`crate::Step::adopt`] puts it in place.
pub struct Staging<P> {
    pub(crate) stripes: Stripes<Stripe<P>>,
    pub(crate) totals: Totals,
    pub(crate) rules: Mutex<Rules>,
    pub(crate) outbox: Mutex<Contents>,
    pub(crate) indexes: Mutex<Vec<StoredIndexes>>,
    /// The sources of its libraries of functions.
    pub libraries: Mutex<Vec<Vec<u8>>>,
}

impl<P: Default> Staging<P> {
    pub fn new(workers: usize) -> Self {
        Self {
            stripes: Stripes::default(),
            totals: Totals::new(workers),
            rules: Mutex::default(),
            outbox: Mutex::default(),
            indexes: Mutex::default(),
            libraries: Mutex::default(),
        }
    }
}
