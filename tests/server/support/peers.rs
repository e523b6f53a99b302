//! Real Redis and Valkey servers, for the tests that are ignored unless asked for.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::{Client, wait_until};

/// A program such as `redis-cli`, from the folder in `REDIS_BIN` or `VALKEY_BIN`.
pub fn peer_program(name: &str) -> Command {
    let variable = if name.starts_with("valkey") { "VALKEY_BIN" } else { "REDIS_BIN" };
    let folder = std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"));
    let mut command = Command::new(PathBuf::from(folder).join(name));
    command.stdin(Stdio::null());
    command
}

pub struct PeerServer {
    child: Child,
    pub address: SocketAddr,
}

impl PeerServer {
    /// Starts `program` in `dir` on a free port, with these arguments, separated by spaces.
    pub fn start(program: &str, dir: &Path, args: &str) -> Self {
        loop {
            let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            let mut command = peer_program(program);
            command.current_dir(dir).args(args.split_whitespace()).stdout(Stdio::piped());
            command.args(["--bind", "127.0.0.1", "--port", &address.port().to_string()]);
            let child = command.args(["--logfile", "peer.log"]).spawn().unwrap();
            let mut server = Self { child, address };
            let mut has_ended = false;
            wait_until(|| {
                has_ended = server.child.try_wait().unwrap().is_some();
                has_ended || server.is_listening()
            });
            if !has_ended {
                return server;
            }
            // Another test may have taken the port in between.
            let log = std::fs::read_to_string(dir.join("peer.log")).unwrap_or_default();
            assert!(log.contains("Address already in use"), "{program} did not start: {log}");
            std::fs::remove_file(dir.join("peer.log")).unwrap();
        }
    }

    fn is_listening(&self) -> bool {
        TcpStream::connect(self.address).is_ok() && {
            let info = self.client().call("INFO server").text();
            info.starts_with("NOAUTH")
                || info.contains(&format!("process_id:{}\r", self.child.id()))
        }
    }

    pub fn client(&self) -> Client {
        Client::connect(self.address)
    }
}

/// As kill -9.
impl Drop for PeerServer {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
