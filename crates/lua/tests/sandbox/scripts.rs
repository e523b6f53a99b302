use resp::Protocol;

use crate::{Fixture, SHA};

#[test]
fn results_become_replies() {
    Fixture::default().assert_replies(&[
        ("return {KEYS[2], ARGV[1], -3.9, true, false, nil, 1}", "*5 $4 key2 $4 arg1 :-3 :1 $-1"),
        ("return {{ok = 'a\\nb'}, {err = 'X y'}, {ok = 1}}", "*3 +a b -X y *0"),
        (
            "return {{double = 1.5}, {map = {a = 1}}, {set = {a = 1}}}",
            "*3 $3 1.5 *2 $1 a :1 *1 $1 a",
        ),
        ("return 1e30", ":-9223372036854775808"),
        ("return redis.status_reply('FINE')", "+FINE"),
        ("return setmetatable({}, {__index = function() error('ran') end})", "*0"),
    ]);
}

#[test]
fn a_read_falls_back_on_the_metatable_only_where_the_table_has_nothing() {
    Fixture::default().assert_replies(&[
        ("return setmetatable({a = 1}, {__index = {a = 2}}).a", ":1"),
        ("return setmetatable({a = false}, {__index = {a = 2}}).a == false", ":1"),
        ("local t = setmetatable({a = 1}, {__index = {a = 2}}) t.a = nil return t.a", ":2"),
        ("return setmetatable({}, {__index = setmetatable({}, {__index = {a = 3}})}).a", ":3"),
        ("return setmetatable({}, {__index = function(_, name) return #name end}).four", ":4"),
        ("local t = setmetatable({1, 2}, {__index = {5, 6}}) t[2] = nil return t[2]", ":6"),
        ("local t = {1, 2, [1.5] = 7, [0] = 8} return t[1.5] + t[0]", ":15"),
        ("local t = {1} return t[0/0] == nil and t[2] == nil and t[2^53] == nil", ":1"),
    ]);
}

#[test]
fn resp3_passes_through_a_script() {
    let mut fixture = Fixture { protocol: Protocol::Resp3, ..Fixture::default() };
    for reply in ["%1 $1 a ,1.5", "~1 :7", "#f", "_", "(12", "=5 txt:a", "*2 +OK *0"] {
        let raw = reply.replace(' ', "\\r\\n");
        let body = format!("redis.setresp(3) return redis.call('RAW', '{raw}\\r\\n')");
        assert_eq!(fixture.eval(&body), reply);
    }
    fixture.assert_replies(&[
        ("return redis.call('RAW', '|1\\r\\n+a\\r\\n+b\\r\\n:5\\r\\n')", ":5"),
        ("return {true, false}", "*2 :1 _"),
    ]);
}

#[test]
fn errors_are_worded_as_in_redis() {
    let mut fixture = Fixture::default();
    for (body, error) in [
        ("error('x')", "ERR user_script:1: x"),
        ("error()", "ERR nil"),
        ("error({})", "ERR unknown error"),
        ("error({err = 'X y'})", "X y"),
        ("redis.call('RAW', '-WRONGTYPE no\\r\\n')", "WRONGTYPE no"),
        ("redis.call()", "ERR Please specify at least one argument for this redis lib call"),
        ("redis.setresp(4)", "ERR RESP version must be 2 or 3."),
        ("x = 1", "ERR user_script:1: Attempt to modify a readonly table"),
        (
            "return x",
            "ERR user_script:1: Script attempted to access nonexistent global variable 'x'",
        ),
    ] {
        assert_eq!(fixture.eval(body), format!("-{error} script: SHA, on @user_script:1."));
    }
    fixture.assert_replies(&[
        (
            "return +",
            "-ERR Error compiling script (new function): user_script:1: unexpected symbol near '+'",
        ),
        ("return redis.pcall('RAW', '-X y\\r\\n')", "-X y"),
        ("return redis.error_reply('x')", "-ERR x"),
        ("return {err = 'a\\r\\nb\\r\\n'}", "-a  b"),
        ("return {pcall(redis.call, 'RAW', '-X y\\r\\n')}", "*2 $-1 $3 X y"),
    ]);
}

#[test]
fn the_host_hears_of_commands_logs_and_replication() {
    let mut fixture = Fixture::default();
    let body = "redis.call('set', 0.1, 1e17, 2^63, 1/0) redis.log(redis.LOG_NOTICE, 'a', 1)
        redis.set_repl(redis.REPL_AOF) return {redis.acl_check_cmd('get'), redis.acl_check_cmd('x')}";
    assert_eq!(fixture.eval(body), "*2 :1 $-1");
    let command = "set 0.1 100000000000000000 9223372036854776000 inf";
    assert_eq!(fixture.host.events, [command, "log 2 a 1", "repl true false"]);
    fixture.assert_errors(&[("redis.acl_check_cmd('unknown')", "Invalid command passed")]);
    fixture.assert_equal(&[("redis.sha1hex('abc')", "'a9993e364706816aba3e25717850c26c9cd0d89d'")]);
}

#[test]
fn a_seed_gives_the_numbers_of_redis_for_one_run() {
    let mut fixture = Fixture::default();
    let body =
        "math.randomseed(1) return {math.random() .. '', math.random(100), math.random(5, 10)}";
    let mut draw_after_seeded_run = || {
        assert_eq!(fixture.eval(body), "*3 $17 0.041630344484761 :46 :10");
        fixture.eval("return math.random() .. math.random()")
    };
    assert_ne!(draw_after_seeded_run(), draw_after_seeded_run());
}

#[test]
fn a_forgotten_script_is_gone() {
    let mut fixture = Fixture::default();
    fixture.eval("return 1");
    assert!(fixture.vm.has_script(SHA));
    fixture.vm.forget_script(SHA);
    assert!(fixture.run(|vm, call| vm.eval(SHA, call)).starts_with("-NOSCRIPT"));
}

#[test]
fn numbers_become_strings_as_the_c_library_spells_them() {
    let numbers = "0, -0.0, 1, 9, 10, -7, 1.5, 1234567890, 99999999999999, 1e14, 2^53, 1/0";
    let script = format!(
        "(function() for _, n in ipairs({{{numbers}}}) do \
         if n .. '' ~= string.format('%.14g', n) then return n end end return 'all' end)()"
    );
    Fixture::default().assert_equal(&[(&script, "'all'")]);
}
