//! Reading a list.

use engine::prelude::*;
use store::{End, List};

use super::{all_if_zero, family, parse_directed, positions, span};
use crate::common::from_front;

pub(crate) static FAMILY: Family = family(&[
    Command::new("llen", 2, READONLY | FAST, llen).key(RO).doc(
        "1.0.0",
        "key",
        "Counts the elements of a list.",
    ),
    Command::new("lindex", 3, READONLY, lindex).key(RO | ACCESS).doc(
        "1.0.0",
        "key index:integer",
        "Gives the element at an index.",
    ),
    Command::new("lrange", 4, READONLY, lrange).key(RO | ACCESS).doc(
        "1.0.0",
        "key start:integer stop:integer",
        "Gives the elements from one index through another.",
    ),
    Command::new("lpos", -3, READONLY, lpos).key(RO | ACCESS).doc(
        "6.0.6",
        "key element [RANK rank:integer] [COUNT num-matches:integer] [MAXLEN len:integer]",
        "Finds where an element occurs in a list.",
    ),
]);

fn llen(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.count(ctx.step.read(args.key(1))?.map_or(0, List::len));
    Ok(())
}

fn lindex(ctx: &mut Context, args: Args) -> Result {
    let Some(list) = ctx.step.read::<List>(args.key(1))? else {
        ctx.reply.null();
        return Ok(());
    };
    let index = usize::try_from(from_front(args.integer(2)?, list.len())).ok();
    ctx.reply.bulk_or_null(index.and_then(|index| list.get(index)));
    Ok(())
}

fn lrange(ctx: &mut Context, args: Args) -> Result {
    let (start, stop) = (args.integer(2)?, args.integer(3)?);
    let Some(list) = ctx.step.read::<List>(args.key(1))? else {
        ctx.reply.array(0);
        return Ok(());
    };
    let span = span(start, stop, list.len());
    expect_work(span.len());
    ctx.reply.array(span.len());
    for element in list.iter_from(span.start).take(span.len()) {
        ctx.reply.bulk(element);
    }
    Ok(())
}

struct Search {
    origin: End,
    skipped_matches: usize,
    /// With COUNT, the reply is an array.
    most_matches: Option<usize>,
    most_compared: usize,
}

impl Search {
    fn parse(mut options: Options) -> Result<Self> {
        const ZERO_RANK: &str = "RANK can't be zero: use 1 to start from the first match, 2 from \
            the second ... or use negative to start from the end of the list";
        let bound = |word, fault| at_least(word, 0, fault).map(all_if_zero);
        let mut search = Self {
            origin: End::Front,
            skipped_matches: 0,
            most_matches: None,
            most_compared: usize::MAX,
        };
        while let Some(option) = options.keyword() {
            match (option.bytes(), options.value()?) {
                (b"RANK", word) => {
                    let (origin, rank) = parse_directed(word)?;
                    search.origin = origin;
                    search.skipped_matches =
                        rank.checked_sub(1).ok_or(Error::message(ZERO_RANK))?;
                }
                (b"COUNT", word) => {
                    search.most_matches = Some(bound(word, "COUNT can't be negative")?);
                }
                (b"MAXLEN", word) => {
                    search.most_compared = bound(word, "MAXLEN can't be negative")?
                }
                _ => return Err(Error::Syntax),
            }
        }
        Ok(search)
    }

    #[inline(always)]
    fn indexes(&self, list: &List, wanted: &[u8]) -> impl Iterator<Item = usize> {
        let found = positions(list.iter(self.origin).take(self.most_compared), wanted);
        found.skip(self.skipped_matches).map(|distance| match self.origin {
            End::Front => distance,
            End::Back => list.len() - 1 - distance,
        })
    }
}

fn lpos(ctx: &mut Context, args: Args) -> Result {
    let search = Search::parse(args.options(3))?;
    let list = ctx.step.read::<List>(args.key(1))?;
    let (mark, mut found) = (ctx.reply.mark(), 0);
    if let Some(list) = list {
        for index in search.indexes(list, args[2]).take(search.most_matches.unwrap_or(1)) {
            ctx.reply.count(index);
            found += 1;
        }
    }
    if search.most_matches.is_some() {
        ctx.reply.insert(mark, |reply| reply.array(found));
    } else if found == 0 {
        ctx.reply.null();
    }
    Ok(())
}
