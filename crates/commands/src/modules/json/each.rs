//! Changing each match of one type, and the replies that the two dialects give for it.

use engine::prelude::*;
use json::{Budget, Match, Path, Value};
use resp::Reply;

use super::value::Document;
use super::{budget, select, edit, missing_key, missing_path};

/// The values that a command is about to change.
pub(super) struct Targets<'a> {
    document: Edit<'a, Document>,
    budget: Budget,
    matches: usize,
    /// Where those of the right type are, with their places among the matches.
    locations: Vec<(json::Location, usize)>,
}

impl<'a> Targets<'a> {
    /// `accepts` tells the type, or fails the command while nothing has changed. `unlike` ends the
    /// error for a legacy path that has no match of that type.
    pub(super) fn find(
        step: &'a mut Step,
        key: Key<'a>,
        path: &Path,
        unlike: &str,
        mut accepts: impl FnMut(&Value) -> Result<bool>,
    ) -> Result<Self> {
        let mut budget = budget(step);
        let document = edit(step, key)?.ok_or_else(missing_key)?;
        let matches = select(path, &document.root, &mut budget)?;
        let (count, mut locations) = (matches.len(), Vec::new());
        for (place, Match { location, value }) in matches.into_iter().enumerate() {
            if accepts(value)? {
                locations.push((location, place));
            }
        }
        if path.is_legacy() && locations.is_empty() {
            return Err(Error::coded(format!("{} or {unlike}", missing_path(path))));
        }
        // Backwards, so that no change moves a value that is still to be changed.
        locations.sort_unstable_by(|a, b| b.cmp(a));
        Ok(Self { document, budget, matches: count, locations })
    }

    /// Checks that each can take `bytes` more, in containers nested `depth` deep.
    pub(super) fn check_growth(&self, bytes: usize, depth: usize) -> Result {
        let deepest = self.locations.iter().map(|(location, _)| location.len() + depth).max();
        let bytes = bytes.saturating_mul(self.locations.len());
        self.budget.check_growth(&self.document.root, bytes, deepest.unwrap_or(0)).map_err(Error::of)
    }

    /// Gives a result for each match. A value that matched twice changes once.
    pub(super) fn change<T: Clone>(
        mut self,
        event: &'static str,
        mut change: impl FnMut(&mut Value) -> Option<T>,
    ) -> Vec<Option<T>> {
        let mut results = vec![None; self.matches];
        for same in self.locations.chunk_by(|a, b| a.0 == b.0) {
            let result = self.document.root.update(&same[0].0, &mut change).flatten();
            same.iter().for_each(|&(_, place)| results[place].clone_from(&result));
        }
        if results.iter().any(Option::is_some) {
            self.document.changed(Event::module(event));
        }
        results
    }
}

/// Every result for JSONPath, and the last for a legacy path.
pub(super) fn reply_each<T>(
    reply: &mut Reply,
    path: &Path,
    results: Vec<Option<T>>,
    write: impl Fn(&mut Reply, T),
) -> Result {
    let write = |reply: &mut Reply, result| {
        match result {
            Some(result) => write(reply, result),
            None => reply.null(),
        }
        Ok(())
    };
    if path.is_legacy() {
        return write(reply, results.into_iter().flatten().next_back());
    }
    reply.array(results.len());
    results.into_iter().try_for_each(|result| write(reply, result))
}
