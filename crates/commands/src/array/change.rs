//! Setting and deleting an array's values by index.

use engine::prelude::*;
use smallvec::SmallVec;
use store::Array;

use super::{SINCE, Span, family, parse_index};

pub(crate) static FAMILY: Family = family(&[
    Command::new("arset", -4, WRITE | DENY_OOM | FAST, arset).key(RW | UPDATE).member(2).doc(
        SINCE,
        "key index:integer value...",
        "Sets values of an array at consecutive indexes.",
    ),
    Command::new("armset", -4, WRITE | DENY_OOM | FAST, armset).key(RW | UPDATE).member(2).doc(
        SINCE,
        "key (index:integer value)...",
        "Sets values of an array, each at its own index.",
    ),
    Command::new("ardel", -3, WRITE | FAST, ardel).key(RW | DELETE).member(2).doc(
        SINCE,
        "key index:integer...",
        "Deletes the values at some indexes of an array.",
    ),
    Command::new("ardelrange", -4, WRITE, ardelrange).key(RW | DELETE).doc(
        SINCE,
        "key (start:integer end:integer)...",
        "Deletes the values in some ranges of an array.",
    ),
]);

fn arset(ctx: &mut Context, args: Args) -> Result {
    let (first, values) = (parse_index(args[2])?, &args[3..]);
    if values.len() as u64 - 1 > Array::MAX_INDEX - first {
        return Err(Error::message("array index overflow"));
    }
    set_each(ctx, args, (first..=Array::MAX_INDEX).zip(values.iter().copied()), "arset")
}

fn armset(ctx: &mut Context, args: Args) -> Result {
    let (pairs, []) = args[2..].as_chunks() else { return Err(ctx.wrong_arity()) };
    let pairs = pairs.iter().map(|[index, value]| Ok((parse_index(index)?, *value)));
    let pairs: SmallVec<[_; 8]> = pairs.collect::<Result<_>>()?;
    set_each(ctx, args, pairs, "armset")
}

/// Answers how many of the indexes had no value.
#[inline(always)]
fn set_each<'v>(
    ctx: &mut Context,
    args: Args,
    values: impl IntoIterator<Item = (u64, &'v [u8])>,
    event: &'static str,
) -> Result {
    let mut edit = ctx.step.edit_or_create::<Array>(args.key(1))?;
    let array = &mut *edit;
    let before = array.count();
    for (index, value) in values {
        array.set(index, value);
    }
    ctx.reply.count(array.count() - before);
    edit.changed(Event::array(event));
    Ok(())
}

fn ardel(ctx: &mut Context, args: Args) -> Result {
    let spans = args[2..].iter().map(|index| Span::parse(index, index));
    delete(ctx, args, spans.collect::<Result<_>>()?, "ardel")
}

fn ardelrange(ctx: &mut Context, args: Args) -> Result {
    let (pairs, []) = args[2..].as_chunks() else { return Err(ctx.wrong_arity()) };
    let spans = pairs.iter().map(|[start, end]| Span::parse(start, end));
    delete(ctx, args, spans.collect::<Result<_>>()?, "ardelrange")
}

fn delete(
    ctx: &mut Context,
    args: Args,
    spans: SmallVec<[Span; 8]>,
    event: &'static str,
) -> Result {
    let mut removed = 0;
    if let Some(mut array) = ctx.step.edit::<Array>(args.key(1))? {
        for span in spans {
            let most = span.start.abs_diff(span.end).min(array.count() as u64);
            expect_work(most as usize / Array::SLICE_SIZE);
            removed += array.remove(span.indexes());
        }
        if removed > 0 {
            array.changed(Event::array(event));
        }
    }
    ctx.reply.count(removed);
    Ok(())
}
