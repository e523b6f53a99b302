//! What a URL says of a server: where it is, and how to log in there and at its neighbours.

use openssl::ssl::SslConnector;
use redis::{ConnectionAddr, IntoConnectionInfo};

use super::connection::{Address, Connection, Tls};
use super::{Error, Link, Node, Result, command};

#[derive(Clone)]
pub struct Endpoint {
    pub address: Address,
    /// What follows the address in the URL, without slashes around it.
    pub path: String,
    tls: Option<Tls>,
    /// What follows AUTH.
    login: Vec<String>,
}

/// The URL is never quoted, as it may hold a password.
pub(super) fn bad_url() -> Error {
    Error::Other("the URL is not of the form redis[s]://[[user]:password@]host[:port][/db]".into())
}

impl Endpoint {
    /// `password` serves if the URL has none. `connector` is called if the URL asks for TLS.
    pub fn new(
        url: &str,
        password: Option<String>,
        connector: impl FnOnce() -> Result<SslConnector>,
    ) -> Result<Self> {
        let mut url = redis::parse_redis_url(url).ok_or_else(bad_url)?;
        let path = url.path().trim_matches('/').to_owned();
        if url.has_host() {
            url.set_path("");
        }
        let mut tls = None;
        if matches!(url.scheme(), "rediss" | "valkeys") {
            let verifies = url.fragment() != Some("insecure");
            tls = Some(Tls { connector: connector()?, verifies });
            // The redis crate, which is built without TLS, reads the rest of the URL.
            url.set_scheme("redis").map_err(|()| bad_url())?;
        }
        let info = url.into_connection_info().map_err(|_| bad_url())?;
        let address = match info.addr().clone() {
            ConnectionAddr::Tcp(host, port) => Address::Tcp { host, port },
            ConnectionAddr::Unix(path) => Address::Unix(path),
            _ => return Err(bad_url()),
        };
        let (user, written) = (info.redis_settings().username(), info.redis_settings().password());
        let password = written.or(password.as_deref()).or(user.map(|_| ""));
        let login = user.into_iter().chain(password).map(String::from).collect();
        Ok(Self { address, path, tls, login })
    }

    pub fn without_login(&self) -> Self {
        Self { login: Vec::new(), ..self.clone() }
    }

    /// Connects to this server or to another of its deployment, and logs in.
    pub fn connect(&self, address: &Address) -> Result<Connection> {
        let mut link = Connection::open(address, self.tls.as_ref())?;
        let greeting = match self.login.is_empty() {
            true => link.call(&command(&[b"PING"])),
            false => link.call(redis::cmd("AUTH").arg(&self.login)),
        };
        match greeting {
            Err(error) if error.has_code(&["NOAUTH"]) => {
                Err(Error::Other("it needs a password, in the URL or in REDISCLI_AUTH".into()))
            }
            Err(error @ Error::Refused { .. }) if !self.login.is_empty() => {
                // An unknown command's error goes on to quote the arguments.
                let reason = error.to_string();
                let reason = reason.split(", with args").next().unwrap_or_default();
                Err(Error::Other(format!("the login is refused: {reason}")))
            }
            Err(error) if !error.has_code(&["NOPERM"]) => Err(error),
            _ => Ok(link),
        }
    }

    /// Where to reach a node that the server at `asked` has listed.
    pub fn address_of(&self, node: &Node, asked: &Address) -> Address {
        if node.has_flag("myself") {
            return asked.clone();
        }
        // A certificate is more likely to name the host than its address.
        let hostname = node.hostname.clone().filter(|_| self.tls.is_some());
        Address::Tcp { host: hostname.unwrap_or(node.ip.clone()), port: node.port }
    }
}
