//! The text of a `nodes.conf`.

use std::fmt::Write;

use crate::topology::{Health, Id, Member, Moving};
use crate::view::View;

pub(crate) fn text_of(view: &View) -> String {
    let mut text = String::new();
    for (&node, member) in &view.topology.members {
        let it = &member.profile;
        let address = format!(
            "{}:{}@{},{},tls-port={},shard-id={}",
            it.ip, it.port, it.bus_port, it.hostname, it.tls_port, member.shard
        );
        // Redis never clears a failure flag on its own line.
        let health = if node == view.me { Health::Up } else { member.health };
        let member = Member { health, ..member.clone() };
        _ = writeln!(text, "{}", node_line(view, node, &member, &address));
    }
    _ = writeln!(text, "vars currentEpoch {} lastVoteEpoch 0", view.topology.epoch);
    text
}

/// A member's line in `nodes.conf` and in CLUSTER NODES, which differ in the address.
pub fn node_line(view: &View, node: Id, member: &Member, address: &str) -> String {
    let shard = &view.topology.shards[&member.shard];
    let (is_primary, is_failed) = (shard.primary == node, member.health != Health::Up);
    let flags = [
        ("myself", node == view.me),
        (if is_primary { "master" } else { "slave" }, true),
        ("fail", is_failed),
        ("nofailover", member.profile.declines_promotion),
    ];
    let flags: Vec<_> = flags.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| *name).collect();
    let mut line = format!(
        "{node} {address} {} {} 0 0 {} {}",
        flags.join(","),
        if is_primary { "-".into() } else { shard.primary.to_string() },
        shard.epoch,
        if is_failed { "disconnected" } else { "connected" },
    );
    for (first, last) in shard.slots.ranges().filter(|_| is_primary).map(|it| it.into_inner()) {
        _ = if first == last { write!(line, " {first}") } else { write!(line, " {first}-{last}") };
    }
    for (slot, moving) in view.moving.iter().filter(|_| node == view.me) {
        _ = match moving {
            Moving::To(target) => write!(line, " [{slot}->-{target}]"),
            Moving::From(source) => write!(line, " [{slot}-<-{source}]"),
        };
    }
    line
}
