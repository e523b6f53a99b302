//! The start of a connection, where each side proves that it may speak.
//!
//! A member signs with its key. Any other node proves a password, without sending it. So passwords
//! decide who may join, and changing them never parts the members.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use tokio::io::AsyncReadExt;

use super::Link;
use super::messages::{encode, invalid, receive, send};
use crate::host::Secrets;
use crate::keys::{Key, PublicKey};
use crate::topology::{Contact, Seat};

const MAGIC: &[u8; 8] = b"RUSSET01";
/// How Redis's own bus starts each message.
const REDIS_MAGIC: &[u8] = b"RCmb";
const MAX_GREETING: usize = 4096;
/// How many of its secrets a node proves. So many fit in a greeting.
const MAX_PROOFS: usize = 20;
const NOT_RUSSET: &str = "it does not answer as a Russet node. A Redis or Valkey node cannot share \
    a cluster with Russet, and tls-cluster must be the same on both";

type Nonce = [u8; 16];

/// Who is at the other end.
#[derive(Serialize, Deserialize)]
pub(crate) struct Greeting {
    pub contact: Contact,
    /// It only sends publications on this connection.
    pub publishes: bool,
}

#[derive(Serialize, Deserialize)]
struct Proven {
    proofs: Vec<Vec<u8>>,
    #[serde(default, with = "hex")]
    signature: Vec<u8>,
    greeting: Greeting,
}

/// What a node can prove, and what it takes as proof.
pub(super) struct Credentials<'a> {
    pub secrets: Secrets,
    pub key: &'a Key,
    pub trusted: Arc<BTreeMap<Seat, PublicKey>>,
}

/// The side that dials proves first, so that a stranger gets nothing to guess against.
#[derive(Clone, Copy)]
enum Side {
    Dialer,
    Listener,
}

struct Challenge<'a> {
    credentials: &'a Credentials<'a>,
    nonces: [Nonce; 2],
}

impl Challenge<'_> {
    fn text(&self, side: Side) -> Vec<u8> {
        [MAGIC, &[side as u8][..], self.nonces.as_flattened()].concat()
    }

    /// One side's text, signed with each secret that this node knows.
    fn proofs(&self, side: Side) -> impl Iterator<Item = Hmac<Sha256>> {
        self.credentials.secrets.known.iter().map(move |secret| {
            let signer = Hmac::new_from_slice(secret).expect("HMAC takes a key of any length");
            Mac::chain_update(signer, self.text(side))
        })
    }

    async fn prove(&self, link: &mut Link, side: Side, greeting: Greeting) -> io::Result<()> {
        let proofs = self.proofs(side).take(MAX_PROOFS);
        let proofs = proofs.map(|proof| proof.finalize().into_bytes().to_vec()).collect();
        let signature = self.credentials.key.sign(&self.text(side));
        send(link, &encode(&Proven { proofs, signature, greeting })).await
    }

    async fn check(&self, link: &mut Link, side: Side) -> io::Result<Greeting> {
        let Proven { proofs, signature, greeting } = receive(link, MAX_GREETING).await?;
        let is_proved = |own: Hmac<Sha256>| {
            proofs.iter().take(MAX_PROOFS).any(|it| own.clone().verify_slice(it).is_ok())
        };
        let is_member = || {
            let key = self.credentials.trusted.get(&greeting.contact.seat);
            key.is_some_and(|key| key.has_signed(&self.text(side), &signature))
        };
        let is_open = !self.credentials.secrets.are_required;
        if !(is_open || self.proofs(side).any(is_proved) || is_member()) {
            return Err(invalid("it is no member, and has proved none of this node's passwords"));
        }
        Ok(greeting)
    }
}

fn nonce() -> io::Result<Nonce> {
    let mut nonce = Nonce::default();
    getrandom::fill(&mut nonce).map_err(|_| io::Error::other("no randomness"))?;
    Ok(nonce)
}

async fn read_opening(link: &mut Link) -> io::Result<Nonce> {
    let (mut magic, mut nonce) = ([0; MAGIC.len()], Nonce::default());
    link.read_exact(&mut magic).await?;
    if magic.starts_with(REDIS_MAGIC) {
        return Err(invalid(
            "it is a Redis or Valkey node, which cannot share a cluster with Russet",
        ));
    } else if magic != *MAGIC {
        return Err(invalid(NOT_RUSSET));
    }
    link.read_exact(&mut nonce).await.map(|_| nonce)
}

pub(super) async fn open(
    link: &mut Link,
    credentials: &Credentials<'_>,
    own: Greeting,
) -> io::Result<Greeting> {
    let nonce = nonce()?;
    send(link, &[&MAGIC[..], &nonce].concat()).await?;
    let other = read_opening(link).await.map_err(|_| invalid(NOT_RUSSET))?;
    let challenge = Challenge { credentials, nonces: [nonce, other] };
    challenge.prove(link, Side::Dialer, own).await?;
    challenge.check(link, Side::Listener).await.map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => invalid("it has refused this node's password"),
        _ => error,
    })
}

pub(super) async fn accept(
    link: &mut Link,
    credentials: &Credentials<'_>,
    own: Greeting,
) -> io::Result<Greeting> {
    let (other, nonce) = (read_opening(link).await?, nonce()?);
    send(link, &[&MAGIC[..], &nonce].concat()).await?;
    let challenge = Challenge { credentials, nonces: [other, nonce] };
    let greeting = challenge.check(link, Side::Dialer).await?;
    challenge.prove(link, Side::Listener, own).await.map(|()| greeting)
}
