//! A connection to one server, plain or over TLS.

use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use openssl::ssl::{HandshakeError, SslConnector, SslStream, SslVerifyMode};
use redis::{Parser, RedisError, Value};

use super::{Error, Link, Result, quoted};

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
const REPLY_PATIENCE: Option<Duration> = Some(Duration::from_secs(30));

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Tcp { host: String, port: u16 },
    Unix(PathBuf),
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp { host, port } => write!(formatter, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(formatter),
        }
    }
}

#[derive(Clone)]
pub struct Tls {
    pub connector: SslConnector,
    /// Whether the server's certificate must be trusted and name its host.
    pub verifies: bool,
}

/// The bytes of a connection.
pub trait Transport: Read + Write + Send {
    /// Sets how long a read may wait.
    fn set_patience(&self, patience: Duration) -> io::Result<()>;
}

impl Transport for TcpStream {
    fn set_patience(&self, patience: Duration) -> io::Result<()> {
        self.set_read_timeout(Some(patience))
    }
}

impl Transport for UnixStream {
    fn set_patience(&self, patience: Duration) -> io::Result<()> {
        self.set_read_timeout(Some(patience))
    }
}

impl Transport for SslStream<TcpStream> {
    fn set_patience(&self, patience: Duration) -> io::Result<()> {
        self.get_ref().set_patience(patience)
    }
}

pub struct Connection {
    transport: Box<dyn Transport>,
    parser: Parser,
}

impl Connection {
    pub(super) fn open(address: &Address, tls: Option<&Tls>) -> Result<Self> {
        let transport: Box<dyn Transport> = match (address, tls) {
            (Address::Unix(path), _) => Box::new(connect_unix(path)?),
            (Address::Tcp { host, port }, None) => Box::new(connect_tcp(host, *port)?),
            (Address::Tcp { host, port }, Some(tls)) => {
                Box::new(tls.shake_hands(host, connect_tcp(host, *port)?)?)
            }
        };
        Ok(Self { transport, parser: Parser::new() })
    }

    /// For a caller that goes on to read and write bytes by itself. No reply may be due.
    pub fn into_transport(self) -> Box<dyn Transport> {
        self.transport
    }
}

impl Link for Connection {
    fn send(&mut self, requests: &[u8]) -> Result<()> {
        Ok(self.transport.write_all(requests)?)
    }

    fn receive(&mut self) -> Result<Value> {
        Ok(self.parser.parse_value(&mut self.transport)?)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        RedisError::from(error).into()
    }
}

impl Tls {
    fn shake_hands(&self, host: &str, socket: TcpStream) -> Result<impl Transport + use<>> {
        let mut settings = self.connector.configure().map_err(io::Error::from)?;
        if !self.verifies {
            settings.set_verify(SslVerifyMode::NONE);
        }
        settings.connect(host, socket).map_err(|error| match error {
            HandshakeError::WouldBlock(_) => io::Error::from(ErrorKind::TimedOut).into(),
            HandshakeError::Failure(link) if link.ssl().verify_result().as_raw() != 0 => {
                Error::Other(format!("its certificate is refused: {}", link.ssl().verify_result()))
            }
            error => Error::Other(quoted(&error.to_string())),
        })
    }
}

/// Connects to the first of the host's addresses that answers.
fn connect_tcp(host: &str, port: u16) -> io::Result<TcpStream> {
    let mut connected = Err(ErrorKind::AddrNotAvailable.into());
    for address in (host, port).to_socket_addrs()? {
        connected = TcpStream::connect_timeout(&address, CONNECT_PATIENCE);
        if connected.is_ok() {
            break;
        }
    }
    let socket = connected?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(REPLY_PATIENCE)?;
    socket.set_write_timeout(REPLY_PATIENCE)?;
    Ok(socket)
}

fn connect_unix(path: &PathBuf) -> io::Result<UnixStream> {
    let socket = UnixStream::connect(path)?;
    socket.set_read_timeout(REPLY_PATIENCE)?;
    socket.set_write_timeout(REPLY_PATIENCE)?;
    Ok(socket)
}
