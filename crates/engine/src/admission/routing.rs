//! In a cluster: whether a command runs on this node, and where else it is sent.

use keyspace::{Error, Result};

use crate::args::Args;
use crate::clients::ClientHandle;
use crate::command::flags::{ASKING, PUSHES, WRITE};
use crate::command::{ChannelKind, Spec, Traits};
use crate::context::Context;
use crate::pubsub::may_get_events;
use crate::restrictions::{Outage, Route, Routing};
use crate::scripting::header::Writes;

pub(crate) const DOWN: &str = "CLUSTERDOWN The cluster is down";
pub(crate) const UNASSIGNED: &str = "CLUSTERDOWN Hash slot not served";
const OUTBOX_FULL: &str = "OUTBOXFULL Too many XNOTIFY events are waiting for another shard, and this write could add one";
const UNSTABLE: &str = "TRYAGAIN Multiple keys request during rehashing of slot";

pub(crate) enum Decision {
    Run,
    Wait,
}

fn shard_channels<'a>(command: &Spec, args: &'a [&'a [u8]]) -> &'a [&'a [u8]] {
    match command.channels_in(args) {
        Some((ChannelKind::Shard, indexes)) => &args[indexes],
        _ => &[],
    }
}

impl Context<'_> {
    /// The common case, and all outside a cluster.
    #[inline(always)]
    pub(crate) fn is_plainly_served(&mut self, args: Args) -> bool {
        let Some(routing) = &self.client.routing else { return true };
        let mut slots = args.declared_keys().map(|key| key.hash.slot());
        let is_plain = slots
            .next()
            .is_some_and(|first| routing.is_plain(first) && slots.all(|it| it == first))
            && !self.step.is_outbox_full();
        if is_plain {
            self.client.lease.on_slot(routing.tenure);
        }
        is_plain
    }

    /// The one slot of a command's keys or shard channels, or of all that EXEC would run.
    pub fn slot_of(&self, command: &Spec, args: Args) -> Result<Option<u16>> {
        let mut first = None;
        let crosses = self.any_to_run(command, args, |it, args| {
            let channels = shard_channels(it, &args).iter().map(|name| store::slot_of(name));
            let mut slots = args.declared_keys().map(|key| key.hash.slot()).chain(channels);
            slots.any(|slot| *first.get_or_insert(slot) != slot)
        });
        match crosses {
            true => Err(Error::coded("CROSSSLOT Keys in request don't hash to the same slot")),
            false => Ok(first),
        }
    }

    /// Without `holds_keys`, only what can be told without looking at them is refused.
    pub(crate) fn route(
        &mut self,
        command: &Spec,
        args: Args,
        holds_keys: bool,
    ) -> Result<Decision> {
        let (Some(slot), Some(routing)) = (self.slot_of(command, args)?, &self.client.routing)
        else {
            let is_barred = self.client.routing.as_ref().is_some_and(|routing| routing.bars_writes);
            return if is_barred && self.writes(command, args) {
                Err(Error::coded(DOWN))
            } else if holds_keys && self.must_wait_for_events(command, args) {
                Ok(Decision::Wait)
            } else {
                Ok(Decision::Run)
            };
        };
        let (route, tenure, outage) = (routing.of(slot), routing.tenure, routing.outage);
        let is_channel =
            !self.any_to_run(command, args, |_, args| args.declared_keys().next().is_some());
        self.check_outage(routing, route, is_channel, command, args)?;
        let is_moving = matches!(route, Route::Migrating(_) | Route::Importing(_));
        if is_moving && command.is(Traits::CHANGES_RULES) {
            return Err(Error::coded("TRYAGAIN Rules cannot change while their slot is moving"));
        }
        let is_asking = self.client.is_asking || command.has(ASKING);
        let sent = match route {
            Route::Here => None,
            Route::Held | Route::Arrived => return Ok(Decision::Wait),
            _ if is_moving && command.is(Traits::MIGRATES) => {
                if holds_keys && !self.engine.migration_holds.admit() {
                    return Ok(Decision::Wait);
                }
                None
            }
            Route::Migrating(target) if holds_keys => match self.count_keys(command, args)? {
                (_, 0) => None,
                (0, _) => Some(("ASK", target)),
                _ => return Err(Error::coded(UNSTABLE)),
            },
            Route::Importing(_) if is_asking && holds_keys => {
                match self.count_keys(command, args)? {
                    (present, missing @ 1..) if present + missing > 1 => {
                        return Err(Error::coded(UNSTABLE));
                    }
                    _ => None,
                }
            }
            Route::Migrating(_) => None,
            Route::Importing(_) if is_asking => None,
            Route::Mirrored(_)
                if is_channel || self.client.reads_replicas && !self.writes(command, args) =>
            {
                return Ok(Decision::Run);
            }
            Route::Importing(owner)
            | Route::Elsewhere(owner)
            | Route::Arriving(owner)
            | Route::Mirrored(owner) => Some(("MOVED", owner)),
            Route::Unserved => return Err(Error::coded(DOWN)),
            Route::Unassigned => return Err(Error::coded(UNASSIGNED)),
        };
        // ASK says that a key has left, which a successor must know too.
        let has_looked = holds_keys && !is_channel && sent.is_none_or(|(kind, _)| kind == "ASK");
        if has_looked && outage != Some(Outage::Quorum) {
            self.client.lease.on_slot(tenure);
        }
        match (sent, &self.client.routing) {
            (Some((kind, endpoint)), Some(routing)) => {
                Err(routing.redirection(kind, slot, endpoint, &self.client.handle, self.config))
            }
            _ if holds_keys => self.check_outbox(command, args).map(|()| Decision::Run),
            _ => Ok(Decision::Run),
        }
    }

    /// Whether the slot is this node's, or its primary's.
    pub fn has_keys_of_slot(&self, slot: u16) -> bool {
        let route = self.client.routing.as_ref().map_or(Route::Here, |routing| routing.of(slot));
        !(route.is_foreign() || matches!(route, Route::Importing(_)))
    }

    /// For a command that reads a slot without naming a key: fails as a read of a key in it would.
    pub fn check_slot(&self, slot: u16) -> Result {
        let Some(routing) = &self.client.routing else { return Ok(()) };
        match routing.of(slot) {
            Route::Unassigned => Err(Error::coded(UNASSIGNED)),
            _ if routing.is_down() && !self.config.cluster_allow_reads_when_down => {
                Err(Error::coded(DOWN))
            }
            Route::Here | Route::Migrating(_) | Route::Held | Route::Arrived => Ok(()),
            Route::Mirrored(_) if self.client.reads_replicas => Ok(()),
            Route::Importing(owner)
            | Route::Elsewhere(owner)
            | Route::Arriving(owner)
            | Route::Mirrored(owner) => {
                Err(routing.redirection("MOVED", slot, owner, &self.client.handle, self.config))
            }
            Route::Unserved => Err(Error::coded(DOWN)),
        }
    }

    /// Fails for a write that might add to a full outbox. Its keys must be held.
    #[inline]
    pub(crate) fn check_outbox(&self, command: &Spec, args: Args) -> Result {
        let is_barred = |it: &Spec, args: Args| {
            (it.has(WRITE) || self.script_may_write(it, args))
                && args.declared_keys().any(|key| self.step.is_barred_by_outbox(key))
        };
        if self.step.is_outbox_full() && self.any_to_run(command, args, is_barred) {
            return Err(Error::coded(OUTBOX_FULL));
        }
        Ok(())
    }

    /// A subscription to keyspace events is confirmed only once the other shards send theirs.
    fn must_wait_for_events(&self, command: &Spec, args: Args) -> bool {
        let Some((kind, names)) = command.channels_in(&args) else { return false };
        let subscribes = command.has(PUSHES)
            && self.config.cluster_keyspace_events == "all"
            && args[names].iter().any(|name| may_get_events(kind, name));
        let must_wait = subscribes && !self.engine.audience.remote_events.want();
        if must_wait {
            self.engine.host.want_events();
        }
        must_wait
    }

    /// What a blocked command gets in place of its turn, if some of its keys may have migrated.
    pub(crate) fn reroute_waiter(
        &mut self,
        command: &Spec,
        args: Args,
        slot: u16,
        handle: &ClientHandle,
    ) -> Option<Error> {
        let Route::Migrating(target) = self.client.routing.as_ref()?.of(slot) else { return None };
        match self.count_keys(command, args).ok()? {
            (_, 0) => None,
            (0, _) => Some(self.client.routing.as_ref()?.redirection(
                "ASK",
                slot,
                target,
                handle,
                self.config,
            )),
            _ => Some(Error::coded(UNSTABLE)),
        }
    }

    fn check_outage(
        &self,
        routing: &Routing,
        route: Route,
        is_channel: bool,
        command: &Spec,
        args: Args,
    ) -> Result {
        let config = &self.config;
        let refusal = match routing.outage {
            _ if route == Route::Unassigned => UNASSIGNED,
            None => return Ok(()),
            Some(_) if is_channel && config.cluster_allow_pubsubshard_when_down => return Ok(()),
            Some(_) if is_channel || !config.cluster_allow_reads_when_down => DOWN,
            // A script without flags might write too.
            Some(_)
                if self.any_to_run(command, args, |it, args| {
                    it.has(WRITE) || self.script_may_write(it, args)
                }) =>
            {
                "CLUSTERDOWN The cluster is down and only accepts read commands"
            }
            Some(_) => return Ok(()),
        };
        Err(Error::coded(refusal))
    }

    fn writes(&self, command: &Spec, args: Args) -> bool {
        self.any_to_run(command, args, |it, args| {
            it.has(WRITE) || self.script_flags(it, args).is_some_and(|it| it.writes == Writes::Yes)
        })
    }

    /// How many different keys of a command are here, and how many are not.
    fn count_keys(&mut self, command: &Spec, args: Args) -> Result<(usize, usize)> {
        let mut names = std::collections::BTreeSet::new();
        self.any_to_run(command, args, |_, args| {
            names.extend(args.declared_keys().map(|key| key.name.to_vec()));
            false
        });
        self.step.set_writes(false);
        let mut present = 0;
        for name in &names {
            present += usize::from(self.step.quiet_key_mut(self.step.key(name))?.exists());
        }
        Ok((present, names.len() - present))
    }
}
impl Context<'_> {
    /// Fails in a cluster.
    pub fn check_standalone(&self, what: &str) -> Result {
        match self.config.cluster_enabled {
            true => Err(Error::message(format!("{what} is not allowed in cluster mode"))),
            false => Ok(()),
        }
    }

    /// Fails outside a cluster.
    pub fn check_cluster(&self) -> Result {
        match self.config.cluster_enabled {
            true => Ok(()),
            false => Err(Error::message("This instance has cluster support disabled")),
        }
    }
}
