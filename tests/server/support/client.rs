//! A blocking client that takes commands as redis-cli does.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};

use super::{Frame, PATIENCE};

pub struct Client(BufReader<TcpStream>);

/// Each line's command, and what follows its `->`.
pub fn lines(transcript: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let lines = transcript.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.map(|line| match line.split_once(" ->") {
        Some((command, expected)) => (command.trim(), Some(expected.trim())),
        None => (line, None),
    })
}

/// Whether `text` is `pattern`, in which `...` stands for anything.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once("...") else { return pattern == text };
    text.strip_prefix(head).is_some_and(|rest| {
        (0..=rest.len()).filter_map(|start| rest.get(start..)).any(|rest| fits(tail, rest))
    })
}

impl Client {
    pub fn connect(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn socket(&mut self) -> &mut TcpStream {
        self.0.get_mut()
    }

    pub fn encode(words: &[impl AsRef<[u8]>]) -> Vec<u8> {
        let mut request = format!("*{}\r\n", words.len()).into_bytes();
        for word in words.iter().map(AsRef::as_ref) {
            request.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
        }
        request
    }

    pub fn send_bytes(&mut self, bytes: impl AsRef<[u8]>) {
        self.socket().write_all(bytes.as_ref()).unwrap();
    }

    /// Sends one command a line, in one write.
    pub fn send(&mut self, commands: &str) {
        let words = |line: &str| resp::split_words(line.as_bytes()).expect("unbalanced quotes");
        let requests = lines(commands).map(|(command, _)| Self::encode(&words(command)));
        self.send_bytes(requests.collect::<Vec<_>>().concat());
    }

    pub fn try_read(&mut self) -> io::Result<Frame> {
        Frame::read(&mut self.0)
    }

    #[track_caller]
    pub fn read(&mut self) -> Frame {
        self.try_read().expect("no reply")
    }

    #[track_caller]
    pub fn call(&mut self, command: &str) -> Frame {
        self.send(command);
        self.read()
    }

    #[track_caller]
    pub fn call_words(&mut self, words: &[impl AsRef<[u8]>]) -> Frame {
        self.send_bytes(Self::encode(words));
        self.read()
    }

    /// Sends commands in one write, and returns their replies.
    #[track_caller]
    pub fn pipeline(&mut self, commands: impl IntoIterator<Item: Into<String>>) -> Vec<Frame> {
        let commands: Vec<String> = commands.into_iter().map(Into::into).collect();
        self.send(&commands.join("\n"));
        commands.iter().map(|_| self.read()).collect()
    }

    /// Reads a reply, which must print as `expected`. There, `...` stands for anything.
    #[track_caller]
    pub fn expect(&mut self, expected: &str) {
        let reply = self.read().to_string();
        assert!(fits(expected, &reply), "expected {expected}, got {reply}");
    }

    /// Plays lines of `command -> reply`. A command without `->` only must not fail.
    #[track_caller]
    pub fn check(&mut self, transcript: &str) {
        for (command, expected) in lines(transcript) {
            let reply = self.call(command);
            let right =
                expected.map_or(!reply.is_error(), |expected| fits(expected, &reply.to_string()));
            assert!(
                right,
                "{command}\n expected {}\n      got {reply}",
                expected.unwrap_or("success")
            );
        }
    }

    /// Reads to the end, which must come.
    #[track_caller]
    pub fn expect_closed(&mut self) {
        loop {
            match self.0.fill_buf().map(<[u8]>::len) {
                Ok(0) => return,
                Ok(len) => self.0.consume(len),
                Err(error) => return assert_eq!(error.kind(), io::ErrorKind::ConnectionReset),
            }
        }
    }

    /// Waits until no snapshot or rewrite is running or about to.
    #[track_caller]
    pub fn wait_for_jobs(&mut self) {
        let busy =
            ["rdb_bgsave_in_progress:1", "aof_rewrite_in_progress:1", "aof_rewrite_scheduled:1"];
        super::wait_until(|| {
            let info = self.call("INFO persistence").text();
            !busy.iter().any(|field| info.contains(field))
        });
    }

    /// DEBUG DIGEST, with what that leaves out: deadlines, and the state of streams' groups.
    pub fn fingerprint(&mut self) -> Vec<String> {
        let mut parts = vec![self.call("DEBUG DIGEST").text()];
        for key in self.call("KEYS *").sorted() {
            let digest = self.call_words(&["DEBUG", "DIGEST-VALUE", &key]);
            parts.push(format!("{key} {digest} {}", self.call_words(&["PEXPIRETIME", &key])));
            match self.call_words(&["TYPE", &key]).text().as_str() {
                "hash" => parts.push(
                    self.call_words(&["HPEXPIRETIME", &key, "FIELDS", "3", "a", "b", "c"])
                        .to_string(),
                ),
                kind @ ("set" | "zset") => {
                    let command = format!("{}PEXPIRETIME", &kind[..1]);
                    let words = [&command, &key, "MEMBERS", "3", "a", "b", "c"];
                    parts.push(self.call_words(&words).to_string());
                }
                "array" => parts.push(self.call_words(&["ARNEXT", &key]).to_string()),
                "stream" => parts.extend(self.stream_state(&key)),
                _ => {}
            }
        }
        parts
    }

    fn stream_state(&mut self, key: &str) -> Vec<String> {
        let info = self.call_words(&["XINFO", "STREAM", key]).items();
        let history = info
            .chunks(2)
            .filter(|pair| pair[0].text().contains("-id") || pair[0].text() == "entries-added");
        let mut parts: Vec<_> = history.map(|pair| format!("{} {}", pair[0], pair[1])).collect();
        for group in self.call_words(&["XINFO", "GROUPS", key]).items() {
            parts.push(group.to_string());
            let name = group.items()[1].text();
            for pending in self.call_words(&["XPENDING", key, &name, "-", "+", "1000"]).items() {
                let [id, owner, _idle, deliveries] = &pending.items()[..] else {
                    panic!("not a pending entry")
                };
                parts.push(format!("{id} {owner} {deliveries}"));
            }
        }
        parts
    }

    #[track_caller]
    pub fn info_number(&mut self, field: &str) -> usize {
        self.info(field).parse().unwrap()
    }

    #[track_caller]
    pub fn info(&mut self, field: &str) -> String {
        let info = self.call("INFO everything").text();
        let value = info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.unwrap_or_else(|| panic!("INFO has no {field}")).to_owned()
    }
}
