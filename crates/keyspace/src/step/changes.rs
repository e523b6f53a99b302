//! The one stream of changes.
//!
//! Whatever changes a key, be it a command, the timer, eviction, a primary or a file, tells of it here.
//! A slot's export, the search indexes and XNOTIFY hear it first, and then the [`Observer`]. When nobody
//! follows a key and nobody wants an event, each costs the write one branch.

use config::Config;
use smallvec::SmallVec;
use stats::Counters;
use store::{Entry, Removed};

use super::Step;
use super::state::State;
use crate::event::{Event, MemberNames};
use crate::shared::Mode;

/// What has happened to one key.
#[derive(Clone, Copy)]
pub enum KeyChange<'a> {
    /// Its value or its deadline is not what it was, or it is gone. Expiry and eviction are not the
    /// work of a command.
    Modified { by_command: bool },
    /// It is about to lose this entry.
    Removing(&'a Entry),
    /// A command, the timer or eviction names what it has done.
    Event(Event),
    /// As `Event`, with the members of the collection that it concerns.
    Members(Event, &'a [&'a [u8]]),
    /// It is gone, because it was given a deadline in the past. `new` is the value that came with that.
    PastDeadline { existed: bool, new: Option<&'a Entry> },
    /// These members have reached their deadlines. None are listed if the whole collection has, and
    /// nobody wants their names.
    MembersExpired(&'static MemberNames, &'a [Removed]),
    /// These members are gone, because they were given a deadline in the past.
    MembersPastDeadline(&'static MemberNames, &'a [Removed]),
}

impl<'a> KeyChange<'a> {
    /// The keyspace notification that Redis sends for it.
    pub fn notification(self) -> Option<Event> {
        match self {
            Self::Modified { .. } | Self::Removing(_) => None,
            Self::Event(event) | Self::Members(event, _) => Some(event),
            Self::PastDeadline { existed, .. } => existed.then_some(Event::DEL),
            Self::MembersExpired(names, _) => Some(names.expired),
            Self::MembersPastDeadline(names, _) => Some(names.removed),
        }
    }

    /// The members that its notification names.
    pub fn members(self) -> SmallVec<[&'a [u8]; 8]> {
        match self {
            Self::Members(_, names) => names.into(),
            Self::MembersExpired(_, members) | Self::MembersPastDeadline(_, members) => {
                members.iter().map(|member| &member.name[..]).collect()
            }
            _ => SmallVec::new(),
        }
    }
}

/// What happens to whole databases. Every stripe is held.
#[derive(Clone, Copy)]
pub enum DatabaseChange {
    /// This one, or with `None` every one, is about to be emptied.
    Flushing(Option<u32>),
    /// These two are about to change places.
    Swapping(u32, u32),
    /// Every database has been emptied, and now has the keys of a primary's snapshot.
    Filled,
}

/// What an observer may know of the step that has made a change.
#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    pub db: u32,
    pub worker: usize,
    /// The change was made by this replica's primary, or comes from a file.
    pub is_replayed: bool,
    pub config: &'a Config,
    pub counters: &'a Counters,
    /// [`crate::Keyspace::observe_every_key`] is on.
    pub observes_every_key: bool,
}

/// Hears of every change, under the stripes of the step that makes it. Each step has one of its own.
pub trait Observer: Sized + Send + Sync + 'static {
    /// What it keeps under each stripe's lock. It should be one word.
    type PerStripe: Default + Send + Sync + 'static;

    /// Another, for a step of the server's own.
    fn sibling(&self) -> Self;

    /// Whether it wants [`KeyChange::Modified`] for the keys of a stripe.
    fn follows(stripe: &Self::PerStripe) -> bool;

    /// It also gets the changes whose notifications `notify-keyspace-events` asks for.
    fn on_key(
        &mut self,
        key: &[u8],
        change: KeyChange,
        stripe: &mut Self::PerStripe,
        circumstances: Circumstances,
    );

    /// Whether [`Self::on_key`] may tell a client of this change, rather than put that off.
    fn tells_at_once(&self, change: KeyChange, stripe: &Self::PerStripe) -> bool;

    fn on_databases(step: &mut Step<Self>, change: DatabaseChange);

    /// Whether it has put something off until the end of the step.
    fn has_work(&self) -> bool;

    /// Does that work, before the step is logged and unlocks. It may change more keys.
    fn settle(step: &mut Step<Self>);
}

impl<O: Observer> State<O> {
    #[inline(always)]
    pub(super) fn modified(&mut self, key: &[u8], by_command: bool, stripe: &mut O::PerStripe) {
        debug_assert!(
            self.tentative.as_ref().is_none_or(|it| it.has_original(self.db(), key)),
            "a tentative step has changed a key that it could not put back"
        );
        self.is_dirty = true;
        let for_every_key = Mode::OBSERVES_EVERY_KEY | Mode::INDEXED | Mode::EXPORT_LOG;
        if O::follows(stripe) | self.mode.intersects(for_every_key) {
            self.tell_of_modification(key, by_command, stripe);
        }
    }

    #[inline(never)]
    fn tell_of_modification(&mut self, key: &[u8], by_command: bool, stripe: &mut O::PerStripe) {
        self.tell_export(key);
        if self.mode.contains(Mode::INDEXED) {
            self.note_for_indexes(key);
        }
        if O::follows(stripe) | self.mode.contains(Mode::OBSERVES_EVERY_KEY) {
            self.emit(key, KeyChange::Modified { by_command }, stripe);
        }
    }

    /// A slot's export must hear of every change, also of those that no client notices.
    #[inline]
    pub(super) fn tell_export(&mut self, key: &[u8]) {
        if self.mode.contains(Mode::EXPORT_LOG) {
            self.journal.has_changed_exported |= self.keyspace.export.note_change(key);
        }
    }

    /// Whether a rule or a subscriber may want to hear of an event.
    #[inline(always)]
    pub(super) fn wants(&self, event: Event) -> bool {
        self.wanted_events.intersects(event.class())
    }

    #[inline(never)]
    pub(super) fn emit(&mut self, key: &[u8], change: KeyChange, stripe: &mut O::PerStripe) {
        if self.rules.is_some() {
            self.note_for_rules(key, change);
        }
        if change.notification().is_none_or(|event| self.wants(event)) {
            let db = self.db();
            match &mut self.tentative {
                Some(tentative) => tentative.hold_back(db, key, change),
                None => self.tell_observer(key, change, stripe),
            }
        }
    }

    #[inline]
    pub(super) fn tell_observer(
        &mut self,
        key: &[u8],
        change: KeyChange,
        stripe: &mut O::PerStripe,
    ) {
        if self.telling.is_none() && self.observer.tells_at_once(change, stripe) {
            self.begin_telling(self.placement.key(key).hash.stripe());
        }
        let (observer, circumstances) = self.observer_and_circumstances();
        observer.on_key(key, change, stripe, circumstances);
    }
}
