//! Clients whose next command a pause keeps waiting, and their return when it ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::context::Context;
use crate::peer::Peer;
use crate::session::Step;

const WAITING: u64 = 1;
const RESUMING: u64 = 2;

const LOOK_EVERY: Duration = Duration::from_millis(1);
/// A client that does not read its replies may never resume.
const PATIENCE: Duration = Duration::from_secs(1);

impl Peer {
    pub(crate) fn postpone(&self) {
        self.activity.postponement.set(WAITING);
    }

    pub(crate) fn is_postponed(&self) -> bool {
        self.activity.postponement.get() == WAITING
    }

    /// Its connection has run a command, or has none that it could run.
    #[inline]
    pub(crate) fn end_turn(&self) {
        if self.activity.postponement.get() == RESUMING {
            self.activity.postponement.set(0);
        }
    }

    fn has_resumed(&self) -> bool {
        self.activity.postponement.get() == 0 || self.is_killed()
    }
}

/// The clients that were postponed when a pause was ended.
pub(crate) struct Resumption {
    peers: Vec<Arc<Peer>>,
    began: Instant,
}

impl Context {
    /// Has this client's next command come after those that a pause has kept waiting.
    pub(crate) fn yield_to_the_postponed(&mut self) {
        let mut peers = self.engine.peers.all();
        peers.retain(|peer| !peer.has_resumed() && peer.id != self.client.peer.id);
        self.client.resumption = Some(Box::new(Resumption { peers, began: Instant::now() }));
    }

    /// The connection is about to try its commands.
    #[inline]
    pub(crate) fn begin_turn(&mut self) {
        let peer = &self.client.peer;
        if peer.is_postponed() {
            peer.activity.postponement.set(RESUMING);
            self.client.left_during_pause = self.engine.host.has_hung_up(&peer.origin);
        }
    }

    pub(crate) fn check_resumption(&mut self) -> Option<Step> {
        let Resumption { peers, began } = &mut **self.client.resumption.as_mut()?;
        peers.retain(|peer| !peer.has_resumed());
        if peers.is_empty() || self.restrictions.is_paused() || began.elapsed() > PATIENCE {
            self.client.resumption = None;
        }
        self.client.resumption.is_some().then_some(Step::Wait(Some(LOOK_EVERY)))
    }
}
