//! Accepting connections and dealing them out among the workers.

mod backlog;
mod batch;
mod dial;
mod handshake;
mod hangup;
mod input;
mod listeners;
mod push_writer;
mod ring;
mod socket;
mod worker;

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::time::Duration;

pub use dial::{dial, dial_blocking};
use engine::{Engine, Origin};
pub use hangup::has_hung_up;
use keyspace::threads;
use listeners::Service;
pub use listeners::{Listeners, Ports};
use socket2::{SockRef, Socket, TcpKeepalive};
use stats::Stat;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
pub use worker::{Services, Workers};

use crate::process::Phase;
use crate::process::descriptors;

const PROTECTED_MODE: &[u8] = b"-DENIED Redis is running in protected mode: it has no password, so it \
    serves only clients on its own machine. Set a password with 'requirepass', or, if the network is \
    trusted, set 'protected-mode no'. Either can go in the configuration file, on the command line, or \
    in CONFIG SET from a local connection.\r\n";

/// Through a load this short, clients wait instead of being told LOADING.
const SHORT_LOAD: Duration = Duration::from_millis(100);
/// How long to wait after a failed accept, which mostly means that descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Takes over the connections to one address of `http-port`.
pub type HttpSite = Box<dyn Fn(TcpStream) + Send + Sync>;

pub struct Network {
    listeners: Arc<Listeners>,
    workers: Arc<Workers>,
    /// Accepting has its own thread, so that a slow command delays no new connection.
    acceptor: Runtime,
    runtimes: Vec<Runtime>,
}

impl Network {
    pub fn new(services: Services, listeners: Arc<Listeners>) -> io::Result<Self> {
        let (workers, runtimes) = Workers::start(services)?;
        let acceptor =
            Builder::new_current_thread().on_thread_start(threads::adopt).enable_all().build()?;
        Ok(Self { listeners, workers: Arc::new(workers), acceptor, runtimes })
    }

    /// The runtime of each worker.
    pub fn worker_handles(&self) -> Arc<[Handle]> {
        self.runtimes.iter().map(|runtime| runtime.handle().clone()).collect()
    }

    pub fn workers(&self) -> &Arc<Workers> {
        &self.workers
    }

    /// Serves until the server is to stop, and then closes every connection.
    pub fn serve(mut self, open_site: impl Fn(&Arc<Workers>) -> HttpSite) {
        self.acceptor.block_on(async {
            let (process, mut accepting) = (&self.workers.services.process, JoinSet::new());
            _ = timeout(SHORT_LOAD, process.loaded()).await;
            match self.listeners.unix() {
                Ok(Some((listener, path))) => {
                    let address = format!("{}:0", path.display());
                    accepting.spawn(accept_unix(listener, address, Arc::clone(&self.workers)));
                }
                Ok(None) => {}
                Err(error) => process.enter(Phase::Stopping(Some(error.to_string()))),
            }
            let mut is_loading = true;
            loop {
                tokio::select! {
                    fresh = self.listeners.fresh() => for (listener, service) in fresh {
                        let site = (service == Service::Http).then(|| open_site(&self.workers));
                        accepting.spawn(accept_tcp(listener, service, site, Arc::clone(&self.workers)));
                    },
                    Some(_) = accepting.join_next() => {}
                    phase = process.loaded(), if is_loading => {
                        is_loading = false;
                        if phase == Phase::Serving {
                            tracing::info!("Ready to accept connections");
                        }
                    }
                    _ = process.stopping() => break,
                }
            }
            accepting.shutdown().await;
            self.listeners.close();
            self.workers.close_all().await;
        });
        self.runtimes.drain(..).for_each(Runtime::shutdown_background);
    }
}

async fn accept_tcp(
    listener: Socket,
    service: Service,
    site: Option<HttpSite>,
    workers: Arc<Workers>,
) -> io::Result<()> {
    let (listener, is_tls) = (TcpListener::from_std(listener.into())?, service == Service::Tls);
    loop {
        match listener.accept().await {
            Ok((stream, _)) if descriptors::check_accepted(&stream).is_err() => {
                turn_away(&stream, service == Service::Plain, &workers.services.engine);
            }
            Ok((stream, _)) if let Some(site) = &site => site(stream),
            // A connection that fails this early has only itself to lose.
            Ok((stream, _)) => _ = welcome_tcp(stream, is_tls, &workers).await,
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => return Ok(()),
            Err(error) => pause_after(&error).await,
        }
    }
}

fn count_rejection(engine: &Engine) {
    engine.keyspace.stats.of_background().add(Stat::RejectedConnections, 1);
}

/// Refuses a connection for which there is no descriptor to spare, without waiting for it.
fn turn_away(socket: &impl AsFd, speaks_resp: bool, engine: &Engine) {
    count_rejection(engine);
    if speaks_resp {
        _ = SockRef::from(socket)
            .send_with_flags(worker::TOO_MANY_CLIENTS, nix::libc::MSG_NOSIGNAL);
    }
}

/// Whether protected mode turns a client away.
pub fn is_kept_out(engine: &Engine, is_local: bool) -> bool {
    !is_local && engine.config().protected_mode && !engine.acl.default_user_needs_password()
}

async fn welcome_tcp(mut stream: TcpStream, is_tls: bool, workers: &Workers) -> io::Result<()> {
    let (config, address) = (workers.services.engine.config(), stream.peer_addr()?);
    let is_local = address.ip().to_canonical().is_loopback();
    if !is_tls && is_kept_out(&workers.services.engine, is_local) {
        count_rejection(&workers.services.engine);
        return stream.write_all(PROTECTED_MODE).await;
    }
    stream.set_nodelay(true)?;
    if config.tcp_keepalive > 0 {
        // Linux takes no more than this.
        let idle = config.tcp_keepalive.min(i16::MAX as u64);
        let probes = TcpKeepalive::new().with_time(Duration::from_secs(idle)).with_retries(3);
        SockRef::from(&stream)
            .set_tcp_keepalive(&probes.with_interval(Duration::from_secs(idle.div_ceil(3))))?;
    }
    let origin = Origin {
        address: address.to_string(),
        local_address: stream.local_addr()?.to_string(),
        descriptor: stream.as_raw_fd(),
        is_local,
        is_tls,
        ..Origin::default()
    };
    if is_tls {
        workers.deal_tls(origin, stream.into_std()?);
    } else {
        workers.deal(origin, stream.into_std()?, TcpStream::from_std);
    }
    Ok(())
}

async fn accept_unix(
    listener: std::os::unix::net::UnixListener,
    address: String,
    workers: Arc<Workers>,
) -> io::Result<()> {
    let listener = UnixListener::from_std(listener)?;
    let (local_address, is_local, is_unix_socket) = (address.clone(), true, true);
    let origin = Origin { address, local_address, is_local, is_unix_socket, ..Origin::default() };
    loop {
        match listener.accept().await.and_then(|(stream, _)| stream.into_std()) {
            Ok(stream) if descriptors::check_accepted(&stream).is_err() => {
                turn_away(&stream, true, &workers.services.engine);
            }
            Ok(stream) => {
                let origin = Origin { descriptor: stream.as_raw_fd(), ..origin.clone() };
                workers.deal(origin, stream, UnixStream::from_std);
            }
            Err(error) => pause_after(&error).await,
        }
    }
}

async fn pause_after(error: &io::Error) {
    tracing::warn!("Cannot accept a connection: {error}");
    sleep(ACCEPT_PAUSE).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn protected_mode_goes_by_the_default_user() {
        let dir = tempfile::tempdir().unwrap();
        for (settings, keeps_out) in [
            ("", true),
            ("--protected-mode no", false),
            ("--requirepass secret", false),
            ("--user default on >secret", false),
            ("--user other on >secret", true),
            ("--requirepass secret --user default on nopass", true),
        ] {
            let usual = ["--dir", dir.path().to_str().unwrap(), "--save", "", "--io-threads", "1"];
            let args = usual.into_iter().chain(settings.split_whitespace());
            let server = crate::Server::start_on_free_port(args).unwrap();
            assert_eq!(is_kept_out(server.engine(), false), keeps_out, "{settings}");
            assert!(!is_kept_out(server.engine(), true));
        }
    }
}
