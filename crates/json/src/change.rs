//! Setting, merging and deleting. What can fail comes before the first change.

use crate::path::Last;
use crate::{Budget, Error, Location, Match, Object, Path, Result, Text, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Condition {
    Always,
    IfAbsent,
    IfPresent,
}

/// Where a value is to go in a document that has room for it.
pub struct Assignment(Target);

enum Target {
    Existing(Vec<Location>),
    NewMember(Location, Text),
}

impl Assignment {
    /// Gives nothing if the condition is unmet, or there is no object to add to.
    pub fn plan(
        root: &Value,
        path: &Path,
        value: &Value,
        when: Condition,
        budget: &mut Budget,
    ) -> Result<Option<Self>> {
        let matches = path.select(root, budget)?;
        if when == if matches.is_empty() { Condition::IfPresent } else { Condition::IfAbsent } {
            return Ok(None);
        }
        if !matches.is_empty() {
            let matches = Match::outermost(matches);
            let freed: usize = matches.iter().map(|it| it.value.heap_bytes()).sum();
            let deepest = matches.iter().map(|it| it.location.len()).max().unwrap_or(0);
            let added = matches.len().saturating_mul(value.heap_bytes());
            budget.check_growth(root, added.saturating_sub(freed), deepest + value.depth())?;
            let locations = matches.into_iter().map(|it| it.location).collect();
            return Ok(Some(Self(Target::Existing(locations))));
        }
        match path.parent(root)? {
            Some((parent, Last::Name(name))) if parent.value.as_object().is_some() => {
                let depth = parent.location.len() + 1 + value.depth();
                budget.check_growth(root, Object::member_bytes(name, value), depth)?;
                Ok(Some(Self(Target::NewMember(parent.location, name.clone()))))
            }
            Some((_, Last::Index)) => Err(Error::IndexOutOfRange),
            _ => Ok(None),
        }
    }

    pub fn set(self, root: &mut Value, value: &Value) {
        self.apply(root, |old| *old = value.clone());
    }

    /// Applies a patch as RFC 7396 has it. A null deletes what it is aimed at, except the root.
    pub fn merge(self, root: &mut Value, patch: &Value, budget: &Budget) -> Result<()> {
        match (&self.0, patch) {
            (Target::NewMember(..), Value::Null) => {}
            (Target::Existing(all), Value::Null) if all.iter().all(|it| !it.is_empty()) => {
                root.delete(all);
            }
            (target, _) => {
                // Unlike a replacement, a patch may free nothing.
                if let (Target::Existing(all), Value::Object(_)) = (target, patch) {
                    budget.check_growth(root, all.len().saturating_mul(patch.heap_bytes()), 0)?;
                }
                self.apply(root, |old| old.merge(patch));
            }
        }
        Ok(())
    }

    fn apply(self, root: &mut Value, change: impl Fn(&mut Value)) {
        match self.0 {
            Target::Existing(locations) => {
                for location in locations {
                    root.update(&location, &change);
                }
            }
            Target::NewMember(parent, name) => {
                let mut value = Value::Null;
                change(&mut value);
                root.update(&parent, |it| it.as_object_mut().map(|it| it.insert(name, value)));
            }
        }
    }
}

impl Value {
    fn merge(&mut self, patch: &Self) {
        let Self::Object(patch) = patch else { return self.clone_from(patch) };
        if self.as_object().is_none() {
            *self = Object::default().into();
        }
        let Some(object) = self.as_object_mut() else { return };
        for (name, patch) in patch.members() {
            match (object.position(name.bytes()), patch) {
                (Some(at), Self::Null) => object.remove(at),
                (None, Self::Null) => {}
                (Some(at), _) => _ = object.update(at, |old| old.merge(patch)),
                (None, _) => {
                    let mut value = Self::Null;
                    value.merge(patch);
                    object.insert(name.clone(), value);
                }
            }
        }
    }

    /// Deletes the values at ascending locations, none of which is within another.
    pub fn delete(&mut self, locations: &[Location]) {
        let mut places: Vec<_> = locations.iter().filter_map(|it| it.split_last()).collect();
        places.sort_by_key(|&(_, parent)| parent);
        // Backwards, so that no deletion moves a container that is still to be visited.
        for siblings in places.chunk_by(|a, b| a.1 == b.1).rev() {
            let positions = siblings.iter().map(|&(&position, _)| position as usize);
            self.update(siblings[0].1, |parent| {
                if let Some(array) = parent.as_array_mut() {
                    array.remove_each(positions);
                } else if let Some(object) = parent.as_object_mut() {
                    positions.rev().for_each(|position| object.remove(position));
                }
            });
        }
    }

    /// What an empty container or a zero would replace, if it is not one already.
    pub fn cleared(&self) -> Option<Self> {
        match self {
            Self::Array(array) if !array.is_empty() => Some(Vec::new().into()),
            Self::Object(object) if !object.members().is_empty() => Some(Object::default().into()),
            _ => self.as_float().filter(|&number| number != 0.0).map(|_| Self::Integer(0)),
        }
    }
}
