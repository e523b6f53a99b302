//! Reading keys from a server by SCAN and DUMP.

use analyzer::live::command;
use redis::{Cmd, Value};
use store::{Entry, Key, slot_of};

use super::Mover;
use super::doubts::KeyInDb;
use crate::error::{Error, Result, quoted};
use crate::server::{Info, Server};

/// How many keys to read at once. It follows their sizes, as the server holds all its replies.
pub struct Portion {
    pub keys: usize,
}

impl Default for Portion {
    fn default() -> Self {
        Self { keys: 4 }
    }
}

impl Portion {
    const MAX_KEYS: usize = 1000;
    const BYTES: usize = 1 << 20;

    pub fn adapt(&mut self, read: &[Option<Dumped>]) {
        if !read.is_empty() {
            let bytes: usize = read.iter().flatten().map(|it| it.payload.len()).sum();
            let fitting = read.len() * Self::BYTES / bytes.max(1);
            self.keys = fitting.clamp(1, (2 * self.keys).min(Self::MAX_KEYS));
        }
    }
}

/// A key as DUMP and PEXPIRETIME give it.
pub struct Dumped {
    pub payload: Vec<u8>,
    pub deadline: Option<u64>,
}

impl Dumped {
    pub fn restore(&self, name: &[u8]) -> std::result::Result<Entry, rdb::Fault> {
        crate::job::decoder().restore(Key::new(name), &self.payload)
    }

    pub fn entry(&self, name: &[u8]) -> Result<Entry> {
        let unreadable = |fault| format!("the key {} cannot be read: {fault}", quoted(name));
        self.restore(name).map_err(|fault| Error::Failed(unreadable(fault)))
    }
}

fn questions<'a>(keys: impl IntoIterator<Item = &'a KeyInDb>) -> impl Iterator<Item = Cmd> {
    let both =
        |key: &KeyInDb| [command(&[b"DUMP", &key.name]), command(&[b"PEXPIRETIME", &key.name])];
    keys.into_iter().flat_map(both)
}

/// Reads the replies to [`questions`] about this many keys.
fn answers(
    server: &Server,
    replies: &mut impl Iterator<Item = Value>,
    keys: usize,
) -> Result<Vec<Option<Dumped>>> {
    let mut next = || replies.next().unwrap_or(Value::Nil);
    let answer = |_| {
        let payload: Option<Vec<u8>> = server.parsed(next())?;
        let time: i64 = server.parsed(next())?;
        // -2 says that the key has gone between the two commands.
        let deadline = u64::try_from(time).ok();
        Ok(payload.filter(|_| time != -2).map(|payload| Dumped { payload, deadline }))
    };
    (0..keys).map(answer).collect()
}

/// Sends commands to one database. A server that has only one is not asked to select it.
fn in_database(
    server: &mut Server,
    databases: u32,
    db: u32,
    commands: Vec<Cmd>,
) -> Result<Vec<Value>> {
    if databases == 1 {
        return server.pipeline(&commands);
    }
    let select = command(&[b"SELECT", db.to_string().as_bytes()]);
    let mut replies = server.pipeline(&Vec::from_iter([select].into_iter().chain(commands)))?;
    server.parsed::<Value>(replies.remove(0))?;
    Ok(replies)
}

/// Reads keys of one database.
fn dump(server: &mut Server, databases: u32, keys: &[&KeyInDb]) -> Result<Vec<Option<Dumped>>> {
    let Some(first) = keys.first() else { return Ok(Vec::new()) };
    let commands = questions(keys.iter().copied()).collect();
    let replies = in_database(server, databases, first.db, commands)?;
    answers(server, &mut replies.into_iter(), keys.len())
}

/// One step of SCAN: the next cursor, and some keys.
pub fn scan(
    server: &mut Server,
    databases: u32,
    (db, cursor): (u32, &str),
    count: usize,
) -> Result<(String, Vec<KeyInDb>)> {
    let step = command(&[b"SCAN", cursor.as_bytes(), b"COUNT", count.to_string().as_bytes()]);
    let reply = in_database(server, databases, db, vec![step])?.remove(0);
    let (cursor, names): (String, Vec<Vec<u8>>) = server.parsed(reply)?;
    Ok((cursor, names.into_iter().map(|name| KeyInDb { db, name }).collect()))
}

impl Mover<'_> {
    /// Reads keys of one database.
    pub(super) fn dump_source(&mut self, keys: &[KeyInDb]) -> Result<Vec<Option<Dumped>>> {
        let (databases, keys) = (self.job.source.databases, Vec::from_iter(keys));
        let values = self.ask_source(|server| dump(server, databases, &keys))?;
        self.portion.adapt(&values);
        Ok(values)
    }

    /// Reads keys of one database, from whichever shards have them.
    pub(super) fn dump_target(&mut self, keys: &[KeyInDb]) -> Result<Vec<Option<Dumped>>> {
        let target = self.job.target;
        let mut by_shard = vec![Vec::new(); target.shards.len()];
        for (at, key) in keys.iter().enumerate().filter(|(_, key)| key.db < target.databases) {
            by_shard[target.shard_of(&key.name)].push(at);
        }
        let mut values: Vec<_> = keys.iter().map(|_| None).collect();
        for (shard, places) in by_shard.iter().enumerate().filter(|(_, it)| !it.is_empty()) {
            let own: Vec<_> = places.iter().map(|&at| &keys[at]).collect();
            let read = self.ask_target(shard, |server| dump(server, target.databases, &own))?;
            places.iter().zip(read).for_each(|(&at, value)| values[at] = value);
        }
        Ok(values)
    }

    /// Reads keys of one database, each with the INFO that says where the stream stood just then.
    /// It gives them in groups, in the order of `keys`.
    pub(super) fn dump_source_with_offsets(
        &mut self,
        keys: &[KeyInDb],
    ) -> Result<Vec<(Vec<Option<Dumped>>, Info)>> {
        let source = self.job.source;
        let fit_one_transaction =
            |a: &KeyInDb, b: &KeyInDb| !source.is_cluster() || slot_of(&a.name) == slot_of(&b.name);
        let groups: Vec<_> = keys.chunk_by(fit_one_transaction).collect();
        let mut commands = Vec::new();
        for &group in &groups {
            commands.push(command(&[b"MULTI"]));
            commands.extend(questions(group));
            commands.extend([command(&[b"INFO", b"replication"]), command(&[b"EXEC"])]);
        }
        self.ask_source(|server| {
            let replies = in_database(server, source.databases, keys[0].db, commands.clone())?;
            let mut outcomes = Vec::new();
            for reply in replies {
                match reply {
                    Value::Array(outcome) => outcomes.push(outcome),
                    other => _ = server.parsed::<Value>(other)?,
                }
            }
            if outcomes.len() != groups.len() {
                return Err(Error::link(&server.address, "it has not run a transaction"));
            }
            let read = |(outcome, group): (Vec<Value>, &&[KeyInDb])| {
                let mut replies = outcome.into_iter();
                let values = answers(server, &mut replies, group.len())?;
                let info: Vec<u8> = server.parsed(replies.next().unwrap_or(Value::Nil))?;
                Ok((values, Info::parse(&info)))
            };
            outcomes.into_iter().zip(&groups).map(read).collect()
        })
    }

    /// Visits every key that stays in the shard, some of one database at a time.
    pub(super) fn scan_source(
        &mut self,
        mut visit: impl FnMut(&mut Self, &[KeyInDb]) -> Result<()>,
    ) -> Result<()> {
        let databases = self.job.source.databases;
        for (db, ..) in self.ask_source(|server| server.info("keyspace"))?.databases() {
            let (mut cursor, mut scanned) = (String::from("0"), self.primary());
            loop {
                let count = self.portion.keys;
                let (next, mut keys) = self.ask_source(|server| {
                    // A cursor means nothing to another server.
                    if server.address != scanned {
                        scanned = server.address.clone();
                        cursor = "0".into();
                    }
                    scan(server, databases, (db, &cursor), count)
                })?;
                keys.retain(|key| self.owns(&key.name));
                keys.chunks(count).try_for_each(|keys| visit(self, keys))?;
                self.job.count_keys(keys.len());
                if next == "0" {
                    break;
                }
                cursor = next;
            }
        }
        Ok(())
    }
}
