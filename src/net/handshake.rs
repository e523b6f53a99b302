//! A TLS connection, from its handshake to its closing alert.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use engine::{Connection, Engine, Origin};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::socket::Socket;
use super::worker::{TOO_MANY_CLIENTS, WorkerState};
use crate::process::Process;
use crate::tls::{self, TlsStream};

const HANDSHAKE_SECONDS: u64 = 10;

/// The connections that are not clients yet. Each holds a reference, which makes this their count.
#[derive(Clone, Default)]
pub struct Handshakes(Arc<()>);

impl Handshakes {
    /// A place among them, unless there are `most` already.
    pub fn admit(&self, most: usize) -> Option<Self> {
        (Arc::strong_count(&self.0) <= most).then(|| self.clone())
    }
}

pub async fn serve(
    socket: std::net::TcpStream,
    mut origin: Origin,
    place: Handshakes,
    state: Arc<WorkerState>,
) {
    let engine = Arc::clone(&state.services.engine);
    let shaken = Box::pin(shake_hands(socket, &engine, &state.services.process)).await;
    drop(place);
    let mut stream = match shaken {
        Ok(stream) => stream,
        Err(error) => return log_failure(&origin, &error),
    };
    if super::is_kept_out(&engine, origin.is_local) {
        super::count_rejection(&engine);
        _ = stream.write_all(super::PROTECTED_MODE).await;
    } else {
        if engine.config().tls_auth_clients_user == "CN" {
            origin.certificate_user = tls::common_name(stream.state());
        }
        match Connection::open(&engine, origin) {
            Some(connection) => Socket::new(&mut stream, connection, state).serve().await,
            None => _ = stream.write_all(TOO_MANY_CLIENTS).await,
        }
    }
    // A client that has stopped reading goes without the closing alert.
    _ = poll_fn(|context| Poll::Ready(Pin::new(&mut stream).poll_shutdown(context))).await;
}

async fn shake_hands(
    socket: std::net::TcpStream,
    engine: &Engine,
    process: &Process,
) -> io::Result<TlsStream> {
    let seconds = match engine.config().timeout {
        0 => HANDSHAKE_SECONDS,
        idle => idle.min(HANDSHAKE_SECONDS),
    };
    let context = process.tls.server()?;
    let handshake = TlsStream::accept(&context, TcpStream::from_std(socket)?);
    tokio::select! {
        stream = timeout(Duration::from_secs(seconds), handshake) => stream?,
        _ = process.stopping() => Err(io::ErrorKind::ConnectionAborted.into()),
    }
}

/// Health checks connect and leave all day, so only a refusal is worth a notice.
fn log_failure(origin: &Origin, error: &io::Error) {
    let address = &origin.address;
    if error.kind() == io::ErrorKind::InvalidData {
        tracing::info!("The TLS handshake with {address} failed: {error}");
    } else {
        tracing::debug!("No TLS handshake with {address}: {error}");
    }
}
