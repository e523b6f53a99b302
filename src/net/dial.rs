//! Outgoing connections, plain or over TLS.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::{AsFd, BorrowedFd};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use engine::Engine;
use engine::config::Config;
use openssl::ssl::SslStream;
use socket2::{Domain, Socket, Type};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpSocket, TcpStream, lookup_host};

use crate::host::Process;
use crate::process::descriptors;
use crate::tls::TlsStream;

/// An outgoing link. TLS holds back what the socket does not take at once, so flush after writing.
pub enum Stream {
    Plain(TcpStream),
    Tls(Box<TlsStream>),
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
    let state = engine.host::<Process>().tls.client(host)?;
    Ok(Stream::Tls(Box::new(TlsStream::shake_hands(state, socket).await?)))
}

/// A link for a thread that may park.
pub trait BlockingStream: Read + Write + Send {
    fn socket(&self) -> &std::net::TcpStream;
}

impl BlockingStream for std::net::TcpStream {
    fn socket(&self) -> &Self {
        self
    }
}

impl BlockingStream for SslStream<std::net::TcpStream> {
    fn socket(&self) -> &std::net::TcpStream {
        self.get_ref()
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
    let state = engine.host::<Process>().tls.client(host)?;
    Ok(Box::new(SslStream::new(state, socket)?))
}

fn socket_for(target: SocketAddr, config: &Config) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(target), Type::STREAM, None)?;
    descriptors::check_link(&socket)?;
    socket.set_tcp_nodelay(true)?;
    if !config.bind_source_addr.is_empty() {
        let source = String::from_utf8_lossy(&config.bind_source_addr);
        let source = (&*source, 0).to_socket_addrs()?.find(|it| it.is_ipv4() == target.is_ipv4());
        socket.bind(&source.ok_or(ErrorKind::AddrNotAvailable)?.into())?;
    }
    Ok(socket)
}

impl Stream {
    /// For its addresses and options.
    pub fn socket(&self) -> &TcpStream {
        match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => stream.socket(),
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
