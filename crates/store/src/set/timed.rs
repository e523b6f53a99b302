//! The deadlines of a set's members. While it has any, the set is a hash whose values are empty.

use super::{Form, Set};
use crate::hash::Hash;
use crate::limits::Limits;
use crate::packed::Packed;
use crate::timed::{Content, Removed, TimedMembers};

/// A small set stays small when it gets its first deadline, unless it is unusually long. The
/// settings apply again from its next new member on.
const WHILE_CONVERTING: Limits = Limits { entries: 512, value: usize::MAX };

fn without_value(field: Removed) -> Removed {
    Removed { content: Content::None, ..field }
}

impl Set {
    #[cold]
    fn become_timed(&mut self) {
        let hash = match &mut self.0 {
            Form::Timed(_) => return,
            Form::Large(large) => Hash::from_large(std::mem::take(large)),
            Form::Integers(_) | Form::Packed(_) => {
                let mut hash = Hash::default();
                self.iter().for_each(|member| _ = hash.insert(&member, b"", WHILE_CONVERTING));
                hash
            }
        };
        self.0 = Form::Timed(Box::new(hash));
    }

    /// Changes a set that has deadlines, and returns it to a plain form if none is left.
    pub(super) fn change_timed<T>(&mut self, change: impl FnOnce(&mut Hash) -> T) -> Option<T> {
        let Form::Timed(hash) = &mut self.0 else { return None };
        let result = change(hash);
        if hash.next_deadline().is_none() {
            self.0 = match hash.take_large() {
                Some(large) => Form::Large(Box::new(large)),
                None => {
                    let mut packed = Packed::default();
                    packed.splice(0, 0, &hash.iter().map(|field| field.name).collect::<Vec<_>>());
                    Form::Packed(packed)
                }
            };
        }
        Some(result)
    }
}

impl TimedMembers for Set {
    fn len(&self) -> usize {
        self.len()
    }

    fn is_large(&self) -> bool {
        self.is_large()
    }

    fn share(&mut self) -> Self {
        self.share()
    }

    fn deadline_of(&self, name: &[u8]) -> Option<Option<u64>> {
        match &self.0 {
            Form::Timed(hash) => hash.deadline_of(name),
            _ => self.contains(name).then_some(None),
        }
    }

    fn set_deadline(&mut self, name: &[u8], deadline: Option<u64>) -> bool {
        if deadline.is_some() && !matches!(self.0, Form::Timed(_)) && self.contains(name) {
            self.become_timed();
        }
        self.change_timed(|hash| hash.set_deadline(name, deadline))
            .unwrap_or_else(|| self.contains(name))
    }

    fn for_each_deadline(&self, mut visit: impl FnMut(&[u8], Option<u64>)) {
        match &self.0 {
            Form::Timed(hash) => hash.for_each_deadline(visit),
            _ => self.iter().for_each(|member| visit(&member, None)),
        }
    }

    fn take(&mut self, name: &[u8]) -> Option<Removed> {
        self.remove(name).then(|| Removed { name: name.to_vec(), content: Content::None })
    }

    fn count_due(&mut self, now_ms: u64) -> usize {
        if let Form::Timed(hash) = &mut self.0 { hash.count_due(now_ms) } else { 0 }
    }

    fn take_due(&mut self, now_ms: u64, most: usize) -> Vec<Removed> {
        let fields = self.change_timed(|hash| hash.take_due(now_ms, most));
        fields.unwrap_or_default().into_iter().map(without_value).collect()
    }

    fn hide_due(&mut self, now_ms: u64) {
        if let Form::Timed(hash) = &mut self.0 {
            hash.hide_due(now_ms);
        }
    }

    fn show_all(&mut self) {
        if let Form::Timed(hash) = &mut self.0 {
            hash.show_all();
        }
    }

    fn hides_members(&self) -> bool {
        matches!(&self.0, Form::Timed(hash) if hash.hides_members())
    }
}
