//! The start of a connection, where each side proves a password without sending it.

use std::io;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use tokio::io::AsyncReadExt;

use super::Link;
use super::directory::Contact;
use super::messages::{encode, invalid, receive, send};
use crate::host::Secrets;

const MAGIC: &[u8; 8] = b"RUSSET01";
/// How Redis's own bus starts each message.
const REDIS_MAGIC: &[u8] = b"RCmb";
const MAX_GREETING: usize = 4096;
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
    greeting: Greeting,
}

/// The side that dials proves first, so that a stranger gets nothing to guess against.
#[derive(Clone, Copy)]
enum Side {
    Dialer,
    Listener,
}

struct Challenge<'a> {
    secrets: &'a Secrets,
    nonces: [Nonce; 2],
}

impl Challenge<'_> {
    fn text(&self, side: Side) -> Vec<u8> {
        [MAGIC, &[side as u8][..], self.nonces.as_flattened()].concat()
    }

    /// One side's text, signed with each password that this node knows.
    fn signatures(&self, side: Side) -> impl Iterator<Item = Hmac<Sha256>> {
        self.secrets.known.iter().map(move |secret| {
            let signer = Hmac::new_from_slice(secret).expect("HMAC takes a key of any length");
            Mac::chain_update(signer, self.text(side))
        })
    }

    async fn prove(&self, link: &mut Link, side: Side, greeting: Greeting) -> io::Result<()> {
        let proofs =
            self.signatures(side).map(|signature| signature.finalize().into_bytes().to_vec());
        let frame = encode(&Proven { proofs: proofs.collect(), greeting });
        send(link, &frame).await
    }

    async fn check(&self, link: &mut Link, side: Side) -> io::Result<Greeting> {
        let Proven { proofs, greeting } = receive(link, MAX_GREETING).await?;
        let is_proved =
            |own: Hmac<Sha256>| proofs.iter().any(|it| own.clone().verify_slice(it).is_ok());
        if self.secrets.are_required && !self.signatures(side).any(is_proved) {
            return Err(invalid("it has not proved this node's masterauth or requirepass"));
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
    secrets: &Secrets,
    own: Greeting,
) -> io::Result<Greeting> {
    let nonce = nonce()?;
    send(link, &[&MAGIC[..], &nonce].concat()).await?;
    let other = read_opening(link).await.map_err(|_| invalid(NOT_RUSSET))?;
    let challenge = Challenge { secrets, nonces: [nonce, other] };
    challenge.prove(link, Side::Dialer, own).await?;
    challenge.check(link, Side::Listener).await.map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => invalid("it has refused this node's password"),
        _ => error,
    })
}

pub(super) async fn accept(
    link: &mut Link,
    secrets: &Secrets,
    own: Greeting,
) -> io::Result<Greeting> {
    let (other, nonce) = (read_opening(link).await?, nonce()?);
    send(link, &[&MAGIC[..], &nonce].concat()).await?;
    let challenge = Challenge { secrets, nonces: [other, nonce] };
    let greeting = challenge.check(link, Side::Dialer).await?;
    challenge.prove(link, Side::Listener, own).await.map(|()| greeting)
}
