//! Changing each match of one type, and the replies that the two dialects give for it.

use engine::prelude::*;
use json::{Budget, Match, Path, Value};
use resp::Reply;

use super::value::Document;
use super::{budget, edit, missing_key, missing_path_or, select};

/// The values that a command is about to change.
pub(super) struct Targets<'a> {
    document: Edit<'a, Document>,
    budget: Budget,
    /// In Russet 0.1.0 a value that matched twice changed once.
    skips_repeats: bool,
    matches: usize,
    /// Where those of the right type are, with their places among the matches.
    locations: Vec<(json::Location, usize)>,
}

/// What has come of the change for each match.
pub(super) struct Results<T> {
    each: Vec<Option<T>>,
    /// The match that was changed last.
    last: usize,
}

impl<'a> Targets<'a> {
    /// `accepts` tells the type, or fails the command while nothing has changed. `unlike` ends the
    /// error for a legacy path that has no match of that type.
    pub(super) fn find(
        ctx: &'a mut Context,
        key: Key<'a>,
        path: &Path,
        unlike: &str,
        mut accepts: impl FnMut(&Value) -> Result<bool>,
    ) -> Result<Self> {
        let (mut budget, skips_repeats) = (budget(ctx), ctx.client.replays_release_0_1);
        let document = edit(ctx.step, key)?.ok_or_else(missing_key)?;
        let matches = select(path, &document.root, &mut budget)?;
        let (count, mut locations) = (matches.len(), Vec::new());
        for (place, Match { location, value }) in matches.into_iter().enumerate() {
            if accepts(value)? {
                locations.push((location, place));
            }
        }
        if path.is_legacy() && locations.is_empty() {
            return Err(missing_path_or(unlike));
        }
        Ok(Self { document, budget, skips_repeats, matches: count, locations })
    }

    /// For a change that moves values. It then moves none that is still to be changed.
    pub(super) fn inner_first(mut self) -> Self {
        let root = &self.document.root;
        self.locations.sort_by(|a, b| root.order_of_changes(&a.0, &b.0));
        self
    }

    /// Checks that each can take `bytes` more, in containers nested `depth` deep.
    pub(super) fn check_growth(&self, bytes: usize, depth: usize) -> Result {
        let deepest = self.locations.iter().map(|(location, _)| location.len() + depth).max();
        let bytes = bytes.saturating_mul(self.locations.len());
        self.budget
            .check_growth(&self.document.root, bytes, deepest.unwrap_or(0))
            .map_err(Error::of)
    }

    pub(super) fn change<T>(
        mut self,
        event: &'static str,
        mut change: impl FnMut(&mut Value) -> Option<T>,
    ) -> Results<T> {
        if self.skips_repeats {
            self = self.inner_first();
            self.locations.dedup_by(|a, b| a.0 == b.0);
        }
        let mut results = Results { each: (0..self.matches).map(|_| None).collect(), last: 0 };
        for (location, place) in &self.locations {
            results.each[*place] = self.document.root.update(location, &mut change).flatten();
            results.last = *place;
        }
        if results.each.iter().any(Option::is_some) {
            self.document.changed(Event::module(event));
        }
        results
    }
}

impl<T> Results<T> {
    /// Every result for JSONPath, and the last for a legacy path.
    pub(super) fn reply(
        mut self,
        reply: &mut Reply,
        path: &Path,
        write: impl Fn(&mut Reply, T),
    ) -> Result {
        if path.is_legacy() {
            self.each = vec![self.each.swap_remove(self.last)];
        } else {
            reply.array(self.each.len());
        }
        for result in self.each {
            match result {
                Some(result) => write(reply, result),
                None => reply.null(),
            }
        }
        Ok(())
    }
}
