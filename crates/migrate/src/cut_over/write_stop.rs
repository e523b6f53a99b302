//! Keeping the source from taking writes: first for a moment, and then for good.
//!
//! The moment is CLIENT PAUSE. Its writers only wait, and it ends by itself if this program dies. For
//! good is a `min-replicas-to-write` that cannot be met, which unlike REPLICAOF works in a cluster
//! too, and gives a sentinel no reason to act. Both are undone when this is dropped.

use std::sync::mpsc;
use std::time::Instant;
use std::{mem, thread};

use analyzer::live::Address;

use crate::deployment::replicas_of;
use crate::error::{Error, Result};
use crate::job::{Job, TICK};
use crate::mover::Mover;
use crate::server::Server;

pub const MIN_REPLICAS: &str = "min-replicas-to-write";
/// While this is 0, the other has no effect.
const MAX_LAG: &str = "min-replicas-max-lag";
const TOO_MANY: &str = "1000000";

struct Member {
    server: Server,
    is_primary: bool,
    /// The words of the CONFIG SET that stops its writes, and of the one that undoes that.
    stop: Vec<String>,
    undo: Vec<String>,
    is_paused: bool,
    is_stopped: bool,
}

impl Member {
    fn new(mut server: Server, is_primary: bool) -> Result<Self> {
        let words = |words: &[&str]| Vec::from_iter(words.iter().map(|word| word.to_string()));
        let mut stop = words(&["CONFIG", "SET", MIN_REPLICAS, TOO_MANY]);
        let mut undo = words(&["CONFIG", "SET", MIN_REPLICAS, &server.setting(MIN_REPLICAS)?]);
        if server.setting(MAX_LAG)? == "0" {
            stop.extend(words(&[MAX_LAG, "10"]));
            undo.extend(words(&[MAX_LAG, "0"]));
        }
        Ok(Self { server, is_primary, stop, undo, is_paused: false, is_stopped: false })
    }

    fn how_to_undo(&self) -> String {
        let place = match &self.server.address {
            Address::Tcp { host, port } => format!("-h {host} -p {port}"),
            Address::Unix(path) => format!("-s {}", path.display()),
        };
        format!("  redis-cli {place} {}", self.undo.join(" "))
    }
}

pub struct WriteStop<'a> {
    job: &'a Job<'a>,
    /// The primaries, and their replicas, so that a failover does not bring the writes back.
    members: Vec<Member>,
    paused_at: Instant,
}

impl<'a> WriteStop<'a> {
    /// Connects to every server of the source, and changes nothing yet.
    pub fn prepare(job: &'a Job<'a>, movers: &[Mover]) -> Result<Self> {
        let mut members = Vec::new();
        for mover in movers {
            let mut primary = job.source.open(&mover.primary())?;
            let history = primary.info("replication")?.text("master_replid").to_owned();
            let mut others = replicas_of(&job.source.endpoint, &mut primary)?;
            for known in mover.shard.members().filter(|&known| *known != primary.address) {
                if !others.contains(known) {
                    others.push(known.clone());
                }
            }
            members.push(Member::new(primary, true)?);
            for address in others {
                match replica(job, &address, &history) {
                    Ok(replica) => members.push(replica),
                    Err(error @ Error::StartOver(_)) => return Err(error),
                    Err(error) => job.progress.say(format!(
                        "Note: a replica of the source would take writes if it were promoted: {error}"
                    )),
                }
            }
        }
        Ok(Self { job, members, paused_at: Instant::now() })
    }

    pub fn pause(&mut self) -> Result<()> {
        let millis = self.job.options.max_pause.as_millis().to_string();
        self.paused_at = Instant::now();
        for member in self.members.iter_mut().filter(|member| member.is_primary) {
            member.is_paused = true;
            member.server.tell(&["CLIENT", "PAUSE", &millis, "WRITE"])?;
        }
        Ok(())
    }

    /// Fails if the pause has run out or the job is to stop, and then lets the writers go at once.
    pub fn check_in_time(&mut self) -> Result<()> {
        let limit = self.job.options.max_pause;
        let checked = match self.paused_at.elapsed() < limit {
            true => self.job.check_running(),
            false => Err(Error::Failed(format!(
                "the cut-over needs more than {limit:?}; see --max-pause"
            ))),
        };
        checked.inspect_err(|_| self.release())
    }

    /// Does something on another thread, so that a server that hangs cannot keep the source from
    /// taking writes.
    pub fn while_watching<T: Send>(
        &mut self,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        let (sender, outcome) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(move || _ = sender.send(work()));
            loop {
                let received = outcome.recv_timeout(TICK);
                self.check_in_time()?;
                if let Ok(outcome) = received {
                    return outcome;
                }
            }
        })
    }

    /// A line with a command for each server.
    pub fn how_to_undo(&self) -> String {
        Vec::from_iter(self.members.iter().map(Member::how_to_undo)).join("\n")
    }

    /// From here on the source refuses writes, also once the pause has ended.
    pub fn refuse_writes(&mut self) -> Result<()> {
        for member in &mut self.members {
            member.is_stopped = true;
            member.server.tell(&member.stop)?;
        }
        for member in &mut self.members {
            if member.server.info("replication")?.is_primary() != member.is_primary {
                return Err(failed_over(&member.server.address));
            }
        }
        Ok(())
    }

    /// Leaves the source refusing writes, and returns for how many milliseconds writers were held.
    pub fn keep(mut self) -> u128 {
        self.members.iter_mut().for_each(|member| member.is_stopped = false);
        self.release();
        self.paused_at.elapsed().as_millis()
    }

    pub fn end_pause(&mut self) {
        for member in &mut self.members {
            if mem::take(&mut member.is_paused) {
                // If this fails, the pause runs out by itself.
                _ = insist(self.job, &mut member.server, &["CLIENT", "UNPAUSE"]);
            }
        }
    }

    fn release(&mut self) {
        for member in &mut self.members {
            if mem::take(&mut member.is_stopped)
                && let Err(error) = insist(self.job, &mut member.server, &member.undo)
            {
                let advice =
                    format!("It may be refusing writes. To undo that:\n{}", member.how_to_undo());
                self.job.progress.say(format!("{error}\n{advice}"));
            }
        }
        self.end_pause();
    }
}

/// Sends a command, and if that fails once more on a new connection.
fn insist(job: &Job, server: &mut Server, words: &[impl AsRef<[u8]>]) -> Result<()> {
    server.tell(words).or_else(|_| job.source.open(&server.address)?.tell(words))
}

impl Drop for WriteStop<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

fn failed_over(address: &Address) -> Error {
    Error::StartOver(format!("the source is failing over, and {address} has changed its role"))
}

/// The server at an address, if it is a replica in this history. An address that a primary gives
/// for its replica may lead to another server from here.
fn replica(job: &Job, address: &Address, history: &str) -> Result<Member> {
    let mut server = job.source.open(address)?;
    let info = server.info("replication")?;
    if info.is_primary() && info.text("master_replid2") == history {
        return Err(failed_over(address));
    }
    let is_replica = !info.is_primary()
        && [info.text("master_replid"), info.text("master_replid2")].contains(&history);
    if !is_replica {
        return Err(Error::link(address, "it is not following the primary"));
    }
    Member::new(server, false)
}
