//! Comparing the two sides key by key, while the source takes writes or after it has stopped.
//!
//! A key that differs is copied again, so a comparison that ends leaves both sides equal.

use std::collections::HashSet;
use std::time::{Duration, UNIX_EPOCH};

use keyspace::Digest;
use store::{Entry, Stream, StreamId};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Mover;
use super::doubts::KeyInDb;
use super::fetch::{Dumped, scan};
use crate::error::{Result, quoted};

/// A key whose deadline is no further off may have been read before it on one side, and after it on
/// the other.
const NEAR: Duration = Duration::from_secs(5);
/// The version and the checksum at the end of a payload.
const FOOTER_LEN: usize = 10;

#[derive(Default)]
pub struct Comparison {
    /// How many keys differed, though no write and no deadline came between the two reads.
    pub drifted: u64,
    pub example: Option<String>,
}

impl Comparison {
    pub fn merge(mut self, other: Self) -> Self {
        self.drifted += other.drifted;
        self.example = self.example.or(other.example);
        self
    }
}

impl Mover<'_> {
    /// Compares every key of the shard.
    pub fn compare_source_keys(&mut self) -> Result<Comparison> {
        let mut outcome = Comparison::default();
        self.scan_source(|mover, keys| mover.compare(keys, &mut outcome))?;
        Ok(outcome)
    }

    /// Compares every key of the target that belongs to the shard, to find those that are too many.
    pub fn compare_target_keys(&mut self) -> Result<Comparison> {
        let (target, mut outcome) = (self.job.target, Comparison::default());
        for shard in 0..target.shards.len() {
            for (db, ..) in self.ask_target(shard, |server| server.info("keyspace"))?.databases() {
                let mut cursor = String::from("0");
                loop {
                    let count = self.portion.keys;
                    let (next, mut keys) = self.ask_target(shard, |server| {
                        scan(server, target.databases, (db, &cursor), count)
                    })?;
                    keys.retain(|key| self.owns(&key.name));
                    keys.chunks(count).try_for_each(|keys| self.compare(keys, &mut outcome))?;
                    self.job.count_keys(keys.len());
                    if next == "0" {
                        break;
                    }
                    cursor = next;
                }
            }
        }
        Ok(outcome)
    }

    /// Compares the keys that may have changed without a word in the stream.
    pub fn compare_vector_sets(&mut self) -> Result<Comparison> {
        let mut keys: Vec<_> = self.vector_sets.iter().cloned().collect();
        keys.sort();
        let mut outcome = Comparison::default();
        // The portion has followed the sizes of all keys, and these are often the largest.
        self.portion = Default::default();
        for mut rest in keys.chunk_by(|a, b| a.db == b.db) {
            while let Some(some @ [_, ..]) = rest.split_off(..rest.len().min(self.portion.keys)) {
                self.compare(some, &mut outcome)?;
            }
        }
        Ok(outcome)
    }

    /// The keys are of one database.
    fn compare(&mut self, keys: &[KeyInDb], outcome: &mut Comparison) -> Result<()> {
        let originals = self.dump_source(keys)?;
        // This makes the target at least as new as what was just read.
        self.changed = Some(HashSet::new());
        self.apply_up_to_now()?;
        let changed = self.changed.take().unwrap_or_default();
        let copies = self.dump_target(keys)?;
        for ((key, original), copy) in keys.iter().zip(originals).zip(copies) {
            let is_equal = match (&original, &copy) {
                (Some(original), Some(copy)) => are_equal(&key.name, original, copy)?,
                _ => original.is_none() && copy.is_none(),
            };
            if is_equal || self.doubts.is_in_doubt(key.db, &key.name) {
                continue;
            }
            self.doubts.doubt(key.clone());
            let is_near =
                [original, copy].iter().flatten().any(|it| has_near_deadline(&key.name, it));
            if !is_near && !changed.contains(key) {
                outcome.drifted += 1;
                outcome.example.get_or_insert_with(|| quoted(&key.name));
            }
        }
        self.repair()
    }
}

fn has_near_deadline(name: &[u8], value: &Dumped) -> bool {
    let soon = (UNIX_EPOCH.elapsed().unwrap_or_default() + NEAR).as_millis() as u64;
    let of_member = value.restore(name).ok().and_then(|entry| entry.next_deadline());
    value.deadline.into_iter().chain(of_member).any(|deadline| deadline < soon)
}

fn are_equal(name: &[u8], original: &Dumped, copy: &Dumped) -> Result<bool> {
    let [first, second] =
        [original, copy].map(|it| &it.payload[..it.payload.len().saturating_sub(FOOTER_LEN)]);
    if original.deadline != copy.deadline || first == second {
        return Ok(original.deadline == copy.deadline);
    }
    // Two servers may encode one value differently.
    let print = |value: &Dumped| value.entry(name).map(|entry| fingerprint(&entry));
    Ok(print(original)? == print(copy)?)
}

/// DEBUG DIGEST's hash, and one of what that leaves out.
fn fingerprint(entry: &Entry) -> (Digest, u64) {
    let mut rest = 0;
    if entry.has_timed_members() {
        entry.for_each_member_deadline(|name, deadline| {
            rest ^= xxh3_64_with_seed(name, deadline.unwrap_or(0));
        });
    }
    if let Some(stream) = entry.get::<Stream>() {
        rest = xxh3_64(stream.entries().history().last_id.to_string().as_bytes());
        for (name, group) in stream.groups() {
            let seed = xxh3_64(name);
            rest ^= xxh3_64_with_seed(group.last_delivered.to_string().as_bytes(), seed);
            for (id, pending) in group.pending_range(StreamId::MIN..=StreamId::MAX) {
                let owner = pending.owner.map(|owner| group.consumer(owner).name());
                let words = [id.to_string().as_bytes(), b" ", owner.unwrap_or_default()].concat();
                rest ^= xxh3_64_with_seed(&words, seed);
            }
        }
    }
    (Digest::of_value(entry), rest)
}
