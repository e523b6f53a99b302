//! The `russet` program as a child process.

use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::{self, JoinHandle};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::Client;

const PROGRAM: &str = env!("CARGO_BIN_EXE_russet");

pub fn russet(dir: &Path) -> Command {
    command(Path::new(PROGRAM), dir)
}

fn command(program: &Path, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).stdin(Stdio::null());
    command.env_remove("NOTIFY_SOCKET").env_remove("UPSTART_JOB");
    command
}

pub struct Process {
    child: Child,
    pub address: SocketAddr,
    log: Option<JoinHandle<String>>,
}

impl Process {
    /// Starts on a free port with these arguments, separated by spaces, and waits until it is ready.
    pub fn start(dir: &Path, args: &str) -> Self {
        Self::try_start(dir, args).unwrap_or_else(|error| panic!("it did not start: {error}"))
    }

    /// As [`Self::start`], but a failure gives what the program said of it.
    pub fn try_start(dir: &Path, args: &str) -> Result<Self, String> {
        Self::run_until(Path::new(PROGRAM), dir, args, &[], "Ready to accept connections")
    }

    /// As [`Self::start`], through a symbolic link of this name.
    pub fn start_as(name: &str, dir: &Path, args: &str) -> Self {
        std::os::unix::fs::symlink(PROGRAM, dir.join(name)).unwrap();
        Self::run_until(&dir.join(name), dir, args, &[], "Ready to accept connections").unwrap()
    }

    /// As [`Self::start`], without waiting for the data.
    pub fn start_loading(dir: &Path, args: &str) -> Self {
        Self::start_loading_with(dir, args, &[])
    }

    /// As [`Self::start_loading`], with these variables in its environment.
    pub fn start_loading_with(dir: &Path, args: &str, env: &[(&str, &str)]) -> Self {
        Self::run_until(Path::new(PROGRAM), dir, args, env, "Listening on").unwrap()
    }

    fn run_until(
        program: &Path,
        dir: &Path,
        args: &str,
        env: &[(&str, &str)],
        logged: &str,
    ) -> Result<Self, String> {
        loop {
            let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            let mut command = command(program, dir);
            command.envs(env.iter().copied());
            command.args(args.split_whitespace()).args(["--port", &address.port().to_string()]);
            if !args.contains("--bind") {
                command.args(["--bind", "127.0.0.1"]);
            }
            let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
            let (mut output, mut log) =
                (BufReader::new(child.stdout.take().unwrap()), String::new());
            while output.read_line(&mut log).unwrap() > 0 {
                if log.contains(logged) {
                    let log =
                        thread::spawn(move || log + &std::io::read_to_string(output).unwrap());
                    return Ok(Self { child, address, log: Some(log) });
                }
            }
            let ended = child.wait_with_output().unwrap();
            let error = String::from_utf8(ended.stderr).unwrap();
            assert_eq!(ended.status.code(), Some(1), "{error}");
            // Another test may have taken the port in between.
            if !error.contains("Address already in use") {
                return Err(error);
            }
        }
    }

    pub fn client(&self) -> Client {
        Client::connect(self.address)
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    /// Waits for the end, and returns the log too.
    pub fn wait(mut self) -> (ExitStatus, String) {
        (self.child.wait().unwrap(), self.log.take().unwrap().join().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
