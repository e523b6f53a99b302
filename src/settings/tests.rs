use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use config::LogLevel;
use tempfile::TempDir;

use super::*;

fn run(args: &[&str], input: &[u8]) -> Result<Loaded, String> {
    match load_with_input(args.iter().map(OsString::from).collect(), input) {
        Ok(Invocation::Serve(loaded)) => Ok(*loaded),
        Ok(Invocation::Print(text)) => panic!("printed {text}"),
        Err(error) => Err(error.to_string()),
    }
}

fn from_text(text: impl AsRef<[u8]>) -> Result<Loaded, String> {
    run(&["-"], text.as_ref())
}

fn from_options(args: &[&str]) -> Config {
    run(args, b"").unwrap().config
}

/// A folder of files, and its canonical path.
fn folder(files: &[(&str, &str)]) -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    let root = folder.path().canonicalize().unwrap().to_str().unwrap().to_owned();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace("ROOT", &root)).unwrap();
    }
    (folder, root)
}

#[test]
fn no_arguments_give_the_defaults() {
    let loaded = run(&[], b"").unwrap();
    assert_eq!(loaded.config.port, 6379);
    assert_eq!(loaded.config.dir, std::env::current_dir().unwrap());
    assert_eq!((loaded.file, loaded.warnings), (None, vec![]));
}

#[test]
fn help_and_version_are_printed() {
    let cases = [("-h", "Usage"), ("--help", "Usage"), ("-v", "Russet"), ("--version", "Russet")];
    for (option, start) in cases {
        let printed = load([option.into()]);
        assert!(matches!(printed, Ok(Invocation::Print(text)) if text.starts_with(start)));
    }
}

#[test]
fn options_override_input_which_overrides_the_file() {
    let (_folder, root) = folder(&[("a.conf", "port 9\nport 1\ntimeout 1\ndatabases 1")]);
    let file = format!("{root}/a.conf");
    let loaded = run(&[&file, "--databases", "3", "-"], b"timeout 2\ndatabases 2").unwrap();
    let config = loaded.config;
    assert_eq!((config.port, config.timeout, config.databases), (1, 2, 3));
    assert_eq!(loaded.file, Some(file.into()));
}

#[test]
fn options_take_their_values_as_redis_server_does() {
    assert_eq!(from_options(&["--bind", "127.0.0.1", "-::1"]).bind, ["127.0.0.1", "-::1"]);
    assert_eq!(from_options(&["--bind", "127.0.0.1  ::1"]).bind, ["127.0.0.1", "::1"]);
    assert_eq!(from_options(&["--port 7000", "--timeout", "1"]).port, 7000);
    assert_eq!(from_options(&["--requirepass", "--a \"b"]).requirepass, b"--a \"b");
    assert_eq!(from_options(&["--save", "--port", "1"]).save, []);
    assert_eq!(from_options(&["--save"]).save, []);
    assert_eq!(from_options(&["--logfile", ""]).logfile, None);
}

#[test]
fn save_lines_add_up_until_an_empty_one() {
    assert_eq!(from_text("save 1 2\nsave").unwrap().config.save, []);
    assert_eq!(from_text("save 1 2\nsave 3 4 5 6").unwrap().config.save, [(1, 2), (3, 4), (5, 6)]);
    assert_eq!(from_text("save 1 2\nsave \"\"\nsave 3 4").unwrap().config.save, [(3, 4)]);
}

#[test]
fn an_untidy_file_reads_like_a_clean_one() {
    let text = b"\xEF\xBB\xBFPort\t7000\r\n  # \xB6\xCB\xBF\xDA \"\x95\x5C\r\n\r\n\
        \tLOGLEVEL  Verbose \r\nrequirepass \"a #b\\x21\"\r\nproto-max-bulk-len 2MB\r\n\
        hash-max-ziplist-entries 7\r\nlua-replicate-commands yes\r\nunixsocketperm 700";
    let config = from_text(text).unwrap().config;
    assert_eq!((config.port, config.loglevel), (7000, LogLevel::Verbose));
    assert_eq!(config.requirepass, b"a #b!");
    assert_eq!((config.proto_max_bulk_len, config.hash_max_listpack_entries), (2 << 20, 7));
    assert_eq!(config.unixsocketperm, 0o700);
}

#[test]
fn utf16_is_read_if_it_has_a_mark_and_else_named_as_the_cause() {
    for text in ["port 1", "# it's\r\n port 1\r\n"] {
        for encode in [u16::to_le_bytes, u16::to_be_bytes] {
            let saved = |text: &str| text.encode_utf16().flat_map(encode).collect::<Vec<u8>>();
            assert_eq!(from_text(saved(&format!("\u{FEFF}{text}"))).unwrap().config.port, 1);
            assert!(from_text(saved(text)).unwrap_err().contains("UTF-16"));
        }
    }
}

#[test]
fn includes_expand_in_order_from_the_current_dir() {
    let (_folder, root) = folder(&[
        ("main.conf", "dir ROOT\ndir [x]\ninclude d/*.conf\ninclude none/*\ninclude ../last"),
        ("[x]/d/2.conf", "port 2\ntimeout 2"),
        ("[x]/d/1.conf", "port 1\ndatabases 1"),
        ("[x]/d/.hidden.conf", "nonsense"),
        ("last", "timeout 3"),
    ]);
    let config = from_options(&[&format!("{root}/main.conf")]);
    assert_eq!((config.databases, config.port, config.timeout), (1, 2, 3));
    assert_eq!(config.dir, PathBuf::from(format!("{root}/[x]")));
}

#[test]
fn includes_match_as_glob_does() {
    let (_folder, root) = folder(&[
        ("a/1.conf", "save 1 1"),
        ("a/b/2.conf", "save 2 1"),
        ("a-z/3.conf", "save 3 1"),
        (".hidden/4.conf", "save 4 1"),
        ("a/*.conf", "save 5 1"),
        ("a/[.conf", "save 6 1"),
    ]);
    fs::write(Path::new(&root).join(OsStr::from_bytes(b"\xE9.conf")), "save 7 1").unwrap();
    for (pattern, expected) in [
        ("*/[0-9].conf", &[3, 1][..]),
        ("**/[[:digit:]].conf", &[3, 1]),
        (".h*/*", &[4]),
        ("a/[^1[].conf", &[5]),
        ("a/\\*.conf", &[5]),
        ("a/[.conf", &[6]),
        ("\"\\xE9*\"", &[7]),
    ] {
        let config = from_text(format!("dir {root}\ninclude {pattern}")).unwrap().config;
        let seconds: Vec<_> = config.save.iter().map(|point| point.0).collect();
        assert_eq!(seconds, expected, "{pattern}");
    }
}

#[test]
fn errors_in_files_name_the_file_and_line() {
    let (_folder, root) = folder(&[
        ("outer", "include ROOT/inner"),
        ("inner", "# comment\n\nmaxmemroy 1gb"),
        ("loop", "include ROOT/loop"),
        ("gap", "include ROOT/missing"),
        ("dir", "dir ROOT/gap"),
    ]);
    let cases = [
        ("outer", "/inner, line 3: unknown directive 'maxmemroy'; did you mean 'maxmemory'?"),
        ("loop", "/loop, line 1: include: files are nested too deeply"),
        ("gap", "/gap, line 1: include: /missing: No such file"),
        ("dir", "/dir, line 1: dir: /gap: not a directory"),
        ("missing", "/missing: No such file"),
    ];
    for (file, expected) in cases {
        let error = run(&[&format!("{root}/{file}")], b"").unwrap_err().replace(&root, "");
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn bad_values_are_explained() {
    let cases = [
        ("port 70000", "port: argument must be between 0 and 65535 inclusive"),
        ("port 1 # comment", "port: wrong number of arguments"),
        ("bind", "bind: wrong number of arguments"),
        ("logfile \"a", "unbalanced quotes"),
    ];
    for (line, problem) in cases {
        assert_eq!(from_text(line).unwrap_err(), format!("standard input, line 1: {problem}"));
    }
    assert_eq!(
        run(&["--port", "1", "--timeout"], b"").unwrap_err(),
        "command line, argument 3: timeout: wrong number of arguments"
    );
}

#[test]
fn features_to_come_warn_unless_left_alone() {
    let loaded =
        from_text("hz 50\nappendfsync everysec\ncluster-compatibility-sample-ratio 5\nsave \"\"")
            .unwrap();
    assert_eq!(
        loaded.warnings,
        [
            "standard input, line 3: Russet does not support 'cluster-compatibility-sample-ratio' yet, and ignores it"
        ]
    );
}

#[test]
fn features_that_safety_depends_on_stop_the_start() {
    assert!(from_text("loadmodule a.so").unwrap_err().contains("line 1: Russet does not support"));
    let replica = from_text("replicaof 127.0.0.1 1\ncluster-enabled yes").unwrap_err();
    assert!(replica.contains("line 1: replicaof is not allowed in cluster mode"));
    assert!(run(&["--sentinel", "--port", "1"], b"").unwrap_err().contains("needs a config"));
    let built_in = from_text("loadmodule /usr/lib/rejson.so").unwrap();
    assert_eq!((built_in.notices.len(), built_in.warnings.len()), (1, 0));
    assert!(from_text("cluster-enabled yes\ncluster-enabled no\nreplicaof no one").is_ok());
}

#[test]
fn no_message_holds_a_password() {
    let lines = [
        "requirepass hunter2 extra",
        "requirepass \"hunter2",
        "requirepas hunter2",
        "requirepass=hunter2",
        "requirepasshunter2",
        "hunter2",
        "user bob on >hunter2",
        "masterauth hunter2",
        "requirepass hunter2",
    ];
    for line in lines {
        let from_option = run(&[&format!("--{line}")], b"");
        let shown = format!("{:?} {from_option:?}", from_text(line));
        assert!(!shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn an_unknown_directive_is_named_unless_it_could_be_a_password() {
    let (_folder, root) = folder(&[("s.conf", "")]);
    let of_sentinel = |line: &str| {
        run(&[&format!("{root}/s.conf"), "--sentinel", "-"], format!("sentinel {line}").as_bytes())
    };
    for line in ["no-such-thing yes", "Frobnicate 1", "use-ipv4 a b", "maxmemory-swap 1"] {
        let named = format!("unknown directive '{}'", line.split(' ').next().unwrap());
        for error in [from_text(line), run(&[&format!("--{line}")], b""), of_sentinel(line)] {
            assert!(error.unwrap_err().ends_with(&named.to_lowercase()), "{line}");
        }
    }
    for line in ["horse", "horse-staple", "horse battery staple", "horse42 x", "horse!-a x"] {
        for error in [from_text(line), of_sentinel(line)] {
            assert!(!error.unwrap_err().contains("horse"), "{line}");
        }
    }
    assert!(!from_text("requirepasshorse-a b").unwrap_err().contains("horse"));
    assert!(!of_sentinel("sentinel-passhorse a").unwrap_err().contains("horse"));
}

#[test]
fn the_directives_of_valkeys_stock_files_are_known() {
    let text = "rdb-version-check strict\ndual-channel-replication-enabled no\n\
        commandlog-execution-slower-than 5\ncommandlog-slow-execution-max-len 6\n\
        commandlog-request-larger-than -1\ncommandlog-large-request-max-len 1\n\
        commandlog-reply-larger-than 1\ncommandlog-large-reply-max-len 1\nprimaryuser me";
    let Loaded { config, warnings, .. } = from_text(text).unwrap();
    assert_eq!((config.slowlog_log_slower_than, config.slowlog_max_len), (5, 6));
    assert_eq!((config.masteruser, warnings), (b"me".to_vec(), vec![]));

    let text = "sentinel monitor m 127.0.0.1 1 2\nSENTINEL primary-reboot-down-after-period m 9";
    let (_folder, root) = folder(&[("s.conf", text)]);
    assert!(run(&[&format!("{root}/s.conf"), "--sentinel"], b"").is_ok());
}
