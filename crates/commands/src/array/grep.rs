//! ARGREP, which searches the values in a range of an array.

use engine::prelude::*;
use memchr::memmem::Finder;
use regex::bytes::Regex;
use store::Array;

use super::{SINCE, Span, family, parse_index, parse_limit, posix_regex, reply_index};
use crate::common::work::expect_work_on_bytes;

const MAX_PREDICATES: usize = 250;

pub(crate) static FAMILY: Family =
    family(&[Command::new("argrep", -6, READONLY, argrep).key(RO | ACCESS).doc(
        SINCE,
        "key start end <EXACT string|MATCH string|GLOB pattern|RE pattern>... \
         [<AND|OR|LIMIT limit:integer|WITHVALUES|NOCASE>...]",
        "Finds the indexes in a range of an array whose values match.",
    )]);

/// With NOCASE, all but a regular expression are in lower case, and get the value in lower case.
enum Predicate {
    Equals(Vec<u8>),
    Contains(Box<Finder<'static>>),
    Glob(Vec<u8>),
    Regex(Regex),
}

impl Predicate {
    fn new(kind: &[u8], text: &[u8], ignores_case: bool) -> Result<Self> {
        let folded = || if ignores_case { text.to_ascii_lowercase() } else { text.to_vec() };
        Ok(match Keyword::new(kind).bytes() {
            b"EXACT" => Self::Equals(folded()),
            b"MATCH" => Self::Contains(Box::new(Finder::new(&folded()).into_owned())),
            b"GLOB" => Self::Glob(folded()),
            _ => Self::Regex(posix_regex::compile(text, ignores_case)?),
        })
    }

    fn holds_for(&self, value: &[u8]) -> bool {
        match self {
            Self::Equals(text) => text == value,
            Self::Contains(finder) => finder.find(value).is_some(),
            Self::Glob(pattern) => glob::matches(pattern, value),
            Self::Regex(regex) => regex.is_match(value),
        }
    }
}

#[derive(Default)]
struct Search {
    predicates: Vec<Predicate>,
    needs_all: bool,
    ignores_case: bool,
    with_values: bool,
    limit: Option<usize>,
}

impl Search {
    fn parse(mut options: Options) -> Result<Self> {
        let (mut search, mut written) = (Self::default(), Vec::new());
        while let Some(option) = options.keyword() {
            match option.bytes() {
                b"EXACT" | b"MATCH" | b"GLOB" | b"RE" => {
                    written.push((options.last(), options.value()?));
                    if written.len() > MAX_PREDICATES {
                        let text = format!("too many predicates, maximum is {MAX_PREDICATES}");
                        return Err(Error::message(text));
                    }
                }
                b"AND" => search.needs_all = true,
                b"OR" => search.needs_all = false,
                b"NOCASE" => search.ignores_case = true,
                b"WITHVALUES" => search.with_values = true,
                b"LIMIT" => search.limit = Some(parse_limit(options.value()?)?),
                _ => return Err(Error::Syntax),
            }
        }
        if written.is_empty() {
            return Err(Error::Syntax);
        }
        for (kind, text) in written {
            search.predicates.push(Predicate::new(kind, text, search.ignores_case)?);
        }
        Ok(search)
    }

    /// `lowered` is a buffer for the value in lower case.
    fn accepts(&self, value: &[u8], lowered: &mut Vec<u8>) -> bool {
        expect_work_on_bytes(value.len() * self.predicates.len());
        if self.ignores_case {
            value.clone_into(lowered);
            lowered.make_ascii_lowercase();
        }
        let value = if self.ignores_case { lowered } else { value };
        let mut verdicts = self.predicates.iter().map(|predicate| predicate.holds_for(value));
        if self.needs_all { verdicts.all(|holds| holds) } else { verdicts.any(|holds| holds) }
    }
}

/// `None` stands for the highest index that has a value.
fn parse_bound(word: &[u8]) -> Result<Option<u64>> {
    match word {
        b"-" => Ok(Some(0)),
        b"+" => Ok(None),
        _ => parse_index(word).map(Some),
    }
}

fn argrep(ctx: &mut Context, args: Args) -> Result {
    let (start, end) = (parse_bound(args[2])?, parse_bound(args[3])?);
    let search = Search::parse(args.options(4))?;
    let array = ctx.step.read::<Array>(args.key(1))?;
    let highest = array.map_or(0, |array| array.len() - 1);
    let span = Span { start: start.unwrap_or(highest), end: end.unwrap_or(highest) };
    let (mark, mut lowered, mut found) = (ctx.reply.mark(), Vec::new(), 0);
    let matches = span.values(array).filter(|(_, value)| search.accepts(value, &mut lowered));
    for (index, value) in matches.take(search.limit.unwrap_or(usize::MAX)) {
        if search.with_values {
            ctx.reply.array(2);
        }
        reply_index(ctx.reply, index);
        if search.with_values {
            ctx.reply.bulk(value);
        }
        found += 1;
    }
    ctx.reply.insert(mark, |reply| reply.array(found));
    Ok(())
}
