//! What a deployment has beside its keys: functions, search indexes and XNOTIFY rules.

use std::collections::{BTreeMap, BTreeSet};

use redis::Value;
use search::Name;

use crate::deployment::Deployment;
use crate::error::Result;
use crate::server::Server;

/// A reply that is a list of names and values.
type Fields = BTreeMap<String, Value>;

fn field<T: redis::FromRedisValue>(server: &Server, fields: &mut Fields, name: &str) -> Result<T> {
    server.parsed(fields.remove(name).unwrap_or(Value::Nil))
}

/// The primaries of a deployment, each with a connection.
pub struct Primaries<'a> {
    pub deployment: &'a Deployment,
    pub servers: Vec<Server>,
}

/// An XNOTIFY rule: its database and its stream, and then the options of its CREATE.
pub type Rules = BTreeMap<(u32, Vec<u8>), Vec<Vec<u8>>>;

impl<'a> Primaries<'a> {
    pub fn open(deployment: &'a Deployment) -> Result<Self> {
        Ok(Self { deployment, servers: deployment.open_primaries()? })
    }

    /// The source of each library of functions, by its name.
    pub fn libraries(&mut self) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut all = BTreeMap::new();
        if self.deployment.has_command("function|list") {
            for server in &mut self.servers {
                all.append(&mut libraries_of(server)?);
            }
        }
        Ok(all)
    }

    /// Has each primary hold just these libraries.
    pub fn set_libraries(&mut self, wanted: &BTreeMap<String, Vec<u8>>) -> Result<()> {
        if wanted.is_empty() && !self.deployment.has_command("function|list") {
            return Ok(());
        }
        for server in &mut self.servers {
            let present = libraries_of(server)?;
            // These go first, as a function may have moved from one library to another.
            for (name, _) in present.iter().filter(|&(name, code)| wanted.get(name) != Some(code)) {
                server.tell(&["FUNCTION", "DELETE", name])?;
            }
            for (_, code) in wanted.iter().filter(|&(name, code)| present.get(name) != Some(code)) {
                server.tell(&[&b"FUNCTION"[..], b"LOAD", code])?;
            }
        }
        Ok(())
    }

    /// Each index's name, with its number of fields. In a cluster, every node has every index.
    pub fn indexes(&mut self) -> Result<BTreeSet<(Vec<u8>, usize)>> {
        if !self.deployment.has_command("ft._list") {
            return Ok(BTreeSet::new());
        }
        let server = &mut self.servers[0];
        let names: Vec<Value> = server.ask(&["FT._LIST"])?;
        let describe = |name| {
            let name = match name {
                Value::SimpleString(name) => name.into_bytes(),
                name => server.parsed(name)?,
            };
            let mut info: Fields = server.ask(&[&b"FT.INFO"[..], &name])?;
            Ok((name, field::<Vec<Value>>(server, &mut info, "attributes")?.len()))
        };
        names.into_iter().map(describe).collect()
    }

    /// Runs the commands that define indexes. A cluster passes them on to its other nodes.
    pub fn define_indexes(&mut self, commands: &[Vec<Name>]) -> Result<()> {
        commands.iter().try_for_each(|words| self.servers[0].tell(words))
    }

    pub fn rules(&mut self) -> Result<Rules> {
        let mut rules = Rules::new();
        if !self.deployment.has_command("xnotify|list") {
            return Ok(rules);
        }
        for server in &mut self.servers {
            if server.info("")?.text("xnotify_rules") == "0" {
                continue;
            }
            // It ends in database 0, where the connection began.
            for db in (0..self.deployment.databases).rev() {
                server.tell(&["SELECT", &db.to_string()])?;
                for mut rule in server.ask::<Vec<Fields>>(&["XNOTIFY", "LIST"])? {
                    let stream = field(server, &mut rule, "stream")?;
                    rules.insert((db, stream), rule_options(server, rule)?);
                }
            }
        }
        Ok(rules)
    }

    pub fn add_rules(&mut self, rules: &Rules) -> Result<()> {
        for ((db, stream), options) in rules {
            let server = &mut self.servers[self.deployment.shard_of(stream)];
            let start = [b"XNOTIFY".to_vec(), b"CREATE".to_vec(), stream.clone()];
            server.tell(&["SELECT", &db.to_string()])?;
            server.tell(&[&start[..], options].concat())?;
            server.tell(&["SELECT", "0"])?;
        }
        Ok(())
    }

    /// Removes what an earlier copy has written.
    pub fn clear(&mut self) -> Result<()> {
        self.servers.iter_mut().try_for_each(|server| server.tell(&["FLUSHALL", "ASYNC"]))?;
        for (name, _) in self.indexes()? {
            self.servers[0].tell(&[&b"FT.DROPINDEX"[..], &name])?;
        }
        Ok(())
    }
}

fn libraries_of(server: &mut Server) -> Result<BTreeMap<String, Vec<u8>>> {
    let libraries: Vec<Fields> = server.ask(&["FUNCTION", "LIST", "WITHCODE"])?;
    let name_and_code = |mut library| {
        let name = field(server, &mut library, "library_name")?;
        Ok((name, field(server, &mut library, "library_code")?))
    };
    libraries.into_iter().map(name_and_code).collect()
}

/// Turns a rule of XNOTIFY LIST's into the options of XNOTIFY CREATE.
fn rule_options(server: &Server, mut rule: Fields) -> Result<Vec<Vec<u8>>> {
    let patterns: Vec<Vec<u8>> = match field(server, &mut rule, "match")? {
        Value::BulkString(only) => vec![only],
        several => server.parsed(several)?,
    };
    let mut words: Vec<_> = patterns.into_iter().flat_map(|it| [b"MATCH".to_vec(), it]).collect();
    let events: Vec<String> = field(server, &mut rule, "events")?;
    words.extend([b"EVENTS".to_vec(), events.len().to_string().into_bytes()]);
    words.extend(events.into_iter().map(String::into_bytes));
    if field(server, &mut rule, "withvalue")? {
        words.push(b"WITHVALUE".to_vec());
    }
    if let Some(len) = field::<Option<u64>>(server, &mut rule, "maxlen")? {
        words.extend([b"MAXLEN".to_vec(), len.to_string().into_bytes()]);
    }
    Ok(words)
}
