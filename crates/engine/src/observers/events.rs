//! Keyspace events, as `notify-keyspace-events` asks for them.

use config::EventClasses;
use keyspace::{Circumstances, KeyChange};

use super::Audience;
use crate::command::ChannelKind;
use crate::pubsub::Sender;

pub(super) fn have_listeners(audience: &Audience) -> bool {
    audience.channels.has_listeners_for_events() || audience.remote_events.forward().is_some()
}

pub(super) fn publish(key: &[u8], change: KeyChange, audience: &Audience, now: Circumstances) {
    let wanted = now.config.notify_keyspace_events;
    let Some(event) = change.notification().filter(|it| wanted.intersects(it.class())) else {
        return;
    };
    // Only a primary tells other nodes of a change, so a replica that hears it must not tell of it too.
    let config = now.config;
    if now.is_replayed && config.cluster_enabled && config.cluster_keyspace_events == "all" {
        return;
    }
    let channels = &audience.channels;
    let forward = audience.remote_events.forward().filter(|_| !now.is_replayed);
    if forward.is_none() && !channels.has_listeners_for_events() {
        return;
    }
    let sender = Sender::new(now.config, now.counters, now.worker);
    let mut db = itoa::Buffer::new();
    let db = db.format(now.db).as_bytes();
    let send = |class, kind: &str, subject: &[&[u8]], message: &[u8]| {
        if wanted.contains(class) {
            let mut channel = [b"__", kind.as_bytes(), b"@", db, b"__:"].concat();
            subject.iter().for_each(|part| channel.extend_from_slice(part));
            channels.publish(ChannelKind::Channel, &channel, message, sender);
            if let Some(forward) = forward {
                forward(&channel, message);
            }
        }
    };
    let name = event.name().as_bytes();
    send(EventClasses::KEYSPACE, "keyspace", &[key], name);
    send(EventClasses::KEYEVENT, "keyevent", &[name], key);

    let members = if wanted.names_members() { change.members() } else { return };
    if members.is_empty() {
        return;
    }
    let list = members.iter().map(|member| with_length(member)).collect::<Vec<_>>().join(&b',');
    send(EventClasses::SUBKEYSPACE, "subkeyspace", &[key], &[name, b"|", &list].concat());
    let key_and_list = [&with_length(key)[..], b"|", &list].concat();
    send(EventClasses::SUBKEYEVENT, "subkeyevent", &[name], &key_and_list);
    // A newline ends the key in this channel's name, so a key that has one would be misread.
    if !key.contains(&b'\n') {
        for member in members {
            send(EventClasses::SUBKEYSPACE_ITEM, "subkeyspaceitem", &[key, b"\n", member], name);
        }
    }
    send(EventClasses::SUBKEYSPACE_EVENT, "subkeyspaceevent", &[name, b"|", key], &list);
}

/// Names are bytes, so each comes after its length: `5:alice`.
fn with_length(name: &[u8]) -> Vec<u8> {
    [itoa::Buffer::new().format(name.len()).as_bytes(), b":", name].concat()
}
