//! Why a command fails, in Redis's words.

use std::borrow::Cow;

use config::ConfigError;
use store::{AppendError, Conflict};

pub type Result<T = ()> = std::result::Result<T, Error>;

/// The errors that several families share. One family's own go in [`Error::message`].
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("WRONGTYPE Operation against a key holding the wrong kind of value")]
    WrongType,
    #[error("ERR syntax error")]
    Syntax,
    #[error("ERR wrong number of arguments for '{0}' command")]
    Arity(&'static str),
    #[error("ERR value is not an integer or out of range")]
    NotInteger,
    #[error("ERR value is not a valid float")]
    NotFloat,
    #[error("ERR value is out of range, must be positive")]
    NotPositive,
    #[error("ERR value is out of range, value must between {0} and {1}")]
    OutOfRange(i64, i64),
    #[error("ERR increment or decrement would overflow")]
    Overflow,
    #[error("ERR increment would produce NaN or Infinity")]
    NotFinite,
    #[error("ERR invalid expire time in '{0}' command")]
    InvalidExpireTime(&'static str),
    #[error("ERR no such key")]
    NoSuchKey,
    #[error("ERR DB index is out of range")]
    NoSuchDatabase,
    #[error("ERR string exceeds maximum allowed size (proto-max-bulk-len)")]
    StringTooLong,
    #[error("ERR the reply would be larger than 2 GB")]
    ReplyTooLarge,
    #[error("OOM command not allowed when used memory > 'maxmemory'.")]
    OutOfMemory,
    #[error("NOAUTH Authentication required.")]
    NoAuth,
    #[error("ERR the command used a key that it did not declare")]
    UndeclaredKey,
    #[error("ERR {0}")]
    Message(Cow<'static, str>),
    /// Text that starts with its own code.
    #[error("{0}")]
    Coded(Cow<'static, str>),
    /// A command's error that a script has passed on, and that has been counted already.
    #[error("{0}")]
    Counted(String),
    /// Never sent: the command, which has changed nothing, runs again once the stripe is free.
    #[error("ERR a key is locked by another client")]
    Conflict(Conflict),
}

impl Error {
    /// An error with the code `ERR`.
    pub fn message(text: impl Into<Cow<'static, str>>) -> Self {
        Self::Message(text.into())
    }

    pub fn coded(text: impl Into<Cow<'static, str>>) -> Self {
        Self::Coded(text.into())
    }

    /// A library's error, whose text starts with its own code.
    pub fn of(error: impl std::fmt::Display) -> Self {
        Self::coded(error.to_string())
    }

    /// For a subcommand whose arguments make no sense.
    pub fn subcommand_syntax(args: &[&[u8]]) -> Self {
        let (container, name) = (quoted(args[0]).to_uppercase(), quoted(args[1]));
        Self::message(format!(
            "unknown subcommand or wrong number of arguments for '{name}'. Try {container} HELP."
        ))
    }
}

impl From<Conflict> for Error {
    fn from(conflict: Conflict) -> Self {
        Self::Conflict(conflict)
    }
}

impl From<AppendError> for Error {
    fn from(error: AppendError) -> Self {
        Self::message(match error {
            AppendError::IdTooSmall => {
                "The ID specified in XADD is equal or smaller than the target stream top item"
            }
            AppendError::TooLarge => "Elements are too large to be stored",
        })
    }
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::message(error.to_string())
    }
}

/// A client's word as it may be quoted in an error: as text, and not too long.
pub fn quoted(word: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(&word[..word.len().min(128)])
}
