//! Outgoing connections, plain or over TLS.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::{AsFd, BorrowedFd};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use config::Config;
use openssl::ssl::SslStream;
use replication::BlockingStream;
use socket2::{Domain, Socket, Type};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpSocket, TcpStream, lookup_host};

use crate::process::descriptors;
use crate::tls::{Tls, TlsStream};

/// An outgoing link. TLS holds back what the socket does not take at once, so flush after writing.
pub enum Stream {
    Plain(TcpStream),
    Tls(Box<TlsStream>),
}

/// Connects to the first of the host's addresses that answers. The caller sets the time limit.
pub async fn dial(host: &str, port: u16, tls: Option<&Tls>, config: &Config) -> io::Result<Stream> {
    let mut connected = Err(ErrorKind::AddrNotAvailable.into());
    for address in lookup_host((host, port)).await? {
        let attempt = async {
            let socket = socket_for(address, config)?;
            socket.set_nonblocking(true)?;
            TcpSocket::from_std_stream(socket.into()).connect(address).await
        };
        connected = attempt.await;
        if connected.is_ok() {
            break;
        }
    }
    let socket = connected?;
    let Some(tls) = tls else {
        return Ok(Stream::Plain(socket));
    };
    let state = tls.client(host)?;
    Ok(Stream::Tls(Box::new(TlsStream::shake_hands(state, socket).await?)))
}

/// A TLS link for a thread that may park.
struct BlockingTls(SslStream<std::net::TcpStream>);

impl BlockingStream for BlockingTls {
    fn socket(&self) -> &std::net::TcpStream {
        self.0.get_ref()
    }
}

impl Read for BlockingTls {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for BlockingTls {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// As [`dial`], without a runtime. The handshake is part of the first write.
pub fn dial_blocking(
    host: &str,
    port: u16,
    tls: Option<&Tls>,
    config: &Config,
    timeout: Duration,
) -> io::Result<Box<dyn BlockingStream>> {
    let mut connected = Err(ErrorKind::AddrNotAvailable.into());
    for address in (host, port).to_socket_addrs()? {
        connected = socket_for(address, config)
            .and_then(|socket| socket.connect_timeout(&address.into(), timeout).map(|()| socket));
        if connected.is_ok() {
            break;
        }
    }
    let socket = std::net::TcpStream::from(connected?);
    let Some(tls) = tls else {
        return Ok(Box::new(socket));
    };
    let state = tls.client(host)?;
    Ok(Box::new(BlockingTls(SslStream::new(state, socket)?)))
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
