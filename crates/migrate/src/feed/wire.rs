//! The replica's end of the replication protocol.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use analyzer::live::{Address, Transport};
use memchr::{memchr, memmem};
use resp::{MAX_LINE, Reply};

use super::cannot_spool;
use crate::error::{Error, Result, quoted};
use crate::job::TICK;
use crate::server::Server;

const READ_BYTES: usize = 256 * 1024;
const MARK_LEN: usize = 40;
/// The default of `repl-timeout`. A primary pings every ten seconds.
const MAX_SILENCE: Duration = Duration::from_secs(60);

/// The offset is always 0, so that neither WAIT nor FAILOVER takes this for a replica that has data.
const ACKNOWLEDGEMENT: &[u8] = b"*3\r\n$8\r\nREPLCONF\r\n$3\r\nACK\r\n$1\r\n0\r\n";
/// It is no command, and only keeps the link alive.
const NEWLINE: &[u8] = b"\n";

/// The answer to PSYNC, with the id of the primary's history.
pub enum Start {
    Snapshot { history: String, offset: u64 },
    Resumed { history: Option<String> },
}

pub struct Wire<'a> {
    address: Address,
    transport: Box<dyn Transport>,
    is_unwanted: &'a AtomicBool,
    scratch: Vec<u8>,
    /// What has been read and not yet taken.
    input: Vec<u8>,
    heard: Instant,
    spoke: Instant,
}

impl<'a> Wire<'a> {
    /// Asks for the stream after `offset` of `history`, or without those for a snapshot.
    pub fn open(
        mut server: Server,
        place: Option<(&str, u64)>,
        is_unwanted: &'a AtomicBool,
    ) -> Result<(Self, Start)> {
        // A primary that does not know an option works all the same. Without the version, Valkey
        // would not send the deadlines of fields.
        server.allows(&["REPLCONF", "capa", "eof", "capa", "psync2", "capa", "russet"])?;
        server.allows(&["REPLCONF", "version", "9.0.0"])?;
        let (address, now) = (server.address.clone(), Instant::now());
        let transport = server.into_transport();
        transport.set_patience(TICK).map_err(|error| Error::link(&address, error))?;
        let (scratch, input) = (vec![0; READ_BYTES], Vec::new());
        let mut wire =
            Self { address, transport, is_unwanted, scratch, input, heard: now, spoke: now };

        let (history, next) = place.map_or(("?", -1), |(id, offset)| (id, offset as i64 + 1));
        let mut request = Reply::default();
        request.bulks(["PSYNC", history, &next.to_string()]);
        wire.send(request.buffer())?;
        let answer = wire.line()?;
        let start = match answer.split(' ').collect::<Vec<_>>()[..] {
            ["+CONTINUE"] => Start::Resumed { history: None },
            ["+CONTINUE", history] => Start::Resumed { history: Some(history.into()) },
            ["+FULLRESYNC", history, offset, ..] if let Ok(offset) = offset.parse() => {
                Start::Snapshot { history: history.into(), offset }
            }
            ["-LOADING" | "-NOMASTERLINK" | "-BUSY" | "-MASTERDOWN" | "-CLUSTERDOWN", ..] => {
                return Err(wire.broken(quoted(&answer[1..])));
            }
            _ => {
                let reply = quoted(answer.trim_start_matches('-'));
                return Err(Error::Refused { address: wire.address, reply });
            }
        };
        Ok((wire, start))
    }

    /// Writes the snapshot to a file, and returns its size. It ends at a length or at a mark.
    pub fn receive_snapshot(&mut self, mut file: &File) -> Result<u64> {
        let header = self.line()?;
        let mark = header.strip_prefix("$EOF:").filter(|mark| mark.len() == MARK_LEN);
        let len = header.strip_prefix('$').and_then(|len| len.parse::<u64>().ok());
        let mut size = 0;
        loop {
            let held = self.input.len();
            // How many bytes are known to be the snapshot's and, if it ends there, what follows it.
            let (known, trailer) = match (mark, len) {
                (Some(mark), _) => match memmem::find(&self.input, mark.as_bytes()) {
                    Some(at) => (at, Some(MARK_LEN)),
                    None => (held.saturating_sub(MARK_LEN), None),
                },
                (None, Some(len)) if len - size <= held as u64 => ((len - size) as usize, Some(0)),
                (None, Some(_)) => (held, None),
                (None, None) => return Err(self.broken(quoted(&header))),
            };
            file.write_all(&self.input[..known]).map_err(cannot_spool)?;
            self.input.drain(..known + trailer.unwrap_or(0));
            size += known as u64;
            if trailer.is_some() {
                return Ok(size);
            }
            self.fill(NEWLINE)?;
        }
    }

    /// Passes on the stream until the link fails.
    pub fn relay(&mut self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.send(ACKNOWLEDGEMENT)?;
        loop {
            if !self.input.is_empty() {
                take(&self.input)?;
                self.input.clear();
            }
            self.fill(ACKNOWLEDGEMENT)?;
        }
    }

    /// The next line that is not empty. A primary sends empty ones while it prepares a snapshot.
    fn line(&mut self) -> Result<String> {
        loop {
            if let Some(end) = memchr(b'\n', &self.input) {
                let line = String::from_utf8_lossy(self.input[..end].trim_ascii()).into_owned();
                self.input.drain(..=end);
                if !line.is_empty() {
                    return Ok(line);
                }
            } else if self.input.len() > MAX_LINE {
                return Err(self.broken("it sends an endless line"));
            } else {
                self.fill(NEWLINE)?;
            }
        }
    }

    /// Reads once, or waits for a tick. It sends `sign_of_life` once in each tick.
    fn fill(&mut self, sign_of_life: &[u8]) -> Result<()> {
        if self.is_unwanted.load(Relaxed) {
            return Err(Error::Stopped);
        }
        if self.spoke.elapsed() >= TICK {
            self.send(sign_of_life)?;
        }
        let is_silence = |error: &io::Error| {
            matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
        };
        match self.transport.read(&mut self.scratch) {
            Ok(0) => return Err(self.broken("it has closed the connection")),
            Ok(size) => {
                self.input.extend_from_slice(&self.scratch[..size]);
                self.heard = Instant::now();
            }
            Err(error) if is_silence(&error) && self.heard.elapsed() < MAX_SILENCE => {}
            Err(error) if is_silence(&error) => return Err(self.broken("it has gone silent")),
            Err(error) => return Err(self.broken(error)),
        }
        Ok(())
    }

    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.spoke = Instant::now();
        self.transport.write_all(bytes).map_err(|error| self.broken(error))
    }

    fn broken(&self, reason: impl std::fmt::Display) -> Error {
        Error::link(&self.address, reason)
    }
}
