//! What replication asks of the program around it.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use config::Config;

/// A connection, plain or over TLS, for a thread that may park.
pub trait BlockingStream: Read + Write + Send {
    fn socket(&self) -> &TcpStream;
}

impl BlockingStream for TcpStream {
    fn socket(&self) -> &Self {
        self
    }
}

pub trait Host: Send + Sync {
    /// Connects to a primary, as `tls-replication` and `repl-timeout` say.
    fn dial(&self, host: &str, port: u16, config: &Config) -> io::Result<Box<dyn BlockingStream>>;
    /// Whether the server is still loading its files after its start.
    fn is_starting(&self) -> bool;
    fn wait_until_started(&self);
    /// The server has become a replica, or a primary.
    fn note_role(&self, is_replica: bool);
    /// A message as `hide-user-data-from-log` allows it.
    fn screened(&self, message: &str) -> String;
}
