use std::thread;

use tempfile::TempDir;

use crate::support::{Client, Process, TestServer, check, wait_until};

const LIBRARY: &str = r##""#!lua name=lib\nlocal n = 0\nredis.register_function('put', function(k, a) n = n + 1 redis.call('SET', k[1], a[1]) return n end)\nredis.register_function{function_name = 'get', callback = function(k) return redis.call('GET', k[1]) end, flags = {'no-writes'}}""##;

#[test]
fn scripts_run_commands_and_convert_their_replies() {
    check(
        r##"
        EVAL "return {KEYS[1], ARGV[1], 3.9, {ok = 'fine'}, false}" 1 k a -> ["k", "a", 3, fine, nil]
        EVAL "return redis.call('SET', 'undeclared', 1)" 0 -> OK
        EVAL "redis.call('SELECT', 1) return redis.call('DBSIZE')" 0 -> 0
        DBSIZE -> 1
        EVAL "return redis.call('LPOP', 'undeclared')" 0 -> -WRONGTYPE...
        EVAL "return redis.call('BLPOP', 'none', 0)" 0 -> nil
        EVAL "return redis.call('MULTI')" 0 -> -ERR This Redis command is not allowed from script...
        EVAL "return 1" 1 -> -ERR Number of keys can't be greater than number of args
        EVAL "return (" 0 -> -ERR Error compiling script...
        EVAL_RO "return redis.call('DEL', 'a')" 0 -> -ERR Write commands are not allowed from read-only scripts...
        EVAL "#!lua flags=no-writes\nreturn redis.call('DEL', 'a')" 0 -> -ERR Write commands are not allowed...
        EVAL_RO "#!lua\nreturn 1" 0 -> -ERR Can not execute a script with write flag using *_ro command.
        EVAL "#!lua flags=fast\nreturn 1" 0 -> -ERR Unexpected flag in script shebang: fast
        SCRIPT LOAD "return 1" -> "e0e1f9fabfc9d4800c877a703b823ac0578ff8db"
        EVALSHA E0E1F9FABFC9D4800C877A703B823AC0578FF8DB 0 -> 1
        SCRIPT FLUSH
        SCRIPT EXISTS e0e1f9fabfc9d4800c877a703b823ac0578ff8db -> [0]
        EVALSHA e0e1f9fabfc9d4800c877a703b823ac0578ff8db 0 -> -NOSCRIPT...
        SCRIPT KILL -> -NOTBUSY...
        "##,
    );
}

#[test]
fn libraries_and_effects_survive_a_restart_and_a_rewrite() {
    let mut server = TestServer::with("--appendonly yes");
    server.client().check(&format!(
        r#"
        FUNCTION LOAD {LIBRARY} -> "lib"
        FUNCTION LOAD {LIBRARY} -> -ERR Library 'lib' already exists
        FCALL put 1 a x -> 1
        FCALL put 1 a y -> 2
        FCALL_RO put 1 a z -> -ERR Can not execute a script with write flag...
        EVAL "redis.call('SET', 'time', redis.call('TIME')[2]) redis.call('INCR', 'n')" 0
        "#
    ));
    let digest = server.client().call("DEBUG DIGEST");
    for _ in 0..2 {
        server = server.restart("--appendonly yes");
        let mut client = server.client();
        client.check("FCALL_RO get 1 a -> \"y\"\nBGREWRITEAOF");
        assert_eq!(client.call("DEBUG DIGEST"), digest);
        client.wait_for_jobs();
    }
    let mut client = server.client();
    let crate::support::Frame::Bulk(payload) = client.call("FUNCTION DUMP") else {
        panic!("no payload")
    };
    client.check("FUNCTION DELETE lib\nFCALL get 1 a -> -ERR Function not found");
    assert_eq!(client.call_words(&[b"FUNCTION", &b"RESTORE"[..], &payload]).text(), "OK");
    client.check(r#"FUNCTION LIST -> [["library_name", "lib", "engine", "LUA", "functions", [["name", "put", ...]]]]"#);
}

#[test]
fn an_endless_script_answers_busy_and_yields_to_kill_with_one_worker() {
    let server = TestServer::with("--io-threads 1 --busy-reply-threshold 20");
    for (script, command) in [
        ("while true do end", "PING"),
        ("string.find(('a'):rep(1e4), '.-.-.-.-b')", "PING"),
        (
            "redis.call('GET', KEYS[1]) while true do pcall(function() while true do end end) end",
            "GET a",
        ),
    ] {
        let (mut runner, mut other) = (server.client(), server.client());
        runner.send(&format!("EVAL \"{script}\" 1 a"));
        wait_until(|| other.call(command).to_string().starts_with("-BUSY "));
        other.check("FUNCTION KILL -> -BUSY...\nSCRIPT KILL -> OK");
        runner.expect("-ERR Script killed by user...");
        other.check("PING -> PONG");
    }
}

#[test]
fn a_function_in_a_pattern_yields_to_kill() {
    let server = TestServer::with("--io-threads 1 --busy-reply-threshold 20");
    let (mut runner, mut other) = (server.client(), server.client());
    let function = "function() return ('a'):rep(1e4):match('.-.-.-.-b') end";
    runner.check(&format!(
        r##"FUNCTION LOAD "#!lua name=l\nredis.register_function('f', {function})" -> "l""##
    ));
    runner.send("FCALL f 0");
    wait_until(|| other.call("PING").to_string().starts_with("-BUSY "));
    other.check("FUNCTION KILL -> OK");
    runner.expect("-ERR Script killed by user...");
}

#[test]
fn the_system_gets_back_what_scripts_have_used() {
    let dir = TempDir::new().unwrap();
    let process = Process::start(dir.path(), "--io-threads 4 --busy-reply-threshold 600000");
    let mut clients = [(); 4].map(|()| process.client());
    let resident = |client: &mut Client| client.info("used_memory_rss").parse::<usize>().unwrap();
    let before = resident(&mut clients[0]);
    for (count, size, last) in [(800, 50_000, ""), (4, 10_000_000, "t = nil collectgarbage()")] {
        let fill = format!("for i = 1, {count} do t[i] = s .. i end");
        let script = format!("local t, s = {{}}, ('x'):rep({size}) {fill} {last}");
        for client in &mut clients {
            client.check(&format!("EVAL \"{script}\" 0 -> nil"));
        }
        wait_until(|| resident(&mut clients[0]) < before + (48 << 20));
    }
}

#[test]
fn a_script_that_has_written_yields_only_to_shutdown_and_leaves_no_trace() {
    let dir = TempDir::new().unwrap();
    let process = Process::start(dir.path(), "--appendonly yes --busy-reply-threshold 20");
    let (mut runner, mut other) = (process.client(), process.client());
    runner.check("SET a before");
    runner.send("EVAL \"redis.call('SET', 'a', 'half') while true do end\" 0");
    wait_until(|| other.call("GET a").is_error());
    other.check("SCRIPT KILL -> -UNKILLABLE...\nSHUTDOWN -> -BUSY...");
    other.send("SHUTDOWN NOSAVE");
    assert!(process.wait().0.success());
    Process::start(dir.path(), "--appendonly yes").client().check("GET a -> \"before\"");
}

#[test]
fn transfers_by_scripts_keep_their_sum_beside_plain_commands() {
    const SUM: &str =
        "local sum = 0 for n = 0, 5 do sum = sum + redis.call('GET', n) end return sum";
    let server = TestServer::with("--io-threads 4");
    server.client().check("MSET 0 0 1 0 2 0 3 0 4 0 5 0");
    thread::scope(|scope| {
        for seed in 0..8 {
            let (mut client, mut rng) = (server.client(), fastrand::Rng::with_seed(seed));
            scope.spawn(move || {
                for _ in 0..300 {
                    let (from, to) = (rng.u8(..6), rng.u8(..6));
                    client.check(&match rng.u8(..3) {
                        0 => format!("EVAL \"redis.call('DECR', ARGV[1]) redis.call('INCR', ARGV[2])\" 0 {from} {to}"),
                        1 => format!("EVAL \"redis.call('DECR', KEYS[1]) redis.call('INCR', KEYS[2])\" 2 {from} {to}"),
                        _ => format!("MULTI\nDECR {from}\nEVAL \"redis.call('INCR', ARGV[1])\" 0 {to}\nEXEC"),
                    });
                    client.check(&format!("EVAL_RO \"{SUM}\" 0 -> 0"));
                    assert_eq!(client.call("MGET 0 1 2 3 4 5").items().iter().map(|it| it.integer()).sum::<i64>(), 0);
                }
            });
        }
    });
}

#[test]
fn a_script_wakes_blocked_clients_after_its_end() {
    let server = TestServer::start();
    let (mut mover, mut popper) =
        (server.blocked("BLMOVE a b LEFT LEFT 0"), server.blocked("BLPOP b 0"));
    server.client().check(
        "EVAL \"redis.call('RPUSH', KEYS[1], 'x') return redis.call('LLEN', KEYS[1])\" 1 a -> 1",
    );
    mover.expect("\"x\"");
    popper.expect(r#"["b", "x"]"#);
}

/// FUNCTION LOAD of a library whose function `name` has the no-writes flag.
fn load_reader(name: &str, locals: &str, body: &str) -> String {
    format!(
        "FUNCTION LOAD REPLACE \"#!lua name={name}\\n{locals} redis.register_function{{\
         function_name = '{name}', flags = {{'no-writes'}}, callback = function(keys) {body} end}}\""
    )
}

#[test]
fn a_read_only_function_runs_beside_a_script_that_holds_the_token() {
    let server = TestServer::with("--busy-reply-threshold 600000");
    // Connections are dealt out in turn, so these are on different workers.
    let (mut runner, mut other) = (server.client(), server.client());
    other.check(&load_reader("get", "local name = 'GET'", "return redis.call(name, keys[1])"));
    other.check(&load_reader("spin", "", "while true do end"));
    other.check("SET a 1");
    runner.send("EVAL \"local call = redis.call while true do end\" 0");
    wait_until(|| other.call("FUNCTION KILL").to_string().starts_with("-BUSY"));
    other.check("FCALL_RO get 1 a -> \"1\"\nFCALL get 1 a -> \"1\"\nSCRIPT KILL -> OK");
    runner.expect("-ERR Script killed...");

    runner.send("FCALL_RO spin 0");
    wait_until(|| other.call("FUNCTION STATS").to_string().contains("spin"));
    other.check("EVAL \"local call = redis.call return 1\" 0 -> 1\nFUNCTION KILL -> OK");
    runner.expect("-ERR Script killed by user with FUNCTION KILL...");
}

#[test]
fn a_read_only_function_sees_one_state_of_the_data_and_the_libraries() {
    let server = TestServer::with("--io-threads 4");
    let replace = |version: u32| {
        let body =
            format!("return redis.call('GET', 'a') + redis.call('GET', 'b') - 2 * {version}");
        format!("MULTI\n{}\nMSET a {version} b {version}\nEXEC", load_reader("gap", "", &body))
    };
    server.client().check(&replace(0));
    thread::scope(|scope| {
        for call in ["FCALL_RO gap 0 -> 0", "FCALL gap 0 -> 0", "FCALL_RO gap 1 c -> 0"] {
            let mut client = server.client();
            scope.spawn(move || (0..500).for_each(|_| client.check(call)));
        }
        let mut client = server.client();
        (1..100).for_each(|version| client.check(&replace(version)));
    });
}

#[test]
fn a_librarys_locals_are_the_same_for_every_client_and_outlast_other_libraries() {
    let server = TestServer::start();
    let (mut first, mut second) = (server.client(), server.client());
    first.check(&load_reader("count", "local n = 0", "n = n + 1 return n"));
    for round in 1..50 {
        first.check(&load_reader("other", "", "return 1"));
        first.check(&format!("FCALL_RO count 0 -> {}", 2 * round - 1));
        second.check(&load_reader("other", "", "return 2"));
        second.check(&format!("FCALL_RO count 0 -> {}\nFCALL_RO other 0 -> 2", 2 * round));
    }
}

#[test]
fn a_librarys_body_is_heard_in_the_log_once() {
    let dir = TempDir::new().unwrap();
    let process = Process::start(dir.path(), "");
    let mut client = process.client();
    client.check(&load_reader(
        "one",
        "redis.log(redis.LOG_WARNING, 'from', 'the body')",
        "return 1",
    ));
    client.check("FCALL_RO one 0 -> 1");
    client.send("SHUTDOWN NOSAVE");
    assert_eq!(process.wait().1.matches("# from the body").count(), 1);
}

#[test]
fn the_deprecated_api_is_there_only_when_enabled() {
    const SCRIPT: &str = "EVAL \"return setfenv(function() return x end, {x = 5})()\" 0";
    check(&format!("{SCRIPT} -> -ERR ...nonexistent global variable 'setfenv'..."));
    let server = TestServer::with("--lua-enable-deprecated-api yes");
    let function = load_reader("own", "", "return getfenv() == _G");
    server.client().check(&format!("{SCRIPT} -> 5\n{function}\nFCALL own 0 -> 1"));
}
