//! An index of many parts, with tombstones and merges, against a scan of the documents.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use russet_search::*;

const SCHEMA: &str = "SCHEMA title TEXT WEIGHT 2 NOSTEM body TEXT NOSTEM tag TAG n NUMERIC";

#[derive(Clone)]
struct Hash(BTreeMap<&'static str, String>);

impl Fields for Hash {
    fn get(&self, name: &[u8]) -> Option<(&[u8], Option<u64>)> {
        Some((self.0.get(str::from_utf8(name).ok()?)?.as_bytes(), None))
    }

    fn for_each(&self, visit: &mut dyn FnMut(&[u8], &[u8])) {
        self.0.iter().for_each(|(name, value)| visit(name.as_bytes(), value.as_bytes()));
    }
}

#[derive(Default)]
struct Keys(BTreeMap<String, Hash>);

impl Host for Keys {
    fn check_time(&mut self) -> Result {
        Ok(())
    }

    fn expect_long(&mut self) -> Result {
        Ok(())
    }

    fn read(&mut self, key: &[u8], visit: &mut dyn FnMut(Document)) {
        if let Some(hash) = self.0.get(str::from_utf8(key).unwrap()) {
            visit(Document::Hash(hash));
        }
    }
}

fn words(text: &str) -> Vec<&[u8]> {
    text.split(' ').map(str::as_bytes).collect()
}

/// Low numbers are far more frequent, so that terms come with and without blocks and bitmaps.
fn word(rng: &mut Rng) -> String {
    format!("w{}", 300_f64.powf(rng.f64()) as u32)
}

fn document(rng: &mut Rng) -> Hash {
    let mut text =
        |most: usize| Vec::from_iter((0..rng.usize(1..most)).map(|_| word(rng))).join(" ");
    let (title, body, tag) = (text(3), text(12), text(3).replace(' ', ","));
    let mut fields = BTreeMap::from([("title", title), ("body", body), ("tag", tag)]);
    fields.extend(rng.bool().then(|| ("n", rng.i32(-50..50).to_string())));
    Hash(fields)
}

struct Shard {
    schema: Arc<Schema>,
    index: Index,
    keys: Keys,
}

impl Shard {
    fn new() -> Self {
        let schema = Arc::new(Schema::parse(&words(SCHEMA)).unwrap());
        Self { schema, index: Index::default(), keys: Keys::default() }
    }

    fn write(&mut self, key: String, hash: Option<Hash>) {
        let mut notes = Notes::default();
        match &hash {
            Some(hash) => notes.add_hash(key.as_bytes(), hash, None, &self.schema),
            None => notes.add_deletion(key.as_bytes()),
        }
        self.index.note(&self.schema, &mut notes);
        self.keys.0.remove(&key);
        self.keys.0.extend(hash.map(|hash| (key, hash)));
    }

    fn snapshot(&mut self) -> Arc<Snapshot> {
        self.index.catch_up(&mut self.keys, 0).unwrap()
    }

    fn request(&self, query: &str, options: &str) -> Search {
        let all = [&[query.as_bytes(), b"DIALECT", b"2"], &words(options)[..]].concat();
        let settings = Settings { max_expansions: 1000, ..Settings::default() };
        Search::parse(&all, &self.schema, settings).unwrap()
    }

    fn search(&mut self, query: &str, options: &str) -> Hits {
        let (request, snapshot) = (self.request(query, options), self.snapshot());
        request.run(&self.schema, snapshot, Reach::Page, &mut self.keys).unwrap()
    }
}

type Test = Box<dyn Fn(&Hash) -> bool>;
type TestOfWords = Box<dyn Fn(&[&str]) -> bool>;

fn query(rng: &mut Rng, depth: usize) -> (String, Test) {
    let (a, b) = (word(rng), word(rng));
    let in_text = |test: TestOfWords, fields: &'static [&str]| -> Test {
        Box::new(move |hash| fields.iter().any(|it| test(&Vec::from_iter(hash.0[it].split(' ')))))
    };
    let both = &["title", "body"];
    match rng.usize(..if depth == 0 { 7 } else { 13 }) {
        0 | 1 => (a.clone(), in_text(Box::new(move |it| it.contains(&&*a)), both)),
        2 => (format!("@title:{a}"), in_text(Box::new(move |it| it.contains(&&*a)), &["title"])),
        3 => (
            format!("{a}*"),
            in_text(Box::new(move |it| it.iter().any(|w| w.starts_with(&a))), both),
        ),
        4 => (
            format!("\"{a} {b}\""),
            in_text(Box::new(move |it| it.windows(2).any(|w| w == [&a, &b])), both),
        ),
        5 => (
            format!("@tag:{{{a}}}"),
            Box::new(move |it| it.0["tag"].split(',').any(|tag| tag == a)),
        ),
        6 => {
            let (low, high) = (rng.i32(-60..40), rng.i32(-20..60));
            let number = |hash: &Hash| hash.0.get("n").map(|it| it.parse::<i32>().unwrap());
            (
                format!("@n:[({low} {high}]"),
                Box::new(move |it| number(it).is_some_and(|n| low < n && n <= high)),
            )
        }
        choice => {
            let ((left, first), (right, second)) = (query(rng, depth - 1), query(rng, depth - 1));
            match choice {
                7 | 8 => (format!("({left} {right})"), Box::new(move |it| first(it) && second(it))),
                9 | 10 => {
                    (format!("({left} | {right})"), Box::new(move |it| first(it) || second(it)))
                }
                11 => (format!("({left} -{right})"), Box::new(move |it| first(it) && !second(it))),
                _ => (format!("({left} ~{right})=>{{$weight: 2}}"), first),
            }
        }
    }
}

fn ranking(hits: &Hits) -> Vec<(String, f32)> {
    hits.hits.iter().map(|it| (String::from_utf8_lossy(&it.key).into(), it.score as f32)).collect()
}

#[test]
fn queries_agree_with_a_scan_and_pruning_loses_no_hit() {
    let (mut rng, mut shard) = (Rng::with_seed(1), Shard::new());
    for round in 0..24 {
        for _ in 0..[2500, 1, 300, 20][round % 4] {
            let (key, hash) = (format!("k{}", rng.usize(..4000)), document(&mut rng));
            shard.write(key, (rng.u8(..5) > 0).then_some(hash));
        }
        shard.snapshot();
        let effort = [Effort::Usual, Effort::Tiny, Effort::Thorough][round % 3];
        while shard.index.compact(effort) {}
        for _ in 0..12 {
            let (text, test) = query(&mut rng, 2);
            let all = ranking(&shard.search(&text, "NOCONTENT LIMIT 0 10000"));
            let mut found: Vec<_> = all.iter().map(|(key, _)| key).collect();
            found.sort();
            let wanted: Vec<_> =
                shard.keys.0.iter().filter(|it| test(it.1)).map(|it| it.0).collect();
            assert_eq!(found, wanted, "{text}");
            let best = shard.search(&text, "NOCONTENT");
            assert_eq!(best.total as usize, all.len(), "{text}");
            assert!(
                ranking(&best).iter().map(|it| it.1).eq(all.iter().take(10).map(|it| it.1)),
                "{text}"
            );
        }
    }
}

#[test]
fn merging_gives_back_the_memory_of_documents_that_are_gone() {
    let (mut rng, mut shard) = (Rng::with_seed(2), Shard::new());
    (0..3000).for_each(|key| shard.write(format!("k{key}"), Some(document(&mut rng))));
    shard.snapshot();
    let full = shard.index.bytes();
    (100..3000).for_each(|key| shard.write(format!("k{key}"), None));
    assert!(shard.index.lasting_bytes() < full / 10);
    shard.snapshot();
    while shard.index.compact(Effort::Usual) {}
    assert!(shard.index.bytes() < full / 5, "{} of {full}", shard.index.bytes());
}

#[test]
fn a_key_that_changes_after_the_snapshot_is_shown_only_if_it_still_matches() {
    let mut shard = Shard::new();
    let hash = |title: &str| Some(Hash(BTreeMap::from([("title", title.into())])));
    ["a", "b", "c"].into_iter().for_each(|key| shard.write(key.into(), hash("red shoes")));
    let (request, snapshot) = (shard.request("red", "LIMIT 0 10"), shard.snapshot());
    shard.write("a".into(), hash("blue shoes"));
    shard.write("b".into(), hash("red hat"));
    shard.write("c".into(), None);
    let hits = request.run(&shard.schema, snapshot, Reach::Page, &mut shard.keys).unwrap();
    assert_eq!((hits.total, &*hits.hits[0].key), (1, &b"b"[..]));
    assert_eq!(hits.hits[0].fields[0].1, Value::from(&b"red hat"[..]));
}

#[test]
fn shards_together_answer_as_one_index_does() {
    let (mut rng, mut whole, mut shards) =
        (Rng::with_seed(3), Shard::new(), [(); 3].map(|()| Shard::new()));
    for key in 0..900 {
        let hash = document(&mut rng);
        whole.write(format!("k{key}"), Some(hash.clone()));
        shards[rng.usize(..3)].write(format!("k{key}"), Some(hash));
    }
    for _ in 0..30 {
        let (text, options) = (query(&mut rng, 1).0, "NOCONTENT LIMIT 3 7");
        let (request, mut sum) = (whole.request(&text, options), Statistics::default());
        for shard in &mut shards {
            let snapshot = shard.snapshot();
            let own = request.query.statistics(&shard.schema, snapshot, &mut shard.keys).unwrap();
            sum.add(Statistics::decode(&own.encode()).unwrap());
        }
        let merged = request.merge(shards.iter_mut().map(|shard| {
            let (snapshot, reach) = (shard.snapshot(), Reach::Share(Some(&sum)));
            Hits::decode(
                &request.run(&shard.schema, snapshot, reach, &mut shard.keys).unwrap().encode(),
            )
            .unwrap()
        }));
        let wanted = whole.search(&text, options);
        assert_eq!(merged.total, wanted.total, "{text}");
        assert!(
            ranking(&merged).iter().map(|it| it.1).eq(ranking(&wanted).iter().map(|it| it.1)),
            "{text}"
        );
    }
    for steps in [
        "* LOAD 1 @__key SORTBY 4 @n DESC @__key ASC LOAD 1 @title LIMIT 5 20",
        "* LOAD 2 @__key @tag FILTER strlen(@tag)>6 SORTBY 1 @__key MAX 30",
        "* LOAD 1 @tag APPLY split(@tag) AS each GROUPBY 1 @each REDUCE COUNT 0 REDUCE AVG 1 @n \
         REDUCE STDDEV 1 @n REDUCE MIN 1 @n REDUCE QUANTILE 2 @n 0.5 REDUCE COUNT_DISTINCT 1 @title \
         REDUCE FIRST_VALUE 3 @body BY @__key SORTBY 1 @each MAX 40",
        "w1 LIMIT 0 0",
    ] {
        let request =
            Arc::new(Aggregate::parse(&words(steps), &whole.schema, Settings::default()).unwrap());
        let start = |shard: &mut Shard| {
            let snapshot = shard.snapshot();
            Pipeline::new(&request, &shard.schema, snapshot, &mut shard.keys).unwrap()
        };
        let shares =
            shards.each_mut().map(|shard| start(shard).share(None, &mut shard.keys).unwrap());
        let merged =
            Pipeline::merge(&request, &whole.schema, shares.iter().map(Vec::as_slice)).unwrap();
        let [merged, wanted] = [merged, start(&mut whole)].map(|mut pipeline| {
            let page = pipeline.next_page(usize::MAX, &mut whole.keys).unwrap();
            let values = page.rows.iter().flatten().map(|(_, value)| value.text().map(Vec::from));
            (page.total, values.collect::<Vec<_>>())
        });
        assert_eq!(merged, wanted, "{steps}");
    }
}
