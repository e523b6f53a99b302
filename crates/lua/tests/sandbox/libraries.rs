use russet_lua::Function;

use crate::Fixture;

#[test]
fn functions_are_registered_and_called_between_scripts() {
    let mut fixture = Fixture::default();
    let body = b"
        redis.register_function('first', function(keys, args) return redis.call(keys[1], args[1]) end)
        redis.register_function{function_name = 'second', description = 'about',
            flags = {'allow-oom', 'no-writes'}, callback = function() return KEYS end}";
    let functions = fixture.vm.load_library(7, body).unwrap();
    let (description, flags) = (Some(b"about".to_vec()), vec!["no-writes", "allow-oom"]);
    assert_eq!(functions[1..], [Function { name: "second".into(), description, flags }]);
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
    ] {
        let error = fixture.vm.load_library(1, body.as_bytes()).unwrap_err();
        assert!(error.contains(expected), "{body} gave {error}");
        assert!(!fixture.vm.has_library(1));
        assert_eq!(fixture.eval("return math.abs(-1)"), ":1");
    }
}
