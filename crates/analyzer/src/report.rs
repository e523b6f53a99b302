//! The outcome of an analysis. These names are those of the JSON format.

use serde::Serialize;

use crate::live::Node;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Totals {
    pub keys: u64,
    pub bytes: u64,
    pub keys_without_ttl: u64,
}

impl Totals {
    pub(crate) fn add(&mut self, other: Self) {
        self.keys += other.keys;
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.keys_without_ttl += other.keys_without_ttl;
    }
}

/// The keys of one type, size or time to live.
#[derive(Debug, Serialize)]
pub struct Group {
    pub name: String,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Debug, Serialize)]
pub struct Prefix {
    pub name: String,
    /// From 1.
    pub depth: usize,
    #[serde(flatten)]
    pub totals: Totals,
    /// Some of its first keys may have been counted only in its parent.
    pub is_lower_bound: bool,
}

#[derive(Debug, Serialize)]
pub struct ListedKey {
    pub db: u32,
    pub name: String,
    /// Of the whole name, which `name` may be only the start of.
    pub name_bytes: usize,
    pub r#type: String,
    pub bytes: u64,
    /// The bytes of a string, or the elements of a collection.
    pub length: Option<u64>,
    pub ttl_ms: Option<i64>,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub id: &'static str,
    pub title: String,
    pub advice: &'static str,
    #[serde(flatten)]
    pub totals: Totals,
    pub examples: Vec<ListedKey>,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub source: String,
    /// What a reader must know of how the figures came about.
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub totals: Totals,
    pub types: Vec<Group>,
    pub sizes: Vec<Group>,
    pub expiry: Vec<Group>,
    pub biggest: Vec<ListedKey>,
    /// A tree: each is followed by those within it, the largest first.
    pub prefixes: Vec<Prefix>,
    pub findings: Vec<Finding>,
    /// Empty unless the source is a cluster.
    pub cluster: Vec<Node>,
}
