//! The return of the clients that a pause has kept waiting.

use std::time::Duration;

use crate::client::{Resumption, Wait};
use crate::context::Context;

const LOOK_EVERY: Duration = Duration::from_millis(1);
/// A client that does not read its replies may never resume.
const PATIENCE: Duration = Duration::from_secs(1);

impl Context<'_> {
    /// Has this client's next command come after those that a pause has kept waiting.
    pub fn yield_to_paused_clients(&mut self) {
        let mut clients = self.engine.clients.all();
        clients.retain(|client| !client.has_resumed() && client.id != self.client.handle.id);
        let began_nanos = self.step.nanos();
        self.client.resumption = Some(Box::new(Resumption { clients, began_nanos }));
    }

    pub(super) fn check_resumption(&mut self) -> Option<Wait> {
        let Resumption { clients, began_nanos } = &mut **self.client.resumption.as_mut()?;
        clients.retain(|client| !client.has_resumed());
        let waited = Duration::from_nanos(self.step.nanos().abs_diff(*began_nanos));
        if clients.is_empty() || self.client.restrictions.is_paused() || waited > PATIENCE {
            self.client.resumption = None;
        }
        self.client.resumption.is_some().then_some(Wait::Signal(Some(LOOK_EVERY)))
    }
}
