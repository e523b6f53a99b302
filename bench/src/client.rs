//! Just enough of a client.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn connect(port: u16) -> io::Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port))?;
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::new(stream)))
    }

    /// Sends a command whose words are separated by spaces, and returns a reply that is not an array.
    pub fn call(&mut self, command: &str) -> io::Result<String> {
        self.send(command, 1)?;
        self.read()
    }

    pub fn send(&mut self, command: &str, times: usize) -> io::Result<()> {
        let words: Vec<_> =
            command.split(' ').map(|word| format!("${}\r\n{word}\r\n", word.len())).collect();
        self.0
            .get_mut()
            .write_all(format!("*{}\r\n{}", words.len(), words.concat()).repeat(times).as_bytes())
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
