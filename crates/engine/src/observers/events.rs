//! Keyspace events, as `notify-keyspace-events` asks for them.

use config::EventClasses;
use keyspace::{Circumstances, Event};

use crate::command::ChannelKind;
use crate::pubsub::{Sender, Subscriptions};

pub(super) fn publish(event: Event, key: &[u8], channels: &Subscriptions, now: Circumstances) {
    let wanted = now.config.notify_keyspace_events;
    if !wanted.intersects(event.class()) || !channels.has_listeners(ChannelKind::Channel) {
        return;
    }
    let sender = Sender::new(now.config, now.counters, now.worker);
    let mut db = itoa::Buffer::new();
    let db = db.format(now.db).as_bytes();
    let name = event.name().as_bytes();
    for (class, prefix, subject, message) in [
        (EventClasses::KEYSPACE, b"__keyspace@", key, name),
        (EventClasses::KEYEVENT, b"__keyevent@", name, key),
    ] {
        if wanted.contains(class) {
            let channel = [prefix, db, b"__:", subject].concat();
            channels.publish(ChannelKind::Channel, &channel, message, sender);
        }
    }
}
