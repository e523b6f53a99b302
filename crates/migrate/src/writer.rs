//! Writing to the target in pipelined batches. Each primary has one under way while the next fills.

use std::time::{Duration, Instant};
use std::{io, mem};

use analyzer::live::Transport;
use resp::{Parsed, Parser, Reply, Value, Words};

use crate::deployment::Shard;
use crate::error::{Error, Result, quoted};
use crate::job::{Job, TICK};

/// A batch is written before any of its replies is read, so it must fit into the sockets' buffers.
/// A larger command goes alone.
const BATCH_BYTES: usize = 96 * 1024;
/// How long a primary of the target may be out of reach before another is looked for.
const MAX_OUTAGE: Duration = Duration::from_secs(15);
/// What a server has accepted is never too large.
pub const NO_LIMITS: resp::Limits = resp::Limits { max_bulk: usize::MAX >> 1, authenticated: true };

/// What a reply must be, beside no error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expect {
    Anything,
    /// It is that of PTTL, and must show that the key lived through the command that follows.
    Alive,
    /// It has a code for each member, and none may be missing.
    EveryMember,
}

pub enum Cause {
    Refused(Error),
    /// The target may have let something expire that the source still had.
    Expired,
    /// It is not known whether the command has run.
    LinkBroke,
}

/// A command that has not had its effect, or may not have.
pub struct Miss {
    pub db: u32,
    pub words: Vec<Vec<u8>>,
    pub cause: Cause,
}

struct Note {
    /// Where the command starts in its batch.
    start: usize,
    db: u32,
    expect: Expect,
}

struct Batch {
    requests: Reply,
    notes: Vec<Note>,
}

impl Batch {
    fn new() -> Self {
        Self { requests: Reply::unlimited(), notes: Vec::new() }
    }

    fn add(&mut self, db: u32, words: &[&[u8]], expect: Expect) {
        self.notes.push(Note { start: self.requests.len(), db, expect });
        self.requests.bulks(words);
    }

    fn miss(&mut self, index: usize, cause: Cause) -> Miss {
        let (Note { start, db, .. }, mut words) = (&self.notes[index], Words::new());
        let request = &self.requests.buffer()[*start..];
        let parsed = Parser::default().parse(request, NO_LIMITS, &mut words);
        assert!(matches!(parsed, Ok(Parsed::Borrowed(_))), "a batch holds whole commands");
        Miss { db: *db, words: words.iter().map(|word| word.to_vec()).collect(), cause }
    }
}

/// The connection to one primary.
struct Lane<'a> {
    job: &'a Job<'a>,
    shard: &'a Shard,
    transport: Option<Box<dyn Transport>>,
    /// The server's id of the latest connection.
    client_id: Option<u64>,
    filling: Batch,
    sent: Batch,
    sent_at: Instant,
}

pub struct Writer<'a> {
    lanes: Vec<Lane<'a>>,
    /// In the order of their commands, for each primary.
    pub misses: Vec<Miss>,
}

impl<'a> Writer<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        let lane = |shard| Lane {
            job,
            shard,
            transport: None,
            client_id: None,
            filling: Batch::new(),
            sent: Batch::new(),
            sent_at: Instant::now(),
        };
        Self { lanes: job.target.shards.iter().map(lane).collect(), misses: Vec::new() }
    }

    /// Queues a command for the target's shard of this index.
    pub fn push(&mut self, shard: usize, db: u32, words: &[&[u8]], expect: Expect) -> Result<()> {
        let lane = &mut self.lanes[shard];
        let databases = lane.job.target.databases;
        if db >= databases {
            let reason =
                format!("the source has begun to use database {db}, which the target lacks");
            return Err(Error::Failed(reason));
        }
        let bytes = words.iter().map(|word| word.len() + 8).sum::<usize>();
        let is_probed = lane.filling.notes.last().is_some_and(|last| last.expect == Expect::Alive);
        if lane.filling.requests.len() + bytes > BATCH_BYTES && !is_probed {
            lane.send(&mut self.misses)?;
        }
        // Each batch selects its database, as it may go out on a new connection.
        if databases > 1 && lane.filling.notes.last().is_none_or(|last| last.db != db) {
            lane.filling.add(db, &[b"SELECT", db.to_string().as_bytes()], Expect::Anything);
        }
        lane.filling.add(db, words, expect);
        Ok(())
    }

    /// Returns once every command has been answered, or is among the misses.
    pub fn finish(&mut self) -> Result<()> {
        self.lanes.iter_mut().try_for_each(|lane| lane.send(&mut self.misses))?;
        self.lanes.iter_mut().try_for_each(|lane| lane.collect(&mut self.misses))
    }
}

impl Lane<'_> {
    fn send(&mut self, misses: &mut Vec<Miss>) -> Result<()> {
        if self.filling.notes.is_empty() {
            return Ok(());
        }
        self.collect(misses)?;
        self.job.check_running()?;
        let mut transport = self.transport.take().map_or_else(|| self.connect(), Ok)?;
        mem::swap(&mut self.filling, &mut self.sent);
        self.sent_at = Instant::now();
        self.transport = transport.write_all(self.sent.requests.buffer()).ok().map(|()| transport);
        Ok(())
    }

    /// Reads the replies to the batch that is under way.
    fn collect(&mut self, misses: &mut Vec<Miss>) -> Result<()> {
        let count = self.sent.notes.len();
        if count == 0 {
            return Ok(());
        }
        let replies = self.transport.as_mut().and_then(|it| read_replies(&mut **it, count).ok());
        if let Some(replies) = replies {
            let took = self.sent_at.elapsed();
            for (index, reply) in replies {
                let cause = self.judge(self.sent.notes[index].expect, reply, took)?;
                misses.extend(cause.map(|cause| self.sent.miss(index, cause)));
            }
        } else {
            misses.extend((0..count).map(|index| self.sent.miss(index, Cause::LinkBroke)));
            self.job
                .progress
                .say(format!("The link to the target at {} broke.", self.shard.primary));
            // Connecting at once ends the old connection before any of its keys is written again.
            self.transport = Some(self.connect()?);
        }
        if self.sent.requests.len() > 2 * BATCH_BYTES {
            self.sent = Batch::new();
        }
        self.sent.requests.buffer().clear();
        self.sent.notes.clear();
        Ok(())
    }

    /// `took` is the most that can lie between any two commands of the batch.
    fn judge(&self, expect: Expect, reply: Value, took: Duration) -> Result<Option<Cause>> {
        const MISSING: i64 = -2;
        let has_expired = match (expect, reply) {
            (_, Value::Error(reply)) => {
                let address = self.shard.primary.clone();
                let error = Error::Refused { address, reply: quoted(reply) };
                if error.is_about_role() {
                    return Err(Error::StartOver(format!("the target has changed: {error}")));
                }
                return Ok(Some(Cause::Refused(error)));
            }
            (Expect::Alive, Value::Integer(ttl_ms)) => {
                ttl_ms == MISSING || (0..=took.as_millis() as i64 + 2).contains(&ttl_ms)
            }
            (Expect::EveryMember, Value::Array(codes)) => codes.contains(&Value::Integer(MISSING)),
            _ => false,
        };
        Ok(has_expired.then_some(Cause::Expired))
    }

    fn connect(&mut self) -> Result<Box<dyn Transport>> {
        let began = Instant::now();
        loop {
            match self.try_to_connect() {
                Err(Error::Link(_)) if began.elapsed() < MAX_OUTAGE => std::thread::sleep(TICK),
                Err(Error::Link(reason)) => return Err(Error::StartOver(reason)),
                Err(error) if error.is_about_role() => {
                    return Err(Error::StartOver(error.to_string()));
                }
                other => return other,
            }
            self.job.check_running()?;
        }
    }

    fn try_to_connect(&mut self) -> Result<Box<dyn Transport>> {
        let mut server = self.job.target.open(&self.shard.primary)?;
        if server.info("server")?.text("run_id") != self.shard.info.text("run_id") {
            return Err(Error::StartOver(format!(
                "the target at {} has restarted",
                server.address
            )));
        }
        // What the old connection has yet to run must not come after the repair of its keys.
        if let Some(old) = self.client_id
            && !server.allows(&["CLIENT", "KILL", "ID", &old.to_string()])?
        {
            return Err(Error::StartOver(format!("the link to {} broke", server.address)));
        }
        self.client_id = Some(match server.ask(&["CLIENT", "ID"]) {
            // No client has this id, so the server refuses to kill it, and a broken link starts over.
            Err(Error::Refused { .. }) => 0,
            other => other?,
        });
        Ok(server.into_transport())
    }
}

/// Reads `count` replies, and gives those that are not OK with their indexes.
fn read_replies(transport: &mut dyn Transport, count: usize) -> io::Result<Vec<(usize, Value)>> {
    const OK: &[u8] = b"+OK\r\n";
    let (mut input, mut used, mut others) = (Vec::new(), 0, Vec::new());
    let mut scratch = [0; 32 * 1024];
    let mut index = 0;
    while index < count {
        if input[used..].starts_with(OK) {
            used += OK.len();
        } else if let Some((reply, size)) =
            resp::decode_large(&input[used..]).map_err(io::Error::other)?
        {
            others.push((index, reply));
            used += size;
        } else {
            input.drain(..mem::take(&mut used));
            match transport.read(&mut scratch)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                size => input.extend_from_slice(&scratch[..size]),
            }
            continue;
        }
        index += 1;
    }
    Ok(others)
}
