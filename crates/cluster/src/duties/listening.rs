//! A node whose clients listen to every shard's keyspace events asks the other nodes for them.
//!
//! It asks the replicas too, so that a successor sends its events from its first moment.

use std::sync::Arc;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use crate::bus::{LISTENING_TIME, Request, Response};
use crate::node::Group;
use crate::topology::{Health, Seat};

impl Group {
    pub(crate) async fn ask_for_events(self: &Arc<Self>) {
        let (mut views, host) = (self.node.views.subscribe(), &self.node.host);
        // The nodes that have agreed to send events, and when.
        let mut sending = Vec::<(Seat, Instant)>::new();
        let mut last_members = None;
        loop {
            tokio::select! {
                biased;
                () = self.node.events_wanted.notified() => {}
                _ = self.next_turn(&mut views) => {}
            }
            host.set_sends_events(self.node.publisher.review_listeners());
            if !host.wants_events() {
                host.set_hears_events(false);
                // A client may have subscribed just now, on the word that events come.
                if !host.wants_events() {
                    join_all(sending.drain(..).map(|(seat, ..)| self.tell(seat, false))).await;
                    continue;
                }
            }
            let topology = Arc::clone(&self.node.view().topology);
            let members = topology.members.values().filter(|it| it.health == Health::Up);
            let members: Vec<_> = members.map(|it| (it.seat, it.boot, it.failed_at)).collect();
            // The others forget a listener that has failed, and one that restarts forgets them all.
            let is_same = last_members.replace(members.clone()).as_ref() == Some(&members);
            sending.retain(|(.., asked)| is_same && asked.elapsed() < LISTENING_TIME / 10);
            let is_to_ask = |seat: Seat| seat != self.seat && sending.iter().all(|it| it.0 != seat);
            let asks = members.iter().filter(|it| is_to_ask(it.0)).map(async |&(seat, ..)| {
                self.ask_to_send(seat).await.then(|| (seat, Instant::now()))
            });
            let agreed = join_all(asks).await;
            sending.extend(agreed.into_iter().flatten());
            host.set_hears_events(true);
        }
    }

    /// A node says no until it knows of this one, which takes a moment after a change of members.
    async fn ask_to_send(self: &Arc<Self>, seat: Seat) -> bool {
        let agreed = async {
            loop {
                match self.tell(seat, true).await {
                    Some(Response::No) => sleep(self.node.pace() / 4).await,
                    answer => return answer.is_some(),
                }
            }
        };
        timeout(self.node.patience(), agreed).await.unwrap_or(false)
    }

    async fn tell(self: &Arc<Self>, seat: Seat, is_listening: bool) -> Option<Response> {
        let told = self.ask(seat, Request::Listen { seat: self.seat, is_listening });
        timeout(self.node.patience(), told).await.ok()?
    }
}
