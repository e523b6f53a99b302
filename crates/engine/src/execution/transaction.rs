//! MULTI, EXEC and WATCH.

use std::collections::btree_map::Entry::Vacant;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use keyspace::{Error, NANOS_PER_MILLI, Result};
use store::{Conflict, allocated};

use crate::args::Args;
use crate::client::Transaction;
use crate::clients::MAX_NAME_BYTES;
use crate::command::{Registered, SavedCommand};
use crate::context::Context;
use crate::observers::{Interest, update_interest};

/// The memory of one watched key. The client and the stripe each have its name.
fn watch_bytes(name: &[u8]) -> usize {
    Interest::bytes_for(1, 2 * allocated(name.len())) + 2 * size_of::<(u32, Box<[u8]>)>()
}

impl Context<'_> {
    /// Starts queueing the client's commands.
    pub fn open_transaction(&mut self) {
        assert!(self.client.transaction.is_none());
        self.client.transaction = Some(Box::default());
        self.client.handle.activity.queued.set(1);
    }

    pub(crate) fn enqueue(&mut self, called: Registered, args: Args) {
        let activity = &self.client.handle.activity;
        if let Some(transaction) = self.client.transaction.as_mut().filter(|it| !it.is_spoiled) {
            let saved = SavedCommand::new(called.command, &args, self.step.placement());
            activity.queued.add(1);
            activity.queued_bytes.add(saved.bytes() as u64);
            transaction.queued.push((called, saved));
        }
        activity.last_command.set(u64::from(called.id) + 1);
        self.reply.status("QUEUED");
    }

    /// Tries for the stripes of the watched keys.
    pub fn try_lock_watched(&mut self) -> std::result::Result<(), Conflict> {
        self.client
            .watched
            .keys()
            .try_for_each(|(_, name)| self.step.try_lock_key(self.step.key(name)))
    }

    /// Tries for all that EXEC needs.
    pub fn try_lock_transaction(&mut self) -> std::result::Result<(), Conflict> {
        self.try_lock_watched()?;
        let Some(transaction) = self.client.transaction.take() else { return Ok(()) };
        self.client.is_nested = true;
        let mut queued = transaction.queued.iter();
        let locked =
            queued.try_for_each(|(called, words)| words.with(|args| self.lock_for(*called, args)));
        self.client.is_nested = false;
        self.client.transaction = Some(transaction);
        locked
    }

    /// Watches the keys among the arguments of WATCH.
    pub fn watch(&mut self, args: Args) -> Result {
        let (db, handle) = (self.step.db(), &self.client.handle);
        let wanted: usize = args[1..].iter().map(|name| watch_bytes(name)).sum();
        if handle.activity.watched_bytes.get() as usize + wanted > MAX_NAME_BYTES {
            return Err(Error::message("a client's watched keys may take at most 1 GB"));
        }
        for key in args.keys(1..args.len()) {
            // A key that is due already goes now, or its going would count as a change.
            self.step.quiet_key_mut(key)?;
            if let Vacant(place) = self.client.watched.entry((db, key.name.into())) {
                place.insert(self.step.is_overdue(key));
                handle.activity.watched_bytes.add(watch_bytes(key.name) as u64);
                update_interest(self.step, key, |interest| {
                    interest.watchers.insert((db, handle.id), Arc::clone(handle));
                });
            }
        }
        handle.activity.watched.set(self.client.watched.len() as u64);
        self.evict_if_too_large();
        Ok(())
    }

    /// Forgets the watched keys, whose stripes must be held.
    pub fn unwatch(&mut self) {
        let handle = &self.client.handle;
        for (db, name) in mem::take(&mut self.client.watched).into_keys() {
            let key = self.step.key(&name);
            update_interest(self.step, key, |interest| {
                _ = interest.watchers.remove(&(db, handle.id))
            });
        }
        handle.watch_broken.store(false, Relaxed);
        handle.activity.watched.set(0);
        handle.activity.watched_bytes.set(0);
    }

    /// Leaves MULTI and forgets the watched keys, whose stripes must be held.
    pub fn abandon_transaction(&mut self) -> Option<Box<Transaction>> {
        self.unwatch();
        self.client.handle.activity.queued.set(0);
        self.client.handle.activity.queued_bytes.set(0);
        self.client.transaction.take()
    }

    fn has_watched_key_changed(&mut self) -> Result<bool> {
        let mut has_come_due = false;
        for ((db, name), was_overdue) in &self.client.watched {
            let key = self.step.key(name);
            // A watched key whose deadline has passed breaks the watch as it is looked up.
            self.step.within(*db, |step| step.quiet_key_mut(key).map(drop))?;
            // On a replica it stays, and so breaks nothing by itself.
            has_come_due |= !was_overdue && self.step.within(*db, |step| step.is_overdue(key));
        }
        Ok(has_come_due || self.client.handle.watch_broken.load(Relaxed))
    }

    /// Runs the queued commands, and replies as EXEC does.
    pub fn run_transaction(&mut self) -> Result {
        if self.client.transaction.is_none() {
            return Err(Error::message("EXEC without MULTI"));
        }
        let is_watch_broken = self.has_watched_key_changed()?;
        let transaction = self.abandon_transaction().expect("it is in MULTI");
        if transaction.is_spoiled {
            return Err(Error::coded(
                "EXECABORT Transaction discarded because of previous errors.",
            ));
        }
        if is_watch_broken {
            self.reply.null_array();
            return Ok(());
        }
        self.reply.array(transaction.queued.len());
        self.client.is_nested = true;
        let leaves_worker_at = self.step.nanos() + NANOS_PER_MILLI;
        let ran = transaction.queued.iter().try_for_each(|(called, words)| {
            self.refresh_settings();
            if self.step.nanos() > leaves_worker_at {
                self.leave_worker();
            }
            words.with(|args| {
                if self.recheck_rights(*called, &args) { self.call(*called, args) } else { Ok(()) }
            })
        });
        self.client.is_nested = false;
        Ok(ran?)
    }
}
