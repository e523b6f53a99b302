//! A load that is cheaper to send than to serve, so that one core can saturate another.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::TcpStream;
use std::time::Instant;

use crate::client::Client;
use crate::template::Template;

/// Prints the seconds that it took. Any error reply fails it.
pub fn run(numbers: [usize; 5], is_sequential: bool, words: &[String]) -> io::Result<()> {
    let [port, connections, depth, requests, span] = numbers;
    let mut pool =
        (0..connections).map(|_| Connection::open(port as u16)).collect::<io::Result<Vec<_>>>()?;
    let (mut template, mut rng) = (Template::new(words, depth), fastrand::Rng::with_seed(1));
    let (began, mut sent, mut answered) = (Instant::now(), 0, 0);
    while answered < requests {
        for connection in &mut pool {
            (0..connection.owed).try_for_each(|_| connection.skip_reply())?;
            answered += connection.owed;
            connection.owed = depth.min(requests - sent);
            let number =
                |copy| if is_sequential { (sent + copy) % span } else { rng.usize(..span) };
            connection.reader.get_mut().write_all(template.fill(connection.owed, number))?;
            sent += connection.owed;
        }
    }
    println!("{}", began.elapsed().as_secs_f64());
    Ok(())
}

struct Connection {
    reader: BufReader<TcpStream>,
    line: Vec<u8>,
    owed: usize,
}

impl Connection {
    fn open(port: u16) -> io::Result<Self> {
        let reader = BufReader::with_capacity(1 << 16, Client::connect(port)?.into_stream());
        Ok(Self { reader, line: Vec::new(), owed: 0 })
    }

    fn skip_reply(&mut self) -> io::Result<()> {
        self.line.clear();
        self.reader.read_until(b'\n', &mut self.line)?;
        let (kind, digits) = match &self.line[..] {
            [] => return Err(ErrorKind::UnexpectedEof.into()),
            [b'-', error @ ..] => return Err(io::Error::other(String::from_utf8_lossy(error))),
            [kind @ (b'$' | b'*'), digits @ .., _, _] if digits != b"-1" => (*kind, digits),
            _ => return Ok(()),
        };
        let count = digits.iter().fold(0, |sum, digit| sum * 10 + usize::from(digit - b'0'));
        if kind == b'*' {
            return (0..count).try_for_each(|_| self.skip_reply());
        }
        let mut left = count + 2;
        while left > 0 {
            let step = self.reader.fill_buf()?.len().min(left);
            if step == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            self.reader.consume(step);
            left -= step;
        }
        Ok(())
    }
}
