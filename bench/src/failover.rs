//! The time from kill -9 of a primary to the next acknowledged write, under three sentinels.

use std::io;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::client::{Client, PATIENCE};

const ROUNDS: usize = 11;
const DOWN_AFTER_MILLIS: u64 = 1000;
const RETRY_PAUSE: Duration = Duration::from_millis(5);

/// Each program is both the servers and the sentinels. They take turns, with new processes each round.
pub fn run(programs: &[String]) -> io::Result<()> {
    let mut times = vec![Vec::new(); programs.len()];
    for _ in 0..ROUNDS {
        for (program, times) in programs.iter().zip(&mut times) {
            times.push(measure(program)?);
        }
    }
    for (program, mut times) in programs.iter().zip(times) {
        times.sort();
        let [least, median, most] = [0, ROUNDS / 2, ROUNDS - 1].map(|it| times[it].as_secs_f64());
        println!(
            "{program}: median {median:.2} s, from {least:.2} to {most:.2} s in {ROUNDS} rounds"
        );
    }
    Ok(())
}

fn measure(program: &str) -> io::Result<Duration> {
    let dir = tempfile::tempdir()?;
    let start = |config: &str, args| Node::start(program, dir.path(), config, args);
    let server = "save \"\"\nrepl-diskless-sync-delay 0";
    let primary = start(server, &[])?;
    let replica = format!("{server}\nreplicaof 127.0.0.1 {}", primary.port);
    let _replicas = [start(&replica, &[])?, start(&replica, &[])?];
    retry(|| Ok(primary.info("replication")?.matches("state=online").count() == 2))?;

    let watch = format!(
        "sentinel monitor m 127.0.0.1 {} 2\nsentinel down-after-milliseconds m {DOWN_AFTER_MILLIS}\n\
         sentinel failover-timeout m 10000",
        primary.port
    );
    let sentinels =
        (0..3).map(|_| start(&watch, &["--sentinel"])).collect::<io::Result<Vec<_>>>()?;
    for sentinel in &sentinels {
        retry(|| Ok(sentinel.info("sentinel")?.contains("slaves=2,sentinels=3")))?;
    }
    // The failure comes at any moment of the period of pings.
    thread::sleep(Duration::from_millis(1000 + fastrand::u64(..1000)));
    write(&sentinels[0])?;

    let killed_at = Instant::now();
    drop(primary);
    let mut turns = sentinels.iter().cycle();
    retry(|| write(turns.next().expect("the cycle is endless")).map(|()| true))?;
    Ok(killed_at.elapsed())
}

/// Writes as a client library does: it asks a sentinel where the primary is.
fn write(sentinel: &Node) -> io::Result<()> {
    let mut client = Client::connect(sentinel.port)?;
    client.call("SENTINEL GET-MASTER-ADDR-BY-NAME m")?;
    let (_host, port) = (client.read()?, client.read()?);
    let port = port.lines().last().unwrap_or_default().parse().map_err(io::Error::other)?;
    Client::connect(port)?.call("SET key value").map(drop)
}

fn retry(mut attempt: impl FnMut() -> io::Result<bool>) -> io::Result<()> {
    let began = Instant::now();
    loop {
        match attempt() {
            Ok(true) => return Ok(()),
            _ if began.elapsed() < PATIENCE => thread::sleep(RETRY_PAUSE),
            outcome => return outcome.and(Err(io::ErrorKind::TimedOut.into())),
        }
    }
}

struct Node {
    child: Child,
    port: u16,
}

impl Node {
    fn start(program: &str, dir: &Path, config: &str, args: &[&str]) -> io::Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let dir = dir.join(port.to_string());
        let (file, place) = (dir.join("conf"), format!("bind 127.0.0.1\nport {port}"));
        fs::create_dir(&dir)?;
        fs::write(&file, format!("{place}\ndir \"{}\"\n{config}\n", dir.display()))?;
        let child = Command::new(program).arg(file).args(args).stdout(Stdio::null()).spawn()?;
        let node = Self { child, port };
        retry(|| node.info("server").map(|_| true))?;
        Ok(node)
    }

    fn info(&self, section: &str) -> io::Result<String> {
        Client::connect(self.port)?.call(&format!("INFO {section}"))
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
