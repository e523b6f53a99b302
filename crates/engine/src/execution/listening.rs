//! All that makes a client get pushes: subscriptions, tracking and MONITOR.

use std::mem;
use std::sync::Arc;

use keyspace::{Error, Result};

use crate::args::Args;
use crate::clients::MAX_NAME_BYTES;
use crate::command::ChannelKind;
use crate::context::Context;
use crate::observers::{Choice, TrackingOptions};
use crate::pubsub::Sender;

/// About the memory of one subscription: its name, its places in the client's tree and the
/// server's table, and a node of the tree of subscribers.
fn subscription_bytes(name: &[u8]) -> usize {
    store::allocated(name.len() + 16) + 280
}

impl Context<'_> {
    /// Subscribes to each name, and confirms that.
    pub fn subscribe(&mut self, kind: ChannelKind, names: &[&[u8]]) -> Result {
        let wanted: usize = names.iter().map(|name| subscription_bytes(name)).sum();
        if self.client.handle.activity.subscribed_bytes.get() as usize + wanted > MAX_NAME_BYTES {
            return Err(Error::message("a client's subscriptions may take at most 1 GB"));
        }
        for &name in names {
            let shared = Arc::from(name);
            if self.client.subscriptions[kind as usize].insert(Arc::clone(&shared)) {
                self.engine.audience.channels.subscribe(kind, &shared, &self.client.handle);
                self.client.handle.activity.subscribed_bytes.add(subscription_bytes(name) as u64);
            }
            self.confirm(self.command_name(), kind, Some(name));
        }
        self.evict_if_too_large();
        Ok(())
    }

    /// Ends the subscriptions to these names, or with none all of the kind, and confirms that.
    pub fn unsubscribe(&mut self, kind: ChannelKind, names: &[&[u8]]) {
        let names: Vec<Arc<[u8]>> = match names {
            [] => self.client.subscriptions[kind as usize].iter().cloned().collect(),
            _ => names.iter().map(|&name| name.into()).collect(),
        };
        if names.is_empty() {
            self.confirm(self.command_name(), kind, None);
        }
        names.iter().for_each(|name| self.end_subscription(self.command_name(), kind, name));
    }

    fn end_subscription(&mut self, command: &str, kind: ChannelKind, name: &[u8]) {
        if self.client.subscriptions[kind as usize].remove(name) {
            self.engine.audience.channels.unsubscribe(kind, name, &self.client.handle);
            let bytes = &self.client.handle.activity.subscribed_bytes;
            bytes.set(bytes.get() - subscription_bytes(name) as u64);
        }
        // No message may follow the reply that ends its subscription.
        self.flush_pushes();
        self.confirm(command, kind, Some(name));
    }

    fn confirm(&mut self, command: &str, kind: ChannelKind, name: Option<&[u8]>) {
        let [channels, patterns, shard_channels] = self.count_subscriptions();
        self.reply.push(3);
        self.reply.bulk(command);
        self.reply.bulk_or_null(name);
        self.reply.count(if kind == ChannelKind::Shard {
            shard_channels
        } else {
            channels + patterns
        });
    }

    fn count_subscriptions(&mut self) -> [usize; 3] {
        let counts = self.client.subscriptions.each_ref().map(|names| names.len());
        for (shown, count) in self.client.handle.activity.subscriptions.iter().zip(counts) {
            shown.set(count as u64);
        }
        self.client.is_subscribed = counts != [0; 3];
        counts
    }

    /// Ends the subscriptions to shard channels whose slots have left this shard.
    pub(crate) fn leave_moved_channels(&mut self) {
        let Some(routing) = &self.client.routing else { return };
        let names = self.client.subscriptions[ChannelKind::Shard as usize].iter();
        let moved: Vec<_> = names.filter(|name| !routing.has_channel(name)).cloned().collect();
        moved
            .iter()
            .for_each(|name| self.end_subscription("sunsubscribe", ChannelKind::Shard, name));
    }

    /// Runs PUBLISH or SPUBLISH, and returns how many got the message here.
    pub fn publish(&mut self, kind: ChannelKind, args: Args) -> Result<usize> {
        let (channel, message) = (args[1], args[2]);
        self.step.begin_telling();
        if self.client.routing.is_some() {
            self.engine.host.broadcast(kind == ChannelKind::Shard, channel, message)?;
        } else {
            self.replicate_only(args);
        }
        let sender = Sender::new(self.config, self.counters(), self.step.worker());
        Ok(self.engine.audience.channels.publish(kind, channel, message, sender))
    }

    /// Turns tracking on, or changes its options, or with `None` turns it off.
    pub fn set_tracking(&mut self, options: Option<TrackingOptions>) {
        if options.is_some() || self.client.tracker.is_some() {
            let tracking = &self.engine.audience.tracking;
            self.client.tracker = tracking.set(&self.client.handle, options, &self.engine.keyspace);
            self.client.caching = false;
            self.review_what_is_observed();
        }
    }

    /// Whether the keys that the running command reads are to be noted for the client's cache.
    pub(super) fn tracks_reads(&self) -> bool {
        self.client.tracker.as_ref().is_some_and(|tracker| match tracker.options.read().choice {
            Choice::All => true,
            Choice::OptIn => self.client.caching,
            Choice::OptOut => !self.client.caching,
            Choice::Broadcast => false,
        })
    }

    pub fn set_monitoring(&mut self, on: bool) {
        let was_on = mem::replace(&mut self.client.handle.profile.lock().is_monitor, on);
        if was_on != on {
            self.engine.monitors.set(&self.client.handle, on);
            self.engine.keyspace.announce_change();
        }
    }

    /// Leaves all that sends the client pushes, without confirming it.
    pub fn stop_listening(&mut self) {
        for kind in ChannelKind::ALL {
            for name in mem::take(&mut self.client.subscriptions[kind as usize]) {
                self.engine.audience.channels.unsubscribe(kind, &name, &self.client.handle);
            }
        }
        self.client.handle.activity.subscribed_bytes.set(0);
        self.count_subscriptions();
        self.set_tracking(None);
        self.set_monitoring(false);
    }
}
