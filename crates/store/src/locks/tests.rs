//! Shuttle runs these under many schedules, and fails one that deadlocks or loses a wake-up.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use shuttle::future::{block_on, spawn, yield_now};
use shuttle::rand::Rng;
use shuttle::scheduler::{PctScheduler, RandomScheduler, Scheduler};

use super::{Conflict, Locks, Stripes};

/// The first few waits may be cancelled, as a client's are when a message comes for it.
async fn acquire(
    locks: &mut Locks<i32>,
    try_lock: impl Fn(&mut Locks<i32>) -> Result<(), Conflict>,
) {
    let mut cancellations = shuttle::rand::thread_rng().gen_range(0..3);
    while let Err(conflict) = try_lock(locks) {
        let mut wait = pin!(locks.resolve(conflict));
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

fn each(stripes: &[usize]) -> impl Fn(&mut Locks<i32>) -> Result<(), Conflict> {
    |locks| stripes.iter().try_for_each(|&stripe| locks.try_lock(stripe))
}

/// As a script does, which meets its keys one by one and can give none back.
async fn take_as_script(locks: &mut Locks<i32>, stripe: usize) {
    while let Err(conflict) = locks.try_lock(stripe) {
        locks.wait_keeping_all(conflict).await;
    }
}

/// Transfers around a ring, each taking its stripes in an order that conflicts with the others'.
fn transfers_and_an_audit() {
    let stripes = Arc::new(Stripes::<i32>::default());
    let ring = [(0, 1, false), (1, 2, false), (2, 0, true), (1, 0, true)];
    let transfers = ring.map(|(from, to, is_script)| {
        let mut locks = stripes.locks();
        spawn(async move {
            for _ in 0..2 {
                locks.glance(from, |_| ());
                if is_script {
                    acquire(&mut locks, Locks::try_take_token).await;
                    take_as_script(&mut locks, from).await;
                } else {
                    acquire(&mut locks, each(&[from, to])).await;
                }
                *locks.get_mut(from).unwrap() -= 1;
                yield_now().await;
                take_as_script(&mut locks, to).await;
                *locks.get_mut(to).unwrap() += 1;
                locks.release();
            }
        })
    });
    block_on(async {
        let mut locks = stripes.locks();
        acquire(&mut locks, each(&[2, 1, 0])).await;
        assert_eq!(locks.iter().sum::<i32>(), 0, "a transfer was seen half done");
        locks.release();
        for transfer in transfers {
            transfer.await.unwrap();
        }
        acquire(&mut locks, each(&[0, 1, 2])).await;
        assert_eq!(locks.iter().copied().collect::<Vec<_>>(), [2, -2, 0]);
        locks.release();
        assert!(stripes.locks().try_take_token().is_ok(), "the token has leaked");
        assert!(stripes.stripes.iter().all(|stripe| stripe.queue.lock().is_none()));
    });
}

fn check(scheduler: impl Scheduler + 'static) {
    shuttle::Runner::new(scheduler, shuttle::Config::default()).run(transfers_and_an_audit);
}

#[test]
fn the_locking_rules_are_free_of_deadlock() {
    check(RandomScheduler::new_from_seed(1, 1000));
    check(PctScheduler::new_from_seed(1, 4, 1000));
}

fn run_once(test: fn(&Stripes<i32>, &mut Context)) {
    shuttle::Runner::new(RandomScheduler::new_from_seed(1, 1), shuttle::Config::default())
        .run(move || test(&Stripes::default(), &mut Context::from_waker(Waker::noop())));
}

#[test]
fn cancelled_waits_leave_neither_the_token_nor_a_waiter_behind() {
    run_once(|stripes, context| {
        let (mut holder, mut waiter) = (stripes.locks(), stripes.locks());
        for cancellations in 250..260 {
            holder.try_take_token().unwrap();
            holder.try_lock(0).unwrap();
            for _ in 0..cancellations {
                let conflict = waiter.try_lock(0).unwrap_err();
                assert!(pin!(waiter.resolve(conflict)).poll(context).is_pending());
            }
            assert!(stripes.stripes[0].queue.lock().is_none());
            holder.release();
            assert!(pin!(waiter.resolve(Conflict::Token)).poll(context).is_ready());
            waiter.release();
        }
        assert!(holder.try_take_token().is_ok());
    });
}

#[test]
fn a_stripe_goes_to_its_waiters_in_order_and_without_the_token() {
    run_once(|stripes, context| {
        let [mut holder, mut first, mut second] = [(); 3].map(|()| stripes.locks());
        holder.try_lock(3).unwrap();
        let mut script = stripes.locks();
        script.try_take_token().unwrap();
        let mut early = Box::pin(first.resolve(Conflict::Stripe(3)));
        assert!(early.as_mut().poll(context).is_pending());
        let mut late = pin!(second.resolve(Conflict::Stripe(3)));
        assert!(late.as_mut().poll(context).is_pending());

        // A newcomer may win once, but not twice.
        assert!(early.as_mut().poll(context).is_pending());
        holder.release();
        assert!(holder.try_lock(3).is_err() && late.as_mut().poll(context).is_pending());
        assert!(early.as_mut().poll(context).is_ready());
        drop(early);
        first.release();
        assert!(late.as_mut().poll(context).is_ready());
    });
}

#[test]
fn whoever_needs_every_stripe_gives_them_back_when_one_is_slow() {
    run_once(|stripes, context| {
        let [mut slow, mut wide, mut reader] = [(); 3].map(|()| stripes.locks());
        slow.try_lock(500).unwrap();
        let conflict = wide.try_lock_all().unwrap_err();
        let mut wait = Box::pin(wide.resolve(conflict));
        assert!(wait.as_mut().poll(context).is_pending());
        assert!(reader.try_lock(0).is_ok() && reader.try_lock(1000).is_ok());
        reader.release();
        slow.release();
        assert!(wait.as_mut().poll(context).is_ready());
        drop(wait);
        assert!(wide.holds_all());
    });
}

#[test]
fn a_waiter_that_an_unlock_has_missed_is_woken_and_counted() {
    run_once(|stripes, context| {
        assert!(!stripes.review_waiters());
        stripes.stripes[7].set_locked_without_waking(true);
        let mut waiter = stripes.locks();
        let conflict = waiter.try_lock(7).unwrap_err();
        let mut wait = pin!(waiter.resolve(conflict));
        assert!(wait.as_mut().poll(context).is_pending());
        assert!(stripes.review_waiters() && stripes.review_waiters());
        assert_eq!(stripes.wakeups_by_timer(), 0);

        stripes.stripes[7].set_locked_without_waking(false);
        stripes.review_waiters();
        assert_eq!(stripes.wakeups_by_timer(), 1);
        assert!(wait.as_mut().poll(context).is_ready());
        stripes.review_waiters();
        assert!(!stripes.review_waiters());
    });
}
