//! Sends the messages of a worker's idle subscribers.

use std::future::poll_fn;
use std::sync::Arc;

use engine::{Counters, Round};
use nix::sys::socket::{MsgFlags, send};
use tokio::task::coop::consume_budget;

/// It runs on the worker of those connections, and so never beside the start of their turns. One
/// that has left its mail to it therefore still has its socket open.
pub async fn deliver(round: Arc<Round>, counters: Arc<Counters>) {
    let mut peers = Vec::new();
    loop {
        poll_fn(|context| round.poll_take(&mut peers, context)).await;
        let mut peers = peers.drain(..);
        while let Some(peer) = peers.next() {
            if let Some(next) = peers.as_slice().first() {
                store::prefetch_whole(&**next);
            }
            // The connection meets the same error when it sends what is left.
            let write = |bytes: &[u8]| send(peer.origin.descriptor, bytes, MsgFlags::MSG_NOSIGNAL);
            peer.deliver_mail(&counters, |bytes| write(bytes).unwrap_or(0));
            consume_budget().await;
        }
    }
}
