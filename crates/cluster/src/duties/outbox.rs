//! A primary sends what its outbox has to the shards of the streams.
//!
//! Each stream's entries go in order, one batch at a time, and leave the outbox only once the stream's
//! shard has vouched for them. A batch may so be sent twice, and the stream's receipts drop the repeat.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::bus::{Request, Response};
use crate::host::{Batch, Intake};
use crate::node::Group;
use crate::topology::{Blob, Change, Id, Moving};

/// How many batches are under way to one shard. Enough of its links must be left for Raft.
const BATCHES_PER_SHARD: usize = 4;

/// A semaphore for each primary that has been sent a batch.
type Links = parking_lot::Mutex<std::collections::BTreeMap<Id, Arc<Semaphore>>>;

impl Group {
    pub(crate) async fn send_outbox(self: &Arc<Self>) {
        let (mut views, host) = (self.node.views.subscribe(), &self.node.host);
        let (links, mut sending) = (Links::default(), BTreeSet::new());
        let mut senders = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                Some(stream) = senders.next() => {
                    sending.remove(&stream);
                }
                () = self.node.outbox_grew.notified() => {}
                view = self.next_turn(&mut views) => {
                    links.lock().retain(|node, _| view.topology.members.contains_key(node));
                    if !view.topology.definitions.is_empty() {
                        self.note_absences(&view, &host.progress(false));
                    }
                }
            }
            if self.node.view().command().is_some() {
                for stream in host.waiting_streams() {
                    if sending.insert(stream.clone()) {
                        senders.push(self.send_stream(stream, &links));
                    }
                }
            }
        }
    }

    /// Sends one stream's entries until none is left, or a batch has failed.
    async fn send_stream(self: &Arc<Self>, stream: Blob, links: &Links) -> Blob {
        let (host, term) = (&self.node.host, || self.node.view().command().map(|it| it.term));
        let began = term();
        while let Some(batch) = host.read_outbox(stream.clone()).await {
            let last = batch.entries.last().expect("a batch has an entry").number;
            // In another term, the outbox may have been replaced by another primary's.
            let is_done = self.confirm_changes().await
                && term() == began
                && self.deliver(batch, links).await
                && term() == began
                && host.trim_outbox(stream.clone(), last).await;
            if !is_done {
                sleep(self.node.pace() / 2).await;
                break;
            }
        }
        stream
    }

    /// Says whether the stream has every entry of the batch.
    async fn deliver(self: &Arc<Self>, mut batch: Batch, links: &Links) -> bool {
        let topology = Arc::clone(&self.node.view().topology);
        let Some(owner) = topology.owner(batch.slot) else { return false };
        let target = match owner.moving.get(&batch.slot) {
            Some(Moving::To(shard)) => topology.shards.get(shard),
            _ => None,
        };
        let Some(target) = target else {
            return matches!(self.offer(owner.primary, batch, false, links).await, Intake::Taken);
        };
        match self.offer(owner.primary, batch.clone(), false, links).await {
            Intake::Taken => true,
            Intake::Refused => false,
            Intake::Gone(receipts) => {
                batch.drop_repeats(&receipts);
                matches!(self.offer(target.primary, batch, true, links).await, Intake::Taken)
            }
        }
    }

    async fn offer(
        self: &Arc<Self>,
        to: Id,
        batch: Batch,
        is_asking: bool,
        links: &Links,
    ) -> Intake {
        let link = || Arc::new(Semaphore::new(BATCHES_PER_SHARD));
        let link = Arc::clone(links.lock().entry(to).or_insert_with(link));
        let _turn = link.acquire().await;
        let mut views = self.node.views.subscribe();
        let seat = views.borrow().topology.members.get(&to).map(|member| member.seat);
        let Some(seat) = seat else { return Intake::Refused };
        // A primary that has failed may never answer, and its successor need not wait for that.
        let has_failed = async { _ = views.wait_for(|view| !view.topology.is_up(to)).await };
        tokio::select! {
            biased;
            () = has_failed => Intake::Refused,
            answer = self.ask(seat, Request::Deliver { batch, is_asking }) => match answer {
                Some(Response::Intake(intake)) => intake,
                _ => Intake::Refused,
            },
        }
    }

    /// Hands over the receipts of the slots that this shard has lost.
    pub(crate) async fn hand_over_receipts(self: &Arc<Self>) {
        let mut views = self.node.views.subscribe();
        loop {
            let view = self.next_turn(&mut views).await;
            let Some((shard, member)) = view.command().zip(view.member()) else { continue };
            for (&slot, &since) in &shard.owed {
                // The host goes by this view, and so takes no more entries for the slot.
                let receipts = self.node.host.receipts(slot);
                let is_same_term =
                    || self.node.view().command().is_some_and(|it| it.term == shard.term);
                if self.confirm_changes().await && is_same_term() {
                    let shard = member.shard;
                    _ = self
                        .propose(Change::HandOverReceipts { shard, slot, since, receipts })
                        .await;
                }
            }
        }
    }
}
