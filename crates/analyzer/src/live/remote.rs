//! A server or a cluster across the network.

use openssl::ssl::SslConnector;

use super::connection::Address;
use super::endpoint::{Endpoint, bad_url};
use super::{Error, Node, Result, Scanner, databases, nodes};
use crate::{Analysis, Report};

pub struct Remote {
    endpoint: Endpoint,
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
        let endpoint = Endpoint::new(url, password, connector)?;
        let db = Some(&endpoint.path).filter(|path| !path.is_empty());
        let db = db.map(|db| db.parse()).transpose().map_err(|_| bad_url())?;
        Ok(Self { endpoint, db })
    }

    /// `progress` is told how many keys have been seen, and how many are expected.
    pub fn analyze(
        &self,
        mut analysis: Analysis,
        rate: u32,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<Report> {
        let ask = || nodes(&mut self.endpoint.connect(&self.endpoint.address)?);
        let cluster = ask().map_err(at(&self.endpoint.address))?;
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
            self.endpoint.connect(&address).and_then(scan).map_err(at(&address))?;
        }
        scanner.finish(&mut analysis);
        analysis.notes.dedup();
        let database = self.db.map_or(String::new(), |db| format!("/{db}"));
        let source = format!("{}{database}", self.endpoint.address);
        Ok(Report { cluster, ..analysis.finish(source.as_bytes()) })
    }

    /// The servers that hold every key once between them.
    fn primaries(&self, cluster: &[Node]) -> Vec<Address> {
        if cluster.is_empty() {
            return vec![self.endpoint.address.clone()];
        }
        let address = |node| self.endpoint.address_of(node, &self.endpoint.address);
        cluster.iter().filter(|node| !node.slots.is_empty()).map(address).collect()
    }

    /// Those to read on one server, each with its number of keys if that is known.
    fn databases(&self, address: &Address, analysis: &mut Analysis) -> Result<Vec<(u32, u64)>> {
        match (databases(&mut self.endpoint.connect(address)?), self.db) {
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
