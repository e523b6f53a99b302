//! Questions about cuckoo filters and their items.

use engine::prelude::*;
use sketch::Cuckoo;
use sketch::cuckoo::Settings;
use store::ModuleValue;

use super::{existing_filter, family, reply_memberships};
use crate::modules::common::reply_figures;

pub(super) static FAMILY: Family = family(
    "cf",
    &[
        Command::new("cf.exists", 3, READONLY | FAST, exists).key(RO | ACCESS).member(2).doc(
            "8.0.0",
            "key item",
            "Says whether an item may be there.",
        ),
        Command::new("cf.mexists", -3, READONLY, mexists).key(RO | ACCESS).doc(
            "8.0.0",
            "key item...",
            "Says whether each item may be there.",
        ),
        Command::new("cf.count", 3, READONLY | FAST, count).key(RO | ACCESS).member(2).doc(
            "8.0.0",
            "key item",
            "Estimates how often an item is there.",
        ),
        Command::new("cf.info", 2, READONLY | FAST, info).key(RO).doc(
            "8.0.0",
            "key",
            "Describes a filter.",
        ),
        Command::new("cf.debug", 2, READONLY | FAST, debug).key(RO).doc(
            "8.0.0",
            "key",
            "Describes a filter in one line.",
        ),
    ],
);

fn exists(ctx: &mut Context, args: Args) -> Result {
    reply_memberships(ctx, args, Cuckoo::contains)
}

fn mexists(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.array(args.len() - 2);
    exists(ctx, args)
}

fn count(ctx: &mut Context, args: Args) -> Result {
    let cuckoo = ctx.step.find(args.key(1))?.and_then(|entry| entry.get::<Cuckoo>());
    ctx.reply.count(cuckoo.map_or(0, |cuckoo| cuckoo.count(args[2])));
    Ok(())
}

fn info(ctx: &mut Context, args: Args) -> Result {
    let cuckoo: &Cuckoo = existing_filter(ctx.step, args.key(1))?;
    let Settings { bucket_size, max_iterations, expansion } = cuckoo.settings();
    let figures = [
        ("Size", (size_of::<Cuckoo>() + cuckoo.heap_bytes()) as u64),
        ("Number of buckets", cuckoo.buckets()),
        ("Number of filters", cuckoo.tables() as u64),
        ("Number of items inserted", cuckoo.items()),
        ("Number of items deleted", cuckoo.deletes()),
        ("Bucket size", bucket_size.into()),
        ("Expansion rate", expansion.into()),
        ("Max iterations", max_iterations.into()),
    ];
    reply_figures(ctx.reply, &figures);
    Ok(())
}

fn debug(ctx: &mut Context, args: Args) -> Result {
    let cuckoo: &Cuckoo = existing_filter(ctx.step, args.key(1))?;
    let Settings { bucket_size, max_iterations, expansion } = cuckoo.settings();
    let (buckets, items, deletes) = (cuckoo.buckets(), cuckoo.items(), cuckoo.deletes());
    ctx.reply.bulk(format!(
        "bktsize:{bucket_size} buckets:{buckets} items:{items} deletes:{deletes} filters:{} \
         max_iterations:{max_iterations} expansion:{expansion}",
        cuckoo.tables()
    ));
    Ok(())
}
