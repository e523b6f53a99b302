//! Servers and sentinels, ours or Redis's, that keep their ports through a restart.

use std::collections::HashMap;
use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use socket2::{Domain, Socket, Type};
use tempfile::TempDir;

use crate::support::{Client, Frame, peer_program, russet, wait_until};

#[derive(Clone, Copy, PartialEq)]
pub enum Make {
    Russet,
    Redis,
}

/// A port that refuses connections until a server listens on it, and that no other test can get.
pub struct Port {
    _holder: Socket,
    pub number: u16,
}

impl Port {
    pub fn new() -> Self {
        let holder = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        holder.set_reuse_address(true).unwrap();
        holder.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
        Self { number: holder.local_addr().unwrap().as_socket().unwrap().port(), _holder: holder }
    }
}

pub struct Node {
    make: Make,
    pub args: Vec<String>,
    child: Option<Child>,
    held: Port,
    pub dir: TempDir,
    /// What [`Self::client`] logs in with.
    pub password: Option<&'static str>,
}

impl Node {
    /// It has yet to be started.
    pub fn new(make: Make, args: &str, config: &str) -> Self {
        let (held, dir) = (Port::new(), TempDir::new().unwrap());
        let args = args.split_whitespace().map(String::from).collect();
        let node = Self { make, args, child: None, held, dir, password: None };
        let usual = format!("bind 127.0.0.1\nport {}\nlogfile log\n", node.port());
        fs::write(node.path("conf"), usual + config + "\n").unwrap();
        node
    }

    pub fn server(make: Make, config: &str) -> Self {
        let usual = "save \"\"\nio-threads 1\nrepl-diskless-sync-delay 0";
        Self::new(make, "", &format!("{usual}\n{config}")).started()
    }

    pub fn sentinel(make: Make, config: &str) -> Self {
        Self::new(make, "--sentinel", config).started()
    }

    pub fn started(mut self) -> Self {
        self.start();
        self
    }

    pub fn start(&mut self) {
        let mut command = match self.make {
            Make::Russet => russet(self.dir.path()),
            Make::Redis => peer_program("redis-server"),
        };
        command.current_dir(&self.dir).arg("conf").args(&self.args).stdout(Stdio::null());
        let address = self.address();
        let child = self.child.insert(command.spawn().unwrap());
        wait_until(|| {
            assert_eq!(child.try_wait().unwrap(), None, "it did not start");
            TcpStream::connect(address).is_ok()
        });
        wait_until(|| !Client::connect(address).call("PING").text().starts_with("LOADING"));
    }

    /// As kill -9.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            _ = child.kill();
            _ = child.wait();
        }
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        let mut child = self.child.take().unwrap();
        wait_until(|| child.try_wait().unwrap().is_some());
        child.wait().unwrap().code()
    }

    pub fn is_running(&self) -> bool {
        self.child.is_some()
    }

    pub fn port(&self) -> u16 {
        self.held.number
    }

    pub fn address(&self) -> SocketAddr {
        ([127, 0, 0, 1], self.port()).into()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn client(&self) -> Client {
        let mut client = Client::connect(self.address());
        self.password.inspect(|password| client.check(&format!("AUTH {password}")));
        client
    }

    /// Tries again if the connection drops, as a sentinel has a server's clients dropped.
    pub fn call(&self, command: &str) -> Frame {
        use std::io::Write;
        let login = self.password.map_or("PING".into(), |password| format!("AUTH {password}"));
        let mut reply = None;
        wait_until(|| {
            let mut client = Client::connect(self.address());
            _ = client.socket().write_all(format!("{login}\r\n{command}\r\n").as_bytes());
            reply = client.try_read().and_then(|_| client.try_read()).ok();
            reply.is_some()
        });
        reply.unwrap()
    }

    /// What a sentinel says of the primary `m`.
    pub fn primary(&self) -> HashMap<String, String> {
        fields(self.call("SENTINEL MASTER m"))
    }

    /// What a sentinel says of the `REPLICAS` or the `SENTINELS` of `m`.
    pub fn members(&self, kind: &str) -> Vec<HashMap<String, String>> {
        self.call(&format!("SENTINEL {kind} m")).items().into_iter().map(fields).collect()
    }

    pub fn follows(&self, primary: &Self) -> bool {
        let info = self.call("INFO replication").text();
        info.contains(&format!("master_port:{}\r", primary.port())) && info.contains("status:up")
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            println!("The log of port {}:\n{}", self.port(), self.read("log"));
        }
    }
}

pub fn fields(frame: Frame) -> HashMap<String, String> {
    frame.items().chunks(2).map(|pair| (pair[0].text(), pair[1].text())).collect()
}

/// The line that has a sentinel watch the primary `m`.
pub fn monitor(port: u16, quorum: usize) -> String {
    format!("sentinel monitor m 127.0.0.1 {port} {quorum}\n")
}

/// A primary, two replicas of which the first is preferred, and sentinels that know them all.
pub struct Deployment {
    pub servers: Vec<Node>,
    pub sentinels: Vec<Node>,
}

impl Deployment {
    pub fn new(servers: Make, sentinels: &[Make]) -> Self {
        let primary = Node::server(servers, "");
        primary.call("SET greeting hello");
        let replicas = [10, 20].map(|priority| {
            let upstream = format!("replicaof 127.0.0.1 {}", primary.port());
            Node::server(servers, &format!("{upstream}\nreplica-priority {priority}"))
        });
        wait_until(|| replicas.iter().all(|replica| replica.follows(&primary)));
        let config = monitor(primary.port(), sentinels.len() / 2 + 1);
        let config = config + "sentinel failover-timeout m 5000";
        let sentinels: Vec<_> = sentinels.iter().map(|&it| Node::sentinel(it, &config)).collect();
        for sentinel in &sentinels {
            // A loaded machine may stall it. And a returning primary is then repointed sooner.
            sentinel.client().check("SENTINEL DEBUG tilt-period 1000 publish-period 500");
        }
        wait_until(|| {
            sentinels.iter().all(|sentinel| {
                let linked = sentinel.members("REPLICAS").into_iter();
                linked.filter(|it| it["master-link-status"] == "ok").count() == 2
                    && sentinel.members("SENTINELS").len() == sentinels.len() - 1
            })
        });
        Self { servers: [primary].into_iter().chain(replicas).collect(), sentinels }
    }

    /// Until now the sentinels have been too patient for a slow machine to set off a failover.
    pub fn kill_server(&mut self, index: usize) {
        self.servers[index].kill();
        for sentinel in self.sentinels.iter().filter(|it| it.is_running()) {
            sentinel.client().check("SENTINEL SET m down-after-milliseconds 2000");
        }
    }

    /// Waits until all that run agree on this primary.
    pub fn expect_primary(&self, index: usize) {
        let primary = &self.servers[index];
        for sentinel in self.sentinels.iter().filter(|it| it.is_running()) {
            wait_until(|| sentinel.primary()["port"] == primary.port().to_string());
        }
        assert_eq!(primary.call("ROLE").items()[0].text(), "master");
        for replica in self.servers.iter().filter(|it| it.is_running()) {
            wait_until(|| replica.port() == primary.port() || replica.follows(primary));
        }
    }
}
