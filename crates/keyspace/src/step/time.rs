//! A step's time.

use std::time::Duration;

use super::Step;
use super::changes::Observer;
use crate::clock::{NANOS_PER_MILLI, Now, unix_time};

impl<O: Observer> Step<O> {
    /// The time, which stands still for a whole command or transaction.
    #[inline(always)]
    pub fn now(&self) -> Now {
        self.state.now
    }

    /// The clock's last reading, in Unix nanoseconds.
    #[inline(always)]
    pub fn nanos(&self) -> u64 {
        self.state.nanos
    }

    /// When the running step began, in Unix nanoseconds.
    #[inline(always)]
    pub fn began_nanos(&self) -> u64 {
        self.state.began_nanos
    }

    /// Takes a new reading from the processor's counter, which is cheap enough for every command.
    #[inline(always)]
    pub fn read_clock(&mut self) -> u64 {
        self.state.nanos = self.state.clock.read();
        self.state.nanos
    }

    /// Sets the clock to the system's time, which the caller has just read.
    #[inline]
    pub fn set_clock(&mut self, unix_time: Duration) {
        self.state.clock.sync(unix_time);
        self.state.nanos = unix_time.as_nanos() as u64;
        self.freeze_time();
    }

    pub fn sync_clock(&mut self) {
        self.set_clock(unix_time());
    }

    /// Makes the last reading the time that the next command sees, with all that it runs.
    #[inline(always)]
    pub fn freeze_time(&mut self) {
        self.state.began_nanos = self.state.nanos;
        self.state.now = Now::at(self.state.nanos / NANOS_PER_MILLI, self.state.latest_due);
    }
}
