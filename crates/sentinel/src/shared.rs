//! What all the groups of one sentinel share.

use std::collections::VecDeque;

use crate::address::Names;
use crate::disk::Disk;
use crate::io::{Action, Level, Millis, words};
use crate::machine::Identity;
use crate::scripts::Scripts;
use crate::settings::{Periods, Settings};

/// The largest that the protocol can carry.
pub(crate) const LAST_EPOCH: u64 = i64::MAX as u64;

pub(crate) struct Shared {
    /// Since the start. It never goes back.
    pub now: Millis,
    /// The earliest moment that [`Self::wake_by`] has been given.
    pub wake_at: Millis,
    pub actions: VecDeque<Action>,
    pub id: String,
    pub identity: Identity,
    pub epoch: u64,
    pub settings: Settings,
    pub periods: Periods,
    pub tilt_since: Option<Millis>,
    pub crashes_after_election: bool,
    pub crashes_after_promotion: bool,
    pub names: Names,
    pub disk: Disk,
    pub scripts: Scripts,
    pub random: fastrand::Rng,
    pub last_serial: u64,
}

impl Shared {
    /// Has the caller run again at this moment, if that is still to come.
    pub fn wake_by(&mut self, moment: Millis) {
        if moment > self.now {
            self.wake_at = self.wake_at.min(moment);
        }
    }

    /// Whether it is that late. If not, the caller will be run again when it is.
    pub fn has_come(&mut self, moment: Millis) -> bool {
        self.wake_by(moment);
        moment <= self.now
    }

    /// Whether something that is done once a period is due. If so, it counts as done now.
    pub fn is_due(&mut self, last: &mut Option<Millis>, period: Millis) -> bool {
        let is_due = last.is_none_or(|last| self.has_come(last + period));
        if is_due {
            *last = Some(self.now);
            self.wake_by(self.now + period);
        }
        is_due
    }

    pub fn serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    pub fn log(&mut self, level: Level, text: String) {
        self.actions.push_back(Action::Log { level, text });
    }

    pub fn warn(&mut self, text: String) {
        self.log(Level::Warning, text);
    }

    /// `script` is the notification script of the group concerned, or empty.
    pub fn announce(&mut self, level: Level, event: &'static str, detail: String, script: &[u8]) {
        if level == Level::Warning {
            self.schedule_script(script, words([event, &detail]));
        }
        self.actions.push_back(Action::Announce { level, event, detail });
    }
}
