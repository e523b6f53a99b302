//! Slots that move in one step. Each of a few slots has a list that clients append to and read, and
//! strong mode must keep that linearizable wherever the slot is.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use russet_cluster::*;

use crate::data::waited;
use crate::host::{Machine, Servers};
use crate::outbox::{is_whole, may_crash, may_write};
use crate::world::World;
use crate::{asked_for, form};

/// These slots have lists.
const LISTS: u16 = 4;
/// The writes from here on stand for edits.
const FIRST_EDIT: u64 = 1 << 50;
/// A piece has at most this many items.
const PIECE_ITEMS: usize = 6;

/// What a write has done to a slot's list.
#[derive(Clone, Copy)]
pub enum Edit {
    Append(u16, u64),
    Clear(u16),
}

/// A command whose reply waits for the replicas.
struct Unanswered {
    at: usize,
    /// The server's boot and term.
    tenure: (u64, u64),
    offset: u64,
    slot: u16,
    /// The list as the command has left it.
    list: Vec<u64>,
}

#[derive(Default)]
pub struct Lists {
    edits: Vec<Edit>,
    unanswered: Vec<Unanswered>,
    /// The longest of each slot's lists that a client has been shown.
    shown: BTreeMap<u16, Vec<u64>>,
    answers: usize,
}

impl Servers {
    fn list_of(&self, at: usize, slot: u16) -> Vec<u64> {
        let mut list = Vec::new();
        for index in self.all[at].writes.iter().filter_map(|write| write.checked_sub(FIRST_EDIT)) {
            match self.lists.edits[index as usize] {
                Edit::Append(other, item) if other == slot => list.push(item),
                Edit::Clear(other) if other == slot => list.clear(),
                _ => {}
            }
        }
        list
    }

    fn edit(&mut self, at: usize, edit: Edit) {
        self.all[at].writes.push(FIRST_EDIT + self.lists.edits.len() as u64);
        self.lists.edits.push(edit);
    }

    /// Now and then, a client sends a command for a slot to every node.
    pub fn use_lists(&mut self) {
        self.answer_clients();
        let slot = fastrand::u16(..LISTS * 4);
        for at in (0..self.all.len()).filter(|_| slot < LISTS) {
            let server = &self.all[at];
            let Some(view) = server.view().cloned() else { continue };
            if !server.served().contains(slot) || server.is_stalled() || !server.has_lease(self.now)
            {
                continue;
            }
            let (shard, mut list) = (view.shard().unwrap(), self.list_of(at, slot));
            let shown = self.lists.shown.entry(slot).or_default();
            assert!(
                list.starts_with(shown),
                "n{at} has {list:?} in slot {slot}, and not {shown:?}"
            );
            if fastrand::bool() && !(shard.is_strong && shard.in_sync.is_empty()) {
                let item = self.lists.edits.len() as u64;
                self.edit(at, Edit::Append(slot, item));
                list.push(item);
            }
            let (tenure, offset) = ((view.boot, shard.term), self.all[at].writes.len() as u64);
            self.lists.unanswered.push(Unanswered { at, tenure, offset, slot, list });
        }
    }

    /// A reply may leave after its slot has moved on. In async mode, only what every replica has
    /// counts as shown.
    fn answer_clients(&mut self) {
        let (Lists { unanswered, shown, answers, .. }, all) = (&mut self.lists, &self.all);
        unanswered.retain(|Unanswered { at, tenure, offset, slot, list }| {
            let server = &all[*at];
            let is_in_tenure =
                |view: &View| view.command().is_some_and(|it| (view.boot, it.term) == *tenure);
            let Some(view) = server.view().filter(|view| is_in_tenure(view)) else { return false };
            let replicas = view.topology.replicas(view.shard().unwrap());
            let replicas = replicas.map(|(node, member)| (node, member.boot)).collect();
            let awaited = if self.is_strong { waited(server) } else { replicas };
            let confirmed = &server.running.as_ref().unwrap().confirmed;
            let is_safe =
                !awaited.is_empty() && awaited.iter().all(|it| confirmed.get(it) >= Some(offset));
            if !is_safe || !server.has_lease(self.now) {
                return true;
            }
            let shown = shown.entry(*slot).or_default();
            if list.len() > shown.len() {
                assert!(list.starts_with(shown), "slot {slot} has had both {list:?} and {shown:?}");
                shown.clone_from(list);
            }
            assert!(shown.starts_with(list), "slot {slot} has had both {list:?} and {shown:?}");
            *answers += 1;
            false
        });
    }
}

struct Mover {
    machine: Machine,
    migration: Migration,
    /// How much of each list has been sent.
    sent: std::sync::Arc<parking_lot::Mutex<BTreeMap<u16, usize>>>,
    has_cleared: bool,
}

impl Mover {
    fn new(machine: &Machine, migration: &Migration) -> Box<Self> {
        let (machine, migration) = (machine.clone(), migration.clone());
        Box::new(Self { machine, migration, sent: Default::default(), has_cleared: false })
    }

    fn slots(&self) -> Vec<u16> {
        self.migration.slots.ranges().flatten().collect()
    }
}

impl Export for Mover {
    fn next_piece(&mut self) -> Pending<Result<Piece, String>> {
        let (slots, sent) = (self.slots(), self.sent.clone());
        self.machine.in_step(move |servers, at| {
            let (mut items, mut sent) = (Vec::new(), sent.lock());
            for slot in slots {
                let (list, sent) = (servers.list_of(at, slot), sent.entry(slot).or_default());
                for item in list.into_iter().skip(*sent).take(PIECE_ITEMS - items.len()) {
                    items.push((slot, item));
                    *sent += 1;
                }
            }
            let bytes = serde_json::to_vec(&items).unwrap().into();
            Ok(Piece { bytes, is_level: items.len() < PIECE_ITEMS })
        })
    }

    fn pause(&mut self) -> Pending<()> {
        let id = self.migration.id;
        self.machine.when_free(10, move |server| server.running.as_mut().unwrap().paused.push(id))
    }
}

impl Import for Mover {
    fn take_piece(&mut self, bytes: Bytes) -> Pending<Result<(), String>> {
        let uncleared = if self.has_cleared { Vec::new() } else { self.slots() };
        self.has_cleared = true;
        let id = self.migration.id;
        let applied = tokio::spawn(self.machine.in_step(move |servers, at| {
            let server = &servers.all[at];
            if !may_write(server) || !server.view().unwrap().imports().any(|it| it.id == id) {
                return Err("the migration has ended".into());
            }
            uncleared.into_iter().for_each(|slot| servers.edit(at, Edit::Clear(slot)));
            for (slot, item) in serde_json::from_slice::<Vec<(u16, u64)>>(&bytes).unwrap() {
                servers.edit(at, Edit::Append(slot, item));
            }
            Ok(())
        }));
        Box::pin(async { applied.await.unwrap() })
    }

    fn pause(&mut self) -> Pending<()> {
        self.machine.when_free(10, |_| ())
    }
}

impl Migrations for Machine {
    fn migration_limits(&self) -> MigrationLimits {
        let (pause, catching_up) = (Duration::from_millis(1500), Duration::from_secs(4));
        MigrationLimits { lag: 1 << 20, pause, catching_up, kept: 2 }
    }

    fn export(&self, migration: &Migration) -> Box<dyn Export> {
        Mover::new(self, migration)
    }

    fn import(&self, migration: &Migration) -> Box<dyn Import> {
        Mover::new(self, migration)
    }
}

/// Has a random node ask for one slot, or two of one shard, to move to its own shard.
pub fn start_migration(world: &mut World, slot: u16) {
    let at = world.rng.usize(..world.size);
    let Some(view) = world.view(at) else { return };
    let (source, target) = (view.topology.owner(slot).unwrap(), view.shard().unwrap());
    let slots = Slots::from_iter([slot, world.rng.u16(..LISTS)]).common(&source.slots);
    world.order(at, Order::Migrate(vec![Plan::new(slots, source.primary, target.primary)]));
}

/// The source's primary or the target's, if a node knows of a migration under way.
fn busy_node(world: &mut World) -> Option<(usize, Id)> {
    let mut views = (0..world.size).filter_map(|at| world.view(at));
    let migration = views.find_map(|view| view.topology.running_migrations().next().cloned())?;
    let side = if world.rng.bool() { migration.source } else { migration.target };
    Some((world.ids.iter().position(|&id| id == side.primary)?, migration.id))
}

fn cause_trouble(world: &mut World, is_strong: bool) {
    let busy = busy_node(world).filter(|_| world.rng.u8(..4) > 0);
    let at = busy.map_or_else(|| world.rng.usize(..world.size), |(at, _)| at);
    match (world.rng.u8(..12), busy) {
        (0, Some((_, id))) => world.order(at, Order::CancelMigrations(vec![id])),
        (0..3, _) => {}
        (3, _) => {
            let at = world.rng.usize(..world.size);
            world.order(at, Order::Failover(Failover::Plain));
        }
        // Async mode promises as much only while each shard has a connected replica.
        _ if !is_strong => {
            world.crash(at);
            let pause = world.rng.u64(..2500);
            world.run(Duration::from_millis(pause));
            world.restart(at);
            world.run_until("every replica is connected", |world| is_whole(world));
        }
        (4..8, _) if may_crash(world, at) => world.crash(at),
        _ => world.cause_fault_without_crash(at),
    }
}

/// Returns how many migrations were completed, how many were not, and how many commands were answered.
fn simulate(seed: u64) -> [usize; 3] {
    let is_strong = !seed.is_multiple_of(4);
    let mut world = World::new(seed, 6, Duration::from_secs(1), is_strong);
    form(&mut world, 2 + seed as usize % 2);
    world.run_until("every replica is connected", |world| is_whole(world));
    world.servers.lock().uses_lists = true;
    let mut endings = BTreeMap::new();
    for _ in 0..8 {
        let slot = world.rng.u16(..LISTS);
        start_migration(&mut world, slot);
        // A migration takes about this long, so a fault may meet any of its stages.
        let pause = world.rng.u64(..400);
        world.run(Duration::from_millis(pause));
        cause_trouble(&mut world, is_strong);
        let pause = world.rng.f64().powi(2) * 2.0;
        world.run(Duration::from_secs_f64(pause));
        if world.rng.bool() {
            world.heal();
            world.run_until("the cluster has settled", |world| is_whole(world));
        }
        for view in (0..world.size).filter_map(|at| world.view(at)) {
            endings.extend(
                view.topology.migrations.iter().filter_map(|it| Some((it.id, it.ending.clone()?))),
            );
        }
    }
    world.heal();
    world.run_until("no migration is left", |world| is_whole(world) && busy_node(world).is_none());
    let lengths = |world: &World| {
        let servers = world.servers.lock();
        Vec::from_iter((0..LISTS).map(|slot| servers.lists.shown.get(&slot).map_or(0, Vec::len)))
    };
    let before = lengths(&world);
    world.run_until("every list grows", |world| {
        lengths(world).iter().zip(&before).all(|(now, old)| now > old)
    });
    let completed = endings.values().filter(|ending| **ending == Ending::Completed).count();
    [completed, endings.len() - completed, world.servers.lock().lists.answers]
}

#[test]
fn slots_stay_whole_and_histories_linearizable_across_migrations() {
    let seeds = asked_for().map_or(0..8, |(seeds, _)| seeds);
    let add = |sums: [usize; 3], counts: [usize; 3]| [0, 1, 2].map(|at| sums[at] + counts[at]);
    let [completed, others, answers] = seeds.clone().map(simulate).fold([0; 3], add);
    println!(
        "seeds {seeds:?}: {completed} migrations completed and {others} not, {answers} answers"
    );
    assert!(completed + others > 0 && answers > 0);
}
