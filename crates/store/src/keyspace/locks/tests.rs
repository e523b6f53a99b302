//! Shuttle runs these under many schedules, and fails one that deadlocks or loses a wake-up.

use std::sync::Arc;

use shuttle::future::{block_on, spawn, yield_now};
use shuttle::scheduler::{PctScheduler, RandomScheduler, Scheduler};

use super::{Conflict, Locks, Stripes};

async fn acquire(locks: &mut Locks<i32>, stripes: &[usize], wide: bool) {
    while let Err(conflict) = stripes.iter().try_for_each(|&stripe| locks.try_lock(stripe)) {
        locks.resolve(Conflict { wide, ..conflict }).await;
    }
}

/// Transfers around a ring, each taking its stripes in an order that conflicts with the others'.
fn transfers_and_an_audit() {
    let stripes = Arc::new(Stripes::<i32>::default());
    let transfers = [[0, 1], [1, 2], [2, 0], [1, 0]].map(|[from, to]| {
        let mut locks = stripes.locks();
        spawn(async move {
            for _ in 0..2 {
                locks.glance(from, |_| ());
                acquire(&mut locks, &[from, to], false).await;
                *locks.get_mut(from).unwrap() -= 1;
                yield_now().await;
                *locks.get_mut(to).unwrap() += 1;
                locks.release();
            }
        })
    });
    block_on(async {
        let mut locks = stripes.locks();
        acquire(&mut locks, &[2, 1, 0], true).await;
        assert_eq!(locks.iter().sum::<i32>(), 0, "a transfer was seen half done");
        locks.release();
        for transfer in transfers {
            transfer.await.unwrap();
        }
        acquire(&mut locks, &[0, 1, 2], false).await;
        assert_eq!(locks.iter().copied().collect::<Vec<_>>(), [2, -2, 0]);
    });
}

fn check(scheduler: impl Scheduler + 'static) {
    shuttle::Runner::new(scheduler, shuttle::Config::default()).run(transfers_and_an_audit);
}

#[test]
fn the_locking_rule_is_free_of_deadlock() {
    check(RandomScheduler::new_from_seed(1, 1000));
    check(PctScheduler::new_from_seed(1, 4, 1000));
}
