//! Adding to a list, and changing it in the middle.

use engine::prelude::*;
use store::{End, List};

use super::{all_if_zero, family, limit, parse_directed, positions, push_event, span};
use crate::common::from_front;

const PUSH: u32 = WRITE | DENY_OOM | FAST;
const ELEMENTS: &str = "key element...";

pub(crate) static FAMILY: Family = family(&[
    Command::new("lpush", -3, PUSH, |ctx, args| push(ctx, args, End::Front, true))
        .key(RW | INSERT)
        .doc("1.0.0", ELEMENTS, "Adds elements at the front of a list."),
    Command::new("rpush", -3, PUSH, |ctx, args| push(ctx, args, End::Back, true))
        .key(RW | INSERT)
        .doc("1.0.0", ELEMENTS, "Adds elements at the back of a list."),
    Command::new("lpushx", -3, PUSH, |ctx, args| push(ctx, args, End::Front, false))
        .key(RW | INSERT)
        .doc("2.2.0", ELEMENTS, "Adds elements at the front of a list that already exists."),
    Command::new("rpushx", -3, PUSH, |ctx, args| push(ctx, args, End::Back, false))
        .key(RW | INSERT)
        .doc("2.2.0", ELEMENTS, "Adds elements at the back of a list that already exists."),
    Command::new("linsert", 5, WRITE | DENY_OOM, linsert).key(RW | INSERT).doc(
        "2.2.0",
        "key <BEFORE|AFTER> pivot element",
        "Adds an element next to the first occurrence of another.",
    ),
    Command::new("lset", 4, WRITE | DENY_OOM, lset).key(RW | UPDATE).doc(
        "1.0.0",
        "key index:integer element",
        "Replaces the element at an index.",
    ),
    Command::new("lrem", 4, WRITE, lrem).key(RW | DELETE).doc(
        "1.0.0",
        "key count:integer element",
        "Removes the first, the last or all occurrences of an element.",
    ),
    Command::new("ltrim", 4, WRITE, ltrim).key(RW | DELETE).doc(
        "1.0.0",
        "key start:integer stop:integer",
        "Keeps only the elements from one index through another.",
    ),
]);

#[inline(always)]
fn push(ctx: &mut Context, args: Args, end: End, may_create: bool) -> Result {
    let guard = ctx.step.key_mut(args.key(1))?;
    if !may_create && !guard.exists() {
        ctx.reply.count(0);
        return Ok(());
    }
    let mut edit = guard.edit_or_create::<List>()?;
    let list = &mut *edit;
    for element in &args[2..] {
        list.push(end, element, limit(ctx.config));
    }
    ctx.reply.count(list.len());
    edit.changed(push_event(end));
    Ok(())
}

fn linsert(ctx: &mut Context, args: Args) -> Result {
    let past_pivot = match Keyword::new(args[2]).bytes() {
        b"BEFORE" => 0,
        b"AFTER" => 1,
        _ => return Err(Error::Syntax),
    };
    let Some(mut list) = ctx.step.edit::<List>(args.key(1))? else {
        ctx.reply.count(0);
        return Ok(());
    };
    let Some(pivot) = positions(list.iter(End::Front), args[3]).next() else {
        ctx.reply.integer(-1);
        return Ok(());
    };
    list.insert(pivot + past_pivot, args[4], limit(ctx.config));
    list.changed(Event::list("linsert"));
    ctx.reply.count(list.len());
    Ok(())
}

fn lset(ctx: &mut Context, args: Args) -> Result {
    let mut list = ctx.step.edit::<List>(args.key(1))?.ok_or(Error::NoSuchKey)?;
    let index = usize::try_from(from_front(args.integer(2)?, list.len()));
    if !index.is_ok_and(|index| list.set(index, args[3], limit(ctx.config))) {
        return Err(Error::message("index out of range"));
    }
    list.changed(Event::list("lset"));
    ctx.reply.ok();
    Ok(())
}

/// A queue's LREM often ends within a few elements of a very long list, and is then no long work.
fn expect_search(list: &List, end: End, wanted: &[u8], count: usize) {
    const NEAR: usize = 1024;
    if list.len() > NEAR && positions(list.iter(end).take(NEAR), wanted).nth(count - 1).is_none() {
        expect_work(list.len());
    }
}

fn lrem(ctx: &mut Context, args: Args) -> Result {
    let ((end, count), mut removed) = (parse_directed(args[2])?, 0);
    if let Some(mut list) = ctx.step.edit::<List>(args.key(1))? {
        expect_search(&list, end, args[3], all_if_zero(count));
        removed = list.remove_matches(end, args[3], all_if_zero(count), limit(ctx.config));
        if removed > 0 {
            list.changed(Event::list("lrem"));
        }
    }
    ctx.reply.count(removed);
    Ok(())
}

fn ltrim(ctx: &mut Context, args: Args) -> Result {
    let (start, stop) = (args.integer(2)?, args.integer(3)?);
    if let Some(mut list) = ctx.step.edit::<List>(args.key(1))? {
        let kept = span(start, stop, list.len());
        list.trim(kept, limit(ctx.config));
        list.changed(Event::list("ltrim"));
    }
    ctx.reply.ok();
    Ok(())
}
