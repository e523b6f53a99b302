//! Adding members and changing their scores.

use engine::prelude::*;
use smallvec::SmallVec;
use store::SortedSet;

use super::{Scored, family, limits};
use crate::common::collection;
use crate::common::number::double;

const FLAGS: u32 = WRITE | DENY_OOM | FAST;

pub(crate) static FAMILY: Family = family(&[
    Command::new("zadd", -4, FLAGS, |ctx, args| zadd(ctx, args, false))
        .key(RW | UPDATE)
        .member(-1)
        .doc(
            "1.2.0",
            "key [NX|XX] [GT|LT] [CH] [INCR] (score:double member)...",
            "Adds members to a sorted set, or changes their scores.",
        ),
    Command::new("zincrby", 4, FLAGS, |ctx, args| zadd(ctx, args, true))
        .key(RW | ACCESS | UPDATE)
        .member(3)
        .doc("1.2.0", "key increment:integer member", "Adds to a member's score."),
]);

/// ZADD's options, of which GEOADD has the first three.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rules {
    pub(crate) only_new: bool,
    pub(crate) only_existing: bool,
    /// CH: the reply counts changed scores as well as new members.
    pub(crate) count_changed: bool,
    only_greater: bool,
    only_less: bool,
    increment: bool,
}

impl Rules {
    /// Reads the options at the start of `words`, and returns the words after them.
    #[inline]
    fn read<'a>(&mut self, mut words: &'a [&'a [u8]]) -> &'a [&'a [u8]] {
        while let [word, rest @ ..] = words
            && word.first().is_some_and(u8::is_ascii_alphabetic)
        {
            match Keyword::new(word).bytes() {
                b"NX" => self.only_new = true,
                b"XX" => self.only_existing = true,
                b"CH" => self.count_changed = true,
                b"GT" => self.only_greater = true,
                b"LT" => self.only_less = true,
                b"INCR" => self.increment = true,
                _ => break,
            }
            words = rest;
        }
        words
    }

    #[inline]
    fn check(self, pairs: usize) -> Result {
        let exclusive =
            u8::from(self.only_new) + u8::from(self.only_greater) + u8::from(self.only_less);
        let complaint = if self.only_new && self.only_existing {
            "XX and NX options at the same time are not compatible"
        } else if exclusive > 1 {
            "GT, LT, and/or NX options at the same time are not compatible"
        } else if self.increment && pairs > 1 {
            "INCR option supports a single increment-element pair"
        } else {
            return Ok(());
        };
        Err(Error::message(complaint))
    }

    /// The score that a member gets, unless it is left alone. An increment can make it NaN.
    #[inline]
    fn new_score(self, old: Option<f64>, given: f64) -> Option<f64> {
        let Some(old) = old else { return (!self.only_existing).then_some(given) };
        let new = if self.increment { old + given } else { given };
        let refused =
            self.only_new || self.only_greater && new <= old || self.only_less && new >= old;
        (!refused).then_some(new)
    }

    /// Adds the members, which are among the command's words, and replies.
    #[inline]
    pub(crate) fn apply(self, ctx: &mut Context, args: Args, members: &[Scored]) -> Result {
        let limits = limits(ctx.config);
        let mut edit = collection::edit::<SortedSet>(ctx.step, args)?;
        let (set, mut added, mut updated, mut new) = (&mut *edit, 0, 0, None);
        for &(member, given) in members {
            let old = set.update(member, limits, |old| {
                new = self.new_score(old, given);
                new.filter(|score| !score.is_nan())
            });
            match (old, new) {
                (_, Some(new)) if new.is_nan() => {
                    return Err(Error::message("resulting score is not a number (NaN)"));
                }
                (None, Some(_)) => added += 1,
                (Some(old), Some(new)) if old != new => updated += 1,
                _ => {}
            }
        }
        if added + updated > 0 {
            edit.changed(Event::sorted_set(if self.increment { "zincr" } else { "zadd" }));
        }
        match new {
            Some(score) if self.increment => ctx.reply.double(score),
            None if self.increment => ctx.reply.null(),
            _ => ctx.reply.count(if self.count_changed { added + updated } else { added }),
        }
        Ok(())
    }
}

fn zadd(ctx: &mut Context, args: Args, increment: bool) -> Result {
    let mut rules = Rules { increment, ..Rules::default() };
    let (pairs @ [_, ..], []) = rules.read(&args[2..]).as_chunks() else {
        return Err(Error::Syntax);
    };
    rules.check(pairs.len())?;
    let mut members = SmallVec::<[Scored; 16]>::with_capacity(pairs.len());
    for &[score, member] in pairs {
        members.push((member, double(score)?));
    }
    rules.apply(ctx, args, &members)
}
