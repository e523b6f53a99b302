//! Pub/sub between nodes, on connections of its own so that it never holds Raft up.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::messages::{invalid, read_frame};
use super::{Bus, LONGEST_IDLE, Link, MAX_MESSAGE};
use crate::host::Publication;
use crate::topology::{Health, Seat};
use crate::view::View;

/// What waits for one node past this is dropped.
const MAX_QUEUED: usize = 4 * MAX_MESSAGE;
/// The kind, and the length of the channel.
const HEAD: usize = 5;
/// A node gets keyspace events for this long after it has last asked for them.
pub(crate) const LISTENING_TIME: Duration = Duration::from_secs(30);

/// The nodes that get a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    All,
    Shard,
    /// Those that have asked for keyspace events.
    Listeners,
}

impl Publication {
    pub(super) async fn read(link: &mut Link) -> io::Result<Self> {
        let mut message = Bytes::from(read_frame(link, MAX_MESSAGE + HEAD).await?);
        match (message.try_get_u8(), message.try_get_u32()) {
            (Ok(kind @ 0..=1), Ok(len)) if len as usize <= message.len() => {
                Ok(Self { is_sharded: kind == 1, channel: message.split_to(len as usize), message })
            }
            _ => Err(invalid("a publication cannot be read")),
        }
    }
}

#[derive(Default)]
struct Queue {
    frames: Vec<Bytes>,
    bytes: usize,
    is_in_shard: bool,
    listens_until: Option<Instant>,
    /// A task is sending it.
    wake: Option<Arc<Notify>>,
}

#[derive(Default)]
pub(crate) struct Publisher {
    queues: Mutex<BTreeMap<Seat, Queue>>,
    /// A queue needs a task.
    wanted: Notify,
}

impl Publisher {
    pub(crate) fn follow(&self, view: &View) {
        let (mut queues, own) = (self.queues.lock(), view.member().map(|member| member.shard));
        let mut old = std::mem::take(&mut *queues);
        for (node, member) in &view.topology.members {
            if *node != view.me && member.health == Health::Up {
                let queue = old.remove(&member.seat).unwrap_or_default();
                queues
                    .insert(member.seat, Queue { is_in_shard: Some(member.shard) == own, ..queue });
            }
        }
    }

    /// Says whether the node is one that messages can go to.
    pub(crate) fn note_listener(&self, seat: Seat, is_listening: bool) -> bool {
        let until = is_listening.then(|| Instant::now() + LISTENING_TIME);
        let mut queues = self.queues.lock();
        let Some(queue) = queues.get_mut(&seat) else { return false };
        queue.listens_until = until;
        true
    }

    /// Forgets the listeners that have fallen silent, and says whether any is left.
    pub(crate) fn review_listeners(&self) -> bool {
        let (mut queues, now) = (self.queues.lock(), Instant::now());
        queues.values_mut().for_each(|queue| _ = queue.listens_until.take_if(|until| *until < now));
        queues.values().any(|queue| queue.listens_until.is_some())
    }

    /// Any thread may call this. The two must be within [`MAX_MESSAGE`] together.
    pub(crate) fn publish(&self, reach: Reach, channel: &[u8], message: &[u8]) {
        let len = HEAD + channel.len() + message.len();
        let mut frame = Vec::with_capacity(4 + len);
        frame.put_u32(len as u32);
        frame.put_u8((reach == Reach::Shard).into());
        frame.put_u32(channel.len() as u32);
        frame.put_slice(channel);
        frame.put_slice(message);
        let frame = Bytes::from(frame);
        for queue in self.queues.lock().values_mut() {
            let is_reached = match reach {
                Reach::All => true,
                Reach::Shard => queue.is_in_shard,
                Reach::Listeners => queue.listens_until.is_some(),
            };
            if is_reached && queue.bytes < MAX_QUEUED {
                queue.bytes += frame.len() + size_of::<Bytes>();
                queue.frames.push(frame.clone());
                queue.wake.as_deref().unwrap_or(&self.wanted).notify_one();
            }
        }
    }

    pub(crate) async fn run(self: Arc<Self>, bus: Bus) {
        loop {
            self.wanted.notified().await;
            for (&seat, queue) in self.queues.lock().iter_mut() {
                if queue.wake.is_none() && !queue.frames.is_empty() {
                    let wake = Arc::clone(queue.wake.insert(Arc::default()));
                    tokio::spawn(Arc::clone(&self).feed(bus.clone(), seat, wake));
                }
            }
        }
    }

    /// Sends one node's queue until the link fails or is idle. What was under way then is lost.
    async fn feed(self: Arc<Self>, bus: Bus, seat: Seat, wake: Arc<Notify>) {
        let is_own = |it: &&mut Queue| it.wake.as_ref().is_some_and(|it| Arc::ptr_eq(it, &wake));
        let take = || {
            let mut queues = self.queues.lock();
            let queue = queues.get_mut(&seat).filter(is_own)?;
            queue.bytes = 0;
            Some(std::mem::take(&mut queue.frames))
        };
        let fed = async {
            let address = bus.address_of(seat).ok_or(io::ErrorKind::NotFound)?;
            let link = timeout(bus.patience(), bus.connect(&address, true)).await??;
            let mut link = tokio::io::BufWriter::new(link);
            while let Some(frames) = take() {
                for frame in &frames {
                    timeout(LONGEST_IDLE, link.write_all(frame)).await??;
                }
                timeout(LONGEST_IDLE, link.flush()).await??;
                bus.sent.fetch_add(frames.len() as u64, Relaxed);
                tokio::select! {
                    biased;
                    // The other side sends nothing, so this is its end.
                    _ = link.read_u8() => break,
                    () = wake.notified() => {}
                    () = sleep(LONGEST_IDLE) => break,
                }
            }
            io::Result::Ok(())
        };
        if fed.await.is_err() {
            sleep(bus.patience() / 10).await;
            take();
        }
        if let Some(queue) = self.queues.lock().get_mut(&seat).filter(is_own) {
            queue.wake = None;
        }
        self.wanted.notify_one();
    }
}
