//! The sockets that `bind`, `port`, `tls-port`, `http-port` and `unixsocket` ask for.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{Shutdown, SocketAddr, ToSocketAddrs};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use config::{Config, ConfigError};
use parking_lot::Mutex;
use socket2::{Domain, SockAddr, Socket, Type};
use tokio::sync::Notify;

use crate::process::StartError;

#[derive(Clone, Copy)]
pub enum Ports {
    Configured,
    AnyFree,
}

/// What is spoken on a socket.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Service {
    Plain,
    Tls,
    Http,
}

#[derive(Clone)]
struct Tcp {
    socket: Arc<Socket>,
    address: SocketAddr,
    service: Service,
}

/// The TCP sockets for one state of the settings.
#[derive(Default)]
pub struct Bound {
    all: Vec<Tcp>,
    /// A handle to each that nobody accepts from yet.
    fresh: Vec<(Socket, Service)>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {place}: {error}")]
struct CannotListen {
    /// The setting that gave the port.
    setting: &'static str,
    place: String,
    error: io::Error,
}

#[derive(Default)]
pub struct Listeners {
    tcp: Mutex<Bound>,
    changed: Notify,
    /// Its file is removed when the server stops.
    unix: Mutex<Option<(UnixListener, PathBuf)>>,
}

impl Listeners {
    /// With [`Ports::AnyFree`], `config` learns the address.
    pub(crate) fn bind(config: &mut Config, ports: Ports) -> Result<Self, StartError> {
        let (listeners, mut bound) = (Self::default(), Bound::default());
        if let Ports::AnyFree = ports {
            bound.listen(([127, 0, 0, 1], 0).into(), Service::Plain, config, false)?;
            (config.bind, config.port) = (vec!["127.0.0.1".into()], bound.all[0].address.port());
        }
        let mut rest = Bound::following(&bound.all, config).map_err(StartError::new)?;
        rest.fresh.append(&mut bound.fresh);
        if let Some(path) = config.unixsocket.as_ref().map(|path| config.dir.join(path)) {
            let listener = listen_unix(&path, config).map_err(|error| {
                StartError::new(format_args!("cannot listen on {}: {error}", path.display()))
            })?;
            *listeners.unix.lock() = Some((listener, path));
        } else if rest.all.iter().all(|it| it.service == Service::Http) {
            return Err(StartError::new(
                "there is nowhere to listen: set bind and port or tls-port, or unixsocket",
            ));
        }
        listeners.replace(rest);
        Ok(listeners)
    }

    /// Sockets of their own on one port of the `bind` addresses, which no change of settings moves.
    pub(crate) fn bind_apart(config: &Config, port: u16) -> Result<Vec<Socket>, StartError> {
        let bound =
            Bound::following(&[], &Config { port, tls_port: 0, http_port: 0, ..config.clone() });
        Ok(bound.map_err(StartError::new)?.fresh.into_iter().map(|(socket, _)| socket).collect())
    }

    /// Opens what a change of settings asks for, if anything, and leaves the present sockets be.
    pub fn prepare(&self, old: &Config, new: &Config) -> Result<Option<Bound>, ConfigError> {
        let ports = |it: &Config| [it.port, it.tls_port, it.http_port];
        if (ports(old), &old.bind) == (ports(new), &new.bind) {
            return Ok(None);
        }
        let present = self.tcp.lock().all.clone();
        Bound::following(&present, new).map(Some).map_err(|failure| {
            let (setting, lead) = if old.bind == new.bind {
                (failure.setting, "Unable to listen on this port")
            } else {
                ("bind", "Failed to bind to specified addresses")
            };
            let CannotListen { place, error, .. } = failure;
            ConfigError::failed(setting.as_bytes(), format_args!("{lead}. {place}: {error}"))
        })
    }

    /// Stops listening on the sockets that `next` has not taken over.
    pub fn replace(&self, mut next: Bound) {
        let describe =
            |it: &Tcp| format!("{} {}", ["tcp", "tls", "http"][it.service as usize], it.address);
        let mut places: Vec<_> = next.all.iter().map(describe).collect();
        places.extend(self.unix.lock().iter().map(|(_, path)| format!("unix {}", path.display())));
        let mut tcp = self.tcp.lock();
        tcp.retire(&next.all);
        next.fresh.append(&mut tcp.fresh);
        *tcp = next;
        drop(tcp);
        self.changed.notify_one();
        let places = if places.is_empty() { "nothing".into() } else { places.join(", ") };
        tracing::info!("Listening on {places}");
    }

    /// The first address for plain TCP.
    pub fn address(&self) -> Option<SocketAddr> {
        self.tcp.lock().all.iter().find(|it| it.service == Service::Plain).map(|it| it.address)
    }

    /// Waits for sockets to accept from. Accepting fails with `InvalidInput` once one is retired.
    pub(super) async fn fresh(&self) -> Vec<(Socket, Service)> {
        self.changed.notified().await;
        std::mem::take(&mut self.tcp.lock().fresh)
    }

    pub(super) fn unix(&self) -> io::Result<Option<(UnixListener, PathBuf)>> {
        let unix = self.unix.lock();
        unix.as_ref().map(|(listener, path)| Ok((listener.try_clone()?, path.clone()))).transpose()
    }

    pub(super) fn close(&self) {
        std::mem::take(&mut *self.tcp.lock()).retire(&[]);
        if let Some((_, path)) = self.unix.lock().take() {
            _ = fs::remove_file(path);
        }
    }
}

impl Drop for Listeners {
    fn drop(&mut self) {
        self.close();
    }
}

impl Bound {
    /// Takes over those of the present sockets that still fit, and opens the rest.
    fn following(present: &[Tcp], config: &Config) -> Result<Self, CannotListen> {
        let mut bound = Self::default();
        let ports = [
            ("port", config.port, Service::Plain),
            ("tls-port", config.tls_port, Service::Tls),
            ("http-port", config.http_port, Service::Http),
        ];
        for (setting, port, service) in ports.into_iter().filter(|(_, port, _)| *port != 0) {
            for entry in &config.bind {
                let host = entry.trim_start_matches('-');
                let added = resolve(host, port)
                    .and_then(|address| bound.add(address, service, present, config));
                match added {
                    Ok(()) => {}
                    Err(error) if host != entry && error.kind() != ErrorKind::AddrInUse => {
                        tracing::info!("Skipping the optional address {host}: {error}");
                    }
                    Err(error) => {
                        return Err(CannotListen {
                            setting,
                            place: format!("{host}:{port}"),
                            error,
                        });
                    }
                }
            }
        }
        Ok(bound)
    }

    fn add(
        &mut self,
        address: SocketAddr,
        service: Service,
        present: &[Tcp],
        config: &Config,
    ) -> io::Result<()> {
        if self.all.iter().any(|it| it.overlaps(address)) {
            return Err(io::Error::new(ErrorKind::AddrInUse, "the settings ask for it twice"));
        }
        if let Some(same) = present.iter().find(|it| (it.address, it.service) == (address, service))
        {
            self.all.push(same.clone());
            return Ok(());
        }
        // A socket that is in the way must listen on until the whole change has succeeded, so the
        // two share the port for that moment.
        let in_the_way = || present.iter().filter(|it| it.overlaps(address));
        let share = |on| in_the_way().try_for_each(|it| it.socket.set_reuse_port(on));
        let opened = share(true)
            .and_then(|()| self.listen(address, service, config, in_the_way().count() > 0));
        share(false).and(opened)
    }

    fn listen(
        &mut self,
        address: SocketAddr,
        service: Service,
        config: &Config,
        shares_port: bool,
    ) -> io::Result<()> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        socket.set_reuse_port(shares_port)?;
        if address.is_ipv6() {
            socket.set_only_v6(true)?;
        }
        if config.socket_mark_id != 0
            && let Err(error) = socket.set_mark(config.socket_mark_id)
        {
            tracing::warn!("Cannot apply socket-mark-id: {error}");
        }
        socket.bind(&address.into())?;
        socket.listen(config.tcp_backlog as i32)?;
        socket.set_reuse_port(false)?;
        socket.set_nonblocking(true)?;
        let address = socket.local_addr()?.as_socket().unwrap_or(address);
        self.fresh.push((socket.try_clone()?, service));
        self.all.push(Tcp { socket: Arc::new(socket), address, service });
        Ok(())
    }

    /// Unlike closing, this frees a port at once, though the accepting thread still has a handle.
    fn retire(&self, kept: &[Tcp]) {
        for Tcp { socket, .. } in &self.all {
            if !kept.iter().any(|it| Arc::ptr_eq(&it.socket, socket)) {
                _ = socket.shutdown(Shutdown::Both);
            }
        }
    }
}

impl Tcp {
    fn overlaps(&self, other: SocketAddr) -> bool {
        let own = self.address;
        (own.port(), own.is_ipv4()) == (other.port(), other.is_ipv4())
            && (own == other || own.ip().is_unspecified() || other.ip().is_unspecified())
    }
}

fn resolve(host: &str, port: u16) -> io::Result<SocketAddr> {
    let host = match host {
        "*" => "0.0.0.0",
        "::*" => "::",
        host => host,
    };
    // As in Redis, a name without a colon means its IPv4 address.
    let address =
        (host, port).to_socket_addrs()?.find(|found| found.is_ipv6() == host.contains(':'));
    Ok(address.ok_or(ErrorKind::AddrNotAvailable)?)
}

fn listen_unix(path: &Path, config: &Config) -> io::Result<UnixListener> {
    let socket = bind_unix(path, config.unixsocketperm)?;
    socket.listen(config.tcp_backlog as i32)?;
    socket.set_nonblocking(true)?;
    Ok(socket.into())
}

/// Nobody can connect until it listens, by when it has its mode.
fn bind_unix(path: &Path, mode: u32) -> io::Result<Socket> {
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
    Ok(socket)
}

#[test]
fn a_unix_socket_has_its_mode_before_it_listens() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("socket");
    let _socket = bind_unix(&path, 0o640).unwrap();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(UnixStream::connect(&path).unwrap_err().kind(), ErrorKind::ConnectionRefused);
}
