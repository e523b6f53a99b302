//! Outgoing connections, plain or over TLS.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::os::fd::{AsFd, BorrowedFd};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use engine::Engine;
use engine::config::Config;
use rustls::pki_types::ServerName;
use rustls::{ClientConnection, StreamOwned};
use socket2::{Domain, Socket, Type};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpSocket, TcpStream, lookup_host};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::host::Process;

/// An outgoing link. TLS holds back what the socket does not take at once, so flush after writing.
pub enum Stream {
    Plain(TcpStream),
    Tls(Box<TlsStream<TcpStream>>),
}

/// Connects to the first of the host's addresses that answers. The caller sets the time limit.
pub async fn dial(host: &str, port: u16, use_tls: bool, engine: &Engine) -> io::Result<Stream> {
    let (config, mut connected) = (engine.config(), Err(ErrorKind::AddrNotAvailable.into()));
    for address in lookup_host((host, port)).await? {
        let attempt = async {
            let socket = socket_for(address, &config)?;
            socket.set_nonblocking(true)?;
            TcpSocket::from_std_stream(socket.into()).connect(address).await
        };
        connected = attempt.await;
        if connected.is_ok() {
            break;
        }
    }
    let socket = connected?;
    if !use_tls {
        return Ok(Stream::Plain(socket));
    }
    let name = server_name(host, socket.peer_addr()?.ip());
    let connector = TlsConnector::from(engine.host::<Process>().tls.client()?);
    Ok(Stream::Tls(Box::new(connector.connect(name, socket).await?)))
}

/// A link for a thread that may park. It too must be flushed.
pub trait BlockingStream: Read + Write + Send {
    fn socket(&self) -> &std::net::TcpStream;
}

impl BlockingStream for std::net::TcpStream {
    fn socket(&self) -> &Self {
        self
    }
}

impl BlockingStream for StreamOwned<ClientConnection, std::net::TcpStream> {
    fn socket(&self) -> &std::net::TcpStream {
        &self.sock
    }
}

/// As [`dial`], without a runtime. The handshake is part of the first write.
pub fn dial_blocking(
    host: &str,
    port: u16,
    use_tls: bool,
    engine: &Engine,
    timeout: Duration,
) -> io::Result<Box<dyn BlockingStream>> {
    let config = engine.config();
    let mut connected = Err(ErrorKind::AddrNotAvailable.into());
    for address in (host, port).to_socket_addrs()? {
        connected = socket_for(address, &config)
            .and_then(|socket| socket.connect_timeout(&address.into(), timeout).map(|()| socket));
        if connected.is_ok() {
            break;
        }
    }
    let socket = std::net::TcpStream::from(connected?);
    if !use_tls {
        return Ok(Box::new(socket));
    }
    let name = server_name(host, socket.peer_addr()?.ip());
    let connection = ClientConnection::new(engine.host::<Process>().tls.client()?, name);
    Ok(Box::new(StreamOwned::new(connection.map_err(io::Error::other)?, socket)))
}

fn socket_for(target: SocketAddr, config: &Config) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(target), Type::STREAM, None)?;
    socket.set_tcp_nodelay(true)?;
    if !config.bind_source_addr.is_empty() {
        let source = String::from_utf8_lossy(&config.bind_source_addr);
        let source = (&*source, 0).to_socket_addrs()?.find(|it| it.is_ipv4() == target.is_ipv4());
        socket.bind(&source.ok_or(ErrorKind::AddrNotAvailable)?.into())?;
    }
    Ok(socket)
}

/// The name is only a hint for proxies, so any host will do.
fn server_name(host: &str, address: IpAddr) -> ServerName<'static> {
    ServerName::try_from(host.to_owned()).unwrap_or(address.into())
}

impl Stream {
    /// For its addresses and options.
    pub fn socket(&self) -> &TcpStream {
        match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => stream.get_ref().0,
        }
    }

    fn writer(&mut self) -> Pin<&mut (dyn AsyncWrite + Unpin)> {
        Pin::new(match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => stream,
        })
    }
}

impl AsFd for Stream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket().as_fd()
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        match self.get_mut() {
            Self::Plain(socket) => Pin::new(socket).poll_read(context, buffer),
            Self::Tls(stream) => Pin::new(stream).poll_read(context, buffer),
        }
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().writer().poll_write(context, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context,
        pieces: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().writer().poll_write_vectored(context, pieces)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().writer().poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().writer().poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::net::TcpListener;

    use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::Server;

    #[test]
    fn a_link_has_the_source_address_and_the_common_name_of_its_peer() {
        let dir = tempfile::tempdir().unwrap();
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::CommonName, "alice");
        let own = params.signed_by(&key, &authority).unwrap().pem() + &key.serialize_pem();
        fs::write(dir.path().join("ca"), authority.pem()).unwrap();
        fs::write(dir.path().join("own"), own).unwrap();

        let (server, tls_port) = loop {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let args = format!(
                "--dir {} --save --tls-port {port} --tls-cert-file own --tls-key-file own \
                 --tls-ca-cert-file ca --tls-cluster yes --tls-auth-clients-user CN \
                 --bind-source-addr 127.0.0.2",
                dir.path().display()
            );
            match Server::start_on_free_port(args.split(' ')) {
                Ok(server) => break (server, port),
                Err(error) => assert!(error.to_string().contains("in use"), "{error}"),
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        for (port, use_tls) in [(server.address().unwrap().port(), false), (tls_port, true)] {
            runtime.block_on(async {
                let mut link = dial("127.0.0.1", port, use_tls, server.engine()).await.unwrap();
                assert_eq!(link.socket().local_addr().unwrap().ip().to_string(), "127.0.0.2");
                link.write_all(b"PING\r\nQUIT\r\n").await.unwrap();
                link.flush().await.unwrap();
                let mut replies = String::new();
                link.read_to_string(&mut replies).await.unwrap();
                assert_eq!(replies, "+PONG\r\n+OK\r\n");
                if let Stream::Tls(stream) = link {
                    assert_eq!(crate::tls::common_name(stream.get_ref().1).unwrap(), "alice");
                }
            });
        }
    }
}
