//! A reply that another thread gives later, while the client waits and holds nothing.

use std::sync::Arc;

use parking_lot::Mutex;
use resp::{Protocol, Reply};

use crate::client::Replies;
use crate::context::Context;
use crate::peer::Peer;
use crate::session::Step;

pub(crate) type Answer = Mutex<Option<Reply>>;

/// One that is dropped unanswered gives an error.
pub struct Promise {
    answer: Arc<Answer>,
    peer: Arc<Peer>,
    protocol: Protocol,
    silent: bool,
    answered: bool,
}

impl Promise {
    pub fn answer(mut self, write: impl FnOnce(&mut Reply)) {
        self.send(write);
    }

    /// Whether the client has gone.
    pub fn is_abandoned(&self) -> bool {
        self.peer.is_killed()
    }

    fn send(&mut self, write: impl FnOnce(&mut Reply)) {
        let mut reply = Reply::new(self.protocol);
        if !self.silent {
            write(&mut reply);
        }
        *self.answer.lock() = Some(reply);
        self.answered = true;
        self.peer.signal();
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        if !self.answered {
            self.send(|reply| reply.error("ERR the command was interrupted"));
        }
    }
}

impl Context {
    /// Has the client wait for the running command's reply. Inside a transaction it cannot.
    pub fn promise(&mut self) -> Option<Promise> {
        self.can_block().then(|| Promise {
            answer: Arc::clone(self.client.promised.insert(Arc::default())),
            peer: Arc::clone(&self.client.peer),
            protocol: self.reply.protocol,
            silent: self.client.replies != Replies::On,
            answered: false,
        })
    }

    pub(crate) fn check_promise(&mut self) -> Option<Step> {
        let Some(mut reply) = self.client.promised.as_ref()?.lock().take() else {
            return Some(Step::Wait(None));
        };
        self.reply.append(&mut reply);
        self.client.promised = None;
        self.client.peer.activity.last_active.set(self.db.now().0);
        None
    }
}
