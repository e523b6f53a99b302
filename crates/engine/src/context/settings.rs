//! A client's copies of the settings, the restrictions and its user. One load tells whether they are
//! still current.

use std::sync::Arc;

use keyspace::{NANOS_PER_MILLI, Source};

use super::Context;
use crate::command::ChannelKind;
use crate::command::flags::{SILENCES, WRITE};
use crate::diagnostics::slot_stats::SlotStats;

impl Context<'_> {
    #[inline(always)]
    pub(crate) fn has_current_settings(&self) -> bool {
        self.client.settings_version == self.step.keyspace().version()
    }

    #[inline(always)]
    pub fn refresh_settings(&mut self) {
        if !self.has_current_settings() {
            self.take_up_settings();
        }
    }

    #[cold]
    pub(crate) fn take_up_settings(&mut self) {
        let client = &mut *self.client;
        // The version is read first, so that a change in between is found at the next look.
        client.settings_version = self.engine.keyspace.version();
        self.step.refresh_settings();
        *self.config = Arc::clone(self.step.config());
        if !client.renew_login() && !client.closing {
            client.handle.kill();
        }

        client.restrictions = self.engine.restrictions();
        client.routing = client.restrictions.routing.0.clone();
        if client.routing.is_some() && !client.subscriptions[ChannelKind::Shard as usize].is_empty()
        {
            client.handle.signal();
        }
        client.is_restricted = client.restrictions.are_general(self.config);
        let is_replica = client.restrictions.replica.is_some();
        client.is_restricted |= is_replica && client.follows_redirects;
        client.checked_flags = SILENCES | if is_replica { WRITE } else { 0 };

        client.is_monitored = self.engine.monitors.is_watched();
        let is_load = !client.handle.origin.is_console;
        client.tracks_hot_keys =
            is_load && self.engine.hot_keys.is_active(self.step.worker()) == Some(true);
        client.counts_slots =
            is_load && ["cpu", "net"].iter().any(|it| SlotStats::is_enabled(self.config, it));
        let sizes =
            [self.config.commandlog_request_larger_than, self.config.commandlog_reply_larger_than];
        let sizes = sizes.into_iter().filter_map(|size| usize::try_from(size).ok());
        client.observed_bytes = sizes.min().unwrap_or(usize::MAX);
        client.keeps_histograms = is_load && self.config.latency_tracking;
        let hard = self.config.client_output_buffer_limit.normal.hard;
        self.reply.set_limit((hard > 0 && self.step.source() == Source::Client).then_some(hard));
        self.review_what_is_observed();
    }

    /// From now on, a replica answers this client's reads and writes with REDIRECT.
    pub fn follow_redirects(&mut self) {
        self.client.follows_redirects = true;
        self.client.is_restricted |= self.client.restrictions.replica.is_some();
        self.client.handle.profile.lock().follows_redirects = true;
    }

    /// Works out how long a command must take for anything but the counters to hear of it.
    pub(crate) fn review_what_is_observed(&mut self) {
        let latency_nanos = match self.config.latency_monitor_threshold {
            0 => u64::MAX,
            millis => millis.saturating_mul(NANOS_PER_MILLI),
        };
        let observes_all = self.client.is_monitored
            || self.client.tracks_hot_keys
            || self.client.counts_slots
            || self.client.tracker.is_some();
        self.client.observed_nanos =
            if observes_all { 0 } else { self.slow_nanos().min(latency_nanos) };
    }

    /// How long a command must take to get into the slow log.
    pub(crate) fn slow_nanos(&self) -> u64 {
        let micros = u64::try_from(self.config.slowlog_log_slower_than);
        micros.map_or(u64::MAX, |micros| micros.saturating_mul(1000))
    }
}
