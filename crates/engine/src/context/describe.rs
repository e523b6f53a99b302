//! A client as CLIENT LIST and ACL LOG show it.

use std::sync::atomic::Ordering::Relaxed;

use super::Context;
use crate::clients::{ClientHandle, Link};
use crate::observers::{Choice, TrackingOptions};

impl Context<'_> {
    /// The letters that CLIENT LIST shows for a client's state.
    pub fn flags_of_client(&self, client: &ClientHandle) -> String {
        let (activity, origin, is_blocked) =
            (&client.activity, &client.origin, client.is_blocked());
        let tracker = self.engine.audience.tracking.of(client);
        let tracking = tracker.as_ref().map(|tracker| tracker.options.read().clone());
        let profile = client.profile.lock();
        let flags = [
            (profile.is_monitor, 'O'),
            (client.link() == Some(Link::Replica), 'S'),
            (client.link() == Some(Link::Primary), 'M'),
            (client.is_subscribed(), 'P'),
            (activity.queued.get() > 0, 'x'),
            (is_blocked, 'b'),
            (tracker.is_some(), 't'),
            (tracker.is_some_and(|it| it.redirect_is_broken.load(Relaxed)), 'R'),
            (tracking.is_some_and(|it| it.choice == Choice::Broadcast), 'B'),
            (client.watch_broken.load(Relaxed), 'd'),
            (origin.is_unix_socket, 'U'),
            (profile.reads_replicas, 'r'),
            (profile.no_evict, 'e'),
            (profile.no_touch, 'T'),
        ];
        let flags: String =
            flags.iter().filter(|(set, _)| *set).map(|(_, letter)| letter).collect();
        if flags.is_empty() { "N".into() } else { flags }
    }

    /// A line of CLIENT LIST.
    pub fn describe_client(&self, client: &ClientHandle) -> String {
        let (activity, origin, now) = (&client.activity, &client.origin, self.step.now().0);
        let (protocol, pushes, memory) =
            (client.protocol() as u8, client.push_bytes() as u64, client.buffer_bytes());
        let flags = self.flags_of_client(client);
        let tracker = self.engine.audience.tracking.of(client);
        let tracking = tracker.as_ref().map(|tracker| tracker.options.read().clone());
        let redirection = tracking.as_ref().map_or(-1, TrackingOptions::redirection);
        let profile = client.profile.lock();
        let user = String::from_utf8_lossy(profile.account.as_ref().map_or(&[], |it| &it.name));
        let last = activity.last_command.get().checked_sub(1);
        let last = last.map(|id| self.engine.commands.by_id(id as u16));
        let active =
            if client.id == self.client.handle.id { now } else { activity.last_active.get() };
        let output = activity.output_bytes.get() + pushes;
        let [channels, patterns, shards] =
            activity.subscriptions.each_ref().map(|count| count.get());
        // Buffers are lent per batch and output is one queue, so Redis's other buffers are all empty.
        format!(
            "id={} addr={} laddr={} fd={} name={} age={} idle={} flags={} db={} sub={channels} \
             psub={patterns} ssub={shards} multi={} watch={} qbuf={} qbuf-free=0 argv-mem=0 multi-mem={} \
             rbs=0 rbp=0 obl=0 oll={} omem={output} tot-mem={} events={} cmd={} user={user} redir={redirection} \
             resp={protocol} lib-name={} lib-ver={} io-thread={} tot-net-in={} tot-net-out={} tot-cmds={}\n",
            client.id,
            origin.address,
            origin.local_address,
            origin.descriptor,
            profile.name,
            now.saturating_sub(client.created) / 1000,
            now.saturating_sub(active) / 1000,
            flags,
            activity.db.get(),
            activity.queued.get() as i64 - 1,
            activity.watched.get(),
            activity.input_bytes.get(),
            activity.queued_bytes.get(),
            u8::from(output > 0),
            memory,
            if output > 0 { "rw" } else { "r" },
            last.map_or("NULL", |last| last.command.name),
            profile.library_name,
            profile.library_version,
            origin.worker,
            activity.bytes_read.get(),
            activity.bytes_written.get(),
            activity.commands.get(),
        )
    }
}
