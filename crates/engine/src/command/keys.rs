//! Where a command's keys are: Redis's key specifications.

use std::iter::StepBy;
use std::ops::Range;

use store::parse_integer;

#[derive(Clone, Copy)]
pub enum Begin {
    Index(usize),
    /// After this keyword, searched from an index on, or backwards from the end if negative.
    Keyword(&'static str, isize),
    Unknown,
}

#[derive(Clone, Copy)]
pub enum Find {
    /// Up to `last` words further on, or if negative counted from the end. With a `limit` of 2,
    /// only the first half of those.
    Range { last: isize, limit: usize },
    /// A count, and then that many keys.
    Counted,
}

#[derive(Clone, Copy)]
pub struct Keys {
    pub flags: u32,
    pub begin: Begin,
    pub find: Find,
    pub step: usize,
}

impl Keys {
    /// One key, at this index.
    pub const fn at(index: usize, flags: u32) -> Self {
        Self { flags, begin: Begin::Index(index), find: Find::Range { last: 0, limit: 0 }, step: 1 }
    }

    /// One key after a keyword, which is searched from index `from` on.
    pub const fn after(keyword: &'static str, from: isize, flags: u32) -> Self {
        Self { begin: Begin::Keyword(keyword, from), ..Self::at(0, flags) }
    }

    /// Keys that only the command's own `find_keys` can find.
    pub const fn unknown(flags: u32) -> Self {
        Self { begin: Begin::Unknown, ..Self::at(0, flags) }
    }

    /// Goes on for `last` more words; -1 is to the end, and -2 stops one before it.
    pub const fn through(self, last: isize) -> Self {
        Self { find: Find::Range { last, limit: 0 }, ..self }
    }

    /// Takes the first half of the remaining words.
    pub const fn first_half(self) -> Self {
        Self { find: Find::Range { last: -1, limit: 2 }, ..self }
    }

    /// The word there is the number of keys, which follow it.
    pub const fn counted(self) -> Self {
        Self { find: Find::Counted, ..self }
    }

    pub const fn step(self, step: usize) -> Self {
        Self { step, ..self }
    }

    /// The first index and the last, where those are the same for every call.
    pub fn fixed_range(&self) -> Option<(usize, isize)> {
        match (self.begin, self.find) {
            (Begin::Index(first), Find::Range { last, .. }) => {
                Some((first, if last < 0 { last } else { first as isize + last }))
            }
            _ => None,
        }
    }

    /// The indexes of the keys, or `None` if the words do not fit.
    #[inline]
    pub fn indexes(&self, words: &[&[u8]]) -> Option<StepBy<Range<usize>>> {
        let Some(first) = self.first(words) else { return Some((0..0).step_by(1)) };
        let range = match self.find {
            Find::Range { last: last @ 0.., .. } => first..first + last as usize + 1,
            Find::Range { last, limit } => {
                let left = words.len().checked_sub(first)? / limit.max(1);
                first..(first + left + 1).checked_add_signed(last)?
            }
            Find::Counted => {
                let count = u32::try_from(parse_integer(words.get(first)?)?).ok()?;
                first + 1..first + 1 + count as usize * self.step
            }
        };
        (range.end <= words.len()).then(|| range.step_by(self.step))
    }

    #[inline]
    fn first(&self, words: &[&[u8]]) -> Option<usize> {
        match self.begin {
            Begin::Index(index) => Some(index),
            Begin::Keyword(keyword, from) => {
                let is_keyword = |&at: &usize| words[at].eq_ignore_ascii_case(keyword.as_bytes());
                let found = match usize::try_from(from) {
                    Ok(from) => (from..words.len() - 1).find(is_keyword),
                    Err(_) => (1..=words.len().checked_add_signed(from)?).rfind(is_keyword),
                };
                found.map(|at| at + 1)
            }
            Begin::Unknown => None,
        }
    }
}
