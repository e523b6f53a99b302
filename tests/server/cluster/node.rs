//! A node as a process with an address of its own, so that it can come back on the same port.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::support::{Client, wait_until};

const USUAL: &str = "--cluster-enabled yes --io-threads 2 --repl-diskless-sync-delay 0 \
    --shutdown-timeout 0 --enable-debug-command yes";

pub struct Node {
    pub address: SocketAddr,
    pub dir: TempDir,
    pub id: String,
    /// The words before the arguments.
    launcher: Vec<String>,
    /// What its clients give AUTH. At first, that is the user or the password among its arguments.
    pub login: Option<String>,
    args: String,
    child: Option<Child>,
}

/// Somewhere on loopback, with a free port whose bus port is free too.
pub fn free_address() -> SocketAddr {
    let ip = Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(2..255));
    let is_free = |port: u16| TcpListener::bind((ip, port)).is_ok();
    (ip, (7000..).find(|&port| is_free(port) && is_free(port + 10_000)).unwrap()).into()
}

impl Node {
    pub fn start(args: &str) -> Self {
        Self::start_with(
            &[env!("CARGO_BIN_EXE_russet")],
            free_address(),
            TempDir::new().unwrap(),
            args,
        )
    }

    pub fn start_with(launcher: &[&str], address: SocketAddr, dir: TempDir, args: &str) -> Self {
        let launcher = launcher.iter().map(|word| word.to_string()).collect();
        let login = match args.split(' ').collect::<Vec<_>>()[..] {
            [.., "--user", user, "on", password, "~*", "+@all"] => {
                Some(format!("{user} {}", password.trim_start_matches('>')))
            }
            _ => args
                .split("--requirepass ")
                .nth(1)
                .and_then(|it| it.split(' ').next())
                .map(String::from),
        };
        let args = args.into();
        let mut node = Self { address, dir, id: String::new(), launcher, login, args, child: None };
        node.restart();
        node
    }

    /// Kills it if it runs, and has it start on its files.
    fn spawn(&mut self) -> &mut Child {
        self.kill();
        let log =
            File::options().create(true).append(true).open(self.dir.path().join("log")).unwrap();
        let place = format!("--bind {} --port {}", self.address.ip(), self.address.port());
        let mut command = Command::new(&self.launcher[0]);
        command.args(&self.launcher[1..]).args(["--save", ""]).current_dir(&self.dir);
        command.args([USUAL, &place, &self.args].iter().flat_map(|it| it.split_whitespace()));
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        self.child.insert(command.spawn().unwrap())
    }

    /// As [`Self::restart`], for a start that must fail. Returns the last line of its log.
    pub fn refusal(&mut self) -> String {
        let child = self.spawn();
        wait_until(|| child.try_wait().unwrap().is_some_and(|status| !status.success()));
        self.log().lines().last().unwrap().into()
    }

    /// For its next start.
    pub fn add_args(&mut self, args: &str) {
        self.args = format!("{} {args}", self.args);
    }

    /// Has the next start run another program on the same files.
    pub fn use_program(&mut self, program: &str) {
        self.launcher = vec![program.into()];
    }

    /// Kills it if it runs, and starts it again on its files.
    pub fn restart(&mut self) {
        let address = self.address;
        let child = self.spawn();
        wait_until(|| {
            assert_eq!(child.try_wait().unwrap(), None, "it did not start");
            TcpStream::connect(address).is_ok()
        });
        let mut client = self.client();
        wait_until(|| client.info("loading") == "0");
        self.id = client.call("CLUSTER MYID").text();
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            _ = child.kill();
            _ = child.wait();
        }
    }

    /// Shuts it down in good order.
    pub fn stop(&mut self) {
        self.signal(Signal::SIGTERM);
        assert!(self.child.take().unwrap().wait().unwrap().success());
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn sees_voting(&self, other: &Self) -> bool {
        self.fact("raft_voters").contains(&other.id)
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.as_ref().unwrap().id() as i32), signal).unwrap();
    }

    pub fn client(&self) -> Client {
        let mut client = Client::connect(self.address);
        if let Some(login) = &self.login {
            client.check(&format!("AUTH {login} -> OK"));
        }
        client
    }

    #[track_caller]
    pub fn check(&self, transcript: &str) {
        self.client().check(transcript);
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap()
    }

    /// A field of CLUSTER INFO, without its prefix.
    pub fn fact(&self, name: &str) -> String {
        let (info, prefix) =
            (self.client().call("CLUSTER INFO").text(), format!("cluster_{name}:"));
        info.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap().into()
    }

    pub fn count(&self, name: &str) -> usize {
        self.fact(name).split_terminator(',').count()
    }

    /// The words of another node's line in CLUSTER NODES, if it is there.
    pub fn sees(&self, other: &Self) -> Vec<String> {
        let nodes = self.client().call("CLUSTER NODES").text();
        let line = nodes.lines().find(|line| line.starts_with(&other.id)).unwrap_or("");
        line.split(' ').map(String::from).collect()
    }

    /// Returns a client that has sent a command and is blocked in it.
    pub fn blocked(&self, commands: &str) -> Client {
        let (mut client, mut watcher) = (self.client(), self.client());
        let before = watcher.info("blocked_clients");
        client.send(commands);
        wait_until(|| watcher.info("blocked_clients") != before);
        client
    }

    pub fn is_primary(&self) -> bool {
        self.client().info("role") == "master"
    }

    pub fn meet(&self, other: &Self) {
        self.check(&format!("CLUSTER MEET {} {} -> OK", other.address.ip(), other.address.port()));
    }

    /// Waits until a command gets this reply. A node may close a connection rather than answer.
    #[track_caller]
    pub fn wait_for(&self, command: &str, reply: &str) {
        wait_until(|| {
            let mut client = self.client();
            client.send(command);
            client.try_read().is_ok_and(|frame| frame.to_string().starts_with(reply))
        });
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- {} at {}\n{}", self.id, self.address, self.log());
        }
    }
}
