//! Health checks, metrics and the console.
//!
//! **All that a request shows comes from commands, run as its user on a connection of its own.**
//! The accepting thread speaks HTTP, and leaves the commands and their replies to threads that may
//! park.

mod api;
mod assets;
mod backend;
mod client;
mod failure;
mod guard;
mod metrics;
mod probes;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::routing::get;
use axum::{Extension, Router, middleware};
pub use backend::{Accepted, Accepting, Backend, Remote, Transport};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use socket2::SockRef;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;

/// These four are for each address that is listened on.
pub const MAX_CONNECTIONS: usize = 256;
const MAX_CLIENTS: usize = 64;
const MAX_FEEDS: usize = 16;
const MAX_ANALYSES: usize = 2;
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// For a handshake, for the head of the next request, and for the other side to take any data.
const PATIENCE: Duration = Duration::from_secs(30);

/// The HTTP service on one address.
pub struct Site {
    router: Router,
    backend: Arc<dyn Backend>,
    connections: Arc<Semaphore>,
    clients: Arc<Semaphore>,
    feeds: Arc<Semaphore>,
    analyses: Arc<Semaphore>,
    probes: Arc<probes::Probes>,
}

/// Who has sent a request, and to where.
#[derive(Clone)]
struct Visitor {
    site: Arc<Site>,
    remote: Remote,
}

impl Site {
    /// `max_connections` is [`MAX_CONNECTIONS`], or fewer if descriptors are scarce.
    pub fn new(backend: Arc<dyn Backend>, max_connections: usize) -> Arc<Self> {
        let router = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics::serve))
            .merge(api::routes())
            .fallback(get(assets::serve))
            .layer(middleware::from_fn(guard::guard));
        let [connections, clients, feeds, analyses] =
            [max_connections, MAX_CLIENTS, MAX_FEEDS, MAX_ANALYSES]
                .map(|most| Arc::new(Semaphore::new(most)));
        Arc::new(Self {
            router,
            backend,
            connections,
            clients,
            feeds,
            analyses,
            probes: Arc::default(),
        })
    }

    /// Serves a connection on a task of its own, unless there are too many.
    pub fn welcome(self: &Arc<Self>, stream: TcpStream) -> io::Result<()> {
        let place = Arc::clone(&self.connections).try_acquire_owned().map_err(io::Error::other)?;
        stream.set_nodelay(true)?;
        SockRef::from(&stream).set_tcp_user_timeout(Some(PATIENCE))?;
        let address = stream.peer_addr()?;
        let remote =
            Remote { address, local_address: stream.local_addr()?, certificate_user: None };
        let visitor = Visitor { site: Arc::clone(self), remote };
        tokio::spawn(async move {
            if let Err(error) = visitor.attend(stream).await {
                tracing::debug!("The HTTP connection with {address} has ended: {error}");
            }
            drop(place);
        });
        Ok(())
    }
}

impl Visitor {
    async fn attend(mut self, stream: TcpStream) -> io::Result<()> {
        let Accepted { stream, certificate_user } =
            timeout(PATIENCE, self.site.backend.accept(stream)).await??;
        self.remote.certificate_user = certificate_user;
        let service = TowerToHyperService::new(self.site.router.clone().layer(Extension(self)));
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEAD_BYTES);
        builder.serve_connection(TokioIo::new(stream), service).await.map_err(io::Error::other)
    }
}

async fn readiness(Extension(visitor): Extension<Visitor>) -> (StatusCode, String) {
    match visitor.site.backend.reason_not_ready() {
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n")),
        None => (StatusCode::OK, "ready\n".into()),
    }
}
