//! Lua's libraries. The first byte picks a script, and the rest is its one or two arguments, or
//! else is itself the source.
#![no_main]

use std::cell::RefCell;

use lua::{Call, Host, Vm};
use resp::{Protocol, Reply};

const SCRIPTS: &[&str] = &[
    "return cjson.decode(cjson.encode(cjson.decode(ARGV[1])))",
    "return cmsgpack.pack(cmsgpack.unpack(ARGV[1]))",
    "return {cmsgpack.unpack_limit(ARGV[1], tonumber(ARGV[2]) or 2, tonumber(ARGV[3]))}",
    "return cjson.encode(cmsgpack.unpack(ARGV[1]))",
    "return {struct.unpack(ARGV[1], ARGV[2], tonumber(ARGV[3]))}",
    "return struct.size(ARGV[1]) < 1e6 and struct.pack(ARGV[1], unpack(ARGV, 2))",
    "return {bit.tohex(ARGV[1], ARGV[2]), bit.rol(ARGV[1], ARGV[2]), bit.arshift(ARGV[1], ARGV[2])}",
    "return {string.find(ARGV[1]:sub(1, 8), ARGV[2]:sub(1, 12))}",
];
const SHA: &[u8; 40] = &[b'f'; 40];

thread_local! {
    static VM: RefCell<Vm> = {
        let mut vm = Vm::new();
        for (index, script) in SCRIPTS.iter().enumerate() {
            vm.compile(&[b'0' + index as u8; 40], script.as_bytes()).unwrap();
        }
        vm.into()
    };
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [choice, input @ ..] = data else { return };
    let args: Vec<_> = input.splitn(4, |&byte| byte == b'\n').collect();
    let reply = &mut Reply::new(Protocol::default());
    let call = Call { keys: &[], args: &args, has_deprecated_api: false, host: &mut Idle, reply };
    VM.with_borrow_mut(|vm| {
        if usize::from(choice.wrapping_sub(b'0')) < SCRIPTS.len() {
            _ = vm.eval(&[*choice; 40], call);
        } else if vm.compile(SHA, input).is_ok() {
            vm.forget_script(SHA);
            lua::names_only_keys(input, &mut |_, _, _| true);
        }
    });
});

struct Idle;

impl Host for Idle {
    fn call(&mut self, _: &[&[u8]], _: Protocol) -> &[u8] {
        b"+OK\r\n"
    }

    fn interrupt(&mut self) -> Option<&'static str> {
        None
    }

    fn set_repl(&mut self, _: bool, _: bool) {}

    fn log(&mut self, _: u8, _: &[u8]) {}

    fn may_run(&mut self, _: &[&[u8]]) -> Option<bool> {
        None
    }
}
