use fastrand::Rng;
use russet_lua::names_only_keys;

use crate::Fixture;

/// As if every command took one key, first.
fn passes(body: &str) -> bool {
    names_only_keys(body.as_bytes(), &mut |_, are_keys, _| are_keys.first() == Some(&true))
}

const HARMLESS: &[&str] = &[
    "redis.call('get', KEYS[1])",
    "local a, b = KEYS[1], KEYS[2] a = #KEYS",
    "redis.pcall(\"set\", KEYS[2], redis.call('get', KEYS[1]) .. ARGV[1])",
    "t.KEYS, t.load = 'redis.call(1)', [==[ ]] KEYS = 1 ]==]",
    "--[[ KEYS[1] = 1 ]] redis.log(redis.LOG_DEBUG, KEYS[1]) -- _G\n",
    "t[KEYS[1]] = 1e+2",
];

const HARMFUL: &[&str] = &[
    "redis.call('get', 'other')",
    "redis.call('get', KEYS[1] .. 'x')",
    "redis.call('get', KEYS[9] or 'other')",
    "redis.call(ARGV[1], 'other')",
    "local r = redis r.call('get', 'other')",
    "redis['call']('get', 'other')",
    "pcall(redis.call, 'get', 'other')",
    "_G.redis.call('get', 'other')",
    "loadstring('redis.call(\"get\", 1)')()",
    "getfenv().redis.call('get', 'other')",
    "setfenv(1, setmetatable({['KE' .. 'YS'] = {'other'}}, {__index = getfenv()}))",
    "KEYS[1] = 'other'",
    "KEYS[1], t.a = 'other', 1",
    "t.a, KEYS[1], (t).b, id't'.c, t[1] = 1, 'other'",
    "local KEYS = {'other'}",
    "local k = KEYS k[1] = 'other'",
    "table.insert(KEYS, 1, 'other')",
    "for _, KEYS in ipairs{{'other'}} do redis.call('get', KEYS[1]) end",
    "id(#KEYS ^ setmetatable({}, {__pow = function(k) k[1] = 'other' return k end}))",
    "id('\\\\') KEYS[1] = 'other' id('')",
    "--[= \r KEYS[1] = 'other'",
    "id('' .. redis.call('get', 'other'))",
];

#[test]
fn plain_scripts_pass_and_tricks_do_not() {
    HARMLESS.iter().for_each(|body| assert!(passes(body), "{body}"));
    HARMFUL.iter().for_each(|body| assert!(!passes(body), "{body}"));
}

#[test]
fn a_call_is_described_by_its_arguments() {
    for (last, expands) in [
        ("unpack(ARGV)", true),
        ("...", true),
        ("t:f'x'", true),
        ("f{1, 2}", true),
        ("(f())", false),
        ("f() .. 'x'", false),
        ("'x'", false),
        ("ARGV[f(1, 2)]", false),
    ] {
        let mut calls = Vec::new();
        let body = format!("redis.call('SET', KEYS[1], {last})");
        assert!(names_only_keys(body.as_bytes(), &mut |name, are_keys, open_ended| {
            calls.push((name.to_vec(), are_keys.to_vec(), open_ended));
            true
        }));
        assert_eq!(calls, [(b"SET".to_vec(), vec![true, false], expands)], "{last}");
    }
}

/// Statements of both kinds, with pieces of syntax dropped in that change how they are read.
fn generate(random: &mut Rng) -> String {
    const NOISE: &[&str] = &[
        "--",
        "--[[",
        "]]",
        "[[",
        "--[=[",
        "]=]",
        "'",
        "\"",
        "\\",
        "\n",
        "\r",
        " ",
        ".",
        "..",
        ",",
        "#",
        "t.",
        "(",
        ")",
        "=",
        "local ",
        ", t.x",
        " = 'other' ",
        "--[[]]",
        "t.x = ",
        ";",
    ];
    let mut body = String::new();
    for _ in 0..random.usize(1..4) {
        let statements = if random.bool() { HARMLESS } else { HARMFUL };
        body = format!("{body}{} ", statements[random.usize(..statements.len())]);
    }
    for _ in 0..random.usize(..4) {
        let is_boundary = |&at: &usize| !body.as_bytes()[at].is_ascii_alphanumeric() || at == 0;
        let at = (random.usize(..body.len())..body.len()).find(is_boundary).unwrap_or(0);
        body.insert_str(at, NOISE[random.usize(..NOISE.len())]);
    }
    format!("local t = {{}} local function id() return t end {body}\nredis.call('get', KEYS[1])")
}

#[test]
fn a_script_that_passes_never_names_another_key() {
    let (mut random, mut fixture) =
        (Rng::with_seed(5), Fixture { has_deprecated_api: true, ..Fixture::default() });
    let (mut proven, mut caught) = (0, 0);
    for _ in 0..30_000 {
        let body = generate(&mut random);
        fixture.eval(&body);
        let commands: Vec<_> =
            fixture.host.events.drain(..).filter(|e| !e.starts_with("log")).collect();
        let is_declared = |command: &String| command.split(' ').any(|w| w == "key1" || w == "key2");
        let strayed = !commands.iter().all(is_declared);
        let passed = passes(&body);
        assert!(!(passed && strayed), "{body:?} ran {commands:?}");
        proven += usize::from(passed && !commands.is_empty());
        caught += usize::from(strayed);
    }
    assert!(proven > 1000 && caught > 1000, "{proven} proven and {caught} caught");
}
