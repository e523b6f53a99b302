//! The reads and writes of a client's socket, made alone or through the worker's batch.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::BufMut;
use engine::Wait;
use stats::Stat;
use tokio::io::AsyncReadExt;

use super::{Socket, let_others_run};
use crate::net::backlog::Backlog;
use crate::net::batch::{Outcome, Transport};
use crate::net::ring::{CALL_SIZE, read_now};

impl<S: Transport> Socket<S> {
    /// Reads once, and says whether that filled the buffer.
    #[inline(always)]
    pub(super) fn poll_read(&mut self, context: &mut Context) -> Poll<bool> {
        let descriptor = self.connection.handle().origin.descriptor;
        if let Some(seat) = &mut self.seat
            && !(self.has_unread || self.reads_much)
            && self.input.takes_whole_call()
        {
            ready!(self.socket.poll_take_readiness(context));
            if seat.add_read(descriptor) {
                return let_others_run(context);
            }
            self.has_unread = true;
        }
        let size = {
            let mut room = self.input.room(&self.connection);
            match std::mem::take(&mut self.has_unread).then(|| read_now(descriptor, &mut room)) {
                Some(Ok((size, has_more))) => {
                    self.has_unread = has_more;
                    size
                }
                None | Some(Err(nix::Error::EAGAIN)) => {
                    let size = ready!(pin!(self.socket.read_buf(&mut room)).poll(context));
                    let size = size.unwrap_or(0);
                    self.reads_much = size >= CALL_SIZE;
                    size
                }
                Some(Err(_)) => 0,
            }
        };
        self.count_read(size);
        Poll::Ready(self.input.is_full())
    }

    #[inline(always)]
    fn count_read(&mut self, size: usize) {
        self.input_ended = size == 0;
        self.runnable |= size > 0;
        if self.input_ended && matches!(self.wait, Wait::Blocked(_)) {
            self.connection.handle().kill();
        }
        self.connection.counters().add(Stat::Reads, 1);
        self.connection.counters().add(Stat::BytesRead, size);
        self.connection.handle().activity.bytes_read.add(size as u64);
        self.connection.note_input(self.input.pending().len());
    }

    /// Has the batch send the replies, if it can.
    #[inline]
    pub(super) fn add_write(&mut self) {
        let descriptor = self.connection.handle().origin.descriptor;
        if let Some(seat) = &mut self.seat
            && let Some(bytes) = self.connection.reply().contiguous()
            && self.backlog.is_empty()
            && seat.add_write(descriptor, bytes)
        {
            // Counted ahead, as in `send_replies`.
            let len = bytes.len() as u64;
            self.connection.handle().activity.bytes_written.add(len);
        }
    }

    /// Takes in the outcome of the call that the connection left with the batch.
    #[inline(always)]
    pub(super) fn finish_call(&mut self) {
        let Some(seat) = &mut self.seat else { return };
        let (mut read, mut wrote) = (None, None);
        seat.finish(|outcome| match outcome {
            Outcome::Read(bytes) => {
                self.input.room(&self.connection).put_slice(bytes);
                read = Some(bytes.len());
            }
            Outcome::NothingToRead => {}
            Outcome::Wrote(size) => wrote = Some(size),
        });
        if let Some(size) = read {
            self.has_unread = size == CALL_SIZE;
            self.reads_much = self.has_unread;
            self.count_read(size);
        }
        if let Some(sent) = wrote {
            let unsent = (self.connection.reply().len() - sent) as u64;
            let written = &self.connection.handle().activity.bytes_written;
            written.set(written.get() - unsent);
            if sent > 0 {
                self.count_write(Ok(sent));
            }
            self.keep_unsent(sent);
        }
    }

    #[inline(always)]
    pub(super) fn send_replies(&mut self, context: &mut Context) {
        let (mut sent, written) = (0, self.connection.handle().activity.bytes_written.get());
        // Counted ahead, as a client that has its reply may ask another worker before we go on.
        let hoped = written + self.connection.reply().len() as u64;
        self.connection.handle().activity.bytes_written.set(hoped);
        if let Some(bytes) =
            self.connection.reply().contiguous().filter(|_| self.backlog.is_empty())
            && let Poll::Ready(result) = Pin::new(&mut self.socket).poll_write(context, bytes)
        {
            sent = self.count_write(result);
        }
        self.connection.handle().activity.bytes_written.set(written + sent as u64);
        self.keep_unsent(sent);
        self.send_backlog(context);
    }

    /// Moves the replies to the backlog, but for the bytes that were sent.
    #[inline(always)]
    fn keep_unsent(&mut self, sent: usize) {
        let reply = self.connection.reply();
        if sent == reply.len() || self.output_failed {
            reply.clear();
        } else {
            self.backlog.take(reply, sent);
        }
    }

    #[inline]
    pub(super) fn send_backlog(&mut self, context: &mut Context) {
        if self.backlog.is_empty() {
            return;
        }
        while !self.backlog.is_empty()
            && let Poll::Ready(result) =
                self.backlog.poll_write(Pin::new(&mut self.socket), context)
        {
            let sent = self.count_write(result);
            self.connection.handle().activity.bytes_written.add(sent as u64);
        }
        self.connection.note_backlog(self.backlog.len());
    }

    /// TLS keeps what the socket did not take of a write. For other sockets this compiles to nothing.
    #[inline(always)]
    pub(super) fn flush(&mut self, context: &mut Context) -> Poll<()> {
        Pin::new(&mut self.socket).poll_flush(context).map(drop)
    }

    #[inline]
    fn count_write(&mut self, result: std::io::Result<usize>) -> usize {
        let sent = result.unwrap_or(0);
        if sent == 0 {
            (self.output_failed, self.backlog) = (true, Backlog::default());
        }
        self.connection.counters().add(Stat::Writes, 1);
        self.connection.counters().add(Stat::BytesWritten, sent);
        sent
    }
}
