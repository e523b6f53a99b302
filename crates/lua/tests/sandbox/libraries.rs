use russet_lua::{Function, Vm};

use crate::Fixture;

#[test]
fn functions_are_registered_and_called_between_scripts() {
    let mut fixture = Fixture::default();
    let body = b"
        redis.register_function('first', function(keys, args) return redis.call(keys[1], args[1]) end)
        redis.register_function{function_name = 'second', description = 'about',
            flags = {'allow-oom', 'no-writes'}, callback = function() return KEYS end}";
    let functions = fixture.vm.load_library(7, body, &mut |_, _| {}).unwrap();
    let (description, flags) = (Some(b"about".to_vec()), vec!["no-writes", "allow-oom"]);
    let second = Function { name: "second".into(), description, flags, is_stateless: true };
    assert_eq!(functions[1..], [second]);
    for _ in 0..2 {
        assert_eq!(fixture.eval("return #KEYS"), ":2");
        assert_eq!(fixture.run(|vm, call| vm.call_function(7, 0, call)), "$4 arg1");
        assert_eq!(
            fixture.run(|vm, call| vm.call_function(7, 1, call)),
            "-ERR user_function:4: Script attempted to access nonexistent global variable 'KEYS' \
             script: second, on @user_function:4."
        );
    }
}

#[test]
fn a_failed_load_keeps_nothing() {
    let mut fixture = Fixture::default();
    for (body, expected) in [
        ("return +", "ERR Error compiling function: user_function:1: unexpected symbol"),
        ("return 1", "ERR No functions registered"),
        ("while true do end", "ERR Error registering functions: ERR FUNCTION LOAD timeout"),
        ("redis.call('ping')", "nonexistent global variable 'call'"),
        ("return math", "nonexistent global variable 'math'"),
        ("redis.register_function('a-b', function() end)", "names can only contain"),
        ("redis.register_function{function_name = 'a'}", "must get a callback argument"),
        ("redis.register_function{flags = {'x'}}", "unknown flag given"),
        ("for _ = 1, 2 do redis.register_function('a', function() end) end", "already exists"),
        (
            "local text = ('x'):rep(2^20) for n = 1, 1e6 do redis.register_function{
                function_name = 'f' .. n, description = text, callback = function() end} end",
            "larger than 16 MB",
        ),
    ] {
        let error = fixture.vm.load_library(1, body.as_bytes(), &mut |_, _| {}).unwrap_err();
        assert!(error.contains(expected), "{body} gave {error}");
        assert!(!fixture.vm.has_library(1));
        assert_eq!(fixture.eval("return math.abs(-1)"), ":1");
    }
}

#[test]
fn a_body_logs_and_a_library_that_is_not_wanted_goes() {
    let (mut fixture, mut lines) = (Fixture::default(), Vec::new());
    let body =
        b"redis.log(redis.LOG_WARNING, 'at', 1) redis.register_function('f', function() end)";
    for id in [1, 2] {
        let log = &mut |level, message: &[u8]| lines.push((level, message.to_vec()));
        fixture.vm.load_library(id, body, log).unwrap();
    }
    assert_eq!(lines, [(3, b"at 1".to_vec()), (3, b"at 1".to_vec())]);
    fixture.vm.retain_libraries(|id| id == 2);
    assert_eq!(fixture.run(|vm, call| vm.call_function(1, 0, call)), "-ERR Function not found");
    assert_eq!(fixture.run(|vm, call| vm.call_function(2, 0, call)), "$-1");
}

#[test]
fn a_function_is_stateless_only_if_it_reaches_nothing_that_can_change() {
    let is_stateless = |locals: &str, callback: &str| {
        let body = format!("{locals}\nredis.register_function('f', function() {callback} end)");
        Vm::new().load_library(1, body.as_bytes(), &mut |_, _| {}).unwrap()[0].is_stateless
    };
    for (locals, callback, expected) in [
        ("", "local sum = 0 sum = sum + 1 return sum", true),
        ("local prefix = 'a:' local n = 5", "return prefix .. n", true),
        ("local function g(n) return n > 0 and g(n - 1) end", "return g(3)", true),
        ("local n = 0 local function other() n = n + 1 end", "return 1", true),
        ("local n = 0", "local t = {} t.n = n return t", true),
        ("local n = 0", "n = n + 1", false),
        ("local n = 0 local function other() n = 1 end", "return n", false),
        ("local n = 0 local function other(t) t.a, n, t[1] = 1, 2 end", "return n", false),
        ("local g local function other() function g() end end", "return g", false),
        ("local n = 0 local function g() n = n + 1 end local function h() g() end", "h()", false),
        ("local seen = {}", "return #seen", false),
        ("local words = ('a b'):gmatch('%a')", "return words()", false),
    ] {
        assert_eq!(is_stateless(locals, callback), expected, "{locals} {callback}");
    }
}
