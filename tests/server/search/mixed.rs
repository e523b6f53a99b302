//! Every kind of write, on four workers at once, with each query compared with a scan of the keys.
//!
//! Each client has keys of its own. So it knows exactly which of those must be found,
//! while the others keep the same indexes busy.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use fastrand::Rng;

use super::{found, server};
use crate::support::{Client, Frame, wait_until};

const CLIENTS: u64 = 4;
const KEYS: usize = 24;
const WORDS: [&str; 6] = ["red", "blue", "wood", "steel", "soft", "stone"];
const INDEXES: &str = "
    FT.CREATE hashes PREFIX 1 in: SCHEMA t TEXT NOSTEM g TAG n NUMERIC SORTABLE v VECTOR HNSW 6 TYPE UINT8 DIM 1 DISTANCE_METRIC L2
    FT.CREATE documents ON JSON PREFIX 1 in: SCHEMA $.t AS t TEXT NOSTEM $.g[*] AS g TAG $.n AS n NUMERIC $.v[*] AS v VECTOR HNSW 6 TYPE UINT8 DIM 1 DISTANCE_METRIC L2
";

#[derive(Default)]
struct Document {
    text: Vec<String>,
    tags: Vec<String>,
    number: Option<i64>,
    /// Each is one byte.
    vectors: Vec<u8>,
}

/// Says whether a query matches a document.
type Test = Box<dyn Fn(&Document) -> bool>;

struct Writer {
    client: Client,
    rng: Rng,
    id: u64,
}

impl Writer {
    /// One in five is outside the indexes' prefix.
    fn key_at(&self, number: usize) -> String {
        format!("{}:{}:{number}", if number.is_multiple_of(5) { "out" } else { "in" }, self.id)
    }

    fn key(&mut self) -> String {
        let number = self.rng.usize(..KEYS);
        self.key_at(number)
    }

    fn word(&mut self) -> &'static str {
        WORDS[self.rng.usize(..WORDS.len())]
    }

    /// It may fail, as for a key of another type.
    fn command(&mut self) -> String {
        let (key, other, a, b, n) =
            (self.key(), self.key(), self.word(), self.word(), self.rng.i64(0..20));
        let [v, w] = [self.rng.lowercase(), self.rng.lowercase()];
        let vectors = [[v as u8], [w as u8]];
        match self.rng.usize(..24) {
            0..4 => format!("HSET {key} t '{a} {b}' g {b},{a} n {n} v {v}"),
            4..7 => format!(
                r#"JSON.SET {key} $ '{{"t":"{a} {b}","g":["{b}"],"n":{n},"v":{vectors:?}}}'"#
            ),
            7 => format!("HINCRBY {key} {} 3", ["n", "unindexed"][n as usize % 2]),
            8 => format!("HDEL {key} {}", ["t", "g v", "n", "t g n v unindexed"][n as usize % 4]),
            9 => format!("HSET {key} n {a}"),
            10 => format!("HSETEX {key} EX 10000 FIELDS 1 t {a}"),
            11 => format!("HPEXPIREAT {key} 1 FIELDS 1 g"),
            12 => format!(r#"JSON.ARRAPPEND {key} $.g '"{a}"'"#),
            13 => format!(r#"JSON.MERGE {key} $ '{{"t":null,"n":{n}}}'"#),
            14 => format!("JSON.NUMINCRBY {key} $.n 1"),
            15 => format!("RENAME {key} {other}"),
            16 => format!("COPY {key} {other} REPLACE"),
            17 => format!("{} {key}", ["DEL", "UNLINK"][n as usize % 2]),
            18 => format!("SET {key} {a} PXAT {}", [1, i64::MAX / 2][usize::from(n == 0)]),
            19 => format!("EXPIRE {key} {}", [-1, 10_000][n as usize % 2]),
            20 => format!("MOVE {key} 1"),
            21 => format!("EVAL \"return redis.call('HSET', ARGV[1], 'g', ARGV[2])\" 0 {key} {a}"),
            22 => format!(
                "EVAL \"return redis.call('RESTORE', KEYS[2], 0, redis.call('DUMP', KEYS[1]), 'REPLACE')\" 2 {key} {other}"
            ),
            _ => format!("HGETDEL {key} FIELDS 1 t"),
        }
    }

    fn write(&mut self) {
        let mut commands: Vec<_> = (0..self.rng.usize(1..5)).map(|_| self.command()).collect();
        if self.rng.usize(..4) == 0 {
            commands = [vec!["MULTI".into()], commands, vec!["EXEC".into()]].concat();
        }
        // These come due at once, and the timer or any reader may be the first to notice.
        let is_timed = self.rng.usize(..8) == 0;
        if is_timed {
            let (key, other, id) = (self.key(), self.key(), self.id);
            commands
                .extend([format!("PEXPIRE {key} 2"), format!("HPEXPIRE {other} 2 FIELDS 2 t v")]);
            commands.push(format!("SET clock:{id} 1 PX 2"));
        }
        self.client.pipeline(commands);
        wait_until(|| {
            !is_timed || self.client.call(&format!("EXISTS clock:{}", self.id)).integer() == 0
        });
    }

    /// The documents among its keys, by index.
    fn scan(&mut self) -> [BTreeMap<String, Document>; 2] {
        let keys: Vec<_> =
            (0..KEYS).map(|at| self.key_at(at)).filter(|key| key.starts_with("in")).collect();
        let hashes = self.client.pipeline(keys.iter().map(|key| format!("HGETALL {key}")));
        let documents = self.client.pipeline(keys.iter().map(|key| format!("JSON.GET {key}")));
        let pieces =
            |text: &str, separator: char| text.split(separator).map(str::to_owned).collect();
        let of_hash = |reply: Frame| {
            let Frame::Many(_, items) = reply else { return None };
            let mut document = (!items.is_empty()).then(Document::default)?;
            for pair in items.chunks(2) {
                match (&*pair[0].text(), pair[1].text()) {
                    ("t", text) => document.text = pieces(&text, ' '),
                    ("g", text) => document.tags = pieces(&text, ','),
                    ("n", text) => document.number = Some(text.parse().ok()?),
                    ("v", text) => document.vectors = text.into(),
                    _ => {}
                }
            }
            Some(document)
        };
        let of_json = |reply: Frame| {
            let Frame::Bulk(text) = reply else { return None };
            let root: serde_json::Value = serde_json::from_slice(&text).unwrap();
            let tags =
                root["g"].as_array().into_iter().flatten().map(|it| it.as_str().unwrap().into());
            let text = root["t"].as_str().map(|text| pieces(text, ' ')).unwrap_or_default();
            let vectors = root["v"].as_array().into_iter().flatten();
            let vectors = vectors.map(|it| it[0].as_u64().unwrap() as u8).collect();
            Some(Document { text, tags: tags.collect(), number: root["n"].as_i64(), vectors })
        };
        let read = |replies: Vec<Frame>, of: &dyn Fn(Frame) -> Option<Document>| {
            keys.iter().zip(replies).filter_map(|(key, it)| Some((key.clone(), of(it)?))).collect()
        };
        [read(hashes, &of_hash), read(documents, &of_json)]
    }

    fn query(&mut self) -> (String, Test) {
        let (a, b, n) = (self.word(), self.word(), self.rng.i64(0..20));
        let has = |words: &[String], word: &str| words.iter().any(|it| it == word);
        match self.rng.usize(..8) {
            0 => ("*".into(), Box::new(|_| true)),
            1 => (a.into(), Box::new(move |it| has(&it.text, a))),
            2 => (format!("\"{a} {b}\""), Box::new(move |it| it.text == [a, b])),
            3 => (
                format!("@g:{{{a}}} | {b}"),
                Box::new(move |it| has(&it.tags, a) || has(&it.text, b)),
            ),
            4 => (
                format!("-@g:{{{a}}} @n:[{n} inf]"),
                Box::new(move |it| !has(&it.tags, a) && it.number >= Some(n)),
            ),
            5 => (
                format!("@v:[VECTOR_RANGE {} $m]", n * n / 4),
                Box::new(move |it| {
                    it.vectors.iter().any(|&v| i64::from(v.abs_diff(b'm')).pow(2) <= n * n / 4)
                }),
            ),
            6 => (
                format!("{a}=>[KNN 1000 @v $m]"),
                Box::new(move |it| has(&it.text, a) && !it.vectors.is_empty()),
            ),
            _ => ("st*".into(), Box::new(|it| it.text.iter().any(|word| word.starts_with("st")))),
        }
    }

    fn compare(&mut self) {
        // The queries come first, since reading a key that is due would remove it.
        let (query, test) = self.query();
        let own = format!("in:{}:", self.id);
        let results = ["hashes", "documents"].map(|index| {
            let all = found(&mut self.client, index, &query);
            all.split(' ')
                .filter(|key| key.starts_with(&own))
                .map(str::to_owned)
                .collect::<Vec<_>>()
        });
        for (result, documents) in results.into_iter().zip(self.scan()) {
            let wanted: Vec<_> =
                documents.iter().filter(|it| test(it.1)).map(|it| it.0.clone()).collect();
            assert_eq!(result, wanted, "{query}");
        }
        // What a hit shows must match too, though its owner may be writing to it.
        let word = self.word();
        let hits =
            self.client.call(&format!("FT.SEARCH hashes {word} RETURN 1 t SORTBY n")).items();
        for hit in hits[1..].chunks(2) {
            assert!(hit[1].to_string().contains(word), "{word}: {}", hit[1]);
        }
        let nearest =
            "FT.SEARCH hashes '*=>[KNN 5 @v $m AS d]' RETURN 2 v d PARAMS 2 m m DIALECT 2";
        for fields in self.client.call(nearest).items().into_iter().skip(2).step_by(2) {
            let fields = fields.items();
            let offset = u32::from(fields[1].text().as_bytes()[0].abs_diff(b'm'));
            assert_eq!(fields[3].text(), offset.pow(2).to_string());
        }
    }
}

#[test]
fn every_result_is_what_a_scan_of_the_keys_gives() {
    let server = server("--io-threads 4 --search-max-backlog 2kb");
    let (mut admin, is_done) = (server.client(), AtomicBool::new(false));
    admin.check(INDEXES);
    thread::scope(|scope| {
        let writers = (0..CLIENTS).map(|id| {
            let mut writer = Writer { client: server.client(), rng: Rng::with_seed(id), id };
            scope.spawn(move || {
                for _ in 0..250 {
                    writer.write();
                    writer.compare();
                }
            })
        });
        let writers: Vec<_> = writers.collect();
        scope.spawn(|| {
            // Each of these leaves the keys as they were, and has them all indexed again.
            let upheavals = [
                "MULTI\nSWAPDB 0 2\nSWAPDB 0 2\nEXEC",
                "FT.SYNUPDATE hashes g other",
                "DEBUG RELOAD",
            ];
            for upheaval in upheavals.into_iter().cycle().take_while(|_| !is_done.load(Relaxed)) {
                let before = admin.info_number("total_commands_processed");
                admin.check(upheaval);
                wait_until(|| {
                    is_done.load(Relaxed)
                        || admin.info_number("total_commands_processed") > before + 4000
                });
            }
        });
        let outcomes: Vec<_> = writers.into_iter().map(|writer| writer.join()).collect();
        is_done.store(true, Relaxed);
        assert!(outcomes.iter().all(Result::is_ok));
    });
}

#[test]
fn no_query_sees_half_a_step() {
    let server = server("--io-threads 4");
    server.client().check("FT.CREATE i SCHEMA t TEXT\nHSET a t x");
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let mut client = server.client();
            for _ in 0..100 {
                client.pipeline(["RENAME a b", "MULTI", "DEL b", "HSET a t x", "EXEC"].repeat(10));
            }
        });
        let mut client = server.client();
        while !writer.is_finished() {
            client.check("FT.SEARCH i x LIMIT 0 0 -> [1]");
        }
    });
}
