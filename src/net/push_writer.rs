//! Sends the messages of a worker's idle subscribers.

use std::future::poll_fn;
use std::sync::Arc;

use engine::PushQueue;
use nix::sys::socket::{MsgFlags, send};
use stats::Counters;
use tokio::task::coop::consume_budget;

/// It runs on the worker of those connections, and so never beside the start of their turns. One
/// that has left its pushes to it therefore still has its socket open.
pub async fn deliver(queue: Arc<PushQueue>, counters: Arc<Counters>) {
    let mut clients = Vec::new();
    loop {
        poll_fn(|context| queue.poll_take(&mut clients, context)).await;
        let mut clients = clients.drain(..);
        while let Some(client) = clients.next() {
            if let Some(next) = clients.as_slice().first() {
                store::prefetch_whole(&**next);
            }
            // The connection meets the same error when it sends what is left.
            let write =
                |bytes: &[u8]| send(client.origin.descriptor, bytes, MsgFlags::MSG_NOSIGNAL);
            client.write_pushes(&counters, |bytes| write(bytes).unwrap_or(0));
            consume_budget().await;
        }
    }
}
