//! What all parts of a running server know of it: who it is, and how far it has come.

use std::path::PathBuf;
use std::time::Instant;
use std::{fmt, io};

use tokio::sync::watch;

use crate::tls::Tls;

/// Why a server did not start, in one line.
#[derive(Debug)]
pub struct StartError(String);

impl StartError {
    pub(crate) fn new(reason: impl fmt::Display) -> Self {
        Self(reason.to_string())
    }
}

impl fmt::Display for StartError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for StartError {}

impl From<io::Error> for StartError {
    fn from(error: io::Error) -> Self {
        Self::new(error)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub enum Phase {
    Loading,
    Serving,
    /// With the reason, if the start has failed.
    Stopping(Option<String>),
}

pub struct Process {
    pub tls: Tls,
    phase: watch::Sender<Phase>,
    pub started: Instant,
    pub run_id: String,
    pub config_file: Option<PathBuf>,
}

impl Process {
    pub fn new(config_file: Option<PathBuf>, tls: Tls) -> Self {
        Self {
            tls,
            phase: watch::Sender::new(Phase::Loading),
            started: Instant::now(),
            run_id: replication::random_id(),
            config_file,
        }
    }

    /// Moves on to a phase, unless the server is stopping.
    pub fn enter(&self, next: Phase) {
        self.phase.send_modify(|phase| {
            if !matches!(phase, Phase::Stopping(_)) {
                *phase = next;
            }
        });
    }

    pub fn stop(&self) {
        self.enter(Phase::Stopping(None));
    }

    pub fn is_loading(&self) -> bool {
        *self.phase.borrow() == Phase::Loading
    }

    pub fn is_stopping(&self) -> bool {
        matches!(*self.phase.borrow(), Phase::Stopping(_))
    }

    pub async fn loaded(&self) -> Phase {
        self.until(|phase| *phase != Phase::Loading).await
    }

    pub async fn stopping(&self) -> Phase {
        self.until(|phase| matches!(phase, Phase::Stopping(_))).await
    }

    async fn until(&self, reached: fn(&Phase) -> bool) -> Phase {
        self.phase
            .subscribe()
            .wait_for(reached)
            .await
            .map_or(Phase::Stopping(None), |phase| phase.clone())
    }
}
