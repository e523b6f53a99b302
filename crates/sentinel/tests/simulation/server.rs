//! A model of a server: its role, its offset, and the commands that sentinels send.

use resp::Value;
use russet_sentinel::Millis;

use crate::world::{PORT, host, node_at};

#[derive(Clone, Default)]
pub struct Server {
    pub upstream: Option<usize>,
    /// What its configuration file says.
    pub stored_upstream: Option<usize>,
    pub can_rewrite: bool,
    pub run_id: String,
    pub priority: u32,
    pub offset: u64,
    /// Its replication id, and the one before with the offset at which that ended.
    pub history: String,
    earlier_history: Option<(String, u64)>,
    /// What it finds on its disk at a start.
    pub disk: Disk,
    /// A replica that has been linked delays a full sync until this time.
    may_delay: bool,
    delays_until: Millis,
    pub started_at: Millis,
    pub loads_until: Millis,
    pub sync_time: Millis,
    pub synced_at: Option<Millis>,
    pub is_linked: bool,
    pub unlinked_at: Option<Millis>,
    /// When it last took a write as a primary.
    pub wrote_at: Millis,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Disk {
    #[default]
    Aof,
    /// A snapshot that lacks this much of the stream.
    Snapshot(u64),
    Nothing,
}

pub fn text(text: impl Into<String>) -> Value {
    Value::Text(text.into().into_bytes())
}

impl Server {
    pub fn boot(&mut self, now: Millis, random: &mut fastrand::Rng) {
        self.run_id = (0..40).map(|_| random.digit(16)).collect();
        (self.upstream, self.started_at) = (self.stored_upstream, now);
        (self.is_linked, self.synced_at, self.unlinked_at) = (false, None, None);
        self.may_delay = false;
        self.delays_until = 0;
        self.offset = match self.disk {
            Disk::Aof => self.offset,
            Disk::Snapshot(lacking) => self.offset.saturating_sub(lacking),
            Disk::Nothing => 0,
        };
        self.rename_history(now);
        self.earlier_history.take_if(|_| !matches!(self.disk, Disk::Snapshot(_)));
    }

    fn rename_history(&mut self, now: Millis) {
        let name = format!("{:.24}{now:016x}", self.run_id);
        self.earlier_history = Some((std::mem::replace(&mut self.history, name), self.offset));
    }

    /// Whether a replica that has this much of a history would lose nothing by following it.
    fn covers(&self, history: &str, offset: u64) -> bool {
        let had_it = |(earlier, end): &(String, u64)| earlier == history && offset <= *end;
        self.history == history
            || self.disk == Disk::Aof
            || self.earlier_history.as_ref().is_some_and(had_it)
    }

    /// `source` is `None` if there is no one to sync with.
    pub fn replicate(&mut self, now: Millis, source: Option<&Self>) {
        match (self.upstream, source) {
            (None, _) => (self.offset, self.wrote_at) = (self.offset + 100, now),
            (_, None) => self.unlink(now),
            (_, Some(source)) => {
                if source.history != self.history && self.is_linked {
                    self.unlink(now);
                }
                if !source.covers(&self.history, self.offset) && std::mem::take(&mut self.may_delay)
                {
                    self.delays_until = now + 20_000;
                }
                if now >= self.delays_until
                    && now >= *self.synced_at.get_or_insert(now + self.sync_time)
                {
                    (self.is_linked, self.offset) = (true, source.offset);
                    self.history.clone_from(&source.history);
                    self.earlier_history = None;
                    self.may_delay = true;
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
            ["SLAVEOF", "NO", "ONE"] if self.upstream.is_none() => {}
            ["SLAVEOF", "NO", "ONE"] => {
                self.rename_history(now);
                (self.upstream, self.is_linked, self.unlinked_at) = (None, false, None);
            }
            ["SLAVEOF", host, _] if self.upstream != Some(node_at(host)) => {
                self.unlink(now);
                self.upstream = Some(node_at(host));
                self.may_delay = false;
                self.delays_until = 0;
            }
            ["CONFIG", "REWRITE"] if self.can_rewrite => self.stored_upstream = self.upstream,
            _ => {}
        }
        text("OK")
    }

    pub fn info(&self, now: Millis, replicas: impl Iterator<Item = usize>) -> Value {
        let (offset, uptime) = (self.offset, (now - self.started_at) / 1000);
        let mut info = format!("run_id:{}\r\nuptime_in_seconds:{uptime}\r\n", self.run_id);
        let [is_loading, has_aof, is_delaying] =
            [now < self.loads_until, self.disk == Disk::Aof, now < self.delays_until].map(u8::from);
        info += &format!(
            "loading:{is_loading}\r\naof_loaded_at_start:{has_aof}\r\n\
             master_sync_delayed:{is_delaying}\r\nmaster_replid:{}\r\n",
            self.history
        );
        if let Some((history, end)) = &self.earlier_history {
            info += &format!("master_replid2:{history}\r\nsecond_repl_offset:{}\r\n", end + 1);
        }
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
