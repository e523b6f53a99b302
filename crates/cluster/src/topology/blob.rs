//! Bytes that the bus and the journal carry without reading them.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

/// It is written in hexadecimal, and so can be a key in JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Blob(#[serde(with = "hex")] pub Vec<u8>);

impl Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for Blob {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }
}
