//! What SCAN and the scans of collections share.

use engine::prelude::*;
use resp::Reply;
use store::Cursor;

/// A call may make this many steps for each item asked for, so it ends on a sparse table too.
const STEPS_PER_ITEM: usize = 10;

pub(crate) struct Scan<'a> {
    pub(crate) cursor: u64,
    pub(crate) count: usize,
    pub(crate) pattern: Option<&'a [u8]>,
}

impl<'a> Scan<'a> {
    pub(crate) fn new(cursor: &[u8]) -> Result<Self> {
        let cursor = str::from_utf8(cursor).ok().and_then(|text| text.parse().ok());
        Ok(Self {
            cursor: cursor.ok_or(Error::message("invalid cursor"))?,
            count: 10,
            pattern: None,
        })
    }

    /// Reads MATCH and COUNT, and leaves any other option to `other`.
    pub(crate) fn read_options(
        &mut self,
        mut options: Options<'a>,
        mut other: impl FnMut(Keyword, &mut Options<'a>) -> Result,
    ) -> Result {
        while let Some(keyword) = options.keyword() {
            match keyword.bytes() {
                b"MATCH" => self.pattern = Some(options.value()?),
                b"COUNT" => match options.integer()? {
                    ..1 => return Err(Error::Syntax),
                    count => self.count = count as usize,
                },
                _ => other(keyword, &mut options)?,
            }
        }
        Ok(())
    }

    pub(crate) fn matches(&self, name: &[u8]) -> bool {
        self.pattern.is_none_or(|pattern| glob::matches(pattern, name))
    }

    pub(crate) fn most_steps(&self) -> usize {
        self.count.saturating_mul(STEPS_PER_ITEM)
    }

    /// Takes steps from `cursor` until `found` has about COUNT items, and returns where to go on.
    pub(crate) fn walk<T>(
        &self,
        mut cursor: Cursor,
        found: &mut Vec<T>,
        mut step: impl FnMut(Cursor, &mut Vec<T>) -> Cursor,
    ) -> Cursor {
        for _ in 0..self.most_steps() {
            cursor = step(cursor, found);
            if cursor.is_done() || found.len() >= self.count {
                break;
            }
        }
        cursor
    }
}

/// Starts a scan's reply, which `words` bulk strings must follow.
pub(crate) fn reply_header(reply: &mut Reply, cursor: u64, words: usize) {
    reply.array(2);
    reply.bulk_integer(cursor);
    reply.array(words);
}
