//! The 24 bits in which an entry records its use: the second of the last one, or under an LFU
//! policy the minute of the last one and a logarithmic count.

use config::Config;
use rdb::Usage;

use crate::clock::Now;

const CLOCK_MASK: u32 = (1 << 24) - 1;
/// A new key starts above zero, so that it is not the first to be evicted.
const INITIAL_FREQUENCY: u32 = 5;

#[derive(Clone, Copy)]
pub enum Access {
    Recency,
    /// As `Recency`, but only a change counts as a use.
    Change,
    Frequency {
        log_factor: u64,
        decay_minutes: u64,
    },
}

impl Access {
    pub fn of(config: &Config) -> Self {
        if config.maxmemory_policy.counts_frequency() {
            let (log_factor, decay_minutes) = (config.lfu_log_factor, config.lfu_decay_time);
            Self::Frequency { log_factor: log_factor.into(), decay_minutes: decay_minutes.into() }
        } else if config.maxmemory_policy.goes_by_change() {
            Self::Change
        } else {
            Self::Recency
        }
    }

    /// The clock of a new entry.
    #[inline]
    pub fn initial(self, now: Now) -> u32 {
        match self {
            Self::Recency | Self::Change => second(now),
            Self::Frequency { .. } => minute(now) << 8 | INITIAL_FREQUENCY,
        }
    }

    /// The clock after a use.
    #[inline(always)]
    pub fn touched(self, clock: u32, now: Now) -> u32 {
        match self {
            Self::Recency => second(now),
            Self::Change => clock,
            Self::Frequency { log_factor, .. } => self.counted(clock, now, log_factor),
        }
    }

    #[inline(never)]
    fn counted(self, clock: u32, now: Now, log_factor: u64) -> u32 {
        let frequency = self.frequency(clock, now).unwrap_or(0);
        let odds = u64::from(frequency.saturating_sub(INITIAL_FREQUENCY)) * log_factor;
        minute(now) << 8 | (frequency + u32::from(fastrand::u64(..=odds) == 0)).min(255)
    }

    /// What a file records of a clock.
    pub fn usage(self, clock: u32, now: Now) -> Option<Usage> {
        let idle = self.idle_seconds(clock, now).map(|seconds| Usage::IdleSeconds(seconds.into()));
        idle.or(self.frequency(clock, now).map(|frequency| Usage::Frequency(frequency as u8)))
    }

    /// The clock of an entry that comes from a file or from RESTORE.
    #[inline]
    pub fn restored(self, usage: Option<Usage>, now: Now) -> u32 {
        match (self, usage) {
            (Self::Recency | Self::Change, Some(Usage::IdleSeconds(idle))) => {
                second(now).wrapping_sub(idle.min(CLOCK_MASK.into()) as u32) & CLOCK_MASK
            }
            (Self::Frequency { .. }, Some(Usage::Frequency(frequency))) => {
                minute(now) << 8 | u32::from(frequency)
            }
            _ => self.initial(now),
        }
    }

    pub fn idle_seconds(self, clock: u32, now: Now) -> Option<u32> {
        matches!(self, Self::Recency | Self::Change)
            .then(|| second(now).wrapping_sub(clock) & CLOCK_MASK)
    }

    /// The higher, the sooner the key should be evicted.
    pub fn coldness(self, clock: u32, now: Now) -> u64 {
        let idle_minutes = minute(now).wrapping_sub(clock >> 8) & 0xffff;
        let rarity = self.frequency(clock, now).map(|count| (255 - count) << 16 | idle_minutes);
        rarity.or(self.idle_seconds(clock, now)).map_or(0, u64::from)
    }

    pub fn frequency(self, clock: u32, now: Now) -> Option<u32> {
        let Self::Frequency { decay_minutes, .. } = self else { return None };
        let idle_minutes = minute(now).wrapping_sub(clock >> 8) & 0xffff;
        let decay = u64::from(idle_minutes).checked_div(decay_minutes).unwrap_or(0);
        Some((clock & 0xff).saturating_sub(decay as u32))
    }
}

#[inline(always)]
fn second(now: Now) -> u32 {
    (now.0 / 1000) as u32 & CLOCK_MASK
}

fn minute(now: Now) -> u32 {
    (now.0 / 60_000) as u32 & 0xffff
}
