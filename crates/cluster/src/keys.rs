//! A node's Ed25519 key. The topology holds each member's public half, so members know each other
//! without a password, and no secret crosses the bus.

use std::fmt;

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};

/// The private half, as the journal holds it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Seed(#[serde(with = "hex")] [u8; 32]);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicKey(#[serde(with = "hex")] [u8; 32]);

pub(crate) struct Key(SigningKey);

impl Seed {
    pub(crate) fn random() -> Self {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).expect("the system has random numbers");
        Self(seed)
    }
}

impl Key {
    pub(crate) fn new(seed: Seed) -> Self {
        Self(SigningKey::from_bytes(&seed.0))
    }

    pub(crate) fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    pub(crate) fn sign(&self, text: &[u8]) -> Vec<u8> {
        self.0.sign(text).to_bytes().into()
    }
}

impl PublicKey {
    pub(crate) fn has_signed(&self, text: &[u8], signature: &[u8]) -> bool {
        match (VerifyingKey::from_bytes(&self.0), Signature::from_slice(signature)) {
            (Ok(key), Ok(signature)) => key.verify_strict(text, &signature).is_ok(),
            _ => false,
        }
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&hex::encode(&self.0[..4]))
    }
}
