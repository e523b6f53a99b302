//! Just enough of a client.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::template;

pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn connect(port: u16) -> io::Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Self(BufReader::new(stream)))
    }

    /// Sends a command whose words are separated by spaces, and returns a reply that is not an array.
    pub fn call(&mut self, command: &str) -> io::Result<String> {
        self.send(command, 1)?;
        self.read()
    }

    /// Sends commands together, and returns their replies.
    pub fn pipeline(&mut self, commands: &[String]) -> io::Result<Vec<String>> {
        self.0
            .get_mut()
            .write_all(commands.iter().map(|it| encode(it)).collect::<String>().as_bytes())?;
        commands.iter().map(|_| self.read()).collect()
    }

    /// A number from INFO.
    pub fn figure(&mut self, section: &str, field: &str) -> io::Result<usize> {
        let info = self.call(&format!("INFO {section}"))?;
        let value = info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.unwrap_or_default().parse().map_err(io::Error::other)
    }

    /// The socket, once every reply has been read.
    pub fn into_stream(self) -> TcpStream {
        self.0.into_inner()
    }

    /// Another connection to the same server.
    pub fn sibling(&self) -> io::Result<Self> {
        Self::connect(self.0.get_ref().peer_addr()?.port())
    }

    pub fn send(&mut self, command: &str, times: usize) -> io::Result<()> {
        self.0.get_mut().write_all(encode(command).repeat(times).as_bytes())
    }

    pub fn read(&mut self) -> io::Result<String> {
        let mut reply = String::new();
        self.0.read_line(&mut reply)?;
        if let Some(Ok(len)) = reply.strip_prefix('$').map(|len| len.trim().parse::<u64>()) {
            self.0.by_ref().take(len + 2).read_to_string(&mut reply)?;
        }
        if reply.is_empty() || reply.starts_with('-') {
            Err(io::Error::other(reply))
        } else {
            Ok(reply)
        }
    }
}

fn encode(command: &str) -> String {
    template::encode(command.split(' '))
}
