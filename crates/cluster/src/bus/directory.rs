//! Where nodes were last known to listen. Raft cannot tell that before they have found each other.

use std::collections::BTreeMap;

use crate::topology::{Address, Contact, MAX_NODES, Member, Seat, Topology};

#[derive(Default)]
pub(crate) struct Directory(BTreeMap<Seat, Contact>);

impl Directory {
    pub(crate) fn get(&self, seat: Seat) -> Option<&Contact> {
        self.0.get(&seat)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Contact> {
        self.0.values()
    }

    /// What the node itself has said goes before what others say of the same boot.
    pub(crate) fn learn(&mut self, contact: Contact, is_firsthand: bool) {
        let is_news = match self.0.get(&contact.seat) {
            Some(known) => known.boot < contact.boot || is_firsthand && known.boot == contact.boot,
            None => self.0.len() < 4 * MAX_NODES,
        };
        if is_news && (1..=256).contains(&contact.address.host.len()) {
            self.0.insert(contact.seat, contact);
        }
    }

    /// Takes in the addresses that are new since the last topology, and drops those of nodes that left.
    pub(crate) fn follow(&mut self, old: Option<&Topology>, new: &Topology) {
        for (node, member) in old.iter().flat_map(|old| &old.members) {
            if new.members.get(node).is_none_or(|now| now.seat != member.seat) {
                self.0.remove(&member.seat);
            }
        }
        for (node, member) in &new.members {
            let address = |it: &Member| Address::from(&it.profile);
            let (seat, boot) = (member.seat, member.boot);
            let before = old.and_then(|old| old.members.get(node)).filter(|it| it.seat == seat);
            if before.is_none_or(|before| address(before) != address(member)) {
                self.learn(Contact { seat, boot, address: address(member) }, before.is_some());
            }
        }
    }
}
