//! The payloads of the five sketches, and the headers of the filters' chunks.
#![no_main]

mod payload;

use sketch::bloom::Sizing;
use sketch::{Bloom, Chunked, CountMin, Cuckoo, Limit, TDigest, TopK};

static TYPES: rdb::ModuleTypes = &[
    &sketch::bloom::TYPE,
    &sketch::cuckoo::TYPE,
    &sketch::count_min::TYPE,
    &sketch::top_k::TYPE,
    &sketch::t_digest::TYPE,
];
const ITEMS: [&[u8]; 4] = [b"a", b"", b"longer item", b"a"];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some(bloom) = Bloom::from_header(data, Limit::CLIENT) {
        use_bloom(bloom);
    }
    if let Some(cuckoo) = Cuckoo::from_header(data, Limit::CLIENT) {
        use_cuckoo(cuckoo);
    }
    let Some(entry) = payload::restore(data, TYPES) else { return };
    if let Some(bloom) = entry.get::<Bloom>() {
        use_bloom(bloom.clone());
    } else if let Some(cuckoo) = entry.get::<Cuckoo>() {
        use_cuckoo(cuckoo.clone());
    } else if let Some(mut sketch) = entry.get::<CountMin>().cloned() {
        ITEMS.iter().for_each(|item| assert!(sketch.add(item, 3) >= 3));
        _ = sketch.weighted_sum(&[(&sketch, i64::MAX), (&sketch, i64::MIN)]);
        payload::assert_loads(sketch, TYPES);
    } else if let Some(mut sketch) = entry.get::<TopK>().cloned() {
        ITEMS.iter().for_each(|item| _ = (sketch.add(item, 9), sketch.count(item)));
        assert!(sketch.list().len() as u64 <= sketch.settings().k);
        payload::assert_loads(sketch, TYPES);
    } else if let Some(digest) = entry.get::<TDigest>() {
        use_digest(digest.clone());
    }
});

fn use_bloom(mut bloom: Bloom) {
    for item in ITEMS {
        assert!(bloom.add(item, Sizing::Current(Limit::CLIENT)).is_err() || bloom.contains(item));
    }
    _ = (bloom.header(), bloom.capacity(), bloom.write_chunk(3, b"abc"));
    payload::assert_loads(bloom, TYPES);
}

fn use_cuckoo(mut cuckoo: Cuckoo) {
    for item in ITEMS {
        assert!(cuckoo.add(item, Limit::CLIENT).is_err() || cuckoo.count(item) > 0);
    }
    if cuckoo.slots() < 1 << 14 {
        cuckoo.remove(ITEMS[0]);
        cuckoo.compact();
    }
    payload::assert_loads(cuckoo, TYPES);
}

fn use_digest(mut digest: TDigest) {
    _ = digest.add(&[1.0, -1e308, 1e308]);
    let digest = TDigest::merged(digest.compression(), &[&digest, &digest]).unwrap_or(digest);
    if let Some(estimates) = digest.estimates() {
        assert!([0.0, 0.3, 1.0].iter().all(|&share| estimates.quantile(share).is_finite()));
        _ = (estimates.cdf(0.5), estimates.rank(2.0), digest.trimmed_mean(0.1, 0.9));
    }
    payload::assert_loads(digest, TYPES);
}
