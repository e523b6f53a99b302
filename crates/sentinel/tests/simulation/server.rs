//! A model of a server: its role, its offset, and the commands that sentinels send.

use russet_sentinel::{Millis, Value};

use crate::world::{PORT, host, node_at};

#[derive(Default)]
pub struct Server {
    pub upstream: Option<usize>,
    /// What its configuration file says.
    pub stored_upstream: Option<usize>,
    pub can_rewrite: bool,
    pub run_id: String,
    pub priority: u32,
    pub offset: u64,
    pub started_at: Millis,
    pub loads_until: Millis,
    pub sync_time: Millis,
    pub synced_at: Option<Millis>,
    pub is_linked: bool,
    pub unlinked_at: Option<Millis>,
    /// When it last took a write as a primary.
    pub wrote_at: Millis,
}

pub fn text(text: impl Into<String>) -> Value {
    Value::Text(text.into().into_bytes())
}

impl Server {
    pub fn boot(&mut self, now: Millis, random: &mut fastrand::Rng) {
        self.run_id = (0..40).map(|_| random.digit(16)).collect();
        (self.upstream, self.started_at) = (self.stored_upstream, now);
        (self.is_linked, self.synced_at, self.unlinked_at) = (false, None, None);
    }

    /// `upstream_offset` is `None` if there is no one to sync with.
    pub fn replicate(&mut self, now: Millis, upstream_offset: Option<u64>) {
        match (self.upstream, upstream_offset) {
            (None, _) => (self.offset, self.wrote_at) = (self.offset + 100, now),
            (_, None) => self.unlink(now),
            (_, Some(offset)) => {
                if now >= *self.synced_at.get_or_insert(now + self.sync_time) {
                    (self.is_linked, self.offset) = (true, offset);
                }
            }
        }
    }

    fn unlink(&mut self, now: Millis) {
        if self.is_linked {
            self.unlinked_at = Some(now);
        }
        (self.is_linked, self.synced_at) = (false, None);
    }

    pub fn run(&mut self, now: Millis, words: &[&str]) -> Value {
        match words {
            ["PING"] if now < self.loads_until => return Value::Error("LOADING wait".into()),
            ["PING"] => return text("PONG"),
            ["SLAVEOF", "NO", "ONE"] => {
                (self.upstream, self.is_linked, self.unlinked_at) = (None, false, None);
            }
            ["SLAVEOF", host, _] if self.upstream != Some(node_at(host)) => {
                self.unlink(now);
                self.upstream = Some(node_at(host));
            }
            ["CONFIG", "REWRITE"] if self.can_rewrite => self.stored_upstream = self.upstream,
            _ => {}
        }
        text("OK")
    }

    pub fn info(&self, now: Millis, replicas: impl Iterator<Item = usize>) -> Value {
        let (offset, uptime) = (self.offset, (now - self.started_at) / 1000);
        let mut info = format!("run_id:{}\r\nuptime_in_seconds:{uptime}\r\n", self.run_id);
        if let Some(upstream) = self.upstream {
            info += &format!(
                "role:slave\r\nmaster_host:{}\r\nmaster_port:{PORT}\r\nslave_priority:{}\r\n\
                 slave_repl_offset:{offset}\r\nmaster_link_status:",
                host(upstream),
                self.priority
            );
            let down = self.unlinked_at.map_or(-1, |at| (now - at) as i64 / 1000);
            let down = format!("down\r\nmaster_link_down_since_seconds:{down}\r\n");
            info += if self.is_linked { "up\r\n" } else { &down };
        } else {
            info += "role:master\r\n";
        }
        for (index, replica) in replicas.enumerate() {
            info += &format!("slave{index}:ip={},port={PORT},state=online\r\n", host(replica));
        }
        text(info + &format!("master_repl_offset:{offset}\r\n"))
    }
}
