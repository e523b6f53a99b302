//! The HTTP port. `tests/console` has the tests that need a browser or Prometheus.

mod access;
mod api;
mod metrics;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream};

use base64ct::{Base64, Encoding};
use serde_json::Value;

use crate::support::{Client, PATIENCE, TestServer, wait_until};

pub struct Browser {
    address: SocketAddr,
    headers: String,
}

impl Browser {
    /// Gives the client's server a free HTTP port.
    fn open(client: &mut Client) -> Self {
        Self::open_at(client, Ipv4Addr::LOCALHOST.into())
    }

    /// As [`Self::open`], for a server that is bound to this address.
    pub fn open_at(client: &mut Client, ip: IpAddr) -> Self {
        let mut address = None;
        wait_until(|| {
            let free = TcpListener::bind((ip, 0)).unwrap().local_addr().unwrap();
            address = Some(free);
            !client.call(&format!("CONFIG SET http-port {}", free.port())).is_error()
        });
        Self { address: address.unwrap(), headers: String::new() }
    }

    fn with(&self, header: &str) -> Self {
        Self { headers: format!("{}{header}\r\n", self.headers), ..*self }
    }

    fn logged_in(&self, login: &str) -> Self {
        self.with(&format!("Authorization: Basic {}", Base64::encode_string(login.as_bytes())))
    }

    fn send(&self, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(format!("{request} HTTP/1.0\r\n{}\r\n", self.headers).as_bytes()).unwrap();
        stream
    }

    /// The status, the head and the body.
    fn request(&self, request: &str) -> (u16, String, String) {
        let mut response = String::new();
        self.send(request).read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), head.into(), body.into())
    }

    pub fn status(&self, path: &str) -> u16 {
        self.request(&format!("GET {path}")).0
    }

    #[track_caller]
    pub fn text(&self, path: &str) -> String {
        let (status, _, body) = self.request(&format!("GET {path}"));
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    #[track_caller]
    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(path)).unwrap()
    }

    fn events(&self, path: &str) -> impl Iterator<Item = Value> + use<> {
        let lines = BufReader::new(self.send(&format!("GET {path}"))).lines().map(Result::unwrap);
        lines.filter_map(|line| Some(serde_json::from_str(line.strip_prefix("data:")?).unwrap()))
    }
}

fn start(args: &str) -> (TestServer, Client, Browser) {
    let server = TestServer::with(args);
    let mut client = server.client();
    let browser = Browser::open(&mut client);
    (server, client, browser)
}
