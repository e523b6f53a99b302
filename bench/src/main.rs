//! How long a client waits while a set of ten million members is saved and written to.
//!
//! Usage: `russet-bench PORT`, for a server on 127.0.0.1 whose data may be replaced.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

const MEMBERS: usize = 10_000_000;
const MEMBERS_PER_COMMAND: usize = 1000;
const ROUNDS: usize = 3;

struct Client(BufReader<TcpStream>);

impl Client {
    /// Sends an inline command, and returns a reply that is not an array.
    fn call(&mut self, command: &str) -> io::Result<String> {
        self.0.get_mut().write_all(format!("{command}\r\n").as_bytes())?;
        let mut reply = String::new();
        self.0.read_line(&mut reply)?;
        if let Some(Ok(len)) = reply.strip_prefix('$').map(|len| len.trim().parse::<u64>()) {
            self.0.by_ref().take(len + 2).read_to_string(&mut reply)?;
        }
        if reply.is_empty() || reply.starts_with('-') {
            Err(io::Error::other(reply))
        } else {
            Ok(reply)
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let port: u16 = std::env::args().nth(1).ok_or("usage: russet-bench PORT")?.parse()?;
    let stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.set_nodelay(true)?;
    let mut client = Client(BufReader::new(stream));
    client.call("DEL large")?;
    for first in (0..MEMBERS).step_by(MEMBERS_PER_COMMAND) {
        let members = (first..first + MEMBERS_PER_COMMAND).map(|n| format!(" member:{n:08}"));
        client.call(&format!("SADD large{}", members.collect::<String>()))?;
    }
    for round in 0..ROUNDS {
        let (began, mut writes, mut longest) = (Instant::now(), 0, Duration::ZERO);
        let mut timed = |command: &str| {
            let sent = Instant::now();
            client.call(command).inspect(|_| longest = longest.max(sent.elapsed()))
        };
        timed("BGSAVE")?;
        while writes % 100 != 0 || timed("INFO persistence")?.contains("rdb_bgsave_in_progress:1") {
            timed(&format!("SADD large new:{round}:{writes}"))?;
            writes += 1;
        }
        println!(
            "saved in {:.2?} under {writes} writes; the longest wait was {longest:.1?}",
            began.elapsed()
        );
    }
    Ok(())
}
