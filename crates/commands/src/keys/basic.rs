//! Asking about, deleting, renaming, copying and moving keys.

use engine::prelude::*;

use super::family;
use crate::common::database_index;
use crate::common::work::expect_work_on_bytes;
use crate::modules::{follow_rename, lock_for_rename};

const SUMMED: &str = "request_policy:multi_shard response_policy:agg_sum";

pub(crate) static FAMILY: Family = family(&[
    Command::new("del", -2, WRITE, del)
        .keys(Keys::at(1, RM | DELETE).through(-1))
        .tips(SUMMED)
        .doc("1.0.0", "key...", "Deletes keys. Large values are freed in the background."),
    Command::new("unlink", -2, WRITE | FAST, del)
        .keys(Keys::at(1, RM | DELETE).through(-1))
        .tips(SUMMED)
        .doc("4.0.0", "key...", "The same as DEL."),
    Command::new("exists", -2, READONLY | FAST, |ctx, args| count_existing(ctx, args, false))
        .keys(Keys::at(1, RO).through(-1))
        .tips(SUMMED)
        .doc("1.0.0", "key...", "Counts the keys that exist."),
    Command::new("touch", -2, READONLY | FAST, |ctx, args| count_existing(ctx, args, true))
        .keys(Keys::at(1, RO).through(-1))
        .tips(SUMMED)
        .doc("3.2.1", "key...", "Marks keys as just used, and counts those that exist."),
    Command::new("type", 2, READONLY | FAST, value_type).key(RO).doc(
        "1.0.0",
        "key",
        "Names the type of a key's value.",
    ),
    Command::new("rename", 3, WRITE, |ctx, args| rename(ctx, args, true))
        .locks(lock_for_rename)
        .key(RW | ACCESS | DELETE)
        .keys(Keys::at(2, OW | UPDATE))
        .doc("1.0.0", "key newkey:key", "Renames a key, replacing any of the new name."),
    Command::new("renamenx", 3, WRITE | FAST, |ctx, args| rename(ctx, args, false))
        .locks(lock_for_rename)
        .key(RW | ACCESS | DELETE)
        .keys(Keys::at(2, OW | INSERT))
        .doc("1.0.0", "key newkey:key", "Renames a key if the new name is free."),
    Command::new("copy", -3, WRITE | DENY_OOM, copy)
        .traits(Traits::NAMES_DATABASE)
        .key(RO | ACCESS)
        .keys(Keys::at(2, OW | UPDATE))
        .doc(
            "6.2.0",
            "source:key destination:key [DB destination-db:integer] [REPLACE]",
            "Copies a value and its deadline to another key.",
        ),
    Command::new("move", 3, WRITE | FAST, move_key)
        .traits(Traits::NAMES_DATABASE)
        .key(RW | ACCESS | UPDATE)
        .doc("1.0.0", "key db:integer", "Moves a key to another database, if it is free there."),
]);

fn del(ctx: &mut Context, args: Args) -> Result {
    let mut deleted = 0;
    for key in args.keys(1..args.len()) {
        deleted += usize::from(ctx.step.quiet_key_mut(key)?.delete());
    }
    ctx.reply.count(deleted);
    Ok(())
}

fn count_existing(ctx: &mut Context, args: Args, touch: bool) -> Result {
    let mut existing = 0;
    for key in args.keys(1..args.len()) {
        let mut guard = ctx.step.quiet_key_mut(key)?;
        guard.count_read();
        existing += usize::from(guard.exists());
        if touch {
            guard.force_touch();
        }
    }
    ctx.reply.count(existing);
    Ok(())
}

fn value_type(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.status(ctx.step.inspect(args.key(1))?.map_or("none", |entry| entry.type_name()));
    Ok(())
}

fn rename(ctx: &mut Context, args: Args, replace: bool) -> Result {
    let (from, to) = (args.key(1), args.key(2));
    let value_type = ctx.step.peek(from)?.ok_or(Error::NoSuchKey)?.value_type();
    let moves = from != to && (replace || ctx.step.peek(to)?.is_none());
    if moves && value_type == Type::Module {
        follow_rename(ctx.step, from, to)?;
    }
    if moves && let Some(entry) = ctx.step.quiet_key_mut(from)?.take() {
        let deadline = entry.deadline();
        let old = ctx.step.quiet_key_mut(to)?.put(entry.renamed(to), deadline);
        ctx.step.notify(from, Event::generic("rename_from"));
        ctx.step.notify(to, Event::generic("rename_to"));
        ctx.step.notify_replaced(to, old, value_type);
    }
    if replace {
        ctx.reply.ok()
    } else {
        ctx.reply.flag(moves)
    }
    Ok(())
}

fn same_objects() -> Error {
    Error::message("source and destination objects are the same")
}

fn copy(ctx: &mut Context, args: Args) -> Result {
    let (from, to, mut db, mut replace) = (args.key(1), args.key(2), ctx.step.db(), false);
    let mut options = args.options(3);
    while let Some(keyword) = options.keyword() {
        match keyword.bytes() {
            b"DB" => db = database_index(ctx, options.value()?)?,
            b"REPLACE" => replace = true,
            _ => return Err(Error::Syntax),
        }
    }
    if from == to && db == ctx.step.db() {
        return Err(same_objects());
    }
    let source = ctx.step.find(from)?;
    expect_work_on_bytes(source.map_or(0, |entry| entry.bytes()));
    let source = source.map(|entry| (entry.value_type(), entry.deadline()));
    let copies = source.is_some() && (replace || !ctx.step.within(db, |step| step.exists(to))?);
    ctx.reply.flag(copies);
    if let Some((value_type, deadline)) = source.filter(|_| copies)
        && let Some(entry) = ctx.step.quiet_key_mut(from)?.copy(to)
    {
        return ctx.step.within(db, |step| {
            let old = step.quiet_key_mut(to)?.put(entry, deadline);
            step.notify(to, Event::generic("copy_to"));
            step.notify_replaced(to, old, value_type);
            Ok(())
        });
    }
    Ok(())
}

fn move_key(ctx: &mut Context, args: Args) -> Result {
    ctx.check_standalone("MOVE")?;
    let (key, db) = (args.key(1), database_index(ctx, args[2])?);
    if db == ctx.step.db() {
        return Err(same_objects());
    }
    let moves = ctx.step.exists(key)? && !ctx.step.within(db, |step| step.exists(key))?;
    ctx.reply.flag(moves);
    if moves && let Some(entry) = ctx.step.quiet_key_mut(key)?.take() {
        let deadline = entry.deadline();
        ctx.step.within(db, |step| {
            step.quiet_key_mut(key).map(|mut guard| guard.put(entry, deadline))
        })?;
        ctx.step.notify(key, Event::generic("move_from"));
        ctx.step.within(db, |step| step.notify(key, Event::generic("move_to")));
    }
    Ok(())
}
