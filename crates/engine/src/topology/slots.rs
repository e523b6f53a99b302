//! A new routing, and the keys that a node has in slots that are not its own.

use std::collections::BTreeSet;

use keyspace::threads::Slices;
use keyspace::{Error, SlotState, SlotStates};
use store::{SLOTS, stripe_of_slot};

use crate::admission::{DOWN, UNASSIGNED};
use crate::command::ChannelKind;
use crate::engine::Engine;
use crate::observers::Step;
use crate::restrictions::{Route, Routing};

fn slots(picks: impl Fn(u16) -> bool) -> impl Iterator<Item = u16> {
    (0..SLOTS as u16).filter(move |&slot| picks(slot))
}

impl Engine {
    /// Also sends on the blocked clients whose slots have left. `is_outdated` picks the slots of other
    /// shards whose keys here are yet to be deleted. `step` is alone with the keyspace.
    pub fn set_routing(&self, step: &Step, routing: Routing, is_outdated: impl Fn(u16) -> bool) {
        self.keyspace.set_slot_states(SlotStates::new(|slot| match routing.of(slot) {
            Route::Held => SlotState::Frozen,
            Route::Arriving(_) | Route::Arrived => SlotState::Hidden,
            Route::Elsewhere(_) if is_outdated(slot) => SlotState::Hidden,
            _ => SlotState::Ordinary,
        }));
        self.slot_stats.forget(|slot| routing.of(slot).is_foreign());
        self.restrict(|it| it.routing.0 = Some(routing.configured(&self.config())));
        let routing = self.restrictions().routing.0.clone().expect("it was just set");
        self.keyspace.outbox.set_local_slots(|slot| routing.of(slot) == Route::Here);
        let audience = &self.audience;
        if audience.totals.blocking_keys() == 0 && audience.channels.count(ChannelKind::Shard) == 0
        {
            return;
        }
        for client in self.clients.all() {
            if client.activity.subscriptions[ChannelKind::Shard as usize].get() > 0 {
                client.signal();
            }
            let Some(waiter) = client.waiter() else { continue };
            let slot = waiter.first_key_hash().slot();
            let may_read_replica = waiter.only_reads() && client.profile.lock().reads_replicas;
            let error = match routing.of(slot) {
                Route::Unassigned => Error::coded(UNASSIGNED),
                route if routing.outage.is_some() || route == Route::Unserved => Error::coded(DOWN),
                Route::Mirrored(_) if may_read_replica => continue,
                Route::Elsewhere(owner) | Route::Arriving(owner) | Route::Mirrored(owner) => {
                    routing.redirection("MOVED", slot, owner, &client, step.config())
                }
                _ => continue,
            };
            waiter.interrupt(step, &error);
        }
    }

    /// Those among the picked slots that have keys. `step` holds nothing.
    pub fn slots_with_keys(step: &mut Step, picks: impl Fn(u16) -> bool) -> BTreeSet<u16> {
        let has_keys = |&slot: &u16| {
            step.with_stripe(stripe_of_slot(slot), |it| it.keys_in_slot(slot).next().is_some())
        };
        slots(picks).filter(has_keys).collect()
    }

    /// Deletes the keys of the picked slots. `step` is alone with the keyspace.
    pub fn delete_keys_of_slots(step: &mut Step, picks: impl Fn(u16) -> bool) {
        for slot in slots(picks) {
            while step.delete_some_of_slot(slot) {}
        }
    }

    /// Deletes the keys of the picked slots a few at a time, while commands go on. Returns false if
    /// it has had to stop: for a pause, or because one of the slots is no longer another shard's.
    /// `step` holds nothing.
    pub fn delete_foreign_keys(&self, step: &mut Step, picks: impl Fn(u16) -> bool) -> bool {
        let mut slices = Slices::start();
        for slot in slots(picks) {
            loop {
                slices.yield_if_due();
                let has_more = step.with_stripe(stripe_of_slot(slot), |step| {
                    step.refresh_settings();
                    self.may_delete_keys_of(slot).then(|| step.delete_some_of_slot(slot))
                });
                match has_more {
                    Some(true) => {}
                    Some(false) => break,
                    None => return false,
                }
            }
        }
        true
    }

    /// Routes and roles change only with every stripe held, so the answer lasts while one is.
    fn may_delete_keys_of(&self, slot: u16) -> bool {
        let restrictions = self.restrictions();
        let route = restrictions.routing.0.as_ref().map(|routing| routing.of(slot));
        matches!(route, Some(Route::Elsewhere(_)))
            && restrictions.replica.is_none()
            && !restrictions.is_paused()
            && !self.keyspace.is_stopped()
    }
}
