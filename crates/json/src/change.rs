//! Setting, merging and deleting. What can fail comes before the first change.

use std::cmp::Ordering;

use crate::path::Last;
use crate::{Budget, Error, Location, Match, Object, Path, Result, Text, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Condition {
    Always,
    IfAbsent,
    IfPresent,
}

/// Where a value is to go in a document that has room for it.
pub struct Assignment(pub(crate) Target);

pub(crate) enum Target {
    /// In the document's order.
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
        if when == Condition::IfAbsent && !path.is_root() {
            path.last_step()?;
        }
        let matches = path.select(root, budget)?;
        if when == if matches.is_empty() { Condition::IfPresent } else { Condition::IfAbsent } {
            return Ok(None);
        }
        if matches.is_empty() {
            return Self::plan_member(root, path, value, budget);
        }
        let matches = Match::outermost(matches);
        let freed = matches.iter().map(|it| it.value.heap_bytes()).sum();
        Self::plan_matches(root, matches, value, freed, budget)
    }

    /// For [`Self::merge`], which reaches matches within others too.
    pub fn plan_merge(
        root: &Value,
        path: &Path,
        patch: &Value,
        budget: &mut Budget,
    ) -> Result<Option<Self>> {
        let mut matches = path.select(root, budget)?;
        // Unlike a replacement, a patch may free nothing.
        let freed = match &matches[..] {
            [] => return Self::plan_member(root, path, patch, budget),
            [only] if patch.as_object().is_none() => only.value.heap_bytes(),
            _ => 0,
        };
        matches.sort_unstable_by(|a, b| a.location.cmp(&b.location));
        Self::plan_matches(root, matches, patch, freed, budget)
    }

    fn plan_matches(
        root: &Value,
        matches: Vec<Match>,
        value: &Value,
        freed: usize,
        budget: &Budget,
    ) -> Result<Option<Self>> {
        let deepest = matches.iter().map(|it| it.location.len()).max().unwrap_or(0);
        let added = matches.len().saturating_mul(value.heap_bytes());
        budget.check_growth(root, added.saturating_sub(freed), deepest + value.depth())?;
        Ok(Some(Self(Target::Existing(matches.into_iter().map(|it| it.location).collect()))))
    }

    fn plan_member(
        root: &Value,
        path: &Path,
        value: &Value,
        budget: &mut Budget,
    ) -> Result<Option<Self>> {
        let name = match path.last_step()? {
            Last::Name(name) => name,
            Last::Index if budget.is_of_release_0_1 => return Ok(None),
            Last::Index => return Err(Error::IndexOutOfRange),
        };
        let Some(parent) = path.parent(root, budget)?.filter(|it| it.value.as_object().is_some())
        else {
            return Ok(None);
        };
        let depth = parent.location.len() + 1 + value.depth();
        budget.check_growth(root, Object::member_bytes(name, value), depth)?;
        Ok(Some(Self(Target::NewMember(parent.location, name.clone()))))
    }

    /// The most that setting this value can add to a document's size.
    pub fn added_bytes(&self, value: &Value) -> usize {
        match &self.0 {
            Target::Existing(locations) => locations.len().saturating_mul(value.heap_bytes()),
            Target::NewMember(_, name) => Object::member_bytes(name, value),
        }
    }

    /// The same places in a later state of the document that it was planned in, as far as they are
    /// still there.
    pub fn carried_over(self, planned_in: &Value, root: &Value) -> Option<Self> {
        let carry = |location: &Location| root.counterpart(planned_in, location);
        Some(Self(match self.0 {
            Target::Existing(locations) => {
                let carried: Vec<_> = locations.iter().filter_map(carry).collect();
                (!carried.is_empty()).then_some(Target::Existing(carried))?
            }
            Target::NewMember(parent, name) => {
                let parent = carry(&parent)?;
                root.at(&parent)?.as_object()?;
                Target::NewMember(parent, name)
            }
        }))
    }

    pub fn set(self, root: &mut Value, value: &Value) {
        match self.0 {
            Target::Existing(locations) => {
                for location in locations {
                    root.update(&location, |old| *old = value.clone());
                }
            }
            Target::NewMember(parent, name) => {
                let value = value.clone();
                root.update(&parent, |it| it.as_object_mut().map(|it| it.insert(name, value)));
            }
        }
    }

    /// Applies a patch as RFC 7396 has it, to outer matches before inner ones. A member that is new
    /// gets the patch as it is, nulls included.
    pub fn merge(self, root: &mut Value, patch: &Value) {
        let Target::Existing(locations) = &self.0 else { return self.set(root, patch) };
        // An outer merge may move or remove an inner match, which is then looked up by its names.
        let nests = locations.windows(2).any(|pair| pair[1].starts_with(&pair[0]));
        let original = nests.then(|| root.clone());
        for location in locations {
            let location = match &original {
                Some(original) => root.counterpart(original, location),
                None => Some(location.clone()),
            };
            if let Some(location) = location {
                root.update(&location, |old| old.merge(patch));
            }
        }
    }
}

impl Value {
    pub(crate) fn merge(&mut self, patch: &Self) {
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

    /// The location here that has the same names and indexes as a location in `other`.
    fn counterpart(&self, mut other: &Self, location: &[u32]) -> Option<Location> {
        let (mut own, mut found) = (self, Location::new());
        for &position in location {
            let own_position = match other {
                Self::Object(object) => {
                    own.as_object()?.position(object.members()[position as usize].0.bytes())?
                }
                _ => own.as_array().map(|_| position as usize)?,
            };
            own = own.child(own_position)?;
            other = other.child(position as usize)?;
            found.push(own_position as u32);
        }
        Some(found)
    }

    /// The order in which RedisJSON makes changes that move values: names ascending, indexes
    /// descending, and a place after those within it.
    pub fn order_of_changes(&self, a: &[u32], b: &[u32]) -> Ordering {
        let shared = a.iter().zip(b).take_while(|(a, b)| a == b).count();
        let (Some(&in_a), Some(&in_b)) = (a.get(shared), b.get(shared)) else {
            return b.len().cmp(&a.len());
        };
        match self.at(&a[..shared]).and_then(Self::as_object) {
            Some(object) => {
                let name = |position: u32| object.members()[position as usize].0.bytes();
                name(in_a).cmp(name(in_b))
            }
            None => in_b.cmp(&in_a),
        }
    }

    /// Deletes the values at ascending locations, none of which is within another, and counts them.
    /// Members go by ascending name, which decides the order of those that are left.
    pub fn delete(&mut self, locations: &[Location]) -> usize {
        self.delete_with(locations, |object, positions| {
            let mut names: Vec<_> =
                positions.iter().map(|&at| object.members()[at].0.clone()).collect();
            names.sort_unstable_by(|a, b| a.bytes().cmp(b.bytes()));
            names.dedup();
            for name in &names {
                object.remove(object.position(name.bytes()).expect("it is a member's name"));
            }
            names.len()
        })
    }

    /// `remove` gets an object and the ascending positions of its members that go, and counts them.
    pub(crate) fn delete_with(
        &mut self,
        locations: &[Location],
        remove: fn(&mut Object, &[usize]) -> usize,
    ) -> usize {
        let mut places: Vec<_> = locations.iter().filter_map(|it| it.split_last()).collect();
        places.sort_by_key(|&(_, parent)| parent);
        let mut count = 0;
        // Backwards, so that no deletion moves a container that is still to be visited.
        for siblings in places.chunk_by(|a, b| a.1 == b.1).rev() {
            let positions = siblings.iter().map(|&(&position, _)| position as usize);
            self.update(siblings[0].1, |parent| {
                if let Some(array) = parent.as_array_mut() {
                    count += array.remove_each(positions);
                } else if let Some(object) = parent.as_object_mut() {
                    count += remove(object, &positions.collect::<Vec<_>>());
                }
            });
        }
        count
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
