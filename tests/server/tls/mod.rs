//! TLS: who gets in, what the settings mean, and the links between servers.

mod certificates;
mod connections;
mod links;
mod settings;

use std::fs;
use std::io::{self, BufReader, Write};
use std::net::{SocketAddr, TcpStream};

use openssl::ssl::{ConnectConfiguration, SslConnectorBuilder, SslRef, SslStream};

use crate::listeners::open_port;
use crate::support::certificates::Identity;
use crate::support::{Client, Frame, PATIENCE, TestServer};

/// Writes `ca`, and a new `cert` and `key`.
fn equip(authority: &Identity, server: &TestServer) {
    let own = authority.issue();
    write(server, "ca", authority.certificate_pem());
    write(server, "cert", own.certificate_pem());
    write(server, "key", own.key_pem());
}

/// A server with a certificate from this authority, and its address for TLS.
pub fn serve(authority: &Identity, args: &str) -> (TestServer, SocketAddr) {
    let files = "--tls-cert-file cert --tls-key-file key --tls-ca-cert-file ca";
    let server = TestServer::with(&format!("{files} {args}"));
    equip(authority, &server);
    let address = open_port(&mut server.client(), "tls-port");
    (server, address)
}

fn write(server: &TestServer, name: &str, text: impl AsRef<[u8]>) {
    fs::write(server.dir.path().join(name), text).unwrap();
}

struct Link(BufReader<SslStream<TcpStream>>);

impl Link {
    /// Fails unless the server goes on to answer.
    fn open(address: SocketAddr, client: SslConnectorBuilder) -> io::Result<Self> {
        Self::open_with(address, client.build().configure()?)
    }

    fn open_with(address: SocketAddr, settings: ConnectConfiguration) -> io::Result<Self> {
        let socket = TcpStream::connect(address)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let stream = settings.verify_hostname(false).connect("localhost", socket);
        let mut link = Self(BufReader::new(stream.map_err(io::Error::other)?));
        link.send(&["PING"])?;
        match Frame::read(&mut link.0)? {
            refusal if refusal.is_error() => Err(io::Error::other(refusal.to_string())),
            _ => Ok(link),
        }
    }

    fn send(&mut self, words: &[&str]) -> io::Result<()> {
        self.0.get_mut().write_all(&Client::encode(words))
    }

    fn read(&mut self) -> Frame {
        Frame::read(&mut self.0).unwrap()
    }

    fn state(&self) -> &SslRef {
        self.0.get_ref().ssl()
    }
}
