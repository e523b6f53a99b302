//! Adds up keys, one at a time.

use std::cmp::Reverse;

use regex::bytes::Regex;

use crate::habits::Habits;
use crate::prefixes::Prefixes;
use crate::report::{Group, Report, Totals};
use crate::text::shown;
use crate::top::Top;

/// Modules name their own types. Those past this many count as one.
const MAX_TYPES: usize = 64;

const SIZES: [(i64, &str); 10] = [
    (64, "up to 64 B"),
    (256, "up to 256 B"),
    (1 << 10, "up to 1 KB"),
    (4 << 10, "up to 4 KB"),
    (16 << 10, "up to 16 KB"),
    (64 << 10, "up to 64 KB"),
    (256 << 10, "up to 256 KB"),
    (1 << 20, "up to 1 MB"),
    (16 << 20, "up to 16 MB"),
    (i64::MAX, "over 16 MB"),
];

const HOUR: i64 = 3_600_000;
const LIFETIMES: [(i64, &str); 8] = [
    (0, "overdue"),
    (60_000, "within a minute"),
    (HOUR, "within an hour"),
    (24 * HOUR, "within a day"),
    (7 * 24 * HOUR, "within a week"),
    (30 * 24 * HOUR, "within 30 days"),
    (i64::MAX - 1, "later"),
    (i64::MAX, "never"),
];

pub struct Options {
    pub max_string_bytes: u64,
    pub max_elements: u64,
    pub max_name_bytes: u64,
    /// What every name should match.
    pub name_pattern: Option<Regex>,
    /// The bytes that end a prefix.
    pub separators: String,
    /// How many parts a prefix has at most.
    pub depth: usize,
    /// How many of the biggest keys are reported.
    pub top: usize,
    /// And how many prefixes.
    pub prefixes: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_string_bytes: 10 << 10,
            max_elements: 1000,
            max_name_bytes: 44,
            name_pattern: None,
            separators: ":".into(),
            depth: 4,
            top: 20,
            prefixes: 50,
        }
    }
}

pub struct Key<'a> {
    pub db: u32,
    pub name: &'a [u8],
    /// As TYPE names it.
    pub kind: &'a str,
    pub bytes: u64,
    /// The bytes of a string, or the elements of a collection.
    pub length: Option<u64>,
    pub ttl_ms: Option<i64>,
}

impl Key<'_> {
    pub(crate) fn totals(&self) -> Totals {
        Totals { keys: 1, bytes: self.bytes, keys_without_ttl: self.ttl_ms.is_none().into() }
    }
}

pub struct Analysis {
    options: Options,
    totals: Totals,
    types: Vec<(String, Totals)>,
    sizes: [Totals; SIZES.len()],
    lifetimes: [Totals; LIFETIMES.len()],
    biggest: Top,
    prefixes: Prefixes,
    habits: Habits,
    pub(crate) notes: Vec<String>,
}

fn count_within(bounds: &[(i64, &str)], value: i64, counts: &mut [Totals], totals: Totals) {
    counts[bounds.partition_point(|&(most, _)| most < value)].add(totals);
}

fn groups(bounds: &[(i64, &str)], counts: &[Totals]) -> Vec<Group> {
    let group = |(&(_, name), &totals): (&(i64, &str), _)| Group { name: name.into(), totals };
    bounds.iter().zip(counts).map(group).collect()
}

impl Analysis {
    pub fn new(options: Options) -> Self {
        Self {
            totals: Totals::default(),
            types: Vec::new(),
            sizes: Default::default(),
            lifetimes: Default::default(),
            biggest: Top::new(options.top),
            prefixes: Prefixes::new(options.separators.as_bytes(), options.depth),
            habits: Habits::new(),
            notes: Vec::new(),
            options,
        }
    }

    pub fn add(&mut self, key: &Key) {
        let totals = key.totals();
        self.totals.add(totals);
        self.totals_of_type(key.kind).add(totals);
        count_within(&SIZES, key.bytes.try_into().unwrap_or(i64::MAX), &mut self.sizes, totals);
        let lifetime = key.ttl_ms.map_or(i64::MAX, |ttl| ttl.min(i64::MAX - 1));
        count_within(&LIFETIMES, lifetime, &mut self.lifetimes, totals);
        self.biggest.offer(key.bytes, key);
        self.prefixes.add(key.name, totals);
        self.habits.add(key, &self.options);
    }

    fn totals_of_type(&mut self, kind: &str) -> &mut Totals {
        let index = self.types.iter().position(|(name, _)| name == kind).unwrap_or_else(|| {
            if self.types.len() <= MAX_TYPES {
                let name = if self.types.len() < MAX_TYPES { kind } else { "other" };
                self.types.push((name.into(), Totals::default()));
            }
            self.types.len() - 1
        });
        &mut self.types[index].1
    }

    pub fn finish(mut self, source: &[u8]) -> Report {
        self.types.sort_by_cached_key(|(name, totals)| (Reverse(totals.bytes), name.clone()));
        let group = |(name, totals): (String, _)| Group { name: shown(name.as_bytes()), totals };
        let prefixes = self.prefixes.finish(self.options.prefixes);
        if prefixes.iter().any(|prefix| prefix.is_lower_bound) {
            let note = "There were too many prefixes to follow, so some figures are lower bounds.";
            self.notes.push(note.into());
        }
        Report {
            source: shown(source),
            notes: self.notes,
            totals: self.totals,
            types: self.types.into_iter().map(group).collect(),
            sizes: groups(&SIZES, &self.sizes),
            expiry: groups(&LIFETIMES, &self.lifetimes),
            biggest: self.biggest.finish(),
            prefixes,
            findings: self.habits.finish(&self.options),
            cluster: Vec::new(),
        }
    }
}
