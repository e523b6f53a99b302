//! A server that does no work: whatever it reads, it answers with one value of 32 bytes. It shows what
//! the kernel alone costs a command without pipelining.

use std::error::Error;
use std::io::{Read, Write};

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};

const REPLY: &[u8] = b"$32\r\nvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvv\r\n";
const LISTENER: Token = Token(usize::MAX);

/// Of a server's usual options, it heeds only `--port`.
fn main() -> Result<(), Box<dyn Error>> {
    let port = std::env::args().skip_while(|word| word != "--port").nth(1);
    let port: u16 = port.ok_or("usage: russet-bench-floor --port PORT")?.parse()?;
    let (mut poll, mut listener) =
        (Poll::new()?, TcpListener::bind(([127, 0, 0, 1], port).into())?);
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
    let (mut events, mut input) = (Events::with_capacity(1024), [0; 4096]);
    let (mut clients, mut owed) = (Vec::<Option<TcpStream>>::new(), Vec::new());
    loop {
        poll.poll(&mut events, None)?;
        for event in &events {
            if event.token() == LISTENER {
                while let Ok((mut client, _)) = listener.accept() {
                    client.set_nodelay(true)?;
                    poll.registry().register(
                        &mut client,
                        Token(clients.len()),
                        Interest::READABLE,
                    )?;
                    clients.push(Some(client));
                }
            } else if let Some(client) = &mut clients[event.token().0] {
                match client.read(&mut input) {
                    Ok(0) => clients[event.token().0] = None,
                    Ok(_) => owed.push(event.token().0),
                    Err(_) => {}
                }
            }
        }
        // Writes that come in a burst wake the clients' threads less often.
        for at in owed.drain(..) {
            _ = clients[at].as_mut().map(|client| client.write(REPLY));
        }
    }
}
