//! Questions about items and filters.

use engine::prelude::*;
use store::ModuleValue;

use super::filter::Bloom;
use super::layer::Shape;
use super::{existing, family};

pub(super) static FAMILY: Family = family(&[
    Command::new("bf.exists", 3, READONLY | FAST, exists).key(RO | ACCESS).doc(
        "8.0.0",
        "key item",
        "Says whether an item may have been added.",
    ),
    Command::new("bf.mexists", -3, READONLY, mexists).key(RO | ACCESS).doc(
        "8.0.0",
        "key item...",
        "Says whether each item may have been added.",
    ),
    Command::new("bf.card", 2, READONLY | FAST, card).key(RO).doc(
        "8.0.0",
        "key",
        "Counts the items that were new.",
    ),
    Command::new("bf.info", -2, READONLY | FAST, info).key(RO).doc(
        "8.0.0",
        "key [CAPACITY|SIZE|FILTERS|ITEMS|EXPANSION]",
        "Describes a filter.",
    ),
    Command::new("bf.debug", 2, READONLY, debug).key(RO).doc(
        "8.0.0",
        "key",
        "Describes a filter's layers.",
    ),
]);

fn exists(ctx: &mut Context, args: Args) -> Result {
    let bloom = ctx.step.find(args.key(1))?.and_then(|entry| entry.get::<Bloom>());
    args[2..].iter().for_each(|item| ctx.reply.boolean(bloom.is_some_and(|it| it.contains(item))));
    Ok(())
}

fn mexists(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.array(args.len() - 2);
    exists(ctx, args)
}

fn card(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.count(ctx.step.read::<Bloom>(args.key(1))?.map_or(0, Bloom::items) as usize);
    Ok(())
}

fn info(ctx: &mut Context, args: Args) -> Result {
    if args.len() > 3 {
        return Err(ctx.wrong_arity());
    }
    let bloom = existing(ctx.step, args.key(1))?;
    let mut figures = vec![
        ("capacity", "Capacity", Some(bloom.capacity() as usize)),
        ("size", "Size", Some(size_of::<Bloom>() + bloom.heap_bytes())),
        ("filters", "Number of filters", Some(bloom.layers().len())),
        ("items", "Number of items inserted", Some(bloom.items() as usize)),
        ("expansion", "Expansion rate", Some(bloom.expansion() as usize).filter(|&it| it > 0)),
    ];
    figures.retain(|it| args.get(2).is_none_or(|word| word.eq_ignore_ascii_case(it.0.as_bytes())));
    let is_labelled = args.len() == 2 || ctx.reply.is_resp3();
    match figures.len() {
        0 => return Err(Error::coded("Invalid information value")),
        len if is_labelled => ctx.reply.map(len),
        len => ctx.reply.array(len),
    }
    for (_, label, figure) in figures {
        if is_labelled {
            ctx.reply.status(label);
        }
        match figure {
            Some(figure) => ctx.reply.count(figure),
            None => ctx.reply.null(),
        }
    }
    Ok(())
}

fn debug(ctx: &mut Context, args: Args) -> Result {
    let bloom = existing(ctx.step, args.key(1))?;
    ctx.reply.array(1 + bloom.layers().len());
    ctx.reply.bulk(format!("size:{}", bloom.items()));
    for layer in bloom.layers() {
        let Shape { capacity, error_rate, hashes, bits, items } = layer.shape();
        let size = format!("bytes:{} bits:{bits} hashes:{hashes}", layer.shape().bytes());
        ctx.reply.bulk(format!(
            "{size} hashwidth:64 capacity:{capacity} size:{items} ratio:{error_rate}"
        ));
    }
    Ok(())
}
