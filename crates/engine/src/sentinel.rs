//! The part of the engine that a sentinel offers.

use std::sync::LazyLock;

use crate::command::{Command, Family};
use crate::commands::FAMILIES;
use crate::config::Config;
use crate::context::Context;
use crate::pubsub::{Kind, Sender};

const COMMANDS: &str = "\
    acl auth client command hello info ping psubscribe punsubscribe quit subscribe unsubscribe";
const SECTIONS: &[&str] = &["Server", "Clients", "Stats", "CPU", "Sentinel"];

impl Config {
    pub fn is_sentinel(&self) -> bool {
        !self.sentinel.is_empty()
    }

    pub(crate) fn mode(&self) -> &'static str {
        match (self.is_sentinel(), self.cluster_enabled) {
            (true, _) => "sentinel",
            (_, true) => "cluster",
            _ => "standalone",
        }
    }

    /// The engine's own commands in this mode.
    pub(crate) fn families(&self) -> &'static [&'static Family] {
        static FEWER: LazyLock<Vec<&Family>> =
            LazyLock::new(|| FAMILIES.iter().map(|family| narrowed(family)).collect());
        if self.is_sentinel() { &FEWER } else { FAMILIES }
    }

    /// Whether INFO has a section in this mode.
    pub(crate) fn reports(&self, title: &str) -> bool {
        if self.is_sentinel() { SECTIONS.contains(&title) } else { title != "Sentinel" }
    }
}

fn narrowed(family: &Family) -> &'static Family {
    let is_kept = |it: &&Command| COMMANDS.split(' ').any(|n| it.name.split('|').next() == Some(n));
    let kept: Vec<_> = family.commands.iter().filter(is_kept).cloned().collect();
    Box::leak(Box::new(Family { commands: kept.leak(), ..*family }))
}

impl Context {
    /// Sends a message of the server's own to a channel's listeners.
    pub fn announce(&self, channel: &[u8], message: &[u8]) {
        let sender = Sender::new(&self.config, self.counters());
        self.engine.channels.publish(Kind::Channel, channel, message, sender);
    }
}
