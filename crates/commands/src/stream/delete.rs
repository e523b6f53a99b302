//! Deleting entries by id.

use engine::prelude::*;
use store::{Deletion, References, Stream, StreamId};

use super::{family, ids, parse_references};

const XDEL: Event = Event::stream("xdel");

pub(crate) static FAMILY: Family = family(&[
    Command::new("xdel", -3, WRITE | FAST, xdel).key(RW | DELETE).doc(
        "5.0.0",
        "key id...",
        "Deletes entries from a stream.",
    ),
    Command::new("xdelex", -5, WRITE | FAST, xdelex).key(RW | DELETE).doc(
        "8.2.0",
        "key [KEEPREF|DELREF|ACKED] IDS (numids:integer id...)",
        "Deletes entries, with a choice about those that groups still need.",
    ),
    Command::new("xackdel", -6, WRITE | FAST, xackdel).key(RW | UPDATE | DELETE).doc(
        "8.2.0",
        "key group [KEEPREF|DELREF|ACKED] IDS (numids:integer id...)",
        "Acknowledges entries for a group, and deletes them.",
    ),
]);

fn xdel(ctx: &mut Context, args: Args) -> Result {
    let mut deleted = 0;
    if let Some(mut stream) = ctx.step.edit::<Stream>(args.key(1))? {
        for id in ids::parse_all(&args[2..])? {
            deleted += usize::from(stream.delete(id, References::Keep) == Deletion::Deleted);
        }
        if deleted > 0 {
            stream.changed(XDEL);
        }
    }
    ctx.reply.count(deleted);
    Ok(())
}

fn parse_options<'a>(mut options: Options<'a>) -> Result<(References, &'a [&'a [u8]])> {
    let (mut references, mut named) = (None, None);
    while let Some(name) = options.keyword() {
        if name.bytes() == b"IDS" {
            let count = at_least(options.value()?, 1, "Number of IDs must be a positive integer")?;
            let too_few =
                Error::message("The `numids` parameter must match the number of arguments");
            named = Some(options.take(count).ok_or(too_few)?);
        } else if references.replace(parse_references(&name).ok_or(Error::Syntax)?).is_some() {
            return Err(Error::Syntax);
        }
    }
    Ok((references.unwrap_or_default(), named.ok_or(Error::Syntax)?))
}

/// Replies with what `delete` reports for each id. With a `group`, it must exist.
fn delete_each(
    ctx: &mut Context,
    args: Args,
    group: Option<&[u8]>,
    delete: impl Fn(&mut Edit<Stream>, StreamId, References) -> Deletion,
) -> Result {
    let stream = ctx.step.edit::<Stream>(args.key(1))?;
    let (references, named) = parse_options(args.options(2 + usize::from(group.is_some())))?;
    ctx.reply.array(named.len());
    let has_group = |stream: &Edit<Stream>| group.is_none_or(|name| stream.group(name).is_some());
    let Some(mut stream) = stream.filter(has_group) else {
        named.iter().for_each(|_| ctx.reply.integer(code(Deletion::Missing)));
        return Ok(());
    };
    let len = stream.len();
    for id in ids::parse_all(named)? {
        ctx.reply.integer(code(delete(&mut stream, id, references)));
    }
    if stream.len() < len {
        stream.changed(XDEL);
    }
    Ok(())
}

fn code(deletion: Deletion) -> i64 {
    match deletion {
        Deletion::Missing => -1,
        Deletion::Deleted => 1,
        Deletion::Referenced => 2,
    }
}

fn xdelex(ctx: &mut Context, args: Args) -> Result {
    delete_each(ctx, args, None, |stream, id, references| {
        // This is a change even if the entry itself is long gone.
        if references == References::Delete
            && stream.groups().any(|(_, group)| group.pending(id).is_some())
        {
            stream.changed_quietly();
        }
        stream.delete(id, references)
    })
}

fn xackdel(ctx: &mut Context, args: Args) -> Result {
    delete_each(ctx, args, Some(args[2]), |stream, id, references| {
        if stream.edit_group(args[2], |group, _| group.acknowledge(id)) != Some(true) {
            return Deletion::Missing;
        }
        stream.changed_quietly();
        match stream.delete(id, references) {
            Deletion::Referenced => Deletion::Referenced,
            Deletion::Deleted | Deletion::Missing => Deletion::Deleted,
        }
    })
}
