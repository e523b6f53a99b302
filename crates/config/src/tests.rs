use std::collections::HashSet;

use super::*;

fn set(pairs: &[(&str, &str)]) -> Result<Config, String> {
    let pairs: Vec<_> = pairs.iter().map(|(n, v)| (n.as_bytes(), v.as_bytes())).collect();
    Config::default().with_changes(&pairs, true).map_err(|error| error.to_string())
}

fn names(patterns: &[&str]) -> Vec<String> {
    let patterns: Vec<_> = patterns.iter().map(|pattern| pattern.as_bytes()).collect();
    Config::default().matching(&patterns).into_iter().map(|(name, _)| name).collect()
}

fn failed(name: &str, reason: &str) -> String {
    format!("CONFIG SET failed (possibly related to argument '{name}') - {reason}")
}

#[test]
fn no_name_is_declared_twice() {
    let mut seen = HashSet::new();
    for name in Setting::all().flat_map(Setting::names).chain(OBSOLETE_DIRECTIVES.iter().copied()) {
        assert!(seen.insert(name), "{name}");
    }
}

#[test]
fn every_default_reads_back_as_itself() {
    let mut config = Config::default();
    for setting in Setting::all() {
        let value = setting.value(&config);
        if !value.is_empty() {
            assert_eq!(setting.set(&mut config, &value), Ok(()), "{}", setting.name);
        }
        assert_eq!(setting.value(&config), value, "{}", setting.name);
        assert!(!setting.is_in_use(&config), "{}", setting.name);
    }
}

#[test]
fn get_finds_names_aliases_and_patterns() {
    assert_eq!(names(&["MAXM*RY"]), ["maxmemory"]);
    assert_eq!(names(&["HZ", "hz", "h?"]), ["HZ"]);
    assert_eq!(names(&["*-priority"]), ["replica-priority", "slave-priority"]);
    assert_eq!(names(&["key-load-delay"]), ["key-load-delay"]);
    assert!(names(&["key-load-dela?", "user", "loadmod*", "h\\z", "nothing"]).is_empty());
}

#[test]
fn values_are_printed_as_redis_prints_them() {
    let cases = [
        ("maxmemory", "1k", "1000"),
        ("maxmemory", "2GB", "2147483648"),
        ("maxmemory-clients", "10%", "10%"),
        ("protected-mode", "NO", "no"),
        ("loglevel", "DEBUG", "debug"),
        ("hz", "1000", "500"),
        ("save", "", ""),
        ("save", "01 2 3 0", "1 2 3 0"),
        ("hash-max-ziplist-value", "1kb", "1024"),
        ("shutdown-on-sigint", "force default nosave", "nosave force"),
        ("latency-tracking-info-percentiles", "0 50.0 99.1234567", "0 50 99.123457"),
        ("notify-keyspace-events", "KEA", "AKE"),
        ("notify-keyspace-events", "KEgn$mdoc", "g$dnocKEm"),
        ("notify-keyspace-events", "mnKg$lshzxetda", "AKm"),
        (
            "client-output-buffer-limit",
            "REPLICA 1mb 2k 3 normal 4 5 6",
            "normal 4 5 6 slave 1048576 2000 3 pubsub 33554432 8388608 60",
        ),
    ];
    for (name, value, printed) in cases {
        let config = set(&[(name, value)]).unwrap();
        assert_eq!(config.matching(&[name.as_bytes()]), [(name.into(), printed.into())]);
    }
}

#[test]
fn changes_reach_the_typed_fields() {
    let pairs =
        [("list-max-ziplist-size", "-5"), ("notify-keyspace-events", "Ex"), ("timeout", "7")];
    let config = set(&pairs).unwrap();
    assert_eq!(config.list_max_listpack_size, -5);
    assert_eq!(config.notify_keyspace_events, EventClasses::KEYEVENT | EventClasses::EXPIRED);
    assert_eq!(config.timeout, 7);
}

#[test]
fn bad_values_are_refused_with_a_reason() {
    let cases = [
        ("timeout", "01", "argument couldn't be parsed into an integer"),
        ("maxclients", "0", "argument must be between 1 and 4294967295 inclusive"),
        ("maxmemory", "1.5g", "argument must be a memory value"),
        ("maxmemory", "99999999999999999gb", "argument must be a memory value"),
        ("maxmemory-clients", "101%", "percentage argument must be less or equal to 100"),
        ("protected-mode", "1", "argument must be 'yes' or 'no'"),
        ("appendfsync", "", "argument(s) must be one of the following: everysec, always, no"),
        ("save", "1", "Invalid save parameters"),
        ("save", "0 1", "Invalid save parameters"),
        ("dbfilename", "a/b", "dbfilename can't be a path, just a filename"),
        ("databases", "1", "can't set immutable config"),
        ("databases", "16", "can't set immutable config"),
        ("http-tls", "yes", "can't set immutable config"),
        ("cluster-durability", "strong", "can't set immutable config"),
    ];
    for (name, value, reason) in cases {
        assert_eq!(set(&[(name, value)]).unwrap_err(), failed(name, reason));
    }
}

#[test]
fn fixed_settings_that_redis_lacks_take_the_value_that_they_have() {
    let config = set(&[("http-tls", "NO"), ("cluster-durability", "async")]).unwrap();
    assert_eq!((config.http_tls, config.cluster_durability), (false, "async"));
}

#[test]
fn bad_names_are_reported_before_bad_values() {
    assert_eq!(
        set(&[("hz", "x"), ("User", "a")]).unwrap_err(),
        "Unknown option or number of arguments for CONFIG SET - 'User'"
    );
    assert_eq!(set(&[("hz", "x"), ("HZ", "2")]).unwrap_err(), failed("HZ", "duplicate parameter"));
}

#[test]
fn protected_settings_need_permission() {
    let error = Config::default().with_changes(&[(b"dir", b"/")], false).unwrap_err();
    assert_eq!(error.to_string(), failed("dir", "can't set protected config"));
    assert!(set(&[("dir", "/")]).is_ok());
}
