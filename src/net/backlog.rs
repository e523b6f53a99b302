//! Output that the socket has not taken yet.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use resp::Reply;
use tokio::io::AsyncWrite;

const PIECES_PER_WRITE: usize = 64;

#[derive(Default)]
pub struct Backlog {
    pieces: VecDeque<Bytes>,
    len: usize,
}

impl Backlog {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Takes all of `reply` but its first `sent` bytes.
    pub fn take(&mut self, reply: &mut Reply, sent: usize) {
        self.len += reply.len();
        reply.drain(|piece| self.pieces.push_back(piece));
        self.advance(sent);
    }

    pub fn push(&mut self, piece: Bytes) {
        self.len += piece.len();
        self.pieces.extend(Some(piece).filter(|piece| !piece.is_empty()));
    }

    /// Writes once, and returns how much.
    pub fn poll_write(
        &mut self,
        socket: Pin<&mut impl AsyncWrite>,
        context: &mut Context,
    ) -> Poll<io::Result<usize>> {
        let pieces: Vec<_> =
            self.pieces.iter().take(PIECES_PER_WRITE).map(|piece| IoSlice::new(piece)).collect();
        let sent = ready!(socket.poll_write_vectored(context, &pieces))?;
        self.advance(sent);
        Poll::Ready(Ok(sent))
    }

    fn advance(&mut self, mut sent: usize) {
        self.len -= sent;
        while let Some(piece) = self.pieces.pop_front_if(|piece| piece.len() <= sent) {
            sent -= piece.len();
        }
        match self.pieces.front_mut() {
            Some(piece) => piece.advance(sent),
            None => self.pieces = VecDeque::new(),
        }
    }
}
