//! Questions for all shards: asking one for a client, and answering one for another node.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use cluster::{Blob, Node, Question};
use engine::prelude::*;
use engine::{AskShards, Origin};
use resp::Reply;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::node_is_stopping;
use crate::net::Workers;

/// How many commands gather at once. Each blocks a thread, and the node needs such threads too.
pub const MAX_GATHERING: usize = 16;

/// More than the bus takes of a reply, so that the node refuses one that is cut short here.
const MAX_READ: u64 = 32 << 20;

pub struct Asker {
    pub node: Arc<Node>,
    pub runtime: Handle,
    /// Has [`MAX_GATHERING`] permits.
    pub turns: Arc<Semaphore>,
}

impl AskShards for Asker {
    fn ask(&self, user: &[u8], words: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        let words = words.iter().copied().map(Blob::from).collect();
        let (node, question) = (Arc::clone(&self.node), Question { user: user.into(), words });
        let asked = self.runtime.spawn(async move { node.ask_shards(question).await });
        let replies = pollster::block_on(asked).map_err(|_| node_is_stopping())?;
        let replies = replies.map_err(|refusal| Error::coded(refusal.to_string()))?;
        Ok(replies.into_iter().map(|reply| reply.0).collect())
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) {
        let turns = Arc::clone(&self.turns);
        self.runtime.spawn(async move {
            let _turn = turns.acquire().await;
            _ = tokio::task::spawn_blocking(work).await;
        });
    }
}

/// Runs a question as a client of the asking user, so that it meets every check and limit of one.
pub async fn answer(workers: &Workers, question: Question) -> Blob {
    let refusal = |text: String| {
        let mut reply = Reply::unlimited();
        reply.error(&text);
        Blob(std::mem::take(reply.buffer()))
    };
    if workers.services.engine.acl.account(&question.user).is_none() {
        return refusal(format!("NOPERM Some shard has no user {}", quoted(&question.user)));
    }
    let reply = exchange(workers, question).await;
    reply.unwrap_or_else(|error| refusal(format!("ERR A shard could not answer: {error}")))
}

async fn exchange(workers: &Workers, question: Question) -> io::Result<Blob> {
    let (socket, served) = UnixStream::pair()?;
    socket.set_nonblocking(true)?;
    served.set_nonblocking(true)?;
    let origin = Origin {
        address: "cluster-bus:0".into(),
        local_address: "cluster-bus:0".into(),
        descriptor: served.as_raw_fd(),
        asking_user: Some(question.user.0),
        ..Origin::default()
    };
    workers.deal(origin, served, tokio::net::UnixStream::from_std);

    let mut socket = tokio::net::UnixStream::from_std(socket)?;
    let mut request = Reply::unlimited();
    request.bulks(question.words.iter().map(|word| &word[..]));
    socket.write_all(request.buffer()).await?;
    // The connection then closes after its reply, which so need not be parsed as it comes.
    socket.shutdown().await?;
    let mut reply = Vec::new();
    socket.take(MAX_READ).read_to_end(&mut reply).await?;
    if reply.is_empty() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(Blob(reply))
}
