//! Shuttle runs these under many schedules, and fails one that deadlocks or loses a wake-up.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Waker};

use shuttle::future::{block_on, spawn, yield_now};
use shuttle::rand::Rng;
use shuttle::scheduler::{PctScheduler, RandomScheduler, Scheduler};

use super::{Conflict, Locks, Stripes};

/// The first few waits may be cancelled, as a client's are when a message comes for it.
async fn acquire(locks: &mut Locks<i32>, stripes: &[usize], wide: bool) {
    let mut cancellations = shuttle::rand::thread_rng().gen_range(0..3);
    while let Err(conflict) = stripes.iter().try_for_each(|&stripe| locks.try_lock(stripe)) {
        let mut wait = pin!(locks.resolve(Conflict { wide, ..conflict }));
        if cancellations == 0 {
            wait.await;
            continue;
        }
        cancellations -= 1;
        if poll_fn(|context| Poll::Ready(wait.as_mut().poll(context))).await.is_pending() {
            yield_now().await;
        }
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
        locks.release();
        assert!(stripes.locks().try_take_token().is_ok(), "the token has leaked");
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

fn run_once(test: fn()) {
    shuttle::Runner::new(RandomScheduler::new_from_seed(1, 1), shuttle::Config::default())
        .run(test);
}

#[test]
fn cancelled_waits_leave_neither_the_token_nor_a_waker_behind() {
    run_once(|| {
        let (stripes, context) =
            (Stripes::<i32>::default(), &mut Context::from_waker(Waker::noop()));
        let (mut holder, mut waiter) = (stripes.locks(), stripes.locks());
        for cancellations in 250..260 {
            holder.try_take_token().unwrap();
            holder.try_lock(0).unwrap();
            for _ in 0..cancellations {
                let conflict = waiter.try_lock(0).unwrap_err();
                assert!(pin!(waiter.resolve(conflict)).poll(context).is_pending());
            }
            assert!(stripes.stripes[0].wakers.lock().is_empty());
            holder.release();
            assert!(
                pin!(waiter.resolve(Conflict { stripe: 0, wide: true })).poll(context).is_ready()
            );
            waiter.release();
        }
        assert!(holder.try_take_token().is_ok());
    });
}

#[test]
fn a_waiter_that_an_unlock_has_missed_is_woken_and_counted() {
    run_once(|| {
        let (stripes, context) =
            (Stripes::<i32>::default(), &mut Context::from_waker(Waker::noop()));
        assert!(!stripes.wake_overlooked());
        stripes.stripes[7].locked.store(true, SeqCst);
        let mut waiter = stripes.locks();
        let conflict = waiter.try_lock(7).unwrap_err();
        let mut wait = pin!(waiter.resolve(conflict));
        assert!(wait.as_mut().poll(context).is_pending());
        assert!(stripes.wake_overlooked() && stripes.wake_overlooked());
        assert_eq!(stripes.wakeups_by_timer(), 0);

        stripes.stripes[7].locked.store(false, SeqCst);
        stripes.wake_overlooked();
        assert_eq!(stripes.wakeups_by_timer(), 1);
        assert!(!stripes.wake_overlooked());
    });
}
