//! Latency at a fixed rate. Requests leave on schedule whether or not earlier ones are answered,
//! and are timed from when they were due, so a stall counts against every request that it delays.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::client::{Client, PATIENCE};
use crate::template::Template;

/// Prints p50, p99 and p99.9 in microseconds. Every request must get the same reply.
pub fn run(numbers: [usize; 5], words: &[String]) -> io::Result<()> {
    let [port, connections, rate, requests, span] = numbers;
    let mut first = Client::connect(port as u16)?;
    let reply = first.call(&words.join(" ").replace('#', "0"))?.into_bytes();
    let open = |_| {
        // A connection's first request pays for its being accepted.
        let mut client = first.sibling()?;
        client.call("PING")?;
        let stream = client.into_stream();
        stream.set_nonblocking(true).map(|()| stream)
    };
    let mut pool: Vec<TcpStream> = (0..connections).map(open).collect::<io::Result<_>>()?;
    let (mut template, mut rng) = (Template::new(words, 1), fastrand::Rng::with_seed(1));
    let due = |request: usize| Duration::from_secs_f64(request as f64 / rate as f64);
    let (mut owed, mut arrived) = (vec![VecDeque::new(); connections], vec![0; connections]);
    let (mut waits, mut buffer) = (Vec::with_capacity(requests), vec![0; 1 << 16]);
    let (began, mut sent) = (Instant::now(), 0);
    while waits.len() < requests {
        if began.elapsed() > due(requests) + PATIENCE {
            return Err(ErrorKind::TimedOut.into());
        }
        while sent < requests && due(sent) <= began.elapsed() {
            pool[sent % connections].write_all(template.fill(1, |_| rng.usize(..span)))?;
            owed[sent % connections].push_back(due(sent));
            sent += 1;
        }
        let busy = pool.iter_mut().zip(&mut arrived).zip(&mut owed).filter(|it| !it.1.is_empty());
        for ((stream, arrived), owed) in busy {
            let len = match stream.read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
                read => read?,
            };
            let now = began.elapsed();
            if len == 0 || !buffer[..len].iter().eq(reply.iter().cycle().skip(*arrived).take(len)) {
                return Err(io::Error::other("a reply differs from the first"));
            }
            waits.extend(owed.drain(..(*arrived + len) / reply.len()).map(|due| now - due));
            *arrived = (*arrived + len) % reply.len();
        }
    }
    waits.sort_unstable();
    for thousandths in [500, 990, 999] {
        println!("{}", waits[requests * thousandths / 1000].as_secs_f64() * 1e6);
    }
    Ok(())
}
