//! Cuckoo filters, count-min sketches, top-k and t-digests, and what holds for Bloom filters too.

use crate::json::payloads::{check_damage, dump, restore, trusting_client};
use crate::replication::{catch_up, replica_of, server};
use crate::support::{Client, TestServer, check, check_events};

#[test]
fn a_cuckoo_filter_counts_forgets_and_grows() {
    check(
        r#"
        CF.INSERT f ITEMS a a b -> [1, 1, 1]
        CF.ADDNX f a -> 0
        CF.INSERTNX f NOCREATE ITEMS b c -> [0, 1]
        CF.COUNT f a -> 2
        CF.DEL f b -> 1
        CF.DEL f b -> 0
        CF.MEXISTS f a b -> [1, 0]
        CF.INFO f -> [Size, ..., Number of buckets, 512, Number of filters, 1, Number of items inserted, 3, Number of items deleted, 1, ...]
        CF.RESERVE fixed 4 EXPANSION 0
        CF.INSERT fixed ITEMS a a a a a -> [1, 1, ...-1]
        CF.ADD fixed a -> -Filter is full
        CF.RESERVE grown 4 BUCKETSIZE 1 EXPANSION 3
        CF.INSERT grown ITEMS a a a -> [1, 1, 1]
        CF.DEBUG grown -> "bktsize:1 buckets:4 items:3 deletes:0 filters:2 max_iterations:20 expansion:4"
        CONFIG SET cf-max-expansions 2
        CF.ADD grown b -> -Maximum expansions reached
        CF.DEL grown a -> 1
        CF.DEL grown a -> 1
        CF.COMPACT grown -> OK
        CF.ADD grown b -> 1
        CF.RESERVE f 100 -> -ERR item exists
        CF.RESERVE g 3 -> -Capacity must be in the range...
        CF.RESERVE g 100 OTHER 1 -> -ERR syntax error
        CF.INSERT g NOCREATE ITEMS a -> -ERR not found
        EXISTS g -> 0
        "#,
    );
}

#[test]
fn a_count_min_sketch_counts_and_merges() {
    check(
        "
        CMS.INITBYPROB a 0.01 0.01 -> OK
        CMS.INITBYDIM b 200 7 -> OK
        CMS.INCRBY a x 3 y 1 x 1 -> [3, 1, 4]
        CMS.INCRBY a x 1 y -1 -> -CMS: Number cannot be negative
        CMS.MERGE b 2 a a WEIGHTS 3 -1 -> OK
        CMS.QUERY b x y z -> [8, 2, 0]
        CMS.MERGE b 1 a WEIGHTS -1 -> -CMS: MERGE overflow
        CMS.INFO b -> [width, 200, depth, 7, count, 10]
        CMS.INCRBY a x 9223372036854775807 y 1 -> [-CMS: INCRBY overflow, 2]
        CMS.QUERY a x -> [4294967295]
        CMS.INITBYDIM c 200 6
        CMS.MERGE c 1 a -> -CMS: width/depth is not equal
        ",
    );
}

#[test]
fn top_k_lists_the_most_frequent() {
    check(
        r#"
        TOPK.RESERVE t 2 100 5 0.9 -> OK
        TOPK.INCRBY t a 5 b 2 -> [nil, nil]
        TOPK.ADD t c c -> [nil, "b"]
        TOPK.INCRBY t c 1 a x b 9 -> [nil, -TopK: increment must be...]
        TOPK.LIST t WITHCOUNT -> ["a", 5, "c", 3]
        TOPK.QUERY t a b -> [1, 0]
        TOPK.COUNT t b z -> [2, 0]
        TOPK.INFO t -> [k, 2, width, 100, depth, 5, decay, "0.9"]
        "#,
    );
}

#[test]
fn a_t_digest_estimates_from_its_first_observation_on() {
    check(
        r#"
        TDIGEST.CREATE t -> OK
        TDIGEST.QUANTILE t 0.5 -> ["nan"]
        TDIGEST.ADD t 4 -> OK
        TDIGEST.QUANTILE t 0.5 -> ["4"]
        TDIGEST.ADD t 9 inf -> -ERR T-Digest: val parameter needs to be a finite number
        TDIGEST.ADD t 1 2 3 -> OK
        TDIGEST.CDF t 0 2 9 -> ["0", "0.375", "1"]
        TDIGEST.RANK t 0 3 9 -> [-1, 2, 4]
        TDIGEST.REVRANK t 0 3 9 -> [4, 1, -1]
        TDIGEST.BYRANK t 0 4 -> ["1", "inf"]
        TDIGEST.BYREVRANK t 1 -> ["3"]
        TDIGEST.TRIMMED_MEAN t 0.25 1 -> "3"
        TDIGEST.MERGE u 2 t t COMPRESSION 50 -> OK
        TDIGEST.MERGE u 1 t -> OK
        TDIGEST.INFO u -> [Compression, 50, ...Observations, 12, ...]
        TDIGEST.MERGE u 1 t OVERRIDE -> OK
        TDIGEST.INFO u -> [Compression, 100, ...Observations, 4, ...]
        TDIGEST.RESET t -> OK
        TDIGEST.MIN t -> "nan"
        TDIGEST.MAX u -> "4"
        "#,
    );
}

#[test]
fn a_size_past_a_limit_is_refused() {
    check(
        "
        CMS.INITBYDIM k 9223372036854775807 9223372036854775807 -> -CMS: the sketch would pass...
        CMS.INITBYDIM k 1 100000 -> -CMS: the sketch would pass...
        CMS.INITBYPROB k 1e-300 0.5 -> -CMS: the sketch would pass...
        TOPK.RESERVE k 2000000 -> -TopK: the sketch would pass...
        TOPK.RESERVE k 1 4294967296 1 0.9 -> -TopK: the sketch would pass...
        TDIGEST.CREATE k COMPRESSION 2000000 -> -ERR T-Digest: compression parameter may be at most...
        DBSIZE -> 0
        ",
    );
}

#[test]
fn each_change_sends_its_event() {
    check_events(
        "
        CF.ADD f a -> new f, cf.add f
        CF.ADDNX f a ->
        CF.DEL f b ->
        CF.DEL f a -> cf.del f
        CMS.INITBYDIM c 5 5 -> new c, cms.initbydim c
        CMS.INCRBY c a 1 -> cms.incrby c
        TOPK.RESERVE t 1 -> new t, topk.reserve t
        TOPK.ADD t a -> topk.add t
        TDIGEST.CREATE d -> new d, tdigest.create d
        TDIGEST.MERGE e 1 d -> new e, tdigest.merge e
        TDIGEST.QUANTILE d 1 ->
        ",
    );
}

const MAKE_EACH: &str = "
    BF.ADD bloom a
    CF.ADD cuckoo a
    CMS.INITBYPROB cms 0.5 0.2
    TOPK.RESERVE topk 3 2 2 0.9
    TDIGEST.CREATE digest COMPRESSION 5
";

fn use_each(client: &mut Client, numbers: std::ops::Range<u32>) {
    let commands = numbers.map(|number| number * 7919 % 101).flat_map(|item| {
        [
            format!("BF.ADD bloom {item}"),
            format!("CF.INSERT cuckoo ITEMS {item} {item}"),
            format!("CF.DEL cuckoo {item}"),
            format!("CMS.INCRBY cms {item} 2"),
            format!("TOPK.INCRBY topk {} 3", item % 9),
            format!("TDIGEST.ADD digest {item}"),
            "TDIGEST.QUANTILE digest 0.5".into(),
        ]
    });
    assert!(client.pipeline(commands).iter().all(|reply| !reply.is_error()));
}

#[test]
fn neither_dice_nor_reads_nor_settings_make_a_replica_or_an_aof_drift() {
    let primary = server("--appendonly yes --bf-initial-size 3 --bf-expansion-factor 3");
    let mut client = primary.client();
    client.check("CONFIG SET cf-initial-size 16 cf-bucket-size 4 cf-expansion-factor 2");
    client.check(MAKE_EACH);
    use_each(&mut client, 0..100);
    let replica = replica_of(primary.address(), "--cf-max-expansions 1");
    use_each(&mut client, 100..200);
    client.check("BF.MADD later a b c d\nBF.RESERVE reserved 0.1 1\nBF.MADD reserved a b c");
    client.check("CF.ADDNX other a\nCF.RESERVE another 8");
    catch_up(&mut client, &mut replica.client());

    let dumps = |server: &TestServer| {
        let keys = "bloom cuckoo cms topk digest later reserved other another".split(' ');
        keys.map(|key| dump(&mut server.client(), key)).collect::<Vec<_>>()
    };
    let expected = dumps(&primary);
    assert_eq!(dumps(&replica), expected);
    assert_eq!(dumps(&primary.restart("--appendonly yes")), expected);
}

#[test]
fn a_payload_comes_back_and_a_damaged_one_is_refused_or_works() {
    let server = TestServer::with("--cf-initial-size 8");
    let mut client = trusting_client(&server);
    client.check(MAKE_EACH);
    use_each(&mut client, 0..9);
    for (key, uses) in [
        ("cuckoo", "CF.INSERT r ITEMS a b c\nCF.DEL r a\nCF.COMPACT r\nCF.INFO r"),
        ("cms", "CMS.INCRBY r a 1\nCMS.INFO r"),
        ("topk", "TOPK.ADD r a b c\nTOPK.LIST r"),
        ("digest", "TDIGEST.CDF r 1 50\nTDIGEST.QUANTILE r 0.5\nTDIGEST.INFO r"),
    ] {
        let payload = dump(&mut client, key);
        assert_eq!(restore(&mut client, &payload), "OK");
        assert_eq!(dump(&mut client, "r"), payload);
        // The last byte of the id is the low end of the version.
        let future = [&payload[..9], &[200], &payload[10..]].concat();
        assert!(restore(&mut client, &future).ends_with("version 200, which Russet cannot read"));
        check_damage(&mut client, &payload, uses);
    }
}

#[test]
fn the_old_arguments_of_loadmodule_are_settings() {
    let server = TestServer::with(
        "--cf-max-expansions 9 --loadmodule redisbloom.so ERROR_RATE 0.5 INITIAL_SIZE 7 CF_MAX_EXPANSIONS 3",
    );
    server.client().check(
        r#"
        CONFIG GET bf-error-rate bf-initial-size cf-max-expansions -> [..."0.25"..."7"..."9"]
        "#,
    );
}
