//! Walks a document along a path, within a budget.

use super::{Location, Match, Selector, Step};
use crate::{Budget, Result, Value};

/// With the rest of a match's cost, this keeps them under four million.
const WORK_PER_MATCH: usize = 24;

pub(super) struct Search<'a, 'v> {
    pub(super) root: &'v Value,
    pub(super) budget: &'a mut Budget,
    trail: Location,
}

type Found<'a, 'v> = &'a mut dyn FnMut(&[u32], &'v Value, &mut Budget) -> Result<()>;

/// A slice's bound, which counts from the end if negative, within `0..=len`.
fn bound(index: i64, len: usize) -> usize {
    let len = len as i64;
    (if index < 0 { index + len } else { index }).clamp(0, len) as usize
}

impl<'a, 'v> Search<'a, 'v> {
    pub(super) fn new(root: &'v Value, budget: &'a mut Budget) -> Self {
        Self { root, budget, trail: Location::new() }
    }

    pub(super) fn matches(mut self, steps: &[Step]) -> Result<Vec<Match<'v>>> {
        let mut matches = Vec::new();
        self.walk(self.root, steps, &mut |location, value, budget| {
            matches.push(Match { location: location.into(), value });
            budget.spend(WORK_PER_MATCH + location.len())
        })?;
        Ok(matches)
    }

    /// Each call goes one level down, so the document's depth bounds the recursion.
    pub(super) fn walk(
        &mut self,
        value: &'v Value,
        steps: &[Step],
        found: Found<'_, 'v>,
    ) -> Result<()> {
        self.budget.spend(1)?;
        let Some((step, rest)) = steps.split_first() else {
            return found(&self.trail, value, self.budget);
        };
        let Some(len) = value.child_count() else { return Ok(()) };
        for selector in &step.selectors {
            for position in self.candidates(selector, value, len)? {
                if let (Selector::Filter(filter), Some(child)) = (selector, value.child(position))
                    && !self.passes(filter, child)?
                {
                    continue;
                }
                self.enter(value, position, rest, found)?;
            }
        }
        if step.descends {
            (0..len).try_for_each(|position| self.enter(value, position, steps, found))?;
        }
        Ok(())
    }

    fn enter(
        &mut self,
        parent: &'v Value,
        position: usize,
        steps: &[Step],
        found: Found<'_, 'v>,
    ) -> Result<()> {
        let Some(child) = parent.child(position) else { return Ok(()) };
        self.trail.push(position as u32);
        self.walk(child, steps, found)?;
        self.trail.pop();
        Ok(())
    }

    fn candidates(
        &mut self,
        selector: &Selector,
        container: &Value,
        len: usize,
    ) -> Result<impl Iterator<Item = usize> + use<>> {
        self.budget.spend(1)?;
        let only = |position: Option<usize>| (position.map_or(0..0, |at| at..at + 1), 1);
        let (range, stride) = match (selector, container) {
            (Selector::Wildcard | Selector::Filter(_), _) => (0..len, 1),
            (Selector::Name(name), Value::Object(object)) => {
                self.budget.spend(name.bytes().len() / size_of::<Value>())?;
                only(object.position(name.bytes()))
            }
            (&Selector::Index(index), Value::Array(_)) => {
                let index = if index < 0 { index + len as i64 } else { index };
                // An index before the start means the first element.
                let first = (!self.budget.is_of_release_0_1).then_some(0);
                only(usize::try_from(index).ok().or(first))
            }
            (&Selector::Slice { start, end, stride }, Value::Array(_)) => {
                (bound(start.unwrap_or(0), len)..end.map_or(len, |end| bound(end, len)), stride)
            }
            _ => only(None),
        };
        Ok(range.step_by(stride))
    }
}
