//! A server in this process, and transcripts to check against it.

pub mod certificates;
mod client;
mod faulty_disk;
mod frame;
mod generator;
mod peers;
mod process;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

pub use client::Client;
pub use faulty_disk::FaultyDisk;
pub use frame::Frame;
pub use generator::Generator;
pub use peers::{PeerServer, peer_program};
pub use process::{Process, russet};
use tempfile::TempDir;

/// How long anything may take before a test fails.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct TestServer {
    server: russet::Server,
    pub dir: TempDir,
}

impl TestServer {
    pub fn start() -> Self {
        Self::with("")
    }

    /// Starts with these arguments too, separated by spaces.
    pub fn with(args: &str) -> Self {
        Self::within(TempDir::new().unwrap(), args)
    }

    /// Stops, and starts again on the same files.
    pub fn restart(self, args: &str) -> Self {
        self.server.stop();
        Self::within(self.dir, args)
    }

    pub fn within(dir: TempDir, args: &str) -> Self {
        let usual = ["--dir", dir.path().to_str().unwrap(), "--save", "", "--io-threads", "2"];
        let args = usual
            .into_iter()
            .chain(["--enable-debug-command", "yes"])
            .chain(args.split_whitespace());
        Self { server: russet::Server::start_on_free_port(args).unwrap(), dir }
    }

    pub fn address(&self) -> SocketAddr {
        self.server.address().unwrap()
    }

    pub fn client(&self) -> Client {
        Client::connect(self.address())
    }

    /// A new client that has sent `command` and is known to be blocked on it.
    pub fn blocked(&self, command: &str) -> Client {
        let (mut client, mut observer) = (self.client(), self.client());
        let id = client.call("CLIENT ID");
        client.send(command);
        wait_until(|| observer.call(&format!("CLIENT LIST ID {id}")).text().contains("flags=b"));
        client
    }
}

/// Plays a transcript on a new server; see [`Client::check`].
#[track_caller]
pub fn check(transcript: &str) {
    TestServer::start().client().check(transcript);
}

/// As [`check`], but what follows `->` is the command's keyspace events, such as
/// `new a, set a`. Those in another database than 0 end in `@n`.
#[track_caller]
pub fn check_events(transcript: &str) {
    let server = TestServer::with("--notify-keyspace-events EAnmoc");
    let (mut client, mut listener) = (server.client(), server.client());
    listener.call("PSUBSCRIBE __keyevent@*");
    for (command, expected) in client::lines(transcript) {
        client.call(command);
        client.call("PUBLISH __keyevent@end \"\"");
        let events = std::iter::from_fn(|| {
            let message = listener.read().items();
            let channel = message[2].text();
            let (db, event) = channel.strip_prefix("__keyevent@")?.split_once("__:")?;
            let suffix = if db == "0" { String::new() } else { format!("@{db}") };
            Some(format!("{event} {}{suffix}", message[3].text()))
        });
        let events = events.collect::<Vec<_>>().join(", ");
        assert_eq!(events, expected.unwrap_or(&events), "{command}");
    }
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "the condition never came true");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// The text as Windows PowerShell saves it: UTF-16 with a byte-order mark, and CRLF.
pub fn utf16(text: &str) -> Vec<u8> {
    let text = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}
