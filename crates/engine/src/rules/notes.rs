//! From an event to its entry. Events are noted as they come, and their entries are appended once
//! the command is done, within the same step.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;
use store::{Conflict, Document, Entry, Hash, References, Stream, Trim, TrimTo};

use super::{Rule, names};
use crate::db::{Db, Event, Scope};
use crate::error::{Error, Result};
use crate::stats::Stat;

/// A larger value is left out.
const MAX_VALUE: usize = 1 << 20;

/// The words that WITHVALUE adds to an entry.
type Words = Arc<[Vec<u8>]>;

struct Note {
    rule: Arc<Rule>,
    event: &'static str,
    key: Box<[u8]>,
    /// The hash field that has expired.
    field: Option<Vec<u8>>,
    /// What the key, or that field, had before it was removed.
    last: Option<Words>,
}

#[derive(Default)]
struct Pending {
    notes: Vec<Note>,
    /// The last values of removed keys, for the events that follow.
    removed: HashMap<(u32, Box<[u8]>), Words>,
}

#[derive(Default)]
pub(crate) struct Notes(Option<Box<Pending>>);

impl Notes {
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

fn truncated() -> Words {
    [b"truncated".to_vec(), b"1".to_vec()].into()
}

fn single(value: &[u8]) -> Words {
    if value.len() > MAX_VALUE { truncated() } else { [b"value".to_vec(), value.to_vec()].into() }
}

fn describe(entry: &Entry) -> Words {
    if let Some(text) = entry.text() {
        single(text.bytes(&mut itoa::Buffer::new()))
    } else if let Some(document) = entry.get::<Document>() {
        document.root.to_text_within(MAX_VALUE).map_or_else(truncated, |text| single(&text))
    } else if let Some(hash) = entry.get::<Hash>() {
        let (mut words, mut size) = (Vec::new(), 0);
        for field in hash.iter() {
            size += field.name.len() + field.value.len();
            if size > MAX_VALUE {
                return truncated();
            }
            words.extend([[b"field:", field.name].concat(), field.value.to_vec()]);
        }
        words.into()
    } else {
        Words::default()
    }
}

impl Scope {
    /// Whether a rule may want to hear of this key.
    pub(crate) fn feeds_a_rule(&self, key: &[u8]) -> bool {
        self.rules.as_ref().is_some_and(|rules| rules.fed_by(self.db, key).next().is_some())
    }

    /// Keeps the value of an entry that is about to go, if a rule may want it.
    #[inline(never)]
    pub(crate) fn note_removal(&mut self, entry: &Entry) {
        let Some(rules) = self.rules.as_ref().filter(|_| !self.now.is_replaying()) else { return };
        if rules.fed_by(self.db, entry.key()).any(|rule| rule.with_value) {
            let removed = &mut self.notes.0.get_or_insert_default().removed;
            removed.insert((self.db, entry.key().into()), describe(entry));
        }
    }

    pub(crate) fn note_event(&mut self, event: &'static str, key: &[u8]) {
        self.note_event_for(event, key, |_| true);
    }

    fn note_event_for(&mut self, event: &'static str, key: &[u8], pick: impl Fn(&Rule) -> bool) {
        let Some(rules) = &self.rules else { return };
        for rule in rules.fed_by(self.db, key).filter(|rule| rule.records(event) && pick(rule)) {
            let (Pending { notes, removed }, name) =
                (&mut **self.notes.0.get_or_insert_default(), (self.db, key.into()));
            let last = removed.get(&name).cloned();
            notes.push(Note { rule: Arc::clone(rule), event, key: name.1, field: None, last });
        }
    }

    /// Notes that a key is gone because it was given a deadline in the past, perhaps along with a
    /// new value. A rule that does not record `expired` hears `del`, if a key was there.
    pub(crate) fn note_past_deadline(&mut self, key: &[u8], new: Option<&Entry>, existed: bool) {
        if existed {
            self.note_event_for("del", key, |rule| !rule.records("expired"));
        }
        if let Some(entry) = new {
            self.note_removal(entry);
        }
        self.note_event("expired", key);
    }

    /// Likewise for fields, where the two events are `hexpired` and `hdel`.
    pub(crate) fn note_past_field_deadline(&mut self, key: &[u8], fields: &[(Vec<u8>, Vec<u8>)]) {
        self.note_event_for("hdel", key, |rule| !rule.records("hexpired"));
        self.note_expired_fields(key, fields);
    }

    /// Notes `hexpired` for each of these fields, which come with their values.
    pub(crate) fn note_expired_fields(&mut self, key: &[u8], fields: &[(Vec<u8>, Vec<u8>)]) {
        let (Some(rules), event) = (&self.rules, "hexpired") else { return };
        for rule in rules.fed_by(self.db, key).filter(|rule| rule.records(event)) {
            let notes = fields.iter().map(|(name, value)| {
                let (field, last) = (Some(name.clone()), rule.with_value.then(|| single(value)));
                Note { rule: Arc::clone(rule), event, key: key.into(), field, last }
            });
            self.notes.0.get_or_insert_default().notes.extend(notes);
        }
    }
}

impl Db {
    /// Tries for the streams that a change to this key may feed.
    #[inline(always)]
    pub(crate) fn try_lock_streams(&mut self, key: &[u8]) -> std::result::Result<(), Conflict> {
        let Some(rules) = &self.scope.rules else { return Ok(()) };
        rules.stripes_fed_by(key).try_for_each(|stripe| self.locks.try_lock(stripe))
    }

    pub(crate) fn holds_streams(&self, key: &[u8]) -> bool {
        let mut stripes = self.scope.rules.iter().flat_map(|rules| rules.stripes_fed_by(key));
        stripes.all(|stripe| self.locks.holds(stripe))
    }

    /// Appends and logs an entry for each event that has been noted.
    #[inline(never)]
    pub(crate) fn append_entries(&mut self) {
        let (writes, changes) = (self.scope.writes, self.scope.changes);
        // Looking a value up may expire fields, and so bring more events.
        while let Some(pending) = self.scope.notes.0.take() {
            self.scope.writes = true;
            for note in pending.notes {
                match self.within(note.rule.db, |db| db.append_entry(&note)) {
                    Ok(()) => self.scope.counters.add(Stat::RecordedEvents, 1),
                    Err(error) => self.report_loss(&note, &error),
                }
            }
        }
        let added = mem::replace(&mut self.scope.changes, changes) - changes;
        self.scope.counters.add(Stat::Changes, added);
        self.scope.writes = writes;
    }

    fn append_entry(&mut self, note: &Note) -> Result {
        let Note { rule, event, key, field, last } = note;
        let value = if !rule.with_value {
            None
        } else if field.is_some() || names::is_removal(event) {
            last.clone()
        } else {
            self.quiet_slot(self.key(key))?.entry().map(describe).or_else(|| last.clone())
        };
        let mut words =
            SmallVec::<[&[u8]; 8]>::from_slice(&[b"event", event.as_bytes(), b"key", key]);
        words.extend(field.iter().flat_map(|name| [b"field", &name[..]]));
        words.extend(value.iter().flat_map(|words| words.iter().map(Vec::as_slice)));

        let (now, limits) = (self.now().0, self.scope.config.limits().stream);
        let mut stream = self.edit_or_create::<Stream>(rule.stream_key())?;
        let id = stream
            .entries()
            .next_id(now)
            .ok_or(Error::message("the stream has used its last id"))?;
        stream.append(id, &words, limits)?;
        stream.changed(Event::stream("xadd"));
        let trim = |len| Trim {
            to: TrimTo::MaxLen(len),
            approximate: false,
            limit: None,
            references: References::Keep,
        };
        let max_len = rule.max_len.filter(|&len| stream.trim(trim(len)).count > 0);
        if max_len.is_some() {
            stream.changed(Event::stream("xtrim"));
        }
        drop(stream);
        self.scope.log(|log| {
            log.word("XADD").word(&rule.stream);
            max_len.map(|len| log.word("MAXLEN").number(len));
            log.word(format!("{}-{}", id.ms, id.seq)).words(&words);
        });
        Ok(())
    }

    /// Counts every loss, and logs one a second.
    #[cold]
    fn report_loss(&self, note: &Note, error: &Error) {
        static LAST_SECOND: AtomicU64 = AtomicU64::new(0);
        self.scope.counters.add(Stat::LostEvents, 1);
        let second = self.now().0 / 1000;
        if LAST_SECOND.swap(second, Relaxed) != second {
            let (event, stream) = (note.event, note.rule.stream.escape_ascii());
            tracing::warn!("XNOTIFY cannot record the event {event} in key \"{stream}\": {error}");
        }
    }
}
