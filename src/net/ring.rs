//! The system calls behind a [`super::batch::Batch`]: many at once through io_uring, or one by one.

#![allow(unsafe_code)]

use std::io::{self, ErrorKind};
use std::os::fd::RawFd;

use bytes::BufMut;
use io_uring::types::Fd;
use io_uring::{IoUring, Probe, opcode, squeue};
use nix::errno::Errno;
use nix::libc;
use nix::sys::socket::{MsgFlags, recv, send};

/// The most calls that go together.
pub const MAX_CALLS: usize = 128;
/// The most bytes that one call moves. Beside the work on more, a system call costs little.
pub const CALL_SIZE: usize = 4096;

/// No call waits for its socket, and a client that has gone raises no signal.
const FLAGS: MsgFlags = MsgFlags::MSG_DONTWAIT.union(MsgFlags::MSG_NOSIGNAL);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// One read or write of a socket.
pub struct Call {
    pub socket: RawFd,
    pub direction: Direction,
    /// What is to be written, or the room to read into.
    pub buffer: Box<[u8; CALL_SIZE]>,
    pub len: usize,
    /// How many bytes it moved, once it has been made.
    pub outcome: Option<nix::Result<usize>>,
}

impl Call {
    pub fn make_alone(&mut self) {
        let bytes = &mut self.buffer[..self.len];
        self.outcome = Some(match self.direction {
            Direction::Read => recv(self.socket, bytes, FLAGS),
            Direction::Write => send(self.socket, bytes, FLAGS),
        });
    }

    fn entry(&mut self) -> squeue::Entry {
        let bytes = &mut self.buffer[..self.len];
        let (socket, start, len) = (Fd(self.socket), bytes.as_mut_ptr(), bytes.len() as u32);
        match self.direction {
            Direction::Read => opcode::Recv::new(socket, start, len).flags(FLAGS.bits()).build(),
            Direction::Write => opcode::Send::new(socket, start, len).flags(FLAGS.bits()).build(),
        }
    }
}

/// Nothing is under way between two uses, so any thread may have the next.
pub struct Ring(IoUring);

impl Ring {
    /// It fails on a kernel before 5.18, and where a container or the kernel's settings forbid io_uring.
    pub fn new() -> io::Result<Self> {
        let ring = IoUring::builder().setup_submit_all().build(MAX_CALLS as u32)?;
        let mut probe = Probe::new();
        ring.submitter().register_probe(&mut probe)?;
        if !(probe.is_supported(opcode::Send::CODE) && probe.is_supported(opcode::Recv::CODE)) {
            return Err(ErrorKind::Unsupported.into());
        }
        Ok(Self(ring))
    }

    /// Makes the calls at these indexes. After an error, those without an outcome have not been made.
    pub fn make(mut self, calls: &mut [Call], indexes: &[usize]) -> io::Result<Self> {
        assert!(indexes.len() <= MAX_CALLS);
        let mut queue = self.0.submission();
        for &index in indexes {
            let entry = calls[index].entry().user_data(index as u64);
            // SAFETY: The buffer is borrowed until we return. By then the call is complete, or the
            // kernel has not taken it and the ring is gone.
            unsafe { queue.push(&entry) }.expect("the queue was empty");
        }
        drop(queue);
        let mut left = indexes.len();
        while left > 0 {
            let entered = self.0.submit_and_wait(left);
            for completion in self.0.completion() {
                let result = completion.result();
                let outcome = usize::try_from(result).map_err(|_| Errno::from_raw(-result));
                calls[completion.user_data() as usize].outcome = Some(outcome);
                left -= 1;
            }
            let is_none_under_way = self.0.submission().len() == left;
            if is_none_under_way {
                entered?;
            }
        }
        Ok(self)
    }
}

/// Reads without asking the runtime whether the socket is ready. It gives the length, and whether
/// that filled the room.
pub fn read_now(socket: RawFd, room: &mut impl BufMut) -> nix::Result<(usize, bool)> {
    let chunk = room.chunk_mut();
    let (start, len) = (chunk.as_mut_ptr(), chunk.len());
    // SAFETY: The kernel writes at most `len` bytes, and the chunk has them.
    let size =
        Errno::result(unsafe { libc::recv(socket, start.cast(), len, FLAGS.bits()) })? as usize;
    // SAFETY: The kernel has written this many.
    unsafe { room.advance_mut(size) };
    Ok((size, size == len))
}
