//! A server or a cluster across the network.

use std::time::Duration;

use redis::{
    Client, ClientTlsConfig, Connection, ConnectionAddr, ConnectionInfo, RedisConnectionInfo,
    TlsCertificates, Value,
};

use super::{Error, Link, Node, Result, Scanner, command, databases, nodes};
use crate::{Analysis, Report};

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
const REPLY_PATIENCE: Duration = Duration::from_secs(30);

/// In PEM.
#[derive(Default)]
pub struct TlsFiles {
    /// Without them, the system's authorities are trusted.
    pub authorities: Option<Vec<u8>>,
    pub certificate_and_key: Option<(Vec<u8>, Vec<u8>)>,
}

pub struct Remote {
    address: ConnectionAddr,
    /// What follows AUTH.
    login: Vec<String>,
    /// The only one to read.
    db: Option<u32>,
}

impl Link for Connection {
    fn send(&mut self, requests: &[u8]) -> Result<()> {
        Ok(self.send_packed_command(requests)?)
    }

    fn receive(&mut self) -> Result<Value> {
        Ok(self.recv_response()?)
    }
}

fn at(address: &ConnectionAddr) -> impl Fn(Error) -> Error {
    move |error| Error::Other(format!("{address}: {error}"))
}

impl Remote {
    /// `password` serves if the URL has none.
    pub fn new(url: &str, password: Option<String>, tls: TlsFiles) -> Result<Self> {
        // The URL is never quoted, as it may hold a password.
        let form = "the URL is not of the form redis[s]://[[user]:password@]host[:port][/db]";
        let bad_url = || Error::Other(form.into());
        let url = redis::parse_redis_url(url).ok_or_else(bad_url)?;
        let db = Some(url.path().trim_matches('/')).filter(|path| !path.is_empty());
        let db = db.map(str::parse).transpose().map_err(|_| bad_url())?;
        let mut client = Client::open(url).map_err(|_| bad_url())?;
        if tls.authorities.is_some() || tls.certificate_and_key.is_some() {
            let own = |(client_cert, client_key)| ClientTlsConfig { client_cert, client_key };
            let (client_tls, root_cert) = (tls.certificate_and_key.map(own), tls.authorities);
            let info = client.get_connection_info().clone();
            client = Client::build_with_tls(info, TlsCertificates { client_tls, root_cert })?;
        }
        let info = client.get_connection_info();
        let (user, written) = (info.redis_settings().username(), info.redis_settings().password());
        let password = written.or(password.as_deref()).or(user.map(|_| ""));
        let login = user.into_iter().chain(password).map(String::from).collect();
        Ok(Self { address: info.addr().clone(), login, db })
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

    fn connect(&self, address: &ConnectionAddr) -> Result<Connection> {
        let info: ConnectionInfo =
            redis::IntoConnectionInfo::into_connection_info(address.clone())?;
        let client = Client::open(
            info.set_redis_settings(RedisConnectionInfo::default().set_skip_set_lib_name()),
        )?;
        let mut link = client.get_connection_with_timeout(CONNECT_PATIENCE)?;
        link.set_read_timeout(Some(REPLY_PATIENCE))?;
        link.set_write_timeout(Some(REPLY_PATIENCE))?;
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
    fn primaries(&self, cluster: &[Node]) -> Vec<ConnectionAddr> {
        if cluster.is_empty() {
            return vec![self.address.clone()];
        }
        let address = |node: &Node| {
            let mut address = self.address.clone();
            match &mut address {
                _ if node.has_flag("myself") => {}
                ConnectionAddr::Tcp(host, port) => (*host, *port) = (node.ip.clone(), node.port),
                ConnectionAddr::TcpTls { host, port, .. } => {
                    (*host, *port) = (node.hostname.clone().unwrap_or(node.ip.clone()), node.port);
                }
                _ => address = ConnectionAddr::Tcp(node.ip.clone(), node.port),
            }
            address
        };
        cluster.iter().filter(|node| !node.slots.is_empty()).map(address).collect()
    }

    /// Those to read on one server, each with its number of keys if that is known.
    fn databases(
        &self,
        address: &ConnectionAddr,
        analysis: &mut Analysis,
    ) -> Result<Vec<(u32, u64)>> {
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
