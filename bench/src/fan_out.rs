//! One publisher and many subscribers, each of which must get every message.

use std::io::{self, Read};

use crate::client::Client;
use crate::template::encode;

const MESSAGE: &str = "vvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvv";

pub fn run([port, subscribers, depth, batches]: [usize; 4]) -> io::Result<()> {
    let mut publisher = Client::connect(port as u16)?;
    let subscribe = |_| {
        let mut client = publisher.sibling()?;
        client.call("SUBSCRIBE news")?;
        (0..3).try_for_each(|_| client.read().map(drop))?;
        Ok(client.into_stream())
    };
    let mut pool = (0..subscribers).map(subscribe).collect::<io::Result<Vec<_>>>()?;
    // Reading in the order of a server's writes would make it wake this reader for each of them.
    fastrand::Rng::with_seed(1).shuffle(&mut pool);
    let expected = encode(["message", "news", MESSAGE].into_iter()).repeat(depth).into_bytes();
    let mut received = vec![0; expected.len()];
    pause("subscribed")?;
    for _ in 0..batches {
        publisher.send(&format!("PUBLISH news {MESSAGE}"), depth)?;
        (0..depth).try_for_each(|_| publisher.read().map(drop))?;
        for subscriber in &mut pool {
            subscriber.read_exact(&mut received)?;
            if received != expected {
                return Err(io::Error::other("a subscriber got something else"));
            }
        }
    }
    pause("delivered")
}

/// Waits for a line of input, so that the caller can leave connecting and closing out of its count.
fn pause(stage: &str) -> io::Result<()> {
    println!("{stage}");
    io::stdin().read_line(&mut String::new()).map(drop)
}
