//! Indexes with enough vectors for their graphs to be walked.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;

use super::{UNHURRIED, server};
use crate::replication::{catch_up, replica_of};
use crate::support::{Client, wait_until};

const INDEX: &str = "FT.CREATE i SCHEMA n NUMERIC v VECTOR HNSW 10 TYPE UINT8 DIM 12 \
    DISTANCE_METRIC L2 EF_CONSTRUCTION 60 EF_RUNTIME 40";
const KEYS: usize = 3000;

/// The keys are numbers, and `n` is a key's last two digits. A vector is twelve letters.
struct Model {
    vectors: BTreeMap<usize, String>,
    rng: Rng,
}

fn distance(left: &str, right: &str) -> usize {
    left.bytes().zip(right.bytes()).map(|(a, b)| usize::from(a.abs_diff(b)).pow(2)).sum()
}

/// A figure of the vector field in FT.INFO.
fn figure(client: &mut Client, name: &str) -> i64 {
    let field = client.call("FT.INFO i").items().pop().unwrap().items().pop().unwrap().items();
    field.chunks(2).find(|pair| pair[0].text() == name).unwrap()[1].integer()
}

fn wait_for_graph(client: &mut Client) {
    // This finishes any scan of the keys.
    client.call("FT.SEARCH i * LIMIT 0 0");
    wait_until(|| figure(client, "flat_buffer_size") + figure(client, "marked_deleted") == 0);
}

impl Model {
    fn filled(client: &mut Client) -> Self {
        let mut model = Self { vectors: BTreeMap::new(), rng: Rng::with_seed(7) };
        client.check(INDEX);
        model.write(client, 0..KEYS);
        model
    }

    fn vector(&mut self) -> String {
        (0..12).map(|_| self.rng.lowercase()).collect()
    }

    fn write(&mut self, client: &mut Client, keys: Range<usize>) {
        client.pipeline(keys.map(|key| {
            let vector = self.vector();
            self.vectors.insert(key, vector.clone());
            format!("HSET {key} n {} v {vector}", key % 100)
        }));
    }

    /// The distances of the keys whose `n` is below `share`, the least first.
    fn distances(&self, probe: &str, share: usize) -> Vec<usize> {
        let passing = self.vectors.iter().filter(|(key, _)| *key % 100 < share);
        let mut all: Vec<_> = passing.map(|(_, vector)| distance(vector, probe)).collect();
        all.sort_unstable();
        all
    }

    /// The distances of a query's hits, each of which must be a key's that passes.
    fn ask(&self, client: &mut Client, query: &str, probe: &str, share: usize) -> Vec<usize> {
        let options = format!("SORTBY d RETURN 1 d LIMIT 0 999 PARAMS 2 p {probe} DIALECT 2");
        let mut items =
            client.call(&format!("FT.SEARCH i '{query}' {options}")).items().into_iter();
        let mut distances = Vec::new();
        let total = items.next().unwrap().integer();
        while let (Some(key), Some(fields)) = (items.next(), items.next()) {
            let key: usize = key.text().parse().unwrap();
            distances.push(fields.items()[1].text().parse().unwrap());
            assert!(key % 100 < share, "{query}");
            assert_eq!(distances.last(), Some(&distance(&self.vectors[&key], probe)), "{query}");
        }
        assert_eq!(total as usize, distances.len());
        distances
    }

    /// Nearly all of the nearest are found, whatever share of the keys a filter passes.
    #[track_caller]
    fn check_recall(&mut self, client: &mut Client) {
        for (filter, share, options) in [
            ("*", 100, ""),
            ("@n:[0 49]", 50, ""),
            ("@n:[0 9]", 10, "HYBRID_POLICY BATCHES BATCH_SIZE 20"),
            ("@n:[0 0]", 1, ""),
        ] {
            let (mut found, mut in_range, mut all_in_range) = (0, 0, 0);
            for _ in 0..20 {
                let probe = self.vector();
                let all = self.distances(&probe, share);
                let (count, radius) = (all.len().min(10), all[all.len().min(10) - 1]);
                let knn = format!("({filter})=>[KNN 10 @v $p {options} AS d]");
                let hits = self.ask(client, &knn, &probe, share);
                assert_eq!(hits.len(), count, "{knn}");
                found += hits.iter().filter(|&&it| it <= radius).count() + 10 - count;
                let range =
                    format!("{filter} @v:[VECTOR_RANGE {radius} $p]=>{{$YIELD_DISTANCE_AS: d}}");
                in_range += self.ask(client, range.trim_start_matches('*'), &probe, share).len();
                all_in_range += all.partition_point(|&it| it <= radius);
            }
            assert!(found >= 185, "{filter}: {found} of 200");
            assert!((all_in_range * 9 / 10..=all_in_range).contains(&in_range), "{filter}");
        }
    }
}

#[test]
fn the_graph_stays_good_through_overwrites_and_gives_its_memory_back() {
    let server = server("--io-threads 4");
    let mut client = server.client();
    let mut model = Model::filled(&mut client);
    model.check_recall(&mut client);
    wait_for_graph(&mut client);
    model.check_recall(&mut client);
    let full = figure(&mut client, "memory");
    assert!(full > 200 * KEYS as i64);
    assert!(client.info_number("search_used_memory_indexes") > full as usize);

    // Some of these come while the graph is being worked on.
    for start in [0, KEYS / 4, KEYS / 2] {
        model.write(&mut client, start..start + KEYS / 2);
        model.check_recall(&mut client);
    }
    wait_for_graph(&mut client);
    model.check_recall(&mut client);
    assert!(figure(&mut client, "memory") < full * 5 / 4);

    let gone = model.vectors.split_off(&(KEYS / 4));
    client.pipeline(gone.keys().map(|key| format!("DEL {key}")));
    model.check_recall(&mut client);
    wait_for_graph(&mut client);
    model.check_recall(&mut client);
    assert!(figure(&mut client, "memory") < full / 2);

    client.pipeline(model.vectors.keys().map(|key| format!("DEL {key}")));
    wait_for_graph(&mut client);
    assert_eq!(figure(&mut client, "memory"), 0);
}

#[test]
fn a_replica_and_a_restarted_server_find_the_same() {
    let args = format!("{UNHURRIED} --appendonly yes");
    let primary = crate::replication::server(&args);
    let mut client = primary.client();
    let mut model = Model::filled(&mut client);
    let replica = replica_of(primary.address(), UNHURRIED);
    let mut reader = replica.client();
    model.write(&mut client, KEYS - 500..KEYS + 500);
    catch_up(&mut client, &mut reader);
    wait_for_graph(&mut reader);
    model.check_recall(&mut reader);
    drop(replica);
    let restarted = primary.restart(&args);
    model.check_recall(&mut restarted.client());
}

#[test]
fn evicted_keys_leave_the_graph() {
    let server = server("--maxmemory-policy allkeys-random");
    let mut client = server.client();
    let mut model = Model::filled(&mut client);
    wait_for_graph(&mut client);
    let full = figure(&mut client, "memory");
    let limit = client.info_number("used_memory") - full as usize / 2;
    client.check(&format!("CONFIG SET maxmemory {limit}"));
    wait_until(|| client.call("DBSIZE").integer() < KEYS as i64 * 9 / 10);
    client.check("CONFIG SET maxmemory 0");

    let left = client.call("KEYS *").sorted();
    assert!(left.len() > KEYS / 4, "{}", left.len());
    model.vectors.retain(|key, _| left.binary_search(&key.to_string()).is_ok());
    model.check_recall(&mut client);
    wait_for_graph(&mut client);
    assert!(figure(&mut client, "memory") < full);
}
