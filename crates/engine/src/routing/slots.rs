//! A slot's keys, and what becomes of its clients when it leaves.

use std::sync::atomic::Ordering::Relaxed;

use store::{STRIPES, slot_of};

use super::decide::{DOWN, UNASSIGNED};
use super::{Route, Routing};
use crate::args::Stored;
use crate::context::Context;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::pubsub::{Kind, Sender};

impl Routing {
    pub(crate) fn has_channel(&self, name: &[u8]) -> bool {
        !matches!(self.of(slot_of(name)), Route::Elsewhere(_) | Route::Unassigned)
    }
}

impl Engine {
    /// Hands a message from another node to its listeners here.
    pub fn deliver(&self, is_sharded: bool, channel: &[u8], message: &[u8]) {
        let (config, kind) = (self.config(), if is_sharded { Kind::Shard } else { Kind::Channel });
        self.channels.publish(kind, channel, message, Sender::new(&config, self.stats.of(None)));
    }
}

impl Context {
    /// The caller is alone with the keyspace.
    pub fn set_routing(&mut self, routing: Routing) {
        let engine = &self.engine;
        engine.restrict(|it| it.routing.0 = Some(routing.configured(&engine.config())));
        let Some(routing) = engine.restrictions().routing.0.clone() else { return };
        let blocked = self.engine.stats.blocked_clients.load(Relaxed);
        if blocked == 0 && self.engine.channels.count(Kind::Shard) == 0 {
            return;
        }
        for peer in self.engine.peers.all() {
            if peer.activity.subscriptions[Kind::Shard as usize].get() > 0 {
                peer.signal();
            }
            let Some(waiter) = peer.profile.lock().waiter.clone() else { continue };
            let slot = waiter.first_key_hash().slot();
            let error = match routing.of(slot) {
                Route::Unassigned => Error::coded(UNASSIGNED),
                route if routing.outage.is_some() || route == Route::Unserved => Error::coded(DOWN),
                Route::Mirrored(_) if waiter.only_reads() && peer.profile.lock().reads_replicas => {
                    continue;
                }
                Route::Elsewhere(owner) | Route::Mirrored(owner) => {
                    routing.redirection("MOVED", slot, owner, &peer, &self.config)
                }
                _ => continue,
            };
            waiter.interrupt(self, &error);
        }
    }

    /// A slot's keys, found among those of its stripe, which must be held.
    pub fn keys_in_slot(&self, slot: u16) -> impl Iterator<Item = &[u8]> {
        let shard = self.db.shard(usize::from(slot) % STRIPES);
        let entries = shard.into_iter().flat_map(|shard| shard.table().iter());
        entries.map(|entry| entry.key()).filter(move |name| slot_of(name) == slot)
    }

    /// Runs and logs a command of the server's own. The caller is alone with the keyspace.
    pub fn run_own(&mut self, words: &[&[u8]]) -> Result {
        let called = self.engine.commands.called_by(words).ok_or(Error::Syntax)?;
        let command = self.engine.commands.declaration(called);
        if !command.accepts(words.len()) {
            return Err(Error::Arity(command.name));
        }
        self.running = Some(called);
        Stored::new(command, words, self.engine.placement).with(|args| {
            let result = (command.handler)(self, args);
            self.record_effects(args);
            self.reply.clear();
            result
        })
    }
}
