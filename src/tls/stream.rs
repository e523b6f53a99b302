//! A TLS connection for a task.
//!
//! When the socket does not take a record, OpenSSL must be given the same bytes again. Our writers
//! promise no such thing, so the stream keeps a copy and counts the bytes as written. **Whoever
//! writes must therefore flush.**

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use openssl::ssl::{self, Ssl, SslContext, SslRef};
use openssl::x509::X509VerifyResult;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_openssl::SslStream;

use super::{forget_errors, reasons};

/// The most plain text in one TLS record.
const RECORD_BYTES: usize = 16 * 1024;

pub struct TlsStream {
    inner: SslStream<TcpStream>,
    /// The plain text of the record that the socket has yet to take in full.
    unsent: Vec<u8>,
}

impl TlsStream {
    /// Shakes hands as the server. A refusal by either side is of the kind `InvalidData`.
    pub async fn accept(context: &SslContext, socket: TcpStream) -> io::Result<Self> {
        let mut state = Ssl::new(context)?;
        state.set_accept_state();
        Self::shake_hands(state, socket).await
    }

    /// `state` knows which side it is.
    pub async fn shake_hands(state: Ssl, socket: TcpStream) -> io::Result<Self> {
        let mut inner = SslStream::new(state, socket)?;
        if let Err(error) = Pin::new(&mut inner).do_handshake().await {
            return Err(explain(error, inner.ssl()));
        }
        forget_errors();
        Ok(Self { inner, unsent: Vec::new() })
    }

    pub fn state(&self) -> &SslRef {
        self.inner.ssl()
    }

    pub fn socket(&self) -> &TcpStream {
        self.inner.get_ref()
    }

    fn poll_unsent(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        if self.unsent.is_empty() {
            return Poll::Ready(Ok(()));
        }
        let written = ready!(Pin::new(&mut self.inner).poll_write(context, &self.unsent));
        self.unsent = Vec::new();
        Poll::Ready(written.map(drop))
    }
}

fn explain(error: ssl::Error, state: &SslRef) -> io::Error {
    let Some(errors) = error.ssl_error() else {
        return error.into_io_error().unwrap_or_else(|_| io::ErrorKind::UnexpectedEof.into());
    };
    let reason = match state.verify_result() {
        X509VerifyResult::OK => reasons(errors),
        fault => format!("{}: {fault}", reasons(errors)),
    };
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

impl AsyncRead for TlsStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_read(context, buffer)
    }
}

impl AsyncWrite for TlsStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_unsent(context))?;
        let mut taken = 0;
        for record in bytes.chunks(RECORD_BYTES) {
            taken += record.len();
            // Partial writes are off, so OpenSSL sends a record whole or asks for it again.
            if Pin::new(&mut self.inner).poll_write(context, record)?.is_pending() {
                self.unsent = record.to_vec();
                break;
            }
        }
        Poll::Ready(Ok(taken))
    }

    /// Small pieces share a record, as each record costs a system call.
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        pieces: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_unsent(context))?;
        if let [first, rest @ ..] = pieces
            && (rest.is_empty() || first.len() >= RECORD_BYTES)
        {
            return self.poll_write(context, first);
        }
        let mut record = Vec::new();
        for piece in pieces {
            let room = RECORD_BYTES - record.len();
            record.extend_from_slice(&piece[..piece.len().min(room)]);
        }
        self.poll_write(context, &record)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_unsent(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.poll_unsent(context))?;
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}
