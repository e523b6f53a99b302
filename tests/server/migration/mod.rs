//! `russet migrate`, between servers and clusters that take writes meanwhile.

mod checks;
mod cut_over;
mod following;
mod peers;
mod writers;

use std::fs::{self, File};
use std::net::SocketAddr;
use std::process::Child;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::support::{TestServer, russet, wait_until};

const UNDO: &str = "CONFIG SET min-replicas-to-write 0 -> OK";
const DRIFT: &str = "Keys that differed and were copied again";
const LIBRARY: &str =
    r##""#!lua name=lib\nredis.register_function('seven', function() return 7 end)""##;

fn server(args: &str) -> TestServer {
    TestServer::with(&format!("--repl-diskless-sync-delay 0 {args}"))
}

fn url(address: SocketAddr) -> String {
    format!("redis://{address}")
}

/// A run of the program.
struct Tool {
    child: Child,
    dir: TempDir,
}

impl Tool {
    /// The arguments are separated by spaces.
    fn with(args: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let output = File::create(dir.path().join("output")).unwrap();
        let mut command = russet(dir.path());
        command.arg("migrate").args(args.split_whitespace()).env_remove("REDISCLI_AUTH");
        if !args.contains("--max-pause") {
            // A busy machine must not make a cut-over give up.
            command.args(["--max-pause", "50"]);
        }
        let child = command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
        Self { child, dir }
    }

    fn start(options: &str, source: SocketAddr, target: SocketAddr) -> Self {
        Self::with(&format!("{options} {} {}", url(source), url(target)))
    }

    /// Returns once it has copied.
    fn following(source: SocketAddr, target: SocketAddr) -> Self {
        let mut tool = Self::start("", source, target);
        tool.wait_for("Following the source");
        tool
    }

    fn output(&self) -> String {
        fs::read_to_string(self.dir.path().join("output")).unwrap()
    }

    #[track_caller]
    fn wait_for(&mut self, text: &str) {
        wait_until(|| {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let has_said = self.output().contains(text);
            assert!(has_said || !has_ended, "it has ended without saying {text:?}");
            has_said
        });
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    #[track_caller]
    fn ends_with(mut self, code: i32) -> String {
        wait_until(|| self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(code));
        self.output()
    }

    #[track_caller]
    fn cut_over(self) -> String {
        self.signal(Signal::SIGUSR1);
        self.ends_with(0)
    }
}

impl Drop for Tool {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            println!("--- russet migrate\n{}", self.output());
        }
    }
}

#[track_caller]
fn assert_says(output: &str, texts: &[&str]) {
    for text in texts {
        assert!(output.contains(text), "{text:?} is not in:\n{output}");
    }
}

/// The stream alone has kept the target right: no comparison and no new copy had to mend it.
#[track_caller]
fn assert_followed(output: &str) {
    assert!(!output.contains(DRIFT) && !output.contains("Starting over"), "{output}");
    assert!(!output.contains("The source goes on"), "{output}");
}
