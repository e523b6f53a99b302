//! Hands each event to the part that it concerns, and keeps the time.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use resp::Protocol;

use crate::group::{Group, PRIMARY};
use crate::hello::Hello;
use crate::io::{Action, Event, Host, Level, Millis, Words};
use crate::member::Kind;
use crate::shared::Shared;
use crate::stored::{Stored, StoredGroup};

/// The longest sleep, against which a stall is measured.
const HEARTBEAT: Millis = 200;

/// What the rest of the server's settings say of this sentinel.
pub struct Identity {
    pub port: u16,
    /// Its own, which it tries on other sentinels unless `sentinel-pass` is set.
    pub password: Vec<u8>,
    pub log_level: &'static str,
}

pub struct Sentinel {
    pub(crate) cx: Shared,
    /// By serial number, and so in the order in which they were added.
    pub(crate) groups: BTreeMap<u64, Group>,
    /// Commands that wait for a name to be looked up.
    pub(crate) parked: Vec<(u64, Words, Protocol)>,
    /// The caller's clock at the last event.
    clock: Millis,
    tilts: u64,
}

impl Sentinel {
    /// The caller must save [`Self::lines`], which may have a new id, before the first event.
    pub fn new(stored: Stored, identity: Identity, seed: u64, clock: Millis) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let cx = Shared {
            now: 0,
            wake_at: 0,
            actions: VecDeque::new(),
            id: stored.id.unwrap_or_else(|| (0..40).map(|_| random.digit(16)).collect()),
            identity,
            epoch: stored.epoch,
            settings: stored.settings,
            periods: Default::default(),
            tilt_since: None,
            crashes_after_election: false,
            crashes_after_promotion: false,
            names: Default::default(),
            disk: Default::default(),
            scripts: Default::default(),
            random,
            last_serial: 0,
        };
        let mut sentinel =
            Self { cx, groups: BTreeMap::new(), parked: Vec::new(), clock, tilts: 0 };
        sentinel.cx.log(Level::Notice, format!("Sentinel ID is {}", sentinel.cx.id));
        stored.groups.into_iter().for_each(|group| sentinel.monitor(group));
        sentinel
    }

    /// Takes in an event. [`Self::next_action`] then gives what follows from it.
    pub fn handle(&mut self, clock: Millis, event: Event, host: &dyn Host) {
        self.keep_time(clock);
        let cx = &mut self.cx;
        match event {
            Event::Woken => {}
            Event::Connected { link, local_ip } => {
                if let Some(group) = self.groups.get_mut(&link.group) {
                    group.on_connected(cx, link, local_ip);
                }
            }
            Event::Closed { link, reason } => {
                if let Some(group) = self.groups.get_mut(&link.group) {
                    group.on_closed(cx, link, &reason);
                }
            }
            Event::Received { link, value } => {
                let group = self.groups.get_mut(&link.group);
                if let Some(hello) = group.and_then(|group| group.on_value(cx, link, value))
                    && let Some(group) = self.groups.get_mut(&link.group)
                    // Another group that shares the server has a link of its own.
                    && hello.group == group.name
                {
                    group.on_hello(cx, hello);
                }
            }
            Event::Command { ticket, words, protocol } => self.obey(ticket, words, protocol, host),
            Event::Saved(outcome) => {
                cx.end_save(outcome);
                self.stir();
            }
            Event::Resolved { host: name, ips } => {
                cx.note_resolved(&name, ips);
                self.stir();
                for (ticket, words, protocol) in mem::take(&mut self.parked) {
                    self.obey(ticket, words, protocol, host);
                }
            }
            Event::ScriptStarted { id, pid } => cx.scripts.note_pid(id, pid),
            Event::ScriptEnded { id, ending } => cx.end_script(id, ending),
        }
        self.advance();
    }

    pub fn next_action(&mut self) -> Option<Action> {
        self.cx.actions.pop_front()
    }

    /// When [`Event::Woken`] is due, on the caller's clock.
    pub fn wake_at(&self) -> Millis {
        self.clock + self.cx.wake_at.saturating_sub(self.cx.now)
    }

    /// What follows `sentinel` on each line of the file.
    pub fn lines(&self) -> Vec<Words> {
        let Shared { id, epoch, settings, .. } = &self.cx;
        let groups = self.groups.values().map(Group::stored).collect();
        Stored { id: Some(id.clone()), epoch: *epoch, settings: settings.clone(), groups }.lines()
    }

    /// The fields of INFO's Sentinel section.
    pub fn info(&self) -> Vec<(String, String)> {
        let cx = &self.cx;
        let crashes =
            u8::from(cx.crashes_after_election) | u8::from(cx.crashes_after_promotion) << 1;
        let figures = [
            ("masters", self.groups.len() as i64),
            ("tilt", cx.tilt_since.is_some().into()),
            ("tilt_since_seconds", cx.tilt_since.map_or(-1, |it| (cx.now - it) as i64 / 1000)),
            ("total_tilt", self.tilts as i64),
            ("running_scripts", cx.scripts.running() as i64),
            ("scripts_queue_length", cx.scripts.queued() as i64),
            ("simulate_failure_flags", crashes.into()),
        ];
        let figures = figures.map(|(name, value)| (format!("sentinel_{name}"), value.to_string()));
        let groups = self.groups.values().enumerate().map(|(index, group)| {
            let status = match group.members[PRIMARY].is_down() {
                true if group.agreed_down_since.is_some() => "odown",
                true => "sdown",
                false => "ok",
            };
            let (name, address) = (&group.name, cx.shown(group.current_primary()));
            let (replicas, sentinels) = (group.count(Kind::Replica), group.count(Kind::Peer) + 1);
            let address = format!("{}:{}", address.host, address.port);
            let counts = format!("slaves={replicas},sentinels={sentinels}");
            (
                format!("master{index}"),
                format!("name={name},status={status},address={address},{counts}"),
            )
        });
        figures.into_iter().chain(groups).collect()
    }

    pub(crate) fn monitor(&mut self, stored: StoredGroup) {
        let group = Group::new(&mut self.cx, stored);
        self.groups.insert(group.serial, group);
    }

    pub(crate) fn hear(&mut self, hello: Hello) {
        if let Some(group) = self.groups.values_mut().find(|group| group.name == hello.group) {
            group.on_hello(&mut self.cx, hello);
        }
    }

    /// Has every group look again at what it can do.
    pub(crate) fn stir(&mut self) {
        self.groups.values_mut().for_each(Group::stir);
    }

    /// After a stall or a jump of the clock, silence says nothing about the others. So the sentinel
    /// goes into TILT, in which it watches but does not act.
    fn keep_time(&mut self, clock: Millis) {
        let passed = clock.checked_sub(mem::replace(&mut self.clock, clock));
        self.cx.now += passed.unwrap_or(0);
        let cx = &mut self.cx;
        if passed.is_none_or(|passed| passed > cx.periods.tilt_trigger) {
            cx.tilt_since = Some(cx.now);
            self.tilts += 1;
            cx.announce(Level::Warning, "+tilt", "#tilt mode entered".into(), b"");
            self.groups.values_mut().for_each(|group| group.on_tilt(cx));
        } else if cx.tilt_since.take_if(|since| cx.now >= *since + cx.periods.tilt).is_some() {
            cx.announce(Level::Warning, "-tilt", "#tilt mode exited".into(), b"");
            self.stir();
        }
    }

    fn advance(&mut self) {
        let cx = &mut self.cx;
        let mut earliest = cx.now + HEARTBEAT.min(cx.periods.tilt_trigger.div_ceil(4));
        for group in self.groups.values_mut() {
            if group.wake_at <= cx.now {
                cx.wake_at = Millis::MAX;
                group.advance(cx);
                group.wake_at = cx.wake_at;
            }
            earliest = earliest.min(group.wake_at);
        }
        cx.wake_at = earliest;
        cx.advance_scripts();
        if cx.begin_save() {
            let save = Action::Save(self.lines());
            self.cx.actions.push_back(save);
        }
    }
}
