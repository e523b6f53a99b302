//! MULTI, EXEC and WATCH.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::Vacant;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use store::{Conflict, allocated};

use super::prelude::*;
use crate::args::Stored;
use crate::command::Registered;
use crate::db::Interest;
use crate::peer::MAX_NAME_BYTES;

const CONTROLS: u32 = ANY_STATE | FAST | ALLOW_BUSY;

pub(crate) static FAMILY: Family = Family {
    group: "transactions",
    category: acl::TRANSACTION,
    commands: &[
        Command::new("multi", 1, CONTROLS | UNQUEUED, multi).doc(
            "1.2.0",
            "",
            "Starts queueing commands for a transaction.",
        ),
        Command::new("exec", 1, ANY_STATE | SKIP_SLOWLOG | UNQUEUED, exec)
            .locks(lock_transaction)
            .doc("1.2.0", "", "Runs the queued commands as one step."),
        Command::new("discard", 1, CONTROLS | UNQUEUED, discard).locks(lock_watched).doc(
            "2.0.0",
            "",
            "Drops the queued commands.",
        ),
        Command::new("watch", -2, CONTROLS | UNQUEUED, watch)
            .keys(Keys::at(1, RO).through(-1))
            .doc("2.2.0", "key...", "Has the next transaction fail if any of these keys changes."),
        Command::new("unwatch", 1, CONTROLS, unwatch).locks(lock_watched).doc(
            "2.2.0",
            "",
            "Forgets the watched keys.",
        ),
    ],
};

#[derive(Default)]
pub(crate) struct Transaction {
    queued: Vec<(Registered, Stored)>,
    /// A command was refused while queueing.
    spoiled: bool,
}

impl Transaction {
    pub(crate) fn any(&self, mut test: impl FnMut(&Command, Args) -> bool) -> bool {
        self.queued.iter().any(|(called, words)| words.with(|args| test(called.command, args)))
    }
}

/// Keys with their databases, and whether each was due but not yet removed when it was watched.
pub(crate) type Watched = BTreeMap<(u32, Box<[u8]>), bool>;

impl Context {
    pub(crate) fn enqueue(&mut self, called: Registered, args: Args) {
        let activity = &self.client.peer.activity;
        if let Some(transaction) = self.client.transaction.as_mut().filter(|queue| !queue.spoiled) {
            let stored = Stored::new(called.command, &args, self.engine.placement);
            activity.queued.add(1);
            activity.queued_bytes.add(stored.bytes() as u64);
            transaction.queued.push((called, stored));
        }
        activity.last_command.set(u64::from(called.id) + 1);
        self.reply.status("QUEUED");
    }

    /// Lets a refused command spoil the transaction, or end it if that command is EXEC.
    pub(crate) fn spoil_transaction(&mut self, is_exec: bool) -> std::result::Result<(), Conflict> {
        if is_exec {
            self.try_lock_watched()?;
            self.abandon_transaction();
            self.commit();
        } else if let Some(transaction) = &mut self.client.transaction {
            transaction.spoiled = true;
        }
        Ok(())
    }

    pub(crate) fn try_lock_watched(&mut self) -> std::result::Result<(), Conflict> {
        self.client
            .watched
            .keys()
            .try_for_each(|(_, name)| self.db.try_lock(self.db.key(name).hash.stripe()))
    }

    /// Forgets the watched keys, whose stripes must be held.
    pub(crate) fn unwatch(&mut self) {
        let peer = &self.client.peer;
        for (db, name) in mem::take(&mut self.client.watched).into_keys() {
            self.db.update_interest(self.db.key(&name), |interest| {
                _ = interest.watchers.remove(&(db, peer.id))
            });
        }
        peer.watch_broken.store(false, Relaxed);
        peer.activity.watched.set(0);
        peer.activity.watched_bytes.set(0);
    }

    /// Leaves MULTI and forgets the watched keys, whose stripes must be held.
    pub(crate) fn abandon_transaction(&mut self) -> Option<Box<Transaction>> {
        self.unwatch();
        self.client.peer.activity.queued.set(0);
        self.client.peer.activity.queued_bytes.set(0);
        self.client.transaction.take()
    }
}

pub(super) fn lock_watched(ctx: &mut Context, _: Args) -> std::result::Result<(), Conflict> {
    ctx.try_lock_watched()
}

fn lock_transaction(ctx: &mut Context, _: Args) -> std::result::Result<(), Conflict> {
    ctx.try_lock_watched()?;
    let Some(transaction) = ctx.client.transaction.take() else { return Ok(()) };
    ctx.client.nested = true;
    let mut queued = transaction.queued.iter();
    let locked = queued
        .try_for_each(|(called, words)| words.with(|args| ctx.lock_for(called.command, args)));
    ctx.client.nested = false;
    ctx.client.transaction = Some(transaction);
    locked
}

fn multi(ctx: &mut Context, _: Args) -> Result {
    if ctx.client.transaction.is_some() {
        return Err(Error::message("MULTI calls can not be nested"));
    }
    ctx.client.transaction = Some(Box::default());
    ctx.client.peer.activity.queued.set(1);
    ctx.reply.ok();
    Ok(())
}

fn exec(ctx: &mut Context, _: Args) -> Result {
    if ctx.client.transaction.is_none() {
        return Err(Error::message("EXEC without MULTI"));
    }
    // A watched key whose deadline has passed breaks the watch as it is looked up.
    let mut broken = false;
    for ((db, name), was_overdue) in &ctx.client.watched {
        let key = ctx.db.key(name);
        ctx.db.within(*db, |db| db.quiet_slot(key).map(drop))?;
        broken |= !was_overdue && ctx.db.within(*db, |db| db.is_overdue(key));
    }
    broken |= ctx.client.peer.watch_broken.load(Relaxed);
    let transaction = ctx.abandon_transaction().unwrap_or_default();
    if transaction.spoiled {
        return Err(Error::coded("EXECABORT Transaction discarded because of previous errors."));
    }
    if broken {
        ctx.reply.null_array();
        return Ok(());
    }
    ctx.reply.array(transaction.queued.len());
    ctx.client.nested = true;
    let ran = transaction.queued.iter().try_for_each(|(called, words)| {
        ctx.refresh_config();
        words.with(|args| match ctx.recheck_rights(*called, &args) {
            true => ctx.call(*called, args),
            false => Ok(()),
        })
    });
    ctx.client.nested = false;
    Ok(ran?)
}

fn discard(ctx: &mut Context, _: Args) -> Result {
    if ctx.client.transaction.is_none() {
        return Err(Error::message("DISCARD without MULTI"));
    }
    ctx.abandon_transaction();
    ctx.reply.ok();
    Ok(())
}

/// The memory of one watched key. The client and the stripe each have its name.
fn watch_bytes(name: &[u8]) -> usize {
    Interest::bytes_for(1, 2 * allocated(name.len())) + 2 * size_of::<(u32, Box<[u8]>)>()
}

fn watch(ctx: &mut Context, args: Args) -> Result {
    if ctx.client.transaction.is_some() {
        return Err(Error::message("WATCH inside MULTI is not allowed"));
    }
    let (db, peer) = (ctx.db.index(), &ctx.client.peer);
    let wanted: usize = args[1..].iter().map(|name| watch_bytes(name)).sum();
    if peer.activity.watched_bytes.get() as usize + wanted > MAX_NAME_BYTES {
        return Err(Error::message("a client's watched keys may take at most 1 GB"));
    }
    for key in args.keys(1..args.len()) {
        // A key that is due already goes now, or its going would count as a change.
        ctx.db.quiet_slot(key)?;
        if let Vacant(place) = ctx.client.watched.entry((db, key.name.into())) {
            place.insert(ctx.db.is_overdue(key));
            peer.activity.watched_bytes.add(watch_bytes(key.name) as u64);
            ctx.db.update_interest(key, |interest| {
                _ = interest.watchers.insert((db, peer.id), Arc::clone(peer))
            });
        }
    }
    peer.activity.watched.set(ctx.client.watched.len() as u64);
    ctx.evict_if_too_large();
    ctx.reply.ok();
    Ok(())
}

fn unwatch(ctx: &mut Context, _: Args) -> Result {
    ctx.unwatch();
    ctx.reply.ok();
    Ok(())
}
