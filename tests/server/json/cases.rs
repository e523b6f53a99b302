//! The documented behaviour of the JSON and BF commands, as data that is played in both protocols.
//!
//! A case is a line of a transcript. Where the replies differ, ` | ` comes between RESP2's and
//! RESP3's. In a reply that is no error, `'` stands for a quote within JSON text. A line that
//! starts with `#` is a comment, and puts the data back as [`DATA`] has it.

use std::collections::BTreeSet;

use crate::support::TestServer;

const DATA: &str = r#"
    FLUSHALL
    JSON.SET d $ '{"a":1,"s":"hi","t":true,"l":[1,2.0,3],"o":{"a":"x"}}'
    JSON.SET many $ '[{"v":"ab"},{"v":[1]},{"v":2},{"v":true},{"v":{"k":1}},{"v":"c"},{"v":[2,3]},{"v":4.5},{"v":false},{"v":{}},{"v":null}]'
    BF.MADD f a b
    SET text 1
"#;

const FILES: [&str; 7] = [
    include_str!("cases/storing.txt"),
    include_str!("cases/reading.txt"),
    include_str!("cases/scalars.txt"),
    include_str!("cases/arrays.txt"),
    include_str!("cases/paths.txt"),
    include_str!("cases/keys.txt"),
    include_str!("cases/bloom.txt"),
];

/// What a case has shown of a command, in a protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shown {
    Success,
    Refusal,
    JsonPath,
    LegacyPath,
}

type Coverage = BTreeSet<(String, u8, Shown)>;

fn note(coverage: &mut Coverage, command: &str, protocol: u8, reply: &str) {
    let words: Vec<_> = command.split(' ').map(|word| word.trim_matches('\'')).collect();
    let name = words[..if words[0] == "JSON.DEBUG" { 2 } else { 1 }].join("|").to_lowercase();
    let is_refusal = reply.starts_with('-') && reply.parse::<i64>().is_err();
    let has = |start| !is_refusal && words.iter().any(|word| word.starts_with(start));
    let shown = [
        (!is_refusal, Shown::Success),
        (is_refusal, Shown::Refusal),
        (has('$'), Shown::JsonPath),
        (has('.'), Shown::LegacyPath),
    ];
    coverage.extend(shown.iter().filter(|it| it.0).map(|it| (name.clone(), protocol, it.1)));
}

#[track_caller]
pub fn play(cases: &str) -> Coverage {
    let (server, mut coverage) = (TestServer::start(), Coverage::new());
    for protocol in [2, 3] {
        let mut client = server.client();
        client.check(&format!("HELLO {protocol}\n{DATA}"));
        for line in cases.lines().map(str::trim) {
            if line.starts_with('#') {
                client.check(DATA);
            } else if let Some((command, replies)) = line.split_once(" -> ") {
                let (resp2, resp3) = replies.split_once(" | ").unwrap_or((replies, replies));
                let reply = if protocol == 2 { resp2 } else { resp3 };
                let quote = if reply.starts_with('-') { "'" } else { "\\\"" };
                client.check(&format!("{command} -> {}", reply.replace('\'', quote)));
                note(&mut coverage, command, protocol, reply);
            } else {
                client.check(line);
            }
        }
    }
    coverage
}

#[test]
fn every_command_passes_cases_in_both_protocols_and_both_dialects() {
    let coverage: Coverage = FILES.into_iter().flat_map(play).collect();
    let server = TestServer::start();
    let mut client = server.client();
    let all = client.call("COMMAND LIST").sorted();
    let mut missing = Vec::new();
    for (module, prefix) in [("ReJSON", "json."), ("BF", "bf.")] {
        let names: Vec<_> = all.iter().filter(|name| name.starts_with(prefix)).cloned().collect();
        assert!(names.len() > 10);
        let listed = client.call(&format!("COMMAND LIST FILTERBY MODULE {module}")).sorted();
        assert!(names.iter().all(|name| listed.contains(name)) && !listed.contains(&"get".into()));
        // The container's cases are those of its subcommands.
        for name in names.into_iter().filter(|name| name != "json.debug") {
            let mut wanted = vec![Shown::Success, Shown::Refusal];
            if prefix == "json." && !name.ends_with("|help") {
                wanted.extend([Shown::JsonPath, Shown::LegacyPath]);
            }
            let wanted = wanted.into_iter().flat_map(|it| [2, 3].map(|n| (name.clone(), n, it)));
            missing.extend(wanted.filter(|case| !coverage.contains(case)));
        }
    }
    assert_eq!(missing, []);
}
