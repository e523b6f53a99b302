//! A reply that another thread gives later, while the client waits and holds nothing.

use std::sync::Arc;

use parking_lot::Mutex;
use resp::{Protocol, Reply};

use crate::client::{Replies, Wait};
use crate::clients::ClientHandle;
use crate::context::Context;

/// The right to answer a command. If it is dropped unanswered, the client gets an error.
pub struct DeferredReply {
    /// `None` once it has been given.
    answer: Option<Arc<Mutex<Option<Reply>>>>,
    client: Arc<ClientHandle>,
    protocol: Protocol,
    /// The command was sent under CLIENT REPLY OFF or SKIP.
    is_silent: bool,
}

impl DeferredReply {
    pub fn answer(mut self, write: impl FnOnce(&mut Reply)) {
        self.send(write);
    }

    /// Whether the client has gone.
    pub fn is_abandoned(&self) -> bool {
        self.client.is_killed()
    }

    fn send(&mut self, write: impl FnOnce(&mut Reply)) {
        let Some(answer) = self.answer.take() else { return };
        let mut reply = Reply::new(self.protocol);
        if !self.is_silent {
            write(&mut reply);
        }
        self.client.profile.lock().awaits_deferred_reply = false;
        *answer.lock() = Some(reply);
        self.client.signal();
    }
}

impl Drop for DeferredReply {
    fn drop(&mut self) {
        self.send(|reply| reply.error("ERR the command was interrupted"));
    }
}

impl Context<'_> {
    /// Has the client wait for the running command's reply. Inside a transaction it cannot.
    pub fn defer_reply(&mut self) -> Option<DeferredReply> {
        self.can_block().then(|| DeferredReply {
            answer: Some(Arc::clone(self.client.deferred_reply.insert(Arc::default()))),
            client: Arc::clone(&self.client.handle),
            protocol: self.reply.protocol,
            is_silent: self.client.replies != Replies::On,
        })
    }

    /// As [`Self::defer_reply`], for a wait that may never end. The client counts as blocked, and
    /// gives the wait up by leaving.
    pub fn defer_reply_while_blocked(&mut self) -> Option<DeferredReply> {
        let reply = self.defer_reply()?;
        self.client.handle.profile.lock().awaits_deferred_reply = true;
        Some(reply)
    }

    pub(crate) fn check_deferred_reply(&mut self) -> Option<Wait> {
        let Some(mut reply) = self.client.deferred_reply.as_ref()?.lock().take() else {
            let is_blocked = self.client.handle.profile.lock().awaits_deferred_reply;
            return Some(if is_blocked { Wait::Blocked(None) } else { Wait::Signal(None) });
        };
        // What happened before the answer is told before it.
        self.flush_pushes();
        self.reply.append(&mut reply);
        self.client.deferred_reply = None;
        self.client.handle.activity.last_active.set(self.step.now().0);
        None
    }
}
