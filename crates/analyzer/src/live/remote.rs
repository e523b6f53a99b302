//! A server or a cluster across the network.

use openssl::ssl::SslConnector;
use redis::{ConnectionAddr, IntoConnectionInfo};

use super::connection::{Address, Connection, Tls};
use super::{Error, Link, Node, Result, Scanner, command, databases, nodes};
use crate::{Analysis, Report};

pub struct Remote {
    address: Address,
    tls: Option<Tls>,
    /// What follows AUTH.
    login: Vec<String>,
    /// The only one to read.
    db: Option<u32>,
}

fn at(address: &Address) -> impl Fn(Error) -> Error {
    move |error| Error::Other(format!("{address}: {error}"))
}

impl Remote {
    /// `password` serves if the URL has none. `connector` is called if the URL asks for TLS.
    pub fn new(
        url: &str,
        password: Option<String>,
        connector: impl FnOnce() -> Result<SslConnector>,
    ) -> Result<Self> {
        // The URL is never quoted, as it may hold a password.
        let form = "the URL is not of the form redis[s]://[[user]:password@]host[:port][/db]";
        let bad_url = || Error::Other(form.into());
        let mut url = redis::parse_redis_url(url).ok_or_else(bad_url)?;
        let db = Some(url.path().trim_matches('/')).filter(|path| !path.is_empty());
        let db = db.map(str::parse).transpose().map_err(|_| bad_url())?;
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
        Ok(Self { address, tls, login, db })
    }

    /// `progress` is told how many keys have been seen, and how many are expected.
    pub fn analyze(
        &self,
        mut analysis: Analysis,
        rate: u32,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<Report> {
        let ask = || nodes(&mut self.connect(&self.address)?);
        let cluster = ask().map_err(at(&self.address))?;
        let mut plan = Vec::new();
        for address in self.primaries(&cluster) {
            let found = self.databases(&address, &mut analysis).map_err(at(&address))?;
            plan.extend(found.into_iter().map(|(db, keys)| (address.clone(), db, keys)));
        }
        let expected = plan.iter().fold(0, |sum, &(_, _, keys)| keys.saturating_add(sum));
        let mut scanner = Scanner::new(rate);
        for (address, db, _) in plan {
            let goes_on = |seen| {
                progress(seen, expected);
                true
            };
            let scan = |mut link| scanner.scan(&mut link, db, &mut analysis, goes_on);
            self.connect(&address).and_then(scan).map_err(at(&address))?;
        }
        scanner.finish(&mut analysis);
        analysis.notes.dedup();
        let database = self.db.map_or(String::new(), |db| format!("/{db}"));
        let source = format!("{}{database}", self.address);
        Ok(Report { cluster, ..analysis.finish(source.as_bytes()) })
    }

    fn connect(&self, address: &Address) -> Result<Connection> {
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

    /// The servers that hold every key once between them.
    fn primaries(&self, cluster: &[Node]) -> Vec<Address> {
        if cluster.is_empty() {
            return vec![self.address.clone()];
        }
        let address = |node: &Node| {
            if node.has_flag("myself") {
                return self.address.clone();
            }
            // A certificate is more likely to name the host than its address.
            let hostname = node.hostname.clone().filter(|_| self.tls.is_some());
            Address::Tcp { host: hostname.unwrap_or(node.ip.clone()), port: node.port }
        };
        cluster.iter().filter(|node| !node.slots.is_empty()).map(address).collect()
    }

    /// Those to read on one server, each with its number of keys if that is known.
    fn databases(&self, address: &Address, analysis: &mut Analysis) -> Result<Vec<(u32, u64)>> {
        match (databases(&mut self.connect(address)?), self.db) {
            (Ok(all), None) if !all.is_empty() => Ok(all),
            (Ok(all), db) => {
                let db = db.unwrap_or(0);
                Ok(vec![all.into_iter().find(|it| it.0 == db).unwrap_or((db, 0))])
            }
            (Err(Error::Refused { .. }), Some(db)) => Ok(vec![(db, 0)]),
            (Err(Error::Refused { .. }), None) => {
                analysis.notes.push("INFO was refused, so only database 0 was read.".into());
                Ok(vec![(0, 0)])
            }
            (Err(error), _) => Err(error),
        }
    }
}
