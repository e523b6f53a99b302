//! From an event to its entry. Events are noted as they come, and their entries are appended once
//! the command is done, within the same step.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use resp::Double;
use smallvec::SmallVec;
use stats::Stat;
use store::{Content, Entry, Key, References, Removed, SortedSet, Stream, Trim, TrimTo, Value};

use super::Step;
use super::changes::{KeyChange, Observer};
use super::state::State;
use crate::error::{Error, Result};
use crate::event::{Event, MemberNames};
use crate::rules::{Rule, names};
use crate::shared::small_form_limits;

/// A larger value is left out.
const MAX_VALUE: usize = 1 << 20;

/// The words that WITHVALUE adds to an entry.
type Words = Arc<[Vec<u8>]>;

struct PendingEvent {
    rule: Arc<Rule>,
    event: &'static str,
    key: Box<[u8]>,
    /// The member that the event is about, and what the entry calls it.
    member: Option<(&'static str, Vec<u8>)>,
    /// What the key, or that member, had before it was removed.
    last: Option<Words>,
}

#[derive(Default)]
struct Pending {
    events: Vec<PendingEvent>,
    /// The last values of removed keys, for the events that follow.
    removed: HashMap<(u32, Box<[u8]>), Words>,
}

#[derive(Default)]
pub(crate) struct PendingEvents(Option<Box<Pending>>);

impl PendingEvents {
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

fn score(score: f64) -> Words {
    [b"score".to_vec(), Double::new(score).as_ref().to_vec()].into()
}

fn describe_member(member: &Removed) -> Words {
    match &member.content {
        Content::None => Words::default(),
        Content::Value(value) => single(value),
        Content::Score(number) => score(*number),
    }
}

fn describe(entry: &Entry) -> Words {
    match entry.value() {
        Value::String(text) => single(text.bytes(&mut itoa::Buffer::new())),
        Value::Hash(hash) => {
            let (mut words, mut size) = (Vec::new(), 0);
            for field in hash.iter() {
                size += field.name.len() + field.value.len();
                if size > MAX_VALUE {
                    return truncated();
                }
                words.extend([[b"field:", field.name].concat(), field.value.to_vec()]);
            }
            words.into()
        }
        Value::Module(value) => match value.text_within(MAX_VALUE) {
            Some(Some(text)) => single(&text),
            Some(None) => truncated(),
            None => Words::default(),
        },
        Value::List(_)
        | Value::Set(_)
        | Value::SortedSet(_)
        | Value::Stream(_)
        | Value::Array(_) => Words::default(),
    }
}

impl<O: Observer> State<O> {
    /// XNOTIFY's subscription to the stream of changes.
    ///
    /// Redis calls a deadline in the past a deletion. A rule that records expiry hears of expiry instead.
    pub(super) fn note_for_rules(&mut self, key: &[u8], change: KeyChange) {
        match change {
            KeyChange::Modified { .. } => {}
            KeyChange::Removing(entry) => self.note_removal(entry),
            KeyChange::Event(event) => self.note_event(event.name(), key, |_| true),
            KeyChange::Members(event, members) if names::is_per_member(event.name()) => {
                self.note_retimed_members(event.name(), key, members);
            }
            KeyChange::Members(event, _) => self.note_event(event.name(), key, |_| true),
            KeyChange::PastDeadline { existed, new } => {
                self.note_event("del", key, |rule| existed && !rule.records("expired"));
                if let Some(entry) = new {
                    self.note_removal(entry);
                }
                self.note_event("expired", key, |_| true);
            }
            KeyChange::MembersExpired(names, members) => {
                self.note_expired_members(names, key, members);
            }
            KeyChange::MembersPastDeadline(names, members) => {
                self.note_event(names.removed.name(), key, |it| !it.records(names.expired.name()));
                self.note_expired_members(names, key, members);
            }
        }
        self.is_dirty |= !self.pending_events.is_empty();
    }

    /// Whether a rule may want to hear of this key.
    pub(crate) fn feeds_a_rule(&self, key: &[u8]) -> bool {
        self.rules.as_ref().is_some_and(|rules| rules.fed_by(self.db(), key).next().is_some())
    }

    /// Whether a rule records this event of this key.
    pub(super) fn is_recorded(&self, event: &str, key: &[u8]) -> bool {
        self.rules.iter().flat_map(|it| it.fed_by(self.db(), key)).any(|rule| rule.records(event))
    }

    /// Keeps the value of an entry that is about to go, if a rule may want it.
    #[inline(never)]
    fn note_removal(&mut self, entry: &Entry) {
        let Some(rules) = self.rules.as_ref() else { return };
        if rules.fed_by(self.db(), entry.key()).any(|rule| rule.with_value) {
            let name = (self.db(), entry.key().into());
            self.pending_events.0.get_or_insert_default().removed.insert(name, describe(entry));
        }
    }

    fn note_event(&mut self, event: &'static str, key: &[u8], pick: impl Fn(&Rule) -> bool) {
        let Some(rules) = &self.rules else { return };
        for rule in rules.fed_by(self.db(), key).filter(|rule| rule.records(event) && pick(rule)) {
            let name = (self.db(), key.into());
            let Pending { events, removed } = &mut **self.pending_events.0.get_or_insert_default();
            let last = removed.get(&name).cloned();
            events.push(PendingEvent {
                rule: Arc::clone(rule),
                event,
                key: name.1,
                member: None,
                last,
            });
        }
    }

    fn note_expired_members(&mut self, names: &MemberNames, key: &[u8], members: &[Removed]) {
        let (Some(rules), event) = (&self.rules, names.expired.name()) else { return };
        for rule in rules.fed_by(self.db(), key).filter(|rule| rule.records(event)) {
            let events = members.iter().map(|removed| {
                let member = Some((names.noun, removed.name.clone()));
                let last = rule.with_value.then(|| describe_member(removed));
                PendingEvent { rule: Arc::clone(rule), event, key: key.into(), member, last }
            });
            self.pending_events.0.get_or_insert_default().events.extend(events);
        }
    }

    fn note_retimed_members(&mut self, event: &'static str, key: &[u8], members: &[&[u8]]) {
        let Some(rules) = &self.rules else { return };
        for rule in rules.fed_by(self.db(), key).filter(|rule| rule.records(event)) {
            let events = members.iter().map(|name| {
                let member = Some(("member", name.to_vec()));
                PendingEvent { rule: Arc::clone(rule), event, key: key.into(), member, last: None }
            });
            self.pending_events.0.get_or_insert_default().events.extend(events);
        }
    }
}

impl<O: Observer> Step<O> {
    /// Appends and logs an entry for each event that has been noted. A command's come right after it.
    #[inline(always)]
    pub fn record_pending_events(&mut self) {
        if !self.state.pending_events.is_empty() {
            self.append_entries();
        }
    }

    #[inline(never)]
    fn append_entries(&mut self) {
        let (writes, changes) = (self.state.writes, self.state.changes);
        // Looking a stream up may expire it, and so bring more events.
        while let Some(all) = self.state.pending_events.0.take() {
            self.state.writes = true;
            for pending in all.events {
                if let Err(error) = self.within(pending.rule.db, |step| step.append_entry(&pending))
                {
                    self.report_loss(pending.event, &pending.rule.stream, &error);
                }
            }
        }
        let added = mem::replace(&mut self.state.changes, changes) - changes;
        self.state.counters.add(Stat::Changes, added);
        self.state.writes = writes;
    }

    /// What WITHVALUE adds: the last value of what has been removed, and otherwise the new one.
    fn value_for(&mut self, pending: &PendingEvent) -> Result<Option<Words>> {
        let PendingEvent { event, key, member, last, .. } = pending;
        if names::is_removal(event) || member.is_some() && last.is_some() {
            return Ok(last.clone());
        }
        // Only a reader is sure to see no due member without removing them all.
        self.state.writes = false;
        let value = self.quiet_key_mut(self.key(key)).map(|guard| {
            let entry = guard.entry()?;
            match member {
                Some((_, name)) => entry.get::<SortedSet>()?.score(name).map(score),
                None => Some(describe(entry)),
            }
        });
        self.state.writes = true;
        Ok(value?.or_else(|| last.clone()))
    }

    fn append_entry(&mut self, pending: &PendingEvent) -> Result {
        let PendingEvent { rule, event, key, member, .. } = pending;
        let value = if rule.with_value { self.value_for(pending)? } else { None };
        let mut words =
            SmallVec::<[&[u8]; 8]>::from_slice(&[b"event", event.as_bytes(), b"key", key]);
        words.extend(member.iter().flat_map(|(noun, name)| [noun.as_bytes(), name]));
        words.extend(value.iter().flat_map(|words| words.iter().map(Vec::as_slice)));

        if !(rule.is_cluster_wide && self.add_to_outbox(rule.stream_key(), &words)?) {
            self.append_to_stream(rule.stream_key(), &words, rule.max_len)?;
            self.state.counters.add(Stat::RecordedEvents, 1);
        }
        Ok(())
    }

    pub(super) fn append_to_stream(
        &mut self,
        key: Key,
        words: &[&[u8]],
        max_len: Option<usize>,
    ) -> Result {
        if words.is_empty() || !words.len().is_multiple_of(2) {
            return Err(Error::message("a field lacks its value"));
        }
        let (now, limits) = (self.now().0, small_form_limits(&self.state.config).stream);
        let mut stream = self.edit_or_create::<Stream>(key)?;
        let id = stream
            .entries()
            .next_id(now)
            .ok_or(Error::message("the stream has used its last id"))?;
        stream.append(id, words, limits)?;
        stream.changed(Event::stream("xadd"));
        let trim = |len| Trim {
            to: TrimTo::MaxLen(len),
            approximate: false,
            limit: None,
            references: References::Keep,
        };
        let max_len = max_len.filter(|&len| stream.trim(trim(len)).count > 0);
        if max_len.is_some() {
            stream.changed(Event::stream("xtrim"));
        }
        drop(stream);
        self.state.log(|log| {
            log.word("XADD").word(key.name);
            if let Some(len) = max_len {
                log.word("MAXLEN").number(len);
            }
            log.word(format!("{}-{}", id.ms, id.seq)).words(words);
        });
        Ok(())
    }

    /// Counts every loss, and logs one a second.
    #[cold]
    pub(super) fn report_loss(&self, event: &str, stream: &[u8], error: &Error) {
        static LAST_SECOND: AtomicU64 = AtomicU64::new(0);
        self.state.counters.add(Stat::LostEvents, 1);
        let second = self.now().0 / 1000;
        if LAST_SECOND.swap(second, Relaxed) != second {
            let stream = stream.escape_ascii();
            tracing::warn!("XNOTIFY cannot record the event {event} in key \"{stream}\": {error}");
        }
    }
}
