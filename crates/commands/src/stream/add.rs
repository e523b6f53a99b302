//! Adding entries, and setting where the ids go on.

use engine::prelude::*;
use store::{AppendError, Stream, StreamEntries, StreamHistory, StreamId};

use super::idempotence::{self, Idmp};
use super::ids::{self, spell};
use super::trim::{self, TrimOptions};
use super::{UNPREDICTABLE, family};

const ADDS: u32 = WRITE | DENY_OOM | FAST;

pub(crate) static FAMILY: Family = family(&[
    Command::new("xadd", -5, ADDS, xadd).key(RW | UPDATE).tips(UNPREDICTABLE).doc(
        "5.0.0",
        "key [NOMKSTREAM] [KEEPREF|DELREF|ACKED] [IDMPAUTO pid|IDMP (pid iid)] \
         [<MAXLEN|MINID> [=|~] threshold [LIMIT count:integer]] <*|id> (field value)...",
        "Adds an entry to a stream, and may trim it.",
    ),
    Command::new("xsetid", -3, ADDS, xsetid).key(RW | UPDATE).doc(
        "5.0.0",
        "key last-id [ENTRIESADDED entries-added:integer] [MAXDELETEDID max-deleted-id]",
        "Sets what a stream remembers of its past entries.",
    ),
]);

#[derive(Clone, Copy, PartialEq, Eq)]
enum NewId {
    Next,
    NextWithin(u64),
    Exactly(StreamId),
}

impl NewId {
    fn parse(word: &[u8]) -> Result<Self> {
        match word {
            b"*" => Ok(Self::Next),
            [ms @ .., b'-', b'*'] => ids::parse_number(ms).map(Self::NextWithin),
            _ => ids::parse(word).map(Self::Exactly),
        }
    }

    #[inline]
    fn resolve(self, entries: &StreamEntries, now: u64) -> Result<StreamId> {
        const EXHAUSTED: &str =
            "The stream has exhausted the last possible ID, unable to add more items";
        let next = entries.next_id(now).ok_or(Error::message(EXHAUSTED))?;
        match self {
            Self::Next => Ok(next),
            Self::NextWithin(ms) => {
                entries.next_id_within(ms).ok_or(AppendError::IdTooSmall.into())
            }
            Self::Exactly(id) => Ok(id),
        }
    }
}

fn xadd(ctx: &mut Context, args: Args) -> Result {
    let (mut options, mut trimming) = (args.options(2), TrimOptions::default());
    let (mut may_create, mut wanted) = (true, NewId::Next);
    let mut idmp = None;
    while let Some(name) = options.keyword() {
        match name.bytes() {
            b"*" => break,
            b"NOMKSTREAM" => may_create = false,
            b"IDMP" if options.rest().len() >= 2 => {
                idmp = Some(Idmp::parse(b"IDMP", &mut options, idmp)?)
            }
            b"IDMPAUTO" if !options.rest().is_empty() => {
                idmp = Some(Idmp::parse(b"IDMPAUTO", &mut options, idmp)?)
            }
            _ if trimming.accept(&name, &mut options)? => {}
            _ => {
                wanted = NewId::parse(options.last())?;
                break;
            }
        }
    }
    let is_replayed = ctx.step.source().is_replayed();
    if idmp.is_some() && wanted != NewId::Next && !is_replayed {
        const EXPLICIT: &str =
            "syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs";
        return Err(Error::message(EXPLICIT));
    }
    let (trim, fields) = (trimming.finish(ctx)?, options.rest());
    if fields.is_empty() || !fields.len().is_multiple_of(2) {
        return Err(ctx.wrong_arity());
    }
    if wanted == NewId::Exactly(StreamId::MIN) {
        return Err(Error::message("The ID specified in XADD must be greater than 0-0"));
    }

    let now = ctx.step.now().0;
    let guard = ctx.step.key_mut(args.key(1))?;
    if !may_create && !guard.exists() {
        ctx.reply.null();
        return Ok(());
    }
    let mut stream = guard.edit_or_create::<Stream>()?;
    let idmp = idmp.map(|idmp| (idmp.producer, idmp.id_for(fields)));
    if let Some((producer, id)) =
        idmp.as_ref().filter(|_| wanted == NewId::Next && !stream.is_new())
    {
        let first = stream.producers().and_then(|producers| producers.find(producer, id, now));
        // Redis logs a retry as it came, with no entry's id. It has added nothing there.
        if first.is_some() || is_replayed {
            let producers = stream.producers_mut();
            producers.duplicates = producers.duplicates.saturating_add(1);
            ctx.reply.bulk_or_null(first.map(spell));
            return Ok(());
        }
    }
    let id = wanted.resolve(stream.entries(), now)?;
    stream.append(id, fields, keyspace::small_form_limits(ctx.config).stream)?;
    if stream.is_new() {
        stream.set_idmp_limits(idempotence::default_limits(ctx.config));
    }
    if let Some((producer, idempotent_id)) = &idmp {
        stream.producers_mut().record(producer, idempotent_id, id, id.ms.min(now));
    } else if stream.producers().is_some() {
        stream.producers_mut().forget_idle(now);
    }
    stream.changed(Event::stream("xadd"));
    let (trimmed, id) = (trim.and_then(|trim| trim::apply(&mut stream, trim)), spell(id));
    ctx.log.instead(|log| {
        log.words(&args[..2]);
        if let Some((producer, id)) = &idmp {
            log.word(b"IDMP").word(producer).word(id);
        }
        if let Some(trimmed) = trimmed {
            trimmed.log(log);
        }
        log.word(&id).words(fields);
    });
    ctx.reply.bulk(id);
    Ok(())
}

fn xsetid(ctx: &mut Context, args: Args) -> Result {
    let smaller_than =
        |what| Err(Error::message(format!("The ID specified in XSETID is smaller than {what}")));
    let (last_id, mut options) = (ids::parse(args[2])?, args.options(3));
    let (mut entries_added, mut max_deleted_id) = (None, None);
    while let Some(name) = options.keyword() {
        match (name.bytes(), options.value()?) {
            (b"ENTRIESADDED", word) => {
                let negative = |_| Error::message("entries_added must be positive");
                entries_added = Some(u64::try_from(integer(word)?).map_err(negative)?);
            }
            (b"MAXDELETEDID", word) => match ids::parse(word)? {
                id if id > last_id => return smaller_than("the provided max_deleted_entry_id"),
                id => max_deleted_id = Some(id).filter(|&id| id != StreamId::MIN),
            },
            _ => return Err(Error::Syntax),
        }
    }

    let mut stream = ctx.step.edit::<Stream>(args.key(1))?.ok_or(Error::NoSuchKey)?;
    let old = stream.entries().history();
    if last_id < old.max_deleted_id {
        return smaller_than("current max_deleted_entry_id");
    }
    let reaches_top = stream.entries().range(ids::after(last_id)).next().is_none();
    if reaches_top && entries_added.is_some_and(|added| added < stream.len() as u64) {
        return Err(Error::message(
            "The entries_added specified in XSETID is smaller than the target stream length",
        ));
    }
    if !stream.set_history(StreamHistory {
        last_id,
        max_deleted_id: max_deleted_id.unwrap_or(old.max_deleted_id),
        entries_added: entries_added.unwrap_or(old.entries_added),
    }) {
        return smaller_than("the target stream top item");
    }
    stream.changed_quietly();
    stream.notify(Event::stream("xsetid"));
    ctx.reply.ok();
    Ok(())
}
