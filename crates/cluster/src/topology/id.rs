//! The name of a node, a shard or a group.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Forty hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Id([u8; 40]);

impl Id {
    pub(crate) fn random() -> Self {
        Self(std::array::from_fn(|_| fastrand::digit(16) as u8))
    }

    pub fn parse(text: &[u8]) -> Option<Self> {
        text.try_into().ok().filter(|_| text.iter().all(u8::is_ascii_hexdigit)).map(Self)
    }
}

impl AsRef<[u8]> for Id {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.escape_ascii().fmt(formatter)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&self.0[..8].escape_ascii(), formatter)
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(text.as_bytes()).ok_or("an id has 40 hexadecimal digits")
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}
