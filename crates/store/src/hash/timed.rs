//! The deadlines of a hash's fields.

use super::{Field, Form, Hash};
use crate::key::Key;
use crate::timed::{Content, MAX_MEMBER_DEADLINE, Removed, TimedMembers};

impl Field<'_> {
    pub(super) fn to_removed(self) -> Removed {
        Removed { name: self.name.to_vec(), content: Content::Value(self.value.to_vec()) }
    }
}

impl Hash {
    /// When its last field is due, if every field has a deadline.
    pub fn last_deadline(&self) -> Option<u64> {
        let Form::Large(large) = &self.0 else {
            return self.iter().try_fold(0, |latest, field| Some(field.deadline?.max(latest)));
        };
        let (order, len) = (large.members.order(), large.members.len());
        let last = (order.len() == len).then(|| order.run(len.saturating_sub(1)..len).next())??;
        Field::of(last.0).deadline
    }
}

impl TimedMembers for Hash {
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
        self.field(name).map(|field| field.deadline)
    }

    fn set_deadline(&mut self, name: &[u8], deadline: Option<u64>) -> bool {
        let deadline = deadline.map(|deadline| deadline.min(MAX_MEMBER_DEADLINE));
        match &mut self.0 {
            Form::Plain(small) => {
                let exists = small.find(name).is_some();
                if exists && deadline.is_some() {
                    self.0 = Form::Timed(small.to_timed());
                    self.set_deadline(name, deadline);
                }
                exists
            }
            Form::Shaped(shape, _) => {
                let exists = shape.position(name).is_some();
                if exists && deadline.is_some() {
                    self.give_up_shape();
                    self.set_deadline(name, deadline);
                }
                exists
            }
            Form::Timed(small) => small.set_deadline(name, deadline),
            Form::Large(large) => {
                let large = large.members_mut();
                let Some((place, _)) = large.find(Key::new(name)) else { return false };
                large.update(place, None, deadline.map(|deadline| deadline as f64));
                true
            }
        }
    }

    fn for_each_deadline(&self, mut visit: impl FnMut(&[u8], Option<u64>)) {
        self.iter().for_each(|field| visit(field.name, field.deadline));
    }

    fn take(&mut self, name: &[u8]) -> Option<Removed> {
        let removed = self.field(name)?.to_removed();
        self.remove(name);
        Some(removed)
    }

    fn count_due(&mut self, now_ms: u64) -> usize {
        match &self.0 {
            Form::Large(large) => large.count_due(now_ms),
            _ => self.iter().filter(|field| field.is_due(now_ms)).count(),
        }
    }

    fn take_due(&mut self, now_ms: u64, most: usize) -> Vec<Removed> {
        match &mut self.0 {
            Form::Plain(_) | Form::Shaped(..) => Vec::new(),
            Form::Timed(small) => small.take_due(now_ms, most),
            Form::Large(large) => large.take_due(now_ms, most),
        }
    }

    fn hide_due(&mut self, now_ms: u64) {
        if let Form::Large(large) = &mut self.0 {
            large.hide_due(now_ms);
        }
    }

    fn show_all(&mut self) {
        if let Form::Large(large) = &mut self.0 {
            large.hidden = 0;
        }
    }

    fn hides_members(&self) -> bool {
        matches!(&self.0, Form::Large(large) if large.hidden > 0)
    }
}
