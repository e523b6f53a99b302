//! A node from its start to its stop: it does its duties in one group after another.

use std::sync::Arc;
use std::time::Duration;

use openraft::async_runtime::WatchReceiver;
use tokio::time::{sleep, timeout};

use crate::duties::MOST_VOTERS;
use crate::host::Pending;
use crate::journal::{Store, Stored};
use crate::node::{Group, Node};
use crate::topology::Contact;
use crate::view::View;

/// The longest that a node takes to stop.
const WIND_DOWN_TIME: Duration = Duration::from_secs(2);

impl Node {
    /// Ends only if the journal cannot be written.
    pub fn run(self: Arc<Self>) -> Pending<()> {
        Box::pin(async move {
            tokio::select! {
                biased;
                reason = self.take_part() => self.host.abort(reason),
                () = self.publish_views() => {}
                () = self.keep_conf() => {}
                () = Arc::clone(&self.publisher).run(self.bus.clone()) => {}
            }
        })
    }

    /// Finishes what the node should not leave half done when it stops. [`Self::run`] must go on
    /// meanwhile.
    pub async fn wind_down(&self) {
        let finished = async {
            self.update_conf().await;
            _ = self.store().sync().await;
            while self.latest_view().is_some_and(|view| is_passing_seat_on(&view)) {
                sleep(self.pace()).await;
            }
        };
        _ = timeout(WIND_DOWN_TIME, finished).await;
    }

    /// Lets go of the host, once nothing runs any more.
    pub fn close(&self) {
        self.group.send_replace(None);
    }

    async fn take_part(self: &Arc<Self>) -> String {
        loop {
            let store = self.store();
            let local = store.read(|contents| contents.stored.local.clone());
            *self.bus.identity.lock() = (local.seat, local.boot);
            for (seat, address) in local.contacts {
                self.bus.directory.lock().learn(Contact { seat, boot: 0, address }, false);
            }
            let group = match Group::start(self, store.clone()).await {
                Ok(group) => group,
                Err(reason) => return reason,
            };
            self.group.send_replace(Some(Arc::clone(&group)));
            self.changed.notify_one();
            let next = group.run().await;
            self.group.send_replace(None);
            self.host.set_lease(Duration::ZERO);
            _ = group.raft.shutdown().await;
            let mut next = match next {
                Ok(next) => next,
                Err(reason) => return reason,
            };
            // The file may have been written since the node decided to leave.
            next.local.conf = store.read(|contents| contents.stored.local.conf.clone());
            store.retire();
            *self.store.lock() =
                Store::new(next, Arc::clone(&self.disk), Arc::clone(&self.changed));
        }
    }
}

impl Group {
    /// Does the node's duties until it leaves, or until Raft has failed.
    async fn run(self: &Arc<Self>) -> Result<Stored, String> {
        let duties = async {
            tokio::join!(
                biased;
                self.send_heartbeats(),
                self.speak_for_node(),
                self.keep_in_sync(),
                self.hand_over(),
                self.yield_if_stalled(),
                self.keep_in_touch(),
                self.join_from_conf(),
                self.claim_slots_of_keys(),
                self.watch_members(),
                self.seat_voters(),
                self.send_outbox(),
                self.hand_over_receipts(),
                self.ask_for_events(),
                self.export_slots(),
            )
        };
        let failed = async {
            let mut metrics = self.raft.metrics();
            while metrics.borrow_watched().running_state.is_ok() && metrics.changed().await.is_ok()
            {
            }
            metrics.borrow_watched().running_state.clone()
        };
        tokio::select! {
            biased;
            () = self.leaving.notified() => {}
            Err(fatal) = failed => return Err(fatal.to_string()),
            _ = duties => {}
        }
        self.next.lock().clone().ok_or_else(|| "Raft has stopped".into())
    }
}

/// Whether this node still votes though its shard has just got another primary, which does not yet.
fn is_passing_seat_on(view: &View) -> bool {
    let Some((member, (_, primary))) = view.member().zip(view.upstream()) else { return false };
    let is_seated = view.voters.iter().all(|voters| voters.contains(&primary.seat));
    let shards = view.topology.count_shards_with_slots();
    let needs_seat = shards <= MOST_VOTERS && view.shard().is_some_and(|it| !it.slots.is_empty());
    view.is_voter(member) && needs_seat && !is_seated
}
