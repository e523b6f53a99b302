//! A request's own connection to the server, logged in as the request's user.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use analyzer::live::{self, Error, Link, command, parsed};
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use base64ct::{Base64, Encoding};
use redis::{Parser, Value};
use tokio::sync::OwnedSemaphorePermit;

use super::failure::{Failure, LOGIN_ADVICE, Result, TOO_LARGE};
use super::{Site, Visitor};

const MAX_REPLY_BYTES: u64 = 32 << 20;
const REPLY_PATIENCE: Duration = Duration::from_secs(10);

/// Powers of two of microseconds, each with how many took no longer.
pub type Steps = Vec<(u64, u64)>;

pub struct Client {
    pub site: Arc<Site>,
    pub user: Vec<u8>,
    id: u64,
    /// `standalone`, `cluster` or `sentinel`.
    pub mode: String,
    socket: Arc<UnixStream>,
    parser: Parser,
    _place: OwnedSemaphorePermit,
}

/// Ends a client's connection when it is dropped, and with that any wait for a reply.
pub struct Leash(Arc<UnixStream>);

impl Drop for Leash {
    fn drop(&mut self) {
        _ = self.0.shutdown(Shutdown::Both);
    }
}

impl Link for Client {
    fn send(&mut self, requests: &[u8]) -> live::Result<()> {
        // If the server has hung up, reading tells why.
        _ = (&*self.socket).write_all(requests);
        Ok(())
    }

    fn receive(&mut self) -> live::Result<Value> {
        let mut input = (&*self.socket).take(MAX_REPLY_BYTES);
        self.parser.parse_value(&mut input).map_err(|error| match input.limit() {
            0 => Error::Other(TOO_LARGE.into()),
            _ if error.is_timeout() => Error::Other("The server is paused or busy.".into()),
            _ => Error::Other("The server has closed the connection.".into()),
        })
    }

    fn may_see(&self, key: &[u8]) -> bool {
        self.may("type", &[key])
    }
}

/// The user and the password.
fn credentials(header: &HeaderValue) -> Option<(Vec<u8>, Vec<u8>)> {
    let (scheme, encoded) = header.to_str().ok()?.split_once(' ')?;
    let decoded = Base64::decode_vec(encoded.trim()).ok()?;
    let colon = decoded.iter().position(|&byte| byte == b':')?;
    let user = if colon == 0 { b"default" } else { &decoded[..colon] };
    scheme.eq_ignore_ascii_case("basic").then(|| (user.into(), decoded[colon + 1..].into()))
}

impl<S: Sync> FromRequestParts<S> for Client {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let malformed = || Failure(StatusCode::UNAUTHORIZED, LOGIN_ADVICE.into());
        let login = parts.headers.get(header::AUTHORIZATION);
        let login = login.map(|header| credentials(header).ok_or_else(malformed)).transpose()?;
        let visitor = parts.extensions.get::<Visitor>().ok_or_else(malformed)?;
        let client = Self::connect(visitor).await.map_err(Failure::unavailable)?;
        client.run(|client| client.log_in(login)).await
    }
}

impl Client {
    async fn connect(Visitor { site, remote }: &Visitor) -> std::io::Result<Self> {
        let place = Arc::clone(&site.clients).acquire_owned().await;
        let socket = site.backend.connect(remote)?;
        socket.set_read_timeout(Some(REPLY_PATIENCE))?;
        let user = remote.certificate_user.as_deref().unwrap_or("default").into();
        Ok(Self {
            site: Arc::clone(site),
            user,
            id: 0,
            mode: String::new(),
            socket: Arc::new(socket),
            parser: Parser::new(),
            _place: place.map_err(std::io::Error::other)?,
        })
    }

    /// Without a login, it is whoever a new connection is. HELLO needs no right.
    fn log_in(mut self, login: Option<(Vec<u8>, Vec<u8>)>) -> Result<Self> {
        let mut hello = command(&[b"HELLO", b"2", b"SETNAME", b"russet-http"]);
        if let Some((user, password)) = login {
            hello.arg("AUTH").arg(&user[..]).arg(&password[..]);
            self.user = user;
        }
        let mut fields: HashMap<String, Value> = parsed(self.call(&hello)?)?;
        let mut field = |name| fields.remove(name).unwrap_or_default();
        self.id = parsed(field("id"))?;
        self.mode = parsed(field("mode"))?;
        Ok(self)
    }

    /// Does work on a thread that may park.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        tokio::task::spawn_blocking(|| work(self)).await.map_err(Failure::unavailable)?
    }

    /// Whether the user may run a command, such as `slowlog|get`. Trying it would fill ACL LOG.
    pub fn may(&self, name: &str, arguments: &[&[u8]]) -> bool {
        self.site.backend.lets_client_run(self.id, name, arguments)
    }

    pub fn ask<T: redis::FromRedisValue>(&mut self, words: &[&[u8]]) -> live::Result<T> {
        parsed(self.call(&command(words))?)
    }

    /// As [`Self::ask`], for what can be done without if it is refused.
    pub fn try_ask<T: redis::FromRedisValue>(&mut self, words: &[&[u8]]) -> Result<Option<T>> {
        match self.ask(words) {
            Err(Error::Refused { .. }) => Ok(None),
            reply => Ok(Some(reply?)),
        }
    }

    /// Keeps a cluster's replica from sending the client on to its primary.
    pub fn read_locally(&mut self) -> Result<()> {
        if self.mode == "cluster" && self.may("readonly", &[]) {
            self.try_ask::<()>(&[b"READONLY"]).map(drop)
        } else {
            Ok(())
        }
    }

    pub fn select(&mut self, db: u32) -> live::Result<()> {
        if db == 0 { Ok(()) } else { self.ask(&[b"SELECT", db.to_string().as_bytes()]) }
    }

    /// Gets ready to read a database's keys. Looking at one is not to save it from eviction.
    pub fn enter(&mut self, db: u32) -> Result<()> {
        if self.may("client|no-touch", &[b"ON"]) {
            self.try_ask::<()>(&[b"CLIENT", b"NO-TOUCH", b"ON"])?;
        }
        self.read_locally()?;
        Ok(self.select(db)?)
    }

    pub fn leash(&self) -> Leash {
        Leash(Arc::clone(&self.socket))
    }

    pub fn wait_for_ever(&self) -> Result<()> {
        self.socket.set_read_timeout(None).map_err(Failure::unavailable)
    }

    /// By command.
    pub fn latencies(&mut self) -> Result<Option<Vec<(String, Steps)>>> {
        type Row = (String, u64, String, Steps);
        let Some(all) = self.try_ask::<Vec<(String, Value)>>(&[b"LATENCY", b"HISTOGRAM"])? else {
            return Ok(None);
        };
        let steps = all.into_iter().map(|(name, row)| Ok((name, parsed::<Row>(row)?.3)));
        steps.collect::<Result<_>>().map(Some)
    }
}
