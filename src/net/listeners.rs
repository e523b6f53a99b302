//! Opening the sockets that `bind`, `port` and `unixsocket` ask for.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use engine::config::Config;
use socket2::{Domain, SockAddr, Socket, Type};

use crate::server::{Ports, StartError};

#[derive(Default)]
pub struct Listeners {
    pub(super) tcp: Vec<TcpListener>,
    unix: Option<UnixListener>,
    /// Removed when the server stops.
    unix_path: Option<PathBuf>,
}

impl Listeners {
    /// With [`Ports::AnyFree`], `config` learns the address.
    pub(crate) fn bind(config: &mut Config, ports: Ports) -> Result<Self, StartError> {
        let (mut listeners, backlog) = (Self::default(), config.tcp_backlog as i32);
        match ports {
            Ports::AnyFree => {
                listeners.tcp.push(listen_tcp("127.0.0.1", 0, backlog)?);
                (config.bind, config.port) =
                    (vec!["127.0.0.1".into()], listeners.tcp[0].local_addr()?.port());
            }
            Ports::Configured if config.port == 0 => {}
            Ports::Configured => {
                for address in &config.bind {
                    let host = address.trim_start_matches('-');
                    match listen_tcp(host, config.port, backlog) {
                        Ok(listener) => listeners.tcp.push(listener),
                        Err(error) if host != address && error.kind() != ErrorKind::AddrInUse => {
                            tracing::info!("Skipping the optional address {host}: {error}");
                        }
                        Err(error) => {
                            return Err(cannot_listen(format!("{host}:{}", config.port), &error));
                        }
                    }
                }
            }
        }
        let mut places: Vec<_> = listeners
            .tcp
            .iter()
            .flat_map(TcpListener::local_addr)
            .map(|it| format!("tcp {it}"))
            .collect();
        if let Some(path) = config.unixsocket.as_ref().map(|path| config.dir.join(path)) {
            let listener = listen_unix(&path, config.unixsocketperm, backlog);
            listeners.unix = Some(listener.map_err(|error| cannot_listen(path.display(), &error))?);
            places.push(format!("unix {}", path.display()));
            listeners.unix_path = Some(path);
        }
        if places.is_empty() {
            return Err(StartError::new(
                "there is nowhere to listen: set port and bind, or unixsocket",
            ));
        }
        tracing::info!("Listening on {}", places.join(", "));
        Ok(listeners)
    }

    pub fn address(&self) -> Option<SocketAddr> {
        self.tcp.first()?.local_addr().ok()
    }

    pub(super) fn unix(&mut self) -> Option<(UnixListener, &Path)> {
        self.unix.take().zip(self.unix_path.as_deref())
    }
}

impl Drop for Listeners {
    fn drop(&mut self) {
        if let Some(path) = &self.unix_path {
            _ = fs::remove_file(path);
        }
    }
}

fn cannot_listen(place: impl std::fmt::Display, error: &io::Error) -> StartError {
    StartError::new(format_args!("cannot listen on {place}: {error}"))
}

fn listen_tcp(host: &str, port: u16, backlog: i32) -> io::Result<TcpListener> {
    let host = match host {
        "*" => "0.0.0.0",
        "::*" => "::",
        host => host,
    };
    // As in Redis, a name without a colon means its IPv4 address.
    let address =
        (host, port).to_socket_addrs()?.find(|found| found.is_ipv6() == host.contains(':'));
    let address = address.ok_or(ErrorKind::AddrNotAvailable)?;
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    socket.bind(&address.into())?;
    socket.listen(backlog)?;
    socket.set_nonblocking(true)?;
    Ok(socket.into())
}

fn listen_unix(path: &Path, mode: u32, backlog: i32) -> io::Result<UnixListener> {
    // Only a socket that nobody answers on is a leftover; anything else there is somebody's.
    let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
    if is_socket && UnixStream::connect(path).is_err() {
        fs::remove_file(path)?;
    }
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.bind(&SockAddr::unix(path)?)?;
    if mode != 0 {
        fs::set_permissions(path, Permissions::from_mode(mode))?;
    }
    socket.listen(backlog)?;
    socket.set_nonblocking(true)?;
    Ok(OwnedFd::from(socket).into())
}
