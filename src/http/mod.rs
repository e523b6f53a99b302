//! Health checks, metrics and the console.
//!
//! **All that a request shows comes from commands, run as its user on a connection of its own.**
//! The accepting thread speaks HTTP, and leaves the commands and their replies to threads that may
//! park.

mod api;
mod assets;
mod client;
mod failure;
mod guard;
mod metrics;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::routing::get;
use axum::{Extension, Router, middleware};
use engine::{Freshness, Origin};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::cluster::Cluster;
use crate::host::Process;
use crate::net::Workers;
use crate::process::descriptors;
use crate::tls::{self, TlsStream};

/// These four are for each address that is listened on.
const MAX_CONNECTIONS: usize = 256;
const MAX_CLIENTS: usize = 64;
const MAX_FEEDS: usize = 16;
const MAX_ANALYSES: usize = 2;
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// For a handshake, for the head of the next request, and for the other side to take any data.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Site {
    router: Router,
    workers: Arc<Workers>,
    connections: Arc<Semaphore>,
    clients: Arc<Semaphore>,
    feeds: Arc<Semaphore>,
    analyses: Arc<Semaphore>,
}

/// Who has sent a request, and to where.
#[derive(Clone)]
struct Visitor {
    site: Arc<Site>,
    origin: Origin,
}

impl Site {
    pub fn new(workers: &Arc<Workers>) -> Arc<Self> {
        let router = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics::serve))
            .merge(api::routes())
            .fallback(get(assets::serve))
            .layer(middleware::from_fn(guard::guard));
        let [connections, clients, feeds, analyses] =
            [descriptors::share(MAX_CONNECTIONS), MAX_CLIENTS, MAX_FEEDS, MAX_ANALYSES]
                .map(|most| Arc::new(Semaphore::new(most)));
        let workers = Arc::clone(workers);
        Arc::new(Self { router, workers, connections, clients, feeds, analyses })
    }

    pub fn welcome(self: &Arc<Self>, stream: TcpStream) -> io::Result<()> {
        let place = Arc::clone(&self.connections).try_acquire_owned().map_err(io::Error::other)?;
        stream.set_nodelay(true)?;
        SockRef::from(&stream).set_tcp_user_timeout(Some(PATIENCE))?;
        let address = stream.peer_addr()?;
        let origin = Origin {
            address: address.to_string(),
            local_address: stream.local_addr()?.to_string(),
            is_local: address.ip().to_canonical().is_loopback(),
            ..Origin::default()
        };
        let visitor = Visitor { site: Arc::clone(self), origin };
        tokio::spawn(async move {
            if let Err(error) = visitor.attend(stream).await {
                tracing::debug!("The HTTP connection with {address} has ended: {error}");
            }
            drop(place);
        });
        Ok(())
    }
}

trait Transport: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Transport for T {}

impl Visitor {
    async fn attend(mut self, stream: TcpStream) -> io::Result<()> {
        let engine = &self.site.workers.engine;
        let stream: Box<dyn Transport> = if engine.config().http_tls {
            let context = engine.host::<Process>().tls.server()?;
            let stream = timeout(PATIENCE, TlsStream::accept(&context, stream)).await??;
            if engine.config().tls_auth_clients_user == "CN" {
                self.origin.certificate_user = tls::common_name(stream.state());
            }
            Box::new(stream)
        } else {
            Box::new(stream)
        };
        let service = TowerToHyperService::new(self.site.router.clone().layer(Extension(self)));
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEAD_BYTES);
        builder.serve_connection(TokioIo::new(stream), service).await.map_err(io::Error::other)
    }
}

async fn readiness(Extension(visitor): Extension<Visitor>) -> (StatusCode, &'static str) {
    let engine = &visitor.site.workers.engine;
    let restrictions = engine.restrictions();
    let reason = if restrictions.loading {
        "loading the data\n"
    } else if restrictions.replica == Some(Freshness::Stale) {
        "not in sync with its primary\n"
    } else if restrictions.busy.is_some() {
        "busy with a script\n"
    } else if Cluster::of(engine).is_down(&engine.config()) {
        "the cluster is down\n"
    } else {
        return (StatusCode::OK, "ready\n");
    };
    (StatusCode::SERVICE_UNAVAILABLE, reason)
}
