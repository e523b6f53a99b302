//! XNOTIFY's rules, which have keyspace events recorded in streams.
//!
//! A set of rules never changes. It is replaced by a step that is alone with the keyspace, and each
//! context keeps the one that was current when it took its stripes.

mod names;
pub(crate) mod notes;
mod slots;

use std::fmt;
use std::sync::Arc;

use parking_lot::RwLock;
use resp::{Limits, Parsed, Parser, Reply, Words};
use store::{Entry, Hash, Key, KeyHash};

use crate::args::{Args, HashedWords, at_least};
use crate::config::Config;
use crate::effects::Record;
use crate::engine::Engine;
use crate::error::{Error, Result, quoted};
use crate::glob;

/// The aux field in which a snapshot has them.
pub const RULES_FIELD: &str = "russet-xnotify";
/// Every write is matched against each.
const MAX_RULES: usize = 1024;
const MAX_NAME: usize = 4096;

pub(crate) struct Rule {
    pub(crate) db: u32,
    pub(crate) stream: Box<[u8]>,
    hash: KeyHash,
    pub(crate) pattern: Box<[u8]>,
    pub(crate) events: Vec<&'static str>,
    pub(crate) with_value: bool,
    pub(crate) max_len: Option<usize>,
}

impl Rule {
    /// From the words of XNOTIFY CREATE.
    pub(crate) fn parse(db: u32, args: Args) -> Result<Self> {
        let (mut options, mut pattern, mut events) = (args.options(3), None, Vec::new());
        let (mut with_value, mut max_len) = (false, None);
        while let Some(keyword) = options.keyword() {
            match keyword.bytes() {
                b"MATCH" if pattern.is_none() => pattern = Some(options.value()?),
                b"EVENTS" if events.is_empty() => {
                    let count =
                        at_least(options.value()?, 1, "numevents should be greater than 0")?;
                    if count > options.rest().len() {
                        return Err(Error::message(
                            "numevents is greater than the number of events",
                        ));
                    }
                    for _ in 0..count {
                        let event = names::find(options.value()?)?;
                        events.extend(Some(event).filter(|event| !events.contains(event)));
                    }
                }
                b"WITHVALUE" => with_value = true,
                b"MAXLEN" if max_len.is_none() => {
                    max_len =
                        Some(at_least(options.value()?, 1, "MAXLEN should be greater than 0")?);
                }
                _ => return Err(Error::Syntax),
            }
        }
        let pattern = pattern.filter(|_| !events.is_empty()).ok_or(Error::Syntax)?;
        if pattern.len().max(args[2].len()) > MAX_NAME {
            return Err(Error::message(format!(
                "a rule's stream and pattern may have {MAX_NAME} bytes each"
            )));
        }
        let (stream, hash, pattern) = (args[2].into(), args.key(2).hash, pattern.into());
        Ok(Self { db, stream, hash, pattern, events, with_value, max_len })
    }

    pub(crate) fn records(&self, event: &str) -> bool {
        self.events.contains(&event)
    }

    /// Whether the two make the same entries.
    fn is_like(&self, other: &Self) -> bool {
        self.pattern == other.pattern
            && (self.with_value, self.max_len) == (other.with_value, other.max_len)
            && self.events.len() == other.events.len()
            && self.events.iter().all(|event| other.records(event))
    }

    pub(crate) fn stream_key(&self) -> Key<'_> {
        Key { name: &self.stream, hash: self.hash }
    }

    /// As XNOTIFY CREATE, with the database in place of the command's name.
    fn write(&self, record: &mut Record) {
        record.number(self.db).word("CREATE").word(&self.stream).word("MATCH").word(&self.pattern);
        record.word("EVENTS").number(self.events.len()).words(&self.events);
        record.words(self.with_value.then_some("WITHVALUE"));
        self.max_len.map(|len| record.word("MAXLEN").number(len));
    }
}

/// For the log, with the user's bytes escaped.
impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "MATCH \"{}\" EVENTS {}", self.pattern.escape_ascii(), self.events.join(" "))?;
        if self.with_value {
            out.write_str(" WITHVALUE")?;
        }
        self.max_len.map_or(Ok(()), |len| write!(out, " MAXLEN {len}"))
    }
}

/// By database and stream.
#[derive(Clone, Default)]
pub(crate) struct Rules(Vec<Arc<Rule>>);

impl Rules {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn search(&self, db: u32, stream: &[u8]) -> std::result::Result<usize, usize> {
        self.0.binary_search_by_key(&(db, stream), |rule| (rule.db, &rule.stream))
    }

    /// Adds a rule, in place of any for its stream.
    pub(crate) fn put(&mut self, rule: Rule) -> Result {
        match self.search(rule.db, &rule.stream) {
            Ok(index) => self.0[index] = Arc::new(rule),
            Err(index) if self.0.len() < MAX_RULES => self.0.insert(index, Arc::new(rule)),
            Err(_) => {
                return Err(Error::message(format!("there may be at most {MAX_RULES} rules")));
            }
        }
        Ok(())
    }

    pub(crate) fn remove(&mut self, db: u32, stream: &[u8]) -> bool {
        self.search(db, stream).map(|index| self.0.remove(index)).is_ok()
    }

    pub(crate) fn in_database(&self, db: u32) -> &[Arc<Rule>] {
        &self.0[self.0.partition_point(|it| it.db < db)..self.0.partition_point(|it| it.db <= db)]
    }

    /// The rules that a key's events may feed.
    pub(crate) fn fed_by<'a>(
        &'a self,
        db: u32,
        key: &'a [u8],
    ) -> impl Iterator<Item = &'a Arc<Rule>> {
        let rules = if self.search(db, key).is_ok() { &[] } else { self.in_database(db) };
        rules.iter().filter(|rule| glob::matches(&rule.pattern, key))
    }

    /// Whether evicting a key would lose events. It is a rule's stream, or has a deadline that a
    /// rule waits for and whose eviction that rule would not record.
    pub(crate) fn spare(&self, db: u32, entry: &Entry) -> bool {
        if self.search(db, entry.key()).is_ok() {
            return true;
        }
        let has_timed_fields =
            || entry.get::<Hash>().is_some_and(|it| it.next_deadline().is_some());
        let waits_for_it = |rule: &Rule| {
            rule.records("expired") && entry.deadline().is_some()
                || rule.records("hexpired") && has_timed_fields()
        };
        entry.has_timer()
            && self
                .fed_by(db, entry.key())
                .any(|rule| waits_for_it(rule) && !rule.records("evicted"))
    }

    /// Logs each rule that `new` lacks or has in another form, as its events stop without a trace.
    pub(crate) fn log_losses(&self, new: &Self, cause: &str) {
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

    /// The stripes of the streams that a key may feed in any database, as a step may change that.
    pub(crate) fn stripes_fed_by<'a>(&'a self, key: &'a [u8]) -> impl Iterator<Item = usize> {
        self.0
            .iter()
            .filter(|rule| glob::matches(&rule.pattern, key))
            .map(|rule| rule.hash.stripe())
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut out = Reply::unlimited();
        self.0.iter().for_each(|rule| Record::write(&mut out, |record| rule.write(record)));
        std::mem::take(out.buffer())
    }

    pub(crate) fn decode(mut bytes: &[u8], config: &Config) -> Result<Self> {
        let mut rules = Self::default();
        while !bytes.is_empty() {
            let (words, size) = first_record(bytes)?;
            let db = words[0];
            let db =
                store::parse_integer(db).filter(|db| (0..config.databases as i64).contains(db));
            let db = db.ok_or_else(|| {
                Error::message(format!("there is no database {}", quoted(words[0])))
            })?;
            let hashed = HashedWords::new(&words, &[], config.placement());
            rules.put(Rule::parse(db as u32, hashed.args())?)?;
            bytes = &bytes[size..];
        }
        Ok(rules)
    }
}

/// The words of the first encoded rule, and how many bytes it takes.
fn first_record(bytes: &[u8]) -> Result<(Words<'_>, usize)> {
    let (mut words, limits) = (Words::new(), Limits { max_bulk: MAX_NAME, authenticated: true });
    match Parser::default().parse(bytes, limits, &mut words) {
        Ok(Parsed::Borrowed(size)) if words.len() >= 3 => Ok((words, size)),
        _ => Err(Error::Syntax),
    }
}

#[derive(Default)]
pub(crate) struct CurrentRules(RwLock<Arc<Rules>>);

impl Engine {
    pub(crate) fn rules(&self) -> Arc<Rules> {
        Arc::clone(&self.rules.0.read())
    }

    /// The caller is alone with the keyspace, or loads it.
    pub(crate) fn set_rules(&self, rules: Rules) {
        *self.rules.0.write() = Arc::new(rules);
        self.announce_change();
    }

    pub(crate) fn rule_count(&self) -> usize {
        self.rules().0.len()
    }
}
