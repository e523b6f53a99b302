//! An outgoing connection that is made again whenever it is lost.

use std::collections::VecDeque;
use std::net::IpAddr;

use crate::address::Address;
use crate::io::{Action, LinkId, Millis, Words};
use crate::shared::Shared;

/// A link with this many replies outstanding is given up.
const MAX_PENDING: usize = 100;
/// The pause between attempts starts here, and doubles up to the period of pings.
const FIRST_PAUSE: Millis = 25;

/// What a reply will answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expected {
    Nothing,
    /// A command whose failure the operator must hear of.
    Success(&'static str),
    Pong,
    Info,
    Id,
    /// Of the primary of this configuration, and with a vote in this epoch unless that is 0.
    Opinion {
        config_epoch: u64,
        epoch: u64,
    },
}

#[derive(Default)]
pub(crate) struct Link {
    id: Option<LinkId>,
    attempted_at: Option<Millis>,
    /// Since the last that led to a reply.
    attempts: u32,
    pub open: Option<Open>,
}

pub(crate) struct Open {
    pub since: Millis,
    pub local_ip: IpAddr,
    pub heard_at: Millis,
    /// With the time at which each command was sent.
    pub pending: VecDeque<(Expected, Millis)>,
}

impl Link {
    pub fn is(&self, id: LinkId) -> bool {
        self.id == Some(id)
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn awaits(&self, expected: Expected) -> bool {
        self.open.iter().flat_map(|open| &open.pending).any(|(it, _)| *it == expected)
    }

    /// Makes an attempt if one is due, and gives up one that takes longer than `patience`.
    pub fn connect(&mut self, cx: &mut Shared, group: u64, to: &Address, patience: Millis) {
        if self.is_open() || to.port == 0 {
            return;
        }
        let pause = match self.id {
            Some(_) => patience,
            None => (FIRST_PAUSE << self.attempts.min(16)).min(cx.periods.ping),
        };
        if cx.is_due(&mut self.attempted_at, pause) {
            self.close(cx);
            let link = LinkId { group, serial: cx.serial() };
            self.id = Some(link);
            self.attempts = self.attempts.saturating_add(1);
            cx.look_up(to);
            cx.wake_by(cx.now + patience);
            cx.actions.push_back(Action::Connect { link, host: to.host.clone(), port: to.port });
        }
    }

    pub fn note_open(&mut self, now: Millis, local_ip: IpAddr) {
        self.open = Some(Open { since: now, local_ip, heard_at: now, pending: VecDeque::new() });
    }

    /// What the reply that has come answers, and when that was sent.
    pub fn note_reply(&mut self, now: Millis, is_error: bool) -> Option<(Expected, Millis)> {
        let open = self.open.as_mut()?;
        open.heard_at = now;
        if !is_error {
            self.attempts = 0;
        }
        open.pending.pop_front()
    }

    /// Whether it is of no more use, having been silent for `patience`. Connecting anew may mend
    /// a connection that a firewall has forgotten.
    pub fn is_stuck(&self, cx: &mut Shared, patience: Millis, expects_messages: bool) -> bool {
        let Some(open) = &self.open else { return false };
        let oldest = open.pending.front().map(|(_, sent_at)| open.heard_at.max(*sent_at));
        let waiting_since = oldest.or(expects_messages.then_some(open.heard_at));
        let not_before = open.since + cx.periods.least_link_age;
        open.pending.len() >= MAX_PENDING
            || waiting_since.is_some_and(|since| cx.has_come(not_before.max(since + patience)))
    }

    /// Does nothing unless it is open.
    pub fn send(&mut self, cx: &mut Shared, words: Words, expected: Expected) {
        if let (Some(link), Some(open)) = (self.id, &mut self.open) {
            open.pending.push_back((expected, cx.now));
            cx.actions.push_back(Action::Send { link, words });
        }
    }

    pub fn close(&mut self, cx: &mut Shared) {
        self.open = None;
        cx.actions.extend(self.id.take().map(|link| Action::Close { link }));
    }
}
