//! Small indexes for the targets of search to query.

use std::sync::Arc;

use search::{Document, Error, Fields, Host, Index, Notes, Result, Schema, Snapshot};

const HASH_SCHEMA: &str = "PAYLOAD_FIELD kind SCHEMA name TEXT WEIGHT 2 SORTABLE INDEXEMPTY about TEXT \
    PHONETIC dm:en kind TAG SORTABLE colors TAG INDEXMISSING INDEXEMPTY price NUMERIC made NUMERIC place GEO \
    v VECTOR HNSW 8 TYPE UINT8 DIM 2 DISTANCE_METRIC L2 M 2 w VECTOR FLAT 6 TYPE FLOAT16 DIM 1 DISTANCE_METRIC IP";
const JSON_SCHEMA: &str = "ON JSON SCHEMA $.name AS name TEXT $..about AS about TEXT $.kind AS kind TAG \
    $.colors[*] AS colors TAG INDEXMISSING $.price AS price NUMERIC SORTABLE $.place AS place GEO \
    $.v[*] AS v VECTOR HNSW 6 TYPE INT8 DIM 2 DISTANCE_METRIC COSINE";
const HASHES: [Hash; 3] = [
    Hash(
        "name=Red running shoes;about=light, quick and red;kind=Sport;colors=red,blue;price=59.5;place=2,48;v=aa;w=ab",
    ),
    Hash("name=;about=it runs in the rain 手机 a b c;colors=;price=-inf;made=1700000000;v=bd"),
    Hash("name=wi\\-fi x;kind=toys;price=0;made=1e18;place=116.4,39.9"),
];
const DOCUMENT: &[u8] =
    br#"{"name":"red x","a":[{"about":"a b"},{"about":"c"}],"kind":true,"colors":["red"],"price":[1,2.5],"v":[[1,2],[0,0]]}"#;
/// A request may look at the clock this often.
const CHECKS: usize = 200;

/// `name=value`, with semicolons between.
struct Hash(&'static str);

impl Hash {
    fn pairs(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.0.split(';').filter_map(|field| field.split_once('='))
    }
}

impl Fields for Hash {
    fn get(&self, name: &[u8]) -> Option<(&[u8], Option<u64>)> {
        self.pairs().find(|(own, _)| own.as_bytes() == name).map(|(_, it)| (it.as_bytes(), None))
    }

    fn for_each(&self, visit: &mut dyn FnMut(&[u8], &[u8])) {
        self.pairs().for_each(|(name, value)| visit(name.as_bytes(), value.as_bytes()));
    }
}

/// A key is two bytes, of which the first picks the hash.
pub struct Keys {
    is_json: bool,
    checks: usize,
}

impl Keys {
    pub fn of(schema: &Schema) -> Self {
        Self { is_json: schema.is_json, checks: 0 }
    }
}

impl Host for Keys {
    fn check_time(&mut self) -> Result {
        self.checks += 1;
        if self.checks > CHECKS { Err(Error::timed_out()) } else { Ok(()) }
    }

    fn expect_long(&mut self) -> Result {
        self.check_time()
    }

    fn read(&mut self, key: &[u8], visit: &mut dyn FnMut(Document)) {
        match key[1] {
            _ if self.is_json => visit(Document::Json(&json::Value::parse(DOCUMENT).unwrap())),
            // These have changed since they were indexed.
            1 => visit(Document::Hash(&HASHES[0])),
            _ => visit(Document::Hash(&HASHES[usize::from(key[0])])),
        }
    }
}

/// An index of two parts, the first with `copies` of each document but for one that is deleted. Only the
/// first one's vectors are linked.
pub fn indexed(schema: &Arc<Schema>, copies: u8) -> Arc<Snapshot> {
    let (index, mut notes, root) =
        (Index::default(), Notes::default(), json::Value::parse(DOCUMENT).unwrap());
    for numbers in [2..2 + copies, 0..2] {
        for (hash, number) in HASHES.iter().zip(0..) {
            for key in numbers.clone().map(|copy| [number, copy]) {
                match schema.is_json {
                    true => notes.add_json(&key, &root, None),
                    false => notes.add_hash(&key, hash, None, schema),
                }
            }
        }
        if numbers.start == 0 {
            notes.add_deletion(&[0, 2]);
        }
        index.note(schema, &mut notes);
        index.index_any_batch();
        while numbers.start > 0 && index.tend_graph(1) {}
    }
    index.snapshot()
}

pub fn words(data: &[u8]) -> Vec<&[u8]> {
    data.split(|&byte| byte == b'\n').collect()
}

thread_local! {
    static SHOPS: [(Arc<Schema>, Arc<Snapshot>); 2] = [(HASH_SCHEMA, 70), (JSON_SCHEMA, 1)].map(|(text, copies)| {
        let schema = Arc::new(Schema::parse(&Vec::from_iter(text.split(' ').map(str::as_bytes))).unwrap());
        (Arc::clone(&schema), indexed(&schema, copies))
    });
}

/// Runs `work` on the index of hashes and on that of JSON documents.
pub fn with_each(work: impl Fn(&Arc<Schema>, &Arc<Snapshot>)) {
    SHOPS.with(|shops| shops.iter().for_each(|(schema, snapshot)| work(schema, snapshot)));
}
