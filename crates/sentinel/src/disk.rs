//! Knows how much of the state is on disk, and holds back the answers that must wait for it.

use resp::Reply;

use crate::io::{Action, Level, Millis};
use crate::shared::Shared;

const RETRY_AFTER: Millis = 1000;

/// Changes are numbered from 1.
#[derive(Default)]
pub(crate) struct Disk {
    latest: u64,
    /// The last change to an epoch or a vote.
    latest_of_epochs: u64,
    saved: u64,
    saving: Option<u64>,
    retry_at: Millis,
    is_failing: bool,
    /// The change that each waits for, its ticket, and the reply.
    held: Vec<(u64, u64, Reply)>,
}

impl Disk {
    pub fn note_change(&mut self) {
        self.latest += 1;
    }

    pub fn note_epoch_change(&mut self) {
        self.note_change();
        self.latest_of_epochs = self.latest;
    }

    /// Until then, no epoch or vote may be sent.
    pub fn has_epochs(&self) -> bool {
        self.saved >= self.latest_of_epochs
    }
}

impl Shared {
    pub fn answer_once_saved(&mut self, ticket: u64, reply: Reply) {
        self.disk.retry_at = 0;
        self.disk.held.push((self.disk.latest, ticket, reply));
    }

    /// Whether the caller is to start a save now.
    pub fn begin_save(&mut self) -> bool {
        let is_wanted = self.disk.saving.is_none() && self.disk.saved < self.disk.latest;
        let begins = is_wanted && self.has_come(self.disk.retry_at);
        if begins {
            self.disk.saving = Some(self.disk.latest);
        }
        begins
    }

    pub fn end_save(&mut self, outcome: Result<(), String>) {
        let Some(attempted) = self.disk.saving.take() else { return };
        match &outcome {
            Ok(()) => {
                self.disk.saved = attempted;
                self.log(Level::Notice, "Sentinel new configuration saved on disk".into());
            }
            Err(error) => {
                self.disk.retry_at = self.now + RETRY_AFTER;
                if !self.disk.is_failing {
                    self.warn(format!(
                        "Cannot save the configuration, and will not vote until it can: {error}"
                    ));
                }
            }
        }
        self.disk.is_failing = outcome.is_err();
        for (_, ticket, reply) in self.disk.held.extract_if(.., |held| held.0 <= attempted) {
            let failure = "ERR Failed to save config file. Check server logs.";
            let reply = if outcome.is_ok() { Ok(reply) } else { Err(failure.into()) };
            self.actions.push_back(Action::Answer { ticket, reply });
        }
    }
}
