//! Making a view of what the log has applied, and having the host adopt each new one.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{Group, Node};
use crate::journal::Store;
use crate::topology::{Slots, Topology};
use crate::view::View;

/// Tools cover slots one at a time, and adopting a view stops all commands for a moment. So a node
/// that only looks on takes in what this much time brings at once.
const COVERING_PAUSE: Duration = Duration::from_millis(20);

impl Node {
    pub(crate) async fn publish_views(&self) {
        loop {
            _ = timeout(self.pace(), self.changed.notified()).await;
            if self.latest_view().is_some_and(|view| view.only_adds_others_slots_to(&self.view())) {
                sleep(COVERING_PAUSE).await;
            }
            let (group, old) = (self.current_group().await, self.view());
            let Some(mut view) = view_of(&group.store) else { continue };
            view.has_lease = group.lease(&view) > self.host.now();
            view.leader = group.leader().and_then(|seat| Some(view.topology.seated(seat)?.0));
            view.dropped = group.store.take_dropped_slots();
            let is_new = !view.is_same_as(&old);
            // A lease holds for the view that was adopted when it was asked for, and for later ones.
            self.host.set_lease(group.lease(&view));
            if is_new {
                self.bus.directory.lock().follow(Some(&old.topology), &view.topology);
                self.bus.trust(&view.topology);
                self.publisher.follow(&view);
                let view = Arc::new(view);
                if !view.moving.is_empty() {
                    *self.last_moved.lock() = Duration::MAX;
                }
                self.adopt(&group, &view).await;
                if view.moving.is_empty() {
                    let mut last_moved = self.last_moved.lock();
                    *last_moved = self.host.now().min(*last_moved);
                }
                self.review_activities(&view);
                self.arrivals.lock().retain(|id, _| view.topology.is_running(*id));
                self.views.send_replace(view);
            }
        }
    }

    /// A long command may keep the host from adopting a view, and the lease goes on meanwhile.
    async fn adopt(&self, group: &Arc<Group>, view: &Arc<View>) {
        let mut adopted = self.host.adopt(Arc::clone(view));
        while timeout(self.pace(), &mut adopted).await.is_err() {
            if self.group.borrow().as_ref().is_some_and(|it| Arc::ptr_eq(it, group)) {
                self.host.set_lease(group.lease(view));
            }
        }
    }
}

pub(super) fn view_of(store: &Store) -> Option<View> {
    store.read(|contents| {
        let (local, applied) = (&contents.stored.local, &contents.applied);
        // A joiner may first be sent a snapshot from before it was taken in. One that has been
        // taken in has no seat either, if it is forgotten at once.
        let is_in = |it: &&Arc<Topology>| {
            local.previous.as_ref().is_none_or(|previous| {
                it.seated(local.seat).is_some() || it.absorbed.contains(&previous.group)
            })
        };
        let current = applied.topology.as_ref().filter(is_in);
        let mut topology = Arc::clone(current.or(local.previous.as_ref())?);
        for (node, correction) in &local.corrections {
            let member = Arc::make_mut(&mut topology).members.get_mut(node);
            if let Some(member) = member.filter(|member| member.boot <= correction.boot) {
                correction.endpoint.put_in(&mut member.profile);
            }
        }
        Some(View {
            me: local.id,
            boot: local.boot,
            moving: topology.moves_of(local.id),
            topology,
            has_lease: false,
            leader: None,
            is_importing: local.is_importing,
            dropped: Slots::default(),
            corrections: local.corrections.len(),
            index: current.map(|_| applied.index()),
            voters: applied.membership.seats.voters.clone(),
        })
    })
}
