//! The tree of prefixes, in bounded memory.
//!
//! When the tree is full, its lighter half is forgotten. A prefix that comes after that is weighed
//! as if it had been the heaviest of those, so one that is heavy in the end is always there.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::report::{Prefix, Totals};
use crate::text::shown;

const MAX_NODES: usize = 100_000;
/// A longer part of a name counts as an id.
const MAX_PART_BYTES: usize = 128;
/// Shorter runs of hexadecimal digits are often words, such as `feed` or `db2`.
const LEAST_HEX_ID: usize = 12;

#[derive(Default)]
struct Node {
    totals: Totals,
    /// The most bytes that it may have had before it was made.
    missed: u64,
    /// The greatest weight of a child that has been forgotten.
    forgotten: u64,
    /// By the next part of the name, with its separator.
    children: HashMap<Box<[u8]>, Node>,
}

pub(crate) struct Prefixes {
    root: Node,
    nodes: usize,
    max_nodes: usize,
    max_depth: usize,
    /// For each byte that is a separator, what an id that ends with it is folded to.
    folded: [Option<[u8; 2]>; 256],
}

/// Whether a part of a name is a number, a UUID or a hash.
fn is_id(part: &[u8]) -> bool {
    let part = part.strip_prefix(b"{").unwrap_or(part);
    let part = part.strip_suffix(b"}").unwrap_or(part);
    let is_hex = || part.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-');
    !part.is_empty() && part.iter().all(u8::is_ascii_digit)
        || part.len() > MAX_PART_BYTES
        || part.len() >= LEAST_HEX_ID && is_hex()
}

impl Node {
    /// Never more than its parent's, and never 0.
    fn weight(&self) -> u64 {
        self.totals.bytes.max(1).saturating_add(self.missed)
    }

    /// Returns the number of nodes that it has made.
    fn add<'a>(&mut self, mut parts: impl Iterator<Item = &'a [u8]>, totals: Totals) -> usize {
        self.totals.add(totals);
        let Some(part) = parts.next() else { return 0 };
        if let Some(child) = self.children.get_mut(part) {
            return child.add(parts, totals);
        }
        let child = Self { missed: self.forgotten, forgotten: self.forgotten, ..Self::default() };
        1 + self.children.entry(part.into()).or_insert(child).add(parts, totals)
    }

    fn collect_weights(&self, weights: &mut Vec<u64>) {
        for child in self.children.values() {
            weights.push(child.weight());
            child.collect_weights(weights);
        }
    }

    /// Returns the number of nodes that are left within it.
    fn forget_up_to(&mut self, weight: u64) -> usize {
        for (_, child) in self.children.extract_if(|_, child| child.weight() <= weight) {
            self.forgotten = self.forgotten.max(child.weight());
        }
        self.children.shrink_to_fit();
        self.children.values_mut().map(|child| 1 + child.forget_up_to(weight)).sum()
    }

    /// Each with its depth and its last part.
    fn list<'a>(&'a self, depth: usize, all: &mut Vec<(usize, &'a [u8], &'a Self)>) {
        let mut children: Vec<_> = self.children.iter().collect();
        children.sort_by_key(|&(part, child)| (Reverse(child.totals.bytes), part));
        for (part, child) in children {
            all.push((depth, part, child));
            child.list(depth + 1, all);
        }
    }
}

impl Prefixes {
    pub fn new(separators: &[u8], max_depth: usize) -> Self {
        let fold = |byte: u8| separators.contains(&byte).then_some([b'*', byte]);
        let folded = std::array::from_fn(|byte| fold(byte as u8));
        Self { root: Node::default(), nodes: 0, max_nodes: MAX_NODES, max_depth, folded }
    }

    pub fn add(&mut self, name: &[u8], totals: Totals) {
        let folded = |byte: &u8| self.folded[usize::from(*byte)].as_ref();
        let parts = name.split_inclusive(|byte| folded(byte).is_some());
        let parts = parts.scan(false, |follows_id, part| {
            let (last, body) = part.split_last()?;
            // The last part tells a kind of key only after an id, as in `user:7:cart`.
            let Some(star) = folded(last) else {
                return (*follows_id && !is_id(part)).then_some(part);
            };
            *follows_id = is_id(body);
            Some(if *follows_id { &star[..] } else { part })
        });
        self.nodes += self.root.add(parts.take(self.max_depth), totals);
        if self.nodes > self.max_nodes {
            let mut weights = Vec::with_capacity(self.nodes);
            self.root.collect_weights(&mut weights);
            let median = *weights.select_nth_unstable(self.nodes / 2).1;
            self.nodes = self.root.forget_up_to(median);
        }
    }

    /// The largest. A parent is no smaller than its child and comes first, so they form a tree.
    pub fn finish(&self, most: usize) -> Vec<Prefix> {
        let mut all = Vec::new();
        self.root.list(1, &mut all);
        let mut chosen: Vec<_> = (0..all.len()).collect();
        chosen.sort_by_key(|&index| Reverse(all[index].2.totals.bytes));
        chosen.truncate(most);
        chosen.sort();
        let mut path = Vec::new();
        let listed = chosen.into_iter().map(|index| {
            let (depth, part, &Node { totals, missed, .. }) = all[index];
            path.truncate(depth - 1);
            path.push(part);
            Prefix { name: shown(&path.concat()), depth, totals, is_lower_bound: missed > 0 }
        });
        listed.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(bytes: u64) -> Totals {
        Totals { keys: 1, bytes, keys_without_ttl: 1 }
    }

    #[test]
    fn ids_are_folded_and_a_last_part_counts_only_after_one() {
        let mut tree = Prefixes::new(b":/", 3);
        let uuid = "u:123e4567-e89b-12d3-a456-426614174000:feed:a:b";
        for name in ["u:1:feed:x", "u:{22}:cart", uuid, "u:db2/x", "plain", "", "u:x"] {
            tree.add(name.as_bytes(), one(10));
        }
        let listed = |most| tree.finish(most).into_iter().map(|it| (it.name, it.totals.keys));
        let expected = [("u:", 5), ("u:*:", 3), ("u:*:feed:", 2), ("u:*:cart", 1), ("u:db2/", 1)];
        let expected = expected.map(|(name, keys)| (name.to_owned(), keys));
        assert_eq!(listed(9).collect::<Vec<_>>(), expected);
        assert_eq!(listed(2).collect::<Vec<_>>(), expected[..2]);
    }

    #[test]
    fn heavy_prefixes_are_found_among_countless_light_ones() {
        for seed in 0..10 {
            let (mut rng, mut model) = (fastrand::Rng::with_seed(seed), HashMap::new());
            let mut tree = Prefixes { max_nodes: 200, ..Prefixes::new(b":", 2) };
            for step in 0..5000 {
                let [first, second] = [0, 1].map(|_| match rng.u8(..10) {
                    0..2 => "early:".to_owned(),
                    2..6 if step > 3000 => "late:".to_owned(),
                    _ => format!("x{}:", rng.u32(..3000)),
                });
                let (both, totals) = (format!("{first}{second}"), one(rng.u64(1..100)));
                tree.add(format!("{both}key").as_bytes(), totals);
                for prefix in [first, both] {
                    model.entry(prefix).or_insert(Totals::default()).add(totals);
                }
                assert!(tree.nodes <= 200);
            }
            let found = tree.finish(usize::MAX);
            assert_eq!(found.len(), tree.nodes);
            for it in &found {
                let truth = model[&it.name];
                assert!(it.totals == truth || it.is_lower_bound && it.totals.bytes < truth.bytes);
            }
            for name in ["early:", "late:", "late:late:"] {
                let bytes = found.iter().find(|it| it.name == name).unwrap().totals.bytes;
                assert!(bytes * 10 > model[name].bytes * 9, "{name} with seed {seed}");
            }
        }
    }
}
