//! XGROUP: making and removing groups and consumers.

use engine::prelude::*;
use store::{Group, Stream, StreamId};

use super::delivery::CONSUMER_CREATED;
use super::{family, ids, no_group};

pub(crate) static FAMILY: Family = family(&[Command::container("xgroup", SUBCOMMANDS).doc(
    "5.0.0",
    "",
    "Manages the consumer groups of a stream.",
)]);

const SUBCOMMANDS: &[Command] = &[
    Command::new("xgroup|create", -5, WRITE | DENY_OOM, create).keys(Keys::at(2, RW | INSERT)).doc(
        "5.0.0",
        "key group <id|$> [MKSTREAM] [ENTRIESREAD entriesread:integer]",
        "Makes a group that reads on from an id.",
    ),
    Command::new("xgroup|setid", -5, WRITE, set_id).keys(Keys::at(2, RW | UPDATE)).doc(
        "5.0.0",
        "key group <id|$> [ENTRIESREAD entriesread:integer]",
        "Sets the id that a group reads on from.",
    ),
    Command::new("xgroup|destroy", 4, WRITE, destroy).keys(Keys::at(2, RW | DELETE)).doc(
        "5.0.0",
        "key group",
        "Removes a group, with its consumers and pending entries.",
    ),
    Command::new("xgroup|createconsumer", 5, WRITE | DENY_OOM, create_consumer)
        .keys(Keys::at(2, RW | INSERT))
        .doc("6.2.0", "key group consumer", "Adds a consumer to a group."),
    Command::new("xgroup|delconsumer", 5, WRITE, delete_consumer)
        .keys(Keys::at(2, RW | DELETE))
        .doc("5.0.0", "key group consumer", "Removes a consumer, with its pending entries."),
    Command::help("xgroup|help", "5.0.0"),
];

fn existing<'a>(step: &'a mut Step, args: Args<'a>) -> Result<Edit<'a, Stream>> {
    step.edit(args.key(2))?.ok_or(Error::message(
        "The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to \
         use the MKSTREAM option to create an empty stream automatically.",
    ))
}

fn edit_group<R>(
    stream: &mut Stream,
    args: Args,
    change: impl FnOnce(&mut Group) -> R,
) -> Result<R> {
    stream.edit_group(args[3], |group, _| change(group)).ok_or_else(|| no_group(args[2], args[3]))
}

/// Neither WATCH nor a blocked reader notices a change that only concerns a group.
fn report(stream: &mut Edit<Stream>, event: Event) {
    stream.changed_quietly();
    stream.notify(event);
}

#[derive(Default)]
struct StartOptions {
    make_stream: bool,
    entries_read: Option<u64>,
}

impl StartOptions {
    fn parse(ctx: &Context, args: Args, creating: bool) -> Result<Self> {
        let (mut options, mut parsed) = (args.options(5), Self::default());
        while let Some(name) = options.keyword() {
            match (name.bytes(), options.rest()) {
                (b"MKSTREAM", _) if creating => parsed.make_stream = true,
                (b"ENTRIESREAD", [_, ..]) => match options.integer()? {
                    // Version 0.1.0 logged a count that had passed 2^63 as a negative number.
                    ..-1 if ctx.step.source().is_replayed() => parsed.entries_read = Some(u64::MAX),
                    ..-1 => {
                        return Err(Error::message("value for ENTRIESREAD must be positive or -1"));
                    }
                    read => parsed.entries_read = u64::try_from(read).ok(),
                },
                _ => return Err(Error::subcommand_syntax(&args)),
            }
        }
        Ok(parsed)
    }

    fn entries_read_of(&self, stream: &Stream) -> Option<u64> {
        self.entries_read.map(|read| read.min(stream.entries().history().entries_added))
    }
}

fn last_id_if_asked(word: &[u8], stream: &Stream) -> Option<Result<StreamId>> {
    (word == b"$").then(|| Ok(stream.entries().history().last_id))
}

fn create(ctx: &mut Context, args: Args) -> Result {
    let options = StartOptions::parse(ctx, args, true)?;
    let mut stream = match options.make_stream {
        true => ctx.step.edit_or_create(args.key(2))?,
        false => existing(ctx.step, args)?,
    };
    if args.len() > 8 {
        return Err(Error::subcommand_syntax(&args));
    }
    let id = last_id_if_asked(args[4], &stream).unwrap_or_else(|| ids::parse(args[4]))?;
    if stream.is_new() {
        stream.set_idmp_limits(super::idempotence::default_limits(ctx.config));
    }
    let (entries_read, event) = (options.entries_read_of(&stream), Event::stream("xgroup-create"));
    if !stream.create_group(args[3], id, entries_read) {
        return Err(Error::coded("BUSYGROUP Consumer Group name already exists"));
    }
    if stream.is_new() {
        stream.changed(event);
    } else {
        report(&mut stream, event);
    }
    ctx.reply.ok();
    Ok(())
}

fn set_id(ctx: &mut Context, args: Args) -> Result {
    let options = StartOptions::parse(ctx, args, false)?;
    let mut stream = existing(ctx.step, args)?;
    let id = last_id_if_asked(args[4], &stream).unwrap_or_else(|| ids::parse_bound(args[4], 0));
    let entries_read = options.entries_read_of(&stream);
    edit_group(&mut stream, args, |group| {
        if args.len() > 7 {
            return Err(Error::subcommand_syntax(&args));
        }
        group.last_delivered = id?;
        group.entries_read = entries_read;
        Ok(())
    })??;
    report(&mut stream, Event::stream("xgroup-setid"));
    ctx.reply.ok();
    Ok(())
}

fn destroy(ctx: &mut Context, args: Args) -> Result {
    let mut stream = existing(ctx.step, args)?;
    let bytes_before = stream.heap_bytes();
    let removed = stream.remove_group(args[3]);
    ctx.reply.flag(removed.is_some());
    if let Some(group) = removed {
        ctx.engine.keyspace.lazyfree.value(bytes_before - stream.heap_bytes(), group);
        report(&mut stream, Event::stream("xgroup-destroy"));
        drop(stream);
        engine::wake_waiters(ctx.step, args.key(2));
    }
    Ok(())
}

fn create_consumer(ctx: &mut Context, args: Args) -> Result {
    let now = ctx.step.now().0;
    let mut stream = existing(ctx.step, args)?;
    let (_, created) = edit_group(&mut stream, args, |group| group.ensure_consumer(args[4], now))?;
    if created {
        report(&mut stream, CONSUMER_CREATED);
    }
    ctx.reply.flag(created);
    Ok(())
}

fn delete_consumer(ctx: &mut Context, args: Args) -> Result {
    let mut stream = existing(ctx.step, args)?;
    let pending = edit_group(&mut stream, args, |group| group.delete_consumer(args[4]))?;
    if pending.is_some() {
        report(&mut stream, Event::stream("xgroup-delconsumer"));
    }
    ctx.reply.count(pending.unwrap_or(0));
    Ok(())
}
