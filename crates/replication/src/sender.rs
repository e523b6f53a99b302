//! A connection that has become a replica's: the stream goes out, and acknowledgements come in.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use engine::prelude::integer;
use engine::{ClientHandle, Engine, ReplicaHandshake};
use resp::{Limits, Parsed, Parser, Words};
use stats::Stat;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::task::{spawn_blocking, yield_now};
use tokio::time::{sleep, timeout};

use super::replicas::{Phase, Start};
use super::spool::{BLOCK, Piece};
use super::transfer::Reader;
use super::{Replication, random_id};

/// How often a replica that waits is sent a newline, which tells it that the primary lives.
const KEEPALIVE: Duration = Duration::from_secs(1);
/// How long the stream gathers under `repl-disable-tcp-nodelay`.
const GATHERING: Duration = Duration::from_millis(10);
/// A replica sends only short commands.
const MAX_INPUT: usize = 64 * 1024;

/// Serves until the replica has gone. `input` is what it has sent after PSYNC.
pub async fn serve(
    replication: &Replication,
    socket: impl AsyncRead + AsyncWrite,
    engine: &Engine,
    handle: &Arc<ClientHandle>,
    input: Vec<u8>,
) {
    let known = replication
        .state
        .lock()
        .replicas
        .get(&handle.id)
        .map(|it| (it.name(), it.handshake.clone()));
    let Some((name, handshake)) = known else { return };
    let (reader, writer) = tokio::io::split(socket);
    let mut sender = Sender { socket: writer, engine, replication, handle, handshake };
    // The connection's task is the one that a kill wakes.
    let killed = poll_fn(|_| if handle.is_killed() { Poll::Ready(()) } else { Poll::Pending });
    let ended = tokio::select! {
        biased;
        () = killed => Ok(()),
        ended = listen(replication, reader, engine, handle, input) => ended,
        ended = sender.run() => ended,
    };
    replication.remove(engine, handle.id);
    match ended {
        Ok(()) => tracing::info!("The connection with replica {name} is closed"),
        Err(error) => tracing::warn!("The connection with replica {name} is lost: {error}"),
    }
}

struct Sender<'a, S> {
    socket: S,
    engine: &'a Engine,
    replication: &'a Replication,
    handle: &'a ClientHandle,
    handshake: ReplicaHandshake,
}

impl<S: AsyncWrite + Unpin> Sender<'_, S> {
    async fn run(&mut self) -> io::Result<()> {
        let (replication, id) = (self.replication, self.handle.id);
        let start = self.keeping_alive(until(replication, || {
            replication.state.lock().replicas.get_mut(&id)?.start.take()
        }));
        match start.await? {
            Start::Resumed(stream) if self.handshake.takes_new_ids => {
                self.write(format!("+CONTINUE {stream}\r\n").as_bytes()).await?;
            }
            Start::Resumed(_) => self.write(b"+CONTINUE\r\n").await?,
            Start::Snapshot(position, reader) => {
                if !self.handshake.is_mute {
                    let (id, offset) = (position.id, position.offset);
                    // Such a primary has lost nothing by a restart, so its replica need not wait
                    // for the sentinels.
                    let has_aof = replication.persistence.began_with_aof();
                    let mark = if has_aof && self.handshake.is_russet { " aof" } else { "" };
                    self.write(format!("+FULLRESYNC {id} {offset}{mark}\r\n").as_bytes()).await?;
                }
                self.send_snapshot(reader).await?;
            }
        }
        if self.handshake.only_snapshot { Ok(()) } else { self.send_stream().await }
    }

    async fn send_snapshot(&mut self, reader: Reader) -> io::Result<()> {
        let mark = reader.streams.then(random_id);
        let header = match &mark {
            Some(mark) => format!("$EOF:{mark}\r\n"),
            None => format!("${}\r\n", self.keeping_alive(reader.len()).await??),
        };
        self.write(header.as_bytes()).await?;
        while let Some(piece) = reader.next().await? {
            self.write_piece(piece).await?;
            yield_now().await;
        }
        drop(reader);
        self.write(mark.as_deref().unwrap_or("").as_bytes()).await?;
        let (replication, id) = (self.replication, self.handle.id);
        replication.update(self.engine, id, |replica| {
            replica.phase = Phase::Online;
            replica.heard = Instant::now();
            tracing::info!("Synchronization with replica {} succeeded", replica.name());
        });
        // Redis finds the mark only if nothing follows it.
        if mark.is_some() && !self.handshake.only_snapshot {
            until(replication, || replication.state.lock().replicas.get(&id)?.acked).await;
        }
        Ok(())
    }

    async fn send_stream(&mut self) -> io::Result<()> {
        let (engine, replication, id) = (self.engine, self.replication, self.handle.id);
        loop {
            let (grew, config) = (replication.grew.notified(), engine.config());
            let Some(piece) = replication.read(engine, id, config.repl_backlog_size) else {
                grew.await;
                // The worker's other connections run first, so that one write serves them all.
                if config.repl_disable_tcp_nodelay {
                    sleep(GATHERING).await
                } else {
                    yield_now().await
                }
                continue;
            };
            let is_short = piece.len() < BLOCK / 2;
            self.write_piece(piece).await?;
            if is_short {
                yield_now().await;
            }
        }
    }

    async fn keeping_alive<T>(&mut self, work: impl Future<Output = T>) -> io::Result<T> {
        tokio::pin!(work);
        loop {
            match timeout(KEEPALIVE, &mut work).await {
                Ok(value) => return Ok(value),
                Err(_) => self.write(b"\n").await?,
            }
        }
    }

    async fn write_piece(&mut self, piece: Piece) -> io::Result<()> {
        let bytes = match piece {
            Piece::Memory(bytes) => bytes,
            on_disk => spawn_blocking(|| on_disk.fetch()).await??,
        };
        self.write(&bytes).await
    }

    async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let patience = Duration::from_secs(self.engine.config().repl_timeout);
        let written = async {
            self.socket.write_all(bytes).await?;
            self.socket.flush().await
        };
        timeout(patience, written).await??;
        let counters = self.engine.keyspace.stats.of_worker(self.handle.origin.worker);
        counters.add(Stat::ReplicatedBytesWritten, bytes.len());
        counters.add(Stat::BytesWritten, bytes.len());
        self.handle.activity.bytes_written.add(bytes.len() as u64);
        Ok(())
    }
}

async fn until<T>(replication: &Replication, mut ready: impl FnMut() -> Option<T>) -> T {
    loop {
        let grew = replication.grew.notified();
        match ready() {
            Some(value) => return value,
            None => grew.await,
        }
    }
}

/// Takes in acknowledgements until the replica closes its end.
async fn listen(
    replication: &Replication,
    mut socket: impl AsyncRead + Unpin,
    engine: &Engine,
    handle: &ClientHandle,
    mut input: Vec<u8>,
) -> io::Result<()> {
    loop {
        let (used, acked, synced) = parse_acknowledgements(&input)?;
        input.drain(..used);
        let mut is_first = false;
        replication.update(engine, handle.id, |replica| {
            is_first = replica.acked.is_none() && acked.is_some();
            replica.acked = replica.acked.max(acked);
            replica.synced = replica.synced.max(synced);
            // How long it has waited for a snapshot counts from when it asked.
            if replica.phase != Phase::Waiting {
                replica.heard = Instant::now();
            }
        });
        if is_first {
            replication.wake_senders();
        }
        input.reserve(256);
        match socket.read_buf(&mut input).await? {
            0 => return Ok(()),
            size => handle.note_heard(size),
        }
    }
}

/// How many bytes are whole commands, and the greatest offsets that those confirm.
fn parse_acknowledgements(input: &[u8]) -> io::Result<(usize, Option<u64>, Option<u64>)> {
    let limits = Limits { max_bulk: MAX_INPUT, authenticated: true };
    let (mut used, mut acked, mut synced) = (0, None, None);
    let invalid = |reason: &str| io::Error::new(ErrorKind::InvalidData, reason);
    loop {
        let mut words = Words::new();
        match Parser::default().parse(&input[used..], limits, &mut words) {
            Ok(Parsed::Borrowed(size)) => used += size,
            Ok(Parsed::Incomplete) if input.len() - used <= MAX_INPUT => {
                return Ok((used, acked, synced));
            }
            _ => return Err(invalid("it has sent something other than a short command")),
        }
        match &words[..] {
            [name, options @ ..] if name.eq_ignore_ascii_case(b"replconf") => {
                let value = |name: &[u8]| {
                    let pair = options.chunks_exact(2).find(|it| it[0].eq_ignore_ascii_case(name));
                    u64::try_from(integer(pair?[1]).ok()?).ok()
                };
                acked = acked.max(value(b"ack"));
                synced = synced.max(value(b"fack"));
            }
            [] => {}
            [name] if name.eq_ignore_ascii_case(b"ping") => {}
            _ => return Err(invalid("a replica may send only REPLCONF")),
        }
    }
}
