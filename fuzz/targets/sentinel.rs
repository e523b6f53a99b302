//! What a sentinel hears: replies, hellos and commands, one to a line. It has no sockets here, and
//! whatever it would save must load again.
#![no_main]

use std::collections::VecDeque;
use std::net::Ipv4Addr;

use resp::{Protocol, split_words};
use resp::{Value, decode};
use sentinel::{Action, Event, Host, Identity, LinkId, Sentinel, Stored, Words};

const FILE: &str = "monitor m 127.0.0.1 1 1\ndown-after-milliseconds m 500\n\
    known-replica m 127.0.0.1 2\n\
    known-sentinel m 127.0.0.1 3 aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut world = World::new();
    for line in data.split(|&byte| byte == b'\n').take(64) {
        let [kind, rest @ ..] = line else { continue };
        // A semicolon stands for the line break within a message.
        let bytes = rest.split(|&byte| byte == b';').collect::<Vec<_>>().join(&b"\r\n"[..]);
        match kind {
            b'c' => world.command(b"sentinel", split_words(rest).unwrap_or_default()),
            b'h' => world.command(b"publish", vec![b"__sentinel__:hello".to_vec(), bytes]),
            b'f' => _ = Stored::parse(&lines(&bytes), &Permissive),
            b't' => world.wait(rest.len()),
            b'0'..=b'9' => world.answer(kind - b'0', Value::Text(bytes)),
            _ => {
                if let Ok(Some((value, _))) = decode(&bytes) {
                    world.answer(kind % 8, value);
                }
            }
        }
    }
    world.sentinel.info();
    if let Err(error) = Stored::parse(&world.sentinel.lines(), &Permissive) {
        panic!("it cannot load what it saves: {error}");
    }
});

fn lines(text: &[u8]) -> Vec<Words> {
    text.split(|&byte| byte == b'\n').filter_map(split_words).collect()
}

struct World {
    sentinel: Sentinel,
    clock: u64,
    links: Vec<LinkId>,
}

impl World {
    fn new() -> Self {
        let stored = Stored::parse(&lines(FILE.as_bytes()), &Permissive).unwrap();
        let identity = Identity { port: 4, password: Vec::new(), log_level: "notice" };
        let sentinel = Sentinel::new(stored, identity, 1, 0);
        let mut world = Self { sentinel, clock: 0, links: Vec::new() };
        world.handle(Event::Woken);
        world
    }

    fn command(&mut self, name: &[u8], mut words: Words) {
        if !words.is_empty() {
            words.insert(0, name.to_vec());
            self.handle(Event::Command { ticket: 0, words, protocol: Protocol::default() });
        }
    }

    fn wait(&mut self, tenths: usize) {
        self.clock += 100 * tenths as u64;
        self.handle(Event::Woken);
    }

    fn answer(&mut self, index: u8, value: Value) {
        if let Some(&link) = self.links.get(usize::from(index)) {
            self.handle(Event::Received { link, value });
        }
    }

    fn handle(&mut self, event: Event) {
        let (mut events, local_ip) = (VecDeque::from([event]), Ipv4Addr::LOCALHOST.into());
        while let Some(event) = events.pop_front() {
            self.sentinel.handle(self.clock, event, &Permissive);
            while let Some(action) = self.sentinel.next_action() {
                match action {
                    Action::Connect { link, .. } => {
                        self.links.push(link);
                        events.push_back(Event::Connected { link, local_ip });
                    }
                    Action::Close { link } => self.links.retain(|open| *open != link),
                    Action::Save(_) => events.push_back(Event::Saved(Ok(()))),
                    Action::Resolve(host) => {
                        events.push_back(Event::Resolved { host, ips: vec![local_ip] });
                    }
                    _ => {}
                }
            }
        }
    }
}

struct Permissive;

impl Host for Permissive {
    fn is_executable(&self, _: &[u8]) -> bool {
        true
    }

    fn matches(&self, _: &[u8], _: &[u8]) -> bool {
        true
    }
}
