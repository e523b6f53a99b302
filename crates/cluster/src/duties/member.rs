//! What every node tells the group of itself.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use crate::bus::{Request, Response};
use crate::node::Group;
use crate::topology::{Change, Health, Id, Member, Profile, Refusal};
use crate::view::View;

/// How long a node waits before it repeats an announcement that was logged but has not shown.
const REPEAT_PAUSE: Duration = Duration::from_secs(1);

/// The last announcement that has been logged.
struct Announced {
    profile: Profile,
    at: Instant,
    /// How many members had no key then. They run release 0.1.0, which stores a profile
    /// without its newer fields. So each needs to be told again once it has been upgraded.
    keyless: usize,
}

impl Group {
    pub(crate) async fn speak_for_node(self: &Arc<Self>) {
        let mut views = self.node.views.subscribe();
        let mut last = None;
        loop {
            let view = self.next_turn(&mut views).await;
            let Some((member, index)) = view.member().zip(view.index) else { continue };
            if view.topology.dissolving.is_some() {
                continue;
            }
            self.announce(&view, member, &mut last).await;
            self.send_stray_rules(&view).await;
            if !member.releasing.is_empty() {
                _ = self.propose(Change::Release { node: view.me, index }).await;
            }
        }
    }

    async fn announce(
        self: &Arc<Self>,
        view: &View,
        member: &Member,
        last: &mut Option<Announced>,
    ) {
        let mut profile = self.profile();
        if profile.ip.is_empty() {
            // It learns its address from its first connection, which only a sole voter does without.
            if view.leader != Some(view.me) {
                return;
            }
            profile.ip.clone_from(&member.profile.ip);
        }
        // One that reaches only the leader would fail again at once.
        let is_back = member.health != Health::Up && view.has_lease;
        let is_unknown = is_back || !member.has_arrived || member.boot != view.boot;
        let keyless = view.topology.members.values().filter(|it| it.profile.key.is_none()).count();
        let is_missed =
            member.profile != profile || last.as_ref().is_some_and(|it| keyless < it.keyless);
        let is_repeat =
            last.as_ref().is_some_and(|it| it.profile == profile && it.at.elapsed() < REPEAT_PAUSE);
        if !is_unknown && (!is_missed || is_repeat) {
            return;
        }
        let (node, seat, boot) = (view.me, self.seat, view.boot);
        match self
            .propose(Change::Announce { node, seat, boot, profile: profile.clone().into() })
            .await
        {
            Ok(()) => {
                let own = usize::from(member.profile.key.is_none());
                *last = Some(Announced { profile, at: Instant::now(), keyless: keyless - own });
            }
            Err(_) => sleep(self.node.pace()).await,
        }
    }

    /// As in Redis, a primary that starts with keys in slots that nobody has takes those slots.
    pub(crate) async fn claim_slots_of_keys(self: &Arc<Self>) {
        let mut views = self.node.views.subscribe();
        while !*self.node.has_claimed.borrow() {
            let view = self.node.view();
            // While a cluster is imported, a free slot may be one whose primary has yet to arrive.
            let is_done = view.is_importing
                || view.upstream().is_some()
                || view.command().is_some() && self.claim_free_slots(&view).await.is_ok();
            if is_done {
                self.node.has_claimed.send_replace(true);
            }
            self.next_turn(&mut views).await;
        }
    }

    async fn claim_free_slots(self: &Arc<Self>, view: &View) -> Result<(), Refusal> {
        let mut free = view.topology.unassigned();
        free.take(&view.moving.keys().copied().collect());
        let slots = self.node.host.slots_with_keys(free).await;
        let count = slots.len();
        if count > 0 {
            self.propose(Change::AddSlots { node: view.me, slots }).await?;
            tracing::info!("This node has taken {count} unassigned slots, as it has keys in them");
        }
        Ok(())
    }

    /// Rules follow their slot.
    async fn send_stray_rules(self: &Arc<Self>, view: &View) {
        let Some(shard) = view.command() else { return };
        let mut slots = self.node.host.slots_with_rules();
        slots.take(&shard.slots);
        for slot in slots.ranges().flatten().collect::<Vec<_>>() {
            // They may have come just now, for an import that this view does not have yet.
            let latest = self.node.view();
            if let Some(owner) = view.topology.owner(slot)
                && !latest.moving.contains_key(&slot)
                && !latest.imports().any(|it| it.slots.contains(slot))
                && latest.shard().is_some_and(|shard| !shard.slots.contains(slot))
                && self.send_rules(view, slot, owner.primary).await
            {
                self.node.host.drop_rules(slot).await;
            }
        }
    }

    /// Says whether the node has this slot's rules now.
    pub(crate) async fn send_rules(self: &Arc<Self>, view: &View, slot: u16, node: Id) -> bool {
        let Some(member) = view.topology.members.get(&node) else { return false };
        let sent = async {
            let request = || Request::Rules { slot, rules: self.node.host.rules(slot) };
            while !matches!(self.ask(member.seat, request()).await, Some(Response::Yes)) {
                sleep(self.node.pace() / 4).await;
            }
        };
        member.health == Health::Up && timeout(self.node.patience(), sent).await.is_ok()
    }
}
