//! What can go wrong, sorted by what is done about it.

use std::fmt::Display;

use analyzer::live::{self, Address};
use analyzer::text::{shown, start_of};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A connection has failed, and another may work.
    #[error("{0}")]
    Link(String),
    /// A server has answered with an error.
    #[error("{address}: {reply}")]
    Refused { address: Address, reply: String },
    /// The target can no longer be brought up to date, but a new copy may succeed.
    #[error("{0}")]
    StartOver(String),
    #[error("{0}")]
    Failed(String),
    #[error("it was stopped, so the target may lack writes")]
    Stopped,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn at(address: &Address, error: live::Error) -> Self {
        match error {
            live::Error::Refused { .. } => {
                Self::Refused { address: address.clone(), reply: error.to_string() }
            }
            _ => Self::link(address, error),
        }
    }

    pub(crate) fn link(address: &Address, error: impl Display) -> Self {
        Self::Link(format!("{address}: {error}"))
    }

    /// Whether it is a reply by which a server says that it does not serve a key now.
    pub(crate) fn is_about_role(&self) -> bool {
        const CODES: [&str; 7] =
            ["MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "READONLY", "LOADING", "MASTERDOWN"];
        let has_code = |reply: &str| CODES.contains(&reply.split(' ').next().unwrap_or_default());
        matches!(self, Self::Refused { reply, .. } if has_code(reply))
    }
}

/// The start of a name or of a server's text, safe to show.
pub fn quoted(bytes: impl AsRef<[u8]>) -> String {
    shown(start_of(bytes.as_ref(), 200))
}
