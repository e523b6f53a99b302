//! A reply that another thread gives later, while the client waits and holds nothing.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use resp::{Protocol, Reply};

use crate::client::Replies;
use crate::context::Context;
use crate::engine::Engine;
use crate::peer::Peer;
use crate::session::Step;

pub(crate) type Answer = Mutex<Option<Reply>>;

/// One that is dropped unanswered gives an error.
pub struct Promise {
    answer: Arc<Answer>,
    peer: Arc<Peer>,
    protocol: Protocol,
    silent: bool,
    /// Where it counts as a blocked client.
    blocked_in: Option<Arc<Engine>>,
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
        if let Some(engine) = self.blocked_in.take() {
            engine.stats.blocked_clients.fetch_sub(1, Relaxed);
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
            blocked_in: None,
            answered: false,
        })
    }

    /// As [`Self::promise`], for a wait that may never end, and that a client gives up by leaving.
    pub fn promise_while_blocked(&mut self) -> Option<Promise> {
        let mut promise = self.promise()?;
        promise.blocked_in = Some(Arc::clone(&self.engine));
        self.engine.stats.blocked_clients.fetch_add(1, Relaxed);
        self.client.peer.profile.lock().awaits_promise = true;
        Some(promise)
    }

    pub(crate) fn check_promise(&mut self) -> Option<Step> {
        let Some(mut reply) = self.client.promised.as_ref()?.lock().take() else {
            let is_blocked = self.client.peer.profile.lock().awaits_promise;
            return Some(if is_blocked { Step::Blocked(None) } else { Step::Wait(None) });
        };
        self.client.peer.profile.lock().awaits_promise = false;
        // What happened before the answer is told before it.
        self.flush_mail();
        self.reply.append(&mut reply);
        self.client.promised = None;
        self.client.peer.activity.last_active.set(self.db.now().0);
        None
    }
}
