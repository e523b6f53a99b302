//! MIGRATE: moving keys to another server.
//!
//! The keys are marked until the other server has answered, so no client sees one on both servers or
//! on neither. No stripe is held meanwhile, and only those who need these very keys wait.

use std::collections::HashMap;
use std::io::{ErrorKind, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use config::Config;
use engine::prelude::*;
use keyspace::threads::step_aside;
use parking_lot::Mutex;
use rdb::Encoder;
use replication::BlockingStream;
use resp::{Reply, Value};

use crate::net::dial_blocking;
use crate::process::Process;

const MAX_KEPT_CONNECTIONS: usize = 64;
const KEPT_FOR: Duration = Duration::from_secs(10);
const KEY_FLAGS: u32 = RW | ACCESS | DELETE;

pub static FAMILY: Family<Migrator> = Family {
    group: "generic",
    category: acl::KEYSPACE,
    commands: &[Command::with_state("migrate", -6, WRITE, migrate)
        .traits(Traits::MIGRATES)
        .keys(Keys::at(3, KEY_FLAGS))
        .secrets(is_credential)
        .keys(Keys::after("KEYS", -2, KEY_FLAGS | INCOMPLETE).through(-1))
        .find_keys(|words, key| {
            Request::parse(words)
                .iter()
                .flat_map(|it| it.keys.clone())
                .for_each(|at| key(at, KEY_FLAGS))
        })
        .acl(acl::DANGEROUS)
        .tips("nondeterministic_output")
        .doc(
            "2.6.0",
            "host port:integer key destination-db:integer timeout:integer [COPY] [REPLACE] \
             [AUTH password|AUTH2 (username password)] [KEYS (key...)]",
            "Moves keys to another server.",
        )],
};

type Link = Box<dyn BlockingStream>;
/// A host, a port, and whether to use TLS.
type Target = (String, u16, bool);

/// What MIGRATE keeps between calls.
pub struct Migrator {
    process: Arc<Process>,
    /// Connections from recent calls, as resharding makes many in a row.
    links: Mutex<HashMap<Target, (Link, Instant)>>,
}

impl Migrator {
    pub fn new(process: &Arc<Process>) -> Self {
        Self { process: Arc::clone(process), links: Mutex::default() }
    }

    /// How many connections it keeps, once those that have been idle too long are closed.
    pub fn sweep(&self) -> usize {
        let mut links = self.links.lock();
        links.retain(|_, (_, used)| used.elapsed() < KEPT_FOR);
        links.len()
    }
}

struct Request<'a> {
    keys: std::ops::Range<usize>,
    copies: bool,
    replaces: bool,
    login: &'a [&'a [u8]],
}

impl<'a> Request<'a> {
    fn parse(words: &'a [&'a [u8]]) -> Result<Self> {
        let mut this = Self { keys: 3..4, copies: false, replaces: false, login: &[] };
        let mut at = 6;
        while let Some(word) = words.get(at) {
            at += 1;
            match Keyword::new(word).bytes() {
                b"COPY" => this.copies = true,
                b"REPLACE" => this.replaces = true,
                name @ (b"AUTH" | b"AUTH2") => {
                    this.login = words
                        .get(at..at + if name == b"AUTH" { 1 } else { 2 })
                        .ok_or(Error::Syntax)?;
                    at += this.login.len();
                }
                b"KEYS" if words[3].is_empty() => {
                    return Ok(Self { keys: at..words.len(), ..this });
                }
                b"KEYS" => {
                    return Err(Error::message(
                        "When using MIGRATE KEYS option, the key argument must be set to the empty string",
                    ));
                }
                _ => return Err(Error::Syntax),
            }
        }
        Ok(this)
    }
}

fn migrate(migrator: &Arc<Migrator>, ctx: &mut Context, args: Args) -> Result {
    let request = Request::parse(&args)?;
    let timeout = Duration::from_millis(
        u64::try_from(args.integer(5)?).ok().filter(|&it| it > 0).unwrap_or(1000),
    );
    args.integer(4)?;
    let (mut commands, mut keys, now) = (Reply::unlimited(), Vec::new(), ctx.step.now());
    if !request.login.is_empty() {
        commands.bulks([&[&b"AUTH"[..]], request.login].concat());
    }
    commands.bulks([b"SELECT", args[4]]);
    for key in args.keys(request.keys.clone()) {
        let Some(entry) = ctx.step.find(key)? else { continue };
        let ttl = entry.deadline().map_or(0, |deadline| now.until(deadline).max(1)).to_string();
        let payload = Encoder::new(ctx.config.rdbcompression).dump(entry);
        let restore = if ctx.config.cluster_enabled { "RESTORE-ASKING" } else { "RESTORE" };
        let words = [restore.as_bytes(), key.name, ttl.as_bytes(), &payload, b"REPLACE"];
        commands.bulks(&words[..4 + usize::from(request.replaces)]);
        keys.push(key);
    }
    if keys.is_empty() {
        ctx.reply.status("NOKEY");
        return Ok(());
    }

    let opening = 1 + usize::from(!request.login.is_empty());
    let target = (
        String::from_utf8_lossy(args[1]).into_owned(),
        integer(args[2]).ok().and_then(|it| it.try_into().ok()).unwrap_or(0),
        ctx.config.tls_cluster,
    );
    // A transaction or a script must stay one step, and so keeps its stripes.
    let migration = if ctx.can_block() { ctx.step.start_migration(&keys) } else { None };
    let mut answers = Vec::new();
    let exchanged = step_aside(|| {
        let count = opening + keys.len();
        exchange(migrator, ctx.config, target, timeout, commands.buffer(), count, &mut answers)
    });

    // After a refused SELECT, the keys have gone to the wrong database, and so stay here too.
    let arrived = |index: usize| {
        answers.get(opening + index).is_some_and(|it| it.is_ok())
            && answers[..opening].iter().all(|it| it.is_ok())
    };
    let has_moved = |index: &usize| !request.copies && arrived(*index);
    let moved: Vec<_> = (0..keys.len()).filter(has_moved).map(|index| keys[index]).collect();
    if let Some(migration) = migration {
        step_aside(|| ctx.step.end_migration(&migration, &moved));
        if !moved.is_empty() {
            ctx.note_write();
        }
    } else {
        for key in moved {
            ctx.step.quiet_key_mut(key)?.delete();
            ctx.log.instead(|log| _ = log.word("DEL").word(key.name));
        }
    }
    if let Some(refusal) = answers.into_iter().find_map(std::result::Result::err) {
        return Err(Error::message(format!("Target instance replied with error: {refusal}")));
    }
    exchanged.map_err(|stage| Error::coded(format!("IOERR error or timeout {stage}")))?;
    ctx.reply.ok();
    Ok(())
}

/// Sends the commands and reads their answers, or says at which stage that failed.
fn exchange(
    migrator: &Migrator,
    config: &Config,
    target: Target,
    timeout: Duration,
    commands: &[u8],
    count: usize,
    answers: &mut Vec<std::result::Result<(), String>>,
) -> std::result::Result<(), &'static str> {
    migrator.sweep();
    let kept = migrator.links.lock().remove(&target).map(|(link, _)| link).filter(is_open);
    let tls = target.2.then_some(&migrator.process.tls);
    let mut link = kept
        .map_or_else(|| dial_blocking(&target.0, target.1, tls, config, timeout), Ok)
        .map_err(|_| "connecting to the client")?;
    let socket = link.socket();
    let limited = socket
        .set_read_timeout(Some(timeout))
        .and_then(|()| socket.set_write_timeout(Some(timeout)));
    let written = limited.and_then(|()| link.write_all(commands)).and_then(|()| link.flush());
    written.map_err(|_| "writing to target instance")?;
    read_answers(&mut link, count, answers).ok_or("reading to target instance")?;
    if answers.iter().all(|answer| answer.is_ok()) && migrator.sweep() < MAX_KEPT_CONNECTIONS {
        migrator.links.lock().insert(target, (link, Instant::now()));
    }
    Ok(())
}

/// Reads until there are `count` answers, or the link fails.
fn read_answers(
    link: &mut Link,
    count: usize,
    answers: &mut Vec<std::result::Result<(), String>>,
) -> Option<()> {
    let (mut input, mut buffer) = (Vec::new(), [0; 4096]);
    while answers.len() < count {
        let size = link.read(&mut buffer).ok().filter(|&size| size > 0)?;
        input.extend_from_slice(&buffer[..size]);
        while let Some((value, used)) = resp::decode(&input).ok()? {
            input.drain(..used);
            answers.push(match value {
                Value::Text(_) => Ok(()),
                Value::Error(error) => Err(error),
                _ => return None,
            });
        }
    }
    Some(())
}

/// Whether the other side has neither closed a kept connection nor said anything on it.
fn is_open(link: &Link) -> bool {
    let socket = link.socket();
    let is_quiet =
        || socket.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
    socket.set_nonblocking(true).is_ok() && is_quiet() && socket.set_nonblocking(false).is_ok()
}

fn is_credential(words: &[&[u8]], index: usize) -> bool {
    let follows = |distance: usize, keyword: &[u8]| {
        index >= 6 + distance && words[index - distance].eq_ignore_ascii_case(keyword)
    };
    follows(1, b"auth") || follows(1, b"auth2") || follows(2, b"auth2")
}
