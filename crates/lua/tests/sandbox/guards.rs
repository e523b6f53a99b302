use crate::{Fixture, KILLED};

#[test]
fn globals_and_libraries_cannot_change() {
    let attempts = [
        "redis = 1",
        "redis.call = 1",
        "rawset(_G, 'x', 1)",
        "rawset(cjson, 'x', 1)",
        "setmetatable(_G, nil)",
        "setmetatable(string, {})",
        "table.insert(math, 1)",
        "getmetatable(_G).__index = {}",
        "getmetatable('').__index = {}",
        "getmetatable('').__index.len = 1",
        "select(2, pairs(table)).x = 1",
        "rawget(_G, 'os').x = 1",
        "loadstring('x = 1')()",
        "coroutine.wrap(function() x = 1 end)()",
    ];
    Fixture::default().assert_errors(&attempts.map(|body| (body, "modify a readonly table")));
}

#[test]
fn files_processes_and_bytecode_are_out_of_reach() {
    let mut fixture = Fixture::default();
    for name in "io debug require dofile loadfile print setfenv getfenv newproxy".split(' ') {
        fixture.assert_errors(&[(&format!("return {name}"), "nonexistent global")]);
    }
    fixture.assert_equal(&[
        ("next(os) .. tostring(next(os, 'clock'))", "'clocknil'"),
        ("getmetatable(os)", "nil"),
        ("loadstring(string.dump(function() end))", "nil"),
        (
            "load(coroutine.wrap(function() coroutine.yield(string.dump(function() end)) end))",
            "nil",
        ),
        (
            "load(coroutine.wrap(function() coroutine.yield('return ') coroutine.yield(4) end))()",
            "4",
        ),
    ]);
    fixture.assert_errors(&[("\x1bLuaQ", "unexpected symbol")]);
}

#[test]
fn recursion_and_sizes_have_limits() {
    let mut fixture = Fixture::default();
    fixture.assert_errors(&[
        ("unpack({}, 0, 2^31 - 1)", "too many results to unpack"),
        ("unpack({}, -2^31, 2^31 - 1)", "too many results to unpack"),
        ("string.rep('ab', 2^30)", "not enough memory"),
        ("table.insert({}, -2^31, 1)", "position out of bounds"),
        ("table.insert({}, 2^31, 1)", "position out of bounds"),
        ("local function f() return 1 + f() end f()", "stack overflow"),
        ("local function f() string.gsub('a', 'a', f) end f()", "stack overflow"),
        ("local function f() coroutine.wrap(f)() end f()", "stack overflow"),
        ("string.find(('a'):rep(3e5), ('a?'):rep(3e5))", "pattern too complex"),
        ("cjson.decode_max_depth(1e9) cjson.decode(('['):rep(1e6))", "too many nested"),
        ("cjson.encode_max_depth(1e9) local t = {} t[1] = t cjson.encode(t)", "excessive nesting"),
        ("cmsgpack.unpack(('\\145'):rep(1e6))", "stack overflow"),
        ("cmsgpack.unpack(('\\1'):rep(1e4))", "stack overflow"),
        ("struct.unpack(('b'):rep(1e4), ('b'):rep(1e4))", "stack overflow"),
    ]);
    fixture.assert_equal(&[
        ("string.rep('', 2^31 - 1) .. string.rep('a', -1) .. string.rep(1, 2.9)", "'11'"),
        ("(function(t) table.insert(t, -1, 'a') return t[-1] end){}", "'a'"),
    ]);
    assert!(fixture.eval(&" ".repeat((64 << 20) + 1)).contains("source is larger"));
    assert!(
        fixture.eval("local t = {} t[1] = t return t").ends_with("*1 -ERR reached lua stack limit")
    );
}

#[test]
fn memory_has_a_limit_and_comes_back() {
    let mut fixture = Fixture::default();
    let body = format!("local s = ('x'):rep(2^23) return s{}", " .. s".repeat(150));
    fixture.assert_errors(&[(&body, "ERR not enough memory")]);
    assert!(fixture.vm.memory() < 1 << 20);
}

/// With Lua's stock hash and search, each of these takes many minutes.
#[test]
fn similar_strings_take_linear_time() {
    for length in [200, 1000] {
        let body = format!(
            "local t, pad = {{}}, ('x'):rep({length})
            for i = 1, 1e5 do t[#t + 1] = ('%06d'):format(i) .. pad end
            return #t"
        );
        assert_eq!(Fixture::default().eval(&body), ":100000");
    }
    let search = "string.find(('a'):rep(2^24), ('a'):rep(2^23) .. 'b', 1, true)";
    Fixture::default().assert_equal(&[(search, "nil"), ("('a.b'):find('.b', 1, true)", "2")]);
}

#[test]
fn a_library_that_is_removed_leaves_no_garbage() {
    let mut fixture = Fixture::default();
    let body = b"local s = ('x'):rep(2^25) redis.register_function('f', function() return #s end)";
    fixture.vm.load_accepted_library(1, body, &mut |_, _| {}).unwrap();
    assert!(fixture.vm.memory() > 1 << 25);
    fixture.vm.retain_libraries(|_| false);
    assert!(fixture.vm.memory() < 1 << 20);
}

#[test]
fn settings_and_arguments_last_for_one_run() {
    Fixture::default().assert_replies(&[
        ("collectgarbage('setpause', 900) KEYS[3] = 'x' redis.setresp(3)", "$-1"),
        ("return {collectgarbage('setpause', 200), #KEYS, false}", "*3 :200 :2 $-1"),
    ]);
}

#[test]
fn nothing_outlives_a_kill() {
    let mut fixture = Fixture::default();
    for body in [
        "spin()",
        "while true do pcall(spin) end",
        "while true do xpcall(spin, spin) end",
        "while true do load(spin) end",
        "while true do string.rep('x', 2^22) end",
        "local s = ('x'):rep(2^20) while true do s:gsub('x', 'y') end",
        "local s = ('x'):rep(2^18) while true do s:upper() end",
        "string.find(('a'):rep(1e4), '.-.-.-.-b')",
        "string.match(('a'):rep(1e4), '.*.*.*.*b')",
        "string.gsub(('a'):rep(1e4), '(.-)(.-)(.-)(.-)b', '%1')",
        "for _ in string.gmatch(('a'):rep(99), ('a?'):rep(99) .. 'b') do end",
        "while true do pcall(string.find, ('('):rep(1e7), '%b()') end",
        "string.find(('a'):rep(1e7), '^[' .. ('b'):rep(1e6) .. 'a]*$')",
        "string.find(('a'):rep(1e7), '^(a*)%1b')",
        "string.gsub(('a'):rep(1e7), '(b?)', ('%1'):rep(1e6))",
        "coroutine.wrap(function() string.find(('a'):rep(1e4), '.-.-.-.-b') end)()",
        "coroutine.resume(coroutine.create(spin)) redis.call('set')",
        "coroutine.resume(coroutine.create(spin)) return 1",
        "local function fork(n) for _ = 1, n do coroutine.wrap(fork)(n - 1) end end fork(50)",
    ] {
        fixture.host.polls_until_kill = Some(3);
        let reply = fixture.eval(&format!("local function spin() while true do end end {body}"));
        assert!(reply.starts_with(&format!("-{KILLED}")), "{body} gave {reply}");
        assert!(fixture.host.events.is_empty());

        fixture.host.polls_until_kill = Some(5);
        assert_eq!(fixture.eval("for _ = 1, 1000 do end return 1"), ":1");
    }
}

#[test]
fn the_deprecated_api_reaches_no_further_than_its_script() {
    let mut fixture = Fixture { has_deprecated_api: true, ..Fixture::default() };
    let proxy = "local p = newproxy(true) local meta = getmetatable(p)";
    fixture.assert_replies(&[
        ("return getfenv() == _G and getfenv(0) == _G and getfenv(pcall) == _G", ":1"),
        ("return setfenv(function() return x end, {x = 5})()", ":5"),
        ("setfenv(1, {}) x = 2 return x", ":2"),
        ("return type(newproxy())", "$8 userdata"),
        (&format!("{proxy} meta.__len = function() return 7 end return #p + #newproxy(p)"), ":14"),
        (&format!("{proxy} rawset(meta, '__gc', redis.call) p = nil collectgarbage()"), "$-1"),
    ]);
    fixture.assert_errors(&[
        ("return x", "nonexistent global"),
        ("getfenv().x = 1", "readonly table"),
        ("setfenv(0, {})", "cannot change environment"),
        ("setfenv('0', {})", "cannot change environment"),
        ("setfenv(redis.call, {})", "cannot change environment"),
        (&format!("{proxy} meta.__gc = type"), "finalizer"),
        (&format!("{proxy} meta.__metatable = nil getmetatable(p).__gc = type"), "finalizer"),
        (&format!("{proxy} setmetatable(meta, nil)"), "protected metatable"),
    ]);
}
