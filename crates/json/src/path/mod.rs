//! Paths in both of RedisJSON's dialects. They have one grammar, and differ in how they start.

mod filter;
mod parse;
mod select;

use smallvec::SmallVec;

use self::filter::Filter;
use self::select::Search;
use crate::{Budget, Error, Result, Text, Value};

/// The position within each container on the way from the root.
pub type Location = SmallVec<[u32; 4]>;

pub struct Match<'a> {
    pub location: Location,
    pub value: &'a Value,
}

impl Match<'_> {
    /// Those that are not within another, once each and in the document's order.
    pub fn outermost(matches: Vec<Self>) -> Vec<Self> {
        let mut matches = Self::outermost_with_repeats(matches);
        matches.dedup_by(|later, kept| later.location == kept.location);
        matches
    }

    /// As [`Self::outermost`], but a value that has matched twice comes twice.
    pub fn outermost_with_repeats(mut matches: Vec<Self>) -> Vec<Self> {
        matches.sort_unstable_by(|a, b| a.location.cmp(&b.location));
        matches.dedup_by(|later, kept| {
            later.location.len() > kept.location.len() && later.location.starts_with(&kept.location)
        });
        matches
    }
}

pub struct Path<'a> {
    text: &'a str,
    is_legacy: bool,
    steps: Vec<Step>,
}

struct Step {
    /// It applies at every depth: `..`.
    descends: bool,
    selectors: SmallVec<[Selector; 1]>,
}

enum Selector {
    Name(Text),
    Index(i64),
    Slice { start: Option<i64>, end: Option<i64>, stride: usize },
    Wildcard,
    Filter(Box<Filter>),
}

/// How a path that names one place ends.
pub(crate) enum Last<'a> {
    Name(&'a Text),
    Index,
}

impl Step {
    fn as_static(&self) -> Option<Last<'_>> {
        match &self.selectors[..] {
            [Selector::Name(name)] if !self.descends => Some(Last::Name(name)),
            [Selector::Index(_)] if !self.descends => Some(Last::Index),
            _ => None,
        }
    }
}

impl<'a> Path<'a> {
    /// As it was written.
    pub fn text(&self) -> &'a str {
        self.text
    }

    pub fn is_legacy(&self) -> bool {
        self.is_legacy
    }

    pub fn is_root(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn select<'v>(&self, root: &'v Value, budget: &mut Budget) -> Result<Vec<Match<'v>>> {
        Search::new(root, budget).matches(&self.steps)
    }

    /// It fails unless the path names one place below the root.
    pub(crate) fn last_step(&self) -> Result<Last<'_>> {
        let is_static = self.steps.iter().all(|step| step.as_static().is_some());
        self.steps.last().and_then(Step::as_static).filter(|_| is_static).ok_or(Error::NotStatic)
    }

    /// What would hold the value, for a path that names one place.
    pub(crate) fn parent<'v>(
        &self,
        root: &'v Value,
        budget: &mut Budget,
    ) -> Result<Option<Match<'v>>> {
        let Some((_, steps)) = self.steps.split_last() else { return Ok(None) };
        Ok(Search::new(root, budget).matches(steps)?.pop())
    }
}
