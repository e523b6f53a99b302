//! A connection for questions and answers.

use std::collections::BTreeMap;

use analyzer::live::{self, Address, Connection, Endpoint, Link, Node, Transport};
use redis::{Cmd, FromRedisValue, Value};

use crate::error::{Error, Result};

/// The fields of INFO.
pub struct Info(BTreeMap<String, String>);

impl Info {
    pub fn parse(text: &[u8]) -> Self {
        let text = String::from_utf8_lossy(text);
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        Self(fields.map(|(name, value)| (name.into(), value.into())).collect())
    }

    /// It is empty if there is no such field.
    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// It is 0 if there is no such field.
    pub fn number(&self, name: &str) -> u64 {
        self.text(name).parse().unwrap_or(0)
    }

    /// The fields whose names start with `prefix`, each with the rest of its name.
    pub fn starting(&self, prefix: &str) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, &**value)))
    }

    pub fn is_primary(&self) -> bool {
        self.text("role") == "master"
    }

    /// Each database that has keys, with their number and that of those with a deadline.
    pub fn databases(&self) -> impl Iterator<Item = (u32, u64, u64)> {
        self.starting("db").filter_map(|(db, counts)| {
            let count = |name| live::part(counts, name)?.parse().ok();
            Some((db.parse().ok()?, count("keys")?, count("expires")?))
        })
    }
}

pub struct Server {
    pub address: Address,
    link: Connection,
}

impl Server {
    pub fn open(endpoint: &Endpoint, address: &Address) -> Result<Self> {
        let link = endpoint.connect(address).map_err(|error| Error::at(address, error))?;
        Ok(Self { address: address.clone(), link })
    }

    pub fn into_transport(self) -> Box<dyn Transport> {
        self.link.into_transport()
    }

    /// Sends commands together. Error replies are among the values.
    pub fn pipeline(&mut self, commands: &[Cmd]) -> Result<Vec<Value>> {
        self.link.pipeline(commands).map_err(|error| Error::at(&self.address, error))
    }

    /// Turns one of this server's replies into a `T`, or into an error.
    pub fn parsed<T: FromRedisValue>(&self, reply: Value) -> Result<T> {
        live::parsed(reply).map_err(|error| Error::at(&self.address, error))
    }

    pub fn ask<T: FromRedisValue>(&mut self, words: &[impl AsRef<[u8]>]) -> Result<T> {
        let words: Vec<_> = words.iter().map(AsRef::as_ref).collect();
        let reply = self.link.call(&live::command(&words));
        self.parsed(reply.map_err(|error| Error::at(&self.address, error))?)
    }

    /// As [`Self::ask`], where only success counts.
    pub fn tell(&mut self, words: &[impl AsRef<[u8]>]) -> Result<()> {
        self.ask::<Value>(words).map(drop)
    }

    /// As [`Self::tell`], but a refusal is an answer.
    pub fn allows(&mut self, words: &[impl AsRef<[u8]>]) -> Result<bool> {
        match self.tell(words) {
            Err(Error::Refused { .. }) => Ok(false),
            other => other.map(|()| true),
        }
    }

    /// The sections are separated by spaces.
    pub fn info(&mut self, sections: &str) -> Result<Info> {
        let words: Vec<_> = ["INFO"].into_iter().chain(sections.split_whitespace()).collect();
        Ok(Info::parse(&self.ask::<Vec<u8>>(&words)?))
    }

    pub fn setting(&mut self, name: &str) -> Result<String> {
        let mut pair: Vec<String> = self.ask(&["CONFIG", "GET", name])?;
        let hidden = format!("CONFIG GET does not show {name}");
        pair.pop().ok_or_else(|| Error::Refused { address: self.address.clone(), reply: hidden })
    }

    /// None if it is no part of a cluster.
    pub fn nodes(&mut self) -> Result<Vec<Node>> {
        live::nodes(&mut self.link).map_err(|error| Error::at(&self.address, error))
    }
}
