//! Events that cross shards. Each shard's primary expires one order after another into its outbox,
//! and the one stream must end up with each of them once.

use std::collections::BTreeMap;
use std::time::Duration;

use russet_cluster::*;

use crate::host::{Machine, Server, Servers};
use crate::world::World;
use crate::{asked_for, form, is_in_sync, is_settled};

const STREAM: &[u8] = b"due";
const SLOT: u16 = 0;
/// The writes from here on stand for steps.
const FIRST_STEP: u64 = 1 << 40;

/// A shard, and how many of its orders have expired before. An expiry that is lost comes again.
type Event = (Id, u64);

/// What a write has done to the outbox or the stream.
#[derive(Clone, Copy)]
pub enum Step {
    Enqueue { event: Event, history: u64 },
    Dequeue { number: u64 },
    Append { event: Event, history: u64, number: u64 },
}

impl Servers {
    fn steps_of(&self, at: usize) -> impl Iterator<Item = Step> {
        let indexes = self.all[at].writes.iter().filter_map(|write| write.checked_sub(FIRST_STEP));
        indexes.filter_map(|index| self.steps.get(index as usize).copied())
    }

    fn write(&mut self, at: usize, step: Step) {
        self.all[at].writes.push(FIRST_STEP + self.steps.len() as u64);
        self.steps.push(step);
    }

    /// All that have been in the outbox, each with its history and number, and how many have left.
    fn outbox_of(&self, at: usize) -> (Vec<(Event, u64)>, usize) {
        let (mut entries, mut sent) = (Vec::new(), 0);
        for step in self.steps_of(at) {
            match step {
                Step::Enqueue { event, history } => entries.push((event, history)),
                Step::Dequeue { number } => sent = sent.max(number as usize),
                Step::Append { .. } => {}
            }
        }
        (entries, sent)
    }

    fn receipts_of(&self, at: usize) -> Receipts {
        let receipt = |step| match step {
            Step::Append { history, number, .. } => Some((history, number)),
            _ => None,
        };
        self.steps_of(at).filter_map(receipt).collect()
    }

    /// A primary's timer runs whether or not it has a lease.
    pub fn expire_orders(&mut self) {
        for at in 0..self.all.len() {
            let server = &self.all[at];
            let Some(view) = server.view().filter(|_| may_write(server)).cloned() else { continue };
            if fastrand::u8(..8) == 0 {
                let event = (view.member().unwrap().shard, self.outbox_of(at).0.len() as u64);
                let history = u64::from_str_radix(&server.history.unwrap().to_string()[24..], 16);
                self.write(at, Step::Enqueue { event, history: history.unwrap() });
                self.all[at].running.as_ref().unwrap().node.as_ref().unwrap().note_outbox_grew();
            }
        }
    }
}

pub fn may_write(server: &Server) -> bool {
    let is_primary = |view: &View| view.appointment().is_some() && !view.is_handing_over();
    !server.is_stalled() && server.view().is_some_and(|view| is_primary(view))
}

impl Machine {
    pub fn in_step<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Servers, usize) -> T + Send + 'static,
    ) -> Pending<T> {
        let (machine, free) = (self.clone(), self.when_free(5, |_| ()));
        Box::pin(async move {
            free.await;
            work(&mut machine.0.lock(), machine.1)
        })
    }
}

impl Outbox for Machine {
    fn waiting_streams(&self) -> Vec<Blob> {
        let servers = self.0.lock();
        if servers.steps.is_empty() {
            return Vec::new();
        }
        let (entries, sent) = servers.outbox_of(self.1);
        Vec::from_iter((sent < entries.len()).then(|| STREAM.into()))
    }

    fn read_outbox(&self, stream: Blob) -> Pending<Option<Batch>> {
        self.in_step(|servers, at| {
            let (entries, sent) = servers.outbox_of(at);
            let entry = |(((shard, order), history), number): ((Event, u64), u64)| {
                let words = [shard.to_string(), order.to_string()].map(|it| Blob(it.into()));
                OutboxEntry { history, number, words: words.into() }
            };
            let entries: Vec<_> =
                entries.into_iter().zip(1..).skip(sent).take(40).map(entry).collect();
            (!entries.is_empty()).then_some(Batch { stream, slot: SLOT, entries })
        })
    }

    fn trim_outbox(&self, _: Blob, number: u64) -> Pending<bool> {
        self.in_step(move |servers, at| {
            let is_done = may_write(&servers.all[at]);
            if is_done {
                servers.write(at, Step::Dequeue { number });
            }
            is_done
        })
    }

    /// The stream is always gone from a migrating slot, and stays behind in one that is given away,
    /// as if it were deleted. So only the receipts stop a repeat.
    fn take_in(&self, batch: Batch, is_asking: bool) -> Pending<Intake> {
        self.in_step(move |servers, at| {
            let server = &servers.all[at];
            let Some(view) = server.view().filter(|it| may_write(server) && it.command().is_some())
            else {
                return Intake::Refused;
            };
            let receipts = servers.receipts_of(at);
            match (server.served().contains(SLOT), view.moving.get(&SLOT)) {
                (true, Some(Moving::To(_))) => return Intake::Gone(receipts),
                (true, _) => {}
                (false, Some(Moving::From(_))) if is_asking => {}
                _ => return Intake::Refused,
            }
            for OutboxEntry { history, number, words } in batch.entries {
                if receipts.get(&history) < Some(&number) {
                    let order = str::from_utf8(&words[1]).unwrap().parse().unwrap();
                    let event = (Id::parse(&words[0]).unwrap(), order);
                    servers.write(at, Step::Append { event, history, number });
                } else {
                    servers.repeats += 1;
                }
            }
            Intake::Taken
        })
    }

    fn receipts(&self, _: u16) -> BTreeMap<Blob, Receipts> {
        [(STREAM.into(), self.0.lock().receipts_of(self.1))].into()
    }
}

/// The view of the node that has seen the most of the roles in this node's shard.
fn latest_shard(world: &World, at: usize) -> Shard {
    let shards = (0..world.size).filter_map(|other| {
        let node = world.servers.lock().all[other].running.as_ref()?.node.clone()?;
        node.view().topology.shard_of(world.ids[at]).cloned()
    });
    shards.max_by_key(|shard| (shard.term, std::cmp::Reverse(shard.in_sync.len()))).unwrap()
}

/// Strong mode keeps its promise while the primary or an in-sync replica keeps its memory.
pub fn may_crash(world: &World, at: usize) -> bool {
    let shard = latest_shard(world, at);
    let keeps_data = |other: usize| {
        let servers = world.servers.lock();
        let has_role =
            shard.in_sync.contains(&world.ids[other]) || shard.primary == world.ids[other];
        has_role && servers.all[other].running.as_ref().is_some_and(|it| it.has_followed_or_led)
    };
    let is_own_view_alike = world.view(at).is_none_or(|view| {
        view.appointment().is_none_or(|own| !own.in_sync.is_empty() && own.term == shard.term)
    });
    is_own_view_alike && (0..world.size).any(|other| other != at && keeps_data(other))
}

/// Takes the stream's slot one step of a reshard further, gives a move up, or forces one.
fn move_stream(world: &mut World) {
    let at = world.rng.usize(..world.size);
    let Some(view) = world.view(at) else { return };
    let place = |node| world.ids.iter().position(|&id| id == node).unwrap();
    let (owner, other) =
        (view.topology.owner(SLOT).unwrap().primary, view.shard().unwrap().primary);
    let (source, target) = (place(owner), place(other));
    let mut orders = vec![
        (target, Order::SetMoving(SLOT, Some(Moving::From(owner)))),
        (source, Order::SetMoving(SLOT, Some(Moving::To(other)))),
    ];
    match world.rng.u8(..4) {
        _ if owner == other => return,
        0 => orders = vec![(target, Order::Assign(SLOT, other))],
        1 => orders.extend([source, target].map(|at| (at, Order::SetMoving(SLOT, None)))),
        _ => orders.push((target, Order::Assign(SLOT, other))),
    }
    for (at, order) in orders {
        world.order(at, order);
        let pause = world.rng.u64(60..250);
        world.run(Duration::from_millis(pause));
    }
}

pub fn is_whole(world: &World) -> bool {
    let servers = || world.servers.lock();
    let is_linked = |at: usize| {
        let view = world.view(at).unwrap();
        let Some((primary, _)) = view.upstream() else { return true };
        let primary = world.ids.iter().position(|&id| id == primary).unwrap();
        servers().all[primary]
            .running
            .as_ref()
            .unwrap()
            .confirmed
            .contains_key(&(view.me, view.boot))
    };
    is_settled(world) && is_in_sync(world) && (0..world.size).all(is_linked)
}

fn cause_trouble(world: &mut World, is_strong: bool) {
    let at = world.rng.usize(..world.size);
    match world.rng.u8(..10) {
        0..2 => move_stream(world),
        2 => crate::migration::start_migration(world, SLOT),
        3 => world.order(at, Order::Failover(Failover::Plain)),
        // Async mode promises as much only while each shard has a connected replica.
        _ if !is_strong => {
            world.heal();
            world.run_until("every replica is connected", |world| is_whole(world));
            world.crash(at);
            let pause = world.rng.u64(..2500);
            world.run(Duration::from_millis(pause));
            world.restart(at);
        }
        4..7 if may_crash(world, at) => world.crash(at),
        _ => world.cause_fault_without_crash(at),
    }
}

/// Returns how many events there were, and how many repeats the receipts have dropped.
fn simulate(seed: u64) -> (usize, usize) {
    let is_strong = !seed.is_multiple_of(3);
    let mut world = World::new(seed, 6, Duration::from_secs(1), is_strong);
    form(&mut world, 2 + seed as usize % 2);
    world.servers.lock().all[0].running.as_mut().unwrap().defines = Some((STREAM.into(), SLOT));
    world.run_until("every node has the rule", |world| {
        (0..world.size).all(|at| !world.view(at).unwrap().topology.definitions.is_empty())
    });
    world.servers.lock().expires_orders = true;
    for _ in 0..10 {
        cause_trouble(&mut world, is_strong);
        let pause = world.rng.f64().powi(2) * 2.0;
        world.run(Duration::from_secs_f64(pause));
    }
    world.heal();
    world.run_until("the cluster has settled", |world| is_whole(world));
    world.servers.lock().expires_orders = false;
    let is_primary = |world: &World, at| world.view(at).unwrap().appointment().is_some();
    world.run_until("the outboxes are empty", |world| {
        // As `redis-cli --cluster fix` would, for a move that a fault has left open.
        for at in 0..world.size {
            if !world.view(at).unwrap().moving.is_empty() {
                world.order(at, Order::SetMoving(SLOT, None));
            }
        }
        let is_empty = |at| Machine(world.servers.clone(), at).waiting_streams().is_empty();
        is_whole(world) && (0..world.size).all(is_empty)
    });

    let primaries: Vec<_> = (0..world.size).filter(|&at| is_primary(&world, at)).collect();
    let (mut expired, mut recorded) = (Vec::new(), Vec::new());
    let repeats = world.servers.lock().repeats;
    for step in primaries.iter().flat_map(|&at| Vec::from_iter(world.servers.lock().steps_of(at))) {
        match step {
            Step::Enqueue { event, .. } => expired.push(event),
            Step::Append { event, .. } => recorded.push(event),
            Step::Dequeue { .. } => {}
        }
    }
    expired.sort();
    recorded.sort();
    assert!(expired == recorded, "{} events have {} entries", expired.len(), recorded.len());
    (expired.len(), repeats)
}

#[test]
fn each_event_has_exactly_one_entry() {
    let seeds = asked_for().map_or(0..6, |(seeds, _)| seeds);
    let (events, repeats): (Vec<_>, Vec<_>) = seeds.clone().map(simulate).unzip();
    let [events, repeats] = [events, repeats].map(|counts| counts.iter().sum::<usize>());
    println!("seeds {seeds:?}: {events} events, and {repeats} repeats that were dropped");
    assert!(events > 0);
}
