//! Why a request fails, in Redis's words.

use std::borrow::Cow;
use std::fmt::Display;

pub type Result<T = ()> = std::result::Result<T, Error>;

/// The text of an error reply. Most start with a code of search's own.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

macro_rules! codes {
    ($($name:ident $code:literal)*) => {
        impl Error {
            $(pub fn $name(text: impl Display) -> Self {
                Self(format!(concat!($code, " {}"), text))
            })*
        }
    };
}

codes! {
    arguments "SEARCH_PARSE_ARGS"
    bad_attribute "SEARCH_ATTR_BAD"
    bad_option "SEARCH_OPTION_INVALID"
    bad_query "SEARCH_QUERY_BAD"
    bad_value "SEARCH_ADD_ARGS"
    duplicate "SEARCH_FIELD_DUP"
    exists "SEARCH_INDEX_EXISTS"
    expression "SEARCH_EXPR"
    limit "SEARCH_LIMIT_OVER"
    no_parameter "SEARCH_PARAM_NOT_FOUND"
    no_property "SEARCH_PROP_NOT_FOUND"
    no_reducer "SEARCH_REDUCER_NOT_FOUND"
    no_value "SEARCH_VALUE_NOT_FOUND"
    syntax "SEARCH_SYNTAX"
    timeout "SEARCH_TIMEOUT"
    unrecognized "SEARCH_ARG_UNRECOGNIZED"
}

impl Error {
    /// For a text that has its own code, or to which Redis gives none.
    pub fn plain(text: impl Display) -> Self {
        Self(text.to_string())
    }

    pub fn no_index(name: &[u8]) -> Self {
        Self(format!("SEARCH_INDEX_NOT_FOUND Index not found: {}", shown(name)))
    }

    pub fn timed_out() -> Self {
        Self::timeout("Timeout limit was reached")
    }

    /// For something that Redis has and Russet does not.
    pub fn lacking(what: &str) -> Self {
        Self(format!("ERR Russet does not have {what}"))
    }
}

/// A client's word as it may be quoted in an error: as text, and not too long.
pub(crate) fn shown(word: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(&word[..word.len().min(128)])
}
