//! Keeping `nodes.conf` in step with the journal.

use std::fmt::Write;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::node::Node;
use crate::topology::{Health, Id, Member, Moving};
use crate::view::View;

/// The least time between two writes that nobody waits for.
const PAUSE: Duration = Duration::from_millis(200);
/// So many orders in a row wait for the file, as they do in Redis. A tool that sends thousands, one
/// for each slot, does not wait for a sync each.
const BURST: u32 = 16;

#[derive(Default)]
pub(crate) struct Writing {
    /// Held across a write, so that whoever finds nothing left to do knows that it is on disk.
    turn: tokio::sync::Mutex<()>,
    /// When the last order was carried out, and how many came right before it.
    orders: Mutex<Option<(Instant, u32)>>,
}

impl Writing {
    /// Counts an order that has been carried out, and says whether it is to wait for the file.
    pub(crate) fn count_order(&self) -> bool {
        let mut orders = self.orders.lock();
        let in_a_row = match *orders {
            Some((last, count)) if last.elapsed() < PAUSE => count.saturating_add(1),
            _ => 0,
        };
        *orders = Some((Instant::now(), in_a_row));
        in_a_row < BURST
    }
}

impl Node {
    pub(crate) async fn keep_conf(&self) {
        let mut views = self.views.subscribe();
        loop {
            self.update_conf().await;
            sleep(PAUSE).await;
            _ = views.changed().await;
        }
    }

    /// Writes `nodes.conf` if it is out of date.
    pub(crate) async fn update_conf(&self) {
        let _turn = self.writing.turn.lock().await;
        let known = self.store().read(|contents| contents.stored.local.conf.text.clone());
        if let Some(text) = self.conf_text().filter(|text| known.as_deref() != Some(text)) {
            self.write_conf(text).await;
        }
    }

    /// Writes `nodes.conf`, whatever has become of it.
    pub(crate) async fn save_conf(&self) {
        let _turn = self.writing.turn.lock().await;
        if let Some(text) = self.conf_text() {
            self.write_conf(text).await;
        }
    }

    async fn write_conf(&self, text: String) {
        if let Err(error) = self.store().write_conf(text.into()).await {
            self.host.abort(error.to_string());
        }
    }

    /// There is none while the node has yet to take the place that the file gives it, and none once
    /// it has been forgotten.
    fn conf_text(&self) -> Option<String> {
        let view =
            self.latest_view().filter(|view| !view.is_importing && view.member().is_some())?;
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
            _ = writeln!(text, "{}", node_line(&view, node, &member, &address));
        }
        _ = writeln!(text, "vars currentEpoch {} lastVoteEpoch 0", view.topology.epoch);
        Some(text)
    }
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
