//! The few keys that measure the most, whatever order they come in.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::analysis::Key;
use crate::report::ListedKey;
use crate::text::{shown, start_of};

const MAX_NAME_BYTES: usize = 1024;

pub(crate) struct Top {
    most: usize,
    keys: BTreeMap<(Reverse<u64>, Vec<u8>, u32), ListedKey>,
}

impl Top {
    pub fn new(most: usize) -> Self {
        Self { most, keys: BTreeMap::new() }
    }

    pub fn offer(&mut self, measure: u64, key: &Key) {
        let name = start_of(key.name, MAX_NAME_BYTES);
        let is_behind = |((least, last, db), _): (&(_, Vec<u8>, u32), _)| {
            (Reverse(measure), name, key.db) >= (*least, last, *db)
        };
        if self.keys.len() == self.most && self.keys.last_key_value().is_none_or(is_behind) {
            return;
        }
        let listed = ListedKey {
            db: key.db,
            name: shown(name) + if name.len() < key.name.len() { "…" } else { "" },
            name_bytes: key.name.len(),
            r#type: shown(key.kind.as_bytes()),
            bytes: key.bytes,
            length: key.length,
            ttl_ms: key.ttl_ms,
        };
        self.keys.insert((Reverse(measure), name.to_vec(), key.db), listed);
        if self.keys.len() > self.most {
            self.keys.pop_last();
        }
    }

    pub fn finish(self) -> Vec<ListedKey> {
        self.keys.into_values().collect()
    }
}
