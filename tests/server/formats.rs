//! Files that Russet has written must open in every later release. Never regenerate them: add a
//! folder for each new format.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::support::TestServer;

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy_folder(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
    }
}

/// Opens a copy of a folder, which holds a key of every type and what `extra` checks.
fn opens(folder: &str, args: &str, extra: &str) {
    let dir = TempDir::new().unwrap();
    copy_folder(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/server/formats").join(folder),
        dir.path(),
    );
    let server = TestServer::within(dir, args);
    let mut client = server.client();
    client.check(
        r#"
        MGET text number long -> ["a\x00b", "-70000", "abcabcabcabcabcabcabcabcabcabcabcabc"]
        PEXPIRETIME text -> 9000000000123
        LRANGE list 0 -1 -> ["a", "1"]
        SORT set ALPHA -> ["a", "b"]
        ZRANGE zset 0 -1 WITHSCORES -> ["a", "-1.5", "b", "inf"]
        HGETALL hash -> ["f", "1", "g", "x"]
        PFCOUNT hll -> 3
        XRANGE stream - + -> [["1-1", ["f", "v"]], ["2-5", ["g", "7"]]]
        XPENDING stream group - + 1 -> [["1-1", "reader", ..., 1]]
        SELECT 3
        GET other -> "3"
        SELECT 0
        "#,
    );
    client.check(extra);
}

const FIELD_DEADLINE: &str = "HPEXPIRETIME hash FIELDS 2 f g -> [9000000000456, -1]";
const RELEASED: &str = r#"XPENDING stream group 2 + 1 -> [["2-5", "", -1, 1]]"#;

#[test]
fn snapshots_of_each_version_open() {
    opens("rdb-11", "", "");
    opens("rdb-12", "", FIELD_DEADLINE);
    opens("rdb-14", "", &format!("{FIELD_DEADLINE}\n{RELEASED}"));
}

#[test]
fn an_append_only_file_opens() {
    opens(
        "aof",
        "--appendonly yes",
        &format!("{FIELD_DEADLINE}\n{RELEASED}\nGET counter -> \"2.5\""),
    );
}
