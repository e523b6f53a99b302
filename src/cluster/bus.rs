//! The port on which nodes talk, and the address that this one turns out to have.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use cluster::{BUS_PORT_OFFSET, Node, Stream};
use config::Config;
use parking_lot::Mutex;
use socket2::Socket;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::adapter::Adapter;
use super::secrets;
use crate::net::{Listeners, Ports, is_kept_out};
use crate::process::{StartError, descriptors};
use crate::tls::TlsStream;

const MAX_CONNECTIONS: usize = 8192;
/// Of those, how many may have yet to prove themselves.
const MAX_STRANGERS: usize = 1024;
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// This node's address as far as it knows, and whether another node has reached it there.
#[derive(Default)]
pub struct OwnIp(Mutex<Option<(IpAddr, bool)>>);

impl OwnIp {
    pub fn get(&self) -> Option<IpAddr> {
        self.0.lock().map(|(ip, _)| ip)
    }

    pub fn guess(&self, ip: IpAddr) {
        self.0.lock().get_or_insert((ip, false));
    }

    fn confirm(&self, ip: IpAddr) {
        let mut known = self.0.lock();
        *known = known.filter(|(_, is_confirmed)| *is_confirmed).or(Some((ip, true)));
    }
}

/// The source of an outgoing connection, or the first address of `bind` if that leaves it out.
pub fn listening_ip(source: IpAddr, config: &Config) -> IpAddr {
    let bound =
        config.bind.iter().map(|entry| entry.trim_start_matches('-').parse::<IpAddr>().ok());
    let covers = |ip: Option<IpAddr>| ip.is_none_or(|ip| ip.is_unspecified() || ip == source);
    if bound.clone().any(covers) { source } else { bound.flatten().next().unwrap_or(source) }
}

pub fn port(config: &Config) -> Option<u16> {
    let base =
        if config.tls_cluster && config.tls_port != 0 { config.tls_port } else { config.port };
    Some(config.cluster_port).filter(|&port| port != 0).or(base.checked_add(BUS_PORT_OFFSET))
}

/// The bus's sockets, in cluster mode. With [`Ports::AnyFree`], `config` learns the port.
pub fn listen(config: &mut Config, ports: Ports) -> Result<Option<Vec<Socket>>, StartError> {
    if !config.cluster_enabled {
        return Ok(None);
    }
    if matches!(ports, Ports::AnyFree) && config.cluster_port == 0 {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        config.cluster_port = listener.local_addr()?.port();
        return Ok(Some(vec![listener.into()]));
    }
    let port = port(config).ok_or_else(|| {
        StartError::new("the port plus 10000 is no port for the cluster's bus: set cluster-port")
    })?;
    Listeners::bind_apart(config, port).map(Some)
}

pub async fn accept(socket: Socket, node: Arc<Node>, adapter: Arc<Adapter>) -> io::Result<()> {
    let listener = TcpListener::from_std(socket.into())?;
    let [connections, strangers] =
        [MAX_CONNECTIONS, descriptors::share(MAX_STRANGERS)].map(Semaphore::new).map(Arc::new);
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        if descriptors::check_accepted(&stream).is_err() {
            continue;
        }
        let places = [&connections, &strangers].map(|it| Arc::clone(it).try_acquire_owned());
        if let [Ok(connection), Ok(stranger)] = places {
            let served = serve(stream, peer, Arc::clone(&node), Arc::clone(&adapter), stranger);
            tokio::spawn(async move {
                _ = served.await;
                drop(connection);
            });
        }
    }
}

async fn serve(
    stream: TcpStream,
    peer: SocketAddr,
    node: Arc<Node>,
    adapter: Arc<Adapter>,
    stranger: impl Send + 'static,
) -> io::Result<()> {
    let (ip, own) = (peer.ip().to_canonical(), stream.local_addr()?.ip().to_canonical());
    stream.set_nodelay(true)?;
    let stream: Box<dyn Stream> = match adapter.cluster.process.tls.bus() {
        Some(tls) => Box::new(timeout(HANDSHAKE_TIME, TlsStream::accept(&tls, stream)).await??),
        None if is_kept_out(&adapter.engine, ip.is_loopback())
            && !secrets::of(&adapter.engine).are_required =>
        {
            node.turn_away(&ip.to_string(), "this node is in protected mode");
            return Ok(());
        }
        None => Box::new(stream),
    };
    let admitted = move || {
        adapter.own_ip.confirm(own);
        drop(stranger);
    };
    node.serve(stream, ip.to_string(), Box::new(admitted)).await;
    Ok(())
}
