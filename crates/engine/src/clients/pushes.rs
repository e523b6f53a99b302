//! Pushes on their way to a client.
//!
//! Waking a connection to send one costs a cache miss for each part of its state. So an idle
//! subscriber leaves its pushes to its worker's push writer, which touches only its handle.

use std::mem::take;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use config::OutputBufferLimit;
use parking_lot::Mutex;
use resp::{Protocol, Reply};
use stats::{Counters, Stat};

use super::ClientHandle;

#[derive(Default)]
pub(super) struct Pushes {
    waiting: Reply,
    /// The queue of the push writer that sends for the connection, while one does.
    queue: Option<Arc<PushQueue>>,
    /// What the socket did not take from the push writer.
    unsent: Box<[u8]>,
}

/// The idle subscribers of one worker that have pushes.
#[derive(Default)]
#[repr(align(128))]
pub struct PushQueue(Mutex<(Vec<Arc<ClientHandle>>, Option<Waker>)>);

impl PushQueue {
    /// Returns the push writer, if it must be woken.
    fn add(&self, handle: &Arc<ClientHandle>) -> Option<Waker> {
        let (clients, writer) = &mut *self.0.lock();
        clients.push(Arc::clone(handle));
        writer.take()
    }

    /// Exchanges an empty list for the clients, once there are any.
    pub fn poll_take(&self, taken: &mut Vec<Arc<ClientHandle>>, context: &Context) -> Poll<()> {
        let (clients, writer) = &mut *self.0.lock();
        if clients.is_empty() {
            *writer = Some(context.waker().clone());
            return Poll::Pending;
        }
        std::mem::swap(clients, taken);
        Poll::Ready(())
    }
}

impl ClientHandle {
    /// Queues a push, which is sent after the replies that the connection has computed.
    pub(crate) fn post(
        self: &Arc<Self>,
        limit: OutputBufferLimit,
        by: &Counters,
        write: impl FnOnce(&mut Reply),
    ) {
        let mut pushes = self.pushes.lock();
        if !self.takes_pushes() {
            return;
        }
        let queue = pushes.queue.as_ref().filter(|_| pushes.waiting.is_empty());
        let idle_writer = queue.and_then(|queue| queue.add(self));
        write(&mut pushes.waiting);
        let (queued, overflowed) = (pushes.waiting.len(), pushes.waiting.overflowed());
        let has_writer = pushes.queue.is_some();
        drop(pushes);
        if overflowed {
            self.kill_for_output(by);
        }
        self.enforce(limit, queued + self.activity.output_bytes.get() as usize, by);
        if let Some(writer) = idle_writer {
            writer.wake();
        } else if !has_writer {
            self.signal();
        }
    }

    pub(crate) fn take_pushes(&self, reply: &mut Reply) {
        reply.append(&mut self.pushes.lock().waiting);
    }

    pub(crate) fn push_bytes(&self) -> usize {
        self.pushes.lock().waiting.len()
    }

    pub fn protocol(&self) -> Protocol {
        self.pushes.lock().waiting.protocol
    }

    pub fn set_protocol(&self, protocol: Protocol) {
        self.pushes.lock().waiting.protocol = protocol;
    }

    /// For a connection that has sent all that it had. [`Self::recall_pushes`] must come before it
    /// next writes to its socket, or closes it.
    pub fn leave_pushes_to(&self, queue: &Arc<PushQueue>) {
        let mut pushes = self.pushes.lock();
        pushes.queue = pushes.waiting.is_empty().then(|| Arc::clone(queue));
    }

    /// Takes the pushes back from the push writer, and returns what must be sent before anything else.
    pub fn recall_pushes(&self) -> Box<[u8]> {
        let mut pushes = self.pushes.lock();
        if pushes.queue.take().is_some() && !pushes.waiting.is_empty() {
            self.signal();
        }
        take(&mut pushes.unsent)
    }

    /// The push writer's part, which must not run beside [`Self::recall_pushes`]. `write` returns how
    /// much the socket took. What it does not take, and a shared message, is the connection's.
    pub fn write_pushes(&self, by: &Counters, write: impl FnOnce(&[u8]) -> usize) {
        let mut pushes = self.pushes.lock();
        if pushes.queue.is_none() || pushes.waiting.is_empty() || self.is_killed() {
            return;
        }
        if pushes.waiting.contiguous().is_none() {
            return self.signal();
        }
        let bytes = take(pushes.waiting.buffer());
        drop(pushes);
        // Counted ahead, as a client that has its message may ask another worker before we go on.
        let written = self.activity.bytes_written.get();
        self.activity.bytes_written.set(written + bytes.len() as u64);
        let sent = write(&bytes);
        by.add(Stat::Writes, 1);
        by.add(Stat::BytesWritten, sent);
        if sent < bytes.len() {
            self.activity.bytes_written.set(written + sent as u64);
            let mut pushes = self.pushes.lock();
            (pushes.queue, pushes.unsent) = (None, bytes[sent..].into());
            self.signal();
        }
    }
}
