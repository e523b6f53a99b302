//! Walks a database in batches, and asks what each key is.

use std::thread;
use std::time::{Duration, Instant};

use redis::Value;

use super::{Error, Link, Result, accepted, command, parsed};
use crate::analysis::{Analysis, Key};

/// Keys a second. Each takes four commands.
pub const USUAL_RATE: u32 = 20_000;
const MAX_BATCH: u32 = 500;
/// With these, a server refuses one key or one command and will answer the next.
const NARROW_REFUSALS: &[&str] = &["NOPERM", "MOVED", "ASK", "TRYAGAIN", "WRONGTYPE", "ERR"];

pub struct Described {
    pub name: Vec<u8>,
    pub kind: String,
    /// `None` if MEMORY USAGE is refused.
    pub bytes: Option<u64>,
    pub length: Option<u64>,
    pub ttl_ms: Option<i64>,
}

fn length_command(kind: &str) -> Option<&'static [u8]> {
    Some(match kind {
        "string" => b"STRLEN",
        "list" => b"LLEN",
        "set" => b"SCARD",
        "zset" => b"ZCARD",
        "hash" => b"HLEN",
        "stream" => b"XLEN",
        "array" => b"ARCOUNT",
        _ => return None,
    })
}

fn optional(reply: Value) -> Result<Option<u64>> {
    match parsed(reply) {
        Err(error) if error.has_code(NARROW_REFUSALS) => Ok(None),
        number => number,
    }
}

/// Takes two round trips. Keys that are gone are left out, as are those for which `refused` is called.
pub fn describe(
    link: &mut impl Link,
    names: Vec<Vec<u8>>,
    mut refused: impl FnMut(Error),
) -> Result<Vec<Described>> {
    let questions = names.iter().flat_map(|name| {
        [&[&b"TYPE"[..], name][..], &[b"PTTL", name], &[b"MEMORY", b"USAGE", name]].map(command)
    });
    let mut replies = link.pipeline(&questions.collect::<Vec<_>>())?.into_iter();
    let mut keys = Vec::new();
    for name in names {
        let [kind, ttl, bytes] = [(); 3].map(|()| replies.next().unwrap_or_default());
        match parsed::<String>(kind).and_then(|kind| Ok((kind, parsed::<i64>(ttl)?))) {
            Ok((kind, ttl)) if kind == "none" || ttl == -2 || bytes == Value::Nil => {}
            Ok((kind, ttl)) => {
                let (bytes, ttl_ms) = (optional(bytes)?, (ttl >= 0).then_some(ttl));
                keys.push(Described { name, kind, bytes, length: None, ttl_ms });
            }
            Err(error) if error.has_code(NARROW_REFUSALS) => refused(error),
            Err(error) => return Err(error),
        }
    }
    let question = |key: &Described| Some(command(&[length_command(&key.kind)?, &key.name]));
    let lengths = link.pipeline(&keys.iter().filter_map(question).collect::<Vec<_>>())?;
    let counted = keys.iter_mut().filter(|key| length_command(&key.kind).is_some());
    for (key, length) in counted.zip(lengths) {
        key.length = optional(length)?;
    }
    Ok(keys)
}

pub struct Scanner {
    /// Keys a second, or 0 for no limit.
    rate: u32,
    /// Counting those that are left out.
    seen: u64,
    unmeasured: u64,
    refused: u64,
    first_refusal: Option<Error>,
}

impl Scanner {
    pub fn new(rate: u32) -> Self {
        Self { rate, seen: 0, unmeasured: 0, refused: 0, first_refusal: None }
    }

    /// After each batch, `goes_on` is told how many keys have been seen so far.
    pub fn scan(
        &mut self,
        link: &mut impl Link,
        db: u32,
        analysis: &mut Analysis,
        mut goes_on: impl FnMut(u64) -> bool,
    ) -> Result<()> {
        // Asking for lengths should not save keys from eviction. Older servers refuse this.
        let greeting = [
            command(&[b"CLIENT", b"NO-TOUCH", b"ON"]),
            command(&[b"SELECT", db.to_string().as_bytes()]),
        ];
        // A new connection is at 0, and some servers have no SELECT.
        let replies = link.pipeline(&greeting[..if db == 0 { 1 } else { 2 }])?;
        replies.into_iter().skip(1).try_for_each(|reply| accepted(reply).map(drop))?;

        let count = if self.rate == 0 { MAX_BATCH } else { (self.rate / 10).clamp(1, MAX_BATCH) };
        let (count, mut cursor) = (count.to_string(), b"0".to_vec());
        loop {
            let began = Instant::now();
            let mut names: Vec<Vec<u8>>;
            (cursor, names) =
                parsed(link.call(&command(&[b"SCAN", &cursor, b"COUNT", count.as_bytes()]))?)?;
            let due = Duration::from_secs(names.len() as u64).checked_div(self.rate);
            names.retain(|name| link.may_see(name));
            self.seen += names.len() as u64;
            self.add(link, db, names, analysis)?;
            thread::sleep(due.unwrap_or_default().saturating_sub(began.elapsed()));
            if !goes_on(self.seen) {
                return Err(Error::Cancelled);
            }
            if cursor == b"0" {
                return Ok(());
            }
        }
    }

    fn add(
        &mut self,
        link: &mut impl Link,
        db: u32,
        names: Vec<Vec<u8>>,
        analysis: &mut Analysis,
    ) -> Result<()> {
        let keys = describe(link, names, |error| {
            self.refused += 1;
            self.first_refusal.get_or_insert(error);
        })?;
        for Described { ref name, ref kind, bytes, length, ttl_ms } in keys {
            self.unmeasured += u64::from(bytes.is_none());
            let bytes = bytes.unwrap_or(length.unwrap_or(0).saturating_add(name.len() as u64));
            analysis.add(&Key { db, name, kind, bytes, length, ttl_ms });
        }
        Ok(())
    }

    /// Notes in the analysis what could not be read.
    pub fn finish(self, analysis: &mut Analysis) {
        let Self { unmeasured, refused, first_refusal, .. } = self;
        if unmeasured > 0 {
            analysis.notes.push(format!(
                "MEMORY USAGE was refused for {unmeasured} keys. They count as their name and one \
                 byte for each element or byte of their value."
            ));
        }
        if let Some(error) = first_refusal {
            analysis.notes.push(format!("{refused} keys are left out, the first for: {error}"));
        }
    }
}
