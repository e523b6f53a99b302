//! Reading a running server, by ordinary commands.

mod cluster;
mod connection;
mod endpoint;
mod remote;
mod scan;

pub use cluster::{Node, nodes, parse_nodes};
pub use connection::{Address, Connection, Transport};
pub use endpoint::Endpoint;
use redis::{Cmd, RedisError, Value};
pub use remote::Remote;
pub use scan::{Described, Scanner, USUAL_RATE, describe};

use crate::text::{shown, start_of};

const MAX_QUOTED_BYTES: usize = 200;

/// Each is one line, and safe to show.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server's error reply.
    #[error("{code} {text}")]
    Refused { code: String, text: String },
    #[error("{0}")]
    Other(String),
    #[error("it was cancelled")]
    Cancelled,
}

pub type Result<T> = std::result::Result<T, Error>;

fn quoted(text: &str) -> String {
    shown(start_of(text.as_bytes(), MAX_QUOTED_BYTES))
}

impl Error {
    pub fn unexpected() -> Self {
        Self::Other("the reply is not a Redis server's".into())
    }

    pub fn has_code(&self, codes: &[&str]) -> bool {
        matches!(self, Self::Refused { code, .. } if codes.contains(&code.as_str()))
    }
}

impl From<RedisError> for Error {
    fn from(error: RedisError) -> Self {
        match error.kind() {
            redis::ErrorKind::Parse => Self::unexpected(),
            _ if error.is_timeout() => Self::Other("the server does not answer".into()),
            _ => Self::Other(quoted(&error.to_string())),
        }
    }
}

/// Turns an error reply into an error.
pub fn accepted(reply: Value) -> Result<Value> {
    let Value::ServerError(error) = reply else { return Ok(reply) };
    Err(Error::Refused { code: quoted(error.code()), text: quoted(error.details().unwrap_or("")) })
}

pub fn parsed<T: redis::FromRedisValue>(reply: Value) -> Result<T> {
    redis::from_redis_value(accepted(reply)?).map_err(|_| Error::unexpected())
}

/// A connection that speaks RESP2.
pub trait Link {
    fn send(&mut self, requests: &[u8]) -> Result<()>;

    fn receive(&mut self) -> Result<Value>;

    /// Whether the user's rights cover a key, as far as that is known without trying.
    fn may_see(&self, _key: &[u8]) -> bool {
        true
    }

    /// Sends commands together. Error replies are among the values.
    fn pipeline(&mut self, commands: &[Cmd]) -> Result<Vec<Value>> {
        let mut requests = Vec::new();
        commands.iter().for_each(|command| command.write_packed_command(&mut requests));
        if !requests.is_empty() {
            self.send(&requests)?;
        }
        commands.iter().map(|_| self.receive()).collect()
    }

    fn call(&mut self, command: &Cmd) -> Result<Value> {
        self.send(&command.get_packed_command())?;
        accepted(self.receive()?)
    }

    /// The names and values in sections of INFO, which are separated by spaces.
    fn info(&mut self, sections: &str) -> Result<Vec<(String, String)>> {
        let text: Vec<u8> =
            parsed(self.call(redis::cmd("INFO").arg(Vec::from_iter(sections.split(' '))))?)?;
        let text = String::from_utf8_lossy(&text);
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        Ok(fields.map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// The parts of a value of INFO's such as `keys=1,expires=0`.
pub fn parts(value: &str) -> impl Iterator<Item = (&str, &str)> {
    value.split(',').filter_map(|part| part.split_once('='))
}

pub fn part<'a>(value: &'a str, name: &str) -> Option<&'a str> {
    parts(value).find(|part| part.0 == name).map(|part| part.1)
}

/// A command from its words.
pub fn command(words: &[&[u8]]) -> Cmd {
    let mut command = Cmd::new();
    words.iter().for_each(|word| _ = command.arg(*word));
    command
}

/// The databases that have keys, and how many.
pub fn databases(link: &mut impl Link) -> Result<Vec<(u32, u64)>> {
    let database = |(name, value): &(String, String)| {
        Some((name.strip_prefix("db")?.parse().ok()?, part(value, "keys")?.parse().ok()?))
    };
    Ok(link.info("keyspace")?.iter().filter_map(database).collect())
}
