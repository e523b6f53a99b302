//! Questions about Bloom filters and their items.

use engine::prelude::*;
use sketch::Bloom;
use sketch::bloom::Shape;
use store::ModuleValue;

use super::{existing_filter, family, reply_memberships};

pub(super) static FAMILY: Family = family(
    "bf",
    &[
        Command::new("bf.exists", 3, READONLY | FAST, exists).key(RO | ACCESS).member(2).doc(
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
    ],
);

fn exists(ctx: &mut Context, args: Args) -> Result {
    reply_memberships(ctx, args, Bloom::contains)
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
    let bloom: &Bloom = existing_filter(ctx.step, args.key(1))?;
    let mut figures = vec![
        ("capacity", "Capacity", Some(bloom.capacity() as usize)),
        ("size", "Size", Some(size_of::<Bloom>() + bloom.heap_bytes())),
        ("filters", "Number of filters", Some(bloom.layers().len())),
        ("items", "Number of items inserted", Some(bloom.items() as usize)),
        ("expansion", "Expansion rate", bloom.expansion().map(|it| it as usize)),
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
    let bloom: &Bloom = existing_filter(ctx.step, args.key(1))?;
    ctx.reply.array(1 + bloom.layers().len());
    ctx.reply.bulk(format!("size:{}", bloom.items()));
    for shape @ Shape { capacity, error_rate, hashes, bits, items, .. } in bloom.layers() {
        let (bytes, width) = (shape.bytes(), bloom.hash_width());
        let rate = search::print_digits(*error_rate, 6);
        ctx.reply.bulk(format!(
            "bytes:{bytes} bits:{bits} hashes:{hashes} hashwidth:{width} capacity:{capacity} \
             size:{items} ratio:{rate}"
        ));
    }
    Ok(())
}
