//! A replica's connection to its primary, for a thread that may park.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use engine::Engine;
use resp::{MAX_LINE, Reply, Value};
use stats::{Counters, Stat};

use super::Replication;
use super::host::BlockingStream;
use super::role::Upstream;

const READ_SIZE: usize = 256 * 1024;
/// The most that one read returns over TLS.
const TLS_RECORD: usize = 16 * 1024;
/// A buffer that has grown past this shrinks again.
const LARGEST_KEPT: usize = 4 << 20;
/// The longest that a read waits before the thread looks around.
pub const TICK: Duration = Duration::from_millis(100);
/// How often the thread looks whether a pause has ended, or the append-only file has been synced.
pub const SHORT_TICK: Duration = Duration::from_millis(5);
const KEEPALIVE: Duration = Duration::from_secs(1);

/// The link that one thread runs, for as long as its primary is the server's.
#[derive(Clone, Copy)]
pub struct Tie<'a> {
    pub replication: &'a Replication,
    pub engine: &'a Arc<Engine>,
    pub ticket: u64,
}

impl Tie<'_> {
    /// Fails once the server has another primary, or none.
    pub fn with<T>(self, work: impl FnOnce(&mut Upstream) -> T) -> io::Result<T> {
        let state = &mut *self.replication.state.lock();
        let own = state.upstream.as_mut().filter(|it| it.ticket == self.ticket && !state.stopping);
        own.map(work).ok_or_else(|| io::Error::other("the link is no longer wanted"))
    }

    /// Fails as [`Self::with`] does.
    pub fn check(self) -> io::Result<()> {
        self.with(|_| ())
    }
}

pub struct Wire<'a> {
    pub tie: Tie<'a>,
    pub stream: Box<dyn BlockingStream>,
    counters: Arc<Counters>,
    buffer: Vec<u8>,
    /// The part of `buffer` that has been read and not yet taken.
    start: usize,
    end: usize,
    pub heard: Instant,
    pub spoke: Instant,
}

impl<'a> Wire<'a> {
    pub fn open(tie: Tie<'a>) -> io::Result<Self> {
        let (host, port) = tie.with(|upstream| (upstream.host.clone(), upstream.port))?;
        let config = tie.engine.config();
        let patience = Duration::from_secs(config.repl_timeout);
        let stream = tie.replication.host.dial(&host, port, &config)?;
        stream.socket().set_write_timeout(Some(patience))?;
        stream.socket().set_read_timeout(Some(patience))?;
        let socket = stream.socket().try_clone()?;
        tie.with(|upstream| upstream.socket = Some(socket))?;
        let (buffer, now) = (vec![0; READ_SIZE], Instant::now());
        let counters = tie.engine.keyspace.stats.spare();
        Ok(Self { tie, stream, counters, buffer, start: 0, end: 0, heard: now, spoke: now })
    }

    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub fn consume(&mut self, bytes: usize) {
        self.start += bytes;
    }

    /// Reads once, unless the socket's timeout comes first, and returns how much.
    pub fn fill(&mut self) -> io::Result<usize> {
        if self.start == self.end || self.buffer.len() - self.end < READ_SIZE / 4 {
            self.buffer.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            self.start = 0;
            if self.end + READ_SIZE / 2 > self.buffer.len() {
                self.buffer.resize(self.end * 2, 0);
            } else if self.end == 0 && self.buffer.len() > LARGEST_KEPT {
                self.buffer = vec![0; READ_SIZE];
            }
        }
        let mut size = match self.stream.read(&mut self.buffer[self.end..]) {
            Ok(0) => return Err(io::Error::other("the primary has closed the connection")),
            Ok(size) => size,
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                0
            }
            Err(error) => return Err(error),
        };
        if size > 0 {
            self.end += size;
            self.heard = Instant::now();
            if size >= TLS_RECORD {
                size += self.read_what_has_come()?;
            }
            let counters = &self.counters;
            counters.add(Stat::ReplicatedBytesRead, size);
            counters.add(Stat::BytesRead, size);
        } else if self.heard.elapsed().as_secs() >= self.tie.engine.config().repl_timeout {
            return Err(io::Error::other("the primary has been silent for repl-timeout"));
        }
        self.tie.with(|upstream| upstream.heard = self.heard).map(|()| size)
    }

    /// After a large read, more is likely to wait. The applier needs much at once to use all workers.
    fn read_what_has_come(&mut self) -> io::Result<usize> {
        let before = self.end;
        self.stream.socket().set_nonblocking(true)?;
        while self.end < LARGEST_KEPT {
            if self.end == self.buffer.len() {
                self.buffer.resize((2 * self.end).min(LARGEST_KEPT), 0);
            }
            // The next read meets an error or the end again, once all this has been applied.
            let Ok(size @ 1..) = self.stream.read(&mut self.buffer[self.end..]) else { break };
            self.end += size;
        }
        self.stream.socket().set_nonblocking(false)?;
        Ok(self.end - before)
    }

    pub fn send(&mut self, words: &[&[u8]]) -> io::Result<()> {
        let mut command = Reply::default();
        command.bulks(words);
        self.write(command.buffer())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.spoke = Instant::now();
        self.stream.write_all(bytes).and_then(|()| self.stream.flush())
    }

    /// Tells the primary now and then that this replica lives, while it loads.
    pub fn keep_alive(&mut self) -> io::Result<()> {
        if self.spoke.elapsed() >= KEEPALIVE { self.write(b"\n") } else { Ok(()) }
    }

    /// The primary's answer to a command of the handshake, with the `+` or `-` that it starts with.
    pub fn answer(&mut self) -> io::Result<String> {
        loop {
            // A primary sends newlines while it prepares a snapshot.
            self.consume(self.buffered().iter().take_while(|&&byte| byte == b'\n').count());
            let decoded = resp::decode(self.buffered()).map_err(io::Error::other)?;
            let Some((value, size)) = decoded else {
                self.fill()?;
                continue;
            };
            self.consume(size);
            return match value {
                Value::Text(text) => Ok(format!("+{}", String::from_utf8_lossy(&text))),
                Value::Error(text) => Ok(format!("-{text}")),
                _ => {
                    Err(io::Error::other("the primary answers with neither a status nor an error"))
                }
            };
        }
    }

    /// The next line that is not empty. The start of a snapshot is such a line, and no whole reply.
    pub fn line(&mut self) -> io::Result<String> {
        loop {
            if let Some(end) = memchr::memchr(b'\n', self.buffered()) {
                let line =
                    String::from_utf8_lossy(self.buffered()[..end].trim_ascii()).into_owned();
                self.consume(end + 1);
                if !line.is_empty() {
                    return Ok(line);
                }
            } else if self.buffered().len() > MAX_LINE {
                return Err(io::Error::other("the primary sends an endless line"));
            } else {
                self.fill()?;
            }
        }
    }

    pub fn call(&mut self, words: &[&[u8]]) -> io::Result<String> {
        self.send(words).and_then(|()| self.answer())
    }
}
