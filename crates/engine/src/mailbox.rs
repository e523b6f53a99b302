//! Pushes on their way to a client.
//!
//! Waking a connection to send one costs a cache miss for each part of its state. So an idle
//! subscriber leaves its mail to its worker's courier, which touches only the peer.

use std::mem::take;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use resp::{Protocol, Reply};

use crate::config::OutputBufferLimit;
use crate::peer::Peer;
use crate::stats::{Counters, Stat};

#[derive(Default)]
pub(crate) struct Mailbox {
    mail: Reply,
    /// The round of the courier that sends for the connection, while one does.
    round: Option<Arc<Round>>,
    /// What the socket did not take from the courier.
    unsent: Box<[u8]>,
}

/// The idle subscribers of one worker that have mail.
#[derive(Default)]
#[repr(align(128))]
pub struct Round(Mutex<(Vec<Arc<Peer>>, Option<Waker>)>);

impl Round {
    /// Returns the courier, if it must be woken.
    fn add(&self, peer: &Arc<Peer>) -> Option<Waker> {
        let (peers, courier) = &mut *self.0.lock();
        peers.push(Arc::clone(peer));
        courier.take()
    }

    /// Exchanges an empty list for the peers, once there are any.
    pub fn poll_take(&self, taken: &mut Vec<Arc<Peer>>, context: &Context) -> Poll<()> {
        let (peers, courier) = &mut *self.0.lock();
        if peers.is_empty() {
            *courier = Some(context.waker().clone());
            return Poll::Pending;
        }
        std::mem::swap(peers, taken);
        Poll::Ready(())
    }
}

impl Peer {
    /// Queues a push, which is sent after the replies that the connection has computed.
    pub(crate) fn post(
        self: &Arc<Self>,
        limit: OutputBufferLimit,
        by: &Counters,
        write: impl FnOnce(&mut Reply),
    ) {
        let mut mailbox = self.mailbox.lock();
        if !self.takes_mail() {
            return;
        }
        let round = mailbox.round.as_ref().filter(|_| mailbox.mail.is_empty());
        let idle_courier = round.and_then(|round| round.add(self));
        write(&mut mailbox.mail);
        let (queued, overflowed) = (mailbox.mail.len(), mailbox.mail.overflowed());
        let has_courier = mailbox.round.is_some();
        drop(mailbox);
        if overflowed {
            self.kill_for_output(by);
        }
        self.enforce(limit, queued + self.activity.output_bytes.get() as usize, by);
        if let Some(courier) = idle_courier {
            courier.wake();
        } else if !has_courier {
            self.signal();
        }
    }

    pub(crate) fn take_mail(&self, reply: &mut Reply) {
        reply.append(&mut self.mailbox.lock().mail);
    }

    pub(crate) fn mail_bytes(&self) -> usize {
        self.mailbox.lock().mail.len()
    }

    pub(crate) fn protocol(&self) -> Protocol {
        self.mailbox.lock().mail.protocol
    }

    pub(crate) fn set_protocol(&self, protocol: Protocol) {
        self.mailbox.lock().mail.protocol = protocol;
    }

    /// For a connection that has sent all that it had. [`Self::recall_mail`] must come before it
    /// next writes to its socket, or closes it.
    pub fn leave_mail_to(&self, round: &Arc<Round>) {
        let mut mailbox = self.mailbox.lock();
        mailbox.round = mailbox.mail.is_empty().then(|| Arc::clone(round));
    }

    /// Takes the mail back from the courier, and returns what must be sent before anything else.
    pub fn recall_mail(&self) -> Box<[u8]> {
        let mut mailbox = self.mailbox.lock();
        if mailbox.round.take().is_some() && !mailbox.mail.is_empty() {
            self.signal();
        }
        take(&mut mailbox.unsent)
    }

    /// The courier's part, which must not run beside [`Self::recall_mail`]. `write` returns how
    /// much the socket took. What it does not take, and a shared message, is the connection's.
    pub fn deliver_mail(&self, by: &Counters, write: impl FnOnce(&[u8]) -> usize) {
        let mut mailbox = self.mailbox.lock();
        if mailbox.round.is_none() || mailbox.mail.is_empty() || self.is_killed() {
            return;
        }
        if mailbox.mail.contiguous().is_none() {
            return self.signal();
        }
        let bytes = take(mailbox.mail.buffer());
        drop(mailbox);
        // Counted ahead, as a client that has its message may ask another worker before we go on.
        let written = self.activity.bytes_written.get();
        self.activity.bytes_written.set(written + bytes.len() as u64);
        let sent = write(&bytes);
        by.add(Stat::Writes, 1);
        by.add(Stat::BytesWritten, sent);
        if sent < bytes.len() {
            self.activity.bytes_written.set(written + sent as u64);
            let mut mailbox = self.mailbox.lock();
            (mailbox.round, mailbox.unsent) = (None, bytes[sent..].into());
            self.signal();
        }
    }
}
