//! Gathers the small reads and writes of a worker's connections, so that one system call makes them all.
//!
//! A connection adds its call, and goes to the back of the worker's queue. The other connections
//! that are ready add theirs meanwhile. The first to come back has them all made.

use std::io::{self, ErrorKind};
use std::os::fd::RawFd;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};

use config::Config;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, Interest};
use tokio::net::{TcpStream, UnixStream};

use super::ring::{CALL_SIZE, Call, Direction, MAX_CALLS, Ring};

/// A batch for each worker, or none at all. They are made when `io-uring` is first found to be on.
pub struct Batches(OnceLock<Vec<Arc<Batch>>>);

impl Batches {
    pub fn new(config: &Config) -> Self {
        let batches = Self(OnceLock::new());
        // Now there are descriptors to spare, and a refusal shows in the log of the start.
        batches.of_worker(0, config);
        batches
    }

    pub fn of_worker(&self, worker: usize, config: &Config) -> Option<&Arc<Batch>> {
        if !config.io_uring {
            return None;
        }
        let make = || {
            let batches = (0..config.io_threads).map(|_| Batch::new().map(Arc::new));
            batches.collect::<io::Result<_>>().unwrap_or_else(|error| {
                tracing::info!(
                    "io_uring is not available, so each read and write is a system call: {error}"
                );
                Vec::new()
            })
        };
        self.0.get_or_init(make).get(worker)
    }
}

pub struct Batch(Mutex<Calls>);

struct Calls {
    /// It is given up at its first error, and then no call is added.
    ring: Option<Ring>,
    /// There are only as many as have ever been in use together.
    all: Vec<Call>,
    free: Vec<usize>,
    /// Those that have not been made yet.
    waiting: Vec<usize>,
}

impl Batch {
    fn new() -> io::Result<Self> {
        let ring = Some(Ring::new()?);
        Ok(Self(Mutex::new(Calls { ring, all: vec![], free: vec![], waiting: vec![] })))
    }
}

impl Calls {
    #[inline]
    fn add(&mut self, socket: RawFd, direction: Direction, len: usize) -> Option<usize> {
        self.ring.as_ref()?;
        let index = match self.free.pop() {
            Some(index) => {
                let call = &mut self.all[index];
                (call.socket, call.direction, call.len) = (socket, direction, len);
                index
            }
            None if self.all.len() == MAX_CALLS => return None,
            None => {
                let buffer = Box::new([0; CALL_SIZE]);
                self.all.push(Call { socket, direction, buffer, len, outcome: None });
                self.all.len() - 1
            }
        };
        self.waiting.push(index);
        Some(index)
    }

    fn make_waiting(&mut self) {
        if let Some(ring) = self.ring.take_if(|_| self.waiting.len() > 1) {
            match ring.make(&mut self.all, &self.waiting) {
                Ok(ring) => self.ring = Some(ring),
                Err(error) => tracing::warn!("A worker goes on without io_uring: {error}"),
            }
        }
        for index in self.waiting.drain(..) {
            if self.all[index].outcome.is_none() {
                self.all[index].make_alone();
            }
        }
    }
}

/// What came of a connection's call.
pub enum Outcome<'a> {
    /// No bytes mean that the input has ended.
    Read(&'a [u8]),
    NothingToRead,
    /// An error counts as no bytes. The connection meets it again when it sends the rest.
    Wrote(usize),
}

/// One connection's use of its worker's batch. It has at most one call there.
///
/// It must be dropped before the socket closes, or the call could reach the descriptor's next owner.
pub struct Seat {
    batch: Arc<Batch>,
    call: Option<usize>,
}

impl Seat {
    pub fn new(batch: &Arc<Batch>) -> Self {
        Self { batch: Arc::clone(batch), call: None }
    }

    #[inline]
    pub fn has_call(&self) -> bool {
        self.call.is_some()
    }

    /// Says whether the batch had room.
    #[inline]
    pub fn add_read(&mut self, socket: RawFd) -> bool {
        assert!(!self.has_call());
        self.call = self.batch.0.lock().add(socket, Direction::Read, CALL_SIZE);
        self.has_call()
    }

    /// Says whether the batch had room.
    #[inline]
    pub fn add_write(&mut self, socket: RawFd, bytes: &[u8]) -> bool {
        assert!(!self.has_call());
        if bytes.len() > CALL_SIZE {
            return false;
        }
        let mut calls = self.batch.0.lock();
        self.call = calls.add(socket, Direction::Write, bytes.len());
        if let Some(index) = self.call {
            calls.all[index].buffer[..bytes.len()].copy_from_slice(bytes);
        }
        self.call.is_some()
    }

    /// Has the call made, if there is one and it still waits, and hands `take` the outcome.
    #[inline]
    pub fn finish<T>(&mut self, take: impl FnOnce(Outcome) -> T) -> Option<T> {
        let index = self.call.take()?;
        let mut calls = self.batch.0.lock();
        if calls.all[index].outcome.is_none() {
            calls.make_waiting();
        }
        calls.free.push(index);
        let call = &mut calls.all[index];
        let outcome = call.outcome.take().expect("all calls that waited have been made");
        Some(take(match (call.direction, outcome) {
            (Direction::Read, Err(nix::Error::EAGAIN)) => Outcome::NothingToRead,
            (Direction::Read, size) => Outcome::Read(&call.buffer[..size.unwrap_or(0)]),
            (Direction::Write, size) => Outcome::Wrote(size.unwrap_or(0)),
        }))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.finish(|_| ());
    }
}

/// What a client is connected by.
pub trait Transport: AsyncRead + AsyncWrite + Unpin {
    /// Waits for input, and has the runtime forget that it came. The caller must then read until a
    /// read is short. To forget it after the batch's read could lose the news of later input.
    fn poll_take_readiness(&self, context: &mut Context) -> Poll<()>;
}

fn would_block() -> io::Result<()> {
    Err(ErrorKind::WouldBlock.into())
}

impl Transport for TcpStream {
    #[inline]
    fn poll_take_readiness(&self, context: &mut Context) -> Poll<()> {
        _ = ready!(self.poll_read_ready(context));
        _ = self.try_io(Interest::READABLE, would_block);
        Poll::Ready(())
    }
}

impl Transport for UnixStream {
    #[inline]
    fn poll_take_readiness(&self, context: &mut Context) -> Poll<()> {
        _ = ready!(self.poll_read_ready(context));
        _ = self.try_io(Interest::READABLE, would_block);
        Poll::Ready(())
    }
}

impl Transport for &mut crate::tls::TlsStream {
    fn poll_take_readiness(&self, _: &mut Context) -> Poll<()> {
        unreachable!("OpenSSL makes its own calls, so a TLS connection has no seat")
    }
}
