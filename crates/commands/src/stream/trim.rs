//! XTRIM, and the trimming options that XADD shares.

use config::Config;
use engine::prelude::*;
use keyspace::Record;
use store::{References, Stream, StreamId, Trim, TrimTo, Trimmed};

use super::ids::{self, spell};
use super::{UNPREDICTABLE, family, parse_references};

pub(crate) static FAMILY: Family =
    family(&[Command::new("xtrim", -4, WRITE, xtrim).key(RW | DELETE).tips(UNPREDICTABLE).doc(
        "5.0.0",
        "key <MAXLEN|MINID> [=|~] threshold [LIMIT count:integer] [KEEPREF|DELREF|ACKED]",
        "Removes the oldest entries of a stream.",
    )]);

#[derive(Default)]
pub(super) struct TrimOptions {
    to: Option<TrimTo>,
    approximate: bool,
    limit: Option<usize>,
    references: Option<References>,
}

fn syntax_error(reason: &str) -> Error {
    Error::message(format!("syntax error, {reason}"))
}

fn parse_size(word: &[u8], fault: &'static str) -> Result<usize> {
    usize::try_from(integer(word)?).map_err(|_| Error::message(fault))
}

impl TrimOptions {
    /// Reads the option that `name` begins, and says whether it is one of these.
    pub(super) fn accept(&mut self, name: &Keyword, options: &mut Options) -> Result<bool> {
        match (name.bytes(), options.rest()) {
            (b"MAXLEN" | b"MINID", [_, ..]) if self.to.is_some() => {
                let reason = "MAXLEN and MINID options at the same time are not compatible";
                return Err(syntax_error(reason));
            }
            (strategy @ (b"MAXLEN" | b"MINID"), rest @ [_, ..]) => {
                if matches!(rest, [b"~" | b"=", _, ..]) {
                    self.approximate = options.value()? == b"~";
                }
                let threshold = options.value()?;
                self.to = Some(match strategy {
                    b"MINID" => TrimTo::MinId(ids::parse(threshold)?),
                    _ => {
                        TrimTo::MaxLen(parse_size(threshold, "The MAXLEN argument must be >= 0.")?)
                    }
                });
            }
            (b"LIMIT", [_, ..]) => {
                self.limit =
                    Some(parse_size(options.value()?, "The LIMIT argument must be >= 0.")?);
            }
            _ if self.references.is_some() => return Ok(false),
            _ => {
                self.references = parse_references(name);
                return Ok(self.references.is_some());
            }
        }
        Ok(true)
    }

    /// What to trim, if anything.
    #[inline]
    pub(super) fn finish(&self, ctx: &Context) -> Result<Option<Trim>> {
        if self.to.is_none() && self.limit.is_some_and(|limit| limit > 0) {
            return Err(syntax_error(
                "LIMIT cannot be used without specifying a trimming strategy",
            ));
        }
        // Redis logs an approximate trim as an exact one, and leaves its LIMIT in.
        if self.limit.is_some() && !self.approximate && !ctx.step.source().is_replayed() {
            return Err(syntax_error("LIMIT cannot be used without the special ~ option"));
        }
        let limit = self.limit.or_else(|| self.approximate.then(|| default_limit(ctx.config)));
        Ok(self.to.map(|to| Trim {
            to,
            approximate: self.approximate,
            limit: limit.filter(|&limit| limit > 0 && self.approximate),
            references: self.references.unwrap_or_default(),
        }))
    }
}

/// A hundred blocks, which keeps one call short.
fn default_limit(config: &Config) -> usize {
    match config.stream_node_max_entries {
        0 => 10_000,
        entries => entries.min(10_000) * 100,
    }
}

/// What a trim removed, in terms that do not depend on where a stream's blocks end.
pub(super) struct Outcome {
    removed: usize,
    to: TrimTo,
    references: References,
}

impl Outcome {
    /// Writes the options that remove the same entries.
    pub(super) fn log(&self, log: &mut Record) {
        match self.to {
            TrimTo::MaxLen(len) => log.word("MAXLEN").word("=").number(len),
            TrimTo::MinId(id) => log.word("MINID").word("=").word(spell(id)),
        };
        log.words(match self.references {
            References::Keep => None,
            References::Delete => Some("DELREF"),
            References::Respect => Some("ACKED"),
        });
    }
}

/// An estimate of how many entries a trim removes. XADD calls this, so it must be cheap.
#[inline]
fn most_removed(stream: &Stream, trim: Trim) -> usize {
    /// A trim of this many is quick, so nothing needs counting.
    const FEW: usize = 10_000;
    let most = stream.len().min(trim.limit.unwrap_or(usize::MAX));
    match trim.to {
        TrimTo::MaxLen(len) => most.min(stream.len().saturating_sub(len)),
        TrimTo::MinId(_) if most <= FEW => most,
        TrimTo::MinId(id) => {
            let older = stream.entries().iter().take_while(|entry| entry.id < id).take(FEW).count();
            if older < FEW { older } else { most }
        }
    }
}

/// Trims, and has an outcome if that removed anything.
pub(super) fn apply(stream: &mut Edit<Stream>, trim: Trim) -> Option<Outcome> {
    expect_work(most_removed(stream, trim));
    let Trimmed { count, last_id } = stream.trim(trim);
    let to = match (trim.references, last_id.map(StreamId::successor)?) {
        // Entries that stay behind make a length no measure of how far it went.
        (References::Respect, Some(next)) => TrimTo::MinId(next),
        (References::Respect, None) => TrimTo::MaxLen(0),
        (References::Keep | References::Delete, _) => TrimTo::MaxLen(stream.len()),
    };
    stream.changed(Event::stream("xtrim"));
    Some(Outcome { removed: count, to, references: trim.references })
}

fn xtrim(ctx: &mut Context, args: Args) -> Result {
    let (mut options, mut trimming) = (args.options(2), TrimOptions::default());
    while let Some(name) = options.keyword() {
        if !trimming.accept(&name, &mut options)? {
            return Err(Error::Syntax);
        }
    }
    let no_strategy = || syntax_error("XTRIM must be called with a trimming strategy");
    let trim = trimming.finish(ctx)?.ok_or_else(no_strategy)?;
    let outcome = ctx.step.edit(args.key(1))?.and_then(|mut stream| apply(&mut stream, trim));
    if let Some(outcome) = &outcome {
        ctx.log.instead(|log| outcome.log(log.words(&args[..2])));
    }
    ctx.reply.count(outcome.map_or(0, |outcome| outcome.removed));
    Ok(())
}
