//! What Raft agrees on. Every node applies the same changes to it, in the same order.

mod address;
mod blob;
mod change;
mod definitions;
mod id;
mod merge;
mod migrations;
mod receipts;
mod roles;
mod slots;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use address::Contact;
pub use address::{Address, BUS_PORT_OFFSET};
pub use blob::Blob;
pub(crate) use change::Change;
pub use change::Refusal;
pub use definitions::{Definition, Definitions};
pub use id::Id;
pub(crate) use merge::Destination;
pub use migrations::{Ending, Migration, Plan, Side};
pub use receipts::Receipts;
pub(crate) use receipts::merge as merge_receipts;
use serde::{Deserialize, Serialize};
pub use slots::{SLOTS, Slots};

use crate::keys::PublicKey;

pub(crate) const MAX_NODES: usize = 1024;
/// How many are remembered of absorbed groups, forgotten nodes, removed definitions, receipts and
/// migrations.
const REMEMBERED: usize = 4096;

/// A node's name in Raft. A reset draws a new one, so that no voter returns without its log.
pub(crate) type Seat = u64;

/// What a node says of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    /// Empty until it knows.
    pub ip: String,
    pub hostname: String,
    pub name: String,
    /// Its `availability-zone`.
    #[serde(default)]
    pub zone: String,
    pub port: u16,
    pub tls_port: u16,
    pub bus_port: u16,
    pub node_timeout: Duration,
    pub is_strong: bool,
    pub declines_promotion: bool,
    /// It moves to a primary without replicas, if its own keeps this many.
    pub migration_barrier: Option<usize>,
    /// The shard whose data it has, as its primary or after a sync. The node fills it in.
    #[serde(default)]
    pub copy_of: Option<Id>,
    /// By this the other members know it, whatever the passwords are. The node fills it in.
    #[serde(default)]
    pub key: Option<PublicKey>,
}

impl Profile {
    /// Whether its texts can stand in a line of CLUSTER NODES.
    fn is_plain(&self) -> bool {
        let is_plain = |byte: u8| byte.is_ascii_graphic() && byte != b',';
        [&self.ip, &self.hostname, &self.name]
            .iter()
            .all(|text| text.len() <= 256 && text.bytes().all(is_plain))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Health {
    Up,
    /// It may still hold a lease.
    Failed,
    /// Its lease has run out, and it gets none before it knows of that.
    Fenced,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub(crate) seat: Seat,
    pub shard: Id,
    /// Rises with each of its starts.
    pub boot: u64,
    pub profile: Profile,
    pub health: Health,
    /// Until it has spoken in this group, it may hold a lease from its last one.
    pub(crate) has_arrived: bool,
    /// It gets a lease only once it has applied the log up to here.
    pub(crate) failed_at: u64,
    /// Slots that it has lost and may still be serving, and where in the log it lost the last.
    pub(crate) releasing: Slots,
    pub(crate) released_at: u64,
}

impl Member {
    /// Whether a replica has its shard's data. A node of release 0.1.0, which has no key, does not
    /// say, and is taken to have it.
    pub fn has_copy(&self) -> bool {
        self.profile.copy_of == Some(self.shard) || self.profile.key.is_none()
    }
}

/// A slot whose keys are on their way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Moving {
    To(Id),
    From(Id),
}

impl Moving {
    fn map(self, other: impl FnOnce(Id) -> Option<Id>) -> Option<Self> {
        match self {
            Self::To(id) => other(id).map(Self::To),
            Self::From(id) => other(id).map(Self::From),
        }
    }
}

/// A primary and its replicas.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub primary: Id,
    /// A primary that restarts loses this, as it may have lost its data.
    pub is_appointed: bool,
    pub slots: Slots,
    /// With the id of the other shard. A successor must know, or it would serve keys that have left.
    pub(crate) moving: BTreeMap<u16, Moving>,
    /// What CLUSTER NODES shows as the config epoch.
    pub epoch: u64,
    /// Counts appointments.
    pub term: u64,
    /// Counts all changes of roles. A change that was decided on an older one is refused.
    pub(crate) version: u64,
    pub is_strong: bool,
    /// The replicas that have every acknowledged write, each in its present boot.
    pub in_sync: BTreeSet<Id>,
    /// The last to leave `in_sync`. No write has been acknowledged since.
    pub(crate) witness: Option<Id>,
    pub(crate) transfer: Option<Transfer>,
    /// The slots whose receipts it has yet to hand over, each with where in the log it lost them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) owed: BTreeMap<u16, u64>,
    /// Those of its slots that a migration has brought, with their keys.
    #[serde(default, skip_serializing_if = "Slots::is_empty")]
    pub imported: Slots,
}

/// What CLUSTER FAILOVER has asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Transfer {
    pub to: Id,
    pub is_forced: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topology {
    pub group: Id,
    /// Counts the takeovers that have led to this group.
    pub(crate) generation: u64,
    /// At least the number of nodes that it has ever had. As it never falls, no two groups join each other.
    pub(crate) weight: u64,
    pub epoch: u64,
    pub members: BTreeMap<Id, Member>,
    pub shards: BTreeMap<Id, Shard>,
    pub(crate) absorbed: VecDeque<Id>,
    pub(crate) forgotten: VecDeque<Id>,
    /// Once this is set, nothing changes any more.
    pub(crate) dissolving: Option<Destination>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub definitions: Arc<Definitions>,
    /// By stream, what the earlier owners of its slot have had.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) receipts: Arc<BTreeMap<Blob, Receipts>>,
    /// The oldest come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub migrations: Arc<Vec<Migration>>,
    /// Counts the migrations that have been completed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) migrated: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Shard {
    pub fn may_have_keys(&self) -> bool {
        !self.slots.is_empty() || !self.moving.is_empty()
    }

    fn led_by(primary: Id, is_strong: bool) -> Self {
        Self {
            primary,
            is_appointed: true,
            slots: Slots::default(),
            moving: BTreeMap::new(),
            epoch: 0,
            term: 0,
            version: 0,
            is_strong,
            in_sync: BTreeSet::new(),
            witness: None,
            transfer: None,
            owed: BTreeMap::new(),
            imported: Slots::default(),
        }
    }
}

impl Topology {
    /// A group of one.
    pub(crate) fn of_one(node: Id, seat: Seat, boot: u64, profile: Profile) -> Self {
        let (id, shard) = (Id::random(), Shard::led_by(node, profile.is_strong));
        let member = Member {
            seat,
            shard: id,
            boot,
            profile,
            health: Health::Up,
            has_arrived: true,
            failed_at: 0,
            releasing: Slots::default(),
            released_at: 0,
        };
        Self {
            group: Id::random(),
            generation: 0,
            weight: 1,
            epoch: 0,
            members: [(node, member)].into(),
            shards: [(id, shard)].into(),
            absorbed: VecDeque::new(),
            forgotten: VecDeque::new(),
            dissolving: None,
            definitions: Arc::default(),
            receipts: Arc::default(),
            migrations: Arc::default(),
            migrated: 0,
        }
    }

    pub fn shard_of(&self, node: Id) -> Option<&Shard> {
        self.shards.get(&self.members.get(&node)?.shard)
    }

    pub fn owner(&self, slot: u16) -> Option<&Shard> {
        self.shards.values().find(|shard| shard.slots.contains(slot))
    }

    pub(crate) fn shards_with_keys(&self) -> Vec<Id> {
        self.shards.iter().filter(|(_, shard)| shard.may_have_keys()).map(|(id, _)| *id).collect()
    }

    /// A node's shard, if the node is its primary.
    pub fn shard_led_by(&self, node: Id) -> Option<&Shard> {
        self.shard_of(node).filter(|shard| shard.primary == node)
    }

    pub fn count_shards_with_slots(&self) -> usize {
        self.shards.values().filter(|shard| !shard.slots.is_empty()).count()
    }

    pub fn is_primary(&self, node: Id) -> bool {
        self.shard_led_by(node).is_some()
    }

    /// Whether a node is a primary that has slots.
    pub(crate) fn has_slots(&self, node: Id) -> bool {
        self.shard_led_by(node).is_some_and(|shard| !shard.slots.is_empty())
    }

    pub fn replicas<'a>(
        &'a self,
        shard: &Shard,
    ) -> impl Iterator<Item = (Id, &'a Member)> + use<'a> {
        let (primary, id) = (shard.primary, self.members.get(&shard.primary).map(|it| it.shard));
        let members = self.members.iter().map(|(node, member)| (*node, member));
        members.filter(move |(node, member)| Some(member.shard) == id && *node != primary)
    }

    /// The slots that a primary has on their way, each with the other shard's present primary.
    pub(crate) fn moves_of(&self, node: Id) -> BTreeMap<u16, Moving> {
        let moves = self.shard_led_by(node).map(|shard| &shard.moving);
        let primary = |shard| Some(self.shards.get(&shard)?.primary);
        moves
            .into_iter()
            .flatten()
            .filter_map(|(slot, it)| Some((*slot, it.map(primary)?)))
            .collect()
    }

    pub fn is_up(&self, node: Id) -> bool {
        self.members.get(&node).is_some_and(|member| member.health == Health::Up)
    }

    pub fn assigned(&self) -> Slots {
        let mut slots = Slots::default();
        self.shards.values().for_each(|shard| slots.add(&shard.slots));
        slots
    }

    pub fn unassigned(&self) -> Slots {
        Slots::all().without(&self.assigned())
    }

    pub(crate) fn seated(&self, seat: Seat) -> Option<(Id, &Member)> {
        self.members.iter().find(|(_, it)| it.seat == seat).map(|(node, it)| (*node, it))
    }

    /// The slots that some other node than this may still be serving, though it has lost them.
    pub(crate) fn unreleased(&self, except: Id) -> Slots {
        let mut slots = Slots::default();
        let others = self.members.iter().filter(|(node, _)| **node != except);
        others.for_each(|(_, member)| slots.add(&member.releasing));
        slots
    }
}

fn remember(list: &mut VecDeque<Id>, id: Id) {
    if !list.contains(&id) {
        list.push_back(id);
        list.drain(..list.len().saturating_sub(REMEMBERED));
    }
}
