//! A connection to a server or to another sentinel.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use bytes::{Buf, BytesMut};
use config::Config;
use resp::Reply;
use sentinel::{Event, LinkId, Words};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use super::driver::Events;
use crate::net::dial;
use crate::process::Process;

/// Dropping it closes the connection.
pub(super) struct Link {
    /// The state machine limits how many commands are outstanding.
    commands: mpsc::UnboundedSender<Words>,
    task: AbortHandle,
}

impl Link {
    pub fn open(
        link: LinkId,
        host: String,
        port: u16,
        config: Arc<Config>,
        process: Arc<Process>,
        events: Events,
    ) -> Self {
        let (commands, outbox) = mpsc::unbounded_channel();
        let task = tokio::spawn(async move {
            let Err(error) = converse(link, &host, port, &config, &process, outbox, &events).await;
            _ = events.send(Event::Closed { link, reason: error.to_string() }).await;
        });
        Self { commands, task: task.abort_handle() }
    }

    pub fn send(&self, words: Words) {
        _ = self.commands.send(words);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn converse(
    link: LinkId,
    host: &str,
    port: u16,
    config: &Config,
    process: &Process,
    mut outbox: mpsc::UnboundedReceiver<Words>,
    events: &Events,
) -> io::Result<Infallible> {
    let mut stream =
        dial(host, port, config.tls_replication.then_some(&process.tls), config).await?;
    _ = events.send(Event::Connected { link, local_ip: stream.socket().local_addr()?.ip() }).await;
    let (mut input, mut commands) = (BytesMut::new(), Vec::new());
    loop {
        tokio::select! {
            1.. = outbox.recv_many(&mut commands, usize::MAX) => {
                let mut output = Reply::default();
                commands.drain(..).for_each(|words| output.bulks(words));
                stream.write_all(output.buffer()).await?;
                stream.flush().await?;
            }
            read = stream.read_buf(&mut input) => {
                if read? == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                while let Some((value, len)) = resp::decode(&input).map_err(io::Error::other)? {
                    input.advance(len);
                    _ = events.send(Event::Received { link, value }).await;
                }
                input.reserve(1024);
            }
        }
    }
}
