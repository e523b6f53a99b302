//! XNOTIFY's rules, which have keyspace events recorded in streams.
//!
//! A set of rules never changes. It is replaced by a step that is alone with the keyspace, and each
//! step keeps the one that was current when it took its stripes.

pub(crate) mod names;
pub(crate) mod outbox;

use std::fmt;
use std::sync::Arc;

use rdb::ModuleTypes;
use resp::{Limits, Parsed, Parser, Reply, Words};
use store::{Entry, Key, KeyHash, Placement, parse_integer, slot_of_pattern};

use crate::error::{Error, Result, quoted};
use crate::event::MemberNames;
use crate::log::Record;

/// The aux field in which a snapshot has them.
pub const RULES_FIELD: &str = "russet-xnotify";
/// Every write is matched against each.
const MAX_RULES: usize = 1024;
const MAX_PATTERNS: usize = 64;
const MAX_NAME: usize = 4096;

/// Which events of which keys are recorded in one stream.
pub struct Rule {
    pub db: u32,
    pub stream: Box<[u8]>,
    hash: KeyHash,
    /// A key must match any of them.
    pub patterns: Vec<Box<[u8]>>,
    pub events: Vec<&'static str>,
    pub with_value: bool,
    pub max_len: Option<usize>,
    /// It is in a cluster, and may match keys in other slots than its stream's. So it holds on every
    /// shard. Any other rule there belongs to the slot of its stream, and moves with it.
    pub is_cluster_wide: bool,
}

/// What it takes to make sense of a rule's words.
#[derive(Clone, Copy)]
pub(crate) struct Vocabulary {
    pub(crate) placement: Placement,
    pub(crate) module_types: ModuleTypes,
}

fn next_word<'a>(words: &mut &[&'a [u8]]) -> Result<&'a [u8]> {
    words.split_off_first().copied().ok_or(Error::Syntax)
}

fn positive(word: &[u8], message: &'static str) -> Result<usize> {
    let number = parse_integer(word).filter(|&number| number > 0);
    number.map(|number| number as usize).ok_or(Error::message(message))
}

impl Rule {
    /// From the words of XNOTIFY CREATE.
    pub(crate) fn parse(db: u32, words: &[&[u8]], vocabulary: Vocabulary) -> Result<Self> {
        let (stream, mut options) = (vocabulary.placement.key(words[2]), &words[3..]);
        let (mut patterns, mut events) = (Vec::<Box<[u8]>>::new(), Vec::new());
        let (mut with_value, mut max_len) = (false, None);
        while let Some(keyword) = options.split_off_first() {
            match &keyword.to_ascii_uppercase()[..] {
                b"MATCH" if patterns.len() < MAX_PATTERNS => {
                    patterns.push(next_word(&mut options)?.into());
                }
                b"MATCH" => {
                    let limit = format!("a rule may have at most {MAX_PATTERNS} patterns");
                    return Err(Error::message(limit));
                }
                b"EVENTS" if events.is_empty() => {
                    let count =
                        positive(next_word(&mut options)?, "numevents should be greater than 0")?;
                    let too_few = Error::message("numevents is greater than the number of events");
                    for name in options.split_off(..count).ok_or(too_few)? {
                        let event = names::find(name, vocabulary.module_types)?;
                        if !events.contains(&event) {
                            events.push(event);
                        }
                    }
                }
                b"WITHVALUE" => with_value = true,
                b"MAXLEN" if max_len.is_none() => {
                    max_len = Some(positive(
                        next_word(&mut options)?,
                        "MAXLEN should be greater than 0",
                    )?);
                }
                _ => return Err(Error::Syntax),
            }
        }
        if patterns.is_empty() || events.is_empty() {
            return Err(Error::Syntax);
        }
        if stream.name.len() > MAX_NAME || patterns.iter().any(|it| it.len() > MAX_NAME) {
            return Err(Error::message(format!(
                "a rule's stream and pattern may have {MAX_NAME} bytes each"
            )));
        }
        let (stream, hash) = (stream.name.into(), stream.hash);
        let is_cluster_wide = vocabulary.placement == Placement::BySlot
            && patterns.iter().any(|pattern| slot_of_pattern(pattern) != Some(hash.slot()));
        Ok(Self { db, stream, hash, patterns, events, with_value, max_len, is_cluster_wide })
    }

    /// In a cluster, the slot of its stream.
    pub fn slot(&self) -> u16 {
        self.hash.slot()
    }

    /// Whether it records only what the server does by itself.
    pub(crate) fn records_no_command(&self) -> bool {
        self.events.iter().all(|event| event.ends_with("expired") || *event == "evicted")
    }

    fn matches(&self, key: &[u8]) -> bool {
        self.patterns.iter().any(|pattern| glob::matches(pattern, key))
    }

    pub(crate) fn records(&self, event: &str) -> bool {
        self.events.contains(&event)
    }

    /// Whether the two make the same entries.
    fn is_like(&self, other: &Self) -> bool {
        self.patterns == other.patterns
            && (self.with_value, self.max_len) == (other.with_value, other.max_len)
            && self.events.len() == other.events.len()
            && self.events.iter().all(|event| other.records(event))
    }

    pub(crate) fn stream_key(&self) -> Key<'_> {
        Key { name: &self.stream, hash: self.hash }
    }

    /// An XNOTIFY CREATE, with the rule's database in place of the command's name.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Reply::unlimited();
        Record::write(&mut out, |record| _ = record.number(self.db).words(self.words()));
        std::mem::take(out.buffer())
    }

    /// The words of the XNOTIFY CREATE that makes it, after the command's name.
    pub fn words(&self) -> Vec<Vec<u8>> {
        let count = self.events.len().to_string();
        let mut words = vec![b"CREATE".to_vec(), self.stream.to_vec()];
        words.extend(self.patterns.iter().flat_map(|it| [b"MATCH".to_vec(), it.to_vec()]));
        words.extend(["EVENTS".into(), count.into_bytes()]);
        words.extend(self.events.iter().map(|event| event.as_bytes().to_vec()));
        if self.with_value {
            words.push("WITHVALUE".into());
        }
        if let Some(len) = self.max_len {
            words.extend(["MAXLEN".into(), len.to_string().into()]);
        }
        words
    }
}

/// For the log, with the user's bytes escaped.
impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for pattern in &self.patterns {
            write!(out, "MATCH \"{}\" ", pattern.escape_ascii())?;
        }
        write!(out, "EVENTS {}", self.events.join(" "))?;
        if self.with_value {
            out.write_str(" WITHVALUE")?;
        }
        self.max_len.map_or(Ok(()), |len| write!(out, " MAXLEN {len}"))
    }
}

/// By database and stream.
#[derive(Clone, Default)]
pub struct Rules(Vec<Arc<Rule>>);

impl Rules {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn all(&self) -> &[Arc<Rule>] {
        &self.0
    }

    pub fn in_slot(&self, slot: u16) -> Self {
        Self(
            self.0
                .iter()
                .filter(|rule| rule.slot() == slot && !rule.is_cluster_wide)
                .cloned()
                .collect(),
        )
    }

    pub fn of_stream(&self, db: u32, name: &[u8]) -> Option<&Rule> {
        Some(&self.0[self.search(db, name).ok()?])
    }

    pub fn retain(&mut self, keeps: impl Fn(&Rule) -> bool) {
        self.0.retain(|rule| keeps(rule));
    }

    fn search(&self, db: u32, stream: &[u8]) -> std::result::Result<usize, usize> {
        self.0.binary_search_by_key(&(db, stream), |rule| (rule.db, &rule.stream))
    }

    /// Adds a rule, in place of any for its stream.
    pub fn put(&mut self, rule: impl Into<Arc<Rule>>) -> Result {
        let rule = rule.into();
        match self.search(rule.db, &rule.stream) {
            Ok(index) => self.0[index] = rule,
            Err(index) if self.0.len() < MAX_RULES => self.0.insert(index, rule),
            Err(_) => {
                return Err(Error::message(format!("there may be at most {MAX_RULES} rules")));
            }
        }
        Ok(())
    }

    pub fn remove(&mut self, db: u32, stream: &[u8]) -> bool {
        self.search(db, stream).map(|index| self.0.remove(index)).is_ok()
    }

    pub fn in_database(&self, db: u32) -> &[Arc<Rule>] {
        &self.0[self.0.partition_point(|it| it.db < db)..self.0.partition_point(|it| it.db <= db)]
    }

    /// The rules that a key's events may feed.
    pub(crate) fn fed_by<'a>(
        &'a self,
        db: u32,
        key: &'a [u8],
    ) -> impl Iterator<Item = &'a Arc<Rule>> {
        let rules = if self.search(db, key).is_ok() { &[] } else { self.in_database(db) };
        rules.iter().filter(|rule| rule.matches(key))
    }

    /// Whether evicting a key would lose events. It is a rule's stream, or has a deadline that a
    /// rule waits for and whose eviction that rule would not record.
    pub(crate) fn spare(&self, db: u32, entry: &Entry) -> bool {
        if self.search(db, entry.key()).is_ok() {
            return true;
        }
        let members = || MemberNames::of(entry.value_type()).filter(|_| entry.has_timed_members());
        let waits_for_it = |rule: &Rule| {
            rule.records("expired") && entry.deadline().is_some()
                || members().is_some_and(|names| rule.records(names.expired.name()))
        };
        entry.has_timer()
            && self
                .fed_by(db, entry.key())
                .any(|rule| waits_for_it(rule) && !rule.records("evicted"))
    }

    /// Logs each rule that `new` lacks or has in another form, as its events stop without a trace.
    pub fn log_losses(&self, new: &Self, cause: &str) {
        for old in &self.0 {
            let outcome = match new.search(old.db, &old.stream).map(|index| &new.0[index]) {
                Ok(rule) if Arc::ptr_eq(rule, old) || rule.is_like(old) => continue,
                Ok(rule) => format!("replaced it with {rule}"),
                Err(_) => "dropped it".into(),
            };
            let (stream, db) = (old.stream.escape_ascii(), old.db);
            tracing::warn!(
                "The XNOTIFY rule of stream \"{stream}\" in database {db} was {old}; {cause} has {outcome}"
            );
        }
    }

    /// The streams that a key may feed in any database, as a step may change the database.
    pub(crate) fn streams_fed_by<'a>(&'a self, key: &'a [u8]) -> impl Iterator<Item = Key<'a>> {
        self.0.iter().filter(|rule| rule.matches(key)).map(|rule| rule.stream_key())
    }

    pub fn encode(&self) -> Vec<u8> {
        self.0.iter().flat_map(|rule| rule.encode()).collect()
    }

    pub(crate) fn decode(
        mut bytes: &[u8],
        databases: usize,
        vocabulary: Vocabulary,
    ) -> Result<Self> {
        let mut rules = Self::default();
        while !bytes.is_empty() {
            let (words, size) = first_record(bytes, MAX_NAME)?;
            if words.len() < 3 {
                return Err(Error::Syntax);
            }
            let db = words[0];
            let db = store::parse_integer(db).filter(|db| (0..databases as i64).contains(db));
            let db = db.ok_or_else(|| {
                Error::message(format!("there is no database {}", quoted(words[0])))
            })?;
            rules.put(Rule::parse(db as u32, &words, vocabulary)?)?;
            bytes = &bytes[size..];
        }
        Ok(rules)
    }
}

/// The words of the first array in RESP, and how many bytes it takes.
fn first_record(bytes: &[u8], max_bulk: usize) -> Result<(Words<'_>, usize)> {
    let (mut words, limits) = (Words::new(), Limits { max_bulk, authenticated: true });
    match Parser::default().parse(bytes, limits, &mut words) {
        Ok(Parsed::Borrowed(size)) => Ok((words, size)),
        _ => Err(Error::Syntax),
    }
}
