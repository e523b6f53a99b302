//! The sandbox against a mock server. Expected texts are those that Redis 8.8 gives.

mod codecs;
mod guards;
mod libraries;
mod scan;
mod scripts;

use resp::{Protocol, Reply};
use russet_lua::{Call, Host, Vm};

const SHA: &[u8; 40] = &[b'f'; 40];
const KILLED: &str = "ERR Script killed";

/// Answers `RAW bytes` with those bytes, and any other command with its last word.
#[derive(Default)]
struct Mock {
    reply: Vec<u8>,
    /// All that the script has asked for.
    events: Vec<String>,
    polls_until_kill: Option<u32>,
}

impl Host for Mock {
    fn call(&mut self, words: &[&[u8]], _: Protocol) -> &[u8] {
        self.events.push(String::from_utf8_lossy(&words.join(&b' ')).into_owned());
        let last = words[words.len() - 1];
        self.reply = match words[0] {
            b"RAW" => last.to_vec(),
            _ => [format!("${}\r\n", last.len()).as_bytes(), last, b"\r\n"].concat(),
        };
        &self.reply
    }

    fn interrupt(&mut self) -> Option<&'static str> {
        let polls = self.polls_until_kill.as_mut()?;
        *polls = polls.saturating_sub(1);
        (*polls == 0).then_some(KILLED)
    }

    fn set_repl(&mut self, to_aof: bool, to_replicas: bool) {
        self.events.push(format!("repl {to_aof} {to_replicas}"));
    }

    fn log(&mut self, level: u8, message: &[u8]) {
        self.events.push(format!("log {level} {}", message.escape_ascii()));
    }

    fn may_run(&mut self, words: &[&[u8]]) -> Option<bool> {
        (words[0] != b"unknown").then_some(words[0] == b"get")
    }
}

#[derive(Default)]
struct Fixture {
    vm: Vm,
    host: Mock,
    protocol: Protocol,
    has_deprecated_api: bool,
}

impl Fixture {
    /// The reply with spaces for its line breaks, or the error after a `-`.
    fn run(&mut self, action: impl FnOnce(&mut Vm, Call) -> Result<(), String>) -> String {
        let mut reply = Reply::new(self.protocol);
        let (keys, args): (&[&[u8]], &[&[u8]]) = (&[b"key1", b"key2"], &[b"arg1"]);
        let (has_deprecated_api, host) = (self.has_deprecated_api, &mut self.host);
        let result =
            action(&mut self.vm, Call { keys, args, has_deprecated_api, host, reply: &mut reply });
        let written = String::from_utf8_lossy(reply.contiguous().unwrap()).replace("\r\n", " ");
        match result {
            Ok(()) => written.trim_end().to_owned(),
            Err(error) => format!("{written}-{}", error.replace(&"f".repeat(40), "SHA")),
        }
    }

    fn eval(&mut self, body: &str) -> String {
        self.run(|vm, call| vm.compile(SHA, body.as_bytes()).and_then(|()| vm.eval(SHA, call)))
    }

    #[track_caller]
    fn assert_replies(&mut self, cases: &[(&str, &str)]) {
        for (body, expected) in cases {
            assert_eq!(self.eval(body), *expected, "{body}");
        }
    }

    /// Each script fails with an error that holds the text, and leaves the `Vm` usable.
    #[track_caller]
    fn assert_errors(&mut self, cases: &[(&str, &str)]) {
        for (body, expected) in cases {
            let reply = self.eval(body);
            assert!(reply.starts_with('-') && reply.contains(expected), "{body} gave {reply}");
            assert_eq!(self.eval("return redis.call('echo', KEYS[1])"), "$4 key1");
        }
    }

    /// Each Lua expression equals the one beside it.
    #[track_caller]
    fn assert_equal(&mut self, cases: &[(&str, &str)]) {
        for (actual, expected) in cases {
            let body = format!("local it = {actual} return it == {expected} or tostring(it)");
            assert_eq!(self.eval(&body), ":1", "{actual}");
        }
    }
}
