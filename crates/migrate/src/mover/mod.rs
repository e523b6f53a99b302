//! Brings one shard of the source to the target, and keeps it up to date.
//!
//! Its invariant is that each of the shard's keys on the target is as the source had it at `offset`,
//! unless [`Doubts`] has the key, or its deadline has passed since.

mod compare;
mod copy;
mod doubts;
mod effects;
mod fetch;
mod follow;
mod translate;

use std::collections::HashSet;
use std::time::Instant;

use analyzer::live::Address;
pub use compare::Comparison;
use resp::Parser;

use self::doubts::{Doubts, KeyInDb, NameFilter};
use self::fetch::Portion;
use crate::deployment::Shard;
use crate::error::{Error, Result};
use crate::feed::{Feed, MAX_OUTAGE, Snapshot};
use crate::job::{Job, TICK};
use crate::server::Server;
use crate::writer::Writer;

/// Whatever has broken one connection to the target may break the next one too.
const MAX_NEW_CONNECTIONS: u32 = 3;

pub struct Mover<'a> {
    job: &'a Job<'a>,
    /// Its place among the source's shards.
    index: usize,
    pub shard: &'a Shard,
    /// None for a copy by SCAN.
    feed: Option<Feed>,
    /// From the check until the copy.
    snapshot: Option<Snapshot>,
    /// For questions to the source's primary, and to each of the target's.
    source: Option<Server>,
    targets: Vec<Option<Server>>,
    writer: Writer<'a>,

    /// The id of the history that offsets belong to.
    history: String,
    offset: u64,
    /// The database that the stream has selected.
    db: u32,
    /// The stream after `offset`, as far as it has been taken from the feed.
    input: Vec<u8>,
    /// How much of `input` is whole commands of a transaction whose EXEC has yet to come.
    open_transaction: usize,
    parser: Parser,

    doubts: Doubts,
    /// The keys of each command on several that the target has yet to answer. If one turns out to
    /// be in doubt, so are the others.
    linked: Vec<Vec<KeyInDb>>,
    /// The keys that have had a deadline, and those in which a member has had one.
    timed_keys: NameFilter,
    timed_members: NameFilter,
    /// Redis does not replicate a VADD that replaces a vector, so only a comparison finds it.
    vector_sets: HashSet<KeyInDb>,
    /// During a comparison, the keys that the stream has changed since they were read.
    changed: Option<HashSet<KeyInDb>>,
    portion: Portion,
    /// The stream has had a FUNCTION command since this was last cleared.
    pub has_new_functions: bool,
}

impl<'a> Mover<'a> {
    pub fn new(job: &'a Job<'a>, index: usize) -> Self {
        let shard = &job.source.shards[index];
        Self {
            job,
            index,
            shard,
            feed: (!job.options.by_scan).then(|| Feed::start(job, shard)),
            snapshot: None,
            source: None,
            targets: job.target.shards.iter().map(|_| None).collect(),
            writer: Writer::new(job),
            history: String::new(),
            offset: 0,
            db: 0,
            input: Vec::new(),
            open_transaction: 0,
            parser: Parser::default(),
            doubts: Doubts::default(),
            linked: Vec::new(),
            timed_keys: NameFilter::default(),
            timed_members: NameFilter::default(),
            vector_sets: HashSet::new(),
            changed: None,
            portion: Portion::default(),
            has_new_functions: false,
        }
    }

    /// The shard's primary, which a failover changes.
    pub fn primary(&self) -> Address {
        self.feed.as_ref().map_or_else(|| self.shard.primary.clone(), |feed| feed.upstream().0)
    }

    pub fn has_seen_timed_members(&self) -> bool {
        !self.timed_members.is_empty()
    }

    fn owns(&self, name: &[u8]) -> bool {
        self.job.source.shard_of(name) == self.index
    }

    /// Runs questions on the shard's primary, and again on a new connection if they fail for now.
    fn ask_source<T>(&mut self, mut ask: impl FnMut(&mut Server) -> Result<T>) -> Result<T> {
        let began = Instant::now();
        loop {
            self.feed.as_ref().map_or_else(|| self.job.check_running(), |it| it.check(self.job))?;
            let primary = self.primary();
            let kept = self.source.take().filter(|server| server.address == primary);
            let asked =
                kept.map_or_else(|| self.job.source.open(&primary), Ok).and_then(|mut server| {
                    let answer = ask(&mut server)?;
                    Ok((server, answer))
                });
            match asked {
                Ok((server, answer)) => {
                    self.source = Some(server);
                    return Ok(answer);
                }
                Err(error) if !is_passing(&error) => return Err(error),
                Err(error) if began.elapsed() > MAX_OUTAGE => {
                    return Err(Error::StartOver(error.to_string()));
                }
                Err(_) => {}
            }
            // MOVED may be a failover, which the feed will follow, or a slot that has left.
            let confirmed = self
                .job
                .source
                .open(&primary)
                .and_then(|mut server| self.shard.confirm(&mut server));
            if let Err(error @ Error::StartOver(_)) = confirmed {
                return Err(error);
            }
            std::thread::sleep(TICK);
        }
    }

    /// Runs questions on a primary of the target, and again on a new connection if they fail.
    fn ask_target<T>(
        &mut self,
        shard: usize,
        mut ask: impl FnMut(&mut Server) -> Result<T>,
    ) -> Result<T> {
        if let Some(Ok(answer)) = self.targets[shard].as_mut().map(&mut ask) {
            return Ok(answer);
        }
        let target = self.job.target;
        let mut connections = 0;
        loop {
            connections += 1;
            let opened = target.open(&target.shards[shard].primary);
            match opened.and_then(|server| ask(self.targets[shard].insert(server))) {
                Err(Error::Link(_)) if connections < MAX_NEW_CONNECTIONS => {}
                Err(error) if is_passing(&error) => {
                    return Err(Error::StartOver(format!("the target: {error}")));
                }
                other => return other,
            }
        }
    }
}

/// Whether the same question may get an answer later.
fn is_passing(error: &Error) -> bool {
    let is_busy = matches!(error, Error::Refused { reply, .. } if reply.starts_with("BUSY "));
    matches!(error, Error::Link(_)) || error.is_about_role() || is_busy
}
