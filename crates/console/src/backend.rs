//! What the console needs of the server beside its commands.

use std::io;
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;
use std::pin::Pin;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

/// Where an HTTP connection comes from. The server counts its requests as clients from there.
#[derive(Clone)]
pub struct Remote {
    pub address: SocketAddr,
    pub local_address: SocketAddr,
    /// The ACL user that its TLS certificate logs in.
    pub certificate_user: Option<String>,
}

impl Remote {
    pub fn is_local(&self) -> bool {
        self.address.ip().to_canonical().is_loopback()
    }
}

pub trait Transport: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Transport for T {}

/// A connection that is ready for HTTP.
pub struct Accepted {
    pub stream: Box<dyn Transport>,
    pub certificate_user: Option<String>,
}

pub type Accepting<'a> = Pin<Box<dyn Future<Output = io::Result<Accepted>> + Send + 'a>>;

/// The server. No method may wait for a command or a lock on keys.
pub trait Backend: Send + Sync + 'static {
    /// Does the TLS handshake, if `http-tls` asks for one.
    fn accept(&self, stream: TcpStream) -> Accepting<'_>;
    /// Opens a client's connection, on which the server speaks RESP.
    fn connect(&self, remote: &Remote) -> io::Result<UnixStream>;
    /// Whether protected mode turns a connection away.
    fn keeps_out(&self, remote: &Remote) -> bool;
    /// The setting `http-hosts`.
    fn host_names(&self) -> Vec<String>;
    /// Why the server should get no traffic now, if it should not.
    fn reason_not_ready(&self) -> Option<&'static str>;
    /// Whether the user of the client with this id may run a command, such as `slowlog|get`.
    fn lets_client_run(&self, client_id: u64, name: &str, arguments: &[&[u8]]) -> bool;
    /// The letters of `notify-keyspace-events`.
    fn event_setting(&self) -> String;
    /// The modules' types by the names that TYPE gives, and how to show a value of each.
    fn module_types(&self) -> Vec<(&'static str, store::Preview)>;
}
